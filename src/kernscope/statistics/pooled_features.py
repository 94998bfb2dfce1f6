"""The default test's features of a row, fitted to the pooled data."""

from __future__ import annotations

import numpy as np

from kernscope._runtime.arrays import Array
from kernscope.engine.runner import Runner, Task
from kernscope.features.axes import Axes, products
from kernscope.features.landmarks import Landmarks, fit_rows, neighbour_similarities
from kernscope.features.scores import NormalScores, fit_columns
from kernscope.inputs.blind import Blind
from kernscope.kernels.euclidean import Located

MOST_COMPONENTS = 64
_PAIRED_COMPONENTS = 16
_SPAN = 128


class Geometric:
    """Features of where a row lies. Those in `axes` become components once they are summed."""

    def __init__(self, data: Blind, single: bool) -> None:
        self.landmarks = Landmarks(data, single)
        self.fitted = self.of(*self.landmarks.fitted_rows())
        self.axes: dict[str, Axes] = {}

    def of(self, located: Located, squares: np.ndarray) -> dict[str, np.ndarray]:
        fixed, local = self.landmarks.similarities(squares), neighbour_similarities(squares)
        linear = self.landmarks.linear(located, squares)
        components = self.landmarks.axes.project(linear, _PAIRED_COMPONENTS)
        return {"kernel": fixed, "neighbour": local, "covariance": products(components)}

    def __call__(self, rows: Array) -> dict[str, np.ndarray]:
        return self.of(*self.landmarks.see(rows))


class Columnwise:
    """Features of a row's values, each on its column's own scale."""

    def __init__(self, data: Blind) -> None:
        self.columns = fit_columns(data)
        scores = self.columns.scores(fit_rows(data))
        self.whitening = None
        if isinstance(self.columns, NormalScores) and scores.shape[1] > 1:
            self.whitening = Axes.fit_wide(scores, MOST_COMPONENTS, _SPAN)
        self.fitted = self.of(scores)

    def of(self, scores: Array) -> dict[str, Array]:
        features = {"columns": self.columns.features(scores)}
        if self.whitening is not None:
            features["correlation"] = products(self.whitening.project(scores, _PAIRED_COMPONENTS))
        return features

    def __call__(self, rows: Array) -> dict[str, Array]:
        return self.of(self.columns.scores(rows))


def fit_features(
    data: Blind, single: bool, runner: Runner
) -> tuple[Geometric, Columnwise, dict[str, Array]]:
    """Both kinds of features, and their values on the rows that they were fitted to."""
    count = fit_rows(data).shape[0]
    work = 3e3 * count
    geometric, columnwise = runner.keep(
        [Task(Geometric, data, single), Task(Columnwise, data)], work
    )
    fitted = geometric.fitted | columnwise.fitted
    geometric.fitted = columnwise.fitted = {}
    names = ("kernel", "neighbour")
    axes = runner.keep([Task(Axes.fit, fitted[name], MOST_COMPONENTS) for name in names], work)
    geometric.axes = dict(zip(names, axes, strict=True))
    return geometric, columnwise, fitted
