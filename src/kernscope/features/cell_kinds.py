"""The kinds of cell: items that a row holds, far values, and intervals of ranks."""

import numpy as np
from scipy import sparse, special

from kernscope._runtime.arrays import Array
from kernscope.features.cells import Cells, Ladders
from kernscope.features.scores import NormalScores
from kernscope.features.values import are_quantities, halfway
from kernscope.inputs.pooled import Pooled

_OUTER = 1 / 8
"""A side's reach is from the median to this quantile, which wild values seldom move."""
_FENCE = 3.0
"""A value is far from this many reaches on: 3.45 standard deviations of a normal column."""
_MOST_DOUBLINGS = 32
_BEYOND_NORMAL = 4.0
"""A tail is a cell if it holds this many times the rows that a normal one would."""
_GAP = 2
"""Values stand apart if the column has none in this many doublings before them."""
_CLUSTER = 8
"""Fewer values than this leave gaps by chance."""
_MOST_FAR_CELLS = 512
"""Bounds the time on wide data, such as images, with many columns that are mostly zero."""
_SLICES = (4, 64)
_SLICES_IN_ALL = 1024
"""Columns are cut into fewer slices the more they are, which bounds the time."""
_ROWS_TO_A_SLICE = 16


class Filled:
    """For sparse rows: each column's rows that are not zero."""

    def marks(self, rows: Array) -> sparse.csr_array:
        return rows

    def cells(self, counts: sparse.csr_array) -> Cells:
        return Cells.of_items(0, counts)


class Levels(Ladders):
    """The levels, blanks and terms that have an encoded column."""

    def __init__(self, pooled: Pooled) -> None:
        columns = np.flatnonzero(~are_quantities(pooled))
        rungs = np.array([halfway(pooled.feature(index)) for index in columns.tolist()])
        super().__init__(pooled, columns, np.ones(len(columns)), rungs[:, None])

    def cells(self, counts: sparse.csr_array) -> Cells:
        first = np.zeros(len(self.columns), np.intp)
        return self.between(counts, np.arange(len(first)), first, first + 1)


class FarValues(Ladders):
    """Values far from the median, by doublings of their distance, where ranks see no size.

    In a column that is mostly one value, every other value is far.
    """

    def __init__(self, pooled: Pooled, scores: NormalScores) -> None:
        assert pooled.low is not None
        assert pooled.high is not None
        low, median, high = scores.quantiles(np.array([_OUTER, 0.5, 1 - _OUTER])).T
        # Halves keep the distances in range. Each array runs up and then down the columns.
        centre = np.concatenate([median, -median]) / 2
        reach = np.concatenate([high, -low]) / 2 - centre
        extent = np.concatenate([pooled.high, -pooled.low]) / 2 - centre
        chosen = np.flatnonzero((extent / _FENCE > reach) & np.tile(are_quantities(pooled), 2))
        columns, signs = chosen % pooled.width, np.where(chosen < pooled.width, 1.0, -1.0)
        centre, reach, extent = centre[chosen], reach[chosen], extent[chosen]
        self._rows, self._spreads = pooled.size, reach > 0
        fence = _FENCE * reach
        if not self._spreads.all():
            beyond = signs[:, None] * scores.sorted_values[columns] / 2 - centre[:, None]
            nearest = np.minimum(beyond.min(axis=1, where=beyond > 0, initial=np.inf), extent)
            first = np.maximum(nearest / 2**1.5, extent / 2.0**_MOST_DOUBLINGS)
            fence = np.where(self._spreads, fence, first)
        doublings = (np.log2(extent) - np.log2(fence)).max(initial=0)
        with np.errstate(over="ignore"):
            distances = fence[:, None] * 2.0 ** np.arange(min(int(doublings), _MOST_DOUBLINGS) + 1)
            distances[~self._spreads, 0] = 0
            super().__init__(pooled, columns, signs, 2 * (centre[:, None] + distances))

    def cells(self, counts: sparse.csr_array) -> Cells:
        return self.tails(counts)[0]

    def tails(self, counts: sparse.csr_array) -> tuple[Cells, np.ndarray]:
        """Each tail, and each cluster short of one; and which of them stand apart."""
        held = (counts @ np.ones(counts.shape[1])).reshape(self.rungs.shape)
        rungs = np.arange(held.shape[1])
        beyond = np.cumsum(held[:, ::-1], axis=1)[:, ::-1]
        normal = self._rows * special.ndtr(special.ndtri(_OUTER) * _FENCE * 2.0**rungs)
        heavy = (held > 0) & (beyond > _BEYOND_NORMAL * normal * self._spreads[:, None])
        ladder, first = np.nonzero(heavy)
        spreads, tail = self._spreads[ladder], beyond[ladder, first]
        short = beyond[ladder, 0] - tail
        before = beyond[ladder, np.maximum(first - _GAP, 0)] - tail
        # A column that spreads has its bulk before the first rung. In any other, a tail can
        # only stand apart from a cluster, as values in a larger unit do from the rest.
        measured = np.where(spreads, first >= _GAP, np.minimum(short, tail) >= _CLUSTER)
        apart = measured & (before == 0)
        isolation = np.where(measured, tail / (before + 1), 0)
        stop = np.full(len(ladder), rungs[-1])
        cluster = apart & ~spreads
        ladder, isolation, apart = (np.append(v, v[cluster]) for v in (ladder, isolation, apart))
        first, stop = np.append(first, 0 * first[cluster]), np.append(stop, first[cluster])
        kept = np.argsort(-isolation, kind="stable")[:_MOST_FAR_CELLS]
        return self.between(counts, ladder[kept], first[kept], stop[kept]), apart[kept]


class Intervals(Ladders):
    """Runs of a column's ranks, of every width by halving, which show a change of shape."""

    def __init__(self, pooled: Pooled, scores: NormalScores) -> None:
        columns = np.flatnonzero(are_quantities(pooled))
        most = min(_SLICES_IN_ALL / max(len(columns), 1), max(pooled.size / _ROWS_TO_A_SLICE, 4))
        self._slices = 2 ** int(np.log2(np.clip(most, *_SLICES)))
        if most < _SLICES[0]:
            columns = columns[:0]
        rungs = scores.quantiles(np.arange(self._slices) / self._slices)[columns]
        # A value that fills several slices gets one to itself.
        repeats = np.flatnonzero(np.diff(rungs, axis=1, append=np.inf) == 0)
        rungs.flat[repeats] = np.nextafter(rungs.flat[repeats], -np.inf)
        rungs[:, 0] = -np.inf
        super().__init__(pooled, columns, np.ones(len(columns)), rungs)

    def cells(self, counts: sparse.csr_array) -> Cells:
        widths = (2**power for power in range(self._slices.bit_length() - 1))
        runs = [(i, i + w) for w in widths for i in range(0, self._slices - w + 1, max(w // 2, 1))]
        first, stop = np.tile(np.array(runs).T, len(self.columns))
        return self.between(counts, np.repeat(np.arange(len(self.columns)), len(runs)), first, stop)
