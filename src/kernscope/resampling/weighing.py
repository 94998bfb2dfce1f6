"""Weighted rows, in sets that are independent of one another whether or not the null holds.

A test of weighted samples flips these sets' signs, and an interval takes its width from them.
"""

from collections.abc import Sequence

import numpy as np

from kernscope.engine.bins import UNUSED, Bins
from kernscope.resampling.dealing import MOST_BINS, ranks_within
from kernscope.resampling.design import Design
from kernscope.resampling.serial.series import Series

_MOST_SETS = 128
"""More would cost time as their square, and hardly narrow an interval."""
_MEMORIES_TO_A_BLOCK = 6
"""Blocks of a series this long miss about a tenth of its mean's variance."""
_PIECES = 128
"""Strata are cut into about this many pieces in all."""
_LARGE_STRATUM = 4
"""Times the root of all the rows."""


def weighed_bins(
    sizes: Sequence[int],
    design: Design,
    weights: np.ndarray | None,
    rng: np.random.Generator,
    most_sets: int = _MOST_SETS,
) -> Bins:
    """A lot is one set, with a bin for each sample in it. Rows of no weight are left out, and the
    others' weights add up to their sample's effective size.
    """
    sample, count = np.repeat(np.arange(len(sizes)), sizes), len(sizes)
    masses = np.ones(len(sample)) if weights is None else weights
    unit = together = _units(sample, design)
    if design.strata is not None:
        masses = _at_a_common_mix(masses, sample, design.strata)
        if design.subjects is None and design.series is None:
            together = _pieces(sample, design.strata, masses > 0, rng)[unit]
    used = np.flatnonzero(masses)
    sample, own = sample[used], masses[used]
    own = own * (np.bincount(sample, own) / np.bincount(sample, own * own).clip(1e-300))[sample]
    distinct, together = np.unique(together[used], return_inverse=True)
    lot = (rng.permutation(len(distinct)) % min(most_sets, MOST_BINS // count))[together]
    keys, members = np.unique(lot * count + sample, return_inverse=True)
    of_unit = np.unique(unit[used] * count + sample, return_inverse=True)[1]
    of_row, masses = np.full(len(unit), UNUSED, np.int16), np.zeros(len(unit))
    of_row[used], masses[used] = members, own
    return Bins(
        of_row,
        (keys % count).astype(np.int16),
        np.zeros(len(keys), np.intp),
        np.bincount(members, own),
        clustered=True,
        lot=keys // count,
        weights=None if (masses == 1).all() else masses,
        squares=np.bincount(members, own * np.bincount(of_unit, own)[of_unit]),
    )


def representative(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Rows that can be read without their weights: the heavier, the more often each is there."""
    ends, count = np.cumsum(weights), min(count, int(np.count_nonzero(weights)))
    return np.searchsorted(ends, (np.arange(count) + rng.random()) * (ends[-1] / count))


def _units(sample: np.ndarray, design: Design) -> np.ndarray:
    """For each row, a number that it shares with the rows that it depends on."""
    rows = np.arange(len(sample)) if design.originals is None else design.originals
    if design.subjects is not None:
        return design.subjects
    if design.series is not None:
        blocks = _blocks(sample, design.series)[rows]
        return blocks if design.paired else blocks * (sample[-1] + 1) + sample
    return np.resize(rows[sample == 0], len(rows)) if design.paired else rows


def _blocks(sample: np.ndarray, series: Series) -> np.ndarray:
    sizes = np.bincount(sample)
    places = np.arange(len(sample)) if series.order is None else np.argsort(series.order)
    counts = (sizes // (_MEMORIES_TO_A_BLOCK * series.memory)).clip(1, _MOST_SETS // 2).astype(int)
    return (places - (sizes.cumsum() - sizes)[sample]) * counts[sample] // sizes[sample]


def _by_stratum(values: np.ndarray, sample: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """(strata, samples)"""
    totals = np.zeros((strata.max() + 1, sample[-1] + 1))
    np.add.at(totals, (strata, sample), values)
    return totals


def _at_a_common_mix(weights: np.ndarray, sample: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Weights that give a stratum the same mass in every sample, or none if some sample lacks it.

    That mass has each sample's own as a factor. Dividing by a small stratum's weights would
    otherwise leave a bias in it, which many strata would add up.
    """
    weights = weights / (np.bincount(sample, weights) / np.bincount(sample, weights > 0))[sample]
    rows, totals = (_by_stratum(own, sample, strata) for own in (weights > 0, weights))
    is_large = rows.sum(axis=1) >= _LARGE_STRATUM * rows.sum() ** 0.5
    usual = np.where(is_large, totals.sum(axis=1) / rows.sum(axis=1).clip(1), 1).clip(1e-300)
    means = totals / rows.clip(1) / usual[:, None]
    common = usual * means.prod(axis=1) / (1 / rows.clip(1)).sum(axis=1)
    return weights * (common[:, None] / totals.clip(1e-300))[strata, sample]


def _pieces(
    sample: np.ndarray, strata: np.ndarray, used: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Parts of the strata that each hold the samples in the same proportion, so that what the
    strata differ in cancels within a part.
    """
    rows = _by_stratum(used, sample, strata)
    wanted = np.ceil(_PIECES * rows.sum(axis=1) / max(rows.sum(), 1))
    counts = np.minimum(wanted, rows.min(axis=1)).clip(1).astype(int)
    ranks = ranks_within(np.where(used, strata * rows.shape[1] + sample, -1), rng)
    return (counts.cumsum() - counts)[strata] + ranks % counts[strata]
