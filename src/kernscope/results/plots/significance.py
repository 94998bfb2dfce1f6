"""Panels on the strength of the evidence: against its null and by view."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from kernscope.explain.table import shown
from kernscope.results.plots.style import (
    ACCENT,
    FAINT,
    INK,
    MOST_BARS,
    MUTED,
    label,
    name_rows,
    score_bars,
)
from kernscope.results.view_row import ViewRow
from kernscope.statistics.ladder_views import AT_MEDIAN


class Observed(NamedTuple):
    name: str
    statistic: float
    threshold: float
    alpha: float


def threshold(observed: Observed, axes: Axes) -> None:
    values = [observed.statistic, observed.threshold]
    bars = axes.barh([0, 1], np.nan_to_num(values, posinf=0), 0.66, color=[ACCENT, FAINT])
    axes.bar_label(bars, [shown(value) for value in values], padding=3, size=8)
    name_rows(axes, ["observed", f"threshold at\nalpha = {observed.alpha:g}"])
    axes.set(xlabel=observed.name, xmargin=0.25)
    axes.locator_params(axis="x", nbins=5)


def null(observed: Observed, null: np.ndarray, axes: Axes) -> None:
    low, high = null.min(), null.max()
    width = high - low if high - low > 1e-9 * abs(high) else abs(high) or 1.0
    # A statistic far beyond the null would squeeze it into a line.
    mark = min(observed.statistic, high + width)
    edges = np.linspace(low - width / 80, low + width * 81 / 80, 42).tolist()
    axes.hist(null, edges, color=FAINT, label=f"{len(null):,} resamples")
    limit = f"threshold at alpha = {observed.alpha:g}: {shown(observed.threshold)}"
    axes.axvline(observed.threshold, ymax=0.68, color=INK, ls="--", lw=1, label=limit)
    found = f"observed: {shown(observed.statistic)}"
    if mark < observed.statistic:
        across = axes.get_xaxis_transform()
        axes.plot([mark - width / 5, mark], [0.1, 0.1], color=ACCENT, transform=across)
        axes.plot(mark, 0.1, ">", color=ACCENT, transform=across, label=f"{found}, off scale")
    else:
        axes.axvline(mark, ymax=0.68, color=ACCENT, lw=2, label=found)
    axes.set(yticks=[], ylim=(0, 1.5 * axes.get_ylim()[1]))
    axes.set_xlabel(observed.name)
    axes.locator_params(axis="x", nbins=6)
    axes.spines["left"].set_visible(False)
    axes.legend(loc="upper right")


def views(rows: Sequence[ViewRow], alpha: float, axes: Axes) -> None:
    """Where views are many, each kind is shown at its best scale."""
    best = {row.name: row for row in reversed(rows)}.values()
    rows = [row for row in rows if row in best or len(rows) <= MOST_BARS][:MOST_BARS]
    names = [", ".join(filter(None, [row.name, row.scale])) for row in rows]
    score_bars(names, rows, alpha, axes)


def rungs_among(rows: Sequence[ViewRow]) -> list[ViewRow]:
    """The views of one kernel at several bandwidths."""
    rungs = [row for row in rows if isinstance(row.bandwidth, int | float)]
    rungs = [row for row in rungs if row.name == rungs[0].name]
    return rungs if len({row.bandwidth for row in rungs}) > 1 else []


def ladder(rungs: list[ViewRow], alpha: float, axes: Axes) -> None:
    rungs = sorted(rungs, key=lambda row: row["bandwidth"])
    widths, scores = [row["bandwidth"] for row in rungs], [row.score for row in rungs]
    fills = [ACCENT if row.pvalue <= alpha else "white" for row in rungs]
    axes.plot(widths, scores, color=ACCENT, lw=1.2)
    axes.scatter(widths, scores, 26, fills, edgecolors=ACCENT, zorder=3)
    axes.axhline(0, color=FAINT, lw=0.8, zorder=0)
    for row in rungs:
        if row.scale.endswith(AT_MEDIAN):
            axes.axvline(row["bandwidth"], color=MUTED, ls=":", lw=1)
            across = axes.get_xaxis_transform()
            axes.text(row["bandwidth"], 1.02, "median", transform=across, ha="center", size=8)
    axes.set(xscale="log", ylabel="evidence", ymargin=0.15)
    axes.set_xlabel(f"{label(rungs[0].name)} bandwidth (filled where significant)")
    ticks = np.geomspace(widths[0], widths[-1], min(len(widths), 5)).tolist()
    axes.set_xticks(ticks, [shown(tick) for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
