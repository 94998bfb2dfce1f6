"""The labellings of the bins on which every view is scored."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from kernscope.engine.bins import Bins


class Relabellings:
    """Each row of `labels` gives every bin a sample. The first row is the observed labelling.

    `bins` may be a subset of those that were summed over; `chosen` says which.
    """

    def __init__(self, labels: np.ndarray, bins: Bins, chosen: np.ndarray | slice) -> None:
        self.labels, self.bins, self.chosen = labels, bins, chosen
        self._rows: np.ndarray | None = None
        self._contrasts: list[np.ndarray] = []

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def rows(self) -> np.ndarray:
        """(samples, labellings): how many rows each sample gets. One column if that is fixed."""
        if self._rows is None:
            bins = self.bins
            # Within strata the sums are residuals, whose spread does not follow these counts.
            varies = bins.uneven and not bins.stratified
            labels = self.labels if varies else self.labels[:1]
            self._rows = np.array([(labels == g) @ bins.sizes for g in range(bins.samples)])
        return self._rows

    def contrasts(self) -> Iterable[np.ndarray]:
        """(labellings, bins) weights, whose squared products with centred sums add up to the
        sum over samples of rows x (mean - pooled mean)^2. Two samples need only one.
        """
        if self.bins.samples > 2:
            return (self._weights(g, rows**-0.5) for g, rows in enumerate(self.rows))
        if not self._contrasts:
            self._contrasts = [self._weights(0, np.sqrt((1 / self.rows).sum(axis=0)))]
        return self._contrasts

    def by_own_sample(self, values: np.ndarray) -> np.ndarray:
        """(views, labellings): the sum over bins of `values`, each over its sample's rows."""
        if np.ptp(self.rows) == 0:
            return values.sum(axis=1, keepdims=True) / self.rows[0, 0]
        if self.bins.samples == 2:
            first, second = 1 / self.rows
            in_first = values @ next(iter(self.contrasts())).T / np.sqrt(first + second)
            return in_first * (first - second) + values.sum(axis=1, keepdims=True) * second
        pieces = zip(self.contrasts(), self.rows, strict=True)
        return np.sum([values @ weights.T * rows**-0.5 for weights, rows in pieces], axis=0)

    def _weights(self, sample: int, scale: np.ndarray) -> np.ndarray:
        weights = (self.labels == sample).astype(np.float32)
        weights *= scale.astype(np.float32)[:, None]
        return weights


@dataclass(frozen=True)
class Draws:
    """Views' statistics on every labelling, the observed one first."""

    values: np.ndarray
    """(views, labellings)"""
    tolerance: np.ndarray
    """For each view, the rounding within which two values are a tie."""

    @property
    def varies(self) -> bool:
        return bool(np.any(np.ptp(self.values, axis=1) > self.tolerance))

    def shifted_to(self, other: Draws) -> Draws:
        """The same ranks, with the other's observed values."""
        values = self.values - self.values[:, :1] + other.values[:, :1]
        return Draws(values, self.tolerance + other.tolerance)

    @classmethod
    def stack(cls, pieces: Iterable[Draws]) -> Draws:
        values, tolerances = zip(*((p.values, p.tolerance) for p in pieces), strict=True)
        return cls(np.concatenate(values), np.concatenate(tolerances))
