"""A batch of an array or a table, once it is checked and encoded."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kernscope._runtime.arrays import Sparse
from kernscope.errors import InputError
from kernscope.inputs.batches import TableBatches, array_batch
from kernscope.inputs.ranges import finite_rows
from kernscope.inputs.tables.codes import OTHER
from kernscope.inputs.vectors import require_finite

Uncoded = Mapping[str, Mapping[str, int]]
"""By column, how many rows hold each level or word that has no encoded column of its own."""


@dataclass(frozen=True)
class Arrival:
    rows: np.ndarray
    subjects: np.ndarray | None = None
    uncoded: Uncoded = field(default_factory=dict)
    buckets: Sparse | None = None
    """For texts, (rows, buckets): where each holds a word."""


@dataclass(frozen=True)
class ArrayBatches:
    row_shape: tuple[int, ...]
    missing: str | None

    def __call__(self, name: str, batch: Any) -> Arrival:
        if isinstance(batch, Mapping) and batch:  # a table's columns are taken in their order
            with suppress(ValueError):  # columns of unequal lengths are refused as they are
                batch = np.ma.column_stack([*map(np.ma.asarray, batch.values())])
        rows = array_batch(name, batch, self.row_shape)
        if self.missing == "drop":
            return Arrival(rows[finite_rows(rows)])
        try:
            require_finite(name, rows)
        except InputError as error:
            raise InputError(f"{error} A monitor takes that choice when it starts.") from error
        return Arrival(rows)


def table_arrival(encode: TableBatches, name: str, batch: Any) -> Arrival:
    rows, encoder = encode(name, batch), encode.encoder
    marked = zip(encoder.features, np.count_nonzero(rows, axis=0).tolist(), strict=True)
    lumped = {feature.column for feature, is_held in marked if is_held and feature.level == OTHER}
    codes = {
        key: code
        for key, code in encoder.codes.items()
        if any(feature.column in lumped for feature in code.features)
    }
    uncoded = {
        codes[key].features[0].column: {
            level: count for level, count in counts.items() if level not in codes[key].slots
        }
        for key, counts in encode.level_counts(name, batch, list(codes)).items()
    }
    return Arrival(rows, encode.subjects(name, batch), uncoded)
