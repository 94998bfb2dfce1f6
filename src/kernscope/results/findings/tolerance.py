"""Which distances lie beyond the tolerance, and which within it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

from kernscope.explain.table import SHOWN_ROWS, Table, labelled, shown
from kernscope.explain.tolerance import Tolerated
from kernscope.results.findings.finding import (
    MOST_NAMED,
    Exhibit,
    Finding,
    Panel,
    Statement,
    first_few,
)

_WORDINGS = {
    "beyond": "{names} differ by more than",
    "unknown": "Too few rows to say whether {names} are within",
    "within": "{names} are within",
}
_HEADINGS = {
    "beyond": "Beyond the tolerance:",
    "unknown": "Not shown to be within it, nor beyond it:",
    "within": "The nearest to it:",
}
_UNITS = {"sd": "{} standard deviations", "share": "{} of the rows", "MMD": "MMD {}"}
_HINT = (
    "A number's distance is how far its values moved, in standard deviations of the first sample. "
    "Any other is the share of rows that would have to change. Each interval is a 95% one by "
    "itself, and each p-value allows for all the distances having been tested."
)


@dataclass(frozen=True)
class AgainstTolerance(Finding):
    rows: Table[Tolerated]
    tolerance: float
    samples: int
    pvalue_of_any: float | None
    """For there being no difference at all, if that is significant."""

    @property
    def verdict(self) -> str:
        return self.rows[0].verdict

    @property
    def wording(self) -> str:
        return _WORDINGS[self.verdict] + f" the tolerance of {self.tolerance:g}"

    def statements(self) -> list[Statement]:
        told = [row for row in self.rows if row.verdict == self.verdict]
        told = [max(told, key=lambda row: row.high)] if self.verdict == "within" else told
        details = first_few([*map(self._sentence, told[:MOST_NAMED])], len(told))
        statements = [Statement(_HEADINGS[self.verdict], details)]
        if self.verdict != "beyond" and self.pvalue_of_any is not None:
            differ = f"They are not quite alike (p = {self.pvalue_of_any:.2g} for any difference)."
            statements.append(Statement(differ))
        return statements

    def _sentence(self, row: Tolerated) -> str:
        pair = f", from {row.first} to {row.second}" if self.samples > 2 else ""
        if math.isnan(row.distance):
            return f"{labelled(row.name)}: no rows to compare{pair}"
        if row.kind == "rows" and row.high == row.distance:  # it is counted, and not estimated
            return f"{row.name}: {row.distance:.1%} of {row.second}"
        spell = "{:.1%}".format if row.unit == "share" else shown
        span = f"95% interval {spell(row.low)} to {spell(row.high)}"
        span = span if math.isfinite(row.high) else "too few independent rows for an interval"
        size = _UNITS[row.unit].format(spell(row.distance))
        return f"{labelled(row.name)}: {size}{pair} ({span})"

    def panels(self) -> list[Panel]:
        from kernscope.results.plots.distances import intervals
        from kernscope.results.plots.style import MOST_BARS

        leading = self.rows[:MOST_BARS]
        draw = partial(intervals, [labelled(row.name) for row in leading], leading, self.tolerance)
        return [Panel("distances", "Distances against the tolerance", draw, True)]

    def exhibits(self) -> list[Exhibit]:
        return [Exhibit("Distances", _HINT, self.rows.grid(SHOWN_ROWS), folded=True)]
