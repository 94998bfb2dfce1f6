"""How large a difference is, with intervals whose units of variation are the design's bins."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from kernscope.engine.bins import UNUSED, Bins
from kernscope.errors import InputError
from kernscope.nulls.dealing import ranks_within
from kernscope.results.evidence import Evidence
from kernscope.results.table import Row
from kernscope.statistics.mmd import MmdViews, observed_mmd

_MOST_HELD_OUT = 8192


@dataclass(frozen=True)
class Interval(Row):
    estimate: float
    low: float
    high: float
    confidence: float

    def __str__(self) -> str:
        return f"{self.estimate:.3g} ({self.confidence:.0%} interval {self.low:.3g} to {self.high:.3g})"


@dataclass(frozen=True)
class Effect(Interval):
    """The chance that the witness ranks a held-out row of y above one of x.

    0.5 is no separation and 1 is complete separation.
    """

    mmd2: Interval | None = None
    """For one named kernel, the unbiased MMD^2."""


def check_confidence(confidence: float) -> None:
    if not 0 < confidence < 1:
        raise InputError(f"confidence must lie between 0 and 1, not {confidence!r}.")


def effect(evidence: Evidence, confidence: float) -> Effect:
    """Each half of the bins chooses a view and fits its witness, which the other half scores."""
    bins, rng = evidence.bins, evidence.data.rng(4)
    clusters = _clusters(bins)
    half = np.where(bins.movable, ranks_within(bins.sample, rng) % 2, -1)
    if clusters.max() + 1 < bins.movable.sum():
        half = np.where(bins.movable, rng.permutation(clusters.max() + 1)[clusters] % 2, -1)
    elif bins.stratified:
        half = np.where(bins.movable, ranks_within(2 * bins.classes + bins.sample, rng) % 2, -1)
    folds = [_held_out(evidence, half == fold, clusters, rng) for fold in (0, 1)]
    areas, variances, freedoms, rows = np.array(folds).T
    area, freedom = float(areas.mean()), freedoms.min()
    low, high = 0.0, 1.0
    if freedom >= 1 and np.isfinite(variances).all():
        # The halves' errors can be fully correlated, so their mean is given one half's variance.
        quantile = special.stdtrit(freedom, (1 + confidence) / 2)
        low, high = _score_interval(area, float(variances.mean()), rows.min(), quantile)
    return Effect(area, low, high, confidence, _mmd2(evidence, clusters, confidence))


def _clusters(bins: Bins) -> np.ndarray:
    """Numbers for the independent sets of moving bins: small strata whole, or else single bins."""
    moving = np.flatnonzero(bins.movable)
    clusters = np.full(bins.count, -1)
    strata = np.unique(bins.stratum[moving], return_inverse=True)[1]
    few_large = len(moving) == 0 or (strata.max() < 8 and np.bincount(strata).min() >= 8)
    clusters[moving] = np.arange(len(moving)) if few_large or not bins.stratified else strata
    return clusters


def _held_out(
    evidence: Evidence, held: np.ndarray, clusters: np.ndarray, rng: np.random.Generator
) -> tuple[float, float, float, float]:
    """The area under the ROC curve on the held bins, its jackknife variance and degrees of
    freedom, and the smaller sample's rows there.
    """
    bins, fitted = evidence.bins, np.flatnonzero(~held)
    if len(set(bins.sample[fitted])) < 2 or len(set(bins.sample[held])) < 2:
        return 0.5, np.inf, 0, 0
    view = int(np.argmax(evidence.verdict(rng, fitted, 499).view_evidence))
    contrast = np.zeros(bins.count)
    contrast[fitted] = bins.subset(fitted).contrast()
    rows = np.flatnonzero(np.append(held, False)[bins.of_row] & (bins.of_row != UNUSED))
    rows = rows if len(rows) <= _MOST_HELD_OUT else rng.choice(rows, _MOST_HELD_OUT, replace=False)
    values = evidence.witness(view, contrast, evidence.data.pooled.take(rows))
    wins, pairs = _contests(values, bins.of_row[rows], bins)
    if not pairs.any():
        return 0.5, np.inf, 0, 0
    members = (clusters == np.unique(clusters[held])[:, None]).astype(float)
    left_wins, left_pairs = (
        np.sum((1 - members) @ m * (1 - members), axis=1) for m in (wins, pairs)
    )
    if not left_pairs.all():
        return wins.sum() / pairs.sum(), np.inf, 0, 0
    variance = (len(members) - 1) * np.var(left_wins / left_pairs)
    by_sample = [len(np.unique(clusters[held & (bins.sample == g)])) for g in (0, 1)]
    smaller = np.bincount(bins.sample[bins.of_row[rows]]).min()
    return wins.sum() / pairs.sum(), variance, min(by_sample) - 1, smaller


def _contests(values: np.ndarray, members: np.ndarray, bins: Bins) -> tuple[np.ndarray, np.ndarray]:
    """For comparable bins of x (rows) and y (columns): the pairs that y wins, and all pairs."""
    levels, level = np.unique(values.astype(np.float32), return_inverse=True)
    counts = np.zeros((bins.count, len(levels)), np.float32)
    np.add.at(counts, (members, level), 1)
    comparable = np.equal.outer(bins.classes, bins.classes) & np.less.outer(
        bins.sample, bins.sample
    )
    sizes = counts.sum(axis=1, dtype=np.float64)
    wins = (counts.cumsum(axis=1) - counts / 2) @ counts.T
    return wins * comparable.astype(np.float64), np.outer(sizes, sizes) * comparable


def _score_interval(
    area: float, variance: float, rows: float, quantile: float
) -> tuple[float, float]:
    """Wilson's interval at the effective size, which keeps some width at complete separation."""
    size = area * (1 - area) / variance if variance > 0 else np.inf if area == 0.5 else rows
    pull = quantile**2 / size
    centre, reach = area + pull / 2, np.sqrt(pull * area * (1 - area) + pull**2 / 4)
    return max(float((centre - reach) / (1 + pull)), 0.0), min(
        float((centre + reach) / (1 + pull)), 1.0
    )


def _mmd2(evidence: Evidence, clusters: np.ndarray, confidence: float) -> Interval | None:
    family, bins = evidence.families[0], evidence.bins
    if len(evidence.views) > 1 or not isinstance(family, MmdViews):
        return None
    estimate = partial(observed_mmd, replace(family, unbiased=True), bins)
    value = estimate()
    moving = bins.movable
    freedom = min(len(np.unique(clusters[moving & (bins.sample == g)])) for g in (0, 1)) - 1
    if freedom < 2:
        return Interval(value, -np.inf, np.inf, confidence)
    left_out = np.array(
        [estimate(np.flatnonzero(clusters != c)) for c in range(clusters.max() + 1)]
    )
    # Rows that never move vary too, as much as the moving rows of their sample do.
    share = np.bincount(bins.sample, bins.sizes) / np.bincount(bins.sample, bins.sizes * moving)
    sample_of = np.zeros(len(left_out), int)
    sample_of[clusters[moving]] = bins.sample[moving]
    variance = np.sum(
        (left_out - left_out.mean()) ** 2 * (1 if bins.stratified else share[sample_of])
    )
    # The variance grows with the true value, so the interval is symmetric on the root scale.
    quantile = special.stdtrit(freedom, (1 + confidence) / 2)
    reach = quantile * np.sqrt(variance)
    lean = reach**2 / (4 * (max(value, 0) + reach)) if reach else 0.0
    return Interval(value, float(value - reach), float(value + reach + lean), confidence)
