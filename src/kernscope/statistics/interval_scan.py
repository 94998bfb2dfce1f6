"""The interval of a log that differs most from the rest of it, in each group of features.

With centred features, an interval's contrast with the rest is a difference of two running sums. Its
squared length is the MMD between the two, times a factor that gives every interval one mean.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from kernscope._runtime.jit import jit
from kernscope._runtime.threads import thread_map
from kernscope.features.groups import Group
from kernscope.resampling.reordering import Orders
from kernscope.statistics.views import Draws, View

_BLOCKS = 40
"""Intervals begin and end at so many places. Finer ones would gain under 3% of the statistic."""
_SCALES = {"one change": 0.5, "long stretch": 0.24, "short stretch": 0.18, "many changes": 0.08}
"""Each kind of interval's share of the level."""
_SUMMED = 3
"""The last kind is the blocks themselves, whose statistics are added up."""
_EDGE, _LONG = 1 / 12, 1 / 6
"""Of the log: the least that lies beside one change, and in a long stretch."""
_GROWTH, _STRIDES = 1.5, 3
"""From one length to the next, and the starts to a length: any interval has a scanned one that
keeps about 80% of its statistic."""
_BRIEF_SHARE = 0.08
_LANES = 64
"""Resamples that are scanned in step, so that the innermost loop is a vector's."""
_ROUNDING = 1e-4
"""Of a float32 sum of squared z-scores, for each feature."""


class Intervals(NamedTuple):
    edges: np.ndarray
    """The places at which blocks begin, and then their number."""
    spans: np.ndarray
    """(intervals, 3): the first block, the block after the last, and the kind."""
    kinds: dict[str, float]

    @property
    def factors(self) -> np.ndarray:
        lengths, count = np.diff(self.edges[self.spans[:, :2]])[:, 0], self.edges[-1]
        return (count / lengths / (count - lengths)).astype(np.float32)


@lru_cache(64)
def broad_intervals(count: int) -> Intervals:
    blocks = min(count, _BLOCKS)
    spans = [(0, cut, 0) for cut in range(1, blocks) if _EDGE <= cut / blocks <= 1 - _EDGE]
    least = 1 if count >= 2 * blocks else 2  # one part alone is the same wherever it lies
    for start, stop in _staggered(blocks, least, 1 - _LONG):
        if not (is_long := stop - start >= _LONG * blocks) or 0 < start < stop < blocks:
            spans.append((start, stop, 1 if is_long else 2))
    spans += [(block, block + 1, _SUMMED) for block in range(blocks) if least == 1]
    return Intervals(np.arange(blocks + 1) * count // blocks, np.array(spans), _SCALES)


@lru_cache(64)
def brief_intervals(count: int) -> Intervals:
    """Those that are shorter than a block of the broad ones."""
    spans = [(*span, 0) for span in _staggered(count, 3, 1 / _BLOCKS)]
    return Intervals(np.arange(count + 1), np.array(spans), {"brief stretch": _BRIEF_SHARE})


def _staggered(blocks: int, least: int, most: float) -> list[tuple[int, int]]:
    spans, length = [], least
    while length <= most * blocks:
        starts = {*range(0, blocks - length, max(length // _STRIDES, 1)), blocks - length}
        spans += [(start, start + length) for start in sorted(starts)]
        length = max(int(length * _GROWTH), length + 1)
    return spans


@dataclass(frozen=True, eq=False)
class IntervalScan:
    values: np.ndarray
    """(parts, features), centred and in float32."""
    groups: Sequence[Group]
    intervals: Intervals

    @classmethod
    def of(cls, values: np.ndarray, groups: Sequence[Group], intervals: Intervals) -> Self:
        centred = np.ascontiguousarray(values - values.mean(axis=0), np.float32)
        return cls(centred, groups, intervals)

    @cached_property
    def _entries(self) -> list[tuple[View, int, int, int]]:
        """Each view with its group, whether it takes the largest feature, and its kind."""
        entries, kinds = [], [*self.intervals.kinds.items()]
        present = np.unique(self.intervals.spans[:, 2]).tolist()
        for (place, group), kind in product(enumerate(self.groups), present):
            for is_largest, view in enumerate((group.together, group.singly)):
                if view is not None:
                    scale, share = kinds[kind]
                    own = View(view.name, scale, view.share * share, group.kernel)
                    entries.append((own, place, is_largest, kind))
        return entries

    @property
    def views(self) -> list[View]:
        return [view for view, *_ in self._entries]

    def draws(self, orders: Orders) -> Draws:
        bounds = np.array([[group.span.start, group.span.stop] for group in self.groups])
        edges, spans, kinds = self.intervals
        factors = self.intervals.factors

        def scanned(first: int) -> np.ndarray:
            some = orders.parts[first : first + _LANES]
            out = np.zeros((len(bounds), 2, len(kinds), len(some)), np.float32)
            _scan(self.values, some, edges, spans, factors, bounds, out)
            return out

        tasks = range(0, len(orders.parts), _LANES)
        largest = np.concatenate([*thread_map(scanned, tasks)], axis=-1)
        values = np.array([largest[tuple(entry[1:])] for entry in self._entries], np.float64)
        return Draws(values, _ROUNDING * np.median(values, axis=1))

    def strongest(self, view: int) -> tuple[int, int]:
        """The parts at which this view's interval begins and ends, in the observed order."""
        _, place, is_largest, kind = self._entries[view]
        own = self.values[:, self.groups[place].span]
        totals = np.vstack([np.zeros(own.shape[1]), np.cumsum(own, axis=0, dtype=np.float64)])
        chosen = self.intervals.spans[:, 2] == kind
        starts, stops = self.intervals.edges[self.intervals.spans[chosen, :2]].T
        squares = (totals[stops] - totals[starts]) ** 2
        scores = squares.max(axis=1) if is_largest else squares.sum(axis=1)
        best = (scores * self.intervals.factors[chosen]).argmax()
        return int(starts[best]), int(stops[best])


@jit
def _add_parts(values: np.ndarray, parts: np.ndarray, before: np.ndarray, out: np.ndarray) -> None:
    """Four at a time, which spares three in four of the stores."""
    for j in range(len(out)):
        out[j] = before[j]
    whole = len(parts) // 4 * 4
    for i in range(0, whole, 4):
        a, b, c, d = parts[i], parts[i + 1], parts[i + 2], parts[i + 3]
        for j in range(len(out)):
            out[j] += (values[a, j] + values[b, j]) + (values[c, j] + values[d, j])
    for part in parts[whole:]:
        for j in range(len(out)):
            out[j] += values[part, j]


@jit
def _add_squares(totals: np.ndarray, spans: np.ndarray, sums: np.ndarray, tops: np.ndarray) -> None:
    """From one feature's (edges, lanes) running totals, for each interval and lane."""
    for i in range(len(spans)):
        start, stop = np.uint64(spans[i, 0]), np.uint64(spans[i, 1])
        for lane in range(sums.shape[1]):
            gap = totals[stop, lane] - totals[start, lane]
            sums[i, lane] += gap * gap
            tops[i, lane] = max(tops[i, lane], gap * gap)


@jit
def _scan(
    values: np.ndarray,
    orders: np.ndarray,
    edges: np.ndarray,
    spans: np.ndarray,
    factors: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
) -> None:
    """`out` is (groups, the sum or the largest of their squares, kinds, orders)."""
    lanes = len(orders)
    running = np.zeros((len(edges), lanes, values.shape[1]), np.float32)
    totals = np.zeros((len(edges), lanes), np.float32)
    for block in range(1, len(edges)):
        for lane in range(lanes):
            parts = orders[lane, edges[block - 1] : edges[block]]
            _add_parts(values, parts, running[block - 1, lane], running[block, lane])
    for group in range(len(bounds)):
        found = np.zeros((2, len(spans), lanes), np.float32)
        for j in range(bounds[group, 0], bounds[group, 1]):
            for edge in range(len(edges)):
                for lane in range(lanes):
                    totals[edge, lane] = running[edge, lane, np.uint64(j)]
            _add_squares(totals, spans, found[0], found[1])
        for way in range(2):
            for i in range(len(spans)):
                kept, is_summed = out[group, way, spans[i, 2]], spans[i, 2] == _SUMMED
                for lane in range(lanes):
                    value = found[way, i, lane] * factors[i]
                    kept[lane] = kept[lane] + value if is_summed else max(kept[lane], value)
