"""The pooled data's geometry, as seen from a few hundred of its rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kernscope._runtime.arrays import Array, is_sparse
from kernscope._runtime.jit import jit
from kernscope.engine.kernel_sums import as_float32
from kernscope.inputs.blind import Blind
from kernscope.kernels.bandwidth import positive_median
from kernscope.kernels.euclidean import Located, Space, squared_distances
from kernscope.kernels.ladder import Rungs, choose_rungs

MOST_LANDMARKS, _WIDE_LANDMARKS = 256, 64
"""Each costs a distance for every row, and a wide kernel needs few."""
_LEAST_LANDMARKS = 48
"""Otherwise half the rows are landmarks, so that the others show where new rows would lie."""
_MEASURING_ROWS = 256
"""The last fitted rows give the median distance and the dimension."""
# The next four shape the local features. Like all that is fitted blind, they affect only power.
_LANDMARKS_TO_A_NEIGHBOUR, _LEAST_NEIGHBOURS = 16, 4
_NEIGHBOUR_DECAY = 1.5
"""A row's own kernel falls to exp(-1.5) at the edge of its neighbourhood."""
_FINEST_RATE = 16
_LEAST_EXPONENT = np.float32(-40)
"""Denormal numbers are slow."""


def row_values(data: Blind) -> int:
    """How many numbers a row holds."""
    return data.pooled.row_values if data.pooled.kind == "vectors" else 256


def fit_rows(data: Blind) -> Array:
    """The rows that features are fitted to: enough to estimate each landmark's component."""
    return data.rows(int(np.clip(2**24 // row_values(data), 512, 2048)))


def searched_rows(data: Blind) -> Array:
    """The rows in which rare patterns are sought: more, where they are narrow."""
    most = min(2**20 // row_values(data), 2**14)
    return data.rows(max(most, fit_rows(data).shape[0]))


@dataclass(frozen=True, eq=False)
class Landmarks:
    space: Space
    points: Located
    rungs: Rungs
    dimension: float
    """A rough intrinsic dimension."""

    @classmethod
    def fit(cls, data: Blind, single: bool = False) -> tuple[Self, Located, np.ndarray]:
        """The first fitted rows as landmarks, and what `see` gives for all the fitted rows."""
        rows = fit_rows(data)
        # Products with sparse rows cost several times more.
        most = MOST_LANDMARKS // 2 if is_sparse(rows) else MOST_LANDMARKS
        count = min(rows.shape[0], most, max(rows.shape[0] // 2, _LEAST_LANDMARKS))
        space = Space.fit(data)
        located = space.locate(rows)
        squares = as_float32(squared_distances(located, located[:count]))
        median = positive_median(squares[-_MEASURING_ROWS:])
        scaled = np.minimum(squares * np.float32(1 / median), np.float32(1e30))
        rungs = choose_rungs(scaled, space.unit * median**0.5, data.pooled.size)
        space = space.resolving(rungs.bandwidths.min(), single)
        dimension = _dimension(squares[-_MEASURING_ROWS:])
        return cls(space, space.locate(rows[:count]), rungs, dimension), located, squares

    @property
    def thinness(self) -> float:
        """From 0 for rows that fill their columns to 1 for rows near a manifold of far fewer: the
        log of the spare columns, from twice the dimension to 16 times.
        """
        if self.space.is_sparse:
            return 0.0
        # The estimate falls short in many dimensions, which the power makes up for.
        spare = len(self.space.centre) / self.dimension**1.5
        return float(np.clip(np.log2(spare / 2) / 3, 0, 1))

    def see(self, rows: Array) -> tuple[Located, np.ndarray]:
        """The rows in this space, and their squared distances to the landmarks."""
        located = self.space.locate(rows)
        return located, squared_distances(located, self.points)

    def local_similarities(self, squares: np.ndarray) -> np.ndarray:
        """Gaussian similarities. The fewer the dimensions, the finer a kernel must be to have many
        components: 2^(6 / dimension) makes room for about 8 times as many as the median has.

        A landmark is no nearer to itself than its nearest neighbour is, or it would stand out.
        """
        rate = self._per_median * np.float32(min(2 ** (1 + 6 / self.dimension), _FINEST_RATE))
        exponents = np.empty(squares.shape, np.float32)
        _local_exponents(np.ascontiguousarray(squares), rate, exponents)
        return np.exp(exponents, out=exponents)

    def wide_similarities(self, squares: np.ndarray) -> np.ndarray:
        """At twice the median distance, where a few landmarks are enough."""
        exponents = squares[:, :_WIDE_LANDMARKS] * (self._per_median / -8)
        return np.exp(np.maximum(exponents, _LEAST_EXPONENT))

    @property
    def _per_median(self) -> np.float32:
        return np.float32((self.space.unit / self.rungs.median) ** 2)


def rungs_of(data: Blind) -> Rungs:
    return Landmarks.fit(data)[0].rungs


def neighbour_similarities(squares: np.ndarray) -> np.ndarray:
    """Unit vectors of similarities to the landmarks, each at its own row's bandwidth.

    A landmark that equals the row is left out, or the features would tell rows that repeat.
    """
    nearest, farthest, _ = _neighbourhood(squares)
    reach = np.maximum(farthest - nearest, 1e-3 * nearest + np.float32(1e-20))  # ties have none
    local = np.empty(squares.shape, np.float32)
    _neighbour_exponents(np.ascontiguousarray(squares), nearest, _NEIGHBOUR_DECAY / reach, local)
    np.exp(local, out=local)
    local *= 1 / np.sqrt(np.einsum("ij,ij->i", local, local))[:, None]
    return local


def _neighbourhood(squares: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Each row's least positive distance, the one `rank` places on, and `rank`. Zeros count as the
    row's largest distance.
    """
    count = squares.shape[1]
    rank = min(max(count // _LANDMARKS_TO_A_NEIGHBOUR, _LEAST_NEIGHBOURS), count - 1)
    ends = np.empty((2, len(squares)), np.float32)
    _select(np.ascontiguousarray(squares).view(np.int32), rank, ends.view(np.int32))
    return ends[0], ends[1], rank


def _dimension(squares: np.ndarray) -> float:
    """In d dimensions, log(distance k + 1 / distance 1) has mean (1 + 1/2 + ... + 1/k) / d."""
    nearest, farthest, rank = _neighbourhood(squares)
    growth = np.log(farthest + np.float32(1e-30)) - np.log(nearest + np.float32(1e-30))
    return float(max(2 * np.sum(1 / np.arange(1, rank + 1)) / (growth.mean() + 1e-3), 1))


# Floats that are not negative keep their order as integers, whose extremes LLVM vectorises.


@jit
def _extremes(bits: np.ndarray) -> tuple[np.int32, np.int32]:
    """The least that is positive, or else 0, and the largest."""
    least, most = np.int32(2**31 - 1), np.int32(0)
    for j in range(len(bits)):
        least = min(least, bits[j] if bits[j] > 0 else np.int32(2**31 - 1))
        most = max(most, bits[j])
    return min(least, most), most


@jit
def _of_rank(values: np.ndarray, rank: int) -> np.int32:
    best = np.int32(0)
    for i in range(len(values)):
        below = np.int32(0)
        for j in range(len(values)):
            below = np.int32(below + (values[j] < values[i]))
        best = max(best, values[i] if below <= rank else np.int32(0))
    return best


@jit
def _select(bits: np.ndarray, rank: int, ends: np.ndarray) -> None:
    """The least of each of some groups bound the value sought, which leaves few to compare."""
    count = bits.shape[1]
    own, near = np.empty(count, np.int32), np.empty(count + 1, np.int32)
    least = np.empty(min(2 * rank, count) if rank else 1, np.int32)
    for row in range(len(bits)):
        ends[0, row], most = _extremes(bits[row])
        for j in range(count):
            own[j] = bits[row, j] if bits[row, j] > 0 else most
        least[:] = most
        for first in range(0, count, len(least)):
            group = own[first : first + len(least)]
            for j in range(len(group)):
                least[j] = min(least[j], group[j])
        bound, found = _of_rank(least, rank), np.uint64(0)
        for j in range(count):
            near[found] = own[j]
            found += np.uint64(own[j] < bound)
        ends[1, row] = _of_rank(near[:found], rank) if found > rank else bound


@jit
def _local_exponents(squares: np.ndarray, rate: np.float32, out: np.ndarray) -> None:
    for row in range(len(squares)):
        nearest = np.int32(_extremes(squares[row].view(np.int32))[0]).view(np.float32)
        for j in range(squares.shape[1]):
            out[row, j] = max(-rate * max(squares[row, j], nearest), _LEAST_EXPONENT)


@jit
def _neighbour_exponents(
    squares: np.ndarray, nearest: np.ndarray, rates: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(squares)):
        most = np.int32(_extremes(squares[row].view(np.int32))[1]).view(np.float32)
        rate, least = rates[row], nearest[row]
        for j in range(squares.shape[1]):
            square = squares[row, j] if squares[row, j] > 0 else most
            out[row, j] = max(rate * (least - square), _LEAST_EXPONENT)
