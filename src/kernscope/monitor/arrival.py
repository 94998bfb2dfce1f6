"""A batch of an array or a table, once it is checked and encoded."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kernscope._runtime.arrays import Sparse
from kernscope.inputs.batches import TableBatches, array_batch
from kernscope.inputs.ranges import finite_rows
from kernscope.inputs.tables.codes import OTHER, LevelCode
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
        rows = array_batch(name, batch, self.row_shape)
        if self.missing == "drop":
            return Arrival(rows[finite_rows(rows)])
        require_finite(name, rows)
        return Arrival(rows)


def table_arrival(encode: TableBatches, name: str, batch: Any) -> Arrival:
    rows, encoder = encode(name, batch), encode.encoder
    marked = zip(encoder.features, np.count_nonzero(rows, axis=0).tolist(), strict=True)
    lumped = {feature.column for feature, is_held in marked if is_held and feature.level == OTHER}
    codes = {
        key: code
        for key, code in encoder.codes.items()
        if isinstance(code, LevelCode) and code.features[0].column in lumped
    }
    uncoded = {
        codes[key].features[0].column: {
            level: count for level, count in counts.items() if level not in codes[key].slots
        }
        for key, counts in encode.level_counts(name, batch, list(codes)).items()
    }
    return Arrival(rows, encode.subjects(name, batch), uncoded)
