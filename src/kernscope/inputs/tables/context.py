"""What a table's times, subjects and categories say about how its rows belong together."""

from itertools import pairwise

import numpy as np

from kernscope.inputs.pooled import RowContext
from kernscope.inputs.tables.codes import MOST_LEVELS, is_prose
from kernscope.inputs.tables.columns import Column, Columns, as_coded, has_fractions, stacked
from kernscope.inputs.tables.indexes import index_labels
from kernscope.inputs.tables.matched import Assigned, Matched, Rows, numbered, starts_of
from kernscope.inputs.tables.roles import role
from kernscope.inputs.tables.times import in_order

_LABELS = ("number", "text", "category")


def row_context(matched: Matched, assigned: Assigned, rows: Rows) -> RowContext:
    """`assigned` may hold only a subset of these rows."""
    timed, times = _times(matched, assigned, rows)
    indexed, starts = _index_columns(matched, rows), starts_of(rows)
    subjects, title = None, ""
    if (key := assigned.subject) is not None:
        labels = assigned.columns[key]
        if assigned.share < 1:
            labels = stacked(list(matched.map(lambda block: as_coded(block[key]), [key], rows)))
        subjects, title = numbered(labels), matched.titles[key]
    elif marks := [name for name in indexed if role(name, indexed[name], starts) == "subjects"]:
        subjects, title = numbered(indexed[marks[0]]), marks[0]
    if assigned.share < 1:
        return RowContext(timed, None, subjects, title)
    # Series may go by plain numbers, which are only worth a look where rows share their times.
    tied = times is not None and any(
        len(np.unique(times[first:last])) < last - first for first, last in pairwise(starts)
    )
    keys = {
        matched.titles[key]: column
        for key, column in assigned.columns.items()
        if _is_key(column, assigned.roles.get(key), tied)
    }
    keys |= {name: column for name, column in indexed.items() if name not in keys}
    levels = {name: np.unique(c.values, return_inverse=True)[1] for name, c in keys.items()}
    return RowContext(timed, times, subjects, title, levels)


def _index_columns(matched: Matched, rows: Rows) -> Columns:
    """The labels that every sample's index holds, over all these rows."""
    indexes = [index_labels(source.data) for source in matched.sources]
    columns = {}
    for name in indexes[0]:
        if all(name in index and index[name].kind in _LABELS for index in indexes):
            pieces = [index[name].take(own) for index, own in zip(indexes, rows, strict=True)]
            coded = any(piece.is_coded for piece in pieces)
            columns[name] = stacked(list(map(as_coded, pieces)) if coded else pieces)
    return columns


def _times(matched: Matched, assigned: Assigned, rows: Rows) -> tuple[bool, np.ndarray | None]:
    """The user's choice, or else times that the rows follow, or else the finest."""
    keys = [key for key, found in assigned.roles.items() if found == "a timestamp"]
    chosen = [key for key in keys if matched.types.get(key) == "time"]
    candidates = [
        np.split(assigned.columns[key].values, assigned.starts[1:-1])
        for key in sorted(chosen or keys)
        if not assigned.columns[key].is_coded
    ]
    indexes = [source.times for source in matched.sources if source.times is not None]
    if not chosen and len(indexes) == len(rows):
        candidates.insert(0, [times[own] for times, own in zip(indexes, rows, strict=True)])
    if not candidates:
        return False, None
    for samples in candidates:
        if all(map(in_order, samples)):
            return True, np.concatenate(samples)
    return False, max(map(np.concatenate, candidates), key=lambda times: len(np.unique(times)))


def _is_key(column: Column, found: str | None, tied: bool) -> bool:
    if found is not None:
        return found in ("subjects", "a category")
    if column.is_coded:
        return 1 < len(column.levels) <= len(column.values) / 2 and not is_prose(column)
    if not tied or column.kind == "date" or has_fractions(column.values):
        return False
    return 1 < len(np.unique(column.values)) <= MOST_LEVELS
