"""From a design to the rows of x and of y that may be paired anew."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from kernscope.engine.grid import EMPTY
from kernscope.errors import InputError
from kernscope.inputs.blind import Blind
from kernscope.kernels.euclidean import Space
from kernscope.notes import Note, Weight
from kernscope.resampling.dealing import ranks_within
from kernscope.resampling.design import Design
from kernscope.resampling.pairings import ByShifts, ByUnits, InBins, RePair
from kernscope.resampling.serial.series import Series

_ROW_BY_ROW_UP_TO = 64
"""Up to here, moving single rows costs no more than bins would."""
_RARE_ROWS, _RARE_BY_ROW_UP_TO = 16, 2500
"""So few unusual rows would each fill a bin; beyond that many rows, bins are needed for speed."""
_LEAST_SUBJECTS_TO_A_CLASS = 8
"""They allow 40,320 pairings."""
_SHIFTED_ROWS, _SHIFTED_MEMORIES = 2000, 432
"""A longer series is moved in bins of 24 memories or more, which is far quicker."""


def pairing_scheme(
    sides: Sequence[Blind], design: Design, rng: np.random.Generator, by_rows: bool = False
) -> tuple[RePair, list[Note]]:
    """Of a row and its copies, one is paired. With `by_rows`, independent rows move singly."""
    strata, is_copy = design.strata, design.is_copy
    rows = np.arange(sides[0].pooled.size) if is_copy is None else np.flatnonzero(~is_copy)
    if design.series is not None:
        return _series(rows, design.series, strata)
    if design.subjects is not None:
        return _subjects(design.subjects, strata, rng)
    is_many = len(rows) > _ROW_BY_ROW_UP_TO and not by_rows
    if strata is None and is_many and not all(map(_is_rare, sides)):
        rng.shuffle(rows)
        return InBins.of(rows), []
    classes = np.zeros(len(rows), int) if strata is None else strata[rows]
    order = np.lexsort((rng.random(len(rows)), classes))
    return ByUnits(rows[order], strata is not None, np.ones(len(rows), int), classes[order]), []


def paired_rows(layout: RePair, count: int) -> np.ndarray:
    """A mask of the rows that take part."""
    rows = layout.grid[layout.grid != EMPTY] if isinstance(layout, InBins) else layout.rows
    return np.bincount(rows, minlength=count) > 0


def _is_rare(data: Blind) -> bool:
    """Whether all but a few rows are the same. One coincidence among bins is no surprise."""
    if data.pooled.size > _RARE_BY_ROW_UP_TO or data.pooled.kind != "vectors":
        return False
    return int(np.count_nonzero(Space.fit(data).locate(data.rows()).norms)) <= _RARE_ROWS


def _series(
    rows: np.ndarray, series: Series, strata: np.ndarray | None
) -> tuple[RePair, list[Note]]:
    if series.order is not None:
        rows = series.order[np.isin(series.order, rows)]
    if strata is None and len(rows) > max(_SHIFTED_ROWS, _SHIFTED_MEMORIES * series.memory):
        note = "Rows were treated as a series: long stretches of y were moved against those of x."
        return InBins.of(rows), [Note(note, "design")]
    orbits = np.zeros(len(rows), np.int64)
    if strata is not None:
        rows = rows[np.argsort(strata[rows], kind="stable")]
        orbits = np.unique(strata[rows], return_inverse=True)[1]
    note = "Rows were treated as a series: y was shifted whole against x, round a circle."
    return ByShifts(rows, strata is not None, orbits), [Note(note, "design")]


def _subjects(
    subjects: np.ndarray, strata: np.ndarray | None, rng: np.random.Generator
) -> tuple[RePair, list[Note]]:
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
    keys = zip(classes[place].tolist(), stratum.tolist(), strict=True)
    quota = np.array([quotas[own][where] for own, where in keys])
    kept = np.flatnonzero(ranks_within(subject * (stratum.max() + 1) + stratum, None) < quota)
    if len(kept) < 4:
        raise InputError("The subjects have fewer than 4 rows that can be matched with another's.")
    rows = kept[np.lexsort((stratum[kept], place[kept]))]
    notes = [Note(f"Whole subjects were exchanged: {len(order):,} in all.", "design")]
    if len(kept) < len(subject):
        note = (
            f"Subjects of like size were cut to a common length so that their rows can meet, "
            f"which left out {len(subject) - len(kept):,} of {len(subject):,} rows."
        )
        notes.append(Note(note, "design", Weight.NOTABLE))
    return ByUnits(rows, strata is not None, np.bincount(place[kept]), classes), notes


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
