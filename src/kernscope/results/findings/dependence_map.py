"""Which of many variables depend on one another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from kernscope.explain.dependence_map import DependentPair, Interaction
from kernscope.explain.table import Grid, Table, labelled, shown
from kernscope.results.findings.finding import (
    MOST_NAMED,
    Exhibit,
    Finding,
    Panel,
    Statement,
    first_few,
)
from kernscope.wording import listed

_PAIRS = (
    "Each p-value allows for all the pairs having been tested. Strength runs from 0 to 1, as a "
    "correlation does, whatever the link's shape."
)
_SETS = "These are dependent as a set, though no part of the set was found to be."


@dataclass(frozen=True)
class DependenceMap(Finding):
    names: Sequence[str]
    pairs: Callable[[], Table[DependentPair]]
    interactions: Callable[[], Table[Interaction]]
    level: float
    reject: bool

    @cached_property
    def _linked(self) -> list[DependentPair]:
        found = [row for row in self.pairs() if row.pvalue <= self.level] if self.reject else []
        return sorted(found, key=lambda row: -row.strength)

    @cached_property
    def _sets(self) -> list[Interaction]:
        return [row for row in self.interactions() if self.reject and row.pvalue <= self.level]

    @property
    def _title(self) -> str:
        return f"Dependent pairs: {len(self._linked):,} of {len(self.pairs()):,}"

    def statements(self) -> list[Statement]:
        statements = []
        if linked := self._linked:
            details = [
                f"{_named([row.first, row.second])}: strength {row.strength:.2f} "
                f"(p = {row.pvalue:.2g})"
                for row in linked[:MOST_NAMED]
            ]
            statements.append(Statement(self._title, first_few(details, len(linked))))
        if self._sets:
            sets = [f"{_named(row.variables)} (p = {row.pvalue:.2g})" for row in self._sets]
            text = "; ".join(first_few(sets, len(sets)))
            statements.append(Statement(f"Dependent together, though not in pairs: {text}."))
        return statements or [Statement("No pair or larger set stands out on its own.")]

    def panels(self) -> list[Panel]:
        from kernscope.results.plots.heat_map import MOST_VARIABLES, heat_map

        sets = [row.variables for row in self._sets[:MOST_NAMED]]
        pairs = [(row.first, row.second) for row in [*self._linked, *self.pairs()]]
        leading = [*dict.fromkeys(name for own in [*sets, *pairs] for name in own)][:MOST_VARIABLES]
        names = [name for name in self.names if name in leading]
        caption = "A dot marks a significant pair."
        if sets:
            caption += " A letter marks a dependent set."
        if len(names) < len(self.names):
            caption += f" These are the {len(names)} most dependent of {len(self.names):,}."
        draw = partial(heat_map, names, self.pairs(), self._linked, sets)
        return [Panel("pairs", self._title, draw, self.reject, caption)]

    def exhibits(self) -> list[Exhibit]:
        exhibits = [Exhibit("Pairs", _PAIRS, self.pairs().grid(), folded=not self._linked)]
        if self._sets:
            cells = [[_named(row.variables), shown(row.pvalue)] for row in self._sets]
            exhibits.append(Exhibit("Larger sets", _SETS, Grid([["variables", "p-value"], *cells])))
        return exhibits


def _named(names: Sequence[str]) -> str:
    return listed([*map(labelled, names)], len(names))
