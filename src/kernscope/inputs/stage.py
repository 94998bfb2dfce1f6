"""What every form of input provides on its way to a pooled sample."""

from collections.abc import Iterable, Sequence
from typing import Literal, Protocol

import numpy as np

from kernscope.inputs.pooled import Pooled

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
