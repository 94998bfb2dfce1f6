"""Which of several samples differ."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from kernscope.explain.pairs import PairRow
from kernscope.explain.table import Table, cut
from kernscope.results.findings.finding import Exhibit, Finding, Panel, Statement
from kernscope.wording import listed


@dataclass(frozen=True)
class DifferingPairs(Finding):
    rows: Callable[[], Table[PairRow]]
    described: Callable[[], Table[PairRow]]
    """The same, with their effects and changes."""
    level: float
    reject: bool

    @property
    def _differing(self) -> list[PairRow]:
        return [row for row in self.rows() if row.pvalue <= self.level] if self.reject else []

    def statements(self) -> list[Statement]:
        pairs = [f"{row.first} / {row.second}" for row in self._differing] or ["none on its own"]
        return [Statement(f"Pairs that differ: {listed(pairs)}.")]

    def panels(self) -> list[Panel]:
        from kernscope.results.plots.style import MOST_BARS, score_bars

        differing = self._differing
        leading = (differing or self.rows())[:MOST_BARS]
        names = [f"{cut(row.first, 13)} / {cut(row.second, 13)}" for row in leading]
        title = f"Pairs that differ: {len(differing)} of {len(self.rows())}"
        bars = partial(score_bars, names, leading, self.level)
        return [Panel("pairs", title, bars, bool(differing))]

    def exhibits(self) -> list[Exhibit]:
        hint = "Each p-value allows for all the pairs having been tested."
        return [Exhibit("Pairs of samples", hint, self.described().grid(), folded=True)]
