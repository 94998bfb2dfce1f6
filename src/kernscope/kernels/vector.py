"""Vector kernels that are not a profile of the scaled Euclidean distance."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from kernscope._runtime.arrays import Array, cast, is_sparse, is_tensor, namespace
from kernscope._runtime.jit import jit
from kernscope.errors import InputError, require_count, require_positive
from kernscope.inputs.blind import Blind
from kernscope.kernels.bandwidth import Bandwidth, apply_rule, check_bandwidth, median_distance
from kernscope.kernels.base import Bound, Direct, Kernel, Several, Use
from kernscope.kernels.euclidean import Space, inner_products, squared_distances

_FINEST = 1 / 8  # Energy has no bandwidth, so float32 must resolve this share of the spread


@dataclass(frozen=True)
class Linear(Kernel):
    """a.b"""

    def bind(self, data: Blind, use: Use) -> Bound:
        space = replace(Space.fit(data), unit=1.0)
        return _LinearBound(self, space if use.centred else _uncentred(space))


def _uncentred(space: Space) -> Space:
    return replace(space, centre=np.zeros_like(space.centre))


class _LinearBound(Bound[Array]):
    linear = portable = True

    def __init__(self, kernel: Kernel, space: Space) -> None:
        self.kernel, self.space, self.cost = kernel, space, 1 + space.cost

    def prepare(self, rows: Array) -> Array:
        return self.space.locate(rows).coordinates

    def block(self, a: Array, b: Array) -> Array:
        return inner_products(a, b)


@dataclass(frozen=True)
class Polynomial(Direct):
    """(a.b + offset)^degree"""

    degree: int = 2
    offset: float = 1.0

    def __post_init__(self) -> None:
        require_count("degree", self.degree)
        if not isinstance(self.offset, Real) or not np.isfinite(self.offset):
            raise InputError(f"offset must be a finite number, not {self.offset!r}.")

    @property
    def positive_definite(self) -> bool:
        return self.offset >= 0

    def formula(self, a: Array, b: Array) -> Array:
        base = power = inner_products(a, b) + self.offset
        for _ in range(self.degree - 1):  # pow is many times slower on negative numbers
            power = power * base
        return power


@dataclass(frozen=True)
class ExponentialDot(Direct):
    """exp(scale a.b)"""

    scale: float = 1.0

    def __post_init__(self) -> None:
        require_positive("scale", self.scale)

    def formula(self, a: Array, b: Array) -> Array:
        return namespace(a).exp(inner_products(a, b) * self.scale)


@dataclass(frozen=True)
class Delta(Direct):
    """1 if a = b"""

    def formula(self, a: Array, b: Array) -> Array:
        return cast(_manhattan(a, b) == 0, np.float64)


@dataclass(frozen=True)
class Laplace(Direct):
    """exp(-L1 distance / bandwidth); the median rule takes the median L1 distance"""

    bandwidth: Bandwidth = "median"

    def __post_init__(self) -> None:
        check_bandwidth(self.bandwidth)

    def with_bandwidth(self, bandwidth: Bandwidth) -> "Laplace":
        return Laplace(bandwidth)

    def formula(self, a: Array, b: Array) -> Array:
        return namespace(a).exp(_manhattan(a, b) * (-1 / float(self.bandwidth)))

    def bind(self, data: Blind, use: Use) -> Bound:
        if not isinstance(self.bandwidth, str):
            return super().bind(data, use)
        median = median_distance(data, lambda rows: _manhattan(*[cast(rows, np.float64)] * 2))
        return Laplace(apply_rule(self.bandwidth, data, median)).bind(data, use)


def _manhattan(a: Array, b: Array) -> Array:
    if is_tensor(a):
        return namespace(a).cdist(a, b, p=1)
    if is_sparse(a) and is_sparse(b):
        # Only the columns in use get a place, since there may be billions.
        used, places = np.unique(np.concatenate([a.indices, b.indices]), return_inverse=True)
        first, second = (a.indptr, places[: a.nnz], a.data), (b.indptr, places[a.nnz :], b.data)
        return _half_gaps(first, second, len(used)) + _half_gaps(second, first, len(used)).T
    distances = np.zeros((len(a), len(b)))
    _add_absolute_differences(np.ascontiguousarray(a), np.ascontiguousarray(b.T), distances)
    return distances


@jit
def _half_gaps(a: tuple[np.ndarray, ...], b: tuple[np.ndarray, ...], width: int) -> np.ndarray:
    """Sums of |a - b| for CSR rows, over the columns that b fills. Those that both fill count
    half, as the call with a and b swapped has them too.
    """
    (a_starts, a_columns, a_values), (b_starts, b_columns, b_values) = a, b
    out, row = np.zeros((len(a_starts) - 1, len(b_starts) - 1)), np.zeros(width)
    for i in range(out.shape[0]):
        for k in range(a_starts[i], a_starts[i + 1]):  # fancy indexing takes seconds to compile
            row[a_columns[k]] = a_values[k]
        for j in range(out.shape[1]):
            total = 0.0
            for k in range(b_starts[j], b_starts[j + 1]):
                own, other = row[b_columns[k]], b_values[k]
                total += abs(own - other) * (other != 0) * (1 - (own != 0) / 2)
            out[i, j] = total
        for k in range(a_starts[i], a_starts[i + 1]):
            row[a_columns[k]] = 0
    return out


@jit
def _add_absolute_differences(a: np.ndarray, b_columns: np.ndarray, out: np.ndarray) -> None:
    for first in range(0, a.shape[1], 32):  # these columns stay in the cache for all of a
        for i in range(len(a)):
            row = out[i]
            for k in range(first, min(first + 32, a.shape[1])):
                value, column = a[i, k], b_columns[k]
                for j in range(len(row)):
                    row[j] += abs(value - column[j])


@dataclass(frozen=True)
class Energy(Kernel):
    """(|a| + |b| - |a - b|) / 2, whose MMD^2 is half the energy distance"""

    def bind(self, data: Blind, use: Use) -> Bound:
        space = Space.fit(data)
        return _EnergyBound(self, space.resolving(_FINEST * space.spread, use.single), use.centred)


class _EnergyBound(Bound[Several]):
    portable = True

    def __init__(self, kernel: Kernel, space: Space, centred: bool) -> None:
        self.kernel, self.space, self.centred = kernel, space, centred
        self.dtype, self.cost = space.dtype, 1 + space.cost

    def prepare(self, rows: Array) -> Several:
        if self.centred:
            return Several((self.space.locate(rows),))
        norms = _uncentred(self.space).locate(rows).norms
        return Several((self.space.locate(rows), namespace(norms).sqrt(norms)))

    def block(self, a: Several, b: Several) -> Array:
        squares = squared_distances(a.parts[0], b.parts[0])
        values = namespace(squares).sqrt(squares)
        if not self.centred:
            values -= a.parts[1][:, None] + b.parts[1]
        return values * (-self.space.unit / 2)
