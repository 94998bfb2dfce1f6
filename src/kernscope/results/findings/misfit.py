"""How a sample departs from a model, as far as the views can tell."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from kernscope.explain.table import Table, shown
from kernscope.results.findings.finding import Finding, Panel, Statement
from kernscope.results.view_row import ViewRow


@dataclass(frozen=True)
class Misfit(Finding):
    views: Table[ViewRow]
    alpha: float
    reject: bool

    @property
    def _significant(self) -> list[ViewRow]:
        rows = [row for row in self.views if self.reject and row.pvalue <= self.alpha]
        return sorted(rows, key=lambda row: -row.score)

    def _seen(self, row: ViewRow) -> str:
        """What a view looks at. Only the default has a view of spread and a nearly flat kernel."""
        widths = [view.bandwidth for view in self.views]
        if row.bandwidth is None:
            return "the overall spread or the tails"
        if None in widths and row.bandwidth == max(filter(None, widths)):
            return "the location or the broad shape"
        return f"the shape over distances near {shown(row.bandwidth)}"

    def statements(self) -> list[Statement]:
        if not (rows := self._significant):
            return [Statement("No one scale stands out: the departure is slight at several.")]
        best = rows[0]
        size = "" if best.bandwidth is None else f"KSD^2 = {best.statistic:.3g}, "
        detail = f"{self._seen(best)} ({size}p = {best.pvalue:.2g})"
        return [Statement("The departure is clearest in:", [detail])]

    def panels(self) -> list[Panel]:
        from kernscope.results.plots.style import MOST_BARS, score_bars

        if not (rows := self._significant[:MOST_BARS]):
            return []
        bars = partial(score_bars, [*map(self._seen, rows)], rows, self.alpha)
        return [Panel("misfit", "Where the departure shows", bars, True)]
