"""Panels on the columns that changed most, in the user's names, levels and units."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from kernscope.explain.column_changes import ColumnChange
from kernscope.explain.excerpt import Excerpt, column_levels, column_title
from kernscope.explain.spelling import spelled_shares
from kernscope.features.values import QUANTITIES
from kernscope.results.plots.style import (
    MOST_BARS,
    SAMPLES,
    in_percent,
    key,
    label,
    name_rows,
    span,
    time_ticks,
    within,
)


def _drawn_samples(values: Mapping[str, float]) -> list[str]:
    """All the samples, or as many as there are colours, from the least to the most."""
    names = list(values)
    if len(names) <= len(SAMPLES):
        return names
    names.sort(key=values.__getitem__)
    return [names[i] for i in np.linspace(0, len(names) - 1, len(SAMPLES)).astype(int)]


def words(rows: Sequence[ColumnChange], axes: Axes) -> None:
    rows, names = (
        [row for row in rows if row.measure == rows[0].measure],
        _drawn_samples(rows[0].values),
    )
    values = [[row.values[name] for row in rows] for name in names]
    _grouped_bars(axes, [label(row.name, 20) for row in rows], names, values)
    axes.set_xlabel("the word's mean weight in a text")
    if rows[0].measure == "share":
        in_percent(axes.xaxis, "share of texts with the word")


def _grouped_bars(
    axes: Axes, groups: Sequence[str], names: Sequence[str], values: Sequence[Sequence[float]]
) -> None:
    height = 0.8 / len(names)
    for i, own in enumerate(values):
        axes.barh(np.arange(len(own)) - 0.4 + (i + 0.5) * height, own, height, color=SAMPLES[i])
    name_rows(axes, groups)
    axes.locator_params(axis="x", nbins=5)
    axes.set_xlim(0, 1.2 * axes.get_xlim()[1])  # room for the key
    key(axes, names)


def shares(row: ColumnChange, axes: Axes) -> None:
    names = _drawn_samples(row.values)
    values = [abs(row.values[name]) for name in names]
    bars = axes.barh(range(len(names)), values, 0.66, color=SAMPLES[: len(names)])
    axes.bar_label(bars, [spelled_shares(share, 0)[0] for share in values], padding=3)
    name_rows(axes, [label(name, 16) for name in names], least=3)
    axes.set_xlim(0, 1.25 * max(values) or 1)
    in_percent(axes.xaxis)


def segments(rules: Sequence[str], shares: Sequence[Mapping[str, float]], axes: Axes) -> None:
    """Each rule is written above its bars, where it has the whole width."""
    names = _drawn_samples(shares[0])
    height = len(names) + 1.6
    for place, (rule, own) in enumerate(zip(rules, shares, strict=True)):
        values, top = [own[name] for name in names], place * height
        bars = axes.barh(top + np.arange(len(names)), values, 0.85, color=SAMPLES[: len(names)])
        axes.bar_label(bars, [spelled_shares(share, 0)[0] for share in values], padding=3, size=8)
        words = " " + label(rule, 52, lines=2 if len(rules) < 3 else 1)
        axes.text(0, top - 0.55, words, va="bottom", size=8.5, in_layout=False)
    places = [place * height + i for place in range(len(rules)) for i in range(len(names))]
    axes.set_yticks(places, [label(name, 12) for name in names] * len(rules))
    axes.tick_params(axis="y", length=0)
    axes.set_ylim(max(len(rules), 1.3) * height - 1.8, -1.8)
    axes.set_xlim(0, 1.2 * max(own[name] for own in shares for name in names) or 1)
    in_percent(axes.xaxis)


def has_distribution(row: ColumnChange, drawn: Excerpt) -> bool:
    pooled = drawn.data.pooled
    return pooled.feature(row.index).kind in QUANTITIES or bool(column_levels(pooled, row.index))


def distribution(row: ColumnChange, drawn: Excerpt, axes: Axes) -> None:
    """A quantity's values, or a category's commonest levels, in each sample."""
    pooled, names = drawn.data.pooled, _drawn_samples(row.values)
    places = [np.flatnonzero(drawn.sample == pooled.names.index(name)) for name in names]
    if levels := column_levels(pooled, row.index):
        values = np.array([[np.nanmean(drawn.values(j, own)) for j in levels] for own in places])
        common = np.argsort(-values.max(axis=0))[:MOST_BARS]
        groups = [label([*levels.values()][j], 20) for j in common]
        _grouped_bars(axes, groups, names, values[:, common].tolist())
        in_percent(axes.xaxis)
        return
    samples = [drawn.values(row.index, own) for own in places]
    _histograms(axes, samples, pooled.feature(row.index).kind)
    axes.set_xlabel(label(column_title(pooled, row.index), 50))
    in_percent(axes.yaxis)
    key(axes, names)


def _histograms(axes: Axes, samples: list[np.ndarray], kind: str) -> None:
    samples = [values[np.isfinite(values)] for values in samples]
    together = np.concatenate(samples)
    if not len(together):
        return
    # Each sample sets its own limits, or a small and distant one would count as wild.
    limits = [span(values) if np.ptp(values) else values for values in samples if len(values)]
    ends = np.concatenate(limits)
    low, high = span(np.array([ends.min(), ends.max()]))
    samples = np.split(within(axes, together, (low, high)), np.cumsum([*map(len, samples)])[:-1])
    count = int(np.clip(2.4 * (len(together) / len(samples)) ** 0.4, 8, 36))
    edges = np.linspace(low, high, count + 1)
    # Bins that straddle the steps of rounded values unevenly would show false teeth.
    levels = np.unique(together[(together >= low) & (together <= high)])
    if len(levels) > 1 and (step := np.median(np.diff(levels))) > (high - low) / 400:
        width = step * np.ceil((high - low) / count / step)
        edges = low - step / 2 + width * np.arange((high - low + step / 2) // width + 2)
    for values, colour in zip(samples, SAMPLES, strict=False):
        heights = np.histogram(values, edges)[0] / max(len(values), 1)
        if len(samples) == 2:  # more would be mud
            axes.stairs(heights, edges, fill=True, color=colour, alpha=0.22)
        axes.stairs(heights, edges, color=colour, lw=1.2)
    if kind in ("date", "clock"):
        time_ticks(axes.xaxis, kind, edges)
    else:
        axes.locator_params(axis="x", nbins=4)


def measures(row: ColumnChange, axes: Axes) -> None:
    """A column's mean, spread or share in each sample."""
    names = _drawn_samples(row.values)
    values = [row.values[name] for name in names]
    axes.scatter(values, range(len(names)), 40, SAMPLES[: len(names)])
    name_rows(axes, [label(name, 16) for name in names])
    axes.margins(x=0.3)
    axes.set_xlabel(row.measure if row.level is None else f"share of {label(row.level)}")
