"""What a kernel or a view may be fitted to: the pooled rows, with their labels out of reach."""

from copy import copy

import numpy as np

from kernscope._runtime.arrays import Array, to_host
from kernscope._runtime.randomness import Stream, generator
from kernscope.inputs.pooled import Pooled

MOST_ROWS = 2**17


class Blind:
    """The pooled rows in one random order. Whatever is fitted to them keeps the level exact."""

    def __init__(
        self, pooled: Pooled, rng: np.random.Generator | None = None, most: int = MOST_ROWS
    ) -> None:
        """Without `rng` the order is fixed, for estimates that take no seed."""
        rng = rng or generator(0, Stream.ROW_ORDER)
        self.pooled = pooled
        self.original = pooled
        """The rows before any embedding, such as the texts themselves."""
        self.order = rng.choice(pooled.size, min(pooled.size, most), replace=False)
        self.seed = int(rng.integers(2**63))
        self._fetched: Array = None

    def rows(self, most: int = MOST_ROWS) -> Array:
        """The first rows of the random order, on the host. Do not write to them."""
        count = min(most, len(self.order))
        if self._fetched is None or self._fetched.shape[0] < count:
            self._fetched = to_host(self.pooled.take(self.order[:count]))
        return self._fetched[:count]

    def with_pooled(self, pooled: Pooled) -> "Blind":
        """The same order and streams, over another encoding of the same rows."""
        other = copy(self)
        other.pooled, other._fetched = pooled, None
        return other

    def rng(self, stream: Stream, index: int = 0) -> np.random.Generator:
        return generator(self.seed, stream, index)
