"""A verdict in words, in the order in which every medium gives it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from kernscope.notes import Weight, weighing
from kernscope.results.findings.finding import Statement

NOTE_MARKS = "Caution: ", "Note: "


@dataclass(frozen=True)
class Summary:
    conclusion: str
    pvalue: str
    statements: Sequence[Statement]
    method: str
    notes: Sequence[str]

    @property
    def cautions(self) -> list[str]:
        return weighing(self.notes, Weight.LIMITING)

    @property
    def notable(self) -> list[str]:
        return weighing(self.notes, Weight.NOTABLE)

    @property
    def routine(self) -> list[str]:
        return weighing(self.notes, Weight.ROUTINE)

    def lines(self) -> list[str]:
        """An empty line parts the findings from how they were reached."""
        caution, note = NOTE_MARKS
        lines = [f"{self.conclusion} ({self.pvalue}).", *(caution + n for n in self.cautions)]
        for statement in self.statements:
            lines += [statement.text, *(f"  {detail}" for detail in statement.details)]
        notable, routine = ([note + n for n in notes] for notes in (self.notable, self.routine))
        return [*lines, "", *notable, self.method, *routine]
