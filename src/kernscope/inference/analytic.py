"""Limiting laws in place of resamples.

Under the null, n x HSIC and n x MMD^2 tend to a weighted sum of centred chi-squares.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from kernscope.engine.bins import Bins
from kernscope.engine.runner import Runner
from kernscope.errors import InputError
from kernscope.inference.driver import Outcome, R
from kernscope.inference.verdict import LEAST_PVALUE, Verdict
from kernscope.inputs.blind import Blind
from kernscope.kernels.base import Bound
from kernscope.notes import Note, Weight
from kernscope.resampling.design import Design
from kernscope.resampling.pairings import Pairings
from kernscope.statistics.hsic import HsicView
from kernscope.statistics.mmd import MmdViews, observed_mmd
from kernscope.statistics.spectrum import GramSpectrum
from kernscope.statistics.views import SampleFamily

_LEAST_ROWS, _MOST_LUMPINESS = 20, 0.15
"""The limit needs many rows to share the statistic: at least 20, and 7 for each that stands out.
Rare flags and tiny samples have too few."""


@dataclass(frozen=True)
class Limit:
    null: str
    a: GramSpectrum
    b: GramSpectrum
    rows: int
    scale: float
    """The unbiased estimate times this has the limit."""
    unbiased: float | None
    """That estimate, if it is not the one that the test reports."""

    def judged(self, outcome: Outcome[R], design: Design, alpha: float) -> Outcome[R]:
        """The outcome with the limit's verdict, or with a note on why that does not apply."""
        lumpy = self.a.lumpiness * self.b.lumpiness > _MOST_LUMPINESS * self.rows
        if design.independent_rows and self.rows >= _LEAST_ROWS and not lumpy:
            return replace(outcome, verdict=self._verdict(outcome.verdict.statistic, alpha))
        need = "independent rows"
        if design.independent_rows:
            need = (
                "many rows to share the statistic, and here a few carry it (a small sample, rare "
                "values or a narrow kernel)"
            )
        note = f"The {self.null} null needs {need}. The p-value is from the permutation null."
        verdict = replace(outcome.verdict, notes=(Note(note, "method", Weight.NOTABLE),))
        return replace(outcome, verdict=verdict)

    def _verdict(self, shown: float, alpha: float) -> Verdict:
        a, b, unbiased = self.a, self.b, shown if self.unbiased is None else self.unbiased
        deviation = np.sqrt(2 * a.second * b.second)
        if self.null == "gamma":
            tail = _gamma_tail(8 * a.third * b.third / deviation**3)
        else:
            tail = _spectrum_tail(np.outer(a.eigenvalues, b.eigenvalues).ravel() / deviation)
        score = self.scale * unbiased / deviation
        pvalue = float(np.clip(tail(score), LEAST_PVALUE, 1))
        critical = _root(lambda z: tail(z) - alpha, -40, 2000)
        threshold = critical * deviation / self.scale + shown - unbiased
        return Verdict.of_limit(self.null, shown, score, pvalue, threshold, LEAST_PVALUE)


def mmd_limit(
    null: str, bound: Bound, data: Blind, family: SampleFamily, bins: Bins, runner: Runner
) -> Limit:
    assert isinstance(family, MmdViews)
    rows, sizes = data.pooled.size, data.pooled.sizes
    spectra = _spectrum(null, bound, data, runner), GramSpectrum.of_labels(sizes)
    scale = (rows - sum(size**2 for size in sizes) / rows) / 2
    return Limit(null, *spectra, rows, scale, observed_mmd(replace(family, unbiased=True), bins))


def hsic_limit(null: str, view: HsicView, pairings: Pairings) -> Limit:
    a, b = (_spectrum(null, *own, view.runner) for own in zip(view.bounds, view.sides, strict=True))
    rows, unbiased = pairings.layout.size, None
    if not view.unbiased:
        unbiased = float(replace(view, unbiased=True).estimates(pairings).values[0, 0])
    return Limit(null, a, b, rows, rows, unbiased)


def normal_verdict(terms: np.ndarray, count: int, alpha: float) -> Verdict:
    """For terms that are each as likely as their negatives, and together sum `count` values. Their
    sum is judged against their own squares, with a continuity correction that matters where a few
    terms carry it.
    """
    unit = float(abs(terms).max())
    statistic, score, pvalue, threshold = float(terms.sum()) / count, 0.0, 1.0, 0.0
    if unit:
        sizes = abs(terms) / unit
        deviation = unit * float(np.sqrt(sizes @ sizes)) / count
        correction = unit * float(sizes**2 @ sizes / (sizes @ sizes)) / count
        score, threshold = statistic / deviation, correction - deviation * special.ndtri(alpha)
        pvalue = max(float(special.ndtr((correction - statistic) / deviation)), LEAST_PVALUE)
    smallest = max(float(special.ndtr((1 - len(terms)) / len(terms) ** 0.5)), LEAST_PVALUE)
    return Verdict.of_limit("normal", statistic, score, pvalue, threshold, min(smallest, pvalue))


def _spectrum(null: str, bound: Bound, data: Blind, runner: Runner) -> GramSpectrum:
    if not bound.kernel.positive_definite:
        raise InputError(
            f'null="{null}" needs a positive definite kernel, and {bound.kernel!r} is not one. '
            'Use null="permutation", which fits every kernel.'
        )
    return GramSpectrum.estimate(bound, data, null, runner.local())


def _root(function: Callable[[float], float], low: float, high: float) -> float:
    from scipy.optimize import brentq  # slow to import, and most tests never need it

    return brentq(function, low, high, maxiter=300)


def _gamma_tail(skewness: float) -> Callable[[float], float]:
    """The shifted gamma law with mean 0, variance 1 and this skewness."""
    shape = 4 / max(skewness, 1e-3) ** 2
    return lambda z: special.gammaincc(shape, max(shape + z * np.sqrt(shape), 0))


def _spectrum_tail(weights: np.ndarray) -> Callable[[float], float]:
    """The tail of the sum of weight x (chi-square - 1), with a normal term for the weights that
    were left out. The saddlepoint formula keeps its relative accuracy far into the tail.
    """
    rest = max(1 - 2 * float(weights @ weights), 1e-9)
    lowest, highest = 0.5 / min(weights.min(), -1e-12), 0.5 / max(weights.max(), 1e-12)

    def slope(t: float) -> float:
        return rest * t + float(np.sum(weights / (1 - 2 * t * weights) - weights))

    def tail(z: float) -> float:
        z = z if abs(z) > 1e-3 else -1e-3  # the formula is 0 / 0 at the mean
        edge = (highest if z > 0 else lowest) * (1 - 1e-12)
        if abs(slope(edge)) <= abs(z):
            return float(z < 0)
        t = _root(lambda t: slope(t) - z, 0, edge)
        cumulant = rest * t**2 / 2 - np.sum(np.log1p(-2 * t * weights) / 2 + t * weights)
        curvature = rest + 2 * np.sum((weights / (1 - 2 * t * weights)) ** 2)
        signed_root = np.sign(t) * np.sqrt(2 * (t * z - cumulant))
        correction = np.log(t * np.sqrt(curvature) / signed_root) / signed_root
        return float(special.ndtr(-signed_root - correction))

    return tail
