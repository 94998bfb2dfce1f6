"""What a kernel is: an immutable formula that, bound to pooled data, gives blocks of its matrix."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, TypeAlias

import numpy as np

from kernscope._runtime.arrays import Array, to_dense, to_host
from kernscope._runtime.threads import single_threaded_blas
from kernscope.inputs.blind import Blind
from kernscope.inputs.pooled import Kind, Pooled

Points: TypeAlias = Any
"""Rows made ready for `Bound.block`. They can be sliced and indexed by row, as an array can."""


@dataclass(frozen=True)
class Use:
    """What the caller will do with the blocks, which decides what a kernel may save on."""

    single: bool = False
    """float32 will do, where the kernel finds it fine enough for these data."""
    centred: bool = False
    """Terms f(a) + f(b) may be left out, since they cancel in MMD and HSIC."""


class Bound(ABC):
    """A kernel fitted to pooled data. Its methods are picklable and safe on several threads."""

    kernel: Kernel
    """The kernel with its rules resolved to numbers."""
    dtype: type[np.floating] = np.float64
    linear: bool = False
    """Whether points are a feature matrix whose inner products are the kernel."""
    cost: float = 1.0
    """Rough nanoseconds for a pair on one core: sizes the tasks and chooses the method."""
    portable: bool = False
    """Whether `prepare` and `block` also work on tensors, and so on a GPU."""
    depth: int = 1
    """How many matrices `layers` yields."""

    @abstractmethod
    def prepare(self, rows: Array) -> Points:
        """Do once for each row whatever `block` would otherwise repeat."""

    @abstractmethod
    def block(self, a: Points, b: Points) -> Array:
        """A new dense matrix of the kernel between each of `a` and each of `b`."""

    def layers(self, a: Points, b: Points) -> Iterator[Array]:
        """The blocks of several kernels that share work, such as one set of distances."""
        yield self.block(a, b)

    def layer(self, index: int) -> Bound:
        """One of those kernels on its own."""
        return self

    def pooled_points(self, pooled: Pooled, rows: np.ndarray) -> Points:
        """The points of these pooled rows; a kernel that prepared them while fitting overrides."""
        return self.prepare(to_host(pooled.take(rows)))


@dataclass(frozen=True)
class Kernel(ABC):
    """`kernel(a, b)` is the Gram matrix. `+`, `*` and positive scalars combine kernels."""

    takes: ClassVar[Kind] = "vectors"

    @property
    def positive_definite(self) -> bool:
        return True

    @property
    def precomputed(self) -> bool:
        """Whether the data are rows of a Gram matrix, and so have no columns of their own."""
        return False

    @abstractmethod
    def bind(self, data: Blind, use: Use) -> Bound:
        """Fit to the pooled rows, without their labels."""

    @single_threaded_blas()
    def __call__(self, a: Any, b: Any = None) -> np.ndarray:
        from kernscope.inputs.samples import pool

        samples = {"a": a} if b is None else {"a": a, "b": b}
        pooled = pool(samples, kind=self.takes, adaptive=False, least_rows=1)
        bound = self.bind(Blind(pooled, np.random.default_rng(0)), Use())
        points = bound.pooled_points(pooled, np.arange(pooled.size))
        first = points[: pooled.sizes[0]]
        return to_dense(bound.block(first, first if b is None else points[pooled.sizes[0] :]))

    def __add__(self, other: Kernel) -> Kernel:
        from kernscope.kernels.combined import Sum

        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: Kernel | float) -> Kernel:
        from kernscope.kernels.combined import Product, Scaled

        if isinstance(other, Kernel):
            return Product(self, other)
        return Scaled(self, other) if isinstance(other, Real) else NotImplemented

    __rmul__ = __mul__
