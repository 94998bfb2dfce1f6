"""How the default test shares its level among views. Every view costs the others some power."""

from collections.abc import Callable

import numpy as np

from kernscope._runtime.arrays import Array
from kernscope.kernels.ladder import Rungs
from kernscope.kernels.radial import Gaussian
from kernscope.statistics.named import scale_of
from kernscope.statistics.views import FeatureViews, View

AT_MEDIAN = " (median)"

# For rows that fill their columns, and for rows near a manifold. There a single column says
# little, and a local kernel sees the intrinsic dimension only.
_SHARES = {
    "Gaussian": (0.16, 0.59),
    "density": (0.08, 0.13),
    "kernel components": (0.23, 0.10),
    "neighbour components": (0.05, 0.05),
    "covariance": (0.08, 0.03),
    "all columns": (0.19, 0.04),
    "one column": (0.09, 0.03),
    "whitened columns": (0.07, 0.02),
    "correlation": (0.05, 0.01),
    # These come on top, each only if the pooled rows hold such cells. Values that stand apart
    # from all the others are seldom innocent, whereas many columns have a long tail by nature.
    "one rare item": (0.20, 0.20),
    "many rare items": (0.10, 0.10),
    "wild values": (0.30, 0.10),
    "far tail": (0.06, 0.02),
}


def shares(thinness: float) -> dict[str, float]:
    return {name: full + thinness * (thin - full) for name, (full, thin) in _SHARES.items()}


def rung_views(rungs: Rungs, share: float) -> list[View]:
    """Local rungs get most: the columns' views see what wide ones do, and fine ones are noisy."""
    weights = np.where(rungs.reach > 0.5, 0.15, np.where(rungs.reach > 0.01, 1.0, 0.5))
    weights *= share / max(weights.sum(), 1)
    kernels = [Gaussian(bandwidth) for bandwidth in rungs.bandwidths.tolist()]
    return [
        View("Gaussian", scale_of(kernel) + AT_MEDIAN * (halvings == 0), weight, kernel)
        for kernel, halvings, weight in zip(
            kernels, rungs.halvings.tolist(), weights.tolist(), strict=True
        )
    ]


def density_views(
    rungs: Rungs,
    share: float,
    sums: np.ndarray,
    evaluate: Callable[[np.ndarray, Array], np.ndarray],
) -> FeatureViews:
    """Whether one sample lies in the denser parts of the pooled data, at each rung."""
    weights = np.where(rungs.reach > 0.05, 0.3, 1.0)
    weights *= share / max(weights.sum(), 2)
    views = [
        View("density", scale_of(Gaussian(bandwidth)), weight)
        for bandwidth, weight in zip(rungs.bandwidths.tolist(), weights.tolist(), strict=True)
    ]
    spans = [(index, index + 1) for index in range(len(views))]
    return FeatureViews(views, spans, sums, evaluate, standardise=True)
