"""Dealing rows into bins that are exchangeable under the null.

Permuting bins is a subgroup of permuting rows, so the level stays exact. The things dealt are
units: single rows, or whole subjects or blocks of a series.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernscope.engine.bins import UNUSED, Bins
from kernscope.errors import InputError

MOST_SAMPLES = 128
_MOST_BINS = 2048
_MOST_ROUNDS = 3
_LARGE_SAMPLE_BINS = 320
_STRATIFIED_BINS = 256


@dataclass(frozen=True)
class Design:
    """For each pooled row, a number for its unit (or UNUSED) and one for its stratum.

    A unit lies in one sample and one stratum. None means single rows, or one stratum.
    """

    units: np.ndarray | None = None
    strata: np.ndarray | None = None
    name: str = "rows"
    notes: tuple[str, ...] = ()

    @property
    def plain(self) -> bool:
        return self.units is None and self.strata is None


def deal(sizes: Sequence[int], design: Design, rng: np.random.Generator) -> Bins:
    if design.plain:
        return _bins(*_deal_freely(sizes, rng), design)
    sample = np.repeat(np.arange(len(sizes)), sizes)
    units = np.arange(len(sample)) if design.units is None else design.units
    used = np.flatnonzero(units != UNUSED)
    # Units are numbered by their first row, and so sample by sample.
    _, first, unit = np.unique(units[used], return_index=True, return_inverse=True)
    order = np.argsort(first)
    first, unit = used[first[order]], np.argsort(order)[unit]
    if design.strata is None:
        of_unit, bin_sample, stratum, _ = _deal_freely(np.bincount(sample[first]).tolist(), rng)
    else:
        of_unit, bin_sample, stratum = _deal_within(sample[first], design.strata[first], rng)
    of_row = np.full(len(sample), UNUSED, np.int16)
    of_row[used] = of_unit[unit]
    rows = np.bincount(of_row[used], minlength=len(stratum))
    return _bins(of_row, bin_sample, stratum, rows, design)


def _bins(
    of_row: np.ndarray, sample: np.ndarray, stratum: np.ndarray, rows: np.ndarray, design: Design
) -> Bins:
    kinds = design.strata is not None, design.units is not None
    return Bins(of_row, sample.astype(np.int16), stratum, rows.astype(np.float64), *kinds)


def _units_to_a_bin(counts: Sequence[int]) -> tuple[int, int]:
    """The size of a bin, and the most bins that a sample gets."""
    total, samples = sum(counts), len(counts)
    target = 128 if total < 8192 else 256
    least = 3 * target // 8 if samples == 2 else int(np.clip(512 // samples, 8, 32))
    size = min(round(total / max(target, samples * least)), min(counts) // least)
    return max(size, 1), max(2 * least, _LARGE_SAMPLE_BINS // (samples - 1))


def _deal_freely(
    counts: Sequence[int], rng: np.random.Generator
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
        size, most = _units_to_a_bin([left[g] for g in dealing])
        labels = rng.permutation(np.repeat(dealing, [min(left[g] // size, most) for g in dealing]))
        for g in dealing:
            own = len(bins) + np.flatnonzero(labels == g)
            left[g] -= size * len(own)
            pieces[g][left[g] : left[g] + size * len(own)].reshape(size, -1)[:] = own
        bins += [(g, stratum, size) for g in labels.tolist()]
        # Beside a small sample, the large ones deal again, in larger bins among themselves.
        dealing = [g for g in dealing if 4 * left[g] > counts[g]]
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
    sample: np.ndarray, stratum: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `_deal_freely`, where a unit may only change places within its stratum."""
    stratum = np.unique(stratum, return_inverse=True)[1]
    if len(sample) <= 1.5 * _STRATIFIED_BINS:
        return _number_bins(stratum, sample, np.arange(len(sample)), rng)
    for most_slots in (8, 2, 1):
        merged, slot = _merge_sets(sample, stratum, most_slots, rng)
        dealt = _number_bins(merged, sample, slot, rng)
        if len(dealt[1]) <= _MOST_BINS:
            return dealt
    raise InputError(
        "The strata hold too many different mixes of the samples. Compare fewer samples at once."
    )


def _merge_sets(
    sample: np.ndarray, stratum: np.ndarray, most_slots: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Cut each stratum into small matched sets, and merge sets of the same make-up slot by slot.

    Returns each unit's merged stratum and its slot there.
    """
    samples = int(sample.max()) + 1
    cell = stratum * samples + sample
    counts = np.bincount(cell, minlength=(stratum.max() + 1) * samples).reshape(-1, samples)
    sets = np.where(counts > 0, counts, len(sample)).min(axis=1)
    slot, set_ = np.divmod(ranks_within(cell, rng), sets[stratum])
    set_ += (np.cumsum(sets) - sets)[stratum]
    seated = (slot < most_slots) & (np.count_nonzero(counts, axis=1) > 1)[stratum]
    make_up = np.zeros((sets.sum(), samples), np.int8)
    np.add.at(make_up, (set_[seated], sample[seated]), 1)
    kind = np.unique(make_up.view(f"V{samples}").ravel(), return_inverse=True)[1]
    share = np.bincount(kind) * _STRATIFIED_BINS / max(int(seated.sum()), 1)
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
