"""HSIC for a pair of kernels on every pairing: over all pairs of rows, or through landmarks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernscope._runtime.arrays import Array
from kernscope.engine.runner import Runner
from kernscope.inputs.blind import Blind
from kernscope.kernels.base import Bound
from kernscope.resampling.relabelling import Draws
from kernscope.statistics.crossings import CrossViews
from kernscope.statistics.named import scale_of
from kernscope.statistics.nystrom import Nystrom
from kernscope.statistics.pairings import Hsic, Pairings
from kernscope.statistics.views import View

_COMPONENTS = 48


def hsic_view(bounds: Sequence[Bound], weight: float = 1.0) -> View:
    x, y = (bound.kernel for bound in bounds)
    name = " and ".join(dict.fromkeys(type(kernel).__name__ for kernel in (x, y)))
    return View(name, " and ".join(filter(None, map(scale_of, (x, y)))), weight, (x, y))


@dataclass(frozen=True)
class _Components:
    """A kernel's leading principal components, at unit variance, and their eigenvalues."""

    nystrom: Nystrom
    mean: np.ndarray
    matrix: np.ndarray
    eigenvalues: np.ndarray

    @classmethod
    def fit(cls, bound: Bound, data: Blind) -> _Components:
        nystrom = Nystrom.fit(bound, data)
        values = nystrom.at_landmarks(data.rows(4096))
        mean = values.mean(axis=0, dtype=np.float64)
        features = (values - mean) @ nystrom.root / np.sqrt(len(values))
        # The signed Gram matrix's eigenvectors, through a QR factor of its features.
        triangle: Array = np.linalg.qr(features, mode="r")
        eigenvalues, vectors = np.linalg.eigh((triangle * nystrom.signs) @ triangle.T)
        kept = np.argsort(-abs(eigenvalues))[:_COMPONENTS]
        kept = kept[abs(eigenvalues[kept]) > 1e-9 * np.sum(abs(mean @ nystrom.root) ** 2)]
        if not len(kept):
            return cls(nystrom, mean, np.zeros((len(mean), 1)), np.zeros(1))
        loadings = (triangle * nystrom.signs).T @ vectors[:, kept] / eigenvalues[kept]
        return cls(nystrom, mean, nystrom.root @ loadings, eigenvalues[kept])

    def __call__(self, rows: Array) -> dict[str, Array]:
        centred = self.nystrom.at_landmarks(rows) - self.mean
        return {"components": (centred @ self.matrix).astype(np.float32)}


def near_linear_hsic(
    bounds: Sequence[Bound],
    sides: Sequence[Blind],
    pairings: Pairings,
    unbiased: bool,
    runner: Runner,
) -> Hsic:
    """HSIC is the sum of the components' squared covariances, weighted by their eigenvalues."""
    x, y = (_Components.fit(*pair) for pair in zip(bounds, sides, strict=True))
    weights = np.outer(x.eigenvalues, y.eigenvalues).reshape(-1, 1)
    unit = abs(weights).max() or 1.0
    crossing = CrossViews(("components", "components"), [], (weights / unit).astype(np.float32))
    pooled = [side.pooled for side in sides]
    draws = pairings.cross([x, y], pooled, [crossing], runner)[0].draws
    rows, chance = pairings.size, draws.values[:, -max(draws.values.size - 1, 1) :].mean()
    values = ((draws.values - chance) * unit + (not unbiased) * weights.sum()) / rows
    norms = np.array([side.eigenvalues @ side.eigenvalues for side in (x, y)])
    return Hsic(Draws(values, draws.tolerance * unit / rows), norms)
