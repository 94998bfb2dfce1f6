"""A view is one way to score a resample. Views that share their sums form a family."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeVar

import numpy as np

from kernscope._runtime.arrays import Array
from kernscope.engine.bins import Bins
from kernscope.kernels.base import Kernel
from kernscope.resampling.relabelling import Relabellings

R_contra = TypeVar("R_contra", contravariant=True)


@dataclass(frozen=True)
class View:
    name: str
    scale: str = ""
    weight: float = 1.0
    """Its share of the level, relative to the other views'."""
    kernel: Kernel | tuple[Kernel, ...] | None = None
    finding: str = ""
    """What to say if it is significant, where no column would show that."""

    def scaled(self, factor: float) -> View:
        return replace(self, weight=factor * self.weight)


@dataclass(frozen=True)
class Draws:
    """Views' statistics on every resample, the observed one first."""

    values: np.ndarray
    """(views, resamples)"""
    tolerance: np.ndarray
    """For each view, the rounding within which two values are a tie."""
    is_square: np.ndarray | bool = field(default=False, kw_only=True)
    """For each view, whether it is the largest of some squared z-scores, whose tail is known."""

    @property
    def varies(self) -> bool:
        return bool(np.any(np.ptp(self.values, axis=1) > self.tolerance))

    @staticmethod
    def stack(pieces: Iterable[Draws]) -> Draws:
        each = [(p.values, p.tolerance, np.full(len(p.values), p.is_square)) for p in pieces]
        values, tolerance, is_square = map(np.concatenate, zip(*each, strict=True))
        return Draws(values, tolerance, is_square=is_square)


class Family(Protocol[R_contra]):
    @property
    def views(self) -> Sequence[View]: ...

    def draws(self, resamples: R_contra, /) -> Draws: ...


class SampleFamily(Family[Relabellings], Protocol):
    """Views of whether samples differ, which can also say where."""

    def witness(self, index: int, bins: Bins, contrast: np.ndarray, rows: Array) -> np.ndarray:
        """One view's witness at encoded `rows`, fitted with these weights on the bins' rows."""
        ...
