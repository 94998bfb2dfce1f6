"""Picking a sample's columns by name, to test them or to label its rows."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from functools import reduce
from typing import Any

import numpy as np

from kernscope._runtime.arrays import is_dask
from kernscope.errors import InputError
from kernscope.inputs.tables.columns import is_absent, matching_key
from kernscope.inputs.tables.frames import as_frame, is_frame
from kernscope.io.file_table import BLANKS, FileTable
from kernscope.io.layout import places
from kernscope.wording import quoted


class Named:
    """A sample and its columns' names, which are none unless it is a table."""

    def __init__(self, title: str, data: Any) -> None:
        self.title = title
        self.data = data
        self._keys: dict[str, Any] = {}
        if is_dask(data):
            self._keys = {str(key): key for key in getattr(data, "columns", ())}
        elif isinstance(data, Mapping):
            self._keys = {str(key): key for key in data}
        elif is_frame(data) or _are_records(data):
            frame, named = as_frame(title, data)
            if named:
                self.data = frame if isinstance(frame, dict) else frame.to_native()
                self._keys = {str(key): key for key in getattr(frame, "columns", frame)}

    @property
    def names(self) -> list[str]:
        return list(self._keys)

    def find(self, wanted: str) -> str | None:
        """The column's own name, whatever the case or outer spaces of `wanted`."""
        return _found(self._keys, wanted)

    def has(self, wanted: str) -> bool:
        """Whether a column, or a level of the index, can label the rows by this name."""
        return self.find(wanted) is not None or self._level(wanted) is not None

    def name(self, wanted: str) -> str:
        if (found := self.find(wanted)) is not None:
            return found
        if not self._keys:
            hint = "It is not a table with named columns."
        elif self._level(wanted) is not None:
            hint = "That is its index, which labels the rows and is not tested."
        elif self.names == places(len(self._keys)):
            hint = f"It has no header, so its columns are 'column0' to {self.names[-1]!r}."
        elif near := get_close_matches(wanted, self.names, 3):
            hint = f"Did you mean {' or '.join(map(repr, near))}?"
        else:
            hint = f"It has {quoted(self.names, 12)}."
        raise InputError(f"{self.title} has no column {wanted!r}. {hint}")

    def select(self, names: Sequence[str]) -> Any:
        """The table of these columns, left where it lies."""
        if not names:
            raise InputError(f"No column of {self.title} is left to test.")
        keys = [self._keys[name] for name in names]
        if isinstance(self.data, FileTable):
            return self.data.select(keys)
        if isinstance(self.data, Mapping):
            return {key: self.data[key] for key in keys}
        return self.data.select(keys) if hasattr(self.data, "select") else self.data[keys]

    def without(self, unwanted: Sequence[str]) -> Any:
        if not (found := set(map(self.find, unwanted)) - {None}):
            return self.data
        return self.select([name for name in self._keys if name not in found])

    def coded(self, wanted: str) -> tuple[list[str], np.ndarray]:
        """A column's sorted values as strings, "" for a blank, and each row's place in them."""
        values = self._level(wanted) if self.find(wanted) is None else None
        if values is None:
            values = self._values(self._keys[self.name(wanted)])
        if values.ndim != 1 or any(np.ndim(value) for value in np.ma.compressed(values)[:1]):
            raise InputError(f"Column {wanted!r} must hold one value in each row.")
        codes = np.full(len(values), -1)
        distinct, codes[~np.ma.getmaskarray(values)] = _unique(np.ma.compressed(values))
        return [*map(_label, distinct), ""], codes

    def labels(self, wanted: str | Sequence[str]) -> np.ndarray:
        """Each row's subject or stratum, spelt alike whatever the columns' dtypes."""
        return _joint([self._labels(name) for name in _names(wanted)])

    def _labels(self, wanted: str) -> np.ndarray:
        labels, codes = self.coded(wanted)
        spelt = np.array(labels)[codes]
        if (blank := spelt == "").any():
            raise InputError(
                f"{self.title} has a blank at row {blank.argmax()} of {wanted!r}. "
                "Give every row a label, or leave the row out."
            )
        return spelt

    def _level(self, wanted: str) -> np.ndarray | None:
        if isinstance(self.data, FileTable):
            name = _found(self.data.row_index, wanted)
            return None if name is None else self.data.row_index[name]
        index: Any = getattr(self.data, "index", None)
        if not hasattr(index, "get_level_values"):
            return None
        name = _found([name for name in index.names if isinstance(name, str)], wanted)
        return None if name is None else np.fromiter(index.get_level_values(name), object)

    def _values(self, key: Any) -> np.ndarray:
        values = self.data[key]
        values = values.compute() if is_dask(values) else values
        if isinstance(values, np.ndarray):
            return values
        return np.fromiter(values.to_pylist() if hasattr(values, "to_pylist") else values, object)


def shared_labels(sides: Sequence[Named], wanted: str | Sequence[str]) -> np.ndarray:
    """The labels of paired rows, each column from whichever side has it."""
    return _joint([_shared_column(sides, name) for name in _names(wanted)])


def _found(names: Collection[str], wanted: str) -> str | None:
    alike = (name for name in names if matching_key(name) == matching_key(wanted))
    return wanted if wanted in names else next(alike, None)


def _names(wanted: str | Sequence[str]) -> list[str]:
    if not (names := [wanted] if isinstance(wanted, str) else list(wanted)):
        raise InputError("A list of columns must name at least one.")
    return names


def _joint(columns: Sequence[np.ndarray]) -> np.ndarray:
    """One label for each row. Escaping keeps ("a/b", "c") apart from ("a", "b/c")."""
    if len(columns) == 1:
        return columns[0]
    if len(lengths := sorted({len(labels) for labels in columns})) > 1:
        raise InputError(f"Paired samples must have equal lengths, not {quoted(lengths)}.")
    replace = np.strings.replace
    first, *others = (replace(replace(c, "\\", "\\\\"), "/", "\\/") for c in columns)
    return reduce(lambda joint, labels: joint + "/" + labels, others, first)


def _shared_column(sides: Sequence[Named], wanted: str) -> np.ndarray:
    holders = [side for side in sides if side.has(wanted)]
    holders = holders or [max(sides, key=lambda side: len(side.names))]
    first, *others = (side.labels(wanted) for side in holders)
    if any(len(other) == len(first) and (other != first).any() for other in others):
        raise InputError(f"Column {wanted!r} differs between the sides, whose rows must be paired.")
    return first


def _are_records(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return bool(data) and isinstance(data[0], Mapping)
    return isinstance(data, np.ndarray) and bool(data.dtype.names)


def _unique(values: np.ndarray) -> tuple[Any, Any]:
    if values.dtype.kind != "O":
        return np.unique(values, return_inverse=True)
    present = (value for value in set(values) if not is_absent(value))
    distinct = sorted(
        present, key=lambda v: (type(v).__name__, _label(v) if isinstance(v, str) else v)
    )
    codes = {value: code for code, value in enumerate(distinct)}
    return distinct, [codes.get(value, -1) for value in values]


def _label(value: Any) -> str:
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item() or ""
    elif isinstance(value, float | np.floating) and value.is_integer():
        value = int(value)
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    text = unicodedata.normalize("NFC", text.strip()).removesuffix(" 00:00:00")
    return "" if text in BLANKS else text
