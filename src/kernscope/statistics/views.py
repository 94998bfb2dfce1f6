"""A view is one way to score a labelling. Views that share their sums form a family."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from kernscope._runtime.arrays import Array
from kernscope.engine.bins import Bins
from kernscope.kernels.base import Kernel
from kernscope.resampling.relabelling import Draws, Relabellings

FEATURES_AT_ONCE = 256


@dataclass(frozen=True)
class View:
    name: str
    scale: str = ""
    weight: float = 1.0
    """Its share of the level, relative to the other views'."""
    kernel: Kernel | tuple[Kernel, Kernel] | None = None


class Family(Protocol):
    @property
    def views(self) -> Sequence[View]: ...

    def draws(self, relabellings: Relabellings) -> Draws: ...

    def witness(self, index: int, bins: Bins, contrast: np.ndarray, rows: Array) -> np.ndarray:
        """One view's witness at encoded `rows`, fitted with these weights on the bins' rows."""
        ...


@dataclass(frozen=True)
class FeatureViews:
    """Views of how far apart the samples' mean features lie."""

    views: Sequence[View]
    spans: Sequence[tuple[int, int]]
    """The range of features that each view takes."""
    sums: np.ndarray
    """(bins, features)"""
    evaluate: Callable[[np.ndarray, Array], np.ndarray]
    """(coefficients, rows) -> the rows' features times the coefficients."""
    largest: frozenset[int] = frozenset()
    """The views that take their largest squared difference; the others take the sum."""
    standardise: bool = False

    def draws(self, relabellings: Relabellings) -> Draws:
        sums = self.sums[relabellings.chosen]
        features, _ = standardised(sums, relabellings.bins, self.standardise)
        values = np.zeros((len(self.views), len(relabellings)))
        for first in range(0, len(features), FEATURES_AT_ONCE):
            squares = squared_gaps(features[first : first + FEATURES_AT_ONCE], relabellings)
            for index, (start, stop) in enumerate(self.spans):
                part = squares[max(start - first, 0) : max(stop - first, 0)]
                if index in self.largest:
                    np.maximum(values[index], part.max(axis=0, initial=0), out=values[index])
                else:
                    values[index] += part.sum(axis=0)
        features *= features
        own = np.array([features[start:stop].sum(axis=0) for start, stop in self.spans])
        single = [stop - start == 1 for start, stop in self.spans]
        own[np.union1d(np.flatnonzero(single), list(self.largest)).astype(int)] = 0
        # Without each bin's product with itself the sum is unbiased, whatever the sizes.
        bias = relabellings.by_own_sample(own)
        tolerance = 4e-6 * (values.max(axis=1) + bias.max(axis=1)) + 1e-10
        return Draws(values - bias, tolerance)

    def witness(self, index: int, bins: Bins, contrast: np.ndarray, rows: Array) -> np.ndarray:
        features, scales = standardised(self.sums, bins, self.standardise)
        gaps = np.zeros(len(scales))
        span = slice(*self.spans[index])
        gaps[span] = features[span] @ contrast
        if index in self.largest and len(gaps):
            gaps *= np.arange(len(gaps)) == np.argmax(abs(gaps))
        coefficients = gaps * scales
        midpoint = abs(contrast) @ self.sums / 2
        return self.evaluate(coefficients, rows) - midpoint @ coefficients


def standardised(sums: np.ndarray, bins: Bins, each: bool) -> tuple[np.ndarray, np.ndarray]:
    """The centred sums as (features, bins) in float32, and the factors that gave each feature,
    or only the largest, unit variance. No relabelling changes those factors.
    """
    centred = bins.centred(sums)
    variance = bins.movable @ centred**2 / max(bins.sizes @ bins.movable, 1)
    real = variance > 1e-24 * (sums**2).sum(axis=0) / bins.sizes.sum()
    scales = real / np.sqrt(np.where(real, variance if each else variance.max(initial=0), 1))
    return (centred * scales).T.astype(np.float32, order="C"), scales


def squared_gaps(features: np.ndarray, relabellings: Relabellings) -> np.ndarray:
    """(features, labellings): each feature's between-sample sum of squares."""
    total = None
    for weights in relabellings.contrasts():
        gaps = features @ weights.T
        gaps *= gaps
        total = gaps if total is None else np.add(total, gaps, out=total)
    assert total is not None
    return total
