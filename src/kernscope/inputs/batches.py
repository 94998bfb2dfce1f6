"""Rows that arrive in batches, and so are encoded before most of them have been seen."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from kernscope._runtime.arrays import fetched, to_dense
from kernscope.errors import InputError
from kernscope.inputs.detect import opened
from kernscope.inputs.matrices import as_matrix, as_numbers
from kernscope.inputs.tables.codes import Code, LevelCode, NumberCode, TermCode, is_prose
from kernscope.inputs.tables.columns import Column, as_coded
from kernscope.inputs.tables.declared import Declared
from kernscope.inputs.tables.encoder import TableEncoder, keyed
from kernscope.inputs.tables.matched import Matched
from kernscope.inputs.tables.pooling import complete_rows, is_scaled
from kernscope.inputs.tables.sources import Columns, Source
from kernscope.notes import Note
from kernscope.wording import columns_named


def array_batch(name: str, batch: Any, row_shape: tuple[int, ...]) -> np.ndarray:
    """A batch of rows of this shape, or one such row, as a matrix whose values are unchecked."""
    array, width = as_numbers(name, opened(batch)), math.prod(row_shape)
    shape = tuple(array.shape)
    if width > 1 and shape in (row_shape, (width,)):
        array = array.reshape((1, width))
    elif shape[0] and shape[1:] not in (row_shape, (width,), () if width == 1 else None):
        raise InputError(f"{name} has shape {shape}, but earlier rows have shape {row_shape}.")
    return np.asarray(to_dense(fetched(as_matrix(array)))).reshape(-1, width)


@dataclass(frozen=True)
class TableBatches:
    """Codes that keep room for blanks, new levels and movement in a column that was constant."""

    encoder: TableEncoder
    notes: tuple[Note, ...]
    subject: str | None = None
    """The matching key of the column that marks subjects."""
    ignored: tuple[str, ...] = ()
    unshared: tuple[str, ...] = ()

    @classmethod
    def fit(
        cls,
        tables: Mapping[str, Any],
        adaptive: bool,
        missing: Any,
        rows: np.ndarray | slice = slice(None),
        types: Mapping[str, str] | None = None,
    ) -> TableBatches:
        """Fit to these pooled rows alone. All the rows decide which columns are measurements."""
        declared = Declared.checked(types)
        matched = Matched(tables, declared)
        declared.require_among(name for source in matched.sources for name in source.columns)
        matched.require_shared()
        unshared = matched.unshared()
        starts = np.cumsum([0, *(source.size for source in matched.sources)]).tolist()
        columns = matched.columns([None] * len(tables))
        assigned = matched.assign(columns, starts, adaptive, open_ended=len(tables) == 1)
        scaled, titles = is_scaled(assigned.tested, adaptive), matched.titles
        codes = {
            key: _code(titles[key], c.take(rows), scaled) for key, c in assigned.tested.items()
        }
        encoder = TableEncoder(codes, titles, missing or "keep", np.float64)
        ignored = tuple(key for key, chosen in matched.types.items() if chosen == "ignore")
        return cls(encoder, matched.notes, assigned.subject, ignored, unshared)

    @property
    def subject_column(self) -> str:
        return "" if self.subject is None else self.encoder.reference[self.subject]

    def __call__(self, name: str, batch: Any) -> np.ndarray:
        source = _source(name, batch)
        if not source.size:
            return np.empty((0, len(self.encoder.features)))
        names = self._names(source, self.encoder.codes)
        return np.asarray(fetched(self.encoder.encoded(source, names, self._rows(source, names))))

    def subjects(self, name: str, batch: Any) -> np.ndarray | None:
        """The subject of each row that is encoded, "" for a blank; None if no column marks them."""
        if self.subject is None:
            return None
        source = _source(name, batch)
        labels = [np.empty(0, str)]
        if source.size:
            names = self._names(source, [self.subject])
            for block in source.take(self._rows(source, names)):
                column = as_coded(block[names[self.subject]])
                labels.append(np.array([*column.levels, ""])[column.values])
        return np.concatenate(labels)

    def _names(self, source: Source, needed: Iterable[str]) -> dict[str, str]:
        names = keyed(source, self.encoder.reference)
        if lacking := [self.encoder.reference[key] for key in needed if key not in names]:
            raise InputError(f"{source.name} lacks {columns_named(lacking)}.")
        return names

    def _rows(self, source: Source, names: Mapping[str, str]) -> np.ndarray | None:
        if self.encoder.missing != "drop":
            return None
        known = self.encoder.reference.keys() - self.ignored
        task = partial(_complete, [name for key, name in names.items() if key in known])
        return np.flatnonzero(np.concatenate(list(source.map(task))))


def _source(name: str, batch: Any) -> Source:
    batch = opened(batch)
    is_record = isinstance(batch, Mapping) and any(map(_is_one_value, batch.values()))
    return Source(name, [batch] if is_record else batch)


def _is_one_value(value: Any) -> bool:
    return not isinstance(value, list | tuple) and not np.ndim(value)


def _complete(names: Iterable[str], columns: Columns, rows: np.ndarray) -> np.ndarray:
    return complete_rows({name: columns[name] for name in names})


def _code(name: str, column: Column, scaled: bool) -> Code:
    if not column.is_coded:
        return NumberCode.fit(name, column, scaled, spare=True)
    column = replace(column, values=np.append(column.values, -1))
    if column.kind in ("prose", "tags") or is_prose(column):
        return TermCode.fit(name, column)
    shuffle = np.random.default_rng(0).permutation(len(column.values))
    return LevelCode.fit(name, column, shuffle, sampled=True, whole=False)
