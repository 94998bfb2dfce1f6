"""Dealing rows into bins that are exchangeable under the null.

Permuting bins is a subgroup of permuting rows, so the level stays exact. The things dealt are
units: single rows, or whole subjects or blocks of a series.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernscope.engine.bins import UNUSED, Bins
from kernscope.errors import InputError
from kernscope.notes import Note

MOST_SAMPLES = 128

# No number of bins affects the level. More give a finer null, and cost time as their square.
_USUAL_BINS, _MANY_UNITS = (128, 256), 8192
"""For fewer units than that, and for more."""
MOST_BINS, _LARGE_SAMPLE_BINS, _LEAST_LOTS = 2048, 320, 48
_SMALLER_SHARE, _BINS_OF_SEVERAL, _BINS_TO_A_SAMPLE = 3 / 8, 512, (12, 32)
"""The least bins for a sample: that share of all for one of two, or its part of the second number,
within the bounds, for one of several."""
_MOST_ROUNDS, _WORTH_A_ROUND = 3, 1 / 4
"""A sample deals again if more than that share of it is left."""
_WORTH_MERGING, _SLOTS = 1.5, (8, 2, 1)
"""Units of strata share bins if they are this many times the bins wanted. A sample has at most
that many units in a matched set: the first number that keeps the bins within bounds."""


@dataclass(frozen=True, eq=False)
class Units:
    """What changes samples. Each array has a number for every pooled row."""

    unit: np.ndarray | None = None
    """Rows of one sample that move together, or UNUSED. None means single rows."""
    stratum: np.ndarray | None = None
    """Units change places only within one of these."""
    covariate: np.ndarray | None = None
    """Classes that cut across the units, within which rows are compared."""
    notes: tuple[Note, ...] = ()
    unjudged: tuple[str, ...] = ()
    """Columns for which these units are not independent."""
    thinning: tuple[Note, ...] = ()
    """Those of the notes that tell of a subject's rows being left out."""


def deal(
    sizes: Sequence[int], units: Units, rng: np.random.Generator, wanted: int | None = None
) -> Bins:
    """Into about `wanted` bins, or as few as give a fine enough null."""
    if units.unit is None and units.stratum is None:
        target = wanted or _USUAL_BINS[sum(sizes) >= _MANY_UNITS]
        of_row, bin_sample, stratum, rows = _deal_freely(sizes, target, rng)
        return Bins(of_row, bin_sample.astype(np.int16), stratum, rows.astype(np.float64))
    sample = np.repeat(np.arange(len(sizes)), sizes)
    labels = np.arange(len(sample)) if units.unit is None else units.unit
    used = np.flatnonzero(labels != UNUSED)
    # Units are numbered by their first row, and so sample by sample.
    _, first, unit = np.unique(labels[used], return_index=True, return_inverse=True)
    order = np.argsort(first)
    first, unit = used[first[order]], np.argsort(order)[unit]
    classes = 1 if units.covariate is None else int(units.covariate.max()) + 1
    usual = _USUAL_BINS[len(first) >= _MANY_UNITS or units.stratum is not None]
    most = MOST_BINS if classes == 1 else max(MOST_BINS // 2 // classes, _LEAST_LOTS)
    target = min(wanted or usual, most)
    if units.stratum is None:
        counts = np.bincount(sample[first]).tolist()
        of_unit, bin_sample, stratum, _ = _deal_freely(counts, target, rng)
    else:
        of_unit, bin_sample, stratum = _deal_within(
            sample[first], units.stratum[first], target, rng
        )
    of_used, lot = of_unit[unit].astype(np.intp), None
    compared = None if units.stratum is None else stratum
    if units.covariate is not None:
        covariate = _pooled_classes(units.covariate[used], sample[used], of_used)
        keys, of_used = np.unique(of_used * classes + covariate, return_inverse=True)
        lot, own = np.divmod(keys, classes)
        bin_sample, stratum = bin_sample[lot], stratum[lot]
        compared = own if compared is None else stratum * classes + own
    of_row = np.full(len(sample), UNUSED, np.int16)
    of_row[used] = of_used
    rows = np.bincount(of_used, minlength=len(stratum)).astype(np.float64)
    clustered = units.unit is not None
    return Bins(of_row, bin_sample.astype(np.int16), stratum, rows, compared, clustered, lot)


def _pooled_classes(covariate: np.ndarray, sample: np.ndarray, lot: np.ndarray) -> np.ndarray:
    """If the classes would make too many bins, merge those with a like mix of the samples, which
    are the ones whose merging confounds least.
    """
    if len(np.unique(lot * (covariate.max() + 1) + covariate)) <= MOST_BINS:
        return covariate
    counts = np.zeros((covariate.max() + 1, sample.max() + 1))
    np.add.at(counts, (covariate, sample), 1)
    ranks = np.argsort(np.lexsort(counts.T / counts.sum(axis=1).clip(1)))
    return (ranks * max(MOST_BINS // (lot.max() + 1), 1) // len(ranks))[covariate]


def _units_to_a_bin(counts: Sequence[int], target: int) -> tuple[int, int]:
    """The size of a bin, and the most bins that a sample gets."""
    total, samples = sum(counts), len(counts)
    of_several = np.clip(_BINS_OF_SEVERAL // samples, *_BINS_TO_A_SAMPLE)
    least = int(_SMALLER_SHARE * target if samples == 2 else of_several)
    size = min(round(total / max(target, samples * least)), min(counts) // least)
    return max(size, 1), max(2 * least, max(_LARGE_SAMPLE_BINS, target) // (samples - 1))


def _deal_freely(
    counts: Sequence[int], target: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each unit's bin, and each bin's sample, stratum and units.

    What a sample has left over stays with it in a bin that never moves: it still counts in every
    statistic. Against a far smaller sample, that is most of the large one.
    """
    of_unit = np.empty(sum(counts), np.int16)
    pieces = np.split(of_unit, np.cumsum(counts)[:-1])
    left, dealing = list(counts), list(range(len(counts)))
    bins: list[tuple[int, int, int]] = []
    for stratum in range(_MOST_ROUNDS):
        size, most = _units_to_a_bin([left[g] for g in dealing], target)
        labels = rng.permutation(np.repeat(dealing, [min(left[g] // size, most) for g in dealing]))
        for g in dealing:
            own = len(bins) + np.flatnonzero(labels == g)
            left[g] -= size * len(own)
            pieces[g][left[g] : left[g] + size * len(own)].reshape(size, -1)[:] = own
        bins += [(g, stratum, size) for g in labels.tolist()]
        # Beside a small sample, the large ones deal again, in larger bins among themselves.
        dealing = [g for g in dealing if left[g] > _WORTH_A_ROUND * counts[g]]
        if len(dealing) < 2:
            break
    for g, piece in enumerate(pieces):
        if left[g]:
            piece[: left[g]] = len(bins)
            bins.append((g, _MOST_ROUNDS + g, left[g]))
        rng.shuffle(piece)
    sample, strata, units = np.array(bins).T
    return of_unit, sample, strata, units


def _deal_within(
    sample: np.ndarray, stratum: np.ndarray, target: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `_deal_freely`, where a unit may only change places within its stratum."""
    stratum = np.unique(stratum, return_inverse=True)[1]
    if len(sample) <= _WORTH_MERGING * target:
        return _number_bins(stratum, sample, np.arange(len(sample)), rng)
    for most_slots in _SLOTS:
        merged, slot = _merge_sets(sample, stratum, most_slots, target, rng)
        dealt = _number_bins(merged, sample, slot, rng)
        if len(dealt[1]) <= MOST_BINS:
            return dealt
    raise InputError(
        "The strata hold too many different mixes of the samples. Compare fewer samples at once."
    )


def _merge_sets(
    sample: np.ndarray, stratum: np.ndarray, most_slots: int, target: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Cut each stratum into small matched sets, and merge sets of the same make-up slot by slot.

    Returns each unit's merged stratum and its slot there.
    """
    samples = int(sample.max()) + 1
    key = stratum * samples + sample
    counts = np.bincount(key, minlength=(stratum.max() + 1) * samples).reshape(-1, samples)
    sets = np.where(counts > 0, counts, len(sample)).min(axis=1)
    slot, set_ = np.divmod(ranks_within(key, rng), sets[stratum])
    set_ += (np.cumsum(sets) - sets)[stratum]
    seated = (slot < most_slots) & (np.count_nonzero(counts, axis=1) > 1)[stratum]
    make_up = np.zeros((sets.sum(), samples), np.int8)
    np.add.at(make_up, (set_[seated], sample[seated]), 1)
    kind = np.unique(make_up.view(f"V{samples}").ravel(), return_inverse=True)[1]
    share = np.bincount(kind) * target / max(int(seated.sum()), 1)
    strata = np.ceil(share).astype(int)
    merged = (np.cumsum(strata) - strata)[kind] + ranks_within(kind, rng) % strata[kind]
    return np.where(seated, merged[set_], strata.sum() + sample), slot * seated


def ranks_within(groups: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
    """0, 1, 2, ... over the members of each group: at random, or without `rng` in order."""
    order = np.arange(len(groups)) if rng is None else rng.permutation(len(groups))
    order = order[np.argsort(groups[order], kind="stable")]
    ranks = np.empty(len(groups), np.intp)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _number_bins(
    stratum: np.ndarray, sample: np.ndarray, slot: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One bin for each stratum, sample and slot, in random order within the stratum."""
    key = (stratum * (sample.max() + 1) + sample) * (slot.max() + 1) + slot
    _, first, of_unit = np.unique(key, return_index=True, return_inverse=True)
    order = np.lexsort((rng.random(len(first)), stratum[first]))
    return np.argsort(order)[of_unit], sample[first[order]], stratum[first[order]]
