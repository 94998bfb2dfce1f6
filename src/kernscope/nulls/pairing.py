"""The pairings of x with y that are as likely as the observed one, if they are independent."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from kernscope.engine.grid import EMPTY
from kernscope.errors import InputError
from kernscope.inputs.blind import Blind
from kernscope.kernels.euclidean import Space
from kernscope.nulls.dealing import ranks_within
from kernscope.nulls.designs import require_one_stratum_each
from kernscope.nulls.permutation import count_arrangements, rearrange, shuffled
from kernscope.statistics.pairings import BinPairings, Pairings, RowPairings

_ROW_BY_ROW_UP_TO = 64
_RARE_BY_ROW_UP_TO = 2500
_RARE_ROWS = 16
_LEAST_SUBJECTS_TO_A_CLASS = 8
_VALUES_TO_A_BLOCK = 2**16


def pairings(
    sides: Sequence[Blind],
    groups: np.ndarray | None,
    strata: np.ndarray | None,
    series: bool,
    n_resamples: int,
    rng: np.random.Generator,
) -> tuple[Pairings, str, list[str]]:
    """The pairings, a name for what they move, and notes."""
    rows = sides[0].pooled.size
    if series:
        note = "Rows were treated as a series: y was shifted whole against x, round a circle."
        return _shifts(rows, n_resamples, rng), "series", [note]
    if groups is not None:
        moved, notes = _subjects(groups, strata, n_resamples, rng)
        return moved, "subjects", notes
    if strata is None and rows > _ROW_BY_ROW_UP_TO and not all(map(_is_rare, sides)):
        return _in_bins(rows, n_resamples, rng), "rows", []
    classes = np.zeros(rows, int) if strata is None else strata
    order = np.lexsort((rng.random(rows), classes))
    moved = _by_unit(
        order, np.ones(rows, int), classes[order], strata is not None, n_resamples, rng
    )
    return moved, "rows" if strata is None else "rows within strata", []


def _is_rare(data: Blind) -> bool:
    """Whether all but a few rows are the same. One coincidence among bins is no surprise."""
    if data.pooled.size > _RARE_BY_ROW_UP_TO or data.pooled.kind != "vectors":
        return False
    return int(np.count_nonzero(Space.fit(data).locate(data.rows()).norms)) <= _RARE_ROWS


def _in_bins(rows: int, n_resamples: int, rng: np.random.Generator) -> BinPairings:
    """Bins of two sizes move apart, so the count divides the rows or splits them evenly."""
    counts = range(16, 22) if rows <= 2000 else range(13, 19)
    count = min(counts, key=lambda c: (rows % c != 0, abs(rows % c / c - 0.5), -c))
    slots, longer = -(-rows // count), rows % count
    order = np.full(slots * count, EMPTY, np.int32 if rows < 2**31 else np.int64)
    order[:rows] = np.arange(rows, dtype=order.dtype)
    rng.shuffle(order[:rows])
    stratum = (np.arange(count) >= longer).astype(int)
    orders, _ = rearrange(np.arange(count, dtype=np.int16), stratum, n_resamples, rng)
    return BinPairings(order.reshape(slots, count).T, orders, stratum)


def _block_sizes(count: int, rows: int) -> list[int]:
    step = max(_VALUES_TO_A_BLOCK // rows, 8)
    return [min(step, count - start) for start in range(0, count, step)]


def _shifts(rows: int, n_resamples: int, rng: np.random.Generator) -> RowPairings:
    """Shifts keep each series' own dependence at every lag, which blocks would cut."""
    enumerated = rows <= n_resamples + 1
    shifts = np.arange(rows) if enumerated else np.append(0, rng.integers(rows, size=n_resamples))
    pieces = np.split(shifts, np.cumsum(_block_sizes(len(shifts), rows))[:-1])
    blocks = [partial(_shifted, rows, piece) for piece in pieces]
    return RowPairings(
        np.arange(rows), blocks, np.zeros(rows, np.int64), len(shifts), False, enumerated
    )


def _shifted(rows: int, shifts: np.ndarray) -> np.ndarray:
    return ((np.arange(rows) + shifts[:, None]) % rows).astype(np.int32)


def _subjects(
    groups: np.ndarray, strata: np.ndarray | None, n_resamples: int, rng: np.random.Generator
) -> tuple[RowPairings, list[str]]:
    """One subject's x can only meet another's y row for row, so subjects form classes of like
    size, and each gives as many rows as the smallest in its class.
    """
    _, first, subject, sizes = np.unique(groups, True, True, True)
    if strata is not None:
        require_one_stratum_each(subject, strata)
    stratum = np.zeros(len(sizes), int) if strata is None else strata[first]
    order = np.lexsort((rng.random(len(sizes)), -sizes, stratum))
    classes = _size_classes(sizes[order].tolist(), stratum[order].tolist())
    lengths = sizes[order][np.searchsorted(classes, classes, "right") - 1]
    place = np.argsort(order)[subject]
    kept = np.flatnonzero(ranks_within(subject, None) < lengths[place])
    if len(kept) < 4:
        raise InputError("The subjects have fewer than 4 rows that can be matched with another's.")
    rows = kept[np.argsort(place[kept], kind="stable")]
    notes = [f"Whole subjects were exchanged: {len(sizes):,} in all."]
    if len(kept) < len(groups):
        notes.append(
            f"Subjects of like size were cut to a common length so that their rows can meet, "
            f"which left out {len(groups) - len(kept):,} of {len(groups):,} rows."
        )
    return _by_unit(rows, lengths, classes, strata is not None, n_resamples, rng), notes


def _size_classes(sizes: list[int], strata: list[int]) -> np.ndarray:
    """Cut the subjects, largest first, where the size changes once a class has enough."""
    starts = [0]
    for i in range(1, len(sizes)):
        enough = i - starts[-1] >= _LEAST_SUBJECTS_TO_A_CLASS
        if strata[i] != strata[i - 1] or (sizes[i] != sizes[i - 1] and enough):
            starts.append(i)
    return np.repeat(np.arange(len(starts)), np.diff([*starts, len(sizes)]))


def _by_unit(
    rows: np.ndarray,
    lengths: np.ndarray,
    classes: np.ndarray,
    stratified: bool,
    n_resamples: int,
    rng: np.random.Generator,
) -> RowPairings:
    """`rows` run unit by unit. Units of one ascending class have one length, and change places."""
    units = np.arange(len(lengths), dtype=np.int32)
    slots = np.arange(len(rows)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    orbits = np.unique(np.repeat(classes, lengths) * lengths.max() + slots, return_inverse=True)[1]
    spread = partial(_spread, lengths, slots)
    if count_arrangements(units, classes) < n_resamples + 1.5:
        every, _ = rearrange(units, classes, n_resamples, rng)
        return RowPairings(rows, [partial(spread, every)], orbits, len(every), stratified, True)
    blocks = [partial(spread, units[None])] + [
        partial(_drawn, spread, units, classes, size, int(rng.integers(2**63)))
        for size in _block_sizes(n_resamples, len(rows))
    ]
    return RowPairings(rows, blocks, orbits, n_resamples + 1, stratified, False)


def _spread(lengths: np.ndarray, slots: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """From orders of units to orders of their rows."""
    if len(slots) == len(lengths):
        return orders
    starts = (np.cumsum(lengths) - lengths)[orders]
    return (np.repeat(starts, lengths, axis=1) + slots).astype(np.int32, order="C")


def _drawn(
    spread: partial, units: np.ndarray, classes: np.ndarray, size: int, seed: int
) -> np.ndarray:
    return spread(shuffled(units, classes, size, np.random.default_rng(seed))[1:])
