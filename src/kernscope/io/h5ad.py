"""The matrices of an AnnData or an .h5ad file, of which only what is asked for is read."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from kernscope._runtime.arrays import Array, is_sparse, slices
from kernscope._runtime.extras import require
from kernscope._runtime.memory import require_memory
from kernscope._runtime.store import stored
from kernscope.errors import InputError
from kernscope.io.failures import reading

GROUPS = ("obsm", "layers")
_BLOCK_VALUES = 2**22

Chosen = np.ndarray | None
"""Positions along one axis, in any order; None for all."""


def is_anndata(data: object) -> bool:
    anndata = sys.modules.get("anndata")
    return anndata is not None and isinstance(data, anndata.AnnData)


@dataclass(frozen=True, eq=False)
class Held:
    """An AnnData, backed or not. An entry is "X", or a path such as "obsm/X_pca"."""

    data: Any

    def obs(self) -> Any:
        return self.data.obs

    def entries(self) -> list[str]:
        return [f"{group}/{key}" for group in GROUPS for key in getattr(self.data, group) if key]

    def names(self, entry: str) -> Any:
        if not entry.startswith("obsm/"):
            return self.data.var_names
        return getattr(self._element(entry), "columns", None)

    def read(self, entry: str, rows: Chosen, columns: Chosen) -> Array | None:
        if not self.data.isbacked:
            return picked(self._element(entry), rows, columns)
        with reading(self.data.filename):
            try:
                element = self._element(entry)
            except KeyError:  # a file without X
                return None
            return picked(element, rows, columns)

    def _element(self, entry: str) -> Any:
        group, _, key = entry.partition("/")
        return getattr(self.data, group)[key] if key else self.data.X


@dataclass(frozen=True, eq=False)
class Filed:
    """The same in a file, which is open only while it is read. anndata's own backed mode would
    load every layer, embedding and graph.
    """

    name: Path
    source: Path | io.BytesIO

    def obs(self) -> Any:
        with self._opened() as (file, reader):
            if not hasattr(file.get("obs"), "keys") or "var" not in file:
                raise InputError(
                    f"{self.name} is not an AnnData file, or is from before anndata 0.7. If it is, "
                    "read it with anndata and write it again."
                )
            return reader.read_elem(file["obs"])

    def entries(self) -> list[str]:
        with self._opened() as (file, _):
            return [f"{group}/{key}" for group in GROUPS for key in file.get(group, ())]

    def names(self, entry: str) -> Any:
        with self._opened() as (file, reader):
            if entry.startswith("obsm/"):
                return file[entry].attrs.get("column-order")
            return reader.read_elem(file["var"]).index

    def read(self, entry: str, rows: Chosen, columns: Chosen) -> Array | None:
        with self._opened() as (file, reader):
            if (element := file.get(entry)) is None:
                return None
            if element.attrs.get("encoding-type") in ("csr_matrix", "csc_matrix"):
                element = reader.sparse_dataset(element)
            elif hasattr(element, "keys"):
                element = reader.read_elem(element)
            return picked(element, rows, columns)

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        reader, h5py = require("anndata.io", "anndata"), require("h5py", "anndata")
        with reading(self.name), h5py.File(self.source, "r") as file:
            try:
                yield file, reader
            except KeyError as error:
                raise ValueError(f"a part of it is missing ({error})") from error


def picked(element: Any, rows: Chosen, columns: Chosen) -> Array | None:
    """Some rows and columns of a matrix in memory or on disk. A sparse one stays sparse."""
    if element is None:
        return None
    if hasattr(element, "to_memory"):
        return _sparse_from_disk(element, rows, columns)
    if type(element).__module__.startswith("h5py") or isinstance(element, np.memmap):
        return _dense_from_disk(element, rows, columns)
    if is_sparse(element):
        element = sparse.csr_array(element)
    elif isinstance(element, np.ndarray) or hasattr(element, "iloc"):
        # anndata's views are subclasses that write through to the object.
        element = element if isinstance(element, np.ma.MaskedArray) else np.asarray(element)
    return _indexed(element, rows, columns)


def _indexed(matrix: Array, rows: Chosen, columns: Chosen) -> Array:
    matrix = matrix if rows is None else matrix[rows]
    return matrix if columns is None else matrix[:, columns]


def _blocks(element: Any, places: np.ndarray, step: int, axis: int = 0) -> Iterator[Array]:
    """The ascending `places`, read as stretches: HDF5 is slow to pick single ones."""
    for block in slices(element.shape[axis], max(step, 1)):
        first, last = np.searchsorted(places, [block.start, block.stop])
        if len(own := places[first:last]):
            before = (slice(None),) * axis
            stretch = element[(*before, slice(int(own[0]), int(own[-1]) + 1))]
            is_whole = stretch.shape[axis] == len(own)
            yield stretch if is_whole else stretch[(*before, own - own[0])]


def _ascending(chosen: Chosen, count: int) -> tuple[np.ndarray, Chosen]:
    """The distinct positions in order, and how to put them back if they were not."""
    if chosen is None:
        return np.arange(count), None
    places, back = np.unique(chosen, return_inverse=True)
    return places, None if np.array_equal(places, chosen) else back


def _dense_from_disk(element: Any, rows: Chosen, columns: Chosen) -> np.ndarray:
    places, back = _ascending(rows, element.shape[0])
    step = _BLOCK_VALUES // max(int(np.prod(element.shape[1:])), 1)
    blocks = (_indexed(block, None, columns) for block in _blocks(element, places, step))
    shape = (len(places), *(element.shape[1:] if columns is None else columns.shape))
    return _indexed(stored("The matrix", blocks, shape, element.dtype), back, None)


def _sparse_from_disk(element: Any, rows: Chosen, columns: Chosen) -> Array:
    chosen, count = [rows, columns], element.group["data"].size
    shape = [n if own is None else len(own) for own, n in zip(chosen, element.shape, strict=True)]
    share = np.prod(shape, dtype=float) / max(np.prod(element.shape, dtype=float), 1)
    remedy = "Test an embedding with use_rep=, or fewer cells or genes."
    require_memory(2 * share * count * (element.dtype.itemsize + 4), "The matrix", remedy)
    if not all(shape):
        return sparse.csr_array(tuple(shape), dtype=element.dtype)
    if rows is None and columns is None:
        return sparse.csr_array(element.to_memory())
    axis = int(element.format == "csc")
    places, back = _ascending(chosen[axis], element.shape[axis])
    chosen[axis], step = None, _BLOCK_VALUES * element.shape[axis] // max(count, 1)
    blocks = [_indexed(block, *chosen) for block in _blocks(element, places, step, axis)]
    matrix = sparse.csr_array((sparse.hstack if axis else sparse.vstack)(blocks))
    return _indexed(matrix, *((None, back) if axis else (back, None)))
