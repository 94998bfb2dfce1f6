"""What every form of input provides on its way to a pooled sample, and their shared wording."""

from collections.abc import Iterable, Sequence
from typing import Literal, Protocol

import numpy as np

from kernscope.inputs.pooled import Pooled

ONE_PRECISION = "Rounded to float32, as one sample is, so that precision is not a difference"
LAST_BITS = "Values that differ only in their last bits were made equal"

Missing = Literal["keep", "raise", "drop"]


class Stage(Protocol):
    """Samples that have been recognised, and whose values are not yet checked or encoded."""

    @property
    def shapes(self) -> Sequence[tuple[int, ...]]:
        """Each sample's shape, as the user gave it."""

    @property
    def columns(self) -> Iterable[str]:
        """The names of the samples' columns; for an array, their numbers."""

    def complete(self) -> list[np.ndarray]:
        """For each sample, a mask of the rows with nothing missing."""

    def finish(self, missing: Missing | None, kept: Sequence[np.ndarray] | None) -> Pooled:
        """Check and encode the rows in `kept`, or all of them."""


def listed(names: Sequence[object], most: int = 6) -> str:
    """The first few of these, for a message."""
    shown = ", ".join(repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def columns_named(names: Sequence[object]) -> str:
    return f"column{'s' if len(names) > 1 else ''} {listed(names)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
