"""Which of many groups differ from the control."""

from __future__ import annotations

import math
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
from kernscope.wording import counted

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
        differing = [row for row in self.rows("fwer") if row.reject]
        differing.sort(key=lambda row: 0 if math.isnan(row.effect) else -row.effect)
        details = [*map(_detail, differing[:MOST_NAMED])]
        return [Statement("The largest:", first_few(details, len(differing))), self.by_rate()]

    @property
    def _discovered(self) -> int:
        return sum(row.reject for row in self.rows("fdr"))

    def by_rate(self) -> Statement:
        found, rate = counted(self._discovered, "group"), f"{self.alpha:g}"
        return Statement(f'At a false-discovery rate of {rate}, pairs(adjust="fdr") finds {found}.')

    def panels(self) -> list[Panel]:
        from kernscope.results.plots.groups import effect_against_evidence

        draw = partial(effect_against_evidence, self.rows("fwer"), self.rows("fdr"))
        return [Panel("pairs", "Each group against the control", draw, True)]

    def exhibits(self) -> list[Exhibit]:
        found = self._discovered
        grid = self.rows("fwer").grid(min(max(found, MOST_NAMED), _MOST_LISTED))
        return [Exhibit("Groups, the most significant first", _HINT, grid, folded=not found)]


def _detail(row: PairRow) -> str:
    """A group that is too small to halve has no effect, and a named kernel names no columns."""
    effect = "" if math.isnan(row.effect) else f"effect {row.effect:.2f}, "
    return f"{row.second} ({effect}p = {row.pvalue:.2g}){': ' * bool(row.change)}{row.change}"
