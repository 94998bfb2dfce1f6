"""One column of a table, in a form that no longer depends on the library it came from."""

import datetime as dt
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np

from kernscope.errors import InputError
from kernscope.inputs.detect import is_absent

BLANKS = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>")
DAY = 86_400
TAG_BREAK = "\x1f"
"""A list of tags is one level, with this after each tag."""

_EPOCH = dt.datetime(1970, 1, 1)


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers, flags and dates (seconds since 1970) are `origin + values`, with NaN for a blank.

    Text and categories are indices into `levels`, with -1 for a blank. Text may still turn out
    to spell numbers or dates; a category was declared as one.
    """

    kind: Literal["number", "flag", "date", "clock", "text", "category", "prose", "tags"]
    values: np.ndarray
    levels: Sequence[str] = ()
    origin: int = 0

    @property
    def is_coded(self) -> bool:
        return self.kind in ("text", "category", "prose", "tags")

    def blank(self) -> np.ndarray:
        return self.values < 0 if self.is_coded else np.isnan(self.values)

    def counts(self) -> np.ndarray:
        """How many rows hold each level."""
        return np.bincount(self.values + 1, minlength=len(self.levels) + 1)[1:]

    def take(self, rows: np.ndarray | slice) -> "Column":
        values = self.values[rows]
        if len(self.levels) <= len(values):
            return Column(self.kind, values, self.levels, self.origin)
        used = np.unique(values[values >= 0])
        codes = np.where(values < 0, -1, np.searchsorted(used, values))
        return Column(self.kind, codes, [self.levels[level] for level in used])


def matching_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def from_array(name: str, array: np.ndarray, absent: np.ndarray | None = None) -> Column:
    if isinstance(array, np.ma.MaskedArray):
        array, absent = array.data, np.ma.getmaskarray(array)
    kind = array.dtype.kind
    if kind in "OUTS":
        items = array.astype(str) if kind == "S" else array
        if absent is not None:
            items = np.where(absent, np.array(None), items)
        return from_items(name, items.tolist())
    if kind not in "iufbMm":
        raise InputError(f"Column {name!r} must hold real numbers, not {array.dtype}.")
    origin = 0
    if kind in "Mm":
        since = array - np.datetime64(0, "s") if kind == "M" else array
        array = since / np.timedelta64(1, "s")
    elif kind in "iu" and array.itemsize == 8:
        present = array if absent is None else array[~absent]
        if len(present) and present.min() >= 2**52:
            origin = int(present.min())
        elif len(present) and int(present.max()) <= -(2**52):
            origin = int(present.max())
        array = array - origin if origin else array
    values = array.astype(np.float64, copy=False)
    if absent is not None:
        values = np.where(absent, np.nan, values)
    return Column(
        "flag" if kind == "b" else "date" if kind == "M" else "number", values, (), origin
    )


def from_items(name: str, items: Sequence[Any]) -> Column:
    try:
        index = {item: code for code, item in enumerate(dict.fromkeys(items))}
    except TypeError as error:
        raise InputError(
            f"Column {name!r} holds nested values of differing sizes. Flatten it or leave it out."
        ) from error
    return from_codes(np.fromiter(map(index.__getitem__, items), np.intp, len(items)), list(index))


def from_codes(codes: np.ndarray, distinct: Sequence[Any], declared: bool = False) -> Column:
    """The column whose rows are `distinct[codes]`, or blank where the code is -1."""
    if not declared and not any(isinstance(item, str) for item in distinct):
        blank = [is_absent(item) for item in distinct]
        present = [item for item, gone in zip(distinct, blank, strict=True) if not gone]
        if (column := _typed(present)) is not None:
            values = np.full(len(distinct) + 1, np.nan)
            values[np.flatnonzero(np.logical_not(blank))] = column.values
            return replace(column, values=values[codes])
    labels = [
        unicodedata.normalize("NFC", item.strip()) if isinstance(item, str) else _label(item)
        for item in distinct
    ]
    index = dict.fromkeys(BLANKS, -1)
    recode = [index.setdefault(label, len(index) - len(BLANKS)) for label in labels]
    levels = list(index)[len(BLANKS) :]
    return Column("category" if declared else "text", np.array([*recode, -1])[codes], levels)


def as_coded(column: Column) -> Column:
    """Any column as levels."""
    if column.is_coded:
        return column
    distinct, codes = np.unique(column.values, return_inverse=True)
    if column.kind == "flag":
        return from_codes(codes, [v == 1 if v == v else None for v in distinct], declared=True)
    labels = distinct.tolist()
    if column.origin:
        labels = [int(value) + column.origin if value == value else None for value in labels]
    return from_codes(codes, labels, declared=True)


def stacked(columns: Sequence[Column]) -> Column:
    """The rows of these columns in turn; all are coded, or none is."""
    if len(columns) == 1:
        return columns[0]
    kinds = {column.kind for column in columns}
    if columns[0].is_coded:
        index: dict[str, int] = {}
        codes = [
            np.array([*(index.setdefault(level, len(index)) for level in c.levels), -1])[c.values]
            for c in columns
        ]
        return Column("text" if kinds == {"text"} else "category", np.concatenate(codes), [*index])
    origin = min((column.origin for column in columns), key=abs)
    values = np.concatenate([rebased(column, origin) for column in columns])
    if len(kinds) > 1:
        kinds = {column.kind for column in columns if not column.blank().all()}
    return Column(kinds.pop() if len(kinds) == 1 else "number", values, (), origin)


def rebased(column: Column, origin: int) -> np.ndarray:
    shift = column.origin - origin
    return column.values + float(shift) if shift else column.values


def seconds(moment: dt.date) -> float:
    if not isinstance(moment, dt.datetime):
        moment = dt.datetime.combine(moment, dt.time())
    return (moment - _EPOCH).total_seconds() if moment.tzinfo is None else moment.timestamp()


def _typed(items: Sequence[Any]) -> Column | None:
    types = set(map(type, items))
    if _all(types, Real | Decimal | np.bool_):
        array = np.array(items)
        return from_array("", array.astype(np.float64) if array.dtype.kind == "O" else array)
    if _all(types, dt.date):
        return Column("date", np.array([seconds(item) for item in items]))
    if _all(types, dt.timedelta):
        return Column("number", np.array([item.total_seconds() for item in items]))
    return from_array("", np.array(items)) if _all(types, np.datetime64 | np.timedelta64) else None


def _all(types: Iterable[type], wanted: Any) -> bool:
    return all(issubclass(found, wanted) for found in types)


def _label(item: Any) -> str:
    if is_absent(item):
        return ""
    return str(int(item) if isinstance(item, float) and item.is_integer() else item)
