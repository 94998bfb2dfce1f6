"""One exact p-value from one view or many.

Every step treats the observed labelling as it does the others, so its final rank is uniform.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from kernscope._runtime.jit import jit
from kernscope.inference.multiplicity import share_at_least
from kernscope.notes import Note
from kernscope.statistics.views import Draws, View

_TIE = 1e-9
"""Between logs of sums of a few dozen float64 terms."""
_TAIL_SHARE, _LEAST_TAIL = 0.025, 10
"""The largest values of a view, half the usual level's worth, give the slope of its tail."""
_TIED_LEADERS = 0.0025
"""Mirrored or repeated labellings tie for the lead; more than this share are no lone leader."""
_SLOPES_TO_THE_RANGE = 20
"""Ties can flatten the tail, so its scale is at least the view's range over this: about what an
exponential law gives for a billion values."""
_MOST_LEAD = 200
"""In those scales, so that its exponential stays finite."""
_STEPS, _OFFSET = 16, 0.37
"""A lead is rounded to steps, so that rounding errors cannot part two equal ones. The offset keeps
the simple fractions that discrete data give away from the steps' edges."""
LEAST_PVALUE = 1e-300
"""A p-value from a formula stops here, short of underflow."""


@dataclass(frozen=True)
class Verdict:
    statistic: float
    pvalue: float
    threshold: float
    """The test rejects when the statistic exceeds this."""
    null_distribution: np.ndarray
    smallest_pvalue: float
    """The least p-value that these resamples allow."""
    view_statistics: np.ndarray
    view_scores: np.ndarray
    """Each view's statistic in standard deviations of its null."""
    view_pvalues: np.ndarray
    """Family-wise."""
    view_evidence: np.ndarray
    """What each view adds to the combination; the largest saw the most."""
    null: str = "permutation"
    notes: tuple[Note, ...] = ()

    @classmethod
    def of_limit(
        cls, null: str, statistic: float, z: float, pvalue: float, threshold: float, least: float
    ) -> Self:
        """One view, judged by a limiting law and so with no resamples."""
        return cls(
            statistic=statistic,
            pvalue=pvalue,
            threshold=float(threshold),
            null_distribution=np.empty(0),
            smallest_pvalue=least,
            view_statistics=np.array([statistic]),
            view_scores=np.array([z]),
            view_pvalues=np.array([pvalue]),
            view_evidence=np.ones(1),
            null=null,
        )


def judge(draws: Draws, weights: Sequence[float], alpha: float, enumerated: bool) -> Verdict:
    """One view is ranked as it is. Several are each turned into a p-value for every labelling;
    the statistic is then minus the log of their weighted harmonic mean.
    """
    values = draws.values
    if not np.isfinite(values).all():
        raise FloatingPointError("A statistic is not finite, so there is no p-value.")
    resampled = values[:, 1:] if values.shape[1] > 1 else values
    unit = abs(resampled).max(axis=1) + 1e-300  # keeps the squares in range
    spread = unit * (resampled / unit[:, None]).std(axis=1)
    varies = spread > draws.tolerance
    scores = varies * (values[:, 0] - resampled.mean(axis=1)) / np.where(varies, spread, 1)
    if len(values) == 1:
        combined, tolerance, evidence = values[0], float(draws.tolerance[0]), np.ones(1)
        view_pvalues = np.zeros(1)
    else:
        surprise = np.empty(values.shape)  # one over each value's p-value within its own view
        _invert_ranks(values, np.argsort(values, axis=1), draws.tolerance, surprise)
        surprise *= (np.array(weights) / sum(weights))[:, None]
        combined, tolerance, evidence = np.log(surprise.sum(axis=0)), _TIE, surprise[:, 0].copy()
        view_pvalues = share_at_least(surprise.max(axis=0), evidence * (1 - _TIE))
    ordered = np.sort(combined)
    count = len(ordered)
    pvalue, at_top = (
        count - np.searchsorted(ordered, [combined[0] - tolerance, ordered[-1] - tolerance])
    ) / count
    allowed = min(int(alpha * count + 1e-9), count - 1)
    return Verdict(
        statistic=float(combined[0]),
        pvalue=float(pvalue),
        threshold=float(ordered[count - 1 - allowed] + tolerance),
        null_distribution=combined if enumerated else combined[1:],
        smallest_pvalue=float(at_top if enumerated else 1 / count),
        view_statistics=values[:, 0].copy(),
        view_scores=scores,
        view_pvalues=np.maximum(view_pvalues, pvalue),
        view_evidence=evidence,
    )


@jit
def _invert_ranks(
    values: np.ndarray, order: np.ndarray, tolerance: np.ndarray, out: np.ndarray
) -> None:
    count = values.shape[1]
    for view in range(len(values)):
        ordered, below = values[view][order[view]], 0
        for i in range(count):
            while ordered[below] < ordered[i] - tolerance[view]:
                below += 1
            out[view, order[view, i]] = count / (count - below)
        if below > 1 and count - below <= max(2, _TIED_LEADERS * count):
            factor = np.exp(_lead(ordered[:below], ordered[-1]))
            for i in range(below, count):
                out[view, order[view, i]] *= factor


@jit
def _lead(others: np.ndarray, leader: float) -> float:
    """Ranks cannot say how far ahead a view's leader is, so every view's would tie with an
    overwhelming one. If the tail is exponential, its p-value is smaller by exp(-lead), with the
    lead counted in the mean excess of the next values.
    """
    tail = others[-min(max(int(_TAIL_SHARE * len(others)), _LEAST_TAIL) + 2, len(others)) :]
    gap = leader - others[-1]
    scale = max((tail[1:] - tail[0]).mean(), (others[-1] - others[0]) / _SLOPES_TO_THE_RANGE)
    return np.floor(_STEPS * gap / max(scale, gap / _MOST_LEAD) + _OFFSET) / _STEPS


def strongest_first(views: Sequence[View], verdict: Verdict) -> list[int]:
    """Beyond the resamples' reach the evidence is too rough to rank one kind's scales, whose
    scores are comparable.
    """
    evidence, scores = verdict.view_evidence.tolist(), verdict.view_scores.tolist()
    pvalues = verdict.view_pvalues.tolist()
    by_kind: dict[str, float] = {}
    for view, value in zip(views, evidence, strict=True):
        by_kind[view.name] = max(value, by_kind.get(view.name, 0))
    return sorted(
        range(len(views)), key=lambda i: (pvalues[i], -by_kind[views[i].name], -scores[i])
    )
