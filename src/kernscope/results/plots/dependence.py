"""Panels for an independence test: the dependence itself, and the columns that carry it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import FigureBase

from kernscope._runtime.arrays import to_dense, to_host
from kernscope._runtime.randomness import Stream
from kernscope.explain.excerpt import column_title, column_values, excerpt_size
from kernscope.explain.links import ColumnLink, Links
from kernscope.features.values import QUANTITIES
from kernscope.inputs.blind import Blind
from kernscope.results.plots.style import (
    ACCENT,
    MOST_BARS,
    Panel,
    dot_size,
    label,
    score_bars,
    span,
    time_ticks,
    within,
)

_MOST_DOTS = 3000
_MOST_LEVELS = 8


def dependence_panels(links: Links, alpha: float, reject: bool) -> list[Panel]:
    rows = links.columns()
    title = "The dependence" if reject else "The closest relation (not significant)"
    best = next((row for row in rows if row.partner_index is not None), None)
    # Raw columns would also show what the strata share, which the test leaves out.
    if best and (len(rows) == 2 or best.pvalue <= alpha) and not links.pairings.layout.stratified:
        panels = [Panel(title, partial(_link, links, best))]
    else:
        panels = [Panel(title, partial(_projections, links))]
    if len(rows) > 2:
        panels.append(Panel("Evidence by column", partial(_columns, rows[:MOST_BARS], alpha)))
    return panels


def _columns(rows: Sequence[ColumnLink], alpha: float, area: FigureBase) -> None:
    names = [f"{label(row.name, 22)} ({label(row.side, 10)})" for row in rows]
    score_bars(names, rows, alpha, area)


def _projections(links: Links, area: FigureBase) -> None:
    axes = area.subplots()
    _dots(axes, *(within(axes, values, span(values)) for values in links.projections()))
    across, up = (f"best function of {label(name)}" for name in links.names)
    axes.set(xlabel=across, ylabel=up, title="Each row is scored by functions fitted to other rows")


def _link(links: Links, link: ColumnLink, area: FigureBase) -> None:
    axes, sides = area.subplots(), links.data
    indices = [link.index, link.partner_index or 0][:: 1 if link.side == links.names[0] else -1]
    rows = sides[0].order[: min(_MOST_DOTS, *map(excerpt_size, sides))]
    places = []
    for stream, axis in enumerate((axes.xaxis, axes.yaxis)):
        values, title = _along(axis, sides[stream], rows, indices[stream])
        axis.set_label_text(f"{label(title, 30)} ({label(links.names[stream], 14)})")
        levels = np.unique(values[np.isfinite(values)])
        if 1 < len(levels) <= 3 * _MOST_LEVELS and len(levels) < len(values) / 4:
            # Equal rows would hide one another.
            shake = sides[0].rng(Stream.JITTER, stream).uniform(-0.25, 0.25, len(values))
            values = values + shake * np.diff(levels).min()
        places.append(values)
    _dots(axes, *places)


def _along(axis: Axis, data: Blind, rows: np.ndarray, index: int) -> tuple[np.ndarray, str]:
    """The rows' places on an axis that is ticked in the column's terms, and its title."""
    pooled, feature = data.pooled, data.pooled.feature(index)
    vectors = to_host(pooled.take(rows))
    if feature.kind == "level":
        levels = {
            i: f.level or "(blank)"
            for i, f in enumerate(pooled.features or ())
            if f.column == feature.column
        }
        # A number's words, such as ND, are not all of its column.
        is_category = pooled.feature(min(levels)).kind not in QUANTITIES
        if is_category and 2 < len(levels) <= _MOST_LEVELS:
            width = 14 if axis is axis.axes.yaxis else 56 // len(levels)
            axis.set_ticks(range(len(levels)), [label(name, width) for name in levels.values()])
            return to_dense(vectors[:, list(levels)]).argmax(axis=1).astype(float), feature.column
    values = column_values(pooled, vectors, index)
    if feature.kind in ("date", "clock"):
        time_ticks(axis, feature.kind, values)
    if feature.kind in QUANTITIES:
        values = within(axis.axes, values, span(values))
    else:
        axis.set_ticks([0, 1], ["no", "yes"])
        values = np.sign(values.round(6))
    return values, column_title(pooled, index)


def _dots(axes: Axes, across: np.ndarray, up: np.ndarray) -> None:
    axes.scatter(across, up, dot_size(len(across)), ACCENT, alpha=0.5, lw=0)
