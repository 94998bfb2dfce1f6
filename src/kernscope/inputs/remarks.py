"""Notes that say one thing of several columns."""

from collections.abc import Sequence

from kernscope.notes import Note
from kernscope.wording import columns_named

CONSTANT = Note("Constant, and so without effect", "constant")
LAST_BITS = Note("Values that differ only in their last bits were made equal")
ONE_PRECISION = Note("Rounded to float32, as one sample is, so that precision is not a difference")


def of_columns(said: Note, names: Sequence[object]) -> Note:
    return Note(f"{said}: {columns_named(names)}.", said.kind, said.weight)
