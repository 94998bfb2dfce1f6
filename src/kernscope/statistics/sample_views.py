"""The default test of whether samples differ: its table of views, and the one pass behind them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kernscope._runtime.arrays import Array, to_dense
from kernscope.engine.bins import UNUSED, Bins
from kernscope.engine.row_sums import over_blocks, sum_rows
from kernscope.engine.runner import Runner, Task
from kernscope.features import sets
from kernscope.features.cells import CellKind, Counts, add_counts, count_marks
from kernscope.features.feature_map import FeatureMap, FeatureSet, Seen
from kernscope.inputs.blind import Blind
from kernscope.resampling.design import Design
from kernscope.statistics.cell_views import CellScan, CellSums
from kernscope.statistics.feature_views import FeatureViews, Span
from kernscope.statistics.ladder_views import ExactLadder, SharedWords
from kernscope.statistics.near_linear import NearLinearLadder, Sketch, Sketched
from kernscope.statistics.repeats import Copies
from kernscope.statistics.views import SampleFamily, View


@dataclass(frozen=True, eq=False)
class Summed:
    """What the pass leaves."""

    map: FeatureMap
    sums: dict[str, np.ndarray]
    """By feature set, (bins, features)."""
    ladder: ExactLadder | NearLinearLadder | SharedWords
    cells: CellSums
    copies: Copies


class OfFeatures(NamedTuple):
    """Views of how far apart the samples' means of some features lie."""

    name: str
    features: FeatureSet
    reducer: Callable[[View, int, FeatureMap], list[Span]]
    """(the view, how many features there are, the map) -> which of them each view takes."""
    shares: tuple[float, float]


class OfSums(NamedTuple):
    """Views of anything else that the pass leaves. There are none if the data give no cause."""

    name: str
    reducer: Callable[[Summed, View], Sequence[SampleFamily]]
    shares: tuple[float, float]


def every(view: View, count: int, _: FeatureMap) -> list[Span]:
    return [Span(view, 0, count)]


def largest(view: View, count: int, _: FeatureMap) -> list[Span]:
    return [Span(view, 0, count, largest=True)]


def locations(view: View, _: int, map: FeatureMap) -> list[Span]:
    return [Span(view, 0, map.scores.width)]


def first(*cuts: int) -> Callable[[View, int, FeatureMap], list[Span]]:
    def spans(view: View, count: int, _: FeatureMap) -> list[Span]:
        stops = sorted({min(cut, count) for cut in cuts} - {0})
        views = (View(view.name, f"first {stop}", view.weight / len(stops)) for stop in stops)
        return [Span(own, 0, stop) for own, stop in zip(views, stops, strict=True)]

    return spans


# Every view costs the others some power. Its first share of the level is for rows that fill their
# columns, and its second for rows near a manifold, where a single column says little and a local
# kernel sees the intrinsic dimension only. They were chosen by power on the benchmarks' problems.
VIEWS = (
    OfSums("Gaussian", lambda summed, view: summed.ladder.kernels(view), (0.16, 0.59)),
    OfSums("density", lambda summed, view: summed.ladder.densities(view), (0.08, 0.13)),
    OfFeatures("kernel components", sets.LOCAL, first(4, 16, 32, 64), (0.23, 0.10)),
    OfFeatures("neighbour components", sets.NEIGHBOUR, first(16, 32, 64), (0.05, 0.05)),
    OfFeatures("covariance", sets.COVARIANCE, every, (0.08, 0.03)),
    OfFeatures("all columns", sets.COLUMNS, locations, (0.19, 0.04)),
    OfFeatures("one column", sets.COLUMNS, largest, (0.09, 0.03)),
    OfFeatures("whitened columns", sets.WHITENED, first(16, 64), (0.07, 0.02)),
    OfFeatures("correlation", sets.CORRELATION, every, (0.05, 0.01)),
    # The rest come on top, where they exist. Values that stand apart from all the others are
    # seldom innocent, whereas many columns have a long tail by nature.
    OfSums("many rare items", lambda summed, view: summed.cells.many_items(view), (0.10, 0.10)),
    OfSums("wild values", lambda summed, view: summed.cells.far_values(view), (0.30, 0.10)),
    OfSums("far tail", lambda summed, view: summed.cells.far_values(view), (0.06, 0.02)),
    OfSums("one rare item", lambda summed, view: summed.cells.one_item(view), (0.20, 0.20)),
    OfSums("repeated rows", lambda summed, view: summed.copies.views(view), (0.10, 0.10)),
)


def default_families(
    data: Blind, bins: Bins, design: Design, exact: bool, single: bool, runner: Runner
) -> list[SampleFamily]:
    summed = _sum_by_bin(data, bins, design.is_copy, exact, single, runner)
    families: list[SampleFamily] = []
    for entry in VIEWS:
        full, thin = entry.shares
        view = View(entry.name, "", full + summed.map.landmarks.thinness * (thin - full))
        if isinstance(entry, OfSums):
            families += entry.reducer(summed, view)
        elif (sums := summed.sums.get(entry.features.name)) is not None:
            spans = entry.reducer(view, sums.shape[1], summed.map)
            if isinstance(last := families[-1], FeatureViews) and last.sums is sums:
                families[-1] = replace(last, spans=[*last.spans, *spans])  # they share their work
            elif spans:
                witness = partial(summed.map.weighted, entry.features)
                families.append(FeatureViews(spans, sums, witness, entry.features is sets.COLUMNS))
    return families


def _sum_by_bin(
    data: Blind, bins: Bins, is_copy: np.ndarray | None, exact: bool, single: bool, runner: Runner
) -> Summed:
    wanted = list(dict.fromkeys(e.features for e in VIEWS if isinstance(e, OfFeatures)))
    fitted, seen = FeatureMap.fit(data, wanted, runner.local(), single)
    wanted, scan = fitted.applicable(wanted), CellScan(data.pooled, fitted.scores)
    ladder: ExactLadder | NearLinearLadder | SharedWords
    if exact:
        ladder = ExactLadder.sum(fitted.landmarks, data.pooled, bins, runner)
    elif data.original.kind == "text":
        ladder = SharedWords(data, bins, runner.local())
    else:
        ladder = NearLinearLadder(data, fitted, bins, runner.local())
    sketch = ladder.sketch if isinstance(ladder, NearLinearLadder) else None
    summer = _Summer(fitted, wanted, scan.kinds, sketch, bins.count)
    if exact and seen.rows.shape[0] == data.pooled.size:  # the fit has seen every row already
        runner.local().keep([Task(seen.computed, each) for each in wanted], 3e3 * data.pooled.size)
        blocks = iter([summer.of(seen, bins.of_row[data.order])])
    else:
        del seen
        blocks = over_blocks(summer, data.pooled, bins, runner)
    sums: dict[str, np.ndarray] = {}
    counts: Counts = []
    for block, counted, sketched in blocks:
        sums = {name: values + sums.get(name, 0) for name, values in block.items()}
        counts = add_counts(counts, counted)
        if sketched is not None and isinstance(ladder, NearLinearLadder):
            ladder.add(sketched)
    for each in wanted:
        if each.fit is not None:
            sums[each.name] = fitted.axes(each).project_sums(sums[each.name], bins.sizes)
    copies = Copies(data.pooled, is_copy, bins)
    return Summed(fitted, sums, ladder, CellSums(scan, counts, bins), copies)


_Kept = tuple[dict[str, np.ndarray], Counts, Sketched | None]


@dataclass(frozen=True, eq=False)
class _Summer:
    """All that is kept of a block of rows."""

    map: FeatureMap
    sets: Sequence[FeatureSet]
    kinds: Sequence[CellKind]
    sketch: Sketch | None
    bins: int

    def __call__(self, rows: Array, members: np.ndarray) -> _Kept:
        return self.of(self.map.transform(rows), members)

    def of(self, seen: Seen, members: np.ndarray) -> _Kept:
        places = np.where(members == UNUSED, self.bins, members)
        sums = {
            each.name: to_dense(sum_rows(seen.computed(each), places, self.bins + 1))[:-1]
            for each in self.sets
        }
        counts = count_marks(self.kinds, self.bins, seen.rows, members)
        return sums, counts, self.sketch(seen, members) if self.sketch else None
