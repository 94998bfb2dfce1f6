"""Which columns carry a dependence, and which functions of the two sides show it best."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from kernscope._runtime.arrays import Array, to_host
from kernscope._runtime.threads import single_threaded_blas
from kernscope.engine.runner import Runner
from kernscope.explain.canonical_pair import best_pair
from kernscope.explain.monotony import turns_back
from kernscope.explain.table import NEAR_MISS, Row, Table, labelled
from kernscope.features.embeddings import vector_data
from kernscope.features.values import GivenValues, last_encoded
from kernscope.inference.verdict import handicap_of, share_at_least
from kernscope.inputs.blind import Blind
from kernscope.inputs.pooled import Feature
from kernscope.statistics.crossings import CrossViews, column_crossings, fit_sides
from kernscope.statistics.lopsided import as_deviance
from kernscope.statistics.pairings import Crossed, Pairings, RowPairings, centred_within
from kernscope.statistics.rare_crossing import RareCrossing, cross_rare_items
from kernscope.statistics.side import Side

_PROJECTED_VALUES = 2**22
_FOLDS = 5
_SHAPE_ROWS = 2048
_LEAST_TREND = 0.5
"""A link is a trend only if the ranks' own z-score has this share of the best functions'."""
_CLEAR_TREND = 3.0
"""Within strata, a z-score that will do."""


@dataclass(frozen=True)
class ColumnLink(Row):
    side: str
    """Which side the column is on: x or y, unless they were given names."""
    name: str
    pvalue: float
    """Family-wise, over both sides' columns."""
    partner: str | None
    """The other side's column that it goes with most; None when there are too many to pair."""
    shape: str
    """rising, falling, by level, or not monotone."""
    score: float
    index: int
    partner_index: int | None
    headings: ClassVar = {
        "side": "side",
        "name": "column",
        "pvalue": "p-value",
        "partner": "goes with",
        "shape": "shape",
    }

    def describe(self) -> str:
        partner = "" if self.partner is None else f", with {labelled(self.partner)}: {self.shape}"
        return f"{labelled(self.name)} of {self.side}{partner}"


class Links:
    """Explains from the default test's sums, or computes them when first asked."""

    def __init__(
        self,
        data: Sequence[Blind],
        names: Sequence[str],
        pairings: Pairings,
        folds: np.ndarray | None,
        runner: Runner,
        has_columns: bool,
    ) -> None:
        self.data, self.names, self.pairings, self.runner = data, names, pairings, runner
        self.folds, self.has_columns = folds, has_columns
        self.sides: list[Side] = []
        self.crossed: list[tuple[CrossViews, Crossed]] = []
        self._rare: list[RareCrossing] = []
        self._columns: Table[ColumnLink] | None = None
        self._projections: tuple[np.ndarray, np.ndarray] | None = None

    def _fitted(self) -> list[Side]:
        if not self.sides:
            self.data = [vector_data(side) for side in self.data]
            self.sides = fit_sides(self.data, False, self.runner)
        return self.sides

    def keep(self, crossings: Sequence[CrossViews], sums: Sequence[Crossed]) -> None:
        """Take the sums of the sides' features, and add those of their rare items."""
        self._rare = [
            cross_rare_items(side, self.data, self.sides[1 - side], self.pairings, self.runner)
            for side, data in enumerate(self.data)
            if data.pooled.rare is not None and data.pooled.rare.features
        ]
        self.crossed = [*zip(crossings, sums, strict=True)]
        self.crossed += [(rare.crossing, rare.sums) for rare in self._rare]

    def columns(self) -> Table[ColumnLink]:
        if self._columns is None:
            with single_threaded_blas():
                self._columns = self._link_columns()
        return self._columns

    def _link_columns(self) -> Table[ColumnLink]:
        sides = self._fitted()
        if not self.crossed:
            crossings, pooled = column_crossings(*sides), [side.pooled for side in self.data]
            self.keep(crossings, self.pairings.cross(sides, pooled, crossings, self.runner))
        tables = [(views, sums) for views, sums in self.crossed if views.penalties is not None]
        largest = np.max([sums.draws.values[-1] for _, sums in tables], axis=0)
        slack = 2 * max(sums.draws.tolerance[-1] for _, sums in tables)
        rare = self._rare_merits(handicap_of(largest))
        largest = np.max([largest, *rare.values()], axis=0)
        rows: dict[tuple[int, str], ColumnLink] = {}
        for views, sums in tables:
            merit = sums.observed**2 - views.penalties
            for side in (s for s in (0, 1) if views.names[s] == "columns"):
                own, scores = (merit.T, sums.observed.T) if side else (merit, sums.observed)
                best = own.max(axis=1)
                pvalues = share_at_least(largest, best - slack).tolist()
                paired = views.names[1 - side] == "columns"
                for i in np.argsort(-best, kind="stable").tolist():
                    name = self._locate(side, i)[1].column
                    if (side, name) not in rows:
                        entry = i, int(own[i].argmax())
                        rows[side, name] = self._link(side, entry, scores, paired, pvalues[i])
        for (side, name), merits in rare.items():
            pvalue = float(share_at_least(largest, merits[0] - slack))
            if (side, name) not in rows or pvalue < rows[side, name].pvalue:
                index, score = last_encoded(self.data[side].pooled, name), max(merits[0], 0) ** 0.5
                rows[side, name] = ColumnLink(
                    self.names[side], name, pvalue, None, "by level", float(score), index, None
                )
        return Table(sorted(rows.values(), key=lambda row: (row.pvalue, -row.score)))

    def _rare_merits(self, level: float) -> dict[tuple[int, str], np.ndarray]:
        """By side and column, the rare items' evidence on each pairing, on the others' scale."""
        merits = {
            (rare.side, name): as_deviance(values, weights.sum())
            for rare in self._rare
            for name, values, weights in zip(
                rare.columns, rare.sums.draws.values, rare.crossing.weights.T, strict=True
            )
        }
        handicap = handicap_of(np.max([*merits.values()], axis=0)) if merits else 0.0
        return {key: values - handicap + level for key, values in merits.items()}

    def _locate(self, side: int, entry: int) -> tuple[int, Feature]:
        """The encoded column behind one of a side's functions."""
        columns = self.sides[side].columns
        index = int(columns[entry % len(columns)])
        return index, self.data[side].pooled.feature(index)

    def _link(
        self, side: int, entry: tuple[int, int], scores: np.ndarray, paired: bool, pvalue: float
    ) -> ColumnLink:
        """`scores` run over this side's functions and the other's: of columns, if `paired`."""
        index, feature = self._locate(side, entry[0])
        partner, partner_index, shape = None, None, ""
        if paired:
            partner_index, described = self._locate(1 - side, entry[1])
            partner, shape = described.column, "by level"
            if not {feature.kind, described.kind} & {"level", "blank"}:
                shape = self._shape(side, entry, scores, pvalue)
        score = abs(float(scores[entry]))
        return ColumnLink(
            self.names[side], feature.column, pvalue, partner, shape, score, index, partner_index
        )

    def _shape(self, side: int, entry: tuple[int, int], scores: np.ndarray, pvalue: float) -> str:
        """A wavy function can lead on a straight line too, so the trend is judged by itself."""
        own, other = (len(self.sides[each].columns) for each in (side, 1 - side))
        trend = float(scores[entry[0] % own, entry[1] % other])
        needed = _LEAST_TREND * abs(scores[entry])
        if self._shape_strata is not None:  # pooled ranks bend a line in strata that lie apart
            needed = min(needed, _CLEAR_TREND)
        if abs(trend) < needed:
            return "not monotone"
        if pvalue <= NEAR_MISS:
            values = []
            for each, place in zip((side, 1 - side), entry, strict=True):
                given = GivenValues(
                    self.data[each].pooled, np.array([self._locate(each, place)[0]])
                )
                values.append(given(self._shape_rows[each])[:, 0])
            if turns_back(values[0], np.sign(trend) * values[1], self._shape_strata):
                return "not monotone"
        return "rising" if trend > 0 else "falling"

    @cached_property
    def _shape_rows(self) -> list[Array]:
        rows = self.data[0].order[:_SHAPE_ROWS]
        return [to_host(data.pooled.take(rows)) for data in self.data]

    @cached_property
    def _shape_strata(self) -> np.ndarray | None:
        return self._strata(self.data[0].order[:_SHAPE_ROWS])

    def _strata(self, rows: np.ndarray) -> np.ndarray | None:
        """Numbers for these rows' strata, if the test compares rows within strata."""
        pairings = self.pairings
        if not (isinstance(pairings, RowPairings) and pairings.stratified):
            return None
        orbits = np.full(self.data[0].pooled.size, -1)
        orbits[pairings.rows] = pairings.orbits
        return np.unique(orbits[rows], return_inverse=True)[1]

    def projections(self) -> tuple[np.ndarray, np.ndarray]:
        if self._projections is None:
            with single_threaded_blas():
                self._projections = self._project()
        return self._projections

    def _project(self) -> tuple[np.ndarray, np.ndarray]:
        sides = self._fitted()
        widest = max(side.size("columns") for side in sides)
        rows = self.data[0].order[: int(np.clip(_PROJECTED_VALUES // widest, 512, 4096))]
        x, y = (
            side(to_host(data.pooled.take(rows)))
            for side, data in zip(sides, self.data, strict=True)
        )
        if (orbits := self._strata(rows)) is not None:
            x, y = ({k: centred_within(f[k], orbits) for k in f if k != "cells"} for f in (x, y))
        folds = (np.arange(len(rows)) if self.folds is None else self.folds[rows]) % _FOLDS
        u, v = np.zeros((2, len(rows)))
        for fold in np.unique(folds):
            held = folds == fold
            if not held.all():
                u[held], v[held] = best_pair(sides, x, y, held)
        return u, v
