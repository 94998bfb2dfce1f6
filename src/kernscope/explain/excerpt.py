"""A bounded, random share of each sample's rows, for a plot or a page to show."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernscope._runtime.arrays import Array, to_host
from kernscope._runtime.randomness import Stream
from kernscope.explain.column_changes import ColumnChange
from kernscope.explain.evidence import Evidence
from kernscope.explain.spelling import spelled
from kernscope.explain.table import Grid, cut, shown
from kernscope.explain.witness import Witness
from kernscope.features.embeddings import vector_data
from kernscope.features.landmarks import row_values
from kernscope.features.values import QUANTITIES, GivenValues, overriding
from kernscope.inputs.blind import Blind
from kernscope.inputs.pooled import Feature, Pooled

CHANNELS = (1, 3, 4)
_MOST_ROWS = 6000
_MOST_VALUES = 2**24
_TYPICAL_ROWS = 5
_MOST_CHARACTERS = 300


@dataclass(frozen=True)
class Excerpt:
    data: Blind
    """As vectors."""
    rows: np.ndarray
    """Pooled row numbers, in a random order within each sample."""
    sample: np.ndarray
    witness: np.ndarray
    """Empty unless there are two samples."""

    @property
    def is_whole(self) -> bool:
        return len(self.rows) == self.data.pooled.size

    @property
    def are_images(self) -> bool:
        sides = list(self.data.pooled.row_shape)
        if len(sides) == 3 and (sides[2] in CHANNELS or sides[0] in CHANNELS):
            del sides[2 if sides[2] in CHANNELS else 0]
        # A long, thin row is more likely a series with a few channels.
        return len(sides) == 2 and min(sides) >= max(5, max(sides) / 4)

    @property
    def are_texts(self) -> bool:
        return self.data.original.kind == "text"

    def vectors(self, places: np.ndarray) -> Array:
        return to_host(self.data.pooled.take(self.rows[places]))

    def values(self, index: int, places: np.ndarray) -> np.ndarray:
        return column_values(self.data.pooled, self.vectors(places), index)

    def spelled(self, index: int, places: np.ndarray) -> list[str]:
        """These rows' cells in one encoded column, as the user would write them."""
        pooled, vectors = self.data.pooled, self.vectors(places)
        kind = pooled.feature(index).kind
        cells = [
            "(blank)" if np.isnan(v) else spelled(kind, v) if kind in QUANTITIES else shown(v > 0.5)
            for v in column_values(pooled, vectors, index).tolist()
        ]
        for other in overriding(pooled, index):
            if (word := pooled.feature(other).level) is not None:
                for row in np.flatnonzero(column_values(pooled, vectors, other) > 0.5):
                    cells[row] = word
        return cells

    def typical(self, sample: int, count: int) -> np.ndarray:
        """The places of this sample's rows at which it most outweighs the other."""
        places = np.flatnonzero(self.sample == sample)
        lead = self.witness[places] * (1 if sample else -1)
        return places[np.lexsort((self.rows[places], -lead))[:count]]

    def texts(self, places: np.ndarray) -> list[str]:
        return list(self.data.original.take(self.rows[places]))

    def typical_grid(self, sample: int, changes: Sequence[ColumnChange]) -> Grid:
        """A sample's most typical rows, numbered as given, with their texts or these columns."""
        pooled, places = self.data.pooled, self.typical(sample, _TYPICAL_ROWS)
        rows = self.rows[places] - pooled.starts[sample]
        columns = [["row", *map(str, rows if pooled.kept is None else pooled.kept[sample][rows])]]
        if self.are_texts:
            columns.append(["text", *(cut(text, _MOST_CHARACTERS) for text in self.texts(places))])
        elif not self.are_images:
            indices = (change.index for change in changes)
            columns += [[column_title(pooled, i), *self.spelled(i, places)] for i in indices]
        columns.append(["witness", *map(shown, self.witness[places].tolist())])
        return Grid(list(zip(*columns, strict=True)))


def excerpt_size(data: Blind) -> int:
    return int(np.clip(_MOST_VALUES // row_values(data), 100, _MOST_ROWS))


def excerpt(evidence: Evidence, witness: Witness | None) -> Excerpt:
    data = vector_data(evidence.data)
    pooled, rng = data.pooled, data.rng(Stream.EXCERPT)
    most = max(excerpt_size(data) // len(pooled.sizes), 50)
    chosen = [rng.choice(size, min(size, most), replace=False) for size in pooled.sizes]
    sample = np.repeat(np.arange(len(chosen)), [len(rows) for rows in chosen])
    rows = np.concatenate(chosen) + pooled.starts[sample]
    values = np.empty(0) if witness is None else witness(evidence.data.pooled.take(rows), rows)
    return Excerpt(data, rows, sample, values)


def column_values(pooled: Pooled, vectors: Array, index: int) -> np.ndarray:
    """One encoded column in the user's units, with NaN where the user has a blank or a word."""
    feature = pooled.feature(index)
    offset = 0.0 if _is_remote(feature) else feature.offset
    return offset + feature.scale * GivenValues(pooled, np.array([index]))(vectors)[:, 0]


def _is_remote(feature: Feature) -> bool:
    """Whether adding the offset would round the differences away."""
    return feature.kind == "number" and abs(feature.offset) > 1e15 * feature.scale


def column_title(pooled: Pooled, index: int) -> str:
    feature = pooled.feature(index)
    name = f"column {feature.column}" if pooled.features is None else feature.column
    if feature.kind == "blank":
        return f"{name} is blank"
    if feature.level is None:
        return f"{name}, less about {feature.offset:.3g}" if _is_remote(feature) else name
    return f"{name} {'has' if feature.kind == 'term' else '='} {feature.level}"
