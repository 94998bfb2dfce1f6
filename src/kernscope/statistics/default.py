"""The default k-sample test's views, and each one's share of the level."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from kernscope._runtime.arrays import Array, to_dense
from kernscope.engine.bins import UNUSED, Bins
from kernscope.engine.expansion import expand
from kernscope.engine.kernel_sums import kernel_sums
from kernscope.engine.row_sums import over_blocks, sum_rows
from kernscope.engine.runner import Runner
from kernscope.features.axes import Axes
from kernscope.features.cells import Counts, add_counts, count_marks
from kernscope.inputs.blind import Blind
from kernscope.inputs.pooled import Pooled
from kernscope.kernels.base import Use
from kernscope.kernels.ladder import Ladder
from kernscope.kernels.vector import Linear
from kernscope.statistics.cell_views import CellScan
from kernscope.statistics.mmd import MmdViews
from kernscope.statistics.named import exact_family, kernel_witness
from kernscope.statistics.near_linear import NearLinearLadder
from kernscope.statistics.pooled_features import Columnwise, Geometric, fit_features
from kernscope.statistics.shares import density_views, rung_views, shares
from kernscope.statistics.views import Family, FeatureViews, View


def default_families(
    data: Blind, bins: Bins, exact: bool, single: bool, runner: Runner
) -> list[Family]:
    pooled = data.pooled
    geometric, columnwise, fitted = fit_features(data, single, runner.local())
    scan = CellScan(pooled, columnwise.columns)
    count_cells = partial(count_marks, scan.kinds, bins.count)
    near_linear = None
    if not exact and not is_text(data):
        near_linear = NearLinearLadder(data, geometric.landmarks, bins, runner.local())
    if exact and fitted["kernel"].shape[0] == pooled.size:
        sums = _sum_each(fitted, bins.of_row[data.order], bins.count)
        counts = count_cells(data.rows(), bins.of_row[data.order])
    else:
        del fitted
        sums, counts = {}, []
        sketch = near_linear.sketch if near_linear else None
        task = partial(_block_sums, geometric, columnwise, sketch, count_cells, bins.count)
        for block, sketched, counted in over_blocks(task, pooled, bins, runner):
            sums = {name: value + sums.get(name, 0) for name, value in block.items()}
            counts = add_counts(counts, counted)
            if near_linear:
                near_linear.add(*sketched)
    if near_linear:
        pairwise = near_linear.families()
    elif exact:
        pairwise = _exact_ladder(geometric, pooled, bins, runner)
    else:
        pairwise = [_shared_words(data, bins, runner.local())]
    features = _feature_families(geometric, columnwise, sums, bins)
    cells = scan.families(counts, bins, shares(geometric.landmarks.thinness))
    return [*pairwise, *features, *cells]


def is_text(data: Blind) -> bool:
    return data.original.kind == "text"


def _shared_words(data: Blind, bins: Bins, runner: Runner) -> Family:
    """Documents are nearly orthogonal, and there each rung is close to the linear kernel."""
    family = exact_family(Linear().bind(data, Use()), data, bins, True, runner)
    return replace(family, views=[View("shared words", "", shares(0)["Gaussian"], Linear())])


def _sum_each(features: dict[str, Array], members: np.ndarray, count: int) -> dict[str, np.ndarray]:
    members = np.where(members == UNUSED, count, members)
    return {
        name: to_dense(sum_rows(values, members, count + 1))[:count]
        for name, values in features.items()
    }


def _block_sums(
    geometric: Geometric,
    columnwise: Columnwise,
    sketch: Callable | None,
    count_cells: Callable[[Array, np.ndarray], Counts],
    count: int,
    rows: Array,
    members: np.ndarray,
) -> tuple[dict[str, np.ndarray], list, Counts]:
    seen = geometric.landmarks.see(rows)
    sums = _sum_each(geometric.of(*seen) | columnwise(rows), members, count)
    return sums, sketch(*seen, members) if sketch else [], count_cells(rows, members)


def _exact_ladder(geometric: Geometric, pooled: Pooled, bins: Bins, runner: Runner) -> list[Family]:
    rungs, share = geometric.landmarks.rungs, shares(geometric.landmarks.thinness)
    ladder = Ladder(rungs, geometric.landmarks.space)
    sums = kernel_sums(ladder, pooled, bins, runner)
    layers = [partial(ladder.layer, index) for index in range(ladder.depth)]
    witness = partial(kernel_witness, layers, pooled, bins, runner.local())
    density = partial(_density, ladder, pooled, bins, runner.local())
    return [
        MmdViews(rung_views(rungs, share["Gaussian"]), sums, witness, dtype=np.float32),
        density_views(rungs, share["density"], sums.between.sum(axis=2).T, density),
    ]


def _density(
    ladder: Ladder,
    pooled: Pooled,
    bins: Bins,
    runner: Runner,
    coefficients: np.ndarray,
    rows: Array,
) -> np.ndarray:
    rung = int(np.argmax(abs(coefficients)))
    everywhere = bins.by_row(np.ones(bins.count))
    return coefficients[rung] * expand(ladder.layer(rung), pooled, everywhere, rows, runner, True)


def _feature_families(
    geometric: Geometric, columnwise: Columnwise, sums: dict[str, np.ndarray], bins: Bins
) -> list[Family]:
    share = shares(geometric.landmarks.thinness)

    def whole(name: str, source: Callable) -> FeatureViews:
        span = (0, sums[name].shape[1])
        view = View(name, "", share[name])
        return FeatureViews([view], [span], sums[name], partial(_evaluate, source, name, None))

    def components(
        title: str, source: Callable, name: str, axes: Axes, cuts: Sequence[int]
    ) -> FeatureViews:
        counts = sorted({min(cut, len(axes)) for cut in cuts} - {0})
        views = [View(title, f"first {count}", share[title] / len(counts)) for count in counts]
        projected = axes.project_sums(sums[name][:, : len(axes.mean)], bins.sizes)
        evaluate = partial(_evaluate, source, name, axes)
        return FeatureViews(views, [(0, count) for count in counts], projected, evaluate)

    count = sums["columns"].shape[1]
    columns = FeatureViews(
        [View(name, "", share[name]) for name in ("all columns", "one column")],
        [(0, len(np.unique(columnwise.columns.columns))), (0, count)],
        sums["columns"],
        partial(_evaluate, columnwise, "columns", None),
        largest=frozenset({1}),
        standardise=True,
    )
    axes = geometric.axes
    families: list[Family] = [
        components("kernel components", geometric, "kernel", axes["kernel"], (4, 16, 32, 64)),
        components("neighbour components", geometric, "neighbour", axes["neighbour"], (16, 32, 64)),
        whole("covariance", geometric),
        columns,
    ]
    if (whitening := columnwise.whitening) is not None:
        families.append(components("whitened columns", columnwise, "columns", whitening, (16, 64)))
        families.append(whole("correlation", columnwise))
    return [family for family in families if family.views]


def _evaluate(
    source: Callable, name: str, axes: Axes | None, coefficients: np.ndarray, rows: Array
) -> np.ndarray:
    features = source(rows)[name]
    if axes is None:
        return features @ coefficients
    return (features[:, : len(axes.mean)] - axes.mean) @ (axes.matrix @ coefficients)
