"""Which columns differ: each one's best evidence of any kind, and its family-wise p-value."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np

from kernscope._runtime.randomness import Stream
from kernscope.engine.row_sums import over_blocks
from kernscope.explain.evidence import Evidence
from kernscope.explain.table import NEAR_MISS
from kernscope.features.cell_kinds import Intervals
from kernscope.features.cells import Cells, Counts, add_counts, count_marks
from kernscope.features.landmarks import searched_rows
from kernscope.features.scores import ColumnScores, NormalScores, column_sums, fit_scores
from kernscope.features.screening import Screened
from kernscope.features.values import any_feature
from kernscope.inference.multiplicity import handicap_of, share_at_least
from kernscope.inputs.blind import Blind
from kernscope.resampling.relabelling import Relabel
from kernscope.statistics.cell_views import CellScan, by_column
from kernscope.statistics.feature_views import (
    FEATURES_AT_ONCE,
    FeatureViews,
    squared_gaps,
    standardised,
)
from kernscope.statistics.lopsided import (
    ROUNDING,
    can_stand_out,
    lopsided_together,
    most_lopsided,
    overlaps,
    size_handicaps,
)

_WEIGHTS = {
    "scores": 1.0,
    "items": 1.0,
    "many items": 0.5,
    "wild values": 1.0,
    "heaps": 1.0,
    "shapes": 0.4,
    "far tail": 0.2,
    "intervals": 0.2,
}
"""Each kind's share of the level, relative to the others'. Tails and intervals mostly repeat
what the scores see."""
_DIFFUSE = 0.1
"""A change lies in many items if none has this share of it."""


@dataclass(frozen=True)
class Finding:
    """One column's best evidence."""

    name: str
    kind: str
    pvalue: float
    evidence: float
    """As a squared z-score."""
    place: int
    """Which of its kind's features or cells it is."""


@dataclass(frozen=True)
class _Scores:
    features: np.ndarray
    places: np.ndarray
    observed: np.ndarray
    largest: np.ndarray
    handicaps: np.ndarray | float = 0.0
    """What was taken from each one before the largest was found."""


class ColumnScan:
    def __init__(self, evidence: Evidence, data: Blind) -> None:
        self.pooled, self.bins, self.mix = data.pooled, evidence.bins, evidence.mix()
        self._unjudged = evidence.unjudged
        self.scores = fit_scores(data)
        self._sums = {"scores": _score_sums(evidence, data, self.scores)} | _shape_sums(evidence)
        self.cells, self._heaps = _cells(evidence, data, self.scores)
        self._relabellings = Relabel(self.bins).draw(evidence.n_resamples, data.rng(Stream.COLUMNS))

    def findings(self) -> list[Finding]:
        """The most significant first."""
        kinds = {kind: self._of_sums(sums) for kind, sums in self._sums.items()}
        kinds |= {kind: self._of_cells(kind) for kind in self.cells}
        if "items" in self.cells and isinstance(self.scores, NormalScores):
            kinds["many items"] = self._of_many(self.cells["items"])
        handicaps = {
            kind: handicap_of(own.largest, self.weight(kind))
            for kind, own in kinds.items()
            if len(own.places)
        }
        merits = [kinds[kind].largest - handicap for kind, handicap in handicaps.items()]
        largest = np.max(merits, axis=0) if merits else np.full(1, np.inf)
        found: list[tuple[float, Finding]] = []
        for kind, handicap in handicaps.items():
            own = kinds[kind]
            merit = own.observed - own.handicaps - handicap
            pvalues = share_at_least(largest, merit - ROUNDING * (own.observed + 1))
            # A sparse column beyond the commonest ones is listed only if it may have changed.
            listed = (pvalues <= NEAR_MISS) | isinstance(self.scores, NormalScores)
            for i in np.flatnonzero(listed | (kind == "scores")).tolist():
                name = any_feature(self.pooled, int(own.features[i])).column
                pvalue = 1.0 if name in self._unjudged else float(pvalues[i])
                numbers = pvalue, float(own.observed[i]), int(own.places[i])
                found.append((merit[i], Finding(name, kind, *numbers)))
        best: dict[str, Finding] = {}
        for _, finding in sorted(found, key=lambda pair: (pair[1].pvalue, -pair[0])):
            best.setdefault(finding.name, finding)
        return list(best.values())

    def weight(self, kind: str) -> float:
        """Heaps count as far as the pooled rows seem to hold any, as they do in the test."""
        return _WEIGHTS[kind] * (self._heaps.belief if self._heaps and kind == "heaps" else 1.0)

    def extremes(self, finding: Finding) -> tuple[int, int]:
        """The samples with the least and the most of what a finding measures."""
        if finding.kind in self._sums:
            sums = self._sums[finding.kind][:, finding.place]
        else:
            cells = self.cells["items" if finding.kind == "many items" else finding.kind]
            sums = cells.counts[[finding.place]].toarray()[0]
        bins = self.bins
        means = np.bincount(bins.sample, bins.centred(sums)) / np.bincount(bins.sample, bins.sizes)
        return int(means.argmin()), int(means.argmax())

    def is_diffuse(self, finding: Finding) -> bool:
        """Whether it lies in many levels or words, of which none has much of it."""
        if finding.kind != "many items":
            return False
        leaning = self._leaning(self.cells["items"][self._items_by_column[finding.name]])
        return bool(leaning.max() < _DIFFUSE * leaning.sum())

    @cached_property
    def _items_by_column(self) -> dict[str, np.ndarray]:
        return by_column(self.cells["items"], self.pooled)

    def _leaning(self, items: Cells) -> np.ndarray:
        """How far each item is confined to one sample."""
        bins = self.bins
        by_sample = items.counts @ np.eye(bins.samples)[bins.sample]
        return np.ptp(np.sqrt(by_sample / np.bincount(bins.sample, bins.sizes)), axis=1) ** 2

    def _of_sums(self, sums: np.ndarray) -> _Scores:
        features, _ = standardised(sums, self.bins, each=True)
        observed, largest = np.zeros(len(features)), np.zeros(len(self._relabellings))
        for first in range(0, len(features), FEATURES_AT_ONCE):
            squares = squared_gaps(features[first : first + FEATURES_AT_ONCE], self._relabellings)
            observed[first : first + len(squares)] = squares[:, 0]
            np.maximum(largest, squares.max(axis=0), out=largest)
        columns = np.resize(self.scores.columns, len(features))
        return _Scores(columns, np.arange(len(features)), observed, largest)

    def _of_cells(self, kind: str) -> _Scores:
        cells = self.cells[kind]
        places = np.flatnonzero(can_stand_out(cells.counts, self.bins))
        handicaps = size_handicaps(cells.totals, self.bins) * (kind != "intervals")
        if self._heaps and kind == "heaps":
            handicaps += self._heaps.handicaps
        handicaps = handicaps[places] - handicaps[places].min(initial=np.inf)
        scores = most_lopsided(cells.counts[places], self._relabellings, handicaps)
        return _Scores(cells.feature[places], places, *scores, handicaps)

    def _of_many(self, items: Cells) -> _Scores:
        sets = [own for own in self._items_by_column.values() if len(own) > 2]
        tables = [overlaps(items.counts[own]) for own in sets]
        values = lopsided_together(tables, [*map(len, sets)], self._relabellings)
        places = np.array([own[self._leaning(items[own]).argmax()] for own in sets], np.intp)
        return _Scores(items.feature[places], places, values[:, 0], values.max(axis=0, initial=0))


def _score_sums(evidence: Evidence, data: Blind, scores: ColumnScores) -> np.ndarray:
    for family in evidence.families:
        if isinstance(family, FeatureViews) and any(span.largest for span in family.spans):
            return family.sums
    task = partial(column_sums, scores, evidence.bins.count)
    return reduce(np.add, over_blocks(task, data.pooled, evidence.bins, evidence.runner))


def _shape_sums(evidence: Evidence) -> dict[str, np.ndarray]:
    """The default test has them. Under a named kernel, the intervals must do."""
    for family in evidence.families:
        if isinstance(family, FeatureViews) and family.views[0].name == "one shape":
            return {"shapes": family.sums}
    return {}


def _cells(
    evidence: Evidence, data: Blind, scores: ColumnScores
) -> tuple[dict[str, Cells], Screened | None]:
    """By kind, and the chances of the heaps."""
    scan, bins = CellScan(data.pooled, scores, searched_rows(data)), evidence.bins
    intervals = [Intervals(data.pooled, scores)] if isinstance(scores, NormalScores) else []
    task = partial(count_marks, [*scan.kinds, *intervals], bins.count)
    counts: Counts = reduce(add_counts, over_blocks(task, data.pooled, bins, evidence.runner))
    cells = scan.far_values(counts)
    if items := scan.items(counts, bins):
        cells["items"] = items
    if heaped := scan.heaped(counts):
        cells["heaps"] = heaped
    for kind, own in zip(intervals, counts[len(scan.kinds) :], strict=True):
        if own is not None:
            cells["intervals"] = kind.cells(own)
    return cells, scan.heaps.screened if scan.heaps else None
