"""Kernels on time series of any lengths and any number of channels."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from kernscope._runtime.arrays import Array
from kernscope._runtime.randomness import Stream
from kernscope.errors import InputError, require_count, require_positive
from kernscope.inputs.blind import Blind
from kernscope.inputs.pooled import Kind
from kernscope.kernels.alignment import align_all, align_pairs, cells, lengths_of
from kernscope.kernels.bandwidth import positive_median
from kernscope.kernels.base import Bound, Kernel, Points, Use

_MEDIAN_SERIES = 64
_MEDIAN_STEPS = 4096


@dataclass(frozen=True)
class _Aligning(Kernel):
    bandwidth: float | str = "median"
    band: int | None = None
    """How many steps an alignment may stray from the diagonal, beyond the difference in length."""
    takes: ClassVar[Kind] = "series"

    def __post_init__(self) -> None:
        if not isinstance(self.bandwidth, str):
            require_positive("bandwidth", self.bandwidth)
        elif self.bandwidth != "median":
            raise InputError(
                f'{type(self).__name__} takes a number or "median" as its bandwidth, '
                f"not {self.bandwidth!r}."
            )
        if self.band is not None:
            require_count("band", self.band, 0)


@dataclass(frozen=True)
class DTW(_Aligning):
    """exp(-d^2 / (2 bandwidth^2)), where d^2 is the least sum of squared distances along an
    alignment of the two series. "median" is the median d. Not positive definite.
    """

    @property
    def positive_definite(self) -> bool:
        return False

    def bind(self, data: Blind, use: Use) -> Bound:
        bandwidth = self.bandwidth
        if isinstance(bandwidth, str):
            series = data.rows(_MEDIAN_SERIES)
            squares = align_all(series, None, self.band)[np.triu_indices(len(series), 1)]
            bandwidth = _median(np.sqrt(squares))
        return _BoundDTW(replace(self, bandwidth=bandwidth), data)


@dataclass(frozen=True)
class GlobalAlignment(_Aligning):
    """Cuturi's kernel, normalised so that k(a, a) = 1: the sum over all alignments of the product
    of g / (2 - g) along each, where g is the Gaussian kernel between two aligned steps.

    "median" is the median distance between steps, times the root of the median length.
    """

    @property
    def positive_definite(self) -> bool:
        return self.band is None  # the proof needs every alignment

    def bind(self, data: Blind, use: Use) -> Bound:
        bandwidth = self.bandwidth
        if isinstance(bandwidth, str):
            series = data.rows(_MEDIAN_SERIES)
            steps = np.concatenate(list(series))
            a, b = steps[data.rng(Stream.BANDWIDTH).integers(len(steps), size=(2, _MEDIAN_STEPS))]
            length = float(np.median(lengths_of(series)))
            bandwidth = _median(np.hypot.reduce(np.abs(a - b), axis=1)) * length**0.5
        return _BoundAlignment(replace(self, bandwidth=bandwidth), data)


def _median(distances: np.ndarray) -> float:
    median = positive_median(distances)
    if median == np.inf:
        raise InputError("The distances between these series overflow. Rescale their values.")
    return median


class _BoundAligning(Bound):
    _CELL_COST: ClassVar[float]

    def __init__(self, kernel: _Aligning, data: Blind) -> None:
        self.kernel, self._band, self._bandwidth = kernel, kernel.band, float(kernel.bandwidth)
        series = data.rows(1024)
        cell_cost = self._CELL_COST + 0.15 * series[0].shape[1]
        self.cost = 50 + cell_cost * cells(lengths_of(series), kernel.band)


class _BoundDTW(_BoundAligning):
    _CELL_COST = 0.2

    def prepare(self, rows: Array) -> Points:
        return rows

    def block(self, a: Points, b: Points) -> Array:
        squares = align_all(a, None if a is b else b, self._band)
        return np.exp(squares / self._bandwidth / (-2 * self._bandwidth))


class _BoundAlignment(_BoundAligning):
    _CELL_COST = 1.5

    def prepare(self, rows: Array) -> Points:
        points = np.empty(len(rows), [("series", object), ("log_norm", float)])
        each = np.arange(len(rows))
        points["series"] = rows
        points["log_norm"] = align_pairs(rows, each, each, self._band, self._bandwidth) / 2
        return points

    def block(self, a: Points, b: Points) -> Array:
        logs = align_all(a["series"], None if a is b else b["series"], self._band, self._bandwidth)
        return np.exp2(logs - np.add.outer(a["log_norm"], b["log_norm"]))
