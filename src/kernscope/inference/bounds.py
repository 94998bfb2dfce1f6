"""Estimates of how far apart two distributions lie, with one-sided tests and limits.

A distance is never negative, so chance alone makes the plain estimate too large. Each kind here has
a second estimate that is free of that, and its lower limit comes from the second.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from scipy import special

_DOUBT = 2.0
"""The noise is seldom more than this many times its mean square."""


class Bounded(Protocol):
    @property
    def estimate(self) -> float: ...

    def above(self, size: float) -> float:
        """The p-value for the truth being at most `size`."""

    def low(self, tail: float) -> float:
        """The size at which that p-value is `tail`; 0 if there is none."""

    def high(self, tail: float) -> float:
        """The upper limit, which falls short of the truth with that chance."""


@dataclass(frozen=True)
class Gap:
    """A sum of absolute differences between two samples' means. The defaults say nothing."""

    estimate: float = math.nan
    held_out: float = 0.0
    """With each row's signs taken from the other rows, and so too small if anything."""
    variance: float = math.inf
    shared: float = 0.0
    of_unit: float = 0.0
    """The unit is estimated too. At a true size s, the variance is greater by
    2 s `shared` + s^2 `of_unit`, as in Fieller's interval for a ratio."""
    freedom: float = 1.0
    most: float = math.inf

    def above(self, size: float) -> float:
        return float(special.stdtr(self.freedom, (size - self.held_out) / self._error(size)))

    def low(self, tail: float) -> float:
        square = special.stdtrit(self.freedom, tail) ** 2
        if (room := max(self.held_out, 0) ** 2 - square * self.variance) <= 0:
            return 0.0
        middle = self.held_out + square * self.shared
        root = room / (middle + math.sqrt(max(middle**2 - (1 - square * self.of_unit) * room, 0)))
        return min(float(root), self.estimate)

    def high(self, tail: float) -> float:
        if self.variance == math.inf:
            return self.most
        reach = -special.stdtrit(self.freedom, tail) * self._error(self.estimate)
        return min(self.estimate + float(reach), self.most)

    def _error(self, size: float) -> float:
        return math.sqrt(self.variance + size * (2 * self.shared + size * self.of_unit))


@dataclass(frozen=True)
class Norm:
    """The length of a difference in mean features, such as the MMD.

    Its unbiased square is about a multiple of a noncentral chi-squared variable, whose root, after
    a shift, is nearly normal (Sankaran's approximation).
    """

    square: float
    along: float = math.inf
    """The variance of the difference in its own direction."""
    widest: float = math.inf
    """The same in the least favourable direction that the true one may have."""
    across: float = 0.0
    """The sum of the squares of its variances in all directions."""
    freedom: float = 1.0

    @classmethod
    def of(cls, square: float, gram: np.ndarray, toward: np.ndarray, freedom: float) -> Self:
        """From each independent set's part in the error: the parts' products with one another, and
        with the difference at unit length.
        """
        widest = max(float(np.linalg.eigvalsh(gram)[-1]), 1e-300)
        across = float(np.vdot(gram, gram) - gram.diagonal() @ gram.diagonal())
        least = across / max(float(gram.trace()), widest)  # that of a direction that is only noise
        along = float(np.clip(toward @ toward, max(least, 1e-12 * widest), widest))
        # The further the difference stands out from its noise, the better its direction is known.
        noise = _DOUBT * max(float(gram.trace()), widest)
        turn = (noise / (max(square, 0) + noise)) ** 0.5
        widest = (along**0.5 + turn * (widest**0.5 - along**0.5)) ** 2
        return cls(square, along, widest, across, freedom)

    @property
    def estimate(self) -> float:
        return math.sqrt(max(self.square, 0))

    def above(self, size: float) -> float:
        if self.along == math.inf:
            return 1.0
        root, shift = self._root(self.along)
        return float(special.stdtr(self.freedom, math.sqrt(size**2 / self.along + shift) - root))

    def low(self, tail: float) -> float:
        return min(self._limit(self.along, tail), self.estimate) if self.along < math.inf else 0.0

    def high(self, tail: float) -> float:
        if self.widest == math.inf:
            return math.inf
        return max(self._limit(self.widest, 1 - tail), self.estimate)

    def _root(self, variance: float) -> tuple[float, float]:
        """In standard errors: the nearly normal root, and the shift in its mean's square."""
        shift = max(self.across / variance / variance - 1, 0) / 2
        return math.sqrt(max(self.square / variance + shift + 1, shift)), shift

    def _limit(self, variance: float, quantile: float) -> float:
        root, shift = self._root(variance)
        root = max(root + float(special.stdtrit(self.freedom, quantile)), 0)
        return math.sqrt(max(root**2 - shift, 0) * variance)
