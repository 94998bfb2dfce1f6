"""The results of comparing samples."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

import numpy as np

from kernscope._runtime.threads import single_threaded_blas
from kernscope.errors import InputError, require_share
from kernscope.explain.column_changes import ColumnChange, column_changes
from kernscope.explain.effect import Effect, effect
from kernscope.explain.evidence import Evidence
from kernscope.explain.excerpt import Excerpt, excerpt
from kernscope.explain.pairs import PairRow, compare_pairs
from kernscope.explain.table import NEAR_MISS, NO_COLUMNS, SHOWN_ROWS, Table, labelled
from kernscope.explain.witness import Typical, Witness
from kernscope.inference.verdict import Verdict
from kernscope.kernels.base import Kernel
from kernscope.results.result import Result, Statement, listed

if TYPE_CHECKING:
    from kernscope.results.plots.style import Panel

Value = TypeVar("Value")
_MOST_PAIRS_UNASKED = 127
"""Each pair is a test of its own. These are the pairs of 16 samples, or of 128 with a control."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class KSampleResult(Result):
    control: str | None = None
    _evidence: Evidence | None
    """None for the linear-time test, which keeps no rows."""
    _verdict: Verdict | None = None
    _remarks: tuple[str, ...] = ()
    """Findings that belong to no column, such as repeated rows."""
    _remembered: dict[Hashable, object] = field(default_factory=dict)

    test: ClassVar[str] = "k_sample"
    estimate_name: ClassVar[str] = "MMD^2"
    verdicts: ClassVar = ("No difference found between {names}", "{names} differ")

    def columns(self) -> Table[ColumnChange]:
        """How each column changed, with family-wise p-values, the most significant first."""
        if self._is_precomputed:
            raise InputError(NO_COLUMNS)
        level, control = self._listed_level, self._control
        return self._once(("columns", control), lambda kept: column_changes(kept, level, control))

    def pairs(self) -> Table[PairRow]:
        """Each pair of samples, or each against the control, at a family-wise level."""
        return self._once(("pairs", self._control), lambda kept: compare_pairs(kept, self._control))

    @property
    def has_columns(self) -> bool:
        """Whether `columns()` has anything to say: a Gram matrix or plain objects have none."""
        if self._evidence is None or self._is_precomputed:
            return False
        return self._evidence.data.pooled.kind != "objects"

    @property
    def has_pairs(self) -> bool:
        """Whether the samples are more than two, yet few enough to test each pair unasked."""
        count = len(self.names)
        pairs = count * (count - 1) // 2 if self.control is None else count - 1
        return self._evidence is not None and count > 2 and pairs <= _MOST_PAIRS_UNASKED

    @property
    def _is_precomputed(self) -> bool:
        return cast(Kernel, self.kernel).precomputed

    @property
    def _control(self) -> int | None:
        return None if self.control is None else self.names.index(self.control)

    def _once(self, key: Hashable, compute: Callable[[Evidence], Value]) -> Value:
        if self._evidence is None:
            raise InputError('method="linear" keeps no rows to explain from. Use another method.')
        if key not in self._remembered:
            with single_threaded_blas():
                self._remembered[key] = compute(self._evidence)
        return cast(Value, self._remembered[key])

    def _excerpt(self) -> Excerpt:
        return self._once("excerpt", lambda kept: excerpt(kept, None))

    def _findings(self) -> list[Statement]:
        findings = [Statement(remark) for remark in self._remarks]
        if self.has_columns and (statement := self._on_columns()):
            findings.append(statement)
        if self.has_pairs:
            differing = (row for row in self.pairs() if row.pvalue <= self._listed_level)
            pairs = [f"{row.first} / {row.second}" for row in differing] or ["none on its own"]
            findings.append(Statement(f"Pairs that differ: {listed(pairs)}."))
        return findings

    def _on_columns(self) -> Statement | None:
        assert self._evidence is not None
        rows, given = self.columns(), self._evidence.data.original
        changed = [row for row in rows if row.pvalue <= self._listed_level]
        noun = {"vectors": "column", "text": "word"}.get(given.kind, "feature")
        name = labelled if noun == "column" else str
        leading = changed[:3] or rows[:1]
        details = [f"{name(row.name)}: {row.change} (p = {row.pvalue:.2g})" for row in leading]
        if changed:
            # Of sparse rows' columns, only the commonest and the changed ones are listed.
            count = given.width if given.kind == "vectors" and not given.features else len(rows)
            return Statement(f"Changes in {len(changed):,} of {count:,} {noun}s:", details)
        if self._remarks or not rows:
            return None
        if rows[0].pvalue <= NEAR_MISS:
            return Statement(f"The {noun} that comes closest to accounting for it:", details)
        return Statement(
            "The change lies in the fine detail of the values, not their level or spread."
            if len(rows) == 1
            else f"No single {noun} stands out: the change may be slight in many, or joint."
        )

    def _explanation(self) -> dict[str, object]:
        columns = self.columns()[:SHOWN_ROWS].to_dicts() if self.reject and self.has_columns else []
        pairs = {"pairs": self.pairs().to_dicts()} if len(self.names) > 2 else {}
        return {"columns": columns, **pairs}

    def _panels(self) -> list[Panel]:
        return super()._panels() + self._further_panels()

    def _further_panels(self) -> list[Panel]:
        from kernscope.results.plots.changes import column_panels
        from kernscope.results.plots.significance import pair_panel

        panels = [pair_panel(self.pairs(), self.alpha)] if self.has_pairs else []
        if self.has_columns:
            panels += column_panels(self.columns(), self._excerpt(), self.alpha, self.control)
        return panels


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TwoSampleResult(KSampleResult):
    test: ClassVar[str] = "two_sample"

    def witness(self, points: Any) -> np.ndarray:
        """The witness of the view that saw the most: positive where y has more mass than x."""
        witness = self._witness()
        return witness(witness.evidence.data.pooled.encode(points))

    def typical(self, count: int = 10) -> Typical:
        """The rows that most show the difference."""
        return self._witness().typical(count)

    def effect(self, confidence: float = 0.95) -> Effect:
        """How well a cross-fitted witness separates held-out rows, from 0.5 (not at all) to 1."""
        require_share("confidence", confidence)
        return self._once(("effect", confidence), lambda evidence: effect(evidence, confidence))

    def _witness(self) -> Witness:
        verdict = cast(Verdict, self._verdict)  # it is kept whenever the evidence is
        return self._once("witness", lambda kept: Witness.clearest(kept, verdict))

    def _excerpt(self) -> Excerpt:
        return self._once("excerpt", lambda kept: excerpt(kept, self._witness()))

    def _findings(self) -> list[Statement]:
        if self._evidence is None:
            return []
        size = self.effect()
        separation = (
            f"Separation of held-out rows: {size.estimate:.2f} (95% interval {size.low:.2f} to "
            f"{size.high:.2f}), where 0.5 is none and 1 is complete."
        )
        return [*super()._findings(), Statement(separation)]

    def _explanation(self) -> dict[str, object]:
        explained = self.reject and self._evidence is not None
        return super()._explanation() | {"effect": self.effect().to_dict() if explained else None}

    def _further_panels(self) -> list[Panel]:
        from kernscope.results.plots.rows import typical_panels, witness_panels

        if not self.has_columns:
            return []
        drawn = self._excerpt()
        columns = [] if drawn.are_images else super()._further_panels()
        return witness_panels(drawn, self.reject) + columns + typical_panels(drawn, self.reject)
