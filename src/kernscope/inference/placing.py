"""Where a change lies, from each row's odds of belonging before it or after it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import nnls

from kernscope.inference.stretch import Stretch

_DROP = 5.2
"""The places within this much log-likelihood of the best form the interval. With known laws on both
sides, about 3.7 covers 95%; the rest allows for their being estimated."""
_SURE, _TO_A_POINT = 6.0, 4
"""The log-odds that one point can give, since an outlier can lie on either side; and the odds for
each point of the smaller side, since few cannot show how rare outliers are."""
_ROUNDS = 3
_NARROW, _ZOOMED_ROWS = 16, 2**16
"""An interval of up to so many points is searched row by row."""
_LEAST_VARIANCE = 0.05
"""Of a feature's, that counts as lying within the two sides."""


class Place(NamedTuple):
    best: int
    low: int
    high: int


@dataclass(frozen=True, eq=False)
class Witness:
    """The function of the features that best tells the points before a cut from those after."""

    weights: np.ndarray
    values: np.ndarray
    """At each point, from weights that were fitted without it and the points that it remembers."""
    memory: float

    @classmethod
    def fit(cls, stretch: Stretch, points: np.ndarray, later: np.ndarray) -> Self:
        labels = later - later.mean()
        points, size = points - points.mean(axis=0), labels @ labels
        gaps = labels @ points
        total = np.sum(points**2, axis=0)
        within = np.maximum(total - gaps**2 / size, _LEAST_VARIANCE * total) / len(points) + 1e-12
        near = 2 * min(int(stretch.memory.max() - 0.5), len(points) // 16) + 1
        own = near * uniform_filter1d(points * labels[:, None], near, axis=0, mode="constant")
        emphases = _emphases(stretch, gaps**2 / size / within / stretch.memory)
        emphases /= (within * stretch.memory)[:, None]
        values = (points * (gaps - own)) @ emphases
        deviations = values.std(axis=0) + 1e-300
        mix = nnls(values / deviations, labels)[0] / deviations
        weights = gaps * (emphases @ mix)
        memory = np.average(stretch.memory, weights=weights**2 * within + 1e-300)
        return cls(weights, values @ mix, float(memory))


def _emphases(stretch: Stretch, evidence: np.ndarray) -> np.ndarray:
    """(features, candidates): each group by itself, and the features that stand out by far."""
    candidates = np.zeros((len(evidence), len(stretch.features.groups) + 1))
    for place, group in enumerate(stretch.features.groups):
        candidates[group.span, place] = 1
    by_chance = max(2 * np.log(len(evidence)) + 2, evidence.max() / 4)
    candidates[:, -1] = (1 - by_chance / evidence.clip(1e-9)).clip(0)
    return candidates


def place(stretch: Stretch, first: int, cut: int, last: int) -> Place:
    """The one change among the points from `first` to `last`, starting from a `cut` among them."""
    edges = stretch.edges[first : last + 1]
    points = stretch.clipped[first:last]
    cut -= first
    for _ in range(_ROUNDS):
        later = np.arange(len(points)) >= cut
        witness = Witness.fit(stretch, points, later)
        odds = _odds(witness.values, later) / witness.memory
        before, cut = cut, int(np.cumsum(odds)[:-1].argmax()) + 1
        if cut == before:
            break
    found = _summarised(edges, np.append(0, np.cumsum(odds)), stretch)
    low, high = np.searchsorted(edges, [found.low, found.high])
    if len(edges) > edges[-1] - edges[0] or high - low > _NARROW:
        return found
    return _by_rows(stretch, edges, odds, witness, max(low - 2, 0), min(high + 1, len(points)))


def _odds(values: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Each value's log-odds of lying before the cut, were both sides normal with one variance."""
    before, after = values[~later].mean(), values[later].mean()
    variance = np.mean((values - np.where(later, after, before)) ** 2) + 1e-300
    sure = min(_SURE, np.log(_TO_A_POINT * np.bincount(later).min()))
    return np.clip((before - after) * (values - (before + after) / 2) / variance, -sure, sure)


def _by_rows(
    stretch: Stretch, edges: np.ndarray, odds: np.ndarray, witness: Witness, low: int, high: int
) -> Place:
    """The same with the points from `low` to `high` taken apart into their rows."""
    totals = np.append(0, np.cumsum(odds))
    start, stop, cut = edges[low], edges[high], totals[1:-1].argmax() + 1
    if stop - start > _ZOOMED_ROWS or stretch.log.whole_times:
        return _summarised(edges, totals, stretch)
    weights, size = witness.weights * stretch.scale, edges[1] - edges[0]
    margin = _NARROW * size
    first, last = max(start - margin, edges[0]), min(stop + margin, edges[-1])
    log, features = stretch.log, stretch.features
    blocks = log.over_blocks(lambda places: features(log.rows(places)) @ weights, first, last)
    values, later = np.concatenate([*blocks]), np.arange(first, last) >= edges[cut]
    # Rows that remember one another say less than their number suggests, and their points show it.
    rest = values - np.where(later, values[later].mean(), values[~later].mean())
    sums = rest.reshape(-1, size).sum(axis=1)
    memory = max(np.mean(sums**2) / size / (np.mean(rest**2) + 1e-300), 1) * witness.memory
    own = np.cumsum(_odds(values, later)[start - first : stop - first] / memory) + totals[low]
    places = np.concatenate([edges[: low + 1], np.arange(start, stop) + 1, edges[high + 1 :]])
    totals = np.concatenate([totals[: low + 1], own, totals[high + 1 :] - totals[high] + own[-1]])
    return _summarised(places, totals, stretch)


def _summarised(places: np.ndarray, likelihoods: np.ndarray, stretch: Stretch) -> Place:
    """Among the places at which a new time begins. The best is the median by likelihood."""
    cuts = stretch.log.cuts_within(places[0], places[-1])
    cuts = cuts if len(cuts) else stretch.log.cuts_within(stretch.start, stretch.stop)
    logs = np.interp(cuts, places, likelihoods)
    logs -= logs.max()
    masses, near = np.cumsum(np.exp(logs)), cuts[logs >= -_DROP]
    best = cuts[np.searchsorted(masses, masses[-1] / 2)]
    return Place(int(best), int(min(near[0], best)), int(max(near[-1], best)))
