"""Which parts of the data grew or shrank."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kernscope.explain.segments import Segment
from kernscope.explain.table import Table, cut
from kernscope.inputs.pooled import Pooled
from kernscope.results.display import Display
from kernscope.results.findings.finding import Exhibit, Finding, Panel, Statement, first_few

_MOST_DRAWN, _IN_A_LINE = 4, 60
_MOSTLY = 0.5


@dataclass(frozen=True)
class ChangedSegments(Finding):
    rows: Callable[[], Table[Segment]]
    """The significant ones."""
    telling: Sequence[Segment]
    """Those that the verdict gives, since no other finding says as much."""
    given: Pooled
    level: float
    reject: bool
    display: Display

    def _sentence(self, row: Segment) -> str:
        perhaps = "perhaps " if row.pvalue > self.level else ""
        return f"{perhaps}{self._name(row)}: {row.change} (p = {row.pvalue:.2g})"

    def _name(self, row: Segment) -> str:
        """A neighbourhood is also called by the label that most of its rows have."""
        if row.columns or self.display.labels is None:
            return row.rule
        given, labels = self.given, Counter[str]()
        for sample, name in enumerate(given.names):
            tested = np.arange(given.sizes[sample]) if given.kept is None else given.kept[sample]
            places = given.starts[sample] + np.flatnonzero(np.isin(tested, row.rows[name]))
            labels.update(map(str, self.display.labels[places]))
        label, count = labels.most_common(1)[0]
        if (share := count / labels.total()) <= _MOSTLY:
            return row.rule
        return f"{row.rule} ({share:.0%} {cut(label, _IN_A_LINE)})"

    def statements(self) -> list[Statement]:
        if not self.telling:
            return []
        details = first_few([*map(self._sentence, self.telling)], len(self.telling))
        return [Statement("Segments whose share changed:", details)]

    def panels(self) -> list[Panel]:
        from kernscope.results.plots import changes

        if not (rows := (self.telling or (self.rows() if self.reject else []))[:_MOST_DRAWN]):
            return []
        draw = partial(changes.segments, [*map(self._name, rows)], [row.shares for row in rows])
        caption = ", ".join(f"{row.pvalue:.2g}" for row in rows)
        is_shown = bool(self.telling) and rows[0].pvalue <= self.level
        return [Panel("segments", "Segments whose share changed", draw, is_shown, f"p = {caption}")]

    def exhibits(self) -> list[Exhibit]:
        if not (self.reject and (rows := self.rows())):
            return []
        hint = "Each p-value allows for the whole search. None of these only repeats another."
        return [Exhibit("Segments whose share changed", hint, rows.grid(), folded=True)]
