"""What a result says about how it was reached."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from typing import Literal

Kind = Literal["input", "constant", "design", "method"]
"""What a note is about: how the data were read, columns that never vary, how the rows depend on
one another, or the statistic and its null."""


class Weight(IntEnum):
    ROUTINE = 0
    NOTABLE = 1
    """Something was left out, or decided for the user."""
    LIMITING = 2
    """The verdict should not be read without it."""


class Note(str):
    """A sentence, which code can tell from others without reading it."""

    kind: Kind
    weight: Weight

    def __new__(cls, text: str, kind: Kind = "input", weight: Weight = Weight.ROUTINE) -> Note:
        note = super().__new__(cls, text)
        note.kind, note.weight = kind, weight
        return note

    def of(self, name: str) -> Note:
        """The same, said of one side."""
        return Note(f"{name}: {self}", self.kind, self.weight)


def weighing(notes: Iterable[str], weight: Weight) -> list[str]:
    """The notes of one weight. A plain sentence is taken to be notable."""
    return [note for note in notes if getattr(note, "weight", Weight.NOTABLE) == weight]
