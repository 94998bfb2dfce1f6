"""The Gaussian ladder in one pass: landmarks for the wide rungs, tree cells for the fine ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kernscope._runtime.arrays import Array
from kernscope.engine.bins import Bins
from kernscope.engine.kernel_sums import KernelSums
from kernscope.engine.runner import Runner, Task
from kernscope.engine.tiles import add_ladder
from kernscope.features.forest import Tree, count_cells
from kernscope.features.landmarks import Landmarks
from kernscope.inputs.blind import Blind
from kernscope.kernels.euclidean import Located
from kernscope.kernels.ladder import Ladder
from kernscope.statistics.mmd import MmdViews, gram_sums
from kernscope.statistics.nystrom import inverse_root
from kernscope.statistics.shares import density_views, rung_views, shares
from kernscope.statistics.views import Family, View

_TREES = 6
_LEAST_DEPTH = 6
_MOST_DEPTH = 13
_ROWS_TO_A_LEAF = 8
_CELL_SHARE = 0.65


@dataclass(frozen=True)
class Sketch:
    """What is kept of a block of rows: its rungs' sums at the landmarks, and its leaves."""

    landmarks: Landmarks
    ladder: Ladder
    trees: list[Tree]
    bin_count: int

    def leaves(self, located: Located, squares: np.ndarray) -> np.ndarray:
        coordinates = self.landmarks.coordinates(located, squares)
        return np.array([tree.leaves(coordinates) for tree in self.trees])

    def __call__(
        self, located: Located, squares: np.ndarray, members: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        ladder, count = self.ladder, squares.shape[1]
        sums = np.zeros((ladder.depth, self.bin_count, count))
        edges = np.searchsorted(members, np.arange(self.bin_count + 1))
        add_ladder(
            squares, ladder.rates, ladder.squarings, edges, np.arange(count + 1), False, sums
        )
        return sums, self.leaves(located, squares), members


class NearLinearLadder:
    def __init__(self, data: Blind, landmarks: Landmarks, bins: Bins, runner: Runner) -> None:
        self.shares = shares(landmarks.thinness)
        resolved = landmarks.rungs.reach * len(landmarks.points) >= 1.5
        self.rungs = landmarks.rungs.only(resolved | (landmarks.rungs.halvings == 0))
        ladder = Ladder(self.rungs, landmarks.space)
        points = landmarks.many_coordinates(data, 2**16, runner)
        self.depth = int(np.clip(np.log2(len(points) / _ROWS_TO_A_LEAF), 1, _MOST_DEPTH))
        tasks = [Task(Tree.grow, points, self.depth, data.rng(100 + i)) for i in range(_TREES)]
        self.sketch = Sketch(landmarks, ladder, runner.keep(tasks), bins.count)
        self.bins, self.runner = bins, runner
        self.sums = np.zeros((ladder.depth, bins.count, len(landmarks.points)))
        self.counts = np.zeros((_TREES, bins.count, 2**self.depth), np.float32)

    def add(self, sums: np.ndarray, leaves: np.ndarray, members: np.ndarray) -> None:
        self.sums += sums
        count_cells(leaves, members, self.counts)

    def families(self) -> list[Family]:
        sketch, bins = self.sketch, self.bins
        points = sketch.landmarks.points
        tasks = [Task(inverse_root, gram) for gram in sketch.ladder.layers(points, points)]
        roots = [root for root, _ in self.runner.keep(tasks)]
        features = [sums @ root for sums, root in zip(self.sums, roots, strict=True)]
        rungs = _Rungs(sketch, roots, features)
        views = rung_views(self.rungs, self.shares["Gaussian"] * (1 - _CELL_SHARE))
        densities = np.array([sums @ sums.sum(axis=0) for sums in features]).T
        return [
            MmdViews(views, gram_sums(features, bins), rungs.witness),
            density_views(self.rungs, self.shares["density"], densities, rungs.density),
            self._cell_views(),
        ]

    def _cell_views(self) -> MmdViews:
        levels = list(range(min(self.depth, _LEAST_DEPTH), self.depth + 1))
        cells = _Cells(self.sketch, self.bins, self.counts, levels)
        tables = self.runner.keep([Task(cells.tables, tree) for tree in range(_TREES)])
        between = np.sum(tables, axis=0) / _TREES
        weight = self.shares["Gaussian"] * _CELL_SHARE / len(levels)
        rows = self.bins.sizes.sum()
        views = [View("cells", f"about {rows / 2**level:,.0f} rows", weight) for level in levels]
        sums = KernelSums(between, np.zeros(between.shape[:2]))
        return MmdViews(views, sums, cells.witness, dtype=np.float32)


@dataclass(frozen=True)
class _Rungs:
    sketch: Sketch
    roots: list[np.ndarray]
    sums: list[np.ndarray]

    def _at(self, rung: int, direction: np.ndarray, rows: Array) -> np.ndarray:
        bound = self.sketch.ladder.layer(rung)
        values = bound.block(bound.prepare(rows), self.sketch.landmarks.points)
        return values @ (self.roots[rung] @ direction)

    def witness(self, rung: int, contrast: np.ndarray, rows: Array) -> np.ndarray:
        return self._at(rung, contrast @ self.sums[rung], rows)

    def density(self, coefficients: np.ndarray, rows: Array) -> np.ndarray:
        rung = int(np.argmax(abs(coefficients)))
        return coefficients[rung] * self._at(rung, self.sums[rung].sum(axis=0), rows)


@dataclass(frozen=True)
class _Cells:
    """The mean over trees of the kernel that is 1 / (its rows) within a cell, and else 0."""

    sketch: Sketch
    bins: Bins
    counts: np.ndarray
    levels: list[int]

    def _counts(self, tree: int, level: int) -> np.ndarray:
        counts = self.counts[tree]
        while counts.shape[1] > 2**level:
            counts = counts[:, ::2] + counts[:, 1::2]
        return counts

    def tables(self, tree: int) -> np.ndarray:
        counts = (self._counts(tree, level) for level in self.levels)
        features = [c / np.sqrt(np.maximum(c.sum(axis=0), 1)) for c in counts]
        return gram_sums(features, self.bins).between

    def witness(self, index: int, contrast: np.ndarray, rows: Array) -> np.ndarray:
        level = self.levels[index]
        leaves = self.sketch.leaves(*self.sketch.landmarks.see(rows))
        cells = leaves // (self.counts.shape[2] >> level)
        total = np.zeros(rows.shape[0])
        for tree in range(_TREES):
            counts = self._counts(tree, level)
            total += (contrast @ counts / np.maximum(counts.sum(axis=0), 1))[cells[tree]]
        return total / _TREES
