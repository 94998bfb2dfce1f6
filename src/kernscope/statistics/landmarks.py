"""The pooled data's geometry, as seen from a few hundred of its rows."""

from __future__ import annotations

import numpy as np

from kernscope._runtime.arrays import Array
from kernscope.engine.pairs import as_float32
from kernscope.inputs.blind import Blind
from kernscope.kernels.bandwidth import positive_median
from kernscope.kernels.euclidean import Located, Space, squared_distances
from kernscope.kernels.ladder import choose_rungs

MOST_LANDMARKS = 256
_NARROW = 128
"""Up to this many columns, rows serve as their own linear coordinates."""
_LEAST_EXPONENT = np.float32(-40)


def landmark_count(rows: int) -> int:
    return min(rows, MOST_LANDMARKS, max(rows // 2, 48))


def fit_rows(data: Blind) -> Array:
    """The rows that features are fitted to: enough to estimate each landmark's component."""
    return data.rows(int(np.clip(2**23 * 4 // (data.pooled.width + 1), 512, 2048)))


class Landmarks:
    def __init__(self, data: Blind, single: bool) -> None:
        rows = fit_rows(data)
        count = landmark_count(rows.shape[0])
        space = Space.fit(data)
        located = space.locate(rows)
        squares = as_float32(squared_distances(located, located[:count]))
        median = positive_median(squares[-256:])
        self.per_median = np.float32(1 / median)
        scaled = np.minimum(squares * self.per_median, np.float32(1e30))
        self.rungs = choose_rungs(scaled, space.unit * median**0.5, data.pooled.size)
        self.space = space.resolving(self.rungs.bandwidths.min(), single)
        self.points = self.space.locate(rows[:count])
        self.is_narrow = space.centre is not None and len(space.centre) <= _NARROW
        self._seen: tuple[Located, np.ndarray] | None = (located, squares)

    def fitted_rows(self) -> tuple[Located, np.ndarray]:
        """What `see` gives for the fitted rows, handed over once and then forgotten."""
        seen, self._seen = self._seen, None
        assert seen is not None
        return seen

    def see(self, rows: Array) -> tuple[Located, np.ndarray]:
        """The rows in this space, and their float32 squared distances to the landmarks."""
        located = self.space.locate(rows)
        return located, as_float32(squared_distances(located, self.points))

    def linear(self, located: Located, squares: np.ndarray) -> np.ndarray:
        """Features that are linear in the row: its coordinates, or products with the landmarks."""
        if self.is_narrow:
            return located.coordinates
        return squares[:, :_NARROW] - squares[:, :_NARROW].mean(axis=1, keepdims=True)

    def similarities(self, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Gaussian similarities to the landmarks: at one bandwidth for all, and at each row's own.

        A landmark is no nearer to itself than its nearest neighbour is, or it would stand out.
        """
        ordered = np.where(squares > 0, squares, squares.max(axis=1, keepdims=True))
        rank = min(max(squares.shape[1] // 16, 4), squares.shape[1] - 1)
        ordered.partition(rank, axis=1)
        nearest = ordered[:, : rank + 1].min(axis=1, keepdims=True)
        reach = np.maximum(ordered[:, rank, None] - nearest, 1e-3 * nearest + np.float32(1e-20))
        beyond = np.maximum(squares, nearest, out=ordered)
        with np.errstate(over="ignore"):
            fixed = _decay(beyond * (-4 * self.per_median))
            beyond -= nearest
            beyond *= -1.5 / reach
        local = _decay(beyond)
        local *= 1 / np.sqrt(np.einsum("ij,ij->i", local, local))[:, None]
        return fixed, local


def _decay(exponents: np.ndarray) -> np.ndarray:
    return np.exp(np.maximum(exponents, _LEAST_EXPONENT, out=exponents), out=exponents)
