"""What every way of resampling provides."""

from typing import Protocol, TypeVar

import numpy as np


class Resamples(Protocol):
    """Arrangements that are as likely as the observed one under the null, which comes first."""

    @property
    def enumerated(self) -> bool:
        """Whether they are all that there are."""

    @property
    def work(self) -> float:
        """Rough nanoseconds for a family to score them, if families should run side by side."""


R_co = TypeVar("R_co", bound=Resamples, covariant=True)


class Scheme(Protocol[R_co]):
    def draw(self, count: int, rng: np.random.Generator) -> R_co:
        """The observed arrangement and `count` others, or all of them if they are no more."""
