"""How large a difference is, with intervals from jackknives over the design's independent sets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from kernscope._runtime.randomness import Stream
from kernscope.explain.evidence import Evidence
from kernscope.explain.separation import IndependentSets, Separation, separations
from kernscope.explain.table import Row
from kernscope.explain.witness import clearest_view
from kernscope.statistics.mmd import MmdViews

_MOST_HELD_OUT = 8192
"""They give an area to about 0.006, and it is printed to 0.01."""
_CHOOSING_RESAMPLES = 499
"""Enough to rank the views; no p-value is reported from them."""
_UPPER_TAIL_SHARE = 1 / 5
"""The witness of all the rows tends to beat those of the halves, so the upper end needs more room.
With equal tails, a 95% interval for a slight shift held its separation in only 89% of runs."""
_LEAST_FREEDOM = 2
"""With less, leaving a set out leaves a sample no two sets to compare."""


@dataclass(frozen=True)
class Interval(Row):
    estimate: float
    low: float
    high: float
    confidence: float

    def __str__(self) -> str:
        span = f"{self.low:.3g} to {self.high:.3g}"
        return f"{self.estimate:.3g} ({self.confidence:.0%} interval {span})"


@dataclass(frozen=True)
class Effect(Interval):
    """The chance that the witness ranks a held-out row of y above one of x.

    0.5 is no separation and 1 is complete separation.
    """

    mmd2: Interval | None = None
    """For one named kernel, the unbiased MMD^2."""


def effect(evidence: Evidence, confidence: float) -> Effect:
    """Each half of the bins chooses a view and fits its witness, which the other half scores."""
    sets, rng = IndependentSets(evidence.bins), evidence.data.rng(Stream.EFFECT)
    halves = []
    for held in sets.halves(evidence.bins.movable, rng):
        view = 0
        if len(evidence.views) > 1 and sets.freedom(~held) >= 0:
            verdict = evidence.verdict(rng, np.flatnonzero(~held), _CHOOSING_RESAMPLES)
            view = clearest_view(evidence, verdict, ~held, rng)
        halves += separations(evidence, [view], ~held, held, _MOST_HELD_OUT, rng)
    return effect_of(halves, confidence, _mmd2(evidence, sets, confidence))


def effect_of(halves: Sequence[Separation], confidence: float, mmd2: Interval | None) -> Effect:
    both, tail = _averaged(*halves), (1 - confidence) / 2
    low = _lower_limit(both, tail)
    high = 1 - _lower_limit(both._replace(area=1 - both.area), _UPPER_TAIL_SHARE * tail)
    return Effect(both.area, low, high, confidence, mmd2)


def _averaged(first: Separation, second: Separation) -> Separation:
    """The halves' errors can be fully correlated, so their mean has one half's variance."""
    return Separation(
        area=float(first.area + second.area) / 2,
        variance=(first.variance + second.variance) / 2,
        freedom=min(first.freedom, second.freedom),
        rows=min(first.rows, second.rows),
    )


def _lower_limit(separation: Separation, tail: float) -> float:
    """Korn and Graubard's: the exact binomial limit for as many trials as would give this
    variance, and fewer by as much as Student's quantile exceeds the normal one.
    """
    area, variance = separation.area, separation.variance
    if separation.freedom < 1:
        return 0.0
    if not variance and area == 0.5:  # every row ties
        return area
    trials = area * (1 - area) / variance if variance else separation.rows
    trials *= (special.ndtri(tail) / special.stdtrit(separation.freedom, tail)) ** 2
    wins = area * trials
    return float(special.betaincinv(wins, trials - wins + 1, tail)) if wins >= 1 else 0.0


def _mmd2(evidence: Evidence, sets: IndependentSets, confidence: float) -> Interval | None:
    family, bins = evidence.families[0], evidence.bins
    if len(evidence.views) > 1 or not isinstance(family, MmdViews):
        return None
    estimate = _UnbiasedMmd(family.sums.between[0], sets)
    mass = abs(bins.contrast()) * bins.sizes
    moving = bins.movable & (mass > 0)
    value, freedom = estimate(np.ones(bins.count, bool)), sets.freedom(moving)
    if freedom < _LEAST_FREEDOM:
        return Interval(value, -np.inf, np.inf, confidence)
    numbers, first = np.unique(sets.of_bin[moving], return_index=True)
    left_out = np.array([estimate(sets.of_bin != number) for number in numbers])
    # Rows that never move vary too, as much as the moving rows of their sample do.
    all_over_moving = np.bincount(bins.sample, mass) / np.bincount(bins.sample, mass * moving)
    variance = (left_out - left_out.mean()) ** 2 @ all_over_moving[bins.sample[moving][first]]
    reach = float(special.stdtrit(freedom, (1 + confidence) / 2) * np.sqrt(variance))
    # The variance is in proportion to the true value, so it is greater at the upper end.
    growth = 1 + reach / (max(value, 0) + reach) if reach else 1.0
    return Interval(value, value - reach, value + reach * growth**0.5, confidence)


class _UnbiasedMmd:
    """MMD^2 from the kernel's values between independent rows only.

    A cell is a sample's rows in one class, or in all the strata that stay whole. Between any two
    cells, the values that remain are weighted up to stand for those left out.
    """

    def __init__(self, sums: np.ndarray, sets: IndependentSets) -> None:
        self._bins = bins = sets.bins
        self._counts = np.outer(bins.sizes, bins.sizes) * (sets.of_bin[:, None] != sets.of_bin)
        if not bins.clustered:
            within = bins.sizes * (bins.sizes - 1)
            np.fill_diagonal(self._counts, np.where(sets.in_whole_stratum, 0, within))
        self._sums = sums * (self._counts > 0)
        self._cell = 2 * np.where(sets.in_whole_stratum, 0, bins.classes + 1) + bins.sample

    def __call__(self, among: np.ndarray) -> float:
        chosen = np.flatnonzero(among)
        contrast = self._bins.subset(chosen).contrast()
        cells = np.unique(self._cell[chosen], return_inverse=True)[1]
        weights = sparse.csr_array((contrast, (cells, chosen)), (cells.max() + 1, len(among)))
        sums, counts = (weights @ (weights @ table).T for table in (self._sums, self._counts))
        mass = weights @ self._bins.sizes
        return float(mass @ (sums / np.where(counts, counts, 1)) @ mass)
