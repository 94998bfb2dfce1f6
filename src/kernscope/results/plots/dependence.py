"""Panels for an independence test: two columns in their units, or the best functions found."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from kernscope._runtime.arrays import to_dense, to_host
from kernscope._runtime.randomness import Stream
from kernscope.explain.excerpt import column_levels, column_title, column_values, excerpt_size
from kernscope.explain.links import ColumnLink, Links, SideLinks
from kernscope.features.values import QUANTITIES
from kernscope.inputs.blind import Blind
from kernscope.results.plots.style import (
    ACCENT,
    SAMPLES,
    dot_size,
    label,
    span,
    time_ticks,
    within,
)

_MOST_DOTS = 3000
_MOST_LEVELS = 16
_MOST_SHAKEN = 24
_ROWS_TO_A_MEAN, _MOST_MEANS = 30, 12


def projections(links: SideLinks, axes: Axes) -> None:
    _dots(axes, *(within(axes, values, span(values)) for values in links.projections()))
    across, up = (f"best function of {label(name)}" for name in links.names)
    axes.set(xlabel=across, ylabel=up)


def _indices(links: SideLinks, row: ColumnLink) -> list[int]:
    return [row.index, row.partner_index or 0][:: 1 if row.side == links.names[0] else -1]


def can_draw(links: SideLinks, row: ColumnLink) -> bool:
    """Raw columns would also show what covariates explain, or what strata share. Only the latter
    can be taken from them, and only from numbers.
    """
    if row.partner_index is None or not isinstance(links, Links):
        return False
    pairs = zip(links.data, _indices(links, row), strict=True)
    return not links.is_stratified or all(d.pooled.feature(i).kind == "number" for d, i in pairs)


def link(links: SideLinks, row: ColumnLink, axes: Axes) -> None:
    sides, indices, names = links.data, _indices(links, row), links.ends(row)
    rows = links.drawn(min(_MOST_DOTS, *map(excerpt_size, sides)))
    places, shaken, are_ordered = [], [], []
    for side, axis in enumerate((axes.xaxis, axes.yaxis)):
        values, title, is_ordered = _along(axis, sides[side], rows, indices[side])
        title = label(title or names[side] or "", 34)
        if links.design.strata is not None:
            values = _less_means(values, links.design.strata[rows])
            title += "\nless its stratum's mean"
        if sides[side].pooled.feature(indices[side]).kind in QUANTITIES:
            values = within(axes, values, span(values))
        axis.set_label_text(title)
        places.append(values)
        are_ordered.append(is_ordered)
        levels = np.unique(values[np.isfinite(values)])
        if 1 < len(levels) <= _MOST_SHAKEN and len(levels) < len(values) / 4:
            # Equal rows would hide one another.
            shake = sides[0].rng(Stream.JITTER, side).uniform(-0.25, 0.25, len(values))
            values = values + shake * np.diff(levels).min()
        shaken.append(values)
    _dots(axes, *shaken)
    if any(are_ordered):
        _means(axes, places, are_ordered)


def _less_means(values: np.ndarray, strata: np.ndarray) -> np.ndarray:
    real = np.isfinite(values)
    means = np.bincount(strata, np.where(real, values, 0)) / np.bincount(strata, real).clip(1)
    return values - means[strata]


def _along(axis: Axis, data: Blind, rows: np.ndarray, index: int) -> tuple[np.ndarray, str, bool]:
    """The rows' places on an axis that is ticked in the column's terms, its title if the column's
    name will not do, and whether the places have an order.
    """
    pooled, feature = data.pooled, data.pooled.feature(index)
    vectors, levels = to_host(pooled.take(rows)), column_levels(pooled, index)
    if feature.kind == "level" and 2 < len(levels) <= _MOST_LEVELS:
        axis.set_ticks(range(len(levels)), [label(name, 16) for name in levels.values()])
        if axis is axis.axes.xaxis and len(levels) > 3:
            axis.set_tick_params(labelrotation=90)
        return to_dense(vectors[:, list(levels)]).argmax(axis=1).astype(float), "", False
    values = column_values(pooled, vectors, index)
    if feature.kind in ("date", "clock"):
        time_ticks(axis, feature.kind, values)
    if feature.kind not in QUANTITIES:
        axis.set_ticks([0, 1], ["no", "yes"])
        values = np.sign(values.round(6))
    title = column_title(pooled, index)
    return values, "" if pooled.features is None or title == feature.column else title, True


def _means(axes: Axes, places: list[np.ndarray], are_ordered: list[bool]) -> None:
    """The mean of one side along the other, since dots hide a weak link."""
    turn = 1 if are_ordered[1] else -1
    along, values = np.array(places[::turn])[:, np.isfinite(places).all(axis=0)]
    count = min(len(along) // _ROWS_TO_A_MEAN, _MOST_MEANS)
    if count < 2:
        return
    edges = np.unique(along)
    if len(edges) > _MOST_LEVELS:
        edges = np.quantile(along, np.arange(count) / count)
    group = np.unique(np.searchsorted(edges, along, "right"), return_inverse=True)[1]
    means = [np.bincount(group, each) / np.bincount(group) for each in (along, values)]
    style = "o-" if all(are_ordered) else "o"
    axes.plot(*means[::turn], style, color=SAMPLES[1], ms=4, lw=1.5, label="mean")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), borderpad=0, borderaxespad=0, fontsize=8)


def _dots(axes: Axes, across: np.ndarray, up: np.ndarray) -> None:
    axes.scatter(across, up, dot_size(len(across)), ACCENT, alpha=0.35, lw=0)
