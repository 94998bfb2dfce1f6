"""The Gaussian ladder in one pass: landmarks for the wide rungs, tree cells for the fine ones."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kernscope._runtime.arrays import Array, slices
from kernscope._runtime.randomness import Stream, generator
from kernscope.engine.bins import Bins
from kernscope.engine.kernel_sums import KernelSums
from kernscope.engine.row_sums import sum_rows
from kernscope.engine.runner import Runner, Task
from kernscope.engine.tiles import add_ladder
from kernscope.features.feature_map import FeatureMap, Seen
from kernscope.features.forest import ROWS_TO_A_LEAF, Tree, count_cells
from kernscope.features.sets import coordinates, many_coordinates
from kernscope.inputs.blind import Blind
from kernscope.kernels.ladder import Ladder
from kernscope.statistics.feature_views import FeatureViews
from kernscope.statistics.ladder_views import density_views, rung_views
from kernscope.statistics.mmd import MmdViews, gram_sums
from kernscope.statistics.nystrom import inverse_root
from kernscope.statistics.views import View

_TREES = 6
"""Enough that few neighbours are parted in all of them."""
_LEAST_DEPTH, _MOST_DEPTH = 6, 13
"""Coarser cells repeat what the landmarks see, and finer ones would not fit the cache."""
_LANDMARKS_TO_A_KERNEL = 1.5
"""A rung whose kernel covers fewer is left to the cells."""
_CELLS_AT_ONCE = 4096
"""Small trees share one product; large ones would take too much memory."""
_CELL_SHARE = 0.65
"""Of the Gaussian kernels' share: about what the fine rungs have in the exact method."""


class Sketched(NamedTuple):
    sums: np.ndarray
    """(rungs, bins, landmarks)"""
    leaves: np.ndarray
    """(trees, rows)"""
    members: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Sketch:
    """What is kept of a block of rows: its rungs' sums at the landmarks, and its leaves."""

    map: FeatureMap
    ladder: Ladder
    trees: list[Tree]
    bin_count: int

    def leaves(self, seen: Seen) -> np.ndarray:
        points = coordinates(seen)
        return np.array([tree.leaves(points) for tree in self.trees])

    def __call__(self, seen: Seen, members: np.ndarray, weights: np.ndarray | None) -> Sketched:
        ladder, count = self.ladder, seen.squares.shape[1]
        if weights is not None:
            rungs = (np.exp2(np.maximum(-rate * seen.squares, -120)) for rate in ladder.rates)
            sums = np.array([sum_rows(own, members, self.bin_count, weights) for own in rungs])
            return Sketched(sums, self.leaves(seen), members, weights)
        sums = np.zeros((ladder.depth, self.bin_count, count))
        edges = np.searchsorted(members, np.arange(self.bin_count + 1)), np.arange(count + 1)
        add_ladder(seen.squares, ladder.rates, ladder.squarings, *edges, False, sums)
        return Sketched(sums, self.leaves(seen), members, np.ones(len(members)))


class NearLinearLadder:
    def __init__(self, data: Blind, map: FeatureMap, bins: Bins, runner: Runner) -> None:
        landmarks = map.landmarks
        resolved = landmarks.rungs.reach * len(landmarks.points) >= _LANDMARKS_TO_A_KERNEL
        self.rungs = landmarks.rungs.only(resolved | (landmarks.rungs.halvings == 0))
        ladder = Ladder(self.rungs, landmarks.space)
        points = many_coordinates(map, data, ROWS_TO_A_LEAF << _MOST_DEPTH, runner)
        depth = int(np.clip(np.log2(len(points) / ROWS_TO_A_LEAF), 1, _MOST_DEPTH))
        self.levels = range(min(depth, _LEAST_DEPTH), depth + 1)
        streams = (generator(0, Stream.TREES, index) for index in range(_TREES))
        trees = runner.keep([Task(Tree.grow, points, depth, rng) for rng in streams])
        self.sketch, self.bins, self.runner = Sketch(map, ladder, trees, bins.count), bins, runner
        self.sums = np.zeros((ladder.depth, bins.count, len(landmarks.points)))
        self.counts = np.zeros((_TREES, bins.count, 2**depth), np.float32)

    def add(self, block: Sketched) -> None:
        self.sums += block.sums
        count_cells(block.leaves, block.members, block.weights, self.counts)

    def kernels(self, view: View) -> list[MmdViews]:
        views = rung_views(self.rungs, replace(view, weight=view.weight * (1 - _CELL_SHARE)))
        wide = MmdViews(views, gram_sums(self._features(), self.bins), self._witness)
        return [wide, self._cell_views(view.weight * _CELL_SHARE)]

    def densities(self, view: View) -> list[FeatureViews]:
        between = np.array([sums @ sums.T for sums in self._features()])
        return [density_views(self.rungs, view, between, self.bins, self._density)]

    @cached_property
    def _roots(self) -> list[np.ndarray]:
        points = self.sketch.map.landmarks.points
        tasks = [Task(inverse_root, gram) for gram in self.sketch.ladder.layers(points, points)]
        return [root for root, _ in self.runner.keep(tasks)]

    def _features(self) -> list[np.ndarray]:
        return [sums @ root for sums, root in zip(self.sums, self._roots, strict=True)]

    def _witness(self, rung: int, contrast: np.ndarray, rows: Array) -> np.ndarray:
        bound, root = self.sketch.ladder.layer(rung), self._roots[rung]
        values = bound.block(bound.prepare(rows), self.sketch.map.landmarks.points)
        return values @ (root @ (contrast @ self.sums[rung] @ root))

    def _density(self, coefficients: np.ndarray, rows: Array) -> np.ndarray:
        rung = int(np.argmax(abs(coefficients)))
        return coefficients[rung] * self._witness(rung, np.ones(self.bins.count), rows)

    def _cell_views(self, share: float) -> MmdViews:
        """The mean over trees of the kernel that is 1 / (its rows) within a cell, and else 0."""
        between = np.array(self.runner.keep([Task(self._cell_table, i) for i in self.levels]))
        rows, weight = self.bins.sizes.sum(), share / len(self.levels)
        views = [View("cells", f"about {rows / 2**i:,.0f} rows", weight) for i in self.levels]
        sums = KernelSums(between, np.zeros(between.shape[:2]))
        return MmdViews(views, sums, self._cell_witness, dtype=np.float32)

    def _cell_counts(self, level: int, trees: slice = slice(None)) -> np.ndarray:
        """(trees, bins, cells)"""
        counts = self.counts[trees]
        while counts.shape[2] > 2**level:
            counts = counts[..., ::2] + counts[..., 1::2]
        return counts

    def _cell_table(self, level: int) -> np.ndarray:
        table = np.zeros((self.bins.count,) * 2)
        for trees in slices(_TREES, max(_CELLS_AT_ONCE // self.counts.shape[2], 1)):
            counts = np.hstack([*self._cell_counts(level, trees)])
            counts /= np.sqrt(_TREES * np.maximum(counts.sum(axis=0), 1))
            table += gram_sums([counts], self.bins).between[0]
        return table

    def _cell_witness(self, index: int, contrast: np.ndarray, rows: Array) -> np.ndarray:
        level, total = self.levels[index], np.zeros(rows.shape[0])
        leaves = self.sketch.leaves(self.sketch.map.transform(rows))
        leaves >>= self.levels[-1] - level
        for cells, counts in zip(leaves, self._cell_counts(level), strict=True):
            total += (contrast @ counts / np.maximum(counts.sum(axis=0), 1))[cells]
        return total / _TREES
