"""A panel on columns that go together differently in two samples."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from kernscope.explain.excerpt import Excerpt, column_title
from kernscope.explain.relation_changes import RelationChange
from kernscope.results.plots.style import SAMPLES, dot_size, key, label, span, time_ticks, within

_MOST_DOTS = 1000
"""Of each sample. More would hide one another."""


def scatter(row: RelationChange, drawn: Excerpt, axes: Axes) -> None:
    """The first column against the other, or against what the others predict."""
    pooled = drawn.data.pooled
    own = [np.flatnonzero(drawn.sample == pooled.names.index(name)) for name in row.samples]
    # In turns, so that neither sample lies on top.
    count = min(*map(len, own), _MOST_DOTS)
    places = np.column_stack([each[:count] for each in own]).ravel()
    values = np.column_stack([drawn.values(index, places) for index in row.features])
    complete = ~np.isnan(values).any(axis=1)
    values, colours = values[complete], np.tile(SAMPLES[:2], count)[complete]
    titles = [column_title(pooled, index) for index in row.features]
    kinds = [pooled.feature(index).kind for index in row.features]
    up, across, others = values[:, 0], values[:, 1], values[:, 1:] - values[:, 1:].mean(axis=0)
    if row.is_tie and len(titles) > 2:
        across = up.mean() + others @ np.linalg.lstsq(others, up - up.mean(), rcond=None)[0]
        titles[1], kinds[1] = "its linear fit on the others", kinds[0]
    elif len(titles) > 2:
        across = others[:, 0] * np.sign(values[:, 2] - np.median(values[:, 2]))
        titles[1], kinds[1] = f"{titles[1]}, centred; mirrored where {titles[2]} is low", "number"
    across, up = (within(axes, each, span(each)) for each in (across, up))
    axes.scatter(across, up, dot_size(len(places)), colours, alpha=0.6, lw=0)
    axes.set(xlabel=label(titles[1], 60), ylabel=label(titles[0], 40))
    for axis, kind, each in ((axes.xaxis, kinds[1], across), (axes.yaxis, kinds[0], up)):
        if kind != "number":
            time_ticks(axis, kind, each)
        else:
            axis.set_major_locator(MaxNLocator(5))
    key(axes, row.samples)


def words(sentence: str, axes: Axes) -> None:
    axes.text(0, 0.95, label(sentence, 56, lines=9), va="top", size=10, in_layout=False)
    axes.set_axis_off()
