"""Matching a table's columns by name, and applying their codes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from kernscope._runtime.arrays import Array
from kernscope.errors import InputError
from kernscope.inputs.detect import opened
from kernscope.inputs.pooled import Feature
from kernscope.inputs.stage import Missing
from kernscope.inputs.tables.codes import Code
from kernscope.inputs.tables.columns import Column, matching_key
from kernscope.inputs.tables.joining import require_flat
from kernscope.inputs.tables.sources import Columns, Source
from kernscope.io.layout import places
from kernscope.wording import columns_named

_CHUNK_CELLS = 2**20


def keyed(source: Source, reference: Mapping[str, str] | None = None) -> dict[str, str]:
    """The source's column names by matching key. Unnamed columns take the reference's keys."""
    if not source.named and reference is not None:
        if len(source.columns) != len(reference):
            raise InputError(
                f"{source.name} has shape {(source.size, len(source.columns))} and no "
                f"column names, so it cannot be matched with the {len(reference):,} "
                f"{columns_named(list(reference.values()))}."
            )
        return dict(zip(reference, source.columns, strict=True))
    keys = [matching_key(name) for name in source.columns]
    if reference is not None and len(keys) > 1 and reference.keys().isdisjoint(keys):
        _require_headers_alike(keys, list(reference))
    uses = Counter(keys)
    # Columns "x" and "X" of one table can only be told apart exactly.
    return {
        key if uses[key] == 1 else name: name
        for key, name in zip(keys, source.columns, strict=True)
    }


def _require_headers_alike(*tables: list[str]) -> None:
    if sum(keys == places(len(keys)) for keys in tables) == 1:
        raise InputError(
            "One table has a header row and another has none, so their columns cannot be matched "
            "by name. Give both the same header."
        )


@dataclass(frozen=True)
class TableEncoder:
    codes: Mapping[str, Code]
    """By matching key, in the order of the encoded columns."""
    reference: Mapping[str, str]
    missing: Missing
    dtype: type[np.floating]

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(feature for code in self.codes.values() for feature in code.features)

    def __call__(self, points: Any) -> Array:
        source = Source("points", opened(points))
        names = keyed(source, self.reference)
        if len(names) == len(self.reference) == 1:
            names = dict(zip(self.reference, names.values(), strict=True))
        if lacking := [self.reference[key] for key in self.codes if key not in names]:
            raise InputError(f"The points lack {columns_named(lacking)}.")
        return self.encoded(source, names, None)

    def encoded(self, source: Source, names: Mapping[str, str], rows: np.ndarray | None) -> Array:
        task = partial(self._named_chunks, source.name, [names[key] for key in self.codes])
        return source.encoded(task, rows, len(self.features), self.dtype)

    def chunks(
        self, sample: str, given: Sequence[Column], rows: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Encode these rows of a sample, given one column for each code."""
        codes = self.codes.values()
        for code, column in zip(codes, given, strict=True):
            require_flat(code.features[0].column, column)
        columns = [code.typed(column) for code, column in zip(codes, given, strict=True)]
        for code, column in zip(codes, columns, strict=True):
            self._check(sample, code.features[0].column, column, rows)
        width = len(self.features)
        step = max(256, _CHUNK_CELLS // width)
        for start in range(0, len(rows), step):
            out = np.zeros((min(step, len(rows) - start), width), self.dtype, order="F")
            first = 0
            with np.errstate(over="ignore", invalid="ignore"):  # Pooling refuses what overflows.
                for code, column in zip(codes, columns, strict=True):
                    last = first + len(code.features)
                    code.write(column.take(slice(start, start + step)), out[:, first:last])
                    first = last
            yield np.ascontiguousarray(out)

    def _named_chunks(
        self, sample: str, names: Sequence[str], columns: Columns, rows: np.ndarray
    ) -> Iterator[np.ndarray]:
        return self.chunks(sample, [columns[name] for name in names], rows)

    def _check(self, sample: str, name: str, column: Column, rows: np.ndarray) -> None:
        if self.missing != "raise":
            return
        if (found := column.blank()).any():
            what, remedy = "a blank", 'Pass missing="keep" to compare blanks, or missing="drop".'
        elif (found := np.isinf(column.values)).any():
            what, remedy = "an infinite value", 'Pass missing="keep" to compare it, or "drop".'
        else:
            return
        raise InputError(
            f"{sample} has {what} at row {rows[found.argmax()]}, column {name!r}. {remedy}"
        )
