"""Principal axes of features, scaled so that every component counts alike."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

_NOISE = 1e-9
"""Below this share of the largest variance, a component of float32 features is rounding."""


@dataclass(frozen=True)
class Axes:
    mean: np.ndarray
    matrix: np.ndarray
    """(features, components), the largest component first."""
    deviations: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, most: int) -> Axes:
        mean = features.mean(axis=0, dtype=np.float64)
        centred = features - mean
        variances, vectors = np.linalg.eigh(centred.T @ centred / len(centred))
        floor = max(_NOISE * variances[-1], 1e-13 * float(mean @ mean))
        kept = np.flatnonzero(variances > floor)[::-1][:most]
        deviations = np.sqrt(variances[kept])
        return cls(mean, vectors[:, kept] / deviations, deviations)

    @classmethod
    def fit_wide(cls, features: np.ndarray, most: int, span: int) -> Axes:
        """As `fit`, within the span of the first rows if there are more columns than that."""
        if features.shape[1] <= span:
            return cls.fit(features, most)
        mean = features.mean(axis=0, dtype=np.float64)
        basis = features[:span] - mean.astype(features.dtype)
        inner = cls.fit(features @ basis.T, most)
        return cls(mean, basis.T @ inner.matrix.astype(basis.dtype), np.sqrt(inner.deviations))

    def __len__(self) -> int:
        return len(self.deviations)

    def project(self, features: np.ndarray, most: int | None = None) -> np.ndarray:
        matrix = self.matrix[:, :most].astype(features.dtype)
        return (features - self.mean.astype(features.dtype)) @ matrix

    def project_sums(self, sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return (sums - np.outer(sizes, self.mean)) @ self.matrix


def products(components: np.ndarray) -> np.ndarray:
    """Products of pairs of whitened components: the features of the kernel (a.b)^2."""
    columns = np.clip(components.T, -40, 40).astype(np.float32, order="C")
    count = len(columns)
    out = np.empty((count * (count + 1) // 2, len(components)), np.float32)
    for i in range(count):
        start = i * (i + 1) // 2
        np.multiply(columns[: i + 1], columns[i], out=out[start : start + i + 1])
        out[start + i] *= np.float32(0.5**0.5)
    return out.T
