"""Panels on the columns that changed most, in the user's names, levels and units."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.ticker import PercentFormatter

from kernscope.explain.column_changes import ColumnChange
from kernscope.explain.excerpt import Excerpt, column_title
from kernscope.explain.table import labelled
from kernscope.inputs.pooled import Pooled
from kernscope.results.plots.style import (
    MOST_BARS,
    SAMPLES,
    Panel,
    key,
    label,
    name_rows,
    span,
    time_ticks,
    within,
)


def column_panels(
    rows: Sequence[ColumnChange], drawn: Excerpt, alpha: float, control: str | None
) -> list[Panel]:
    if not rows:
        return []
    what = "words" if drawn.are_texts else "columns"
    title = f"The {what} that differ most"
    if rows[0].pvalue > alpha:
        title = f"The leading {what} (none is significant)"
    names = list(drawn.data.pooled.names)
    if len(names) > len(SAMPLES):
        title += f", in {len(SAMPLES)} of {len(names)} samples"
        names.sort(key=rows[0].values.__getitem__)
        names = [names[i] for i in np.linspace(0, len(names) - 1, len(SAMPLES)).astype(int)]
    if drawn.are_texts:
        alike = [row for row in rows if row.measure == rows[0].measure]
        return [Panel(title, partial(_words, alike[:MOST_BARS], names))]
    return [Panel(title, partial(_columns, rows[:4], names, drawn, alpha, control))]


def _words(rows: Sequence[ColumnChange], names: list[str], area: FigureBase) -> None:
    axes, height = area.subplots(), 0.8 / len(names)
    for i, name in enumerate(names):
        places = np.arange(len(rows)) - 0.4 + (i + 0.5) * height
        axes.barh(places, [row.values[name] for row in rows], height, color=SAMPLES[i])
    name_rows(axes, [f"{label(row.name, 20)}  (p = {row.pvalue:.2g})" for row in rows])
    axes.set(xlabel="the word's mean weight in a text", xlim=(0, None))
    if rows[0].measure == "share":
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.set_xlabel("share of texts with the word")
    key(area, names)


def _title(pooled: Pooled, row: ColumnChange) -> str:
    """A rare item or a range of values is named by the row alone."""
    feature = pooled.feature(row.index)
    if row.level != feature.level:
        return f"{labelled(row.name)}: {row.level}"
    is_filled = row.measure == "share" and feature.kind == "number"
    return column_title(pooled, row.index) + (" is not zero" if is_filled else "")


def _columns(
    rows: Sequence[ColumnChange],
    names: list[str],
    drawn: Excerpt,
    alpha: float,
    control: str | None,
    area: FigureBase,
) -> None:
    pooled = drawn.data.pooled
    across = 2 if len(rows) > 2 else 1
    for place, row in enumerate(rows):
        axes = area.add_subplot(-(-len(rows) // across), across, place + 1)
        title = label(_title(pooled, row), 56 // across)
        change = f"p = {row.pvalue:.2g}"
        if len(names) == 2 and row.pvalue <= alpha and row.direction != "same":
            change += f", {row.direction} in {names[control != names[1]]}"
        axes.set_title(f"{title}\n{label(change, 68 // across)}", size=8.5)
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        if row.measure == "share":
            _shares(axes, [abs(row.values[name]) for name in names])
        else:
            places = (np.flatnonzero(drawn.sample == pooled.names.index(name)) for name in names)
            samples = [drawn.values(row.index, chosen) for chosen in places]
            _histograms(axes, samples, pooled.feature(row.index).kind)
    key(area, names)


def _shares(axes: Axes, shares: list[float]) -> None:
    bars = axes.barh(range(len(shares)), shares, 0.7, color=SAMPLES[: len(shares)])
    axes.bar_label(bars, [f"{share:.1%}" for share in shares], padding=3, size=8)
    axes.set(xlim=(0, 1.3 * max(shares) or 1), ylim=(len(shares) - 0.3, -0.7), xticks=[])
    axes.spines["bottom"].set_visible(False)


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
        shares = np.histogram(values, edges)[0] / max(len(values), 1)
        axes.stairs(shares, edges, fill=True, color=colour, alpha=0.22)
        axes.stairs(shares, edges, color=colour, lw=1.2)
    if kind in ("date", "clock"):
        time_ticks(axes.xaxis, kind, edges)
    else:
        axes.locator_params(axis="x", nbins=4)
