"""Choosing a file's columns, and splitting its rows into samples."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

import kernscope as ks

MOST_GROUPS = 128


class File:
    """What `kernscope.read` gave. An array's columns go by number, from 0."""

    def __init__(self, path: str, **options: Any) -> None:
        self.path = path
        self.data = ks.read(path, **options)

    @property
    def names(self) -> list[str]:
        if isinstance(self.data, Mapping):
            return list(self.data)
        if isinstance(self.data, np.ndarray) and self.data.dtype.names:
            return list(self.data.dtype.names)
        if isinstance(self.data, np.ndarray) and self.data.ndim == 2:
            return [str(j) for j in range(self.data.shape[1])]
        raise ks.InputError(f"{self.path} is not a table, so it has no columns to choose from.")

    def find(self, wanted: str) -> str | None:
        names = self.names
        alike = (name for name in names if name.strip().casefold() == wanted.strip().casefold())
        return wanted if wanted in names else next(alike, None)

    def name(self, wanted: str) -> str:
        if (found := self.find(wanted)) is None:
            near = get_close_matches(wanted, self.names, 3)
            shown = ", ".join(map(repr, near or self.names[:12]))
            hint = f"Did you mean {shown}?" if near else f"Its columns begin {shown}."
            raise ks.InputError(f"{self.path} has no column {wanted!r}. {hint}")
        return found

    def spread(self, lists: Sequence[str]) -> list[str]:
        """The names in comma-separated lists. A column's own name may hold a comma."""
        return [name for text in lists for name in ([text] if self.find(text) else text.split(","))]

    def split(self, wanted: str) -> dict[str, np.ndarray]:
        """A mask of rows for each of a column's values, blanks aside."""
        labels, codes = self._coded(wanted)
        found = [label for label in dict.fromkeys(labels) if label]
        if not 2 <= len(found) <= MOST_GROUPS:
            raise ks.InputError(
                f"--by needs a column with 2 to {MOST_GROUPS:,} values, but {wanted!r} has "
                f"{len(found):,}."
            )
        return {label: (np.array(labels) == label)[codes] for label in found}

    def subjects(self, wanted: str) -> np.ndarray:
        labels, codes = self._coded(wanted)
        subjects = np.array(labels)[codes]
        if (blank := subjects == "").any():
            raise ks.InputError(f"{self.path} has a blank at row {blank.argmax()} of {wanted!r}.")
        return subjects

    def chosen(self, columns: Sequence[str], without: Sequence[str]) -> Any:
        """The data in these columns, or in all but those."""
        if not columns and not without:
            return self.data
        unwanted = set(map(self.find, without))
        names = [self.name(name) for name in self.spread(columns)] or self.names
        if not (names := [name for name in dict.fromkeys(names) if name not in unwanted]):
            raise ks.InputError(f"No column of {self.path} is left to test.")
        if hasattr(self.data, "select"):
            return self.data.select(names)
        if isinstance(self.data, np.ndarray) and not self.data.dtype.names:
            return self.data[:, [int(name) for name in names]]
        table = {name: self.data[name] for name in names}
        only = table[names[0]]
        if len(names) == 1 and _are_documents(only):
            return np.where(np.ma.getmaskarray(only), np.array(None), only)
        return only if len(names) == 1 and only.ndim > 1 else table

    def _coded(self, wanted: str) -> tuple[list[str], np.ndarray]:
        """A column's sorted values as strings, "" for a blank, and each row's place in them."""
        name = self.name(wanted)
        numbered = isinstance(self.data, np.ndarray) and not self.data.dtype.names
        values = self.data[:, int(name)] if numbered else self.data[name]
        blank, present = np.ma.getmaskarray(values), np.ma.compressed(values)
        if values.ndim != 1 or any(np.ndim(value) for value in present[:1]):
            raise ks.InputError(f"Column {wanted!r} must hold one value in each row.")
        if present.dtype.kind == "S":
            present = present.astype(str)
        distinct = np.array(sorted(set(present))) if present.dtype == object else np.unique(present)
        codes = np.full(len(values), -1)
        codes[~blank] = np.searchsorted(distinct.astype(present.dtype), present)
        return [*map(_label, distinct), ""], codes


def rows(data: Any, mask: np.ndarray) -> Any:
    if hasattr(data, "filter"):
        return data.filter(mask)
    for name, values in data.items() if isinstance(data, Mapping) else [("the data", data)]:
        if values.shape[:1] != mask.shape:
            raise ks.InputError(
                f"{name!r} has shape {values.shape}, not {len(mask):,} rows. Choose with --columns."
            )
    return {n: values[mask] for n, values in data.items()} if isinstance(data, dict) else data[mask]


def _are_documents(values: np.ndarray) -> bool:
    """On its own, a column of sentences gets the text test, which sees more than a table's does."""
    if values.dtype.kind not in "OU" or values.ndim != 1:
        return False
    texts = {text for text in values[:200].tolist() if isinstance(text, str)}
    return len(texts) > 10 and sum(text.count(" ") for text in texts) >= 4 * len(texts)


def _label(value: Any) -> str:
    text = str(int(value) if isinstance(value, np.floating) and value.is_integer() else value)
    return "" if text in ("nan", "NaT") else text.strip()
