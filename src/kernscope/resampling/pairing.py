"""The pairings of x with y that are as likely as the observed one, if they are independent."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from kernscope.engine.grid import EMPTY
from kernscope.errors import InputError
from kernscope.inputs.blind import Blind
from kernscope.kernels.euclidean import Space
from kernscope.resampling.dealing import ranks_within
from kernscope.resampling.design import Design
from kernscope.resampling.permutation import count_arrangements, rearrange, shuffled
from kernscope.resampling.serial import Series
from kernscope.statistics.pairings import BinPairings, Pairings, RowPairings

_ROW_BY_ROW_UP_TO = 64
_RARE_BY_ROW_UP_TO = 2500
_RARE_ROWS = 16
_LEAST_SUBJECTS_TO_A_CLASS = 8
_VALUES_TO_A_BLOCK = 2**16
_MEMORIES_TO_A_BIN = 24
"""A series this long may be moved in bins of consecutive rows, which is far quicker."""


def pairings(
    sides: Sequence[Blind], design: Design, n_resamples: int, rng: np.random.Generator
) -> tuple[Pairings, list[str]]:
    """The pairings, and notes. Of a row and its copies, one is paired."""
    strata, is_copy = design.strata, design.is_copy
    rows = np.arange(sides[0].pooled.size) if is_copy is None else np.flatnonzero(~is_copy)
    if design.series is not None:
        return _series(rows, design.series, strata, n_resamples, rng)
    if design.subjects is not None:
        return _subjects(design.subjects, strata, n_resamples, rng)
    if strata is None and len(rows) > _ROW_BY_ROW_UP_TO and not all(map(_is_rare, sides)):
        rng.shuffle(rows)
        return _in_bins(rows, n_resamples, rng), []
    classes = np.zeros(len(rows), int) if strata is None else strata[rows]
    order = np.lexsort((rng.random(len(rows)), classes))
    lengths = np.ones(len(rows), int)
    return _by_unit(rows[order], lengths, classes[order], strata is not None, n_resamples, rng), []


def _is_rare(data: Blind) -> bool:
    """Whether all but a few rows are the same. One coincidence among bins is no surprise."""
    if data.pooled.size > _RARE_BY_ROW_UP_TO or data.pooled.kind != "vectors":
        return False
    return int(np.count_nonzero(Space.fit(data).locate(data.rows()).norms)) <= _RARE_ROWS


def _in_bins(rows: np.ndarray, n_resamples: int, rng: np.random.Generator) -> BinPairings:
    """Bins of consecutive `rows`. Those of two sizes move apart, so the count divides the rows or
    splits them evenly.
    """
    size = len(rows)
    counts = range(16, 22) if size <= 2000 else range(13, 19)
    count = min(counts, key=lambda c: (size % c != 0, abs(size % c / c - 0.5), -c))
    grid = np.full((count, -(-size // count)), EMPTY, np.int32 if size < 2**31 else np.int64)
    stratum = (np.arange(count) >= size % count).astype(int)
    grid[np.arange(grid.shape[1]) < (size // count + 1 - stratum)[:, None]] = rows
    orders, _ = rearrange(np.arange(count, dtype=np.int16), stratum, n_resamples, rng)
    return BinPairings(grid, orders, stratum)


def _block_sizes(count: int, rows: int) -> list[int]:
    step = max(_VALUES_TO_A_BLOCK // rows, 8)
    return [min(step, count - start) for start in range(0, count, step)]


def _series(
    rows: np.ndarray,
    series: Series,
    strata: np.ndarray | None,
    n_resamples: int,
    rng: np.random.Generator,
) -> tuple[Pairings, list[str]]:
    """Shifts keep each series' own dependence at every lag, which short blocks would cut."""
    if series.order is not None:
        rows = series.order[np.isin(series.order, rows)]
    if strata is None and len(rows) > max(2000, 18 * _MEMORIES_TO_A_BIN * series.memory):
        note = "Rows were treated as a series: long stretches of y were moved against those of x."
        return _in_bins(rows, n_resamples, rng), [note]
    orbits = np.zeros(len(rows), np.int64)
    if strata is not None:
        rows = rows[np.argsort(strata[rows], kind="stable")]
        orbits = np.unique(strata[rows], return_inverse=True)[1]
    longest = int(np.bincount(orbits).max())
    enumerated = longest <= n_resamples + 1
    shifts = np.arange(longest)
    if not enumerated:
        shifts = np.append(0, rng.integers(longest, size=n_resamples))
    pieces = np.split(shifts, np.cumsum(_block_sizes(len(shifts), len(rows)))[:-1])
    blocks = [partial(_shifted, orbits, piece) for piece in pieces]
    note = "Rows were treated as a series: y was shifted whole against x, round a circle."
    return RowPairings(rows, blocks, orbits, len(shifts), strata is not None, enumerated), [note]


def _shifted(orbits: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Each stratum turns by the same share of its length, which keeps their times together."""
    sizes = np.bincount(orbits)
    starts, steps = (np.cumsum(sizes) - sizes)[orbits], np.outer(shifts, sizes) // sizes.max()
    places = np.arange(len(orbits)) - starts + steps[:, orbits]
    return (starts + places % sizes[orbits]).astype(np.int32, order="C")


def _subjects(
    subjects: np.ndarray, strata: np.ndarray | None, n_resamples: int, rng: np.random.Generator
) -> tuple[RowPairings, list[str]]:
    """One subject's x can only meet another's y row for row, and stratum for stratum. So subjects
    form classes of like make-up, and each gives as many rows of a stratum as any in its class has.
    """
    subject = np.unique(subjects, return_inverse=True)[1]
    stratum = np.zeros(len(subject), int) if strata is None else strata
    counts = sparse.csr_array((np.ones(len(subject), int), (subject, stratum)))
    make_ups = [
        Counter(dict(zip(counts.indices[a:b].tolist(), counts.data[a:b].tolist(), strict=True)))
        for a, b in pairwise(counts.indptr.tolist())
    ]
    order = sorted(
        rng.permutation(len(make_ups)).tolist(),
        key=lambda i: (tuple(make_ups[i]), -make_ups[i].total(), tuple(make_ups[i].values())),
    )
    classes, quotas = _classes([make_ups[i] for i in order])
    place = np.argsort(order)[subject]
    cells = zip(classes[place].tolist(), stratum.tolist(), strict=True)
    quota = np.array([quotas[own][where] for own, where in cells])
    kept = np.flatnonzero(ranks_within(subject * (stratum.max() + 1) + stratum, None) < quota)
    if len(kept) < 4:
        raise InputError("The subjects have fewer than 4 rows that can be matched with another's.")
    rows = kept[np.lexsort((stratum[kept], place[kept]))]
    notes = [f"Whole subjects were exchanged: {len(order):,} in all."]
    if len(kept) < len(subject):
        notes.append(
            f"Subjects of like size were cut to a common length so that their rows can meet, "
            f"which left out {len(subject) - len(kept):,} of {len(subject):,} rows."
        )
    lengths = np.bincount(place[kept])
    return _by_unit(rows, lengths, classes, strata is not None, n_resamples, rng), notes


def _classes(make_ups: list[Counter[int]]) -> tuple[np.ndarray, list[Counter[int]]]:
    """Each subject's class, and the rows by stratum that a class's members all have. A class
    closes where the make-up changes once it has enough, or if it would lose most of its strata.
    """
    classes, quotas, members = [0], [make_ups[0]], 1
    for own in make_ups[1:]:
        common = quotas[-1] & own
        full = members >= _LEAST_SUBJECTS_TO_A_CLASS and own != quotas[-1]
        if full or 2 * len(common) < max(len(own), len(quotas[-1])):
            quotas.append(own)
            members = 1
        else:
            quotas[-1] = common
            members += 1
        classes.append(len(quotas) - 1)
    return np.array(classes), quotas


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
