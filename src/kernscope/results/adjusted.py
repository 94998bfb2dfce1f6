"""The results of comparing samples given covariates. Every explanation is adjusted for them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar, cast

import numpy as np

from kernscope._runtime.arrays import Array
from kernscope._runtime.threads import single_threaded_blas
from kernscope.errors import InputError, require_share
from kernscope.explain.adjusted_columns import adjusted_columns
from kernscope.explain.adjusted_pairs import adjusted_pairs
from kernscope.explain.adjusted_segments import adjusted_segments
from kernscope.explain.adjusted_witness import AdjustedWitness
from kernscope.explain.column_changes import ColumnChange
from kernscope.explain.contrast import Contrast
from kernscope.explain.distances import Distances, Part
from kernscope.explain.effect import Effect
from kernscope.explain.gaps import Pair
from kernscope.explain.listing import Listing
from kernscope.explain.pairs import PairRow
from kernscope.explain.segments import Segment
from kernscope.explain.table import NO_COLUMNS, Table
from kernscope.explain.tolerance import shown_by_witness
from kernscope.explain.witness import Typical
from kernscope.inference.conditional import Question
from kernscope.inference.driver import Settings
from kernscope.inference.verdict import strongest_first
from kernscope.inputs.pooled import Pooled
from kernscope.results.display import Display
from kernscope.results.findings.adjusted import AdjustedColumns
from kernscope.results.findings.finding import Finding, Remarks
from kernscope.results.findings.leads import Leads
from kernscope.results.findings.pairs import DifferingPairs
from kernscope.results.findings.segments import ChangedSegments
from kernscope.results.samples import KSampleResult
from kernscope.results.two_samples import TwoSampleResult
from kernscope.statistics.views import View

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AdjustedKSampleResult(KSampleResult):
    """`sizes` counts the rows that were compared: those where the covariates overlap."""

    _contrast: Contrast
    _question: Question
    _rows: np.ndarray
    """Those with covariates, whether or not they overlap."""
    _settings: Settings
    _kernel_features: Sequence[Callable[[Array], np.ndarray]]
    """Of each named kernel."""

    def _listing(self) -> Listing[Any, ColumnChange]:
        if not self.has_columns:
            raise InputError(NO_COLUMNS)
        return self._kept("columns", adjusted_columns, self._listed_level, self._control)

    def _segments(self, level: float) -> Table[Segment]:
        if not self.has_columns:
            raise InputError(NO_COLUMNS)
        runner = self._settings.runner
        return self._kept(("segments", level), adjusted_segments, level, self._control, runner)

    def _described_pairs(self) -> Table[PairRow]:
        return self._pairs()

    def _pairs(self) -> Table[PairRow]:
        asked = self._question, self._rows, self._settings, self._control
        return self._kept("pairs", lambda contrast: adjusted_pairs(contrast.data, *asked))

    @property
    def has_columns(self) -> bool:
        return self._contrast.data.pooled.kind != "objects"

    @property
    def has_pairs(self) -> bool:
        return self._has_few_pairs

    def _kept(self, name: Hashable, compute: Callable[..., Value], *options: Any) -> Value:
        if (key := (name, self._control)) not in self._remembered:
            with single_threaded_blas():
                self._remembered[key] = compute(self._contrast, *options)
        return cast(Value, self._remembered[key])

    def _leads(self) -> Leads:
        return Leads()

    def _differences(self, display: Display) -> list[Finding]:
        findings: list[Finding] = []
        if self.has_columns:
            given, level = self._contrast.data.original, self._listed_level
            changed = {row.name for row in self._changes() if row.pvalue <= level}
            # A segment of a changed column tells the same again, unless it is the clearest one and
            # adds a condition.
            found = self.segments() if self.reject else []
            telling = [
                row
                for place, row in enumerate(found)
                if not changed & {*row.columns} or (not place and len(row.columns) > 1)
            ]
            findings += [
                AdjustedColumns(
                    given=given,
                    rows=self._changes,
                    measured=self._with_distances,
                    excerpt=_no_rows,
                    level=level,
                    reject=self.reject,
                    otherwise_explained=bool(telling),
                    chosen=display.column,
                ),
                ChangedSegments(self.segments, telling, given, level, self.reject, display),
            ]
        if self.has_pairs:
            findings.append(
                DifferingPairs(self._pairs, self.pairs, self._listed_level, self.reject)
            )
        return findings


def _no_rows() -> NoReturn:
    raise AssertionError("Adjusted figures are not drawn from raw rows.")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AdjustedTwoSampleResult(AdjustedKSampleResult, TwoSampleResult):
    def witness(self, points: Any) -> np.ndarray:
        """Positive where y has more mass than x would have with the same covariates."""
        return self._adjusted_witness(self._contrast.data.pooled.encode(points))

    def typical(self, count: int = 10) -> Typical:
        """The rows that most show the difference, for their covariates."""
        return self._adjusted_witness.typical(count)

    def effect(self, confidence: float = 0.95) -> Effect:
        """How well a cross-fitted witness separates samples with the same mix of covariates."""
        require_share("confidence", confidence)
        return self._kept(
            ("effect", confidence), lambda _: self._adjusted_witness.effect(confidence)
        )

    @property
    def _adjusted_witness(self) -> AdjustedWitness:
        if not self._kernel_features:
            return self._kept("witness", AdjustedWitness.default, self._settings.runner)
        outcome = self._contrast.answer.outcome
        best = strongest_first(outcome.views, outcome.verdict)[0]
        return self._kept("witness", AdjustedWitness, self._kernel_features[best], True)

    @property
    def _named_views(self) -> Sequence[View]:
        return self._question.named

    def _joint_part(self, distances: Distances, pair: Pair) -> Part:
        rows, halves = self._contrast.rows, self._adjusted_witness.held_out()
        return shown_by_witness([(rows[held], values) for held, values in halves], distances, pair)

    @property
    def _shown_rows(self) -> Pooled:
        return self._contrast.data.original

    def _differences(self, display: Display) -> list[Finding]:
        return [*super()._differences(display), Remarks(self._separation)]

    def _explanation(self) -> dict[str, object]:
        return super()._explanation() | {"effect": self.effect().to_dict() if self.reject else None}
