"""An AnnData as a sample: one of its matrices, with the names of its columns and facts on its rows.

Choosing rows, columns or another matrix reads nothing, and nothing ever writes to the source.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from kernscope._runtime.arrays import Array, fetched, to_dense
from kernscope._runtime.memory import require_memory
from kernscope.errors import InputError
from kernscope.io.file_table import Table
from kernscope.io.h5ad import GROUPS, Chosen, Filed, Held, picked
from kernscope.io.layout import distinct_names
from kernscope.wording import suggested

_UMAP = "obsm/X_umap"


@dataclass(frozen=True, eq=False, repr=False)
class AnnotatedMatrix:
    source: Held | Filed
    obs: Any
    """A pandas frame, for the chosen rows."""
    entry: str = "X"
    rows: Chosen = None
    columns: Chosen = None
    spent: frozenset[str] = frozenset()
    """The columns of `obs` that an option has named, and whose role is therefore not guessed."""

    @classmethod
    def of(cls, source: Held | Filed) -> Self:
        return cls(source, source.obs())

    def __len__(self) -> int:
        return len(self.obs)

    def __repr__(self) -> str:
        return f"<{self.entry} of an AnnData with {len(self):,} rows>"

    @cached_property
    def names(self) -> list[str] | None:
        """Those of the genes, or of a frame in `obsm`. They may repeat."""
        if (names := self.source.names(self.entry)) is None:
            return None
        return list(map(str, names if self.columns is None else names[self.columns]))

    @property
    def titles(self) -> list[str] | None:
        return self.names and distinct_names(self.names)

    @cached_property
    def values(self) -> Array:
        if (matrix := self.source.read(self.entry, self.rows, self.columns)) is None:
            raise InputError(f"The AnnData has no X, so it needs use_rep=. {self._offer('')}")
        return matrix

    def as_table(self) -> Table | np.ndarray:
        """Dense columns by name, or a matrix if they have no names."""
        size = math.prod(self.values.shape) * self.values.dtype.itemsize
        require_memory(size, "A dense copy of the matrix", "Choose fewer genes, or an embedding.")
        matrix, titles = to_dense(fetched(self.values)), self.titles
        return matrix if titles is None else Table(zip(titles, matrix.T, strict=True))

    def umap(self) -> np.ndarray | None:
        """Each row's place on the user's map, if every row has one."""
        if _UMAP not in self.source.entries():
            return None
        places = to_dense(fetched(self.source.read(_UMAP, self.rows, None)))
        if places.ndim != 2 or places.shape[1] < 2 or places.dtype.kind not in "iuf":
            return None
        return places[:, :2].astype(float) if np.isfinite(places[:, :2]).all() else None

    def using(self, wanted: str) -> Self:
        """With an entry of `obsm` or `layers`, by its key or its path, in place of X."""
        if not isinstance(wanted, str):
            raise InputError(f"use_rep= takes a key of obsm or layers, not {wanted!r}.")
        paths, entries = [wanted, *(f"{own}/{wanted}" for own in GROUPS)], self.source.entries()
        found = [path for path in paths if path in entries] if wanted != "X" else [wanted]
        if not found:
            raise InputError(f"use_rep={wanted!r} is not in obsm or layers. {self._offer(wanted)}")
        if len(found) > 1:
            both = " or ".join(f"use_rep={path!r}" for path in found)
            raise InputError(f"Both obsm and layers have {wanted!r}. Give {both}.")
        return self if found[0] == self.entry else replace(self, entry=found[0], columns=None)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, obs=self.obs.iloc[rows], rows=_within(self.rows, rows))

    def select(self, columns: Sequence[int]) -> Self:
        chosen = np.asarray(columns, np.intp)
        other = replace(self, columns=_within(self.columns, chosen))
        return other._holding(picked(self.values, None, chosen)) if self._is_read else other

    def spending(self, names: Iterable[str]) -> Self:
        other = replace(self, spent=self.spent.union(names))
        return other._holding(self.values) if self._is_read else other

    def parts(self, members: Sequence[np.ndarray]) -> list[Self]:
        """Disjoint sets of rows, from one reading of those that are in any."""
        every = np.sort(np.concatenate(members))
        # A copy reads it, so that the whole is freed once it is split.
        values = (replace(self) if len(every) == len(self) else self.take(every)).values
        return [
            self.take(rows)._holding(picked(values, np.searchsorted(every, rows), None))
            for rows in members
        ]

    @property
    def _is_read(self) -> bool:
        return "values" in vars(self)

    def _holding(self, values: Array) -> Self:
        vars(self)["values"] = values
        return self

    def _offer(self, wanted: str) -> str:
        keys = [entry.partition("/")[2] for entry in self.source.entries()]
        return (
            suggested(wanted, keys, "obsm and layers have")
            if keys
            else "obsm and layers are empty."
        )

    # With these two, its rows are paired with a pandas object's by their names.

    @property
    def index(self) -> Any:
        return self.obs.index

    @property
    def iloc(self) -> _ByPosition:
        return _ByPosition(self)


@dataclass(frozen=True)
class _ByPosition:
    data: AnnotatedMatrix

    def __getitem__(self, rows: np.ndarray) -> AnnotatedMatrix:
        return self.data.take(rows)


def _within(chosen: Chosen, places: np.ndarray) -> np.ndarray:
    return places if chosen is None else chosen[places]
