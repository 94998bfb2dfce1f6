"""Which pairs of samples differ, at a family-wise level by Holm's method."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

import numpy as np

from kernscope._runtime.randomness import Stream
from kernscope._runtime.threads import thread_map
from kernscope.explain.evidence import Evidence
from kernscope.explain.table import Row, Table
from kernscope.inference.multiplicity import holm
from kernscope.inference.verdict import strongest_first

_STEPS_BELOW_LEVEL = 4
"""Resamples should allow this many p-values below Holm's strictest level, or power is lost."""
_NEAR_FLOOR = 10
"""Only a p-value within this factor of the smallest could fall much on more resamples."""
_MOST_RESAMPLES = 200_000
"""Bounds time and memory. It is what 2,500 pairs need at the usual level."""


@dataclass(frozen=True)
class PairRow(Row):
    first: str
    second: str
    pvalue: float
    """Family-wise, over all the pairs."""
    reject: bool
    view: str
    score: float
    headings: ClassVar = {
        "first": "first",
        "second": "second",
        "pvalue": "p-value",
        "reject": "differ",
        "view": "seen best by",
    }


def compare_pairs(evidence: Evidence, control: int | None) -> Table[PairRow]:
    names, views, alpha = evidence.data.pooled.names, evidence.views, evidence.alpha
    pairs = list(combinations(range(len(names)), 2))
    if control is not None:
        pairs = [(control, other) for other in range(len(names)) if other != control]
    needed = int(_STEPS_BELOW_LEVEL * len(pairs) / alpha)

    def test(pair: tuple[int, int]) -> tuple[float, str, float]:
        chosen = np.flatnonzero(np.isin(evidence.bins.sample, pair))
        rng = evidence.data.rng(Stream.PAIRS, pair[0] * len(names) + pair[1])
        verdict = evidence.verdict(rng, chosen)
        is_near_floor = verdict.pvalue <= _NEAR_FLOOR * verdict.smallest_pvalue
        if is_near_floor and needed > evidence.n_resamples:
            verdict = evidence.verdict(rng, chosen, min(needed, _MOST_RESAMPLES))
        best = strongest_first(views, verdict)[0]
        return verdict.pvalue, views[best].name, float(verdict.view_scores[best])

    pvalues, seen_by, scores = zip(*thread_map(test, pairs, evidence.runner.workers), strict=True)
    adjusted = holm(np.array(pvalues)).tolist()
    rows = [
        PairRow(names[first], names[second], pvalue, pvalue <= alpha, view, score)
        for (first, second), pvalue, view, score in zip(
            pairs, adjusted, seen_by, scores, strict=True
        )
    ]
    return Table(sorted(rows, key=lambda row: (row.pvalue, -row.score)))
