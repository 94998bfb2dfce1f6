"""Notes that say one thing of several columns."""

from collections.abc import Sequence

from kernscope.notes import Note
from kernscope.wording import columns_named

CONSTANT = Note("Constant, and so without effect", "constant")
LAST_BITS = "Values that differ only in their last bits were made equal"
ONE_PRECISION = "Rounded to float32, as one sample is, so that precision is not a difference"


def of_columns(said: str, names: Sequence[object]) -> Note:
    """A plain string gives a routine note, and a `Note` one of its own kind and weight."""
    text = f"{said}: {columns_named(names)}."
    return Note(text, said.kind, said.weight) if isinstance(said, Note) else Note(text)
