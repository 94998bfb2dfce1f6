"""Is a sample drawn from a model that is known through its score?"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from kernscope._runtime.arrays import fetched, is_tensor, like, to_dense
from kernscope._runtime.threads import single_threaded_blas
from kernscope.api.choices import with_candidates
from kernscope.api.options import KernelLike, Options, Seed, as_kernels
from kernscope.api.scores import require_density
from kernscope.api.stated_design import StatedDesign
from kernscope.engine.bins import UNUSED, Bins
from kernscope.engine.kernel_sums import kernel_sums, require_finite
from kernscope.errors import InputError, require_one_of
from kernscope.features.landmarks import Landmarks
from kernscope.inference.verdict import judge
from kernscope.inputs.blind import Blind
from kernscope.inputs.detect import is_frame, opened
from kernscope.inputs.matrices import as_numbers
from kernscope.inputs.pooled import Pooled
from kernscope.inputs.samples import pool
from kernscope.kernels.base import Kernel, Use
from kernscope.kernels.radial import Gaussian, bind_together
from kernscope.resampling.design import Design
from kernscope.resampling.serial.blocks import cut_blocks
from kernscope.results.fit import FitResult
from kernscope.results.result import view_table
from kernscope.statistics.named import kernel_views
from kernscope.statistics.stein import (
    SPREAD_WEIGHT,
    SteinBound,
    default_bandwidths,
    require_smooth,
    spread_table,
    wild_draws,
)
from kernscope.statistics.views import View
from kernscope.wording import columns_named

_MOST_BINS = 256
_UNLIKE_SCALES = 4.0


def goodness_of_fit(
    x: Any,
    score: Any,
    *,
    kernel: KernelLike | Sequence[KernelLike] | None = None,
    null: str = "bootstrap",
    n_resamples: int = 1999,
    alpha: float = 0.05,
    groups: Any = None,
    series: bool | None = None,
    missing: str = "raise",
    types: Mapping[str, str] | None = None,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> FitResult:
    """Test whether x is drawn from a smooth density, by kernel Stein discrepancy.

    x: an array or a table of numbers; a row is an observation.
    score: the gradient of the log density, which need not be normalised: its values at x, or a
        function that takes all the rows at once and returns an array of the same shape.
    kernel: None adapts over bandwidths; one smooth radial kernel gives the unbiased KSD^2; a list
        adapts over the list.
    null: "bootstrap", a wild bootstrap.
    groups: each row's subject, or chain; or the names of the columns that hold it.
    series: whether the rows are in time order, as the draws of a Markov chain are.
    missing: "raise" or "drop".
    """
    options = Options.checked(
        null=null,
        method="exact",
        n_resamples=n_resamples,
        alpha=alpha,
        rng=rng,
        workers=workers,
        progress=progress,
        nulls=("bootstrap",),
    )
    require_one_of("missing", missing, ("raise", "drop"))
    kernels, stated = as_kernels(kernel), StatedDesign(groups, series=series)
    for each in kernels:
        require_smooth(each)
    stated, named = stated.from_columns({"x": opened(x)}, sides=True)
    x = named["x"]
    pooled = pool(named, kind="vectors", adaptive=False, missing=missing, types=types)
    points, scores = given = _points_and_scores(x, score, pooled)
    notes = [note for note in pooled.notes if not note.startswith("Constant")]
    if not kernels and (scales := _unlike_scales(points)) is not None:
        points, scores = points / scales, scores * scales
        notes.append("Columns were put on a common scale, in which the bandwidths are given.")
    bare = replace(pool({"x": points}), kept=pooled.kept, given_sizes=pooled.given_sizes)
    data = Blind(replace(bare, context=pooled.context), options.rng(0))
    with single_threaded_blas():
        design = stated.across_sides([data])
        result = _Fit(data, np.hstack([points, scores]), kernels, options, notes).run(design)
    if result.reject:
        require_density(*given, partial(_scores_at, score, x, pooled) if callable(score) else None)
    return result


def _called(score: Any, x: Any, pooled: Pooled, points: np.ndarray) -> Any:
    given = points.reshape(-1, *pooled.row_shape).copy()
    return score(like(given, x).to(x.dtype) if is_tensor(x) else given)


def _numbers(values: Any) -> np.ndarray:
    return np.asarray(to_dense(fetched(as_numbers("score", values))), np.float64)


def _scores_at(score: Any, x: Any, pooled: Pooled, points: np.ndarray) -> np.ndarray:
    return _numbers(_called(score, x, pooled, points)).reshape(points.shape)


def _points_and_scores(x: Any, score: Any, pooled: Pooled) -> tuple[np.ndarray, np.ndarray]:
    """Both in float64 and in the user's units."""
    features = [pooled.feature(index) for index in range(pooled.width)]
    if others := list(dict.fromkeys(f.column for f in features if f.kind != "number")):
        raise InputError(f"A score needs plain numbers, unlike {columns_named(others)}.")
    points = to_dense(pooled.take(np.arange(pooled.size))) + np.array([f.offset for f in features])
    shape = (pooled.size, *pooled.row_shape)
    if callable(score):
        values = _called(score, x, pooled, points)
    else:
        values = opened(score)
        if is_frame(values) and is_frame(x) and _names(values) == _names(x):
            values = pooled.encode(values)
        shape = ((pooled.given_sizes or shape)[0], *shape[1:])
    values = _numbers(values)
    flat = (shape[0], pooled.width)
    if values.shape not in (shape, flat, flat[:1] if pooled.width == 1 else None):
        raise InputError(
            f"The score must give a gradient for each row of x: x has shape {shape}, "
            f"and the score has shape {values.shape}."
        )
    rows = np.arange(pooled.size) if pooled.kept is None else pooled.kept[0]
    scores = values.reshape(flat) if callable(score) else values.reshape(flat)[rows]
    for row, column in np.argwhere(~np.isfinite(scores))[:1]:
        raise InputError(
            f"The score is {scores[row, column]} at row {rows[row]}, column {column}. "
            "Is that row outside the model's support?"
        )
    return points, scores


def _names(frame: Any) -> set[str]:
    return set(map(str, getattr(frame, "column_names", getattr(frame, "columns", ()))))


def _unlike_scales(points: np.ndarray) -> np.ndarray | None:
    scales = np.ptp(np.quantile(points, [0.1, 0.9], axis=0), axis=0)
    return scales if 0 < _UNLIKE_SCALES * scales.min() < scales.max() else None


@dataclass(frozen=True)
class _Fit:
    data: Blind
    rows: np.ndarray
    """Each point, and then its score."""
    kernels: list[Kernel]
    options: Options
    notes: list[str]

    def run(self, design: Design) -> FitResult:
        options, rng = self.options, self.options.rng(1)
        bins, notes = self._deal(design, rng)
        views, tables = self._tables(bins)
        enumerated = 2 ** (bins.count - 1) <= options.n_resamples + 1
        if enumerated:
            signs = np.array(list(product([1.0], *[[1.0, -1.0]] * (bins.count - 1))))
        else:
            signs = 1.0 - 2 * rng.integers(2, size=(options.n_resamples + 1, bins.count))
            signs[0] = 1
        draws = wild_draws(tables, bins.sizes, signs)
        verdict = judge(draws, [view.weight for view in views], options.alpha, enumerated)
        table = view_table(views, verdict)
        return FitResult(
            **options.fields(verdict, design, [*self.notes, *design.notes, *notes]),
            method="exact",
            null=options.null,
            kernel=next(view.kernel for view in table if view.kernel is not None),
            views=table,
            names=("x",),
            sizes=self.data.pooled.sizes,
        )

    def _deal(self, design: Design, rng: np.random.Generator) -> tuple[Bins, tuple[str, ...]]:
        """Bins that are independent of one another, and so may each take a sign."""
        sizes = self.data.pooled.sizes
        units = np.arange(sizes[0]) if design.originals is None else design.originals
        notes: tuple[str, ...] = ()
        if design.series is not None:
            blocks = cut_blocks(sizes, design.series, paired=True)
            units, notes = blocks.of_row[units], blocks.notes
        elif design.subjects is not None:
            units = design.subjects
            if not np.ptp(units):
                raise InputError("groups= holds 1 subject, and the minimum is 2.")
        used = units != UNUSED
        distinct, unit = np.unique(units[used], return_inverse=True)
        of_row = np.full(sizes[0], UNUSED, np.int16)
        of_row[used] = (rng.permutation(len(distinct)) % _MOST_BINS)[unit]
        rows = np.bincount(of_row[used]).astype(np.float64)
        zeros = np.zeros(len(rows), np.int16)
        return Bins(of_row, zeros, zeros, rows), notes

    def _tables(self, bins: Bins) -> tuple[list[View], np.ndarray]:
        """The views, and each one's sums between bins."""
        kernels: list[Any] = with_candidates(self.kernels, self.data)
        if not kernels:
            rungs = Landmarks(self.data, False).rungs
            median, weights = rungs.median, default_bandwidths(rungs)
            kernels = list(map(Gaussian, weights))
        base = bind_together(kernels, self.data, Use())
        bound, views = SteinBound(base), kernel_views(base)
        pooled = replace(self.data.pooled, parts=(self.rows,))
        tables = kernel_sums(bound, pooled, bins, self.options.runner).between
        tables = tables / base.space.unit / base.space.unit
        if not self.kernels:
            views = [replace(v, weight=w) for v, w in zip(views, weights.values(), strict=True)]
            views.append(View("overall spread", weight=SPREAD_WEIGHT))
            points, scores = np.hsplit(self.rows, 2)
            tables = np.concatenate([tables, spread_table(points, scores, bins, median)[None]])
        require_finite(bound, tables)
        return views, tables
