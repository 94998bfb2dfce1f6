"""Panels on where two samples differ: the witness on a map, and the most typical rows."""

from __future__ import annotations

from functools import partial

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import FigureBase

from kernscope._runtime.arrays import to_dense
from kernscope.explain.excerpt import CHANNELS, Excerpt, column_title
from kernscope.explain.neighbour_map import neighbour_map
from kernscope.results.plots.style import SAMPLES, Panel, dot_size, label, span, within

_MAPPED_ROWS = 1000
_COLOURS = LinearSegmentedColormap.from_list("witness", [SAMPLES[0], "#e1e4e8", SAMPLES[1]])


def witness_panels(drawn: Excerpt, reject: bool) -> list[Panel]:
    if not np.ptp(drawn.witness):
        return []
    title = "Where the samples differ" if reject else "The witness (not significant)"
    return [Panel(title, partial(_witness, drawn))]


def typical_panels(drawn: Excerpt, reject: bool) -> list[Panel]:
    chance = "" if reject else " (not significant)"
    if drawn.are_texts:
        return [
            Panel(f"The most typical texts of {name}{chance}", partial(_texts, drawn, sample))
            for sample, name in enumerate(drawn.data.pooled.names)
        ]
    if drawn.are_images:
        return [Panel(f"The most typical images{chance}", partial(_images, drawn))]
    return []


def _witness(drawn: Excerpt, area: FigureBase) -> None:
    axes, pooled = area.subplots(), drawn.data.pooled
    places = np.concatenate([np.flatnonzero(drawn.sample == g)[:_MAPPED_ROWS] for g in (0, 1)])
    # The strongest values are drawn last, so that the rest cannot hide them.
    places = places[np.argsort(abs(drawn.witness[places]))]
    witness = drawn.witness[places]
    if pooled.width <= 2 and all(pooled.feature(j).kind == "number" for j in range(pooled.width)):
        across, up, *_ = [*(drawn.values(j, places) for j in range(pooled.width)), witness]
        titles = [*(label(column_title(pooled, j), 40) for j in range(pooled.width)), "witness"]
        axes.set(xlabel=titles[0], ylabel=titles[1])
        across, up = (within(axes, values, span(values)) for values in (across, up))
    else:
        across, up = neighbour_map(drawn.data, drawn.vectors(places))
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set_visible(False)
        count = f"{len(places):,}"
        if len(places) < pooled.size:
            count += f" of {pooled.size:,}"
        axes.set_xlabel(f"{count} rows, with similar ones placed together (t-SNE)")
    reach = np.quantile(abs(witness), 0.99, method="lower") or abs(drawn.witness).max()
    size = dot_size(len(places))
    dots = axes.scatter(across, up, size, witness / reach, cmap=_COLOURS, vmin=-1, vmax=1, lw=0)
    bar = area.colorbar(dots, ax=axes, shrink=0.85, aspect=28, pad=0.02)
    bar.set_ticks([-0.55, 0.55], labels=[f"more {label(name, 16)}" for name in pooled.names])
    bar.ax.tick_params(length=0, labelrotation=90)
    for tick in bar.ax.get_yticklabels():
        tick.set_verticalalignment("center")
    bar.ax.spines[:].set_visible(False)


def _images(drawn: Excerpt, area: FigureBase) -> None:
    pooled, shape = drawn.data.pooled, drawn.data.pooled.row_shape
    for axes, sample, word in zip(area.subplots(2), (1, 0), ("Over", "Under"), strict=True):
        images = to_dense(drawn.vectors(drawn.typical(sample, 16))).astype(float)
        images = images.reshape(len(images), shape[0], shape[1], -1)
        if images.shape[3] not in CHANNELS:
            images = np.moveaxis(images, 1, 3)
        step = -(-max(images.shape[1:3]) // 128)
        images = images[:, ::step, ::step, :3]
        images = (images - images.min()) / (np.ptp(images) or 1)
        gap = -(-images.shape[2] // 16)
        padding = ((0, 16 - len(images)), (0, gap), (0, gap), (0, 0))
        tiles = np.pad(images, padding, constant_values=1)
        sheet = np.vstack([np.hstack(list(line)) for line in np.split(tiles, 2)])
        axes.imshow(sheet, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
        first, second = (label(pooled.names[g], 16) for g in (sample, 1))
        axes.set_title(f"{word}-represented in {second} (rows of {first})", color=SAMPLES[sample])
        axes.set_axis_off()


def _texts(drawn: Excerpt, sample: int, area: FigureBase) -> None:
    axes, count = area.subplots(), 7
    for place, text in enumerate(drawn.texts(drawn.typical(sample, count))):
        quoted = label(" ".join(text[:400].split()) or "(empty text)", 70, lines=2)
        axes.plot([0, 0], [place + 0.15, place + 0.85], color=SAMPLES[sample], lw=2.5)
        axes.text(0.02, place + 0.5, quoted, va="center", size=8.5, clip_on=True, in_layout=False)
    axes.set(xlim=(-0.005, 1), ylim=(count, 0))
    axes.set_axis_off()
