"""The results of comparing samples."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar, cast

import numpy as np

from kernscope._runtime.threads import single_threaded_blas
from kernscope.errors import InputError, require_share
from kernscope.explain.column_changes import ColumnChange, column_changes
from kernscope.explain.effect import Effect, effect
from kernscope.explain.evidence import Evidence
from kernscope.explain.excerpt import Excerpt, excerpt
from kernscope.explain.pairs import PairRow, compare_pairs
from kernscope.explain.table import NO_COLUMNS, SHOWN_ROWS, Table
from kernscope.explain.witness import Typical, Witness
from kernscope.inference.verdict import Verdict
from kernscope.inputs.pooled import Pooled
from kernscope.kernels.base import Kernel
from kernscope.results.display import Display
from kernscope.results.findings.columns import ChangedColumns
from kernscope.results.findings.finding import Finding, Remarks
from kernscope.results.findings.pairs import DifferingPairs
from kernscope.results.findings.rows import TypicalRows
from kernscope.results.methods import ADJUSTED_COLUMNS, ADJUSTED_PAIRS
from kernscope.results.result import Result

Value = TypeVar("Value")
_MOST_PAIRS_UNASKED = 127
"""Each pair is a test of its own. These are the pairs of 16 samples, or of 128 with a control."""
_SLIGHT = 0.55
"""The separation if a tenth of the rows were wholly new, which could still be a grave fault."""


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
    unproven: ClassVar = "That does not show that they are alike: a small change can go unseen."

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

    def _changed_columns(self, display: Display) -> ChangedColumns | None:
        if self._evidence is None or not self.has_columns:
            return None
        return ChangedColumns(
            given=self._evidence.data.original,
            rows=self.columns,
            excerpt=self._excerpt,
            level=self._listed_level,
            reject=self.reject,
            otherwise_explained=bool(self._remarks),
            chosen=display.column,
        )

    def _findings(self, display: Display) -> list[Finding]:
        findings: list[Finding] = [Remarks(lambda: self._remarks)]
        if columns := self._changed_columns(display):
            findings.insert(0, columns)
        if self.has_pairs:
            findings.append(DifferingPairs(self.pairs, self._listed_level, self.reject))
        return findings

    def _further_methods(self) -> list[str]:
        used = {ADJUSTED_COLUMNS: self.has_columns, ADJUSTED_PAIRS: self.has_pairs}
        return [sentence for sentence, is_used in used.items() if is_used]

    def _explanation(self) -> dict[str, object]:
        columns = self.columns()[:SHOWN_ROWS].to_dicts() if self.reject and self.has_columns else []
        pairs = {"pairs": self.pairs().to_dicts()} if len(self.names) > 2 else {}
        return {"columns": columns, **pairs}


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

    @property
    def _shown_rows(self) -> Pooled | None:
        return None if self._evidence is None else self._evidence.data.original

    def _findings(self, display: Display) -> list[Finding]:
        if self._evidence is None:
            return []
        columns = self._changed_columns(display)
        rows = TypicalRows(self._excerpt, columns, self.reject, display)
        remarks, size = Remarks(lambda: self._remarks), Remarks(self._separation)
        if columns is None:
            return [remarks, rows, size]
        # Changed columns say more than example rows do, unless they are many and nameless.
        if columns.changed and not columns.is_diffuse:
            return [columns, remarks, rows, size]
        return [remarks, rows, columns, size]

    def _separation(self) -> list[str]:
        size = self.effect()
        few = " A change in a few rows moves it little." if size.estimate < _SLIGHT else ""
        return [
            f"Separation of held-out rows: {size.estimate:.2f} (95% interval {size.low:.2f} to "
            f"{size.high:.2f}), where 0.5 is none and 1 is complete.{few}"
        ]

    def _explanation(self) -> dict[str, object]:
        explained = self.reject and self._evidence is not None
        return super()._explanation() | {"effect": self.effect().to_dict() if explained else None}
