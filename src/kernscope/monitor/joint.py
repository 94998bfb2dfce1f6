"""Whether the rows as a whole are further from the reference than the tolerance.

No set of rows can change its share by more than the total variation. So at each of the scout's
searches a witness learns which rows the stream favours, and a trial counts those among rows that it
never saw: the kept reference rows, and the stream from then on.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from kernscope.features.axes import Standard
from kernscope.monitor.excess import excess_evidence, of_share
from kernscope.monitor.gauges import COLUMNS_SHARE
from kernscope.monitor.lens import Lens, standard
from kernscope.monitor.patterns import Rows
from kernscope.monitor.scout import Searched
from kernscope.monitor.suspects import Suspects

_MOST_PRODUCTS, _MOST_MULTIPLIED = 32, 1024
"""Pairs of columns, and the columns among which they are sought."""
_REGRESSED = (1, 8, 48)
"""Witnesses regress on so many of the features that differ most."""
_RIDGE = 0.1
_MOST_DEVIATIONS = 4.0
_TIED = 1e-6
"""A cut between values this close would be decided by rounding."""
_PROMISING = 0.75
"""Of the tolerance: what a witness must show in cross-validation, on half the rows, to be tried."""
_MOST_WITNESSES, _MOST_TRIALS = 2, 3
"""These bound the time for a row."""


class Gap(NamedTuple):
    """The change in the share of one set of rows."""

    evidence: float
    reference: float
    stream: float
    features: tuple[int, ...]
    """The encoded columns that count most, if any do."""
    since: int


@dataclass(frozen=True)
class Ingredients:
    """The lens's features, products of pairs of columns, and the scout's suspects."""

    pairs: np.ndarray
    suspects: list[Suspects]

    def __call__(self, lens: Lens, rows: Rows) -> np.ndarray:
        products = rows.seen.scores[:, self.pairs].prod(axis=2)
        suspected = (own.values(rows) for own in self.suspects)
        return np.hstack([lens(rows.seen.rows)[1], products, *suspected])

    def features(self, lens: Lens) -> list[tuple[int, ...]]:
        """The encoded columns in each."""
        alone: list[tuple[int, ...]] = [(index,) for index in range(lens.width)]
        kernels = [()] * (len(lens.features) - 2 * lens.width)
        suspected = (claim.features for own in self.suspects for claim in own.claims)
        return [*alone, *alone, *kernels, *map(tuple, self.pairs.tolist()), *suspected]


@dataclass
class Trial:
    ingredients: Ingredients
    standard: Standard
    weights: np.ndarray
    """(ingredients, witnesses)"""
    cuts: np.ndarray
    """Each witness's set is of the rows above this."""
    features: list[tuple[int, ...]]
    log_share: float
    since: int
    counts: np.ndarray
    """(reference and stream, witnesses)"""
    sizes: np.ndarray

    @classmethod
    def open(cls, lens: Lens, searched: Searched, tolerance: float) -> Self | None:
        both, is_latest = searched.search.both, searched.search.is_latest
        ingredients = Ingredients(_pairs(both.seen.scores, is_latest), searched.suspects)
        scale = standard(values := ingredients(lens, both))
        values = scale.project(values).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        halves = np.arange(len(values)) % 2 == np.array([[0], [1]])
        if not all(0 < is_latest[half].mean() < 1 for half in halves):
            return None
        shown = np.zeros(1)
        for half in halves:
            weights, cuts = _witnesses(lens, values[half], is_latest[half])
            shown = shown + _contrast(is_latest[~half]) @ (values[~half] @ weights > cuts) / 2
        chosen = np.argsort(-shown, kind="stable")[:_MOST_WITNESSES]
        if not len(chosen := chosen[shown[chosen] > _PROMISING * tolerance]):
            return None
        weights, cuts = (own[..., chosen] for own in _witnesses(lens, values, is_latest))
        leading = (weights.T * (_contrast(is_latest) @ values)).argmax(axis=1)
        named = ingredients.features(lens)
        features = [
            named[i] if j < len(_REGRESSED) else () for i, j in zip(leading, chosen, strict=True)
        ]
        share = np.log((1 - COLUMNS_SHARE) * searched.share / len(chosen))
        counts, sizes = np.zeros((2, len(chosen))), np.zeros(2)
        trial = cls(
            ingredients, scale, weights, cuts, features, share, searched.first, counts, sizes
        )
        trial.count(lens, searched.kept, side=0)
        return trial

    def count(self, lens: Lens, rows: Rows, side: int) -> None:
        values = self.standard.project(self.ingredients(lens, rows))
        held = values.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS) @ self.weights > self.cuts
        self.counts[side] += held.sum(axis=0)
        self.sizes[side] += len(held)

    def gap(self, tolerance: float) -> Gap:
        shares = self.counts / self.sizes[:, None]
        before, after = map(of_share, shares, self.sizes)
        evidence = excess_evidence(before, after, tolerance) + self.log_share
        best = int(np.lexsort((after.mean - before.mean, evidence))[-1])
        reference, stream = shares[:, best].tolist()
        return Gap(float(evidence[best]), reference, stream, self.features[best], self.since)


@dataclass
class Trials:
    open: list[Trial] = field(default_factory=list)
    clearest: Gap = Gap(0.0, 0.0, 0.0, (), 0)  # noqa: RUF009

    def play(self, lens: Lens, rows: Rows, searched: Searched | None, tolerance: float) -> None:
        """The rows came before that search."""
        for trial in self.open:
            trial.count(lens, rows, side=1)
        gaps = [trial.gap(tolerance) for trial in self.open]
        self.clearest = max([self.clearest, *gaps], key=lambda gap: gap.evidence)
        if searched is None:
            return
        order = np.argsort([gap.reference - gap.stream for gap in gaps], kind="stable")
        self.open = [
            self.open[i]
            for i in order[: _MOST_TRIALS - 1]
            if gaps[i].stream - gaps[i].reference > _PROMISING * tolerance
        ]
        if (opened := Trial.open(lens, searched, tolerance)) is not None:
            self.open.append(opened)


def _contrast(is_latest: np.ndarray) -> np.ndarray:
    """Weights that give the stream's mean less the reference's."""
    return np.where(is_latest, 1 / is_latest.sum(), -1 / (~is_latest).sum())


def _pairs(scores: np.ndarray, is_latest: np.ndarray) -> np.ndarray:
    """Those whose products' means differ most."""
    scores = scores[:, :_MOST_MULTIPLIED]
    gaps = (scores.T * _contrast(is_latest).astype(scores.dtype)) @ scores
    first, second = np.triu_indices(len(gaps), 1)
    evidence = (gaps**2 / ((scores**2).T @ scores**2 + 1))[first, second]
    chosen = np.argsort(-evidence, kind="stable")[:_MOST_PRODUCTS]
    return np.column_stack([first[chosen], second[chosen]])


def _witnesses(
    lens: Lens, values: np.ndarray, is_latest: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Ridge regressions, and then the MMD witness of each of the lens's blocks; and for each, the
    cut above which the stream most outweighs the reference.
    """
    contrast = _contrast(is_latest)
    gaps = contrast @ values
    order = np.argsort(-abs(gaps), kind="stable")
    regressions = np.zeros((len(gaps), len(_REGRESSED)))
    for place, count in enumerate(_REGRESSED):
        own = values[:, order[:count]]
        covariance = np.atleast_2d(np.cov(own.T)) + _RIDGE * np.eye(own.shape[1])
        regressions[order[:count], place] = np.linalg.solve(covariance, gaps[order[:count]])
    blocks = np.pad(lens.blocks, [(0, len(gaps) - len(lens.features)), (0, 0)]) * gaps[:, None]
    weights = np.hstack([regressions, blocks])
    witnessed = values @ weights
    ranks = np.argsort(witnessed, axis=0)
    rising = np.take_along_axis(witnessed, ranks, axis=0)
    gains = np.where(np.diff(rising, axis=0) > _TIED, -contrast[ranks].cumsum(axis=0)[:-1], -1)
    best, own = gains.argmax(axis=0), np.arange(weights.shape[1])
    return weights, (rising[best, own] + rising[best + 1, own]) / 2
