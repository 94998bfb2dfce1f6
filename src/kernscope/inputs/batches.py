"""Rows that arrive in batches, and so are encoded before most of them have been seen."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from kernscope._runtime.arrays import fetched, to_dense
from kernscope.errors import InputError
from kernscope.inputs.detect import opened
from kernscope.inputs.matrices import as_matrix, as_numbers
from kernscope.inputs.pooled import Missing
from kernscope.inputs.tables.codes import fit_codes, words_of
from kernscope.inputs.tables.columns import as_coded
from kernscope.inputs.tables.declared import Declared
from kernscope.inputs.tables.encoder import TableEncoder, keyed
from kernscope.inputs.tables.matched import Matched
from kernscope.inputs.tables.pooling import complete_rows
from kernscope.inputs.tables.sources import Names, Source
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
        missing: str | None,
        rows: np.ndarray | slice = slice(None),
        types: Mapping[str, str] | None = None,
    ) -> TableBatches:
        """Fit to these pooled rows alone. All the rows decide which columns are measurements."""
        declared = Declared.checked(types)
        matched = Matched(tables, declared)
        declared.require_among(name for source in matched.sources for name in source.columns)
        assigned = matched.assign(matched.every_row(), adaptive, open_ended=len(tables) == 1)
        blanks = assigned.blanks() if adaptive and missing in (None, "keep") else {}
        fitted = {key: column.take(rows) for key, column in (assigned.tested | blanks).items()}
        codes = fit_codes(fitted, matched.titles, assigned.scaled, "anything")
        encoder = TableEncoder(codes, matched.titles, cast(Missing, missing or "keep"), np.float64)
        ignored = tuple(key for key, chosen in matched.types.items() if chosen == "ignore")
        return cls(encoder, matched.notes, assigned.subject, ignored, matched.unshared)

    @property
    def subject_column(self) -> str:
        return "" if self.subject is None else self.encoder.reference[self.subject]

    def __call__(self, name: str, batch: Any) -> np.ndarray:
        source = _source(name, batch)
        if not source.size:
            return np.empty((0, len(self.encoder.features)))
        return np.asarray(
            fetched(self.encoder.encoded(source, *self._kept(source, self.encoder.needed)))
        )

    def subjects(self, name: str, batch: Any) -> np.ndarray | None:
        """The subject of each row that is encoded, "" for a blank; None if no column marks them."""
        if (key := self.subject) is None:
            return None
        if not (source := _source(name, batch)).size:
            return np.empty(0, str)
        names, rows = self._kept(source, [key])
        blocks = source.map(lambda block: as_coded(block[key]).spelt(), {key: names[key]}, rows)
        return np.concatenate([np.empty(0, str), *blocks])

    def level_counts(self, name: str, batch: Any, keys: list[str]) -> dict[str, Counter[str]]:
        """How many of the rows that are encoded hold each level, or word among numbers."""
        totals: dict[str, Counter[str]] = {key: Counter() for key in keys}
        if keys:
            names, rows = self._kept(source := _source(name, batch), keys)
            for block in source.map(dict.copy, {key: names[key] for key in keys}, rows):
                for key, given in block.items():
                    column = self.encoder.codes[key].typed(given)
                    column = column if column.is_coded else words_of(column)
                    counts = zip(column.levels, column.counts().tolist(), strict=True)
                    totals[key] += Counter(dict(counts))
        return totals

    def _kept(self, source: Source, needed: Iterable[str]) -> tuple[Names, np.ndarray]:
        """The batch's names for the reference's columns, and the rows to encode."""
        reference, rows = self.encoder.reference, np.arange(source.size)
        own = keyed(source, reference)
        if lacking := [reference[key] for key in needed if key not in own]:
            raise InputError(f"{source.name} lacks {columns_named(lacking)}.")
        names = {key: own[key] for key in reference if key in own and key not in self.ignored}
        if self.encoder.missing == "drop":
            rows = rows[np.concatenate(list(source.map(complete_rows, names, rows)))]
        return names, rows


def _source(name: str, batch: Any) -> Source:
    batch = opened(batch)
    is_record = isinstance(batch, Mapping) and any(map(_is_one_value, batch.values()))
    return Source(name, [batch] if is_record else batch)


def _is_one_value(value: Any) -> bool:
    return not isinstance(value, list | tuple) and not np.ndim(value)
