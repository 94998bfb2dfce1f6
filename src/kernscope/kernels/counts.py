"""Kernels that are inner products of counts: of words, substrings or a graph's neighbourhoods."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kernscope._runtime.arrays import Array, Sparse
from kernscope.inputs.blind import Blind
from kernscope.inputs.pooled import Pooled
from kernscope.kernels.base import Bound, Kernel, Use


class Counts(NamedTuple):
    """A CSR matrix, and the key that each column counts. Keys are sorted, so no row comes first.

    A row with nothing to count has one of the key "" or 0, so that it too can be normalised.
    """

    keys: np.ndarray
    matrix: Sparse

    def over(self, keys: np.ndarray) -> Sparse:
        """The matrix with a column for each of these sorted keys, and for no other."""
        places = np.minimum(np.searchsorted(keys, self.keys), len(keys) - 1)
        known = np.flatnonzero(keys[places] == self.keys)
        kept = self.matrix[:, known]
        return sparse.csr_array(
            (kept.data, places[known][kept.indices], kept.indptr), (kept.shape[0], len(keys))
        )


def scale_rows(matrix: Sparse, factors: np.ndarray) -> Sparse:
    values = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def unit_rows(matrix: Sparse) -> Sparse:
    squares = matrix.power(2).sum(axis=1)
    return scale_rows(matrix, 1 / np.sqrt(np.where(squares > 0, squares, 1)))


def row_frequencies(matrix: Sparse) -> np.ndarray:
    """How many rows use each column."""
    counts = np.zeros(matrix.shape[1], np.intp)
    np.add.at(counts, matrix.indices, 1)  # `bincount` would copy the indices, twice as wide
    return counts


class Counting(Kernel):
    normalize: bool

    @abstractmethod
    def counts(self, rows: np.ndarray) -> Counts: ...

    def bind(self, data: Blind, use: Use) -> Bound:
        return _CountingBound(self, data.pooled)


class _CountingBound(Bound[Sparse]):
    """Has a column for each key of the pooled rows.

    A new row is normalised before it loses its other keys, so it is exact against pooled rows.
    """

    kernel: Counting
    linear = True

    def __init__(self, kernel: Counting, pooled: Pooled) -> None:
        self.kernel = kernel
        self._keys, self._points = self._features(np.concatenate(pooled.parts))
        shares = row_frequencies(self._points) / pooled.size
        self.cost = 8 + 2 * float(shares @ shares)  # two rows share this many keys on average

    def _features(self, rows: np.ndarray) -> Counts:
        keys, matrix = self.kernel.counts(rows)
        if self.kernel.normalize:
            return Counts(keys, unit_rows(matrix))
        if not keys[0]:
            matrix.data[matrix.indices == 0] = 0
        return Counts(keys, matrix)

    def prepare(self, rows: Array) -> Sparse:
        return self._features(rows).over(self._keys)

    def pooled_points(self, pooled: Pooled, rows: np.ndarray) -> Sparse:
        return self._points[rows]

    def block(self, a: Sparse, b: Sparse) -> Array:
        return (a @ b.T).toarray()
