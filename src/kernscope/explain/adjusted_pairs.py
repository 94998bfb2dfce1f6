"""Which pairs of samples differ given the covariates, each where its own two samples overlap."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kernscope._runtime.randomness import Stream
from kernscope.explain.pairs import PairRow, PairTest, adjusted_by_holm
from kernscope.explain.table import Table
from kernscope.inference.conditional import Question, TooFewRows
from kernscope.inference.driver import Settings
from kernscope.inference.verdict import strongest_first
from kernscope.inputs.blind import Blind


def adjusted_pairs(
    data: Blind, question: Question, rows: np.ndarray, settings: Settings, control: int | None
) -> Table[PairRow]:
    names, samples = data.pooled.names, data.pooled.sample_of(rows)

    def test(pair: tuple[int, int], needed: int) -> PairTest:
        rng = data.rng(Stream.PAIRS, pair[0] * len(names) + pair[1])
        own = replace(settings, n_resamples=max(settings.n_resamples, needed))
        try:
            outcome = question.answer(rows[np.isin(samples, pair)], own, rng).outcome
        except TooFewRows:
            return 1.0, "none: too few rows overlap", 0.0
        best = strongest_first(outcome.views, outcome.verdict)[0]
        score = float(outcome.verdict.view_scores[best])
        return outcome.verdict.pvalue, outcome.views[best].name, score

    return adjusted_by_holm(names, control, test, settings.alpha, settings.runner)
