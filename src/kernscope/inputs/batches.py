"""Rows that arrive in batches, and so are encoded before most of them have been seen."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernscope._runtime.arrays import fetched, to_dense
from kernscope.errors import InputError
from kernscope.inputs.codes import Code, LevelCode, NumberCode, TermCode, is_prose
from kernscope.inputs.columns import Column
from kernscope.inputs.detect import opened
from kernscope.inputs.encoder import TableEncoder, keyed
from kernscope.inputs.matrices import as_matrix, as_numbers
from kernscope.inputs.roles import role
from kernscope.inputs.sources import Source
from kernscope.inputs.spellings import joined
from kernscope.inputs.stage import columns_named
from kernscope.inputs.tables import Tables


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
    notes: tuple[str, ...]

    @classmethod
    def fit(
        cls,
        tables: Mapping[str, Any],
        adaptive: bool,
        missing: Any,
        rows: np.ndarray | slice = slice(None),
    ) -> TableBatches:
        """Fit to these pooled rows alone. All the rows decide which columns are measurements."""
        stage = Tables(tables, adaptive)
        stage.complete()  # refuses tables that share no column
        starts = np.cumsum([0, *(source.size for source in stage.sources)]).tolist()
        blocks = [
            (names, block)
            for source, names in zip(stage.sources, stage.names, strict=True)
            for block in source.take(None)
        ]
        titles = stage.reference
        columns = {
            key: joined(titles[key], [block[names[key]] for names, block in blocks])[0]
            for key in stage.shared
        }
        notes: tuple[str, ...] = ()
        if adaptive and any(source.named for source in stage.sources):
            skipped = [key for key, column in columns.items() if role(titles[key], column, starts)]
            if 0 < len(skipped) < len(columns):
                names = columns_named([titles[key] for key in skipped])
                notes = (f"Left out as a row number, an identifier or a timestamp: {names}.",)
                columns = {key: column for key, column in columns.items() if key not in skipped}
        scaled = adaptive or any(c.kind not in ("number", "flag") for c in columns.values())
        codes = {key: _code(titles[key], c.take(rows), scaled) for key, c in columns.items()}
        return cls(TableEncoder(codes, titles, missing or "keep", np.float64), notes)

    def __call__(self, name: str, batch: Any) -> np.ndarray:
        batch, encoder = opened(batch), self.encoder
        if isinstance(batch, Mapping) and not any(map(np.ndim, batch.values())):
            batch = [batch]
        source = Source(name, batch)
        if not source.size:
            return np.empty((0, len(encoder.features)))
        names = keyed(source, encoder.reference)
        if lacking := [encoder.reference[key] for key in encoder.codes if key not in names]:
            raise InputError(f"{name} lacks {columns_named(lacking)}.")
        rows = None
        if encoder.missing == "drop":
            stage = Tables({name: batch}, False)
            if source.named:
                stage.shared = [key for key in stage.shared if key in encoder.reference]
            rows = np.flatnonzero(stage.complete()[0])
        return np.asarray(fetched(encoder.encoded(source, names, rows)))


def _code(name: str, column: Column, scaled: bool) -> Code:
    column = replace(column, values=np.append(column.values, -1 if column.is_coded else np.nan))
    if not column.is_coded:
        return NumberCode.fit(name, column, scaled)
    if is_prose(column):
        return TermCode.fit(name, column)
    shuffle = np.random.default_rng(0).permutation(len(column.values))
    return LevelCode.fit(name, column, shuffle, sampled=True, whole=False)
