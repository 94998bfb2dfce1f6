"""Which values go together in one of two samples that otherwise seldom do."""

from __future__ import annotations

import math

import numpy as np

from kernscope.explain.condition_words import condition_words
from kernscope.explain.relation_reading import NOTHING, Described, TwoSamples
from kernscope.explain.spelling import spelled_shares
from kernscope.features.conditions import Conditions
from kernscope.features.oddness import Oddness
from kernscope.features.round_cuts import FINE, Term, roundest
from kernscope.features.values import QUANTITIES, as_given
from kernscope.wording import listed

_MOST_PARTNERS, _LEAST_PART = 3, 0.3
"""Other columns are named if they bring this part of what the first of them does."""


def read_oddness(samples: TwoSamples, probe: Oddness, column: int) -> Described:
    """`column` is numbered as the probe's features are."""
    conditions = probe.conditions
    own = np.flatnonzero(conditions.column == column)
    held = [conditions.hold(rows).astype(np.float32) for rows in samples.rows]
    before, after = (each[own] @ each.T / each.shape[1] for each in held)
    gaps = (after - before) * probe.table[own]
    gaps *= np.sign(gaps.sum())
    by_partner = np.bincount(conditions.column, gaps.sum(axis=0))
    partners = np.argsort(-by_partner)[:_MOST_PARTNERS]
    partners = partners[by_partner[partners] > _LEAST_PART * by_partner.max()]
    if not len(partners):
        return NOTHING
    is_odd = (probe.table[own] > 0) & np.isin(conditions.column, partners)
    shares = [float(np.mean((each[own] * (is_odd @ each)).any(axis=0))) for each in held]
    # A value that is new or commoner brings odd pairs with it, and that is no broken relation.
    chance = [each[own].mean(axis=1) @ is_odd @ each.mean(axis=1) for each in held]
    rates = np.array(shares) / np.maximum(chance, 1e-12) * min(chance)
    evidence = 4 * np.diff(np.sqrt(rates))[0] ** 2 / sum(1 / each.shape[1] for each in held)
    first, second = np.unravel_index((gaps * is_odd).argmax(), gaps.shape)
    example = " with ".join(_words(samples, conditions, int(each)) for each in (own[first], second))
    features = [int(conditions.feature[conditions.column == c][0]) for c in (column, *partners)]
    name, *others = map(samples.name, features)
    sentence = (
        f"{name} goes with {listed(others)} in ways that are otherwise rare, such as {example}: "
        f"the share of such rows is {samples.against(*spelled_shares(*shares))}"
    )
    return Described(sentence, tuple(features), float(evidence))


def _words(samples: TwoSamples, conditions: Conditions, place: int) -> str:
    index, low, high = int(conditions.feature[place]), conditions.low[place], conditions.high[place]
    feature = conditions.pooled.feature(index)
    if feature.kind not in QUANTITIES:
        return condition_words(conditions.pooled, Term(index, FINE, lacks=math.isinf(low)))
    # An end may be a value that the range holds or one that it leaves out, so the rows decide.
    values = np.unique(np.concatenate(samples.complete([index])))
    start, stop = np.searchsorted(values, low), np.searchsorted(values, high, "right")

    def given(rank: np.intp) -> float:
        return as_given(feature, float(values[rank]), samples.rows[0].dtype)

    if stop - start == 1:
        return condition_words(conditions.pooled, Term(index, FINE, given(start), given(start)))
    above, upto = (
        roundest(feature.kind, given(rank - 1), given(rank)) if 0 < rank < len(values) else end
        for rank, end in ((start, -math.inf), (stop, math.inf))
    )
    return condition_words(conditions.pooled, Term(index, FINE, above, upto))
