"""Euclidean distances from matrix products, kept accurate under offsets, outliers and ties."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from kernscope._runtime.arrays import Array, cast, is_tensor, like, namespace, to_dense
from kernscope._runtime.jit import jit
from kernscope.inputs.blind import Blind

_CENTRE_ROWS = 63
_FLOAT32_RANGE = 4096.0
"""In float32, the data may span this many times the finest scale that is looked at."""
_FAINT = {4: 2.0**-11, 8: 2.0**-16}
"""By item size: below this share of the squared norms, a product has lost too many digits."""


@dataclass(frozen=True)
class Located:
    """Rows in a `Space`, with their squared norms."""

    coordinates: Array
    norms: Array

    def __getitem__(self, rows: Any) -> Located:
        return Located(self.coordinates[rows], self.norms[rows])

    def __len__(self) -> int:
        return len(self.norms)


@dataclass(frozen=True)
class Space:
    """Coordinates about a central point, in multiples of `unit`. Sparse rows are not centred."""

    centre: np.ndarray | None
    unit: float
    spread: float
    """A typical row's distance from the centre, in the data's units."""
    radius: float
    """No pooled row lies farther from the centre."""
    cost: float
    """Rough nanoseconds for one inner product in float64."""
    dtype: type[np.floating] = np.float64

    @classmethod
    def fit(cls, data: Blind) -> Space:
        rows = data.rows(_CENTRE_ROWS)
        low, high = data.pooled.low, data.pooled.high
        assert low is not None
        assert high is not None
        if sparse.issparse(rows):
            centre, cost = None, 3 + rows.nnz / rows.shape[0] / 4
            extent = np.maximum(high, -low)
        else:
            centre = np.sort(rows, axis=0)[len(rows) // 2].astype(np.float64)
            extent, cost = np.maximum(high - centre, centre - low), rows.shape[1] / 24
        # Dividing first keeps the squares of very large or very small data in range.
        widest = float(extent.max(initial=0)) or 1.0
        radius = widest * float(np.linalg.norm(extent / widest))
        norms = np.sort(cls(centre, widest, 0, 0, 0).locate(rows).norms)
        norms = norms[norms > 0]
        spread = widest * float(np.sqrt(norms[len(norms) // 2])) if len(norms) else widest
        return cls(centre, spread, spread, radius, cost)

    def resolving(self, finest: float, single: bool) -> Space:
        """This space in float32, if that is wanted and still resolves distances of `finest`."""
        if single and self.radius < _FLOAT32_RANGE * finest:
            return replace(self, dtype=np.float32, cost=self.cost / 2)
        return self

    def locate(self, rows: Array) -> Located:
        if self.centre is None and not is_tensor(rows):
            moved = cast(sparse.csr_array(rows, dtype=np.float64) / self.unit, self.dtype)
            return Located(moved, np.asarray(moved.multiply(moved).sum(axis=1)).ravel())
        if self.centre is None:
            moved = cast(rows, np.float64) / self.unit
        else:
            moved = (rows if is_tensor(rows) else to_dense(rows)) - like(self.centre, rows)
            moved *= 1 / self.unit
        moved = cast(moved, self.dtype)
        if not is_tensor(moved):
            moved = np.ascontiguousarray(moved)
        return Located(moved, namespace(moved).einsum("ij,ij->i", moved, moved))


def inner_products(a: Array, b: Array) -> Array:
    if not sparse.issparse(b):
        return a @ b.T
    filled, places = np.unique(b.indices, return_inverse=True)
    if len(filled) > 16 * a.shape[0] or a.nnz > 64 * a.shape[0]:
        return (a @ b.T).toarray(order="C")
    # Short rows that share common columns: a dense right side lets the product vectorise.
    narrow = sparse.csr_array((b.data, places, b.indptr), (b.shape[0], len(filled)))
    return a[:, filled] @ narrow.T.toarray(order="C")


def squared_distances(a: Located, b: Located) -> Array:
    """A new matrix of squared distances, exactly zero between equal rows."""
    tile = inner_products(a.coordinates, b.coordinates)
    if isinstance(a.coordinates, np.ndarray):
        faint = tile.dtype.type(_FAINT[tile.itemsize])
        _to_distances(tile, a.coordinates, b.coordinates, a.norms, b.norms, faint)
        return tile
    norms = a.norms[:, None] + b.norms
    tile *= -2
    tile += norms
    norms *= 16 * namespace(tile).finfo(tile.dtype).eps
    tile *= tile > norms
    return abs(tile)


@jit
def _to_distances(
    tile: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    a_norms: np.ndarray,
    b_norms: np.ndarray,
    faint: np.floating,
) -> None:
    """Turn inner products into squared distances, and redo the closest pairs by differences."""
    for i in range(tile.shape[0]):
        row, own = tile[i], a_norms[i]
        close = np.int32(0)
        for j in range(len(row)):
            norms = own + b_norms[j]
            row[j] = norms - (row[j] + row[j])
            close = np.int32(close + np.int32(row[j] < faint * norms))
        j = 0
        while close and j < len(row):
            if row[j] < faint * (own + b_norms[j]):
                total = faint - faint
                for k in range(a.shape[1]):
                    step = a[i, k] - b[j, k]
                    total += step * step
                row[j] = total
                close -= 1
            j += 1
