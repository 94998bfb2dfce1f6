"""Each sample's level, spread or share in every column, from a bounded number of its rows."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from kernscope._runtime.arrays import to_dense
from kernscope.inputs.blind import Blind
from kernscope.inputs.pooled import Feature
from kernscope.results.evidence import Evidence

_MOST_VALUES = 2**23


class ColumnSummary:
    """Under strata, the rows of two samples are weighted to the same mix of strata."""

    def __init__(self, evidence: Evidence, data: Blind, features: Mapping[int, Feature]) -> None:
        pooled, bins = data.pooled, evidence.bins
        columns = sorted(features)
        self._features, self._place = features, {index: i for i, index in enumerate(columns)}
        comparable = bins.samples == 2 and bins.contrast().any()
        by_bin = np.append(abs(bins.contrast()) if comparable else np.ones(bins.count), 0)
        most = max(_MOST_VALUES // bins.samples // len(columns), 2000)
        self._samples: list[tuple[np.ndarray, np.ndarray]] = []
        for start, size in zip(pooled.starts, pooled.sizes, strict=False):
            rows = start + data.rng(3).choice(size, min(size, most), replace=False)
            values = to_dense(pooled.take(rows)[:, columns]).astype(np.float64)
            self._samples.append((values, self._without_blanks(by_bin[bins.of_row[rows]], values)))
        moments = np.array([_moments(*sample) for sample in self._samples])
        self._means, self._deviations = moments.transpose(1, 2, 0).tolist()

    def _without_blanks(self, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
        """A weight for every value: a blank's stand-in is no value of the user's."""
        flags = {f.column: (i, f) for i, f in self._features.items() if f.kind == "blank"}
        spread = np.broadcast_to(weights[:, None], values.shape)
        if flags:
            spread = spread.copy()
            for index, feature in self._features.items():
                if feature.kind in ("number", "date") and feature.column in flags:
                    place, flag = flags[feature.column]
                    blank = flag.offset + flag.scale * values[:, self._place[place]] > 0.5
                    spread[blank, self._place[index]] = 0
        return spread

    def measure(self, index: int, spread: bool, least: int, most: int) -> tuple[str, list[float]]:
        """The measure that shows a change, and each sample's value of it, less the offset.

        `least` and `most` are the samples that the ranks put at either end.
        """
        feature, place = self._features[index], self._place[index]
        if feature.kind == "term":
            return "share", [float(np.mean(values[:, place] != 0)) for values, _ in self._samples]
        measure, values = "mean", self._means[place]
        if feature.kind in ("level", "blank"):
            measure = "share"
        elif spread:
            measure, values = "sd", self._deviations[place]
        if measure != "share" and values[most] < values[least]:  # outliers outweigh the ranks
            quartiles = np.array([_quartiles(v[:, place], w[:, place]) for v, w in self._samples])
            robust = (quartiles[:, 2] - quartiles[:, 0] if spread else quartiles[:, 1]).tolist()
            if robust[most] > robust[least]:
                measure, values = "IQR" if spread else "median", robust
        return measure, [feature.scale * value for value in values]


def _moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    total = np.maximum(weights.sum(axis=0), 1e-300)
    gaps = values - values[0]
    shift = np.einsum("ij,ij->j", weights, gaps) / total
    gaps -= shift
    unit = np.maximum(abs(gaps).max(axis=0), 1e-300)  # keeps the squares in range
    gaps /= unit
    return values[0] + shift, unit * np.sqrt(np.einsum("ij,ij,ij->j", weights, gaps, gaps) / total)


def _quartiles(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.quantile(values[weights > 0] if weights.any() else values, [0.25, 0.5, 0.75])
