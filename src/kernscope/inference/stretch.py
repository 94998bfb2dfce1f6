"""Whether anything changed within one stretch of a log."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kernscope.features.groups import Group, Grouped, Look
from kernscope.inference.driver import Outcome, Settings, run
from kernscope.inference.log import Log
from kernscope.inference.verdict import strongest_first
from kernscope.resampling.reordering import Orders, Reorder
from kernscope.resampling.serial.beneath import Beneath, beneath
from kernscope.resampling.serial.innovations import LEAST_MEMORIES
from kernscope.statistics.interval_scan import IntervalScan, brief_intervals, broad_intervals

_MOST_DEVIATIONS = 4.0
"""A rare level would otherwise stand out wherever two of its rows meet."""
_MEMORIES_TO_A_PART, _LEAST_PARTS = 1.5, 40
"""Parts are long enough to remember little but the one before, unless that leaves too few."""
_MOST_TRACES = 128
_SLIGHT = 3
"""A memory of up to so many points is never taken for wandering, nor looked at more closely."""
_CLOSER, _LEAST_ZOOMED = 8, 2048
"""A closer look takes an eighth of a stretch, if it has so many rows."""
_BIAS = 3
"""An autocorrelation r falls short by about (1 + 3r) / parts (Kendall)."""
_ODD = Group(slice(0, 2), None, Look("odd rows", 1.0))


@dataclass(frozen=True, eq=False)
class Stretch:
    log: Log
    start: int
    stop: int
    features: Grouped
    edges: np.ndarray
    points: np.ndarray
    """(points, features): centred sums over the root of their rows, of unit variance."""
    scale: np.ndarray
    """What the features were multiplied by."""
    memory: np.ndarray
    """Each feature's, in points."""
    sloping: np.ndarray
    """Which features have a strong trend."""

    @classmethod
    def of(cls, log: Log, start: int, stop: int, features: Grouped, chance: float) -> Self:
        """`chance` is that of allowing for memory where there is none; 0 allows for none."""
        stretch, seen = cls._read(log, start, stop, features, chance)
        # Steps that are only a few points apart pass for memory, until they are seen more closely.
        first, last = start, stop
        while seen.memory.max() > _SLIGHT and last - first >= _LEAST_ZOOMED and not log.whole_times:
            middle, reach = (first + last) // 2, (last - first) // _CLOSER // 2
            first, last = middle - reach, middle + reach
            seen = cls._read(log, first, last, features, chance)[1]
            if seen.memory.max() <= _SLIGHT and seen.stepped.any():
                return replace(stretch, memory=np.ones(len(stretch.memory)))
        return stretch

    @classmethod
    def _read(
        cls, log: Log, start: int, stop: int, features: Grouped, chance: float
    ) -> tuple[Self, Beneath]:
        edges = log.edges(start, stop)
        sums, sizes = log.sums(features, edges), np.diff(edges)[:, None]
        mean = sums.sum(axis=0) / sizes.sum()
        points = (sums - sizes * mean) / np.sqrt(sizes)
        deviation = np.sqrt(np.mean(points**2, axis=0))
        scale = (deviation > 1e-5 * abs(mean) + 1e-12) / (deviation + 1e-300)
        seen = _beneath(points * scale, len(features.sources), chance)
        for group in features.groups:
            if group.kernel is not None:
                scale[group.span] = scale[group.span].any() / (deviation[group.span].max() + 1e-300)
        points *= scale
        return cls(log, start, stop, features, edges, points, scale, *seen[:2]), seen

    def in_rows(self, memory: float) -> float:
        """A memory of one point may be any number of rows up to a point's, and counts as none."""
        return memory * float(np.diff(self.edges).mean()) if memory > 1 + 1e-9 else 1.0

    @property
    def wandering(self) -> float:
        """A longer memory makes the stretch hard to tell from a random walk."""
        return max(_SLIGHT, len(self.points) / LEAST_MEMORIES)

    @property
    def restless(self) -> np.ndarray:
        """The features that differ between any two parts, with the others of their columns."""
        restless, sources = self.sloping | (self.memory > self.wandering), self.features.sources
        restless[: len(sources)] = np.isin(sources, sources[restless[: len(sources)]])
        return restless

    @cached_property
    def calm(self) -> "Stretch | None":
        """Without the restless features, if some are and some are not."""
        kept = ~self.restless
        if kept.all() or not (points := self.points * kept).any():
            return None
        memory, sloping = np.where(kept, self.memory, 1), np.zeros_like(kept)
        return replace(self, points=points, memory=memory, sloping=sloping)

    def within(self, start: int, stop: int) -> Self:
        """The points that lie between these places, with the same features."""
        first, last = np.searchsorted(self.edges, [start, stop + 1])
        edges, points = self.edges[first:last], self.points[first : last - 1]
        return replace(self, start=start, stop=stop, edges=edges, points=points)

    def remembering(self, other: "Stretch", above: float = 1) -> Self:
        """With at least the memory of another stretch, where that is `above` so many points."""
        plain, ratio = (
            len(self.features.sources),
            np.diff(other.edges).mean() / np.diff(self.edges).mean(),
        )
        least = np.full(len(self.memory), other.memory.max())
        if len(other.features.sources) == plain:
            least[:plain] = other.memory[:plain]
        return replace(self, memory=np.maximum(self.memory, (least > above) * least * ratio))

    @property
    def clipped(self) -> np.ndarray:
        return self.points.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)

    @cached_property
    def part_size(self) -> int:
        """The points that a resample moves together."""
        wanted = _MEMORIES_TO_A_PART * (self.memory.max() - 1)
        return max(min(int(np.ceil(wanted)), len(self.points) // _LEAST_PARTS), 1)

    @cached_property
    def _scans(self) -> list[IntervalScan]:
        parts = self.points[len(self.points) % self.part_size :]
        parts = parts.reshape(-1, self.part_size, parts.shape[1]).sum(axis=1)
        parts = _new_in(parts, _carried(self.memory, self.part_size))
        parts *= np.sqrt(np.mean(self.points**2, axis=0) / (np.mean(parts**2, axis=0) + 1e-300))
        parts = parts.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        scans = [IntervalScan.of(parts, self.features.groups, broad_intervals(len(parts)))]
        if len((brief := brief_intervals(len(parts))).spans):
            scans.append(IntervalScan.of(_oddness(parts), [_ODD], brief))
        return scans

    def test(self, settings: Settings, rng: np.random.Generator) -> Outcome[Orders]:
        return run(self._scans, Reorder(len(self._scans[0].values)), settings, rng)

    def strongest(self, outcome: Outcome[Orders]) -> tuple[int, int]:
        """The points at which the interval that differs most begins and ends."""
        views = [(scan, view) for scan in self._scans for view in range(len(scan.views))]
        scan, view = views[strongest_first(outcome.views, outcome.verdict)[0]]
        start, stop = np.array(scan.strongest(view)) * self.part_size
        spare = len(self.points) % self.part_size
        return int(start and start + spare), int(stop + spare)


def clearest_view(outcome: Outcome[Orders]) -> str:
    return outcome.views[strongest_first(outcome.views, outcome.verdict)[0]].name


def _beneath(points: np.ndarray, plain: int, chance: float) -> Beneath:
    """A feature that is made of others may do whatever any of them does."""
    watched = np.arange(0, plain, -(-plain // _MOST_TRACES))
    own = beneath(points[:, watched].T.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS), chance)
    every = Beneath(*(np.full(points.shape[1], each.max()) for each in own))
    for whole, each in zip(every, own, strict=True):
        whole[watched] = each
    return every


def _carried(memory: np.ndarray, size: int) -> np.ndarray:
    """The correlation between neighbouring sums of so many points of an AR(1) series."""
    decay = (memory - 1) / (memory + 1)
    left = 1 - decay**size
    return decay * left**2 / (size * (1 - decay**2) - 2 * decay * left)


def _new_in(parts: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Each part less what it carries over from the one before.

    A change makes neighbours alike too, so their correlation counts only up to `most`.
    """
    if not most.any():
        return parts
    parts = parts - parts.mean(axis=0)
    seen = np.sum(parts[1:] * parts[:-1], axis=0) / (np.sum(parts**2, axis=0) + 1e-300)
    seen += (1 + _BIAS * seen) / len(parts)
    carried = np.clip(seen, most / 4, most)
    return np.vstack([parts[0] * np.sqrt(1 - carried**2), parts[1:] - carried * parts[:-1]])


def _oddness(parts: np.ndarray) -> np.ndarray:
    """How far each part lies out, in all the features and in its farthest."""
    sizes: Sequence[np.ndarray] = np.linalg.norm(parts, axis=1), abs(parts).max(axis=1)
    odd = np.column_stack(sizes) - np.median(sizes, axis=1)
    return (odd / (odd.std(axis=0) + 1e-6)).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
