"""Panels on where two samples differ: the witness on a map, and the most typical rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from kernscope._runtime.arrays import to_dense
from kernscope.explain.excerpt import CHANNELS, Excerpt, column_title
from kernscope.explain.neighbour_map import neighbour_map
from kernscope.results.plots.style import SAMPLES, dot_size, label, span, within

_MAPPED_ROWS = 1000
"""Of each sample, for t-SNE, whose time grows as their square."""
_COLOURS = LinearSegmentedColormap.from_list("witness", [SAMPLES[0], "#e1e4e8", SAMPLES[1]])
_IMAGES_ACROSS = 6


def witness_map(drawn: Excerpt, coordinates: np.ndarray | None, where: str, axes: Axes) -> None:
    """`where` says what the coordinates are."""
    pooled = drawn.data.pooled
    is_line = pooled.width == 1 and pooled.feature(0).kind == "number"
    most = None if coordinates is not None or drawn.is_plane or is_line else _MAPPED_ROWS
    places = np.concatenate([np.flatnonzero(drawn.sample == g)[:most] for g in (0, 1)])
    # The strongest values are drawn last, so that the rest cannot hide them.
    places = places[np.argsort(abs(drawn.witness[places]))]
    witness, count = drawn.witness[places], f"{len(places):,}"
    if len(places) < pooled.size:
        count += f" of {pooled.size:,}"
    if coordinates is not None:
        across, up = coordinates[drawn.rows[places]].T
        axes.set_xlabel(axes.get_xlabel() or f"{count} rows, {where}")
    elif most is None:
        across, up, *_ = [*(drawn.values(j, places) for j in range(pooled.width)), witness]
        titles = [*(label(column_title(pooled, j), 40) for j in range(pooled.width)), "witness"]
        axes.set(xlabel=titles[0], ylabel=titles[1])
        across, up = (within(axes, values, span(values)) for values in (across, up))
    else:
        across, up = neighbour_map(drawn.data, drawn.vectors(places))
        axes.set(xticks=[], yticks=[], xlabel=f"{count} rows, similar ones together (t-SNE)")
        axes.spines[:].set_visible(False)
    reach = np.quantile(abs(witness), 0.99, method="lower") or abs(drawn.witness).max()
    size = dot_size(len(places))
    dots = axes.scatter(across, up, size, witness / reach, cmap=_COLOURS, vmin=-1, vmax=1, lw=0)
    # As an inset, the bar adds nothing to a figure that may be the user's.
    bar = axes.figure.colorbar(dots, cax=axes.inset_axes((1.02, 0.05, 0.03, 0.9)))
    bar.set_ticks([-0.55, 0.55], labels=[f"more in {label(name, 11)}" for name in pooled.names])
    bar.ax.tick_params(length=0, labelrotation=90, labelsize=8)
    for tick in bar.ax.get_yticklabels():
        tick.set_verticalalignment("center")
    bar.ax.spines[:].set_visible(False)


def images(drawn: Excerpt, places: np.ndarray, axes: Axes) -> None:
    shape = drawn.data.pooled.row_shape
    images = to_dense(drawn.vectors(places)).astype(float)
    images = images.reshape(len(images), shape[0], shape[1], -1)
    if images.shape[3] not in CHANNELS:
        images = np.moveaxis(images, 1, 3)
    step = -(-max(images.shape[1:3]) // 128)
    images = images[:, ::step, ::step, :3]
    images = (images - images.min()) / (np.ptp(images) or 1)
    gap = -(-images.shape[2] // 16)
    padding = ((0, -len(images) % _IMAGES_ACROSS), (0, gap), (0, gap), (0, 0))
    tiles = np.pad(images, padding, constant_values=1)
    lines = np.split(tiles, len(tiles) // _IMAGES_ACROSS)
    sheet = np.vstack([np.hstack(list(line)) for line in lines])
    axes.imshow(sheet, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    axes.set_axis_off()


def texts(words: Sequence[str], sample: int, axes: Axes) -> None:
    for place, text in enumerate(words):
        quoted = label(text, 64, lines=2)
        axes.plot([0, 0], [place + 0.15, place + 0.85], color=SAMPLES[sample], lw=2.5)
        axes.text(0.02, place + 0.5, quoted, va="center", size=8.5, clip_on=True, in_layout=False)
    axes.set(xlim=(-0.005, 1), ylim=(max(len(words), 6), 0))
    axes.set_axis_off()
