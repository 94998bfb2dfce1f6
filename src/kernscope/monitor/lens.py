"""What the monitor measures of each row. All of it is fitted to rows that are then never ranked."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from kernscope.engine.runner import Runner
from kernscope.features.axes import Axes, Standard
from kernscope.features.feature_map import FeatureMap, FeatureSet, Seen
from kernscope.features.landmarks import Landmarks
from kernscope.features.scores import NormalScores
from kernscope.features.sets import components, scores
from kernscope.inputs.blind import Blind
from kernscope.inputs.samples import pool
from kernscope.kernels.bandwidth import positive_median
from kernscope.kernels.euclidean import Space
from kernscope.kernels.ladder import Rungs, choose_rungs

# Every view has its own gambler, and so costs time for each row and a share of the level.
_MOST_LANDMARKS, _MOST_AXES, _MOST_COMPONENTS, _MOST_SCALES = 64, 8, 32, 3
_RESOLVED_ROWS = 256
"""The finest kernel still covers a few of this many rows."""
_EXTREME = 4.0
"""In standard deviations: the edge of the gamblers' cells."""
_LEAST_DEVIATION = 1e-3
"""Dividing by less would magnify rounding, which can differ with a batch's size."""


def _gaussian(rung: int, seen: Seen) -> np.ndarray:
    width = seen.map.landmarks.rungs.bandwidths[rung]
    return np.exp(np.maximum(seen.placed[1] / -(2 * width**2), -60))


def _kernel_sets(rungs: Rungs) -> list[FeatureSet]:
    return [
        FeatureSet(f"rung {rung}", partial(_gaussian, rung), components(_MOST_COMPONENTS))
        for rung in range(len(rungs.reach))
    ]


_PRINCIPAL = FeatureSet("principal", scores, partial(Axes.fit_wide, most=_MOST_COMPONENTS))


def standard(values: np.ndarray) -> Standard:
    return Standard(values.mean(axis=0), 1 / np.maximum(values.std(axis=0), _LEAST_DEVIATION))


def score_map(
    columns: NormalScores, points: np.ndarray, rungs: Rungs, steps: dict[str, Axes | Standard]
) -> FeatureMap:
    """A map whose landmarks are these points, among normal scores."""
    width = points.shape[1]
    space = Space(np.zeros(width), False, 1.0, 1.0, 2 * _EXTREME * width**0.5, 1.0)
    landmarks = Landmarks(space, space.locate(points), rungs, width)
    return FeatureMap(columns, landmarks, steps, _EXTREME)


@dataclass(frozen=True, eq=False)
class Lens:
    """Rows become normal scores, free of units and outliers, and are then seen in two ways.

    Fixed views are single numbers: each column, the distance to each landmark, the distance to
    the nearest one, the Mahalanobis distance and the leading principal components.
    Features come in blocks, from each of which a witness can be learnt: the columns, their
    squares, and the principal components of a Gaussian kernel at each of a few bandwidths.
    """

    map: FeatureMap
    fixed: Standard
    features: Standard
    fitted: np.ndarray
    """The features of the rows that it was fitted to, landmarks aside."""

    @classmethod
    def fit(cls, rows: np.ndarray, rng: np.random.Generator) -> Self:
        """The first rows are the landmarks, and the others fit what depends on them."""
        columns = NormalScores.fit(Blind(pool({"reference": rows}), rng))
        count = min(_MOST_LANDMARKS, len(rows) // 3)
        points, others = np.split(columns.of(rows).clip(-_EXTREME, _EXTREME).astype(float), [count])
        squares = cdist(others, points, "sqeuclidean")
        median = positive_median(squares)
        rungs = choose_rungs((squares / median).astype(np.float32), median**0.5, _RESOLVED_ROWS)
        rungs = rungs.only(rungs.halvings >= 0)
        rungs = rungs.only(np.unique(np.linspace(0, len(rungs.reach) - 1, _MOST_SCALES, dtype=int)))
        seen = score_map(columns, points, rungs, {}).transform(rows[count:])
        fitted = seen.map.with_steps([_PRINCIPAL, *_kernel_sets(rungs)], seen, Runner(1))
        fixed, features = _measured(seen)
        scale = standard(features)
        return cls(fitted, standard(fixed), scale, scale.project(features))

    def __call__(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The fixed views and the features, both on a standard scale."""
        fixed, features = _measured(self.map.transform(rows))
        features = self.features.project(features).clip(-2 * _EXTREME, 2 * _EXTREME)
        return self.fixed.project(fixed), features

    @property
    def width(self) -> int:
        return self.map.scores.width

    @property
    def blocks(self) -> np.ndarray:
        """(features, blocks): which block each feature lies in."""
        kernels = (len(self.map.axes(own)) for own in _kernel_sets(self.map.landmarks.rungs))
        widths = [self.width, self.width, *kernels]
        return np.repeat(np.eye(len(widths)), widths, axis=0)

    @property
    def block_names(self) -> list[tuple[str, str]]:
        columns = [(f"the columns' {what}, together", region(1)) for what in ("means", "spreads")]
        reaches = self.map.landmarks.rungs.reach.tolist()
        return columns + [("a Gaussian kernel", region(reach)) for reach in reaches]

    @property
    def overall_names(self) -> list[str]:
        axes = range(min(len(self.map.axes(_PRINCIPAL)), _MOST_AXES))
        distances = ["the distance to the nearest reference rows", "the Mahalanobis distance"]
        return [*distances, *(f"principal component {axis + 1}" for axis in axes)]


def _measured(seen: Seen) -> tuple[np.ndarray, np.ndarray]:
    principal, distances = seen.features(_PRINCIPAL), np.sqrt(seen.placed[1])
    overall = [distances.min(axis=1), np.linalg.norm(principal, axis=1), principal[:, :_MOST_AXES]]
    kernels = map(seen.features, _kernel_sets(seen.map.landmarks.rungs))
    fixed = np.column_stack([seen.scores, distances, *overall])
    return fixed, np.hstack([seen.scores, seen.scores**2, *kernels])


def region(share: float) -> str:
    return "all rows" if share == 1 else f"regions that hold {100 * share:.2g}% of the rows"
