"""P-values that allow for several tests having been made."""

import numpy as np

from kernscope.errors import require_one_of

_ALIGNED_AT = 0.9
"""A quantile near the usual level, yet steady on few resamples."""


def share_at_least(reference: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (len(reference) - np.searchsorted(np.sort(reference), values)) / len(reference)


def handicap_of(largest: np.ndarray, weight: float = 1.0) -> float:
    """What to take from one kind of squared z-score before it is compared with other kinds, given
    its largest value on each resample and its share of the level. Every resample has the same say
    in this, so p-values stay exact.
    """
    return float(np.quantile(largest, _ALIGNED_AT) - 2 * np.log(weight))


def holm(pvalues: np.ndarray) -> np.ndarray:
    """Family-wise p-values, valid however the tests are correlated."""
    order = np.argsort(pvalues, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def benjamini_hochberg(pvalues: np.ndarray) -> np.ndarray:
    """The least false-discovery rate at which each would be a discovery."""
    order = np.argsort(pvalues, kind="stable")[::-1]
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum.accumulate(
        pvalues[order] * len(order) / np.arange(len(order), 0, -1)
    )
    return adjusted


def adjusted(
    adjust: str, raw: np.ndarray, family_wise: np.ndarray, floor: float, tests: int
) -> np.ndarray:
    """`family_wise` p-values ascend, and stop at the resamples' `floor`. Below it, Bonferroni's
    bound for so many `tests` takes over. False discoveries need the p-values of all the tests.
    """
    if adjust == "fdr":
        return benjamini_hochberg(np.append(raw, np.ones(tests - len(raw))))[: len(raw)]
    bound = np.where(family_wise <= floor * (1 + 1e-9), tests * raw, 1)
    pvalues = np.maximum(np.minimum(family_wise, bound), raw)
    return np.maximum.accumulate(pvalues)  # fitted tails must not reorder the clearest


def require_adjustment(adjust: object) -> None:
    require_one_of("adjust", adjust, ("fwer", "fdr"))
