"""Choosing a file's columns, and splitting its rows into samples."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

import kernscope as ks
from kernscope.inputs.tables.picking import Named

MOST_GROUPS = 128
"""A column with more values than this was probably named by mistake."""
_GLANCE, _FEW_TEXTS, _SPACES = 200, 10, 4
"""Sentences are more than a few in the first rows, with five words on average; labels are not."""


class File(Named):
    """What `kernscope.read` gave. An array's columns go by number, from 0."""

    def __init__(self, path: str, **options: Any) -> None:
        super().__init__(path, ks.read(path, **options))
        self._numbered = isinstance(self.data, np.ndarray) and self.data.ndim == 2
        if self._numbered:
            self._keys = {str(j): j for j in range(self.data.shape[1])}

    def split(self, wanted: str) -> dict[str, np.ndarray]:
        """A mask of rows for each of a column's values, blanks aside."""
        column = self.coded(wanted)
        found = column.levels
        if not 2 <= len(found) <= MOST_GROUPS:
            raise ks.InputError(
                f"--by needs a column with 2 to {MOST_GROUPS:,} values, but {wanted!r} has "
                f"{len(found):,}."
            )
        masks = {label: column.values == code for code, label in enumerate(found)}
        if lone := [label for label, mask in masks.items() if mask.sum() == 1]:
            raise ks.InputError(
                f"--by needs 2 rows or more for each value, but {wanted!r} is {lone[0]!r} only "
                f"at row {masks[lone[0]].argmax()}."
            )
        return masks

    def tested(self, columns: Sequence[str], without: Sequence[str]) -> list[str]:
        """The names of these columns, or of all but those."""
        unwanted = set(map(self.find, without))
        names = [self.name(name) for name in spread([self], columns)] or self.names
        return [name for name in dict.fromkeys(names) if name not in unwanted]

    def lone(self, names: Sequence[str]) -> np.ndarray | None:
        """The values of one chosen column of vectors or sentences, which are a sample as it is."""
        if len(names) != 1 or not isinstance(self.data, dict):
            return None
        only = self.data[self._keys[names[0]]]
        return np.ma.getdata(only) if only.ndim > 1 or _are_documents(only) else None

    def chosen(self, names: Sequence[str], carried: Iterable[str] = ()) -> Any:
        """The data in these columns, with those that say how its rows belong together."""
        if (lone := self.lone(names)) is not None:
            return lone
        if list(names) == self.names:
            return self.data
        if self._numbered and names:
            return self.data[:, [int(name) for name in names]]
        return self.select([*names, *map(self.name, carried)] if names else ())

    def covariates(self, names: Sequence[str]) -> Any:
        own = list(dict.fromkeys(map(self.name, names)))
        return self.data[:, [int(name) for name in own]] if self._numbered else self.select(own)

    def cells(self, names: Sequence[str]) -> np.ndarray:
        """One column's values as they are, or several columns' side by side."""
        columns: list[np.ndarray] = [np.ma.asarray(self._values(self.name(name))) for name in names]
        return columns[0] if len(columns) == 1 else np.ma.column_stack(columns)

    def _values(self, name: str) -> Iterable[Any]:
        return self.data[:, int(name)] if self._numbered else super()._values(name)


def shared_covariates(files: Sequence[File], names: Sequence[str]) -> Any:
    """Of paired rows, each column from whichever file has it."""
    if whole := [file for file in files if all(map(file.find, names))]:
        return whole[0].covariates(names)
    return {name: max(files, key=lambda file: file.has(name)).column(name) for name in names}


def spread(files: Sequence[File], lists: Sequence[str]) -> list[str]:
    """The names in comma-separated lists. A column's own name may hold a comma."""
    whole = {text for text in lists if any(file.find(text) for file in files)}
    return [name for text in lists for name in ([text] if text in whole else text.split(","))]


def rows(data: Any, mask: np.ndarray) -> Any:
    if hasattr(data, "filter"):
        return data.filter(mask)
    for name, values in data.items() if isinstance(data, Mapping) else [("the data", data)]:
        if values.shape[:1] != mask.shape:
            raise ks.InputError(
                f"{name!r} has shape {values.shape}, not {len(mask):,} rows. Leave it out with "
                "--exclude, or choose what to test with --columns."
            )
    return {n: values[mask] for n, values in data.items()} if isinstance(data, dict) else data[mask]


def _are_documents(values: np.ndarray) -> bool:
    """On its own, a column of sentences gets the text test, which sees more than a table's does."""
    if values.dtype.kind not in "OU" or values.ndim != 1:
        return False
    texts = {text for text in values[:_GLANCE].tolist() if isinstance(text, str)}
    return len(texts) > _FEW_TEXTS and sum(t.count(" ") for t in texts) >= _SPACES * len(texts)
