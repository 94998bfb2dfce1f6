"""The default's Gaussian kernels, one for each rung of the ladder, and their densities."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kernscope._runtime.arrays import Array
from kernscope.engine.bins import Bins
from kernscope.engine.expansion import expand
from kernscope.engine.kernel_sums import KernelSums, kernel_sums
from kernscope.engine.runner import Runner
from kernscope.features.landmarks import Landmarks
from kernscope.inputs.blind import Blind
from kernscope.inputs.pooled import Pooled
from kernscope.kernels.base import Use
from kernscope.kernels.ladder import Ladder, Rungs
from kernscope.kernels.radial import Gaussian
from kernscope.kernels.vector import Linear
from kernscope.statistics.feature_views import FeatureViews, Span, Witness
from kernscope.statistics.mmd import MmdViews
from kernscope.statistics.named import exact_family, scale_of
from kernscope.statistics.views import View

AT_MEDIAN = " (median)"

# A rung's weight by the share of the rows that its kernel covers, as (from this share, weight).
_KERNEL_WEIGHTS = (0.5, 0.15), (0.01, 1.0), (0.0, 0.5)
"""Local rungs get most: the columns' views see what wide ones do, and fine ones are noisy."""
_DENSITY_WEIGHTS = (0.05, 0.3), (0.0, 1.0)
_LEAST_DENSITY_WEIGHT = 2
"""A few wide rungs, which see only the spread, do not get the whole share."""


def rung_views(rungs: Rungs, view: View) -> list[View]:
    weights = _weights(rungs, _KERNEL_WEIGHTS)
    weights *= view.weight / max(weights.sum(), 1)
    kernels = map(Gaussian, rungs.bandwidths.tolist())
    return [
        View(view.name, scale_of(kernel) + ("" if halvings else AT_MEDIAN), weight, kernel)
        for kernel, halvings, weight in zip(kernels, rungs.halvings, weights.tolist(), strict=True)
    ]


def density_views(
    rungs: Rungs, view: View, between: np.ndarray, bins: Bins, witness: Witness
) -> FeatureViews:
    """Whether one sample lies in the denser parts of the pooled data, at each rung."""
    sums = between.sum(axis=2)
    if bins.clustered:  # rows that depend on one another would count as their own crowd
        sums = (sums - np.diagonal(between, axis1=1, axis2=2)) / (1 - bins.sizes / bins.sizes.sum())
    weights = _weights(rungs, _DENSITY_WEIGHTS)
    weights *= view.weight / max(weights.sum(), _LEAST_DENSITY_WEIGHT)
    scales = (scale_of(Gaussian(width)) for width in rungs.bandwidths.tolist())
    views = (View(view.name, *own) for own in zip(scales, weights.tolist(), strict=True))
    spans = [Span(own, rung, rung + 1) for rung, own in enumerate(views)]
    return FeatureViews(spans, sums.T, witness, standardise=True)


def _weights(rungs: Rungs, steps: tuple[tuple[float, float], ...]) -> np.ndarray:
    return np.select([rungs.reach > least for least, _ in steps], [weight for _, weight in steps])


@dataclass(frozen=True, eq=False)
class ExactLadder:
    rungs: Rungs
    ladder: Ladder
    sums: KernelSums
    pooled: Pooled
    bins: Bins
    runner: Runner

    @classmethod
    def sum(cls, landmarks: Landmarks, pooled: Pooled, bins: Bins, runner: Runner) -> Self:
        ladder = Ladder(landmarks.rungs, landmarks.space)
        sums = kernel_sums(ladder, pooled, bins, runner)
        return cls(landmarks.rungs, ladder, sums, pooled, bins, runner.local())

    def kernels(self, view: View) -> list[MmdViews]:
        return [MmdViews(rung_views(self.rungs, view), self.sums, self._witness, dtype=np.float32)]

    def densities(self, view: View) -> list[FeatureViews]:
        return [density_views(self.rungs, view, self.sums.between, self.bins, self._density)]

    def _witness(self, rung: int, contrast: np.ndarray, rows: Array) -> np.ndarray:
        weights = self.bins.by_row(contrast)
        return expand(self.ladder.layer(rung), self.pooled, weights, rows, self.runner)

    def _density(self, coefficients: np.ndarray, rows: Array) -> np.ndarray:
        rung = int(np.argmax(abs(coefficients)))
        layer, weights = self.ladder.layer(rung), self.bins.by_row(np.ones(self.bins.count))
        return coefficients[rung] * expand(layer, self.pooled, weights, rows, self.runner, True)


@dataclass(frozen=True, eq=False)
class SharedWords:
    """Documents are nearly orthogonal, and there each rung is close to the linear kernel."""

    data: Blind
    bins: Bins
    runner: Runner

    def kernels(self, view: View) -> list[MmdViews]:
        bound = Linear().bind(self.data, Use())
        family = exact_family(bound, self.data, self.bins, True, self.runner)
        return [replace(family, views=[View("shared words", "", view.weight, Linear())])]

    def densities(self, view: View) -> list[FeatureViews]:
        return []
