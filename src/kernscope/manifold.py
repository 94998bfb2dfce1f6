"""Cheng and Xie's theory of kernel tests on manifolds, as tools. Their numbering is used here."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from kernscope.api.two_sample import two_sample
from kernscope.errors import InputError, require_count, require_positive, require_share
from kernscope.explain.effect import Interval
from kernscope.inputs.blind import Blind
from kernscope.inputs.samples import pool
from kernscope.kernels.bandwidth import SMOOTHNESS, apply_rule, rate_factor
from kernscope.kernels.base import Kernel
from kernscope.kernels.dimension import LEAST_ROWS, estimate_dimension
from kernscope.kernels.euclidean import Space
from kernscope.kernels.radial import Gaussian, Radial, RadialKernel, median_euclidean

__all__ = [
    "Divergence",
    "detection_rate",
    "intrinsic_dimension",
    "kernel_moment",
    "l2_divergence",
    "noise_limit",
    "rate_bandwidth",
    "theoretical_threshold",
]

Profile: TypeAlias = RadialKernel | Callable[[np.ndarray], np.ndarray]

_LOG_RADII = (-30.0, 20.0)  # a moment is integrated from 1e-13 to 5e8 bandwidths
_CELLS, _JUMP_CELLS = 2**18, 4096  # 2e-4 wide in the log, and 5e-8 where the profile jumps
_JUMP = 0.02  # of the profile's height, which a smooth one does not move within a cell
_SETTLED = 1e-4  # if the last unit of log radius adds more, the integral is still growing
_BALANCE = 0.9  # the balancing condition (11) holds for this share of the smaller sample


def intrinsic_dimension(
    x: Any, *, neighbours: int | None = None, missing: str | None = None
) -> float:
    """The dimension of the manifold that the rows lie near. Copies of a row count once.

    By default it looks past noise, to the finest scale at which the estimate is steady.
    `neighbours=k` is Levina and Bickel's estimate from each row's k nearest, and k = 2 is TwoNN.
    """
    if neighbours is not None:
        require_count("neighbours", neighbours)
    return _dimension(_blind(x, None, missing), neighbours)


def rate_bandwidth(
    x: Any,
    y: Any = None,
    *,
    dimension: float | None = None,
    smoothness: float = SMOOTHNESS,
    missing: str | None = None,
) -> float:
    """The median distance times n^(-1 / (dimension + 4 smoothness)), for n pooled rows.

    This is corollary 3.6's bandwidth, and with the defaults it is the rule "rate".
    """
    _require_smoothness(smoothness)
    data = _blind(x, y, missing)
    if dimension is None:
        dimension = estimate_dimension(data)
    else:
        require_positive("dimension", dimension)
    return _median(data) * rate_factor(data.pooled.size, dimension, smoothness)


def kernel_moment(kernel: Profile, dimension: float, *, power: int = 1) -> float:
    """m0[h^power], the integral of h(|u|^2)^power over that many dimensions (equation 5).

    `kernel` is a radial kernel, whose bandwidth plays no part, or a vectorised profile h(r).
    """
    require_positive("dimension", dimension)
    require_count("power", power)
    radial = _radial(kernel)
    edges, step = np.linspace(*_LOG_RADII, _CELLS + 1, retstep=True)
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        at_edges = radial.profile(np.exp(2 * edges)) ** power
        if abs(at_edges[-1]) < 1e-30:  # a profile that clips its exponent ends in a flat sliver
            at_edges[at_edges == at_edges[-1]] = 0
        heights = radial.profile(np.exp(2 * edges[1:] - step)) ** power
        heights[(at_edges[:-1] == 0) & (at_edges[1:] == 0)] = 0
        # A smooth profile needs only the cells' midpoints; one that jumps is refined there.
        jumps = np.flatnonzero(abs(np.diff(at_edges)) > _JUMP * abs(at_edges).max())[:256]
        within = edges[jumps, None] + step * (np.arange(_JUMP_CELLS) + 0.5) / _JUMP_CELLS
        if len(jumps):
            heights[jumps] = (radial.profile(np.exp(2 * within)) ** power).mean(axis=1)
        sphere = math.log(2) + dimension / 2 * math.log(math.pi) - math.lgamma(dimension / 2)
        terms = step * np.exp(np.log(abs(heights)) + dimension * (edges[1:] - step / 2) + sphere)
        settled = terms[-int(1 / step) :].sum() <= _SETTLED * terms.sum() < np.inf
    if not settled:
        raise InputError(
            f"m0 of {radial!r} is not finite in {dimension:g} dimensions: the profile must fall "
            f"faster than r^-{dimension / 2 / power:g}, and the integral must fit in a float."
        )
    return float(terms @ np.sign(heights))


@dataclass(frozen=True)
class Divergence(Interval):
    """The integral of (p - q)^2, in the data's units to the power of minus `dimension`."""

    dimension: float
    bandwidth: float

    def __float__(self) -> float:
        return self.estimate


def l2_divergence(
    x: Any,
    y: Any,
    *,
    dimension: float | None = None,
    kernel: Profile | None = None,
    debias: bool = True,
    confidence: float = 0.95,
    **options: Any,
) -> Divergence:
    """The squared L2 divergence of the densities: MMD^2 / (bandwidth^dimension m0), lemma 3.2.

    dimension: the manifold's; by default the estimate, rounded.
    kernel: a radial kernel; by default Gaussian("rate").
    debias: cancel the smoothing bias of order bandwidth^2, against a kernel sqrt(2) times wider.
    options: passed to `two_sample`, such as `groups`, `missing` or `workers`.

    The interval allows for sampling, and not for the bias that is left or a wrong dimension.
    """
    require_share("confidence", confidence)
    radial = Gaussian("rate") if kernel is None else _radial(kernel)
    data = _blind(x, y, options.get("missing"))
    dimension = max(round(_dimension(data)), 1) if dimension is None else dimension
    moment = kernel_moment(radial, dimension)
    rule = radial.bandwidth
    width = apply_rule(rule, data, _median(data), dimension) if isinstance(rule, str) else rule
    if debias:
        radial, moment = Radial(partial(_extrapolated, radial, dimension)), moment / 2
    volume = moment * _volume(width, dimension)
    options = {"rng": 0, "method": "exact", "n_resamples": 99, **options}
    mmd2 = two_sample(x, y, kernel=radial.with_bandwidth(width), **options).effect(confidence).mmd2
    assert mmd2 is not None
    low, high = (max(end / volume, 0.0) for end in (mmd2.low, mmd2.high))
    return Divergence(mmd2.estimate / volume, low, high, confidence, dimension, float(width))


def theoretical_threshold(
    n_x: int,
    n_y: int,
    *,
    kernel: RadialKernel,
    dimension: float,
    max_density: float,
    alpha: float = 0.05,
) -> float:
    """Theorem 3.5's threshold for the biased MMD^2, which is far above the permutation test's.

    `kernel` has a numeric bandwidth and a profile within [0, 1]. `max_density` bounds both
    densities, per unit of the manifold's volume.
    """
    require_count("n_x", n_x)
    require_count("n_y", n_y)
    require_positive("max_density", max_density)
    require_share("alpha", alpha)
    radial = _radial(kernel)
    if isinstance(radial.bandwidth, str):
        raise InputError("The threshold needs a numeric bandwidth, such as result.kernel has.")
    spread = (kernel_moment(radial, dimension, power=2) + 1) * max_density
    spread *= _volume(radial.bandwidth, dimension)
    rows, deviations = _BALANCE * min(n_x, n_y), math.sqrt(8 * math.log(3 / alpha))
    # The balancing condition (11), and the range of proposition 3.4.
    if min(n_x, n_y) < (needed := max(10, deviations**2 / (9 * _BALANCE * spread))):
        raise InputError(
            f"At this bandwidth the theorem needs at least {math.ceil(needed):,} rows a side."
        )
    return 2 / rows + 4 * deviations * math.sqrt(spread / rows)


def detection_rate(
    n: int,
    dimension: float,
    *,
    smoothness: float = SMOOTHNESS,
    alpha: float = 0.05,
    power: float = 0.8,
    constant: float = 1.0,
) -> float:
    """The squared L2 divergence above which n pooled rows reach `power` (corollary 3.6).

    `constant` is the paper's c3, which it leaves unknown: without it, use ratios of this value.
    """
    require_count("n", n)
    require_positive("dimension", dimension)
    require_positive("constant", constant)
    require_share("alpha", alpha)
    require_share("power", power)
    _require_smoothness(smoothness)
    errors = math.sqrt(-math.log(alpha * (1 - power)))
    return constant * errors * rate_factor(n, dimension, smoothness) ** (2 * smoothness)


def noise_limit(bandwidth: float, columns: int, *, constant: float = 1.0) -> float:
    """The standard deviation of Gaussian noise, in each column of both samples, that a Gaussian
    kernel bears: constant x bandwidth / sqrt(2 columns), from equation 20.
    """
    require_positive("bandwidth", bandwidth)
    require_count("columns", columns)
    require_positive("constant", constant)
    return constant * bandwidth / math.sqrt(2 * columns)


def _blind(x: Any, y: Any, missing: str | None) -> Blind:
    samples = {"x": x} if y is None else {"x": x, "y": y}
    pooled = pool(samples, kind="vectors", adaptive=False, missing=missing)
    return Blind(pooled)


def _median(data: Blind) -> float:
    return median_euclidean(data, Space.fit(data))


def _dimension(data: Blind, neighbours: int | None = None) -> float:
    if dimension := estimate_dimension(data, neighbours):
        return dimension
    raise InputError(f"Estimating a dimension takes at least {LEAST_ROWS} distinct rows.")


def _radial(kernel: Profile) -> RadialKernel:
    if isinstance(kernel, RadialKernel):
        return kernel
    if isinstance(kernel, Kernel | type) or not callable(kernel):
        raise InputError(
            f"This needs a radial kernel, such as Gaussian(), or a profile h(r), not {kernel!r}."
        )
    return Radial(kernel, "rate")


def _extrapolated(kernel: RadialKernel, dimension: float, r: np.ndarray) -> np.ndarray:
    """A profile with half the kernel's m0 and no second moment."""
    return kernel.profile(r) - 2 ** (-dimension / 2 - 1) * kernel.profile(r / 2)


def _volume(bandwidth: float, dimension: float) -> float:
    if abs(dimension * math.log10(bandwidth)) > 250:
        raise InputError(f"{bandwidth:g}^{dimension:g} is out of range: rescale the data.")
    return bandwidth**dimension


def _require_smoothness(smoothness: float) -> None:
    require_positive("smoothness", smoothness)
    if smoothness > 2:
        raise InputError(f"smoothness must be at most 2, where the rate stops, not {smoothness!r}.")
