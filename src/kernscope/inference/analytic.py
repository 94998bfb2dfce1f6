"""The limit of n x HSIC or n x MMD^2 under the null: a weighted sum of centred chi-squares."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from kernscope.inference.verdict import LEAST_PVALUE, Verdict
from kernscope.statistics.spectrum import GramSpectrum

_LEAST_ROWS = 20
_MOST_LUMPINESS = 0.15


def limit_applies(a: GramSpectrum, b: GramSpectrum, rows: int) -> bool:
    """The limit needs many rows to share the statistic. Rare flags and tiny samples do not."""
    return rows >= _LEAST_ROWS and a.lumpiness * b.lumpiness <= _MOST_LUMPINESS * rows


def analytic_verdict(
    null: str,
    a: GramSpectrum,
    b: GramSpectrum,
    scale: float,
    unbiased: float,
    shown: float,
    alpha: float,
) -> Verdict:
    """Judge `unbiased`, where `scale` times it has the limit. `shown` is the estimate reported."""
    deviation = np.sqrt(2 * a.second * b.second)
    if null == "gamma":
        tail = _gamma_tail(8 * a.third * b.third / deviation**3)
    else:
        tail = _spectrum_tail(np.outer(a.eigenvalues, b.eigenvalues).ravel() / deviation)
    score = scale * unbiased / deviation
    pvalue = float(np.clip(tail(score), LEAST_PVALUE, 1))
    critical = optimize.brentq(lambda z: tail(z) - alpha, -40, 2000)
    threshold = critical * deviation / scale + shown - unbiased
    return Verdict.of_limit(shown, score, pvalue, threshold, LEAST_PVALUE)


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
        t = optimize.brentq(lambda t: slope(t) - z, 0, edge, maxiter=300)
        cumulant = rest * t**2 / 2 - np.sum(np.log1p(-2 * t * weights) / 2 + t * weights)
        curvature = rest + 2 * np.sum((weights / (1 - 2 * t * weights)) ** 2)
        signed_root = np.sign(t) * np.sqrt(2 * (t * z - cumulant))
        correction = np.log(t * np.sqrt(curvature) / signed_root) / signed_root
        return float(special.ndtr(-signed_root - correction))

    return tail
