"""How well a witness that was fitted to some bins separates the rows of others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kernscope.engine.bins import Bins
from kernscope.explain.evidence import Evidence
from kernscope.resampling.dealing import ranks_within

_MANY = 8
"""Enough lots in a stratum for both halves to compare samples within it, and enough strata for a
jackknife over them."""


class Separation(NamedTuple):
    """The defaults say that nothing is known."""

    area: float = 0.5
    """Under the ROC curve."""
    variance: float = np.inf
    freedom: int = 0
    """One less than the independent sets of the sample that has fewer."""
    rows: int = 0
    """In the smaller sample."""


class IndependentSets:
    """Sets of bins that share no subject, pair or block, so that each varies by itself.

    A set is a lot. But a small stratum, or one among many, may be a match or a subject that is
    compared with itself, so it stays whole.
    """

    def __init__(self, bins: Bins) -> None:
        first, lot = bins.lots
        lots_in = np.bincount(bins.stratum[first])
        is_large = lots_in >= _MANY
        is_alone = np.count_nonzero(lots_in > 1) == 1  # no other stratum moves
        is_divided = (is_large & (is_large.sum() <= _MANY)) | is_alone
        self.bins = bins
        self.in_whole_stratum = bins.stratified & bins.movable & ~is_divided[bins.stratum]
        self.of_bin = np.where(self.in_whole_stratum, bins.count + bins.stratum, lot)

    def halves(self, among: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """Two halves of these bins that share no set, and are alike in their make-up."""
        classes = self.bins.samples * self.bins.stratum.astype(np.intp) + self.bins.sample
        kind = np.where(self.in_whole_stratum, -1, classes)
        _, first, member = np.unique(self.of_bin[among], return_index=True, return_inverse=True)
        half = np.full(self.bins.count, -1)
        half[among] = ranks_within(kind[among][first], rng)[member] % 2
        return [half == 0, half == 1]

    def freedom(self, among: np.ndarray) -> int:
        """A jackknife's degrees of freedom; negative unless these bins hold two samples."""
        samples = self.bins.sample
        each = [len(np.unique(self.of_bin[among & (samples == g)])) for g in set(samples[among])]
        return min(each) - 1 if len(each) == 2 else -1


def separations(
    evidence: Evidence,
    views: Sequence[int],
    fitted: np.ndarray,
    held: np.ndarray,
    most_rows: int,
    rng: np.random.Generator,
) -> list[Separation]:
    """One for each view. `fitted` and `held` are masks of bins."""
    sets = IndependentSets(evidence.bins)
    found = held_out_values(evidence, views, fitted, held, most_rows, rng)
    return [_jackknifed(values, rows, sets) for rows, values in found] or [Separation()] * len(
        views
    )


def held_out_values(
    evidence: Evidence,
    views: Sequence[int],
    fitted: np.ndarray,
    held: np.ndarray,
    most_rows: int,
    rng: np.random.Generator,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each view, some held rows and its witness at them; none if a half lacks a sample."""
    bins, sets = evidence.bins, IndependentSets(evidence.bins)
    if min(sets.freedom(fitted), sets.freedom(held)) < 0:
        return []
    contrast = np.zeros(bins.count)
    contrast[fitted] = bins.subset(np.flatnonzero(fitted)).contrast()
    rows = np.flatnonzero(bins.by_row(held))
    rows = rows if len(rows) <= most_rows else rng.choice(rows, most_rows, replace=False)
    points = evidence.data.pooled.take(rows)
    return [(rows, evidence.witness(view, contrast, points, rows)) for view in views]


def _jackknifed(values: np.ndarray, rows: np.ndarray, sets: IndependentSets) -> Separation:
    of_row = sets.bins.of_row[rows]
    wins, contests = _contests(values, rows, sets.bins)
    if not contests.any():
        return Separation()
    area, held = wins.sum() / contests.sum(), np.bincount(of_row, minlength=sets.bins.count) > 0
    others = (sets.of_bin != np.unique(sets.of_bin[held])[:, None]).astype(float)
    other_wins, other_contests = (np.sum(others @ m * others, axis=1) for m in (wins, contests))
    if not other_contests.all():
        return Separation(area)
    variance = (len(others) - 1) * np.var(other_wins / other_contests)
    smaller = np.unique(sets.bins.sample[of_row], return_counts=True)[1].min()
    return Separation(area, variance, sets.freedom(held), int(smaller))


def _contests(values: np.ndarray, rows: np.ndarray, bins: Bins) -> tuple[np.ndarray, np.ndarray]:
    """Between the rows of comparable bins of x and of y: the contests that y wins, and all."""
    levels, level = np.unique(values, return_inverse=True)
    counts = np.zeros((bins.count, len(levels)), np.float32)
    np.add.at(counts, (bins.of_row[rows], level), 1 if bins.weights is None else bins.weights[rows])
    comparable = (bins.classes[:, None] == bins.classes) & (bins.sample[:, None] < bins.sample)
    sizes = counts.sum(axis=1, dtype=np.float64)
    wins = (counts.cumsum(axis=1) - counts / 2) @ counts.T
    return wins * comparable.astype(np.float64), np.outer(sizes, sizes) * comparable
