"""Which columns differ given the covariates. Their raw distributions would mislead."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from kernscope.explain.table import labelled
from kernscope.results.findings.columns import ChangedColumns
from kernscope.results.findings.finding import Panel

_MOST_DRAWN = 2


@dataclass(frozen=True)
class AdjustedColumns(ChangedColumns):
    @property
    def is_diffuse(self) -> bool:
        return False

    @property
    def _heading(self) -> str:
        return f"{super()._heading}, at the same covariates"

    def panels(self) -> list[Panel]:
        from kernscope.results.plots import changes
        from kernscope.results.plots.style import MOST_BARS, score_bars

        rows, changed = self.rows(), self.changed
        if not (leading := (changed or rows)[:MOST_BARS]):
            return []
        title = self._heading if changed else f"The leading {self._noun}s (none is significant)"
        bars = partial(score_bars, [labelled(row.name) for row in leading], leading, self.level)
        drawn = leading[:_MOST_DRAWN] if self.chosen is None else [self._named(self.chosen)]
        return [
            *(
                Panel(
                    "column",
                    f"{labelled(row.name)}, at the same covariates",
                    partial(changes.measures, row),
                    row in changed or self.chosen is not None,
                    f"p = {row.pvalue:.2g}; {row.change}",
                )
                for row in drawn
            ),
            Panel("columns", title, bars, len(changed) > _MOST_DRAWN),
        ]
