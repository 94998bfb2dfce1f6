"""How long a series remembers its past, and so how long its blocks must be."""

from __future__ import annotations

import numpy as np
from scipy import fft

from kernscope._runtime.arrays import to_dense, to_host
from kernscope.inputs.blind import Blind
from kernscope.statistics.columns import fit_columns

_MOST_ROWS = 2048
_MOST_COLUMNS = 128


class SerialDependence:
    """Autocorrelations of each column's normal scores and their squares, within each sample."""

    def __init__(self, data: Blind) -> None:
        self._pooled, self._columns = data.pooled, fit_columns(data)

    def _runs(self, stride: int) -> list[np.ndarray]:
        pooled, runs = self._pooled, []
        for start, size in zip(pooled.starts, pooled.sizes, strict=False):
            rows = to_host(pooled.take(start + np.arange(0, size, stride)[:_MOST_ROWS]))
            features = self._columns.features(self._columns.scores(rows))
            features = to_dense(features[:, :: -(-features.shape[1] // (2 * _MOST_COLUMNS))])
            runs.append(features - features.mean(axis=0, dtype=np.float64))
        return runs

    def evident(self, margin: float) -> bool:
        """Whether neighbouring rows are more alike than chance, by `margin` standard errors
        beyond what the best of these columns would reach.
        """
        runs = self._runs(1)
        products = np.concatenate([run[1:] * run[:-1] for run in runs])
        # Scaling by the products' own size keeps a rare flag's one coincidence from counting.
        scores = products.sum(axis=0) / np.sqrt((products**2).sum(axis=0) + 1e-6)
        return bool(scores.max() > np.sqrt(2 * np.log(len(scores))) + margin)

    def memory(self) -> float:
        """The longest integrated autocorrelation time of any column, in rows."""
        stride = -(-min(self._pooled.sizes) // _MOST_ROWS)
        runs = self._runs(stride)
        lags = max(min(map(len, runs)) // 4, 2)
        spectra = (abs(fft.rfft(run, 2 * len(run), axis=0)) ** 2 for run in runs)
        covariance = np.sum([fft.irfft(power, axis=0)[:lags] for power in spectra], axis=0)
        correlation = covariance[1:] / (covariance[0] + 1e-6)
        positive = np.logical_and.accumulate(correlation > 0)
        return float(stride * (1 + 2 * (correlation * positive).sum(axis=0).max()) - stride + 1)
