"""Picking a sample's columns by name, to test them or to label its rows."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from kernscope._runtime.arrays import fetched, is_dask
from kernscope.errors import InputError
from kernscope.inputs.tables.columns import Column, factorised, from_codes, label, matching_key
from kernscope.inputs.tables.frames import Frame, frame_items, is_frame
from kernscope.inputs.tables.indexes import index_levels
from kernscope.io.annotated import AnnotatedMatrix
from kernscope.io.file_table import FileTable, are_records
from kernscope.io.layout import headless_names
from kernscope.wording import quoted, suggested


class Named:
    """A sample and its columns' names, which are none unless it is a table. Those of an AnnData
    are in its `obs`.
    """

    def __init__(self, title: str, data: Any) -> None:
        self.title = title
        self.annotated = data if isinstance(data, AnnotatedMatrix) else None
        self.data = data = data if self.annotated is None else data.obs
        keys: Iterable[Any] = ()
        records = data.dtype.names if isinstance(data, np.ndarray) else are_records(data)
        if is_dask(data):
            keys = getattr(data, "columns", ())
        elif isinstance(data, Mapping):
            keys = data
        elif (records or is_frame(data)) and (frame := Frame.of(title, data)).named:
            self.data = frame.held if isinstance(frame.held, dict) else frame.held.to_native()
            keys = frame.names
        self._keys = {str(key): key for key in keys}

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
        if self.annotated is not None:
            hint = suggested(wanted, self.names, "obs has")
            raise InputError(f"{self.title} has no column {wanted!r} in obs. {hint}")
        if not self._keys:
            hint = "It is not a table with named columns."
        elif self._level(wanted) is not None:
            hint = "That is its index, which labels the rows and is not tested."
        elif self.names == headless_names(len(self._keys)):
            hint = f"It has no header, so its columns are 'column0' to {self.names[-1]!r}."
        else:
            hint = suggested(wanted, self.names, "It has")
        raise InputError(f"{self.title} has no column {wanted!r}. {hint}")

    def select(self, names: Sequence[str]) -> Any:
        """The table of these columns, left where it lies."""
        if not names:
            raise InputError(f"No column of {self.title} is left to test.")
        keys = [self._keys[name] for name in names]
        if isinstance(self.data, Mapping) and not isinstance(self.data, FileTable):
            return {key: self.data[key] for key in keys}
        return self.data.select(keys) if hasattr(self.data, "select") else self.data[keys]

    def without(self, unwanted: Sequence[str]) -> Any:
        found = {name for name in map(self.find, unwanted) if name is not None}
        if self.annotated is not None:
            return self.annotated.spending(found)
        if not found:
            return self.data
        return self.select([name for name in self._keys if name not in found])

    def column(self, wanted: str) -> Any:
        """The values of a column, or of a level of the index."""
        values = self._level(wanted) if self.find(wanted) is None else None
        return self._values(self.name(wanted)) if values is None else values

    def coded(self, wanted: str) -> Column:
        """A column, or a level of the index, as sorted levels. Long integers stay exact."""
        values = self.column(wanted)
        if not isinstance(values, np.ndarray):
            values = np.fromiter(values, object)
        present, codes = np.ma.compressed(values), np.full(len(values), -1)
        if values.ndim != 1 or any(map(np.ndim, present[:1])):
            raise InputError(f"Column {wanted!r} must hold one value in each row.")
        distinct, codes[~np.ma.getmaskarray(values)] = _unique(present)
        return from_codes(codes, list(map(level_name, distinct)), declared=True)

    def labels(self, wanted: str | Sequence[str], among: np.ndarray | None = None) -> np.ndarray:
        """Each row's subject or stratum, spelt alike whatever the columns' dtypes. Only rows
        outside the mask `among` may lack one.
        """
        return _joint([self._labels(name, among) for name in _names(wanted)])

    def _labels(self, wanted: str, among: np.ndarray | None) -> np.ndarray:
        column = self.coded(wanted)
        if (blank := column.blank() & (True if among is None else among)).any():
            raise InputError(
                f"{self.title} has a blank at row {blank.argmax()} of {wanted!r}. "
                "Give every row a label, or leave the row out."
            )
        return column.spelt()

    def _level(self, wanted: str) -> Any:
        levels = index_levels(self.data)
        return levels.get(name) if (name := _found(levels, wanted)) is not None else None

    def _values(self, name: str) -> Iterable[Any]:
        values = fetched(self.data[self._keys[name]])
        return frame_items(self.title, values) if is_frame(values) else values


def column_names(given: Any) -> list[str]:
    """The columns that an option names; none if it holds labels.

    Labels repeat, or there would be no need for them, and names do not.
    """
    if isinstance(given, str):
        return [given]
    is_listed = isinstance(given, list | tuple) or type(given).__name__ == "Index"
    are_texts = is_listed and all(isinstance(item, str) for item in given)
    return list(given) if are_texts and len(set(given)) == len(given) else []


def level_name(value: Any) -> str:
    return label(value).removesuffix(" 00:00:00")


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


def _unique(values: np.ndarray) -> tuple[Iterable[Any], np.ndarray]:
    if values.dtype.kind == "O":
        codes, items = factorised(values)
        labels, places = np.unique(np.array(list(map(label, items)), object), return_inverse=True)
        return labels, places[codes]
    distinct, codes = np.unique(values, return_inverse=True)
    return distinct.astype("M8[us]").tolist() if values.dtype.kind == "M" else distinct, codes
