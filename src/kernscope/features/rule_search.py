"""Which rules of one, two and three conditions are tried as segments. The choice is blind."""

from typing import NamedTuple

import numpy as np

from kernscope.features.conditions import Rules, surprise
from kernscope.features.round_cuts import BAND, COARSE, RoundConditions
from kernscope.features.screening import screen

_MOST_JOINED = {2: 448, 3: 64}
"""How many conditions all meet one another, by the length of the rule. They bound the time."""
_ROWS_FOR_TRIPLES = 4096
_BAND_HANDICAP = 6.0
"""As a squared z-score, what a second threshold must add. Its best choice adds some by chance."""
_LEAST_ROWS = 10
"""Fewer pooled rows, even all in one sample, would not stand out among the rules."""
_LARGEST_SHARE, _IMPLIED = 0.5, 0.9
"""A longer rule is not tried if it holds for more of the rows than the first, or for more than
the second of those that it holds for without one of its conditions."""


class Tried(NamedTuple):
    rules: Rules
    handicaps: np.ndarray


def rules_to_try(fitted: RoundConditions, rows: np.ndarray, most: int) -> dict[int, Tried]:
    """By their length: every condition alone, at most `most` pairs, and half as many triples."""
    conditions = fitted.conditions
    each = np.arange(len(conditions))
    are_bands = [-np.inf < term.above < term.upto < np.inf for term in fitted.terms]
    costs = _BAND_HANDICAP * np.array(are_bands)
    tried = {1: Tried(Rules(conditions, np.column_stack([each, each])), costs)}
    grades = np.array([term.grade for term in fitted.terms])
    joinable = np.flatnonzero(grades <= BAND)
    alone = np.zeros(len(each))
    if len(joinable):
        alone[joinable] = conditions[joinable].hold(rows).sum(axis=1)
    least = _LEAST_ROWS * len(rows) / conditions.pooled.size
    for length, grade, search in ((2, BAND, _pairs), (3, COARSE, _triples)):
        own = np.flatnonzero((grades <= grade) & (alone >= least))
        # Too many bands would push out the plainer rules.
        own = own[grades[own] < BAND] if len(own) > _MOST_JOINED[length] // 2 else own
        balance = np.minimum(alone, len(rows) - alone)[own]
        own = own[np.lexsort((-balance, grades[own]))[: _MOST_JOINED[length]]]
        own = own[np.argsort(alone[own], kind="stable")]  # so that a pair has its rarer first
        if len(np.unique(conditions.column[own])) < length:
            continue
        held = conditions[own].hold(rows if length == 2 else rows[:_ROWS_FOR_TRIPLES])
        apart = np.triu(conditions.column[own, None] != conditions.column[own])
        parts, found, evidence = search(held.astype(np.float32), apart)
        usable = (found / held.shape[1] >= least / len(rows)) & (evidence >= 0)
        usable &= found <= _LARGEST_SHARE * held.shape[1]
        if usable.any():
            kept, handicaps = _likeliest(evidence[usable], most // (length - 1))
            parts = own[parts[usable][kept]]
            tried[length] = Tried(Rules(conditions, parts), handicaps + costs[parts].sum(axis=1))
    return tried


def _likeliest(evidence: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Half the level is shared evenly, and half goes by each rule's surprise in the pooled rows."""
    kept = np.sort(np.argsort(-evidence, kind="stable")[:most])
    screened = screen(evidence[kept], len(evidence), most)
    weights = np.full(len(kept), 1 / len(kept))
    weights[screened.kept] += screened.chances / max(screened.chances.sum(), 1)
    return kept, -2 * np.log(weights / weights.max())


_Searched = tuple[np.ndarray, np.ndarray, np.ndarray]
"""(rules, conditions in each), their rows, and their surprise: -1 if a condition is idle."""


def _pairs(held: np.ndarray, apart: np.ndarray) -> _Searched:
    both = held @ held.T
    i, j = np.nonzero(apart)
    found, alone = both[i, j], both.diagonal()
    evidence = surprise(found, alone[i], alone[j], held.shape[1])
    return np.column_stack([i, j]), found, np.where(found < _IMPLIED * alone[i], evidence, -1)


def _triples(held: np.ndarray, apart: np.ndarray) -> _Searched:
    both, three = held @ held.T, np.zeros((len(held),) * 3, np.float32)
    for middle in range(1, len(held) - 1):
        three[:middle, middle, middle + 1 :] = held[:middle] * held[middle] @ held[middle + 1 :].T
    i, j, k = np.nonzero(apart[:, :, None] & apart[:, None, :] & apart & (three > 0))
    found, pairs = three[i, j, k], np.array([both[i, j], both[i, k], both[j, k]], np.float64)
    # What the three pairs imply, by Kirkwood's approximation.
    expected = pairs.prod(axis=0) * held.shape[1] / both[i, i] / both[j, j] / both[k, k]
    evidence = 4 * (np.sqrt(found) - np.sqrt(expected)) ** 2
    is_needed = found < _IMPLIED * pairs.min(axis=0)
    return np.column_stack([i, j, k]), found, np.where(is_needed, evidence, -1)
