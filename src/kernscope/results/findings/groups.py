"""Which of many groups differ from the control."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from kernscope.explain.pairs import PairRow
from kernscope.explain.table import Table
from kernscope.results.findings.finding import (
    MOST_NAMED,
    Exhibit,
    Finding,
    Panel,
    Statement,
    first_few,
)

_MOST_LISTED = 200
_HINT = (
    "Each p-value allows for all the groups having been tested. The effect is the separation of "
    "held-out rows, where 0.5 is none and 1 is complete."
)


@dataclass(frozen=True)
class DifferingGroups(Finding):
    rows: Callable[[str], Table[PairRow]]
    alpha: float

    def statements(self) -> list[Statement]:
        differing = sorted(
            (row for row in self.rows("fwer") if row.reject), key=lambda row: -row.effect
        )
        details = [
            f"{row.second} (effect {row.effect:.2f}, p = {row.pvalue:.2g}): {row.change}".rstrip(
                ": "
            )
            for row in differing[:MOST_NAMED]
        ]
        found = sum(row.reject for row in self.rows("fdr"))
        return [
            Statement("The largest:", first_few(details, len(differing))),
            Statement(f"At a false-discovery rate of {self.alpha:g}, they are {found:,}."),
        ]

    def panels(self) -> list[Panel]:
        from kernscope.results.plots.groups import effect_against_evidence

        draw = partial(effect_against_evidence, self.rows("fwer"), self.rows("fdr"))
        return [Panel("pairs", "Each group against the control", draw, True)]

    def exhibits(self) -> list[Exhibit]:
        found = sum(row.reject for row in self.rows("fdr"))
        grid = self.rows("fwer").grid(min(max(found, MOST_NAMED), _MOST_LISTED))
        return [Exhibit("Groups, the most significant first", _HINT, grid, folded=not found)]
