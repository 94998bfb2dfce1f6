"""Evidence that a function's mean is higher in the stream than in the reference, by more than a
tolerance.

As the stream grows, the gap between the two means moves like a Brownian motion whose clock is the
inverse of the gap's variance. That clock stops at what the reference alone can tell, which is how
its finite size is allowed for. A normal mixture of likelihood ratios then bounds the chance of ever
crossing (Robbins, 1970). The variance is estimated, on the high side, so the level is approximate.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, logsumexp

_EFFECTS, _WEIGHTS = np.array([0.04, 0.15, 1.0]), np.array([0.2, 0.6, 0.2])
"""The excesses that the mixture expects, in the function's standard deviations. Any keep the
level."""
_CLEARLY_WITHIN = 2.5
"""In standard errors. A gap that is truly at the tolerance falls this short once in 160 looks."""


class Side(NamedTuple):
    """A function's values in one sample. The arrays broadcast."""

    mean: np.ndarray
    variance: np.ndarray
    size: np.ndarray


def of_share(share: np.ndarray, size: np.ndarray) -> Side:
    return Side(share, (share * (1 - share)).clip(0), size)


@np.errstate(all="ignore")  # a side may be empty, or constant
def excess_evidence(before: Side, after: Side, allowed: np.ndarray | float) -> np.ndarray:
    """The log of the likelihood ratio, or minus infinity where the gap is clearly within
    `allowed`.
    """
    gap, inverse = after.mean - before.mean, 1 / before.size + 1 / after.size
    # Either sample may lack rare values that the other shows, so the variances are also tried the
    # other way round. The last term keeps a few equal rows from seeming certain.
    variance = gap**2 / 4 * inverse + np.maximum(
        before.variance / before.size + after.variance / after.size,
        before.variance / after.size + after.variance / before.size,
    )
    z = (gap - allowed) / np.sqrt(variance)
    evidence, doubted = np.full(z.shape, -np.inf), (z > -_CLEARLY_WITHIN) & np.isfinite(inverse)
    if doubted.any():
        ratios = _EFFECTS**2 / np.broadcast_to(inverse, z.shape)[doubted, None]
        shrunk = z[doubted, None] * np.sqrt(ratios / (1 + ratios))
        logs = shrunk**2 / 2 - np.log1p(ratios) / 2 + log_ndtr(shrunk)
        evidence[doubted] = logsumexp(logs, axis=1, b=2 * _WEIGHTS)
    return evidence
