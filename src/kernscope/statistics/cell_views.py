"""The default test's views of what is rare or far, which exist only if the pooled rows hold any."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernscope._runtime.arrays import Array, is_sparse
from kernscope.engine.bins import Bins
from kernscope.features.cell_kinds import FarValues, Filled, Levels
from kernscope.features.cells import CellKind, Cells, Counts, rare_cells
from kernscope.features.scores import ColumnScores, NormalScores
from kernscope.features.values import any_feature
from kernscope.inputs.pooled import Pooled
from kernscope.resampling.relabelling import Relabellings
from kernscope.statistics.lopsided import (
    ROUNDING,
    can_stand_out,
    lopsided_together,
    most_lopsided,
    overlaps,
)
from kernscope.statistics.views import Draws, View

_RARE = 0.15
"""An item in a greater share of the rows is seen as well by the columns' z-scores."""
_MANY = 8
"""Fewer rare items than this are no better seen together than one by one."""


@dataclass(frozen=True)
class CellViews:
    """One view of some cells: their most lopsided one."""

    views: Sequence[View]
    cells: Cells
    pooled: Pooled

    def draws(self, relabellings: Relabellings) -> Draws:
        return _draws(most_lopsided(self.cells.counts, relabellings)[1])

    def weights(self, bins: Bins, contrast: np.ndarray) -> np.ndarray:
        """What each cell adds to the witness of a row in it."""
        gaps = self.cells.counts @ contrast
        merit = gaps**2 / np.maximum(self.cells.counts @ abs(contrast), 1e-300)
        return gaps * (np.arange(len(gaps)) == np.argmax(merit))

    def witness(
        self,
        index: int,
        bins: Bins,
        contrast: np.ndarray,
        rows: Array,
        numbers: np.ndarray | None = None,
    ) -> np.ndarray:
        return self.cells.weigh(self.weights(bins, contrast), self.pooled, rows, numbers)


@dataclass(frozen=True)
class ManyCellViews(CellViews):
    """One view of some sets of cells: the set whose cells lean most, taken together."""

    tables: Sequence[np.ndarray]
    sizes: Sequence[int]

    def draws(self, relabellings: Relabellings) -> Draws:
        return _draws(lopsided_together(self.tables, self.sizes, relabellings).max(axis=0))

    def weights(self, bins: Bins, contrast: np.ndarray) -> np.ndarray:
        return self.cells.counts @ contrast / self.cells.totals


def _draws(values: np.ndarray) -> Draws:
    return Draws(values[None], np.array([ROUNDING * (values.max() + 1)]))


class CellScan:
    """The kinds of cell that the default test counts in its pass."""

    def __init__(self, pooled: Pooled, scores: ColumnScores) -> None:
        self.pooled = pooled
        self._far = FarValues(pooled, scores) if isinstance(scores, NormalScores) else None
        self.kinds: list[CellKind] = [Levels(pooled), self._far] if self._far else [Filled()]

    def items(self, counts: Counts, bins: Bins) -> Cells | None:
        """The levels, words, tags or sparse columns, with an encoded column or without."""
        encoded = None if counts[0] is None else self.kinds[0].cells(counts[0])
        pieces = [cells for cells in (encoded, rare_cells(self.pooled, bins)) if cells]
        return Cells.join(pieces) if pieces else None

    def far_values(self, counts: Counts) -> dict[str, Cells]:
        if self._far is None or counts[1] is None or counts[1].data.sum() < 2:
            return {}
        cells, apart = self._far.tails(counts[1])
        sets = {"wild values": apart, "far tail": ~apart}
        return {name: cells[chosen] for name, chosen in sets.items() if chosen.any()}


class CellSums:
    """The views that those cells give, once they are counted."""

    def __init__(self, scan: CellScan, counts: Counts, bins: Bins) -> None:
        self._pooled, self._bins, self._far = scan.pooled, bins, scan.far_values(counts)
        self._rare = items = scan.items(counts, bins)
        if items:
            share = items.totals / bins.sizes.sum()
            self._rare = items[(items.totals > 1) & (np.minimum(share, 1 - share) <= _RARE)]

    def far_values(self, view: View) -> list[CellViews]:
        return self._most_lopsided(view, self._far.get(view.name))

    def one_item(self, view: View) -> list[CellViews]:
        return self._most_lopsided(view, self._rare)

    def many_items(self, view: View) -> list[CellViews]:
        if not (rare := self._rare):
            return []
        whole = is_sparse(self._pooled.parts[0])  # each item is then a column of its own
        sets = [np.arange(len(rare))] if whole else list(by_column(rare, self._pooled).values())
        # The view of all columns already adds up the levels that are encoded.
        unseen = whole | (rare.feature >= self._pooled.width)
        if not (sets := [own for own in sets if len(own) >= _MANY and unseen[own].any()]):
            return []
        tables, sizes = [overlaps(rare.counts[chosen]) for chosen in sets], [*map(len, sets)]
        return [ManyCellViews([view], rare[np.concatenate(sets)], self._pooled, tables, sizes)]

    def _most_lopsided(self, view: View, cells: Cells | None) -> list[CellViews]:
        if not cells or not (chosen := can_stand_out(cells.counts, self._bins)).any():
            return []
        return [CellViews([view], cells[chosen], self._pooled)]


def by_column(cells: Cells, pooled: Pooled) -> dict[str, np.ndarray]:
    """The places of the cells of each of the user's columns."""
    places: dict[str, list[int]] = {}
    features = cells.feature.tolist()
    names = {index: any_feature(pooled, index).column for index in set(features)}
    for place, index in enumerate(features):
        places.setdefault(names[index], []).append(place)
    return {name: np.array(own) for name, own in places.items()}
