"""Features of one side of an independence test, fitted without sight of the other side."""

from __future__ import annotations

import numpy as np
from scipy import sparse, special

from kernscope._runtime.arrays import Array, to_dense
from kernscope.engine.runner import Runner
from kernscope.features.axes import Axes
from kernscope.features.forest import Tree
from kernscope.features.landmarks import Landmarks, fit_rows
from kernscope.features.scores import FrequentColumns, NormalScores
from kernscope.inputs.blind import Blind

MOST_COMPONENTS = 32
LEADING = 4
_MOST_SPARSE_COLUMNS = 256
_MOST_CELL_DEPTH = 9
_MOST_DEVIATIONS = 4.0
"""Two rare values that meet by chance would otherwise outweigh every other column."""


def column_count(data: Blind) -> int:
    return min(data.pooled.width, _MOST_SPARSE_COLUMNS) if _is_sparse(data) else data.pooled.width


def _is_sparse(data: Blind) -> bool:
    return sparse.issparse(data.rows(1))


class Side:
    """Each feature has about zero mean and unit variance.

    columns: `degrees` functions of each column's rank, from monotone to wavy, degree by degree.
    components: the first principal components of a local kernel.
    leading: the first few of a wide kernel, which are close to low polynomials.
    cells: if asked for, which cell of a fine partition the row lies in.
    """

    def __init__(self, data: Blind, degrees: int, cells: bool, runner: Runner) -> None:
        rows, is_sparse = fit_rows(data), _is_sparse(data)
        self.scores = (
            FrequentColumns(data, _MOST_SPARSE_COLUMNS) if is_sparse else NormalScores(data)
        )
        self.degrees = 1 if is_sparse else degrees
        self.columns = np.unique(self.scores.columns)
        self.landmarks = Landmarks(data, False)
        waves = self._waves(rows)
        self._mean = waves.mean(axis=0, dtype=np.float64).astype(np.float32)
        deviation = (waves - self._mean).std(axis=0)
        self._scale = (deviation > 1e-5 * abs(self._mean)) / np.maximum(
            deviation, np.float32(1e-30)
        )
        if self.degrees > 1:  # a column of k values has only k - 1 different functions
            scores = np.sort(waves[:, : len(self.columns)], axis=0)
            steps = np.count_nonzero(np.diff(scores, axis=0), axis=0)
            self._scale *= (np.arange(self.degrees)[:, None] < steps).ravel()
        _, squares = self.landmarks.fitted_rows()
        counts = {"components": min(MOST_COMPONENTS, data.pooled.size // 4), "leading": LEADING}
        self.axes = {
            name: Axes.fit(values, counts[name])
            for name, values in self._similarities(squares).items()
        }
        self.tree = None
        if cells:
            points = self.landmarks.many_coordinates(data, 2**14, runner)
            depth = min(int(np.log2(len(points) / 8)), _MOST_CELL_DEPTH)
            self.tree = Tree.grow(points, depth, data.rng(100))
            shares = np.bincount(self.tree.leaves(points), minlength=2**depth) / len(points)
            self._cell_scale = (np.maximum(shares, 1 / len(points)) ** -0.5).astype(np.float32)

    def size(self, name: str) -> int:
        if name in self.axes:
            return max(len(self.axes[name]), 1)
        return len(self._scale if name == "columns" else self._cell_scale)

    def _similarities(self, squares: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "components": self.landmarks.similarities(squares),
            "leading": self.landmarks.wide_similarities(squares),
        }

    def _waves(self, rows: Array) -> np.ndarray:
        scores = to_dense(self.scores.scores(rows))
        if isinstance(self.scores, FrequentColumns):
            return np.clip(scores, -1e15, 1e15).astype(np.float32)
        waves = [scores, scores * scores][: self.degrees]
        if self.degrees > 2:
            angles = special.ndtr(scores) * np.float32(np.pi)
            waves += [np.cos(degree * angles) for degree in range(3, self.degrees + 1)]
        return np.hstack(waves)

    def __call__(self, rows: Array) -> dict[str, Array]:
        features = {"columns": (self._waves(rows) - self._mean) * self._scale}
        seen = self.landmarks.see(rows)
        for name, values in self._similarities(seen[1]).items():
            axes = self.axes[name]
            features[name] = axes.project(values) if len(axes) else 0 * values[:, :1]
        for values in features.values():
            np.clip(values, -_MOST_DEVIATIONS, _MOST_DEVIATIONS, out=values)
        if self.tree is not None:
            leaves = self.tree.leaves(self.landmarks.coordinates(*seen))
            entries = (self._cell_scale[leaves], leaves, np.arange(len(leaves) + 1))
            features["cells"] = sparse.csr_array(entries, (len(leaves), len(self._cell_scale)))
        return features
