"""Whether a column is further from the reference than the tolerance.

A quantity's distance is the largest gap in the mean of a function with slopes of at most 1, and a
category's is the largest gap in the share of a set of levels. So a gap beyond the tolerance, in any
such function, shows a distance beyond it. Each is tried on the rows since each of a few starts.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from kernscope.monitor.excess import Side, excess_evidence, of_share
from kernscope.monitor.ruler import KNOTS, WIDTHS, Counts, Ruler, shares
from kernscope.monitor.starts import Starts

COLUMNS_SHARE = 0.7
"""Of the level. The rest is for joint changes. Any shares keep the level."""

_REACHES = {5.0: 0.7, 40.0: 0.15, np.inf: 0.15}
"""A function is flat beyond so many standard deviations, so that a stray value cannot drown a
move. Each has a share of the level."""
_SHAPES = np.array([KNOTS, -KNOTS, abs(KNOTS), -abs(KNOTS)])
_SHAPE_SHARES, _FITTED_SHARE = np.array([0.3, 0.3, 0.05, 0.05]), 0.3
"""Higher, lower, wider and narrower; and whichever function shows the largest gap."""
_SINGLE_LEVELS_SHARE = 0.6
_MEAN_ERROR = np.sqrt(2 / np.pi)
"""The mean size of a standard normal error. Choosing a function by the data gains at most this
much of each step's standard error."""

Tried = Iterator[tuple[np.ndarray, np.ndarray | float]]
"""For each function, its evidence by start and by quantity or category, and its weight."""


@dataclass
class Gauges:
    """The last arrays run over the ruler's quantities and categories."""

    counts: Counts
    """Of the rows since each start."""
    peak: np.ndarray
    """The greatest evidence so far, with every share of the level allowed for."""
    since: np.ndarray
    distance: np.ndarray
    """At that peak, the likeliest start and the distance from then on."""
    starts: Starts = field(default_factory=Starts)

    @classmethod
    def start(cls, ruler: Ruler) -> Self:
        counts = Counts(*(np.zeros((1, *own.shape)) for own in ruler.reference))
        peak, since, distance = np.zeros((3, len(ruler.columns)))
        return cls(counts, peak, since, distance)

    def add(
        self, ruler: Ruler, batch: Counts, rows: int, tolerance: float, worth: float = 1.0
    ) -> None:
        """So many rows arrived, of which some may not be counted. Each that is, here and in the
        reference, is worth this much of an independent row.
        """
        self.counts = Counts(*map(np.add, self.starts.add(rows, *self.counts), batch))
        if self.starts.takes_a_look():
            self._look(ruler, tolerance, worth)

    def _look(self, ruler: Ruler, tolerance: float, worth: float) -> None:
        kinds = zip((_of_quantities, _of_categories), ruler.reference, self.counts, strict=True)
        found = [_weighed(tried(worth * old, worth * new, tolerance)) for tried, old, new in kinds]
        weights = 1 / np.bincount(ruler.columns)[ruler.columns]
        evidence, claimed = (np.hstack(own) for own in zip(*found, strict=True))
        # A function that is clearly within the tolerance will raise no alarm, so it needs no share
        # of the level. The others divide it.
        totals = np.maximum(claimed @ weights, 1e-300)[:, None]
        evidence += np.log(COLUMNS_SHARE * weights / totals) + self.starts.log_shares[:, None]
        rose = np.flatnonzero((peaks := evidence.max(axis=0)) > self.peak)
        if len(rose):
            # The first start's large share would favour it, so the date is judged without those.
            distances = np.nan_to_num(ruler.distances(self.counts)[:, rose])
            rows = self.starts.rows - self.starts.before[:, None]
            best = np.argmax((distances - tolerance) * np.sqrt(rows), axis=0)
            self.peak[rose], self.since[rose] = peaks[rose], self.starts.before[best]
            self.distance[rose] = distances[best, np.arange(len(rose))]


def _weighed(tried: Tried) -> tuple[np.ndarray, np.ndarray]:
    """The log of the functions' weighted likelihood ratios, and the weight of those in doubt."""
    evidence, claimed = np.array(-np.inf), np.array(0.0)
    for own, weight in tried:
        evidence = np.logaddexp(evidence, own + np.log(weight))
        claimed = claimed + weight * np.isfinite(own)
    return evidence, claimed


def _of_quantities(reference: np.ndarray, stream: np.ndarray, tolerance: float) -> Tried:
    used = np.flatnonzero(reference.any(axis=0) | stream[0].any(axis=0))
    first, last = (used[0], used[-1]) if len(used) else (0, 0)
    knots, widths = KNOTS[first : last + 1], WIDTHS[first:last]
    (before, size), (after, rows) = (shares(c[..., first : last + 1]) for c in (reference, stream))
    # The tolerance is in the reference's standard deviations, whose estimate errs with this.
    unit = tolerance * knots**2 / 2
    below = before.cumsum(axis=-1)[..., :-1], after.cumsum(axis=-1)[..., :-1]
    errors, slopes = _errors(*below, size, rows), np.sign(below[0] - below[1])

    def evidence(functions: np.ndarray, gain: np.ndarray | float = 0.0) -> np.ndarray:
        sides = _side(before, functions, size, unit), _side(after, functions, rows)
        return excess_evidence(*sides, tolerance + gain)

    left = 1.0
    for reach, share in _REACHES.items():
        steps = np.diff(knots.clip(-reach, reach))
        is_whole = (steps == widths).all()  # the further reaches would give the same functions
        share, left = left if is_whole else share, left - share
        for shape, own in zip(_SHAPES, _SHAPE_SHARES, strict=True):
            yield evidence(shape[first : last + 1].clip(-reach, reach)), share * own
        fitted = np.insert(np.cumsum(slopes * steps, axis=-1), 0, 0, axis=-1)
        yield evidence(fitted, errors @ steps), share * _FITTED_SHARE
        if is_whole:
            return


def _of_categories(reference: np.ndarray, stream: np.ndarray, tolerance: float) -> Tried:
    (before, size), (after, rows) = shares(reference), shares(stream)
    held = before + after > 0
    share = _SINGLE_LEVELS_SHARE / 2 / held.sum(axis=-1).clip(1)
    for low, high in (before, after), (1 - before, 1 - after):
        single = excess_evidence(of_share(low, size), of_share(high, rows), tolerance)
        yield from ((own, share) for own in np.moveaxis(np.where(held, single, -np.inf), -1, 0))
    commoner = after > before
    sides = _side(before, commoner, size), _side(after, commoner, rows)
    gain = _errors(before, after, size, rows).sum(axis=-1) / 2
    yield excess_evidence(*sides, tolerance + gain), 1 - _SINGLE_LEVELS_SHARE


def _side(
    weights: np.ndarray, values: np.ndarray, size: np.ndarray, noise: np.ndarray | float = 0.0
) -> Side:
    """`noise` adds to the values' variance, and not to their mean."""
    noisy = values + noise
    mean, moved, square = (np.vecdot(weights, own) for own in (values, noisy, noisy**2))
    return Side(mean, (square - moved**2).clip(0), size[..., 0])


def _errors(
    before: np.ndarray, after: np.ndarray, size: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """The mean size of the error in the gap between two shares, at the share of both together."""
    common = of_share((before * size + after * rows) / np.maximum(size + rows, 1), size)
    return _MEAN_ERROR * np.sqrt(common.variance * (1 / size.clip(1) + 1 / rows.clip(1)))
