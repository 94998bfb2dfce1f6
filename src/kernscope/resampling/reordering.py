"""Putting the parts of a log in another order."""

from dataclasses import dataclass

import numpy as np

from kernscope.resampling.permutation import rearrange

_NANOSECONDS_TO_A_PLACE = 10


@dataclass(frozen=True, eq=False)
class Orders:
    parts: np.ndarray
    """(resamples, places): the part that lies in each place."""
    enumerated: bool

    @property
    def work(self) -> float:
        return _NANOSECONDS_TO_A_PLACE * self.parts.size


@dataclass(frozen=True)
class Reorder:
    """If nothing changed, and the parts do not remember one another, any order is as likely."""

    parts: int

    def draw(self, count: int, rng: np.random.Generator) -> Orders:
        observed = np.arange(self.parts, dtype=np.uint16)
        return Orders(*rearrange(observed, np.zeros(self.parts, np.intp), count, rng))
