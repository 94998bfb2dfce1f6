"""Random projection trees: cells of neighbouring rows at every scale, found without labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kernscope._runtime.jit import jit

ROWS_TO_A_LEAF = 8
"""Finer cells than this hold too few rows to show a difference."""
_SPLITTING_ROWS = 36
"""A split is at the median of this many rows; fewer would make the cells' sizes uneven."""


@dataclass(frozen=True)
class Tree:
    """A full binary tree, with node i's children at 2i and 2i + 1."""

    directions: np.ndarray
    thresholds: np.ndarray

    @classmethod
    def grow(cls, points: np.ndarray, depth: int, rng: np.random.Generator) -> Self:
        """Split across the line between two random rows, near the middle but not on it, so that
        different trees cut in different places.
        """
        nodes = 2**depth
        tree = cls(np.zeros((nodes, points.shape[1])), np.full(nodes, np.inf))
        points = np.ascontiguousarray(points, np.float64)
        _grow(points, rng.random((nodes, 2 + _SPLITTING_ROWS)), tree.directions, tree.thresholds)
        return tree

    def leaves(self, points: np.ndarray) -> np.ndarray:
        """Each row's leaf. Dropping the last bits gives its cell higher up."""
        nodes = np.ones(len(points), np.int32)
        _descend(np.ascontiguousarray(points, np.float64), self.directions, self.thresholds, nodes)
        return nodes - np.int32(len(self.thresholds))


@jit
def _project(points: np.ndarray, row: int, directions: np.ndarray, node: int) -> float:
    total = 0.0
    for k in range(points.shape[1]):
        total += points[row, k] * directions[node, k]
    return total


@jit
def _grow(
    points: np.ndarray, chance: np.ndarray, directions: np.ndarray, thresholds: np.ndarray
) -> None:
    nodes = len(thresholds)
    order = np.empty(len(points), np.int64)
    for i in range(len(order)):
        order[i] = i
    starts, stops = np.zeros(2 * nodes, np.int64), np.zeros(2 * nodes, np.int64)
    stops[1] = len(points)
    heights = np.zeros(chance.shape[1] - 2)
    for node in range(1, nodes):
        start, count = starts[node], stops[node] - starts[node]
        if count > 1:
            first = order[start + int(chance[node, 0] * count)]
            second = order[start + int(chance[node, 1] * count)]
            for k in range(points.shape[1]):
                directions[node, k] = points[first, k] - points[second, k]
            for i in range(len(heights)):  # an insertion sort of a few rows' projections
                row = order[start + int(chance[node, i + 2] * count)]
                height, place = _project(points, row, directions, node), i
                while place and heights[place - 1] > height:
                    heights[place] = heights[place - 1]
                    place -= 1
                heights[place] = height
            thresholds[node] = (heights[len(heights) // 2 - 1] + heights[len(heights) // 2]) / 2
        middle = start
        for i in range(start, start + count):
            row = order[i]
            order[i], order[middle] = order[middle], row
            middle += _project(points, row, directions, node) <= thresholds[node]
        starts[2 * node], stops[2 * node] = start, middle
        starts[2 * node + 1], stops[2 * node + 1] = middle, start + count


@jit
def _descend(
    points: np.ndarray, directions: np.ndarray, thresholds: np.ndarray, nodes: np.ndarray
) -> None:
    for first in range(0, len(points), 512):
        # Level by level, so that the processor overlaps the rows' independent steps.
        while nodes[first] < len(thresholds):
            for row in range(first, min(first + 512, len(points))):
                node = nodes[row]
                nodes[row] = 2 * node + (_project(points, row, directions, node) > thresholds[node])


@jit
def count_cells(
    leaves: np.ndarray, members: np.ndarray, weights: np.ndarray, counts: np.ndarray
) -> None:
    """Add rows' weights, given their (trees, rows) leaves and bins, to (trees, bins, leaves)."""
    for tree in range(len(leaves)):
        for row in range(len(members)):
            counts[tree, members[row], leaves[tree, row]] += weights[row]
