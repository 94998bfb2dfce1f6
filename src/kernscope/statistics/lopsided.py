"""How unevenly the samples share cells, on every labelling, on the scale of a squared z-score."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from kernscope._runtime.jit import jit
from kernscope.engine.bins import Bins
from kernscope.resampling.relabelling import Relabellings
from kernscope.statistics.feature_views import FEATURES_AT_ONCE
from kernscope.statistics.mmd import within_samples
from kernscope.statistics.quadratic import LANES

ROUNDING = 1e-4
"""The relative error of these statistics, whose sums are in float32."""
_USUAL_LEVEL = 0.05
"""The screen's, whatever alpha is, so that the p-value does not depend on alpha."""


def can_stand_out(counts: sparse.csr_array, bins: Bins) -> np.ndarray:
    """Tarone's screen: the cells that would be significant among the commoner ones, if all their
    rows lay in the smallest sample. The rest would only cost time and power.
    """
    totals, rows = counts @ bins.movable, np.bincount(bins.sample, bins.sizes * bins.movable)
    if not rows.any():
        return np.zeros(len(totals), bool)
    rarer = np.minimum(totals, rows.sum() - totals)
    rivals = np.searchsorted(np.sort(-rarer), -rarer) + 1
    surprise = rarer * np.log(rows.sum() / rows[rows > 0].min())
    return (rarer > 1) & (surprise >= np.log(rivals / _USUAL_LEVEL))


def most_lopsided(
    counts: sparse.csr_array, relabellings: Relabellings
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's observed likelihood ratio of one sample against the rest, and each labelling's
    largest. Unlike a z-score, it is not swayed by a row or two in a small sample.
    """
    bins, chosen = relabellings.bins, relabellings.chosen
    observed, largest = np.zeros(counts.shape[0]), np.zeros(len(relabellings))
    # A bin that never moves would add the same to every labelling, and only blur the ratio.
    sizes = bins.sizes * bins.movable
    total = sizes.sum()
    for sample in range(bins.samples if bins.samples > 2 else 1):
        members = (relabellings.labels == sample).astype(np.float32)
        rows = members @ sizes
        if not 0 < rows.min() <= rows.max() < total:
            continue
        for first in range(0, len(observed), FEATURES_AT_ONCE):
            span = slice(first, first + FEATURES_AT_ONCE)
            sums = (counts[span].toarray()[:, chosen] * bins.movable).T
            rates = sums.sum(axis=0) / total
            excess = bins.centred(sums - np.outer(sizes, rates)).T.astype(np.float32) @ members.T
            _raise_largest(excess, rates, rows, total, observed[span], largest)
    return observed, largest


@jit
def _likelihood_ratio(excess: float, rate: float, rows: float, total: float) -> float:
    """Twice the log ratio, where `rows` of the `total` hold `excess` more than the pooled rate."""
    ratio = 0.0
    for expected, gap in (
        (rate * rows, excess),
        (rate * (total - rows), -excess),
        ((1 - rate) * rows, -excess),
        ((1 - rate) * (total - rows), excess),
    ):
        found = expected + gap
        ratio += expected if found <= 0 or expected <= 0 else found * np.log(found / expected) - gap
    return max(2 * ratio, 0.0)


@jit
def _raise_largest(
    excess: np.ndarray,
    rates: np.ndarray,
    rows: np.ndarray,
    total: float,
    observed: np.ndarray,
    largest: np.ndarray,
) -> None:
    precision = total / (rows * (total - rows))
    for cell in range(len(rates)):
        rate, gaps = rates[cell], excess[cell]
        if rate <= 0 or rate >= 1:
            continue
        squares = 0.0
        for i in range(len(gaps)):
            squares += gaps[i] * gaps[i] * precision[i]
        # Rows that move together, as a subject's do, count for less. Every labelling has the
        # same say in that, so the level stays exact.
        variance = rate * (1 - rate)
        dispersion = max(squares / len(gaps) / variance, 1.0)
        ratio = _likelihood_ratio(np.float64(gaps[0]), rate, rows[0], total) / dispersion
        observed[cell] = max(observed[cell], ratio)
        # The ratio is at most twice the squared z-score, which spares most of the logarithms.
        bound = 2 / (variance * dispersion)
        for i in range(len(gaps)):
            if gaps[i] * gaps[i] * precision[i] * bound > largest[i]:
                ratio = _likelihood_ratio(np.float64(gaps[i]), rate, rows[i], total) / dispersion
                largest[i] = max(largest[i], ratio)


def overlaps(counts: sparse.csr_array) -> np.ndarray:
    """(bins, bins): how many cells two bins share, with every cell counting alike."""
    squares = counts.multiply(counts) @ np.ones(counts.shape[1])
    scaled = sparse.csr_array(sparse.diags_array(np.maximum(squares, 1) ** -0.5) @ counts)
    # A dense product is far faster for the cells that lie in many bins.
    common = np.diff(scaled.indptr) > counts.shape[1] / 16
    dense, rest = scaled[common].toarray(), scaled[~common]
    return dense.T @ dense + (rest.T @ rest).toarray()


def lopsided_together(
    tables: Sequence[np.ndarray], sizes: Sequence[int], relabellings: Relabellings
) -> np.ndarray:
    """(sets, labellings): the evidence that many cells of a set each lean a little, from the
    sets' `overlaps` and their numbers of cells.
    """
    bins, chosen = relabellings.bins, relabellings.chosen
    values = np.zeros((len(tables), len(relabellings)))
    for first in range(0, len(tables), LANES):
        batch = [table[chosen][:, chosen] for table in tables[first : first + LANES]]
        centred = np.array([bins.centred(bins.centred(table).T) for table in batch])
        centred *= 1 - np.eye(bins.count)
        sums = (within_samples(centred, relabellings) / relabellings.rows[:, None]).sum(axis=0)
        for place, (own, table) in enumerate(zip(sums, batch, strict=True), first):
            if own.std() > ROUNDING * table.max() / bins.sizes.sum():
                values[place] = as_deviance(own, min(sizes[place], bins.count) * (bins.samples - 1))
    return values


def as_deviance(sums: np.ndarray, freedom: float) -> np.ndarray:
    """Sums of many squares, one for each resample, on the scale of a single squared z-score: the
    deviance of a chi-squared variable that lies as far above its mean.
    """
    excess = np.maximum(sums - sums.mean(), 0) / (sums.std() or 1.0) * np.sqrt(2 / freedom)
    return freedom * (excess - np.log1p(excess))
