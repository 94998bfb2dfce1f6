"""The default's views of mean features, reduced so that thousands of groups can each be tested.

Ranking every view on every resample would cost more than the sums do. Instead a few resamples that
know nothing of the observed labelling put the views on one scale, which keeps the level exact.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from kernscope._runtime.arrays import Array, to_dense
from kernscope._runtime.jit import jit
from kernscope.engine.runner import Runner
from kernscope.features import sets
from kernscope.features.feature_map import FeatureMap, FeatureSet
from kernscope.inputs.blind import Blind
from kernscope.kernels.base import Bound
from kernscope.resampling.relabelling import Relabellings
from kernscope.statistics.feature_views import Span
from kernscope.statistics.named import kernel_views
from kernscope.statistics.nystrom import Components
from kernscope.statistics.sample_views import VIEWS, OfFeatures
from kernscope.statistics.views import View

_GUMBEL_SCALE, _GUMBEL_MEAN = 6**0.5 / np.pi, np.euler_gamma
"""The largest of many squares is about a Gumbel variable: its scale in deviations, and its mean."""
_DEVIANCE_OFFSET = 3.5
"""About what -2 log p exceeds a chi-squared deviance by, for p from 0.02 to 0.001."""


@dataclass(frozen=True, eq=False)
class GroupViews:
    features: Callable[[Array], np.ndarray]
    """Of encoded rows, side by side."""
    spans: Sequence[Span]
    columns: np.ndarray
    """The encoded column behind each of the first features, which are scores and their squares."""
    standardise: bool

    @classmethod
    def default(cls, data: Blind, runner: Runner) -> Self:
        entries = [entry for entry in VIEWS if isinstance(entry, OfFeatures)]
        wanted = list(dict.fromkeys([sets.COLUMNS, *(entry.features for entry in entries)]))
        fitted, seen = FeatureMap.fit(data, wanted, runner)
        used = fitted.applicable(wanted)
        counts = [seen.features(each).shape[1] for each in used]
        starts, spans = np.cumsum([0, *counts]).tolist(), []
        for entry in (entry for entry in entries if entry.features in used):
            place = used.index(entry.features)
            view = View(
                entry.name, "", float(np.interp(fitted.landmarks.thinness, (0, 1), entry.shares))
            )
            for span in entry.reducer(view, counts[place], fitted) if counts[place] else ():
                spans.append(
                    span._replace(start=starts[place] + span.start, stop=starts[place] + span.stop)
                )
        return cls(_SideBySide(fitted, used), spans, fitted.scores.columns, True)

    @classmethod
    def named(cls, bound: Bound, data: Blind) -> Self:
        features = Components.fit(bound, data).features
        span = Span(kernel_views(bound)[0], 0, features(data.rows(1)).shape[1])
        return cls(features, [span], np.empty(0, np.intp), False)

    def values(self, features: np.ndarray, relabellings: Relabellings) -> np.ndarray:
        """(labellings, views), from the (bins, features) centred sums of two samples."""
        smaller = int(np.argmin(np.bincount(relabellings.bins.sample)))
        edges = np.array([(span.start, span.stop, span.largest) for span in self.spans])
        return _reduced(features, relabellings.labels, smaller, edges)

    def scale_by(self, pilot: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """What takes values to -2 log of their p-values over their views' shares of the level."""
        mean, spread = pilot.mean(axis=0) + 1e-30, pilot.std(axis=0)
        spread = np.maximum(spread, 1e-3 * mean)
        freedom, is_largest = 2 * (mean / spread) ** 2, [span.largest for span in self.spans]
        shares = np.array([span.view.weight for span in self.spans])

        def merits(values: np.ndarray) -> np.ndarray:
            excess = (values / mean - 1).clip(0)
            summed = freedom * (excess - np.log1p(excess)) + _DEVIANCE_OFFSET * (
                values / mean
            ).clip(max=1)
            largest = 2 * ((values - mean) / (_GUMBEL_SCALE * spread) + _GUMBEL_MEAN)
            return np.where(is_largest, largest, summed) + 2 * np.log(shares / shares.sum())

        return merits


@dataclass(frozen=True, eq=False)
class _SideBySide:
    map: FeatureMap
    sets: Sequence[FeatureSet]

    def __call__(self, rows: Array) -> np.ndarray:
        seen = self.map.transform(rows)
        return np.hstack([to_dense(seen.features(each)) for each in self.sets], dtype=np.float32)


@jit
def _reduced(
    features: np.ndarray, labels: np.ndarray, sample: int, edges: np.ndarray
) -> np.ndarray:
    out, total = np.zeros((len(labels), len(edges))), np.zeros(features.shape[1], np.float32)
    for draw in range(len(labels)):
        total[:] = 0
        for own in range(len(features)):
            if labels[draw, own] == sample:
                row = features[own]
                for k in range(len(total)):
                    total[k] += row[k]
        for view in range(len(edges)):
            part, value = total[edges[view, 0] : edges[view, 1]], np.float32(0)
            if edges[view, 2]:
                for k in range(len(part)):
                    value = max(value, part[k] * part[k])
            else:
                for k in range(len(part)):
                    value += part[k] * part[k]
            out[draw, view] = value
    return out
