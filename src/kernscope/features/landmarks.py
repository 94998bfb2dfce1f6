"""The pooled data's geometry, as seen from a few hundred of its rows."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from kernscope._runtime.arrays import Array
from kernscope.engine.kernel_sums import as_float32
from kernscope.engine.runner import Runner, Task
from kernscope.features.axes import Axes
from kernscope.inputs.blind import Blind
from kernscope.kernels.bandwidth import positive_median
from kernscope.kernels.euclidean import Located, Space, squared_distances
from kernscope.kernels.ladder import choose_rungs

MOST_LANDMARKS = 256
_NARROW = 128
"""Up to this many columns, rows serve as their own linear coordinates."""
_LEAST_EXPONENT = np.float32(-40)


def row_values(data: Blind) -> int:
    """How many numbers a row holds."""
    return data.pooled.width if isinstance(data.rows(1), np.ndarray) else 256


def fit_rows(data: Blind) -> Array:
    """The rows that features are fitted to: enough to estimate each landmark's component."""
    return data.rows(int(np.clip(2**24 // row_values(data), 512, 2048)))


class Landmarks:
    def __init__(self, data: Blind, single: bool) -> None:
        rows = fit_rows(data)
        # Products with sparse rows cost several times more.
        most = MOST_LANDMARKS // 2 if sparse.issparse(rows) else MOST_LANDMARKS
        count = min(rows.shape[0], most, max(rows.shape[0] // 2, 48))
        space = Space.fit(data)
        located = space.locate(rows)
        squares = as_float32(squared_distances(located, located[:count]))
        median = positive_median(squares[-256:])
        self.per_median = np.float32(1 / median)
        scaled = np.minimum(squares * self.per_median, np.float32(1e30))
        self.rungs = choose_rungs(scaled, space.unit * median**0.5, data.pooled.size)
        self.space = space.resolving(self.rungs.bandwidths.min(), single)
        self.points = self.space.locate(rows[:count])
        self.dimension = _dimension(squares[-256:])
        """A rough intrinsic dimension."""
        # The fewer the dimensions, the finer a kernel must be to have many components.
        self._rate = self.per_median * np.float32(min(2 ** (1 + 6 / self.dimension), 16))
        self.is_narrow = not space.is_sparse and len(space.centre) <= _NARROW
        self.axes = Axes.fit(self.linear(located, squares), 32)
        self._seen: tuple[Located, np.ndarray] | None = (located, squares)

    @property
    def thinness(self) -> float:
        """From 0 for rows that fill their columns to 1 for rows near a manifold of far fewer."""
        if self.space.is_sparse:
            return 0.0
        # The estimate falls short in many dimensions, which the power makes up for.
        spare = len(self.space.centre) / self.dimension**1.5
        return float(np.clip(np.log2(spare / 2) / 3, 0, 1))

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

    def coordinates(self, located: Located, squares: np.ndarray) -> np.ndarray:
        """At most 32 float64 coordinates that keep most of the distances."""
        features = self.linear(located, squares)
        if self.is_narrow and features.shape[1] <= 32:
            return features.astype(np.float64)
        # Products with the landmarks square each component's size; a root restores it.
        return self.axes.project(features) * self.axes.deviations ** (1 if self.is_narrow else 0.5)

    def coordinates_of(self, rows: Array) -> np.ndarray:
        if self.is_narrow:
            return self.coordinates(self.space.locate(rows), np.empty(0))
        return self.coordinates(*self.see(rows))

    def many_coordinates(self, data: Blind, most: int, runner: Runner) -> np.ndarray:
        """The coordinates of as many of the blind rows as fit in a bounded memory."""
        rows = data.rows(int(np.clip(2**24 // row_values(data), 8192, most)))
        blocks = (rows[start : start + 2048] for start in range(0, rows.shape[0], 2048))
        return np.concatenate(runner.keep([Task(self.coordinates_of, block) for block in blocks]))

    def similarities(self, squares: np.ndarray) -> np.ndarray:
        """Gaussian similarities to the landmarks.

        A landmark is no nearer to itself than its nearest neighbour is, or it would stand out.
        """
        beyond = np.maximum(squares, _without_zeros(squares).min(axis=1, keepdims=True))
        with np.errstate(over="ignore"):
            beyond *= -self._rate
        return _decay(beyond)

    def wide_similarities(self, squares: np.ndarray) -> np.ndarray:
        """At twice the median distance, where a few landmarks are enough."""
        return _decay(squares[:, :64] * (self.per_median / -8))


def neighbour_similarities(squares: np.ndarray) -> np.ndarray:
    """Unit vectors of similarities to the landmarks, each at its own row's bandwidth."""
    nearest, farthest, _ = _neighbourhood(squares)
    beyond = np.maximum(squares, nearest)
    beyond -= nearest
    with np.errstate(over="ignore"):
        beyond *= -1.5 / np.maximum(farthest - nearest, 1e-3 * nearest + np.float32(1e-20))
    local = _decay(beyond)
    local *= 1 / np.sqrt(np.einsum("ij,ij->i", local, local))[:, None]
    return local


def _without_zeros(squares: np.ndarray) -> np.ndarray:
    """A copy in which a row's zeros take its largest value."""
    return np.where(squares > 0, squares, squares.max(axis=1, keepdims=True))


def _neighbourhood(squares: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Columns of each row's least positive distance and of the one `rank` places on, and `rank`."""
    ordered = _without_zeros(squares)
    rank = min(max(squares.shape[1] // 16, 4), squares.shape[1] - 1)
    ordered.partition(rank, axis=1)
    return ordered[:, : rank + 1].min(axis=1, keepdims=True), ordered[:, rank, None], rank


def _dimension(squares: np.ndarray) -> float:
    """In d dimensions, log(distance k + 1 / distance 1) has mean (1 + 1/2 + ... + 1/k) / d."""
    nearest, farthest, rank = _neighbourhood(squares)
    growth = np.log(farthest + np.float32(1e-30)) - np.log(nearest + np.float32(1e-30))
    return float(max(2 * np.sum(1 / np.arange(1, rank + 1)) / (growth.mean() + 1e-3), 1))


def _decay(exponents: np.ndarray) -> np.ndarray:
    return np.exp(np.maximum(exponents, _LEAST_EXPONENT, out=exponents), out=exponents)
