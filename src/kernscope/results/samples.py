"""The results of comparing samples."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from kernscope._runtime.threads import single_threaded_blas, thread_map
from kernscope.errors import InputError, require_share
from kernscope.explain.columns import ColumnChange, column_changes
from kernscope.explain.effect import Effect, clearest_view, effect
from kernscope.explain.evidence import Evidence
from kernscope.explain.table import NEAR_MISS, NO_COLUMNS, SHOWN_ROWS, Row, Table, labelled
from kernscope.inference.verdict import Verdict, holm
from kernscope.results.result import Result, listed, strongest_first

Value = TypeVar("Value")


@dataclass(frozen=True)
class PairRow(Row):
    first: str
    second: str
    pvalue: float
    """Family-wise, over all the pairs."""
    reject: bool
    view: str
    score: float
    headings: ClassVar = {
        "first": "first",
        "second": "second",
        "pvalue": "p-value",
        "reject": "differ",
        "view": "seen best by",
    }


class Typical(NamedTuple):
    """Row numbers in the samples as they were given, the most extreme first."""

    over_represented: np.ndarray
    """Rows of y where y most exceeds x."""
    under_represented: np.ndarray
    """Rows of x where y most falls short."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class KSampleResult(Result):
    control: str | None = None
    _evidence: Evidence | None
    """None for the linear-time test, which keeps no rows."""
    _verdict: Verdict | None = None
    _remarks: tuple[str, ...] = ()
    """Findings that belong to no column, such as repeated rows."""
    _remembered: dict[Any, Any] = field(default_factory=dict)

    test: ClassVar[str] = "k_sample"
    estimate_name: ClassVar[str] = "MMD^2"
    verdicts: ClassVar = ("No difference found between {names}", "{names} differ")

    def columns(self) -> Table[ColumnChange]:
        """How each column changed, with family-wise p-values, the most significant first."""
        if self.kernel.precomputed:
            raise InputError(NO_COLUMNS)
        control = None if self.control is None else self.names.index(self.control)
        return self._once(
            ("columns", control), lambda kept: column_changes(kept, self._listed_level, control)
        )

    def pairs(self) -> Table[PairRow]:
        """Each pair of samples, or each against the control, at a family-wise level."""
        return self._once("pairs", self._test_pairs)

    def _once(self, key: Any, compute: Callable[[Evidence], Value]) -> Value:
        if key not in self._remembered:
            with single_threaded_blas():
                self._remembered[key] = compute(self._kept_evidence())
        return self._remembered[key]

    def _kept_evidence(self) -> Evidence:
        if self._evidence is None:
            raise InputError('method="linear" keeps no rows to explain from. Use another method.')
        return self._evidence

    def _test_pairs(self, evidence: Evidence) -> Table[PairRow]:
        numbers = range(len(self.names))
        pairs = list(combinations(numbers, 2))
        if self.control is not None:
            control = self.names.index(self.control)
            pairs = [(control, other) for other in numbers if other != control]
        views, needed = evidence.views, int(4 * len(pairs) / self.alpha)

        def test(pair: tuple[int, int]) -> tuple[float, str, float]:
            chosen = np.flatnonzero(np.isin(evidence.bins.sample, pair))
            rng = evidence.data.rng(1000 + pair[0] * len(numbers) + pair[1])
            verdict = evidence.verdict(rng, chosen)
            # Only a small p-value needs the finer resolution that Holm's method asks for.
            if needed > evidence.n_resamples and verdict.pvalue <= 10 * verdict.smallest_pvalue:
                verdict = evidence.verdict(rng, chosen, min(needed, 200_000))
            best = strongest_first(views, verdict)[0]
            return verdict.pvalue, views[best].name, float(verdict.view_scores[best])

        outcomes = list(thread_map(test, pairs, evidence.runner.workers))
        adjusted = holm(np.array([outcome[0] for outcome in outcomes])).tolist()
        rows = [
            PairRow(self.names[a], self.names[b], pvalue, pvalue <= self.alpha, *outcome[1:])
            for (a, b), pvalue, outcome in zip(pairs, adjusted, outcomes, strict=True)
        ]
        return Table(sorted(rows, key=lambda row: (row.pvalue, -row.score)))

    @property
    def has_columns(self) -> bool:
        """Whether `columns()` has anything to say: a Gram matrix or plain objects have none."""
        evidence = self._evidence
        return (
            evidence is not None
            and evidence.data.pooled.kind != "objects"
            and not self.kernel.precomputed
        )

    @property
    def has_pairs(self) -> bool:
        """Whether the samples are more than two, yet few enough to test each pair unasked."""
        return self._evidence is not None and 2 < len(self.names) <= (
            16 if self.control is None else 128
        )

    def _findings(self) -> list[str]:
        lines = list(self._remarks)
        if self.has_columns:
            lines += self._column_lines()
        if self.has_pairs:
            pairs = [
                f"{row.first} / {row.second}"
                for row in self.pairs()
                if row.pvalue <= self._listed_level
            ]
            lines.append(f"Pairs that differ: {listed(pairs) if pairs else 'none on its own'}.")
        return lines

    def _column_lines(self) -> list[str]:
        rows, given = self.columns(), self._kept_evidence().data.original
        changed = [row for row in rows if row.pvalue <= self._listed_level]
        noun = {"vectors": "column", "text": "word"}.get(given.kind, "feature")
        if changed:
            # Of sparse rows' columns, only the commonest and the changed ones are listed.
            count = given.width if given.kind == "vectors" and not given.features else len(rows)
            heading, shown = f"Changes in {len(changed):,} of {count:,} {noun}s:", changed[:3]
        elif self._remarks or not rows:
            return []
        elif rows[0].pvalue <= NEAR_MISS:
            heading, shown = f"The {noun} that comes closest to accounting for it:", rows[:1]
        elif len(rows) == 1:
            return ["The change lies in the fine detail of the values, not their level or spread."]
        else:
            return [f"No single {noun} stands out: the change may be slight in many, or joint."]
        names = (labelled(row.name) if noun == "column" else row.name for row in shown)
        pairs = zip(names, shown, strict=True)
        return [heading, *(f"  {name}: {row.change} (p = {row.pvalue:.2g})" for name, row in pairs)]

    def _explanation(self) -> dict[str, Any]:
        columns = self.columns()[:SHOWN_ROWS].to_dicts() if self.reject and self.has_columns else []
        pairs = {"pairs": self.pairs().to_dicts()} if len(self.names) > 2 else {}
        return {"columns": columns} | pairs


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TwoSampleResult(KSampleResult):
    test: ClassVar[str] = "two_sample"

    def witness(self, points: Any) -> np.ndarray:
        """The witness of the view that saw the most: positive where y has more mass than x."""
        return self._witness(self._kept_evidence().data.pooled.encode(points))

    def typical(self, count: int = 10) -> Typical:
        """The rows that most show the difference."""
        pooled = self._kept_evidence().data.pooled
        found = []
        for sample, sign in ((1, -1), (0, 1)):
            values = self._witness(pooled.parts[sample], np.arange(*pooled.starts[sample:][:2]))
            rows = np.argsort(sign * values, kind="stable")[:count]
            found.append(rows if pooled.kept is None else pooled.kept[sample][rows])
        return Typical(*found)

    def effect(self, confidence: float = 0.95) -> Effect:
        """How well a cross-fitted witness separates held-out rows, from 0.5 (not at all) to 1."""
        require_share("confidence", confidence)
        return self._once(("effect", confidence), lambda evidence: effect(evidence, confidence))

    def _witness(self, rows: Any, numbers: np.ndarray | None = None) -> np.ndarray:
        evidence, verdict = self._kept_evidence(), self._verdict
        assert verdict is not None
        view = self._once("view", lambda _: clearest_view(evidence, verdict, evidence.data.rng(5)))
        with single_threaded_blas():
            return evidence.witness(view, evidence.bins.contrast(), rows, numbers)

    def _findings(self) -> list[str]:
        if self._evidence is None:
            return []
        size = self.effect()
        return [
            *super()._findings(),
            f"Separation of held-out rows: {size.estimate:.2f} (95% interval {size.low:.2f} to "
            f"{size.high:.2f}), where 0.5 is none and 1 is complete.",
        ]

    def _explanation(self) -> dict[str, Any]:
        explained = self.reject and self._evidence is not None
        return super()._explanation() | {"effect": self.effect().to_dict() if explained else None}
