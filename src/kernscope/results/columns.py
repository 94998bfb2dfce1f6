"""Which columns differ, in which direction and by how much, in the user's own terms."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from kernscope._runtime.arrays import to_dense
from kernscope.engine.features import over_blocks
from kernscope.inputs.blind import Blind
from kernscope.inputs.pooled import Feature
from kernscope.kernels.embeddings import vector_data
from kernscope.nulls.permutation import relabel
from kernscope.nulls.pvalues import share_at_least
from kernscope.results.evidence import Evidence
from kernscope.results.table import Row, Table, shown
from kernscope.statistics.columns import ColumnScores, NormalScores, column_sums, fit_columns
from kernscope.statistics.views import FeatureViews, standardised, strongest

_DESCRIBED_VALUES = 2**22


@dataclass(frozen=True)
class ColumnChange(Row):
    """The change from the first sample to the second; among more, from the least to the most."""

    name: str
    pvalue: float
    """Family-wise, over all the columns."""
    direction: str
    """higher, lower, later, earlier, wider, narrower, more often, less often or same."""
    size: float
    """The difference in `measure`, in the column's units (seconds for dates)."""
    measure: str
    """mean, median, sd or share."""
    level: str | None
    values: dict[str, float]
    """The measure in each sample."""
    change: str
    score: float
    """The evidence, in standard deviations of its null."""
    index: int
    """The encoded column; for an array, the column's number."""
    headings: ClassVar = {"name": "column", "pvalue": "p-value", "change": "change"}


def column_changes(evidence: Evidence) -> Table[ColumnChange]:
    data, bins = vector_data(evidence.data), evidence.bins
    columns = fit_columns(data)
    relabellings, _ = relabel(bins, evidence.n_resamples or 1999, data.rng(2))
    sums = _sums(evidence, data, columns)
    observed, largest = strongest(standardised(sums, bins, each=True)[0], relabellings)
    pvalues = share_at_least(largest, observed * (1 - 1e-5) - 1e-10)
    contrast = bins.contrast() if bins.samples == 2 else np.zeros(bins.count)
    leaning = np.sign(contrast @ sums)
    summary = _Summary(evidence, data, np.unique(columns.columns))
    # A level's or a flag's squared score says nothing new, and must not win by rounding.
    spread = (
        np.arange(len(observed)) >= data.pooled.width
        if isinstance(columns, NormalScores)
        else np.zeros(len(observed), bool)
    )
    rows: dict[str, ColumnChange] = {}
    for i in np.argsort(-observed * np.where(spread, 0.999, 1), kind="stable").tolist():
        index = int(columns.columns[i])
        feature = data.pooled.feature(index)
        if feature.column not in rows:
            measure, values = summary.measure(index, feature, bool(spread[i]), leaning[i])
            score, named = (
                float(np.sqrt(observed[i])),
                dict(zip(data.pooled.names, values, strict=True)),
            )
            rows[feature.column] = _change(feature, index, float(pvalues[i]), score, measure, named)
    return Table(sorted(rows.values(), key=lambda row: row.pvalue))


def _sums(evidence: Evidence, data: Blind, columns: ColumnScores) -> np.ndarray:
    for family in evidence.families:
        if isinstance(family, FeatureViews) and family.largest:
            return family.sums
    task = partial(column_sums, columns, evidence.bins.count)
    return np.sum(list(over_blocks(task, data.pooled, evidence.bins, evidence.runner)), axis=0)


class _Summary:
    """Each sample's means and deviations, from a bounded number of its rows. Under strata, the
    rows of two samples are weighted to the same mix of strata.
    """

    def __init__(self, evidence: Evidence, data: Blind, columns: np.ndarray) -> None:
        pooled, bins = data.pooled, evidence.bins
        self._place = {column: place for place, column in enumerate(columns.tolist())}
        comparable = bins.samples == 2 and bins.contrast().any()
        weights = bins.by_row(abs(bins.contrast()) if comparable else np.ones(bins.count))
        most = max(_DESCRIBED_VALUES * 2 // bins.samples // len(columns), 2000)
        blanks = (
            {f.column: i for i, f in enumerate(pooled.features or ()) if f.kind == "blank"}
            if isinstance(data.rows(1), np.ndarray)
            else {}
        )
        self._values, self._weights, means, deviations = [], [], [], []
        for start, size in zip(pooled.starts, pooled.sizes, strict=False):
            rows = start + (
                np.arange(size) if size <= most else data.rng(3).choice(size, most, replace=False)
            )
            values = to_dense(pooled.take(rows)[:, columns]).astype(np.float64)
            weight = np.broadcast_to(weights[rows, None], values.shape)
            if blanks:  # a blank's stand-in is no value of the user's
                weight = weight.copy()
                for place, feature in enumerate(map(pooled.feature, columns.tolist())):
                    if feature.kind in ("number", "date") and feature.column in blanks:
                        flag = pooled.feature(blanks[feature.column])
                        weight[:, place] *= (
                            flag.offset + flag.scale * values[:, blanks[feature.column]] < 0.5
                        )
            total = np.maximum(weight.sum(axis=0), 1e-300)
            means.append(np.einsum("ij,ij->j", weight, values) / total)
            gaps = values - means[-1]
            unit = np.maximum(abs(gaps).max(axis=0), 1e-300)
            deviations.append(
                unit * np.sqrt(np.einsum("ij,ij->j", weight, (gaps / unit) ** 2) / total)
            )
            self._values.append(values)
            self._weights.append(weight)
        self._means, self._deviations = np.array(means).T.tolist(), np.array(deviations).T.tolist()

    def measure(
        self, index: int, feature: Feature, spread: bool, leaning: float
    ) -> tuple[str, list[float]]:
        place = self._place[index]
        if feature.kind == "term":
            return "share", [float(np.mean(values[:, place] != 0)) for values in self._values]
        measure, centres = "mean", self._means[place]
        if feature.kind in ("level", "blank"):
            measure = "share"
        elif spread:
            return "sd", [feature.scale * deviation for deviation in self._deviations[place]]
        elif (centres[-1] - centres[0]) * leaning < 0:  # outliers pull the mean against the ranks
            pairs = zip(self._values, self._weights, strict=True)
            medians = [
                float(np.median(v[:, place][w[:, place] > 0] if w[:, place].any() else v[:, place]))
                for v, w in pairs
            ]
            if (medians[-1] - medians[0]) * leaning > 0:
                measure, centres = "median", medians
        return measure, [feature.offset + feature.scale * centre for centre in centres]


def _change(
    feature: Feature,
    index: int,
    pvalue: float,
    score: float,
    measure: str,
    values: dict[str, float],
) -> ColumnChange:
    names = list(values) if len(values) == 2 else sorted(values, key=values.__getitem__)
    before, after = values[names[0]], values[names[-1]]
    words = {"sd": ("narrower", "wider"), "share": ("less often", "more often")}.get(
        measure, ("earlier", "later") if feature.kind == "date" else ("lower", "higher")
    )
    direction = "same" if after == before else words[after > before]
    what = {"level": f"{feature.level!r} ", "blank": "blank "}.get(feature.kind, "")
    low, high = _spelled(feature, measure, before, after)
    against = f"{low} in {names[0]}" if len(values) > 2 else low
    change = f"{what}{direction} in {names[-1]}: {measure} {high} against {against}"
    size = after - before
    return ColumnChange(
        feature.column,
        pvalue,
        direction,
        size,
        measure,
        feature.level,
        values,
        change,
        score,
        index,
    )


def _spelled(feature: Feature, measure: str, *values: float) -> list[str]:
    if measure == "share":
        return [f"{abs(value):.1%}" for value in values]
    if feature.kind == "date" and measure == "sd":
        return [f"{shown(value / 86400)} days" for value in values]
    gap = abs(values[1] - values[0])
    if feature.kind == "date":
        unit = "D" if gap > 3 * 86400 else "s"
        return [np.datetime_as_string(np.datetime64(round(v), "s"), unit=unit) for v in values]  # type: ignore[call-overload]
    # Enough digits to show the change itself to two.
    largest = max(map(abs, values))
    digits = int(np.clip(math.log10(largest / gap) + 2.5, 3, 15)) if gap else 3
    return [
        f"{v:,.0f}" if 10**digits <= abs(v) + 0.5 < 1e15 else f"{v:,.{digits}g}" for v in values
    ]
