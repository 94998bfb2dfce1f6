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
from kernscope.inputs.blind import Blind
from kernscope.inputs.pooled import Feature
from kernscope.kernels.embeddings import vector_data
from kernscope.nulls.pvalues import share_at_least
from kernscope.results.monotony import turns_back
from kernscope.results.table import NEAR_MISS, Row, Table, labelled
from kernscope.statistics.axes import Axes
from kernscope.statistics.crossings import CrossViews, column_crossings, component_cuts, fit_sides
from kernscope.statistics.pairings import Crossed, Pairings, RowPairings, centred_within
from kernscope.statistics.side import Side
from kernscope.statistics.values import GivenValues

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
        self._columns: Table[ColumnLink] | None = None
        self._projections: tuple[np.ndarray, np.ndarray] | None = None

    def _fitted(self) -> list[Side]:
        if not self.sides:
            self.data = [vector_data(side) for side in self.data]
            self.sides = fit_sides(self.data, False, self.runner)
        return self.sides

    def columns(self) -> Table[ColumnLink]:
        if self._columns is None:
            with single_threaded_blas():
                self._columns = self._link_columns()
        return self._columns

    def _link_columns(self) -> Table[ColumnLink]:
        sides = self._fitted()
        if not self.crossed:
            crossings, pooled = column_crossings(*sides), [side.pooled for side in self.data]
            crossed = self.pairings.cross(sides, pooled, crossings, self.runner)
            self.crossed = list(zip(crossings, crossed, strict=True))
        tables = [(views, sums) for views, sums in self.crossed if views.penalties is not None]
        largest = np.max([sums.draws.values[-1] for _, sums in tables], axis=0)
        slack = 2 * max(sums.draws.tolerance[-1] for _, sums in tables)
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
        return Table(sorted(rows.values(), key=lambda row: (row.pvalue, -row.score)))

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
                u[held], v[held] = _best_pair(sides, x, y, held)
        return u, v


def _best_pair(
    sides: Sequence[Side], x: dict[str, np.ndarray], y: dict[str, np.ndarray], held: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Among a few sets of features, the canonical pair that most exceeds what noise would give."""
    fitted = np.flatnonzero(~held)
    candidates = [
        (x[a][:, :i], y[b][:, :j], 0.0)
        for (a, b), cuts in component_cuts(*sides).items()
        for i, j in cuts
    ]
    if x["columns"].shape[1] * y["columns"].shape[1] <= 2**18:
        gains = abs(x["columns"][fitted].T @ y["columns"][fitted])
        counts = [len(side.columns) for side in sides]
        i, j = np.unravel_index(gains.argmax(), gains.shape)
        a, b = (
            x["columns"][:, i % counts[0] :: counts[0]],
            y["columns"][:, j % counts[1] :: counts[1]],
        )
        searched = np.sqrt(2 * np.log(counts[0] * counts[1]))
        candidates += [(a[:, :1], b[:, :1], searched), (a, b, searched / 2)]
        if max(counts) <= 64:
            candidates.append((x["columns"][:, : counts[0]], y["columns"][:, : counts[1]], 0.0))
    best, chosen = -np.inf, (np.zeros(held.sum()), np.zeros(held.sum()))
    for a, b, handicap in candidates:
        axes = [Axes.fit(features[fitted], 64) for features in (a, b)]
        if not all(map(len, axes)):
            continue
        # Components that a few clipped rows carry are not magnified back.
        a, b = (
            each.project(f) * np.minimum(each.deviations, 1)
            for each, f in zip(axes, (a, b), strict=True)
        )
        left, values, right = np.linalg.svd(a[fitted].T @ b[fitted] / len(fitted))
        merit = values[0] * len(fitted) ** 0.5 - sum(len(each) ** 0.5 for each in axes) - handicap
        if merit > best:
            # Each fold's pair is oriented alike, so that together they form one picture.
            sign = np.sign(a @ left[:, 0] @ _orientation(x["leading"])) or 1.0
            best, chosen = merit, (sign * a[held] @ left[:, 0], sign * b[held] @ right[0])
    return chosen


def _orientation(components: np.ndarray) -> np.ndarray:
    return components @ (1 / np.arange(1, components.shape[1] + 1))
