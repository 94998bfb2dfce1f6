"""Nearest neighbours among a bounded set of the pooled rows."""

import numpy as np

from kernscope._runtime.arrays import Array, is_sparse
from kernscope._runtime.randomness import Stream, generator
from kernscope.inputs.blind import Blind
from kernscope.kernels.euclidean import Located, Space, squared_distances

_MOST_VALUES, _LEAST_ROWS = 2**24, 256  # wide anchors take up to 128 MiB, unless few would be left


class Anchors:
    """Distinct pooled rows, in an order that follows their values and not how they came."""

    def __init__(self, data: Blind, most: int) -> None:
        if not is_sparse(data.rows(1)):
            most = min(most, max(_MOST_VALUES // data.pooled.width, _LEAST_ROWS))
        self.space = Space.fit(data)
        located = self.space.locate(data.rows(most))
        # A matrix product could round equal rows differently.
        direction = generator(0, Stream.ANCHORS).standard_normal(data.pooled.width)
        keys = np.asarray((located.coordinates * direction).sum(axis=1)).ravel()
        self.points = located[np.unique(keys, return_index=True)[1]]

    def __len__(self) -> int:
        return len(self.points)

    def spaced(self, count: int) -> Located:
        """At most `count` of the anchors, spread over all of them."""
        count = min(count, len(self))
        return self.points[((np.arange(count) + 0.5) * len(self) / count).astype(int)]

    def squares(self, points: Located) -> Array:
        """Squared distances to the anchors, with a point's own copy moved out to the farthest."""
        squares = squared_distances(points, self.points)
        farthest = squares.max(axis=1, keepdims=True)
        np.copyto(squares, np.where(farthest > 0, 2 * farthest, 1.0), where=squares == 0)
        return squares
