"""Which linear tie among the columns is looser or tighter in one of two samples."""

from __future__ import annotations

import numpy as np

from kernscope.explain.relation_reading import NOTHING, Described, TwoSamples
from kernscope.explain.spelling import spelled_apart, spelled_spreads

_MOST_COLUMNS, _ROWS_TO_A_COLUMN = 128, 4
"""Beyond these, a fit of each column on all the others would be slow, or mostly noise."""
_MOST_DEVIATIONS, _RIDGE = 8, 1e-4
_COMPONENTS, _POWER_STEPS = 3, 8
_PAIR, _OF_THEIR_DUE = 2, 0.3
"""A change is in the whole only if, without the pair of columns that changed most, the others
keep this part of their share of the evidence."""
_TIED = 0.5
"""A column is tied to the others if they leave less of its variance than this."""
_NEARLY_AS_CLEAR = 0.7
"""Every column of a tie shows its change. Of those, the one that the others fix best is named."""
_MOST_PARTNERS, _NEARLY_AS_CLOSE = 8, 1.3
"""Partners are added until they leave at most that many times what all the columns do."""


def read_ties(samples: TwoSamples, features: np.ndarray) -> Described:
    values = samples.values(features.tolist())
    if min(map(len, values)) < 2 * _MOST_PARTNERS:
        return NOTHING
    standard = [_standardised(own) for own in values]
    correlations = np.sum([own.T @ own for own in standard], axis=0) / sum(map(len, standard))
    options = [_all_ties(samples, values, correlations)]
    if len(features) <= min(_MOST_COLUMNS, min(map(len, values)) / _ROWS_TO_A_COLUMN):
        options.append(_one_tie(samples, features, standard, correlations))
    return max(options, key=lambda option: option.evidence)


def _standardised(values: np.ndarray) -> np.ndarray:
    """With a blank at its column's mean."""
    known = np.ma.masked_invalid(values)
    known = known / np.ma.maximum(abs(known).max(axis=0), 1e-300)  # keeps the squares in range
    standard = ((known - known.mean(axis=0)) / known.std(axis=0)).filled(0.0)
    return standard.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)


def _z_scores(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    variance = before.var(axis=0) / len(before) + after.var(axis=0) / len(after)
    return (after.mean(axis=0) - before.mean(axis=0)) / np.sqrt(variance + 1e-12)


def _all_ties(samples: TwoSamples, values: list[np.ndarray], correlations: np.ndarray) -> Described:
    """On one scale for both samples: their own would add the noise of what all columns share."""
    common = np.split(_standardised(np.vstack(values)), [len(values[0])])
    common = [own - own.mean(axis=0) for own in common]
    others = correlations * (1 - np.eye(len(correlations)))
    partner = abs(others).argmax(axis=1)
    signs = np.sign(others[np.arange(len(partner)), partner])
    axes = correlations[:, : 2 * _COMPONENTS]
    for _ in range(_POWER_STEPS):
        axes = np.linalg.qr(correlations @ axes)[0]
    axes = axes[:, :_COMPONENTS]
    words = "the gap between each and the one most correlated with it"
    gaps = {words: [own - signs * own[:, partner] for own in common]}
    if len(partner) > 2 * _COMPONENTS:
        words = f"what their first {_COMPONENTS} principal components leave unexplained"
        gaps[words] = [own - own @ axes @ axes.T for own in common]
    options = []
    for words, each in gaps.items():
        squares = [np.mean(own**2, axis=1) for own in each]
        z = float(_z_scores(*squares))
        sizes = spelled_apart("number", *(float(np.sqrt(own.mean())) for own in squares))
        sentence = (
            f"the {len(partner):,} columns are more {'loosely' if z > 0 else 'tightly'} tied as a "
            f"whole: in standard deviations, {words} is {samples.against(*sizes)}"
        )
        moved = np.sign(z) * (np.mean(each[1] ** 2, axis=0) - np.mean(each[0] ** 2, axis=0))
        rest = np.argsort(moved)[:-_PAIR]
        beyond = np.sign(z) * _z_scores(*(np.mean(own[:, rest] ** 2, axis=1) for own in each))
        is_whole = beyond**2 >= _OF_THEIR_DUE * z**2 * len(rest) / len(partner) and beyond > 0
        options.append(Described(sentence, (), z**2) if is_whole else NOTHING)
    return max(options, key=lambda option: option.evidence)


def _one_tie(
    samples: TwoSamples, features: np.ndarray, standard: list[np.ndarray], correlations: np.ndarray
) -> Described:
    precision = np.linalg.inv(correlations + _RIDGE * np.eye(len(correlations)))
    left = 1 / precision.diagonal()
    z = _z_scores(*(np.log(0.5 + (own @ precision) ** 2 * left) for own in standard))
    squares = z**2 * (left < _TIED)
    if not squares.any():
        return NOTHING
    column = int(np.where(squares >= _NEARLY_AS_CLEAR * squares.max(), left, np.inf).argmin())
    named = features[[column, *_partners(correlations, column, left[column])]].tolist()
    complete = samples.complete(named)
    if min(map(len, complete)) < 2 * _MOST_PARTNERS:
        return NOTHING
    misses, feature = [_misses(own) for own in complete], samples.pooled.feature(named[0])
    measures = {
        "the sd of a linear fit's errors": [float(own.std()) for own in misses],
        "a linear fit's median error": [float(np.median(abs(own))) for own in misses],
    }
    for measure, (before, after) in measures.items():
        if (after > before) == (z[column] > 0):
            sizes = spelled_spreads(feature.kind, feature.scale * before, feature.scale * after)
            partners = samples.all_named(named[1:])
            sentence = (
                f"{samples.name(named[0])} follows {partners} {'less' if z[column] > 0 else 'more'}"
                f" closely: {measure} is {samples.against(*sizes)}"
            )
            return Described(sentence, tuple(named), float(squares[column]))
    return NOTHING


def _partners(correlations: np.ndarray, column: int, least: float) -> list[int]:
    """The few columns that predict this one nearly as well as all do, by forward selection."""
    left = correlations.copy()
    chosen: list[int] = []
    while len(chosen) < _MOST_PARTNERS:
        gains = left[column] ** 2 / np.maximum(left.diagonal(), _RIDGE)
        gains[[column, *chosen]] = -1
        chosen.append(best := int(gains.argmax()))
        left -= np.outer(left[best], left[best]) / max(left[best, best], _RIDGE)
        if left[column, column] <= _NEARLY_AS_CLOSE * least or len(chosen) == len(left) - 1:
            break
    return chosen


def _misses(values: np.ndarray) -> np.ndarray:
    """The errors of a least-squares fit of the first column on the rest."""
    centred = values - values.mean(axis=0)
    others = centred[:, 1:] / np.maximum(abs(centred[:, 1:]).max(axis=0), 1e-300)
    return centred[:, 0] - others @ np.linalg.lstsq(others, centred[:, 0], rcond=None)[0]
