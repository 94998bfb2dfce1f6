"""The measure that truly shows how a column changed between two samples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kernscope._runtime.arrays import to_host
from kernscope._runtime.randomness import Stream
from kernscope.engine.bins import UNUSED
from kernscope.engine.row_sums import block_rows
from kernscope.explain.column_scan import ColumnScan
from kernscope.explain.column_summary import ColumnSummary, bins_of
from kernscope.explain.quantity_change import QuantityChange, Sample
from kernscope.features.cells import Cells
from kernscope.features.values import QUANTITIES, any_feature
from kernscope.inputs.blind import Blind
from kernscope.inputs.pooled import Feature
from kernscope.resampling.relabelling import Relabel
from kernscope.statistics.cell_views import by_column
from kernscope.statistics.lopsided import most_lopsided

_SEARCH_COST = 5.0
"""About what the best of a column's ranges gains by chance, as a squared z-score."""
_SHARE_OF_WEIGHT = 1 / 3
_PLAIN_EVIDENCE = 12.0
"""A word's share of the texts is quoted if it has that part of its weight's evidence, or this."""
_OUTWEIGHS = 2.5
"""A range with this many times the evidence of a move or a spread is no mere result of one."""
_PREFER_GAINS = 1.5
"""What the second sample gained says more than what it lost, and is quoted if nearly as clear."""
_DISPERSION_RESAMPLES = 499


@dataclass(frozen=True)
class Reading:
    index: int
    feature: Feature
    measure: str
    values: Sequence[float]
    """In each sample, in the user's units but without the offset, which would round a change."""
    evidence: float = 0.0
    """As a squared z-score."""
    span: tuple[float, float] | None = None
    """For a share of a quantity's values, their encoded range; infinite at an open end."""
    closed: bool = False
    """Whether that range includes its ends."""
    step: float = 0.0
    """If not 0, the share is of the multiples of this, in the user's units."""


class ColumnReader:
    def __init__(self, scan: ColumnScan, data: Blind, names: Sequence[str]) -> None:
        self._pooled, self._bins, self._data = scan.pooled, scan.bins, data
        self._mix, self._is_sparse = scan.mix, scan.is_sparse
        self._quantities: dict[str, int] = {}
        self._places: dict[str, np.ndarray] = {}
        self._ratios: dict[tuple[int, int], np.ndarray] = {}
        wanted, scored = set(names), set(scan.columns.tolist())
        if scan.cells:
            cells = Cells.join(list(scan.cells.values()))
            kinds = np.repeat(list(scan.cells), [*map(len, scan.cells.values())])
            own = [p for name, p in by_column(cells, scan.pooled).items() if name in wanted]
            chosen = np.concatenate([np.empty(0, np.intp), *own])
            self._cells, self._kinds = cells[chosen], kinds[chosen]
            self._places = by_column(self._cells, scan.pooled)
            scored |= set(self._cells.feature.tolist()) if self._is_sparse else set()
        for index in sorted(scored):
            feature = self._pooled.feature(index)
            if feature.column in wanted and (self._is_sparse or feature.kind in QUANTITIES):
                self._quantities[feature.column] = index

    @cached_property
    def _summary(self) -> ColumnSummary:
        return ColumnSummary(self._data, self._bins, self._mix, list(self._quantities.values()))

    @cached_property
    def _shares(self) -> np.ndarray:
        """(cells, samples). Plain shares count the rows that the test left out too."""
        bins, pooled, mix = self._bins, self._pooled, self._mix
        weights = np.eye(bins.samples)[bins.sample] * (1 if mix is None else mix[:, None])
        held, totals = self._cells.counts @ weights, bins.sizes @ weights
        unused = np.flatnonzero((bins.of_row == UNUSED) & (mix is None))
        members, step = bins_of(unused, bins, pooled.starts), block_rows(pooled)
        for first in range(0, len(unused), step):
            rows, own = unused[first : first + step], weights[members[first : first + step]]
            held += self._cells.holds(pooled, to_host(pooled.take(rows)), rows).T @ own
            totals += own.sum(axis=0)
        return held / np.maximum(totals, 1e-300)

    def plainly(self, name: str) -> Reading:
        """For a column that did not change: its mean, or the share of its commonest level."""
        index = self._quantities.get(name)
        if index is not None and self._pooled.feature(index).kind in QUANTITIES:
            return self._measured(index, "mean")
        if name not in self._places:
            return self._empty(name)
        places = self._places[name]
        return self._share(int(places[self._shares[places].sum(axis=1).argmax()]))

    def read(self, name: str, pair: tuple[int, int]) -> Reading:
        """Whichever has the most evidence: a move, a spread, a range of values or a level."""
        index = self._quantities.get(name)
        samples = [] if index is None else [self._summary.sample(index, g) for g in pair]
        change, options = self._change(samples), []
        if index is not None and change is not None:
            options.append(self._smooth(index, change))
        places = self._places.get(name, np.empty(0, np.intp))
        for kind in np.unique(self._kinds[places]).tolist() if len(places) else []:
            own = places[self._kinds[places] == kind]
            ratios, shares = self._observed_ratios(pair)[own], self._shares[own]
            gains = shares[:, pair[1]] > shares[:, pair[0]]
            place = int(own[np.where(gains, _PREFER_GAINS * ratios, ratios).argmax()])
            ratio = float(ratios.max())
            if (evidence := self._cell_evidence(place, ratio, samples, change)) is not None:
                options.append(self._share(place, evidence))
        return max(options, key=lambda option: option.evidence) if options else self.plainly(name)

    def _change(self, samples: list[Sample]) -> QuantityChange | None:
        if not samples or not all(len(values) for values, _, _ in samples):
            return None
        return QuantityChange(samples[0], samples[1], self._bins)

    def _smooth(self, index: int, change: QuantityChange) -> Reading:
        if self._pooled.feature(index).kind == "term":
            evidence = min(_SHARE_OF_WEIGHT * change.evidence, _PLAIN_EVIDENCE)
            return self._measured(index, "mean", evidence)
        return self._measured(index, *change.measure())

    def _cell_evidence(
        self, place: int, ratio: float, samples: list[Sample], change: QuantityChange | None
    ) -> float | None:
        """None if the cell only reflects a move or a spread."""
        feature = any_feature(self._pooled, int(self._cells.feature[place]))
        if feature.kind not in QUANTITIES or not samples:
            return ratio
        if change is None:  # one sample has no values, which its blanks or words say better
            return None
        if self._is_sparse:
            return ratio - _SEARCH_COST
        low, high = self._cells.low[place], self._cells.high[place]
        if self._kinds[place] == "heaps":
            is_own = ratio > change.evidence or self._cells.step[place] > 0
            return ratio if is_own and ratio > _SEARCH_COST else None
        if self._kinds[place] != "wild values":
            ratio -= _SEARCH_COST
            if ratio > _OUTWEIGHS * change.evidence:
                return ratio
            return None if ratio < _SEARCH_COST or change.explains(low, high) else ratio
        outside = [(values < low) | (values > high) for values, _, _ in samples]
        if min(map(np.mean, outside)) < 0.5:  # most of a sample has moved
            return None
        # Wild values move the ranks too. If the other rows show less, they are the change.
        rest = self._change(
            [(v[o], w[o], m[o]) for (v, w, m), o in zip(samples, outside, strict=True)]
        )
        return ratio + change.evidence if rest is None or rest.evidence < ratio else ratio

    def _observed_ratios(self, pair: tuple[int, int]) -> np.ndarray:
        if pair not in self._ratios:
            chosen = np.flatnonzero(np.isin(self._bins.sample, pair))
            labellings = Relabel(self._bins, chosen).draw(
                _DISPERSION_RESAMPLES, self._data.rng(Stream.DISPERSION)
            )
            self._ratios[pair] = most_lopsided(self._cells.counts, labellings)[0]
        return self._ratios[pair]

    def _measured(self, index: int, measure: str, evidence: float = 0.0) -> Reading:
        feature = self._pooled.feature(index)
        values = [feature.scale * value for value in self._summary.measured(index, measure)]
        return Reading(index, feature, measure, values, evidence)

    def _share(self, place: int, evidence: float = 0.0) -> Reading:
        index, shares = int(self._cells.feature[place]), self._shares[place].tolist()
        feature = any_feature(self._pooled, index)
        if self._is_sparse or feature.kind not in QUANTITIES:
            return Reading(index, feature, "share", shares, evidence)
        if step := float(self._cells.step[place]):
            return Reading(index, feature, "share", shares, evidence, step=step)
        ends = np.array([self._cells.low[place], self._cells.high[place]])
        is_open = abs(ends) >= np.finfo(float).max
        samples = range(self._bins.samples)
        values = np.concatenate([self._summary.sample(index, g)[0] for g in samples])
        values = values[(values >= ends[0]) & (values <= ends[1])]
        closed = self._summary.is_whole and len(values) > 0
        if closed:
            ends = np.array([values.min(), values.max()])
            is_open &= ends[0] < ends[1]
        low, high = np.where(is_open, [-np.inf, np.inf], ends).tolist()
        return Reading(index, feature, "share", shares, evidence, (low, high), closed)

    def _empty(self, name: str) -> Reading:
        """For a column of which no row holds anything."""
        features = (self._pooled.feature(index) for index in range(self._pooled.width))
        index, feature = next((i, f) for i, f in enumerate(features) if f.column == name)
        return Reading(index, feature, "share", [0.0] * self._bins.samples)
