"""Panels that follow a stream, batch by batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from kernscope.results.plots.style import (
    ACCENT,
    CAUTION,
    INK,
    MUTED,
    SAMPLES,
    in_percent,
    label,
    name_rows,
    time_ticks,
)

_LEAST_DRAWN = 1e-12
"""Of alpha. Smaller p-values would flatten the part of the curve that matters."""
_MOST_DOTS = 60
_FULL_COLOUR = 0.3, 0.6
"""The darkest distance lies between these, so that neither noise nor one wild column rules."""
_COLOURS = LinearSegmentedColormap.from_list("distance", ["#f1f2f6", "#b9a6e3", ACCENT])
_LARGEST = 1e300
"""matplotlib overflows on axes that reach further."""


class Batches(NamedTuple):
    numbers: np.ndarray
    resets: Sequence[int]

    @property
    def marker(self) -> str:
        return "o" if len(self.numbers) <= _MOST_DOTS else ""

    def frame(self, axes: Axes) -> None:
        for batch in self.resets:
            axes.axvline(batch + 0.5, c=INK, lw=0.8, ls=":")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.set_xlim(0.4, self.numbers.max(initial=1) + 0.6)
        axes.set_xlabel("batch (a dotted line is a reset)" if self.resets else "batch")


def evidence(batches: Batches, pvalues: np.ndarray, alpha: float, axes: Axes) -> None:
    floor = max(alpha * _LEAST_DRAWN, 1e-300)
    drawn, alarms = pvalues.clip(floor), pvalues <= alpha
    stretches = np.searchsorted(batches.resets, batches.numbers)
    for stretch in np.unique(stretches):
        for own, colour in (stretches == stretch, MUTED), ((stretches == stretch) & alarms, ACCENT):
            axes.plot(batches.numbers[own], drawn[own], marker=batches.marker, ms=3.5, c=colour)
    axes.axhline(alpha, c=CAUTION, lw=1, ls="--")
    axes.text(1, alpha, " alarm", transform=axes.get_yaxis_transform(), va="center", c=CAUTION)
    beyond = pvalues < floor
    axes.plot(batches.numbers[beyond], drawn[beyond], "^", ms=5, c=ACCENT)
    axes.set_yscale("log")
    axes.set_ylim(1.5, min(drawn.min(initial=1), alpha / 3) / 3)
    axes.set_ylabel("p-value")
    batches.frame(axes)


def distances(
    batches: Batches,
    names: Sequence[str],
    values: np.ndarray,
    named: np.ndarray,
    tolerance: float | None,
    axes: Axes,
) -> None:
    """`values` and `named` are (batches, names)."""
    edges, largest = np.append(0, batches.numbers) + 0.5, np.nan_to_num(values).max(initial=0)
    top = float(np.clip(largest, *_FULL_COLOUR)) if tolerance is None else 3 * tolerance
    rows = np.arange(len(names) + 1) - 0.5
    mesh = axes.pcolormesh(edges, rows, values.T, cmap=_COLOURS, vmin=0, vmax=top)
    axes.hlines(rows, edges[0], edges[-1], color="w", lw=1.5)
    batch, row = np.nonzero(named)
    axes.hlines(row, edges[batch], edges[batch + 1], color=SAMPLES[4], lw=1.8)
    bar = axes.figure.colorbar(
        mesh, ax=axes, label="distance", shrink=0.8, extend="max" if largest > top else "neither"
    )
    if tolerance is not None:
        bar.ax.axhline(tolerance, c=INK, lw=1.2)
        bar.set_label("distance (the bar is the tolerance)")
    name_rows(axes, [label(name, 16) for name in names], least=3)
    axes.spines[:].set_visible(False)
    batches.frame(axes)


def quantity(
    batches: Batches, means: np.ndarray, deviations: np.ndarray, kind: str, axes: Axes
) -> None:
    """The arrays hold the reference's value, and then each batch's."""
    means, deviations = (np.where(abs(own) < _LARGEST, own, np.nan) for own in (means, deviations))
    low, high = means - deviations, means + deviations
    if np.isfinite(low[0]):
        axes.axhspan(low[0], high[0], color=SAMPLES[0], alpha=0.13, lw=0)
    if batches.marker:
        axes.vlines(batches.numbers, low[1:], high[1:], color=SAMPLES[1], alpha=0.45, lw=1.5)
    else:
        axes.fill_between(batches.numbers, low[1:], high[1:], color=SAMPLES[1], alpha=0.16, lw=0)
    _course(batches, means, axes)
    axes.set_ylabel("mean ± standard deviation")
    if kind != "number":
        time_ticks(axes.yaxis, kind, np.append(low, high))


def share(batches: Batches, shares: np.ndarray, axes: Axes) -> None:
    """As for `quantity`."""
    _course(batches, shares, axes)
    axes.set_ylim(0, 1.2 * np.nan_to_num(shares).max() or 1)
    in_percent(axes.yaxis)


def _course(batches: Batches, values: np.ndarray, axes: Axes) -> None:
    if np.isfinite(values[0]):
        axes.axhline(values[0], c=SAMPLES[0], lw=1.3)
    axes.plot(batches.numbers, values[1:], marker=batches.marker, ms=3.5, lw=1.2, c=SAMPLES[1])
    low, high = axes.get_ylim()
    axes.set_ylim(low, high + 0.12 * (high - low))  # room for the key
    keys = [Patch(color=colour) for colour in SAMPLES[:2]]
    axes.legend(
        keys, ["reference", "stream"], loc="upper left", ncols=2, handlelength=1, borderpad=0
    )
    batches.frame(axes)
