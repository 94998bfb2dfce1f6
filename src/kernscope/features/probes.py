"""A probe is a set of features that is chosen, blind, for what the pooled rows seem to hold."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

import numpy as np

from kernscope.features.feature_map import Seen
from kernscope.features.screening import Screened
from kernscope.inputs.pooled import Pooled


class Probe(Protocol):
    @property
    def screened(self) -> Screened:
        """Each feature's chance of showing something."""

    def __call__(self, seen: Seen) -> np.ndarray:
        """(rows, features)"""


ProbeFit: TypeAlias = Callable[[Pooled, Seen], Probe | None]
"""From dense blind rows. None if they give no cause for one."""
