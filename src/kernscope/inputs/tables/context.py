"""What a table's times, subjects and categories say about how its rows belong together."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from kernscope.inputs.pooled import RowContext
from kernscope.inputs.tables.codes import MOST_LEVELS, is_prose
from kernscope.inputs.tables.columns import Column, as_coded, stacked
from kernscope.inputs.tables.matched import Assigned, Matched, Rows
from kernscope.inputs.tables.roles import role
from kernscope.inputs.tables.sources import Columns
from kernscope.inputs.tables.times import in_order

_LABELS = ("number", "text", "category")


def row_context(
    matched: Matched,
    columns: Columns,
    assigned: Assigned,
    starts: Sequence[int],
    rows: Rows,
    whole: bool,
) -> RowContext:
    """`columns` hold all of `rows` if they are `whole`, and otherwise a subset, in order."""
    timed, times = _times(matched, columns, assigned, starts, rows)
    subjects, title = None, ""
    if (key := assigned.subject) is not None:
        labels = columns[key] if whole else stacked(list(matched.map(_labels, [key], rows)))
        subjects, title = _numbered(labels), matched.titles[key]
    indexed = _index_columns(matched, rows)
    if key is None:
        subjects, title = _index_subjects(matched, indexed, rows)
    if not whole:
        return RowContext(timed, None, subjects, title)
    # Series may go by plain numbers, which are only worth a look where rows share their times.
    tied = times is not None and any(
        len(np.unique(times[first:last])) < last - first for first, last in pairwise(starts)
    )
    keys = {
        matched.titles[key]: np.unique(column.values, return_inverse=True)[1]
        for key, column in columns.items()
        if _is_key(column, assigned.roles.get(key), tied)
    }
    for name, column in indexed.items():
        keys.setdefault(name, np.unique(column.values, return_inverse=True)[1])
    return RowContext(timed, times, subjects, title, keys)


def _index_columns(matched: Matched, rows: Rows) -> Columns:
    """The labels that every sample's index holds, over all these rows."""
    samples = list(zip(matched.indexes, rows, strict=True))
    return {
        name: _alike([own[name] if r is None else own[name].take(r) for own, r in samples])
        for name in matched.indexes[0]
        if all(name in own and own[name].kind in _LABELS for own in matched.indexes)
    }


def _alike(pieces: Sequence[Column]) -> Column:
    return stacked([as_coded(p) for p in pieces] if any(p.is_coded for p in pieces) else pieces)


def _index_subjects(
    matched: Matched, indexed: Columns, rows: Rows
) -> tuple[np.ndarray | None, str]:
    sizes = [s.size if r is None else len(r) for s, r in zip(matched.sources, rows, strict=True)]
    for name, column in indexed.items():
        if role(name, column, np.cumsum([0, *sizes]).tolist()) == "subjects":
            return _numbered(column), name
    return None, ""


def _times(
    matched: Matched, columns: Columns, assigned: Assigned, starts: Sequence[int], rows: Rows
) -> tuple[bool, np.ndarray | None]:
    """The user's choice, or else times that the rows follow, or else the finest."""
    keys = [key for key, found in assigned.roles.items() if found == "a timestamp"]
    chosen = [key for key in keys if matched.types.get(key) == "time"]
    candidates = [
        [columns[key].values[first:last] for first, last in pairwise(starts)]
        for key in sorted(chosen or keys)
        if not columns[key].is_coded
    ]
    indexes = [source.index for source in matched.sources if source.index is not None]
    if not chosen and len(indexes) == len(rows):
        candidates.insert(0, [i if r is None else i[r] for i, r in zip(indexes, rows, strict=True)])
    if not candidates:
        return False, None
    for samples in candidates:
        if all(map(in_order, samples)):
            return True, np.concatenate(samples)
    return False, max(map(np.concatenate, candidates), key=lambda times: len(np.unique(times)))


def _labels(columns: Columns) -> Column:
    (column,) = columns.values()
    return as_coded(column)


def _numbered(labels: Column) -> np.ndarray:
    """A row whose label is blank is a subject of its own."""
    blank = labels.blank()
    numbers = np.empty(len(blank), np.intp)
    distinct, numbers[~blank] = np.unique(labels.values[~blank], return_inverse=True)
    numbers[blank] = len(distinct) + np.arange(np.count_nonzero(blank))
    return numbers


def _is_key(column: Column, found: str | None, tied: bool) -> bool:
    if found is not None:
        return found in ("subjects", "a category")
    if column.is_coded:
        return 1 < len(column.levels) <= len(column.values) / 2 and not is_prose(column)
    if not tied or column.kind == "date" or np.any(np.floor(column.values) < column.values):
        return False
    return 1 < len(np.unique(column.values)) <= MOST_LEVELS
