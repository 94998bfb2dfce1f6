"""What the monitor measures of each row. All of it is fitted to rows that are then never ranked."""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import cdist

from kernscope.features.axes import Axes
from kernscope.features.scores import NormalScores
from kernscope.inputs.blind import Blind
from kernscope.inputs.samples import pool
from kernscope.kernels.bandwidth import positive_median
from kernscope.kernels.ladder import choose_rungs

_MOST_LANDMARKS = 64
_MOST_AXES = 8
_MOST_COMPONENTS = 32
_MOST_SCALES = 3
_RESOLVED_ROWS = 256
"""The finest kernel still covers a few of this many rows."""
_EXTREME = 4.0
_LEAST_DEVIATION = 1e-3
"""Dividing by less would magnify rounding, which can differ with a batch's size."""


class Standard:
    """Each column less its mean, over its deviation, as they were in the rows given."""

    def __init__(self, values: np.ndarray) -> None:
        self._mean = values.mean(axis=0)
        self._deviation = np.maximum(values.std(axis=0), _LEAST_DEVIATION)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values - self._mean) / self._deviation


class Views:
    """Rows become normal scores, free of units and outliers, and are then seen in two ways.

    Fixed views are single numbers: each column, the distance to each landmark, the distance to
    the nearest one, the Mahalanobis distance and the leading principal components.
    Features come in blocks, from each of which a witness can be learnt: the columns, their
    squares, and the principal components of a Gaussian kernel at each of a few bandwidths.
    """

    def __init__(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        self._columns = NormalScores(Blind(pool({"reference": rows}), rng))
        scores = self._scores(rows)
        self.landmarks = min(_MOST_LANDMARKS, len(rows) // 3)
        """The first rows are the landmarks, and the others fit what depends on them."""
        self._points, scores = scores[: self.landmarks], scores[self.landmarks :]
        self._axes = Axes.fit_wide(scores, _MOST_COMPONENTS, 128)
        squares = self._squares(scores)
        median = positive_median(squares)
        rungs = choose_rungs((squares / median).astype(np.float32), median**0.5, _RESOLVED_ROWS)
        rungs = rungs.only(rungs.halvings >= 0)
        self._rungs = rungs.only(
            np.unique(np.linspace(0, len(rungs.reach) - 1, _MOST_SCALES, dtype=int))
        )
        self._kernel_axes = [Axes.fit(k, _MOST_COMPONENTS) for k in self._kernels(squares)]
        fixed, blocks = self._raw(rows[self.landmarks :])
        self._fixed, self._features = Standard(fixed), Standard(np.hstack(blocks))
        self.fitted = self._features(np.hstack(blocks))
        widths = [block.shape[1] for block in blocks]
        self.blocks = np.repeat(np.eye(len(blocks)), widths, axis=0)
        """(features, blocks): which block each feature lies in."""
        self.block_names = [
            ("the columns' means, together", "all rows"),
            ("the columns' spreads, together", "all rows"),
            *(("a Gaussian kernel", region(reach)) for reach in self._rungs.reach.tolist()),
        ]
        self.width = rows.shape[1]
        self.overall_names = [
            "the distance to the nearest reference rows",
            "the Mahalanobis distance",
            *(f"principal component {i + 1}" for i in range(min(len(self._axes), _MOST_AXES))),
        ]

    def __call__(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The fixed views and the features, both on a standard scale."""
        fixed, blocks = self._raw(rows)
        features = self._features(np.hstack(blocks))
        return self._fixed(fixed), np.clip(features, -2 * _EXTREME, 2 * _EXTREME)

    def _raw(self, rows: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        scores = self._scores(rows)
        squares, components = self._squares(scores), self._axes.project(scores)
        distances = np.sqrt(squares)
        overall = [distances.min(axis=1), np.linalg.norm(components, axis=1)]
        fixed = np.column_stack([scores, distances, *overall, components[:, :_MOST_AXES]])
        kernels = map(Axes.project, self._kernel_axes, self._kernels(squares))
        return fixed, [scores, scores**2, *kernels]

    def _scores(self, rows: np.ndarray) -> np.ndarray:
        return np.clip(self._columns.scores(rows), -_EXTREME, _EXTREME).astype(np.float64)

    def _squares(self, scores: np.ndarray) -> np.ndarray:
        return cdist(scores, self._points, "sqeuclidean")

    def _kernels(self, squares: np.ndarray) -> list[np.ndarray]:
        return [np.exp(np.maximum(squares / -(2 * b**2), -60)) for b in self._rungs.bandwidths]


def region(share: float) -> str:
    return "all rows" if share == 1 else f"regions that hold {100 * share:.2g}% of the rows"
