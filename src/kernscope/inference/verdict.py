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
_TAIL_SHARE, _LEAST_TAIL = 0.1, 12
"""An exponential tail is fitted to this share of a view's values. Less would be noisier."""
_LEADERS, _LEAST_LEADERS = 0.0025, 2
"""The very largest values may stand far ahead, and so have no say in the fit."""
_MOST_MISFIT = 2.0
"""Short of the leaders, a fitted p-value stays within this factor of the rank's, since a tail can
have any shape."""
_SQUARES_SCALE, _TRUST = 2.0, 0.75
"""A squared z-score's tail has about this scale. A fit that is anywhere near moves that far toward
it, which takes out most of its noise."""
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


def judge(
    draws: Draws,
    weights: Sequence[float],
    alpha: float,
    enumerated: bool,
    ranked: int | None = None,
    spent: int = 0,
) -> Verdict:
    """One view is ranked as it is. Several are each turned into a p-value for every labelling;
    the statistic is then minus the log of their weighted harmonic mean.

    Only the first `ranked` labellings are compared; the others help to fit the views' tails. The
    p-value is raised by `spent` labellings, for a level that was spent elsewhere.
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
        combined, tolerance, evidence = values[0, :ranked], float(draws.tolerance[0]), np.ones(1)
        view_pvalues = np.zeros(1)
    else:
        surprise = np.empty(values.shape)  # one over each value's p-value within its own view
        is_square = np.full(len(values), draws.is_square)
        _invert_ranks(values, np.argsort(values, axis=1), draws.tolerance, is_square, surprise)
        surprise = surprise[:, :ranked] * (np.array(weights) / sum(weights))[:, None]
        combined, tolerance, evidence = np.log(surprise.sum(axis=0)), _TIE, surprise[:, 0].copy()
        view_pvalues = share_at_least(surprise.max(axis=0), evidence * (1 - _TIE))
    ordered = np.sort(combined)
    count = len(ordered)
    pvalue, at_top = (
        count - np.searchsorted(ordered, [combined[0] - tolerance, ordered[-1] - tolerance])
    ) / count
    allowed = int(np.clip(int(alpha * count + 1e-9) - spent, 0, count - 1))
    pvalue = min(round(pvalue * count) + spent, count) / count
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
    values: np.ndarray,
    order: np.ndarray,
    tolerance: np.ndarray,
    is_square: np.ndarray,
    out: np.ndarray,
) -> None:
    """One over each value's p-value within its view. Far out, a rank is noisy, and cannot say how
    far ahead a leader is, so there the p-value comes from the tail's slope.
    """
    count = values.shape[1]
    tail = min(max(int(_TAIL_SHARE * count), _LEAST_TAIL), count - 1)
    leaders = max(int(_LEADERS * count), _LEAST_LEADERS)
    for view in range(len(values)):
        ordered, below = values[view][order[view]], 0
        edge, scale = ordered[-1 - tail], _tail_scale(ordered, tail, leaders)
        if is_square[view] and abs(scale - _SQUARES_SCALE) < _SQUARES_SCALE / 2:
            scale += _TRUST * (_SQUARES_SCALE - scale)
        for i in range(count):
            while ordered[below] < ordered[i] - tolerance[view]:
                below += 1
            surprise = count / (count - below)
            if count - below <= tail > leaders:
                gap = ordered[below] - edge
                lead = np.floor(_STEPS * gap / max(scale, gap / _MOST_LEAD) + _OFFSET) / _STEPS
                fitted = max(count / tail * np.exp(lead), surprise / _MOST_MISFIT)
                leads = count - below <= leaders
                surprise = fitted if leads else min(fitted, surprise * _MOST_MISFIT)
            out[view, order[view, i]] = surprise


@jit
def _tail_scale(ordered: np.ndarray, tail: int, leaders: int) -> float:
    """The mean excess of the largest values, with the leaders' censored."""
    if tail <= leaders:
        return 0.0
    edge, last = ordered[-1 - tail], ordered[-1 - leaders]
    excess = (np.minimum(ordered[-tail:], last) - edge).sum() / (tail - leaders)
    return max(excess, (last - ordered[0]) / _SLOPES_TO_THE_RANGE)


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
