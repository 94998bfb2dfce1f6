"""Which columns carry a dependence, and which functions of the two sides show it best."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, TypeVar, cast

import numpy as np

from kernscope._runtime.arrays import Array, to_host
from kernscope._runtime.randomness import Stream
from kernscope._runtime.threads import single_threaded_blas
from kernscope.engine.runner import Runner
from kernscope.explain.canonical_pair import best_pair
from kernscope.explain.monotony import turns_back
from kernscope.explain.table import NEAR_MISS, Row, Table, labelled
from kernscope.features.embeddings import vector_data
from kernscope.features.side import Side, fit_sides
from kernscope.features.values import GivenValues, last_encoded
from kernscope.inference.multiplicity import handicap_of, share_at_least
from kernscope.inputs.blind import Blind
from kernscope.inputs.pooled import Feature
from kernscope.resampling.design import Design
from kernscope.resampling.pairings import BySigns, InBins, Pairings
from kernscope.resampling.weighing import representative
from kernscope.statistics.cross_covariance import Crossed, centred_within
from kernscope.statistics.link_views import VIEWS, link_families, one_column
from kernscope.statistics.lopsided import as_deviance

Value = TypeVar("Value")

_PROJECTED_VALUES = 2**22
FOLDS = 5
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
    """rising, falling, by level, not monotone, or with covariates also changing."""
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


@dataclass(frozen=True, eq=False)
class SideLinks(ABC):
    """What an independence test's result asks of its explanation."""

    given: Sequence[Blind]
    names: Sequence[str]
    design: Design
    has_columns: bool
    _known: dict[str, object] = field(default_factory=dict, init=False)

    @property
    def data(self) -> Sequence[Blind]:
        return self._once("data", lambda: [vector_data(side) for side in self.given])

    def columns(self) -> Table[ColumnLink]:
        return self._once("columns", self._link_columns)

    def projections(self) -> tuple[np.ndarray, np.ndarray]:
        return self._once("projections", self._project)

    @property
    def is_stratified(self) -> bool:
        return self.design.strata is not None

    @property
    def within(self) -> str:
        """What to add to a sentence about a link."""
        return ", within strata" if self.is_stratified else ""

    def drawn(self, most: int) -> np.ndarray:
        """Pooled rows that stand for them all. With weights, some repeat."""
        return self.data[0].order[:most]

    def ends(self, link: ColumnLink) -> tuple[str | None, ...]:
        """What to call a link's column of x and its column of y."""
        columns = (link.name, link.partner)[:: 1 if link.side == self.names[0] else -1]
        return tuple(
            None if column is None else self._called(side, column, columns[1 - side])
            for side, column in enumerate(columns)
        )

    def _called(self, side: int, column: str, other: str | None) -> str:
        pooled, name = self.data[side].pooled, self.names[side]
        if pooled.features is None and pooled.width == 1:
            return name
        if self.given[side].original.kind == "text":
            return f"{column!r} in {name}"
        return f"{labelled(column)} of {name}" if column.isdigit() or column == other else column

    def _once(self, name: str, compute: Callable[[], Value]) -> Value:
        if name not in self._known:
            with single_threaded_blas():
                self._known[name] = compute()
        return cast(Value, self._known[name])

    @abstractmethod
    def _link_columns(self) -> Table[ColumnLink]: ...

    @abstractmethod
    def _project(self) -> tuple[np.ndarray, np.ndarray]: ...


@dataclass(frozen=True, eq=False)
class Links(SideLinks):
    """Explains from the default test's features and sums, or computes them when first asked."""

    pairings: Pairings
    runner: Runner
    fitted: Sequence[Side]
    crossed: Sequence[Crossed]

    @property
    def sides(self) -> Sequence[Side]:
        return self.fitted or self._once("sides", lambda: fit_sides(self.data, False, self.runner))

    def drawn(self, most: int) -> np.ndarray:
        if not isinstance(layout := self.pairings.layout, BySigns):
            return super().drawn(most)
        weights = layout.bins.by_row(np.ones(layout.bins.count))
        return representative(weights, most, self.data[0].rng(Stream.EXCERPT))

    def _link_columns(self) -> Table[ColumnLink]:
        crossed = self.crossed
        if not crossed:
            entries = [entry for entry in VIEWS if entry.reducer is one_column]
            families = link_families(self.data, self.sides, self.runner, entries)
            crossed = [part for family in families for part in family.draws(self.pairings).parts]
        tables = [own for own in crossed if own.crossing.handicaps is not None]
        largest = np.max([own.values[-1] for own in tables], axis=0)
        slack = 2 * max(own.tolerance[-1] for own in tables)
        rare = _rare_merits(crossed, handicap_of(largest))
        largest = np.max([largest, *rare.values()], axis=0)
        rows: dict[tuple[int, str], ColumnLink] = {}
        for sums in tables:
            views = sums.crossing
            merit = sums.observed**2 - views.handicaps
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
        rows = self.drawn(_SHAPE_ROWS)
        return [to_host(data.pooled.take(rows)) for data in self.data]

    @cached_property
    def _shape_strata(self) -> np.ndarray | None:
        return self._strata(self.drawn(_SHAPE_ROWS))

    def _strata(self, rows: np.ndarray) -> np.ndarray | None:
        """Numbers for these rows' strata, if the test compares rows within strata."""
        layout = self.pairings.layout
        if isinstance(layout, InBins | BySigns) or not layout.stratified:
            return None
        orbits = np.full(self.data[0].pooled.size, -1)
        orbits[layout.rows] = layout.orbits
        return np.unique(orbits[rows], return_inverse=True)[1]

    def _project(self) -> tuple[np.ndarray, np.ndarray]:
        sides = self.sides
        widest = max(side.size("columns") for side in sides)
        rows = self.drawn(int(np.clip(_PROJECTED_VALUES // widest, 512, 4096)))
        x, y = (
            side(to_host(data.pooled.take(rows)))
            for side, data in zip(sides, self.data, strict=True)
        )
        if (orbits := self._strata(rows)) is not None:
            x, y = ({k: centred_within(f[k], orbits) for k in f if k != "cells"} for f in (x, y))
        together = self.design.folds(self.data[0].pooled.size, FOLDS)
        if isinstance(layout := self.pairings.layout, BySigns):
            together = layout.bins.of_row
        folds = (np.arange(len(rows)) if together is None else together[rows]) % FOLDS
        u, v = np.zeros((2, len(rows)))
        for fold in np.unique(folds):
            held = folds == fold
            if not held.all():
                u[held], v[held] = best_pair(sides, x, y, held)
        return u, v


def _rare_merits(crossed: Sequence[Crossed], level: float) -> dict[tuple[int, str], np.ndarray]:
    """By side and column, the rare items' evidence on each pairing, on the others' scale."""
    merits = {
        column: as_deviance(own.values[view], own.crossing.weights[:, view].sum())
        for own in crossed
        for view, column in enumerate(own.crossing.columns)
    }
    handicap = handicap_of(np.max([*merits.values()], axis=0)) if merits else 0.0
    return {key: values - handicap + level for key, values in merits.items()}
