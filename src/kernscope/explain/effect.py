"""How large a difference is, with intervals whose units of variation are the design's bins."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from kernscope.engine.bins import Bins
from kernscope.explain.evidence import Evidence
from kernscope.explain.table import Row
from kernscope.inference.verdict import Verdict, strongest_first
from kernscope.resampling.dealing import ranks_within
from kernscope.statistics.mmd import MmdViews

_MOST_HELD_OUT = 8192
_LARGE_AREA = 0.6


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
    bins, rng = evidence.bins, evidence.data.rng(4)
    clusters = _clusters(bins)
    folds = []
    for held in _halves(bins, bins.movable, rng):
        view = 0
        if len(evidence.views) > 1 and _has_both(bins, ~held):
            verdict = evidence.verdict(rng, np.flatnonzero(~held), 499)
            view = clearest_view(evidence, verdict, rng, ~held)
        folds.append(_separation(evidence, [view], ~held, held, _MOST_HELD_OUT, rng)[0])
    areas, variances, freedoms, rows = np.array(folds).T
    area, freedom = float(areas.mean()), freedoms.min()
    low, high = 0.0, 1.0
    if freedom >= 1 and np.isfinite(variances).all():
        # The halves' errors can be fully correlated, so their mean is given one half's variance.
        # The witness of all the rows tends to beat theirs, so the upper end gets more room.
        tails = (1 - confidence) / np.array([2, 10])
        (low, _), (_, high) = (
            _score_interval(area, float(variances.mean()), rows.min(), quantile)
            for quantile in special.stdtrit(freedom, 1 - tails)
        )
    return Effect(area, low, high, confidence, _mmd2(evidence, clusters, confidence))


def clearest_view(
    evidence: Evidence, verdict: Verdict, rng: np.random.Generator, within: np.ndarray | None = None
) -> int:
    """The view with the most evidence; for a large difference, that which separates rows best.

    Once a difference is large, bins separate under many views and the evidence cannot rank them.
    """
    bins, first = evidence.bins, strongest_first(evidence.views, verdict)[0]
    certain = np.flatnonzero(verdict.view_pvalues <= 4 * verdict.smallest_pvalue).tolist()
    finest = {evidence.views[view].name: view for view in certain}
    candidates = list(dict.fromkeys([first, *finest.values(), *certain[:2]]))
    if len(candidates) == 1:
        return first
    within = np.ones(bins.count, bool) if within is None else within
    held, _ = _halves(bins, within & bins.movable, rng)
    trials = _separation(evidence, candidates, within & ~held, held, _MOST_HELD_OUT // 4, rng)
    areas, variances, _, _ = np.array(trials).T
    best = int(np.argmax(areas))
    # A small cohort barely moves the area, so there the evidence is the better guide.
    large = areas[best] - 2 * np.sqrt(variances[best]) > _LARGE_AREA
    return candidates[best] if large else first


def _has_both(bins: Bins, chosen: np.ndarray) -> bool:
    return len(set(bins.sample[chosen].tolist())) == 2


def _halves(bins: Bins, among: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Two halves of these bins that share no cluster, and are alike in their make-up."""
    clusters = _clusters(bins)
    half = np.full(bins.count, -1)
    if clusters.max() + 1 < bins.movable.sum():
        numbers = np.unique(clusters[among], return_inverse=True)[1]
        half[among] = rng.permutation(numbers.max(initial=0) + 1)[numbers] % 2
    else:
        half[among] = ranks_within((2 * bins.classes + bins.sample)[among], rng) % 2
    return [half == 0, half == 1]


def _clusters(bins: Bins) -> np.ndarray:
    """Numbers for the independent sets of moving bins: small strata whole, or else single bins."""
    moving = np.flatnonzero(bins.movable)
    clusters = np.full(bins.count, -1)
    strata = np.unique(bins.stratum[moving], return_inverse=True)[1]
    few_large = len(moving) == 0 or (strata.max() < 8 and np.bincount(strata).min() >= 8)
    clusters[moving] = np.arange(len(moving)) if few_large or not bins.stratified else strata
    return clusters


def _separation(
    evidence: Evidence,
    views: list[int],
    fitted: np.ndarray,
    held: np.ndarray,
    most_rows: int,
    rng: np.random.Generator,
) -> list[tuple[float, float, float, float]]:
    """How each view's witness, fitted to some bins, separates the rows of others."""
    bins = evidence.bins
    if not (_has_both(bins, fitted) and _has_both(bins, held)):
        return [(0.5, np.inf, 0, 0)] * len(views)
    contrast = np.zeros(bins.count)
    contrast[fitted] = bins.subset(np.flatnonzero(fitted)).contrast()
    rows = np.flatnonzero(np.append(held, False)[bins.of_row])
    rows = rows if len(rows) <= most_rows else rng.choice(rows, most_rows, replace=False)
    points = evidence.data.pooled.take(rows)
    return [
        _area(evidence.witness(v, contrast, points, rows), bins.of_row[rows], bins) for v in views
    ]


def _area(values: np.ndarray, of_row: np.ndarray, bins: Bins) -> tuple[float, float, float, float]:
    """The area under the ROC curve, its jackknife variance and degrees of freedom, and the
    smaller sample's rows.
    """
    clusters, held = _clusters(bins), np.bincount(of_row, minlength=bins.count) > 0
    wins, pairs = _contests(values, of_row, bins)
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
    smaller = np.bincount(bins.sample[of_row]).min()
    return wins.sum() / pairs.sum(), variance, min(by_sample) - 1, smaller


def _contests(values: np.ndarray, members: np.ndarray, bins: Bins) -> tuple[np.ndarray, np.ndarray]:
    """For comparable bins of x (rows) and y (columns): the pairs that y wins, and all pairs."""
    levels, level = np.unique(values, return_inverse=True)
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
    moving = bins.movable
    estimate = partial(_independent_pairs, family.sums.between[0], bins, clusters)
    value = estimate(np.arange(bins.count))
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


def _independent_pairs(
    table: np.ndarray, bins: Bins, clusters: np.ndarray, chosen: np.ndarray
) -> float:
    """MMD^2 on the chosen bins, from the pairs of rows that the design makes independent.

    Each mean kernel between two cells (a sample within a stratum) enters with their weights.
    """
    design, table = bins.subset(chosen), table[np.ix_(chosen, chosen)]
    weights = np.outer(*[design.contrast()] * 2)
    if clusters.max() + 1 < bins.movable.sum():  # small strata, such as pairs
        apart = np.not_equal.outer(design.classes, design.classes)
        in_y = np.outer(*[design.sizes * design.sample] * 2)
        return float(np.sum(weights * table * apart) / (np.sum(weights * in_y * apart) or 1.0))
    cell = 2 * design.classes + design.sample
    own_pairs = design.sizes**2 if bins.clustered else design.sizes
    if bins.clustered:
        np.fill_diagonal(table, 0)
    every = np.bincount(cell, design.sizes) ** 2
    restored = (every / np.maximum(every - np.bincount(cell, own_pairs), 1))[cell]
    return float(np.sum(weights * table * np.where(np.equal.outer(cell, cell), restored, 1)))
