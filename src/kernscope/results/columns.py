"""Which columns differ, in which direction and by how much, in the user's own terms."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from scipy import special

from kernscope.engine.features import over_blocks
from kernscope.inputs.blind import Blind
from kernscope.inputs.pooled import Feature
from kernscope.kernels.embeddings import vector_data
from kernscope.nulls.permutation import relabel
from kernscope.nulls.pvalues import share_at_least
from kernscope.results.column_summary import ColumnSummary
from kernscope.results.evidence import Evidence
from kernscope.results.table import Row, Table, shown
from kernscope.statistics.columns import ColumnScores, column_sums, fit_columns
from kernscope.statistics.relabellings import Relabellings
from kernscope.statistics.views import FEATURES_AT_ONCE, FeatureViews, squared_gaps, standardised

_SPREADS = ("sd", "IQR")
_WORDS = dict.fromkeys(_SPREADS, ("narrower", "wider")) | {"share": ("less often", "more often")}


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
    """mean, median, sd, IQR or share."""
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
    sums = _sums(evidence, data, columns)
    indices = columns.columns.tolist()
    features = {index: data.pooled.feature(index) for index in set(indices)}
    # The second time a column comes up, it is for its spread. A level has none of its own.
    spread = np.arange(len(indices)) >= len(features)
    levels: dict[str, list[int]] = {}
    for i, index in enumerate(indices[: len(features)]):
        if features[index].kind == "level":
            levels.setdefault(features[index].column, []).append(i)
    relabellings, _ = relabel(bins, evidence.n_resamples or 1999, data.rng(2))
    observed, largest = _scores(
        sums, [own for own in levels.values() if len(own) > 2], relabellings
    )
    pvalues = share_at_least(largest, observed * (1 - 1e-5) - 1e-10)
    by_sample = np.eye(bins.samples)[bins.sample].T
    ranked = (by_sample @ bins.centred(sums)) / (by_sample @ bins.sizes)[:, None]
    extremes = np.column_stack([ranked.argmin(axis=0), ranked.argmax(axis=0)]).tolist()
    summary = ColumnSummary(evidence, data, features)
    rows: dict[str, ColumnChange] = {}
    for i in np.argsort(-observed * np.where(spread, 0.999, 1), kind="stable").tolist():
        feature = features[indices[i]]
        if feature.column not in rows:
            measure, values = summary.measure(indices[i], bool(spread[i]), *extremes[i])
            named = dict(zip(data.pooled.names, values, strict=True))
            names = [data.pooled.names[g] for g in (extremes[i] if bins.samples > 2 else (0, 1))]
            evidence_for = float(pvalues[i]), math.sqrt(observed[i])
            rows[feature.column] = _change(
                feature, indices[i], *evidence_for, measure, named, names
            )
    return Table(sorted(rows.values(), key=lambda row: row.pvalue))


def _scores(
    sums: np.ndarray, categories: list[list[int]], relabellings: Relabellings
) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's observed squared z-score, and each labelling's largest."""
    features, _ = standardised(sums, relabellings.bins, each=True)
    observed, largest = np.zeros(len(features)), np.zeros(len(relabellings))
    for first in range(0, len(features), FEATURES_AT_ONCE):
        squares = squared_gaps(features[first : first + FEATURES_AT_ONCE], relabellings)
        observed[first : first + len(squares)] = squares[:, 0]
        np.maximum(largest, squares.max(axis=0), out=largest)
    for levels in categories:
        # Many levels that each move a little count together, on the scale of a single one.
        contrasts = relabellings.bins.samples - 1
        total = squared_gaps(features[levels], relabellings).sum(axis=0, dtype=np.float64)
        tail = special.chdtrc(len(levels) * contrasts, total)
        together = special.chdtri(contrasts, np.maximum(tail, 1e-300))
        leading = levels[int(np.argmax(observed[levels]))]
        observed[leading] = max(observed[leading], together[0])
        np.maximum(largest, together, out=largest)
    return observed, largest


def _sums(evidence: Evidence, data: Blind, columns: ColumnScores) -> np.ndarray:
    for family in evidence.families:
        if isinstance(family, FeatureViews) and family.largest:
            return family.sums
    task = partial(column_sums, columns, evidence.bins.count)
    return np.sum(list(over_blocks(task, data.pooled, evidence.bins, evidence.runner)), axis=0)


def _change(
    feature: Feature,
    index: int,
    pvalue: float,
    score: float,
    measure: str,
    values: dict[str, float],
    names: list[str],
) -> ColumnChange:
    """`values` are in the user's units, but lack the offset, which would round the size."""
    size = values[names[-1]] - values[names[0]]
    if measure not in _SPREADS and feature.kind != "term":
        values = {name: feature.offset + value for name, value in values.items()}
    before, after = values[names[0]], values[names[-1]]
    words = _WORDS.get(
        measure, ("earlier", "later") if feature.kind == "date" else ("lower", "higher")
    )
    direction = words[size > 0] if size else "same"
    what = {"level": f"{feature.level!r} ", "blank": "blank "}.get(feature.kind, "")
    low, high = _spelled(feature, measure, before, after)
    against = f"{low} in {names[0]}" if len(values) > 2 else low
    change = f"{what}{direction} in {names[-1]}: {measure} {high} against {against}"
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
    if feature.kind == "date" and measure in _SPREADS:
        return [f"{shown(value / 86400)} days" for value in values]
    gap = abs(values[1] - values[0])
    if feature.kind == "date":
        unit = "D" if gap > 3 * 86400 else "s"
        return [np.datetime_as_string(np.datetime64(round(v), "s"), unit=unit) for v in values]  # type: ignore[call-overload]
    # Enough digits to show the change itself to two.
    largest = max(map(abs, values))
    digits = int(np.clip(math.log10(largest / gap) + 2.5, 3, 15)) if gap else 3
    return [f"{v:.0f}" if 10**digits <= abs(v) + 0.5 < 1e15 else f"{v:.{digits}g}" for v in values]
