"""Sums, products and positive multiples of kernels."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernscope._runtime.arrays import Array
from kernscope.errors import InputError, require_positive
from kernscope.inputs.blind import Blind
from kernscope.inputs.pooled import Kind, Pooled
from kernscope.kernels.base import Bound, Kernel, Points, Use


@dataclass(frozen=True)
class Several:
    """The same rows, prepared in several ways."""

    parts: tuple[Points, ...]

    def __getitem__(self, rows: Any) -> Several:
        return Several(tuple(part[rows] for part in self.parts))


def common_kind(kernels: list[Kernel]) -> Kind:
    """The kind of data that all these kernels take."""
    kinds = {kernel.takes for kernel in kernels} - {"objects"}
    if len(kinds) > 1:
        raise InputError(f"These kernels take different data: {' and '.join(sorted(kinds))}.")
    return kinds.pop() if kinds else "objects"


@dataclass(frozen=True)
class _Combination(Kernel):
    def __post_init__(self) -> None:
        common_kind(list(self._operands.values()))

    @property
    def _operands(self) -> dict[str, Kernel]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Kernel)}

    @property
    def takes(self) -> Kind:  # type: ignore[override]
        return common_kind(list(self._operands.values()))

    @property
    def positive_definite(self) -> bool:
        return all(kernel.positive_definite for kernel in self._operands.values())

    @property
    def precomputed(self) -> bool:
        return any(kernel.precomputed for kernel in self._operands.values())

    @abstractmethod
    def combine(self, *blocks: Array) -> Array: ...

    def bind(self, data: Blind, use: Use) -> Bound:
        bounds = {name: kernel.bind(data, use) for name, kernel in self._operands.items()}
        resolved = replace(self, **{name: bound.kernel for name, bound in bounds.items()})
        return _CombinedBound(resolved, list(bounds.values()))


class _CombinedBound(Bound):
    kernel: _Combination

    def __init__(self, kernel: _Combination, bounds: list[Bound]) -> None:
        self.kernel, self.bounds = kernel, bounds
        self.cost = sum(bound.cost for bound in bounds)
        self.portable = all(bound.portable for bound in bounds)
        self.dtype = np.float32 if np.float32 in [b.dtype for b in bounds] else np.float64

    def prepare(self, rows: Array) -> Several:
        return Several(tuple(bound.prepare(rows) for bound in self.bounds))

    def pooled_points(self, pooled: Pooled, rows: np.ndarray) -> Several:
        return Several(tuple(bound.pooled_points(pooled, rows) for bound in self.bounds))

    def block(self, a: Several, b: Several) -> Array:
        operands = zip(self.bounds, a.parts, b.parts, strict=True)
        return self.kernel.combine(*(bound.block(u, v) for bound, u, v in operands))


@dataclass(frozen=True, repr=False)
class Sum(_Combination):
    left: Kernel
    right: Kernel

    def combine(self, *blocks: Array) -> Array:
        return blocks[0] + blocks[1]

    def __repr__(self) -> str:
        return f"({self.left!r} + {self.right!r})"


@dataclass(frozen=True, repr=False)
class Product(_Combination):
    left: Kernel
    right: Kernel

    def combine(self, *blocks: Array) -> Array:
        return blocks[0] * blocks[1]

    def bind(self, data: Blind, use: Use) -> Bound:
        # Terms f(a) + f(b) no longer cancel once they are multiplied by another kernel.
        return super().bind(data, replace(use, centred=False))

    def __repr__(self) -> str:
        return f"{self.left!r} * {self.right!r}"


@dataclass(frozen=True, repr=False)
class Scaled(_Combination):
    kernel: Kernel
    factor: float

    def __post_init__(self) -> None:
        require_positive("A kernel's factor", self.factor)

    def combine(self, *blocks: Array) -> Array:
        return blocks[0] * float(self.factor)

    def bind(self, data: Blind, use: Use) -> Bound:
        in_range = 1e-12 < self.factor < 1e12
        return super().bind(data, replace(use, single=use.single and in_range))

    def __repr__(self) -> str:
        return f"{self.factor!r} * {self.kernel!r}"
