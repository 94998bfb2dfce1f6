"""Panels on the strength of the evidence: against its null, by view and by pair."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.ticker import NullLocator

from kernscope.explain.pairs import PairRow
from kernscope.explain.table import shown
from kernscope.results.plots.style import (
    ACCENT,
    FAINT,
    INK,
    MOST_BARS,
    MUTED,
    Panel,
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


def significance_panels(
    observed: Observed, null: str, resampled: np.ndarray, views: Sequence[ViewRow]
) -> list[Panel]:
    if len(resampled):
        panels = [Panel("The statistic against its null", partial(_null, observed, resampled))]
    else:
        panels = [Panel(f"The statistic against its {null} null", partial(_threshold, observed))]
    if len(views) > 1:
        panels.append(Panel("Evidence by view and scale", partial(_views, views, observed.alpha)))
    return panels


def pair_panel(pairs: Sequence[PairRow], alpha: float) -> Panel:
    rows, title = pairs[:MOST_BARS], "Pairs of samples"
    if len(rows) < len(pairs):
        title += f": the first {len(rows)} of {len(pairs)}"
    names = [f"{label(row.first, 16)} / {label(row.second, 16)}" for row in rows]
    return Panel(title, partial(score_bars, names, rows, alpha))


def _threshold(observed: Observed, area: FigureBase) -> None:
    axes, values = area.subplots(), [observed.statistic, observed.threshold]
    bars = axes.barh([0, 1], np.nan_to_num(values, posinf=0), 0.66, color=[ACCENT, FAINT])
    axes.bar_label(bars, [shown(value) for value in values], padding=3, size=8)
    name_rows(axes, ["observed", f"threshold at\nalpha = {observed.alpha:g}"], least=4)
    axes.set(xlabel=observed.name, xmargin=0.25)
    axes.locator_params(axis="x", nbins=5)


def _null(observed: Observed, null: np.ndarray, area: FigureBase) -> None:
    axes, low, high = area.subplots(), null.min(), null.max()
    width = high - low if high - low > 1e-9 * abs(high) else abs(high) or 1.0
    # A statistic far beyond the null would squeeze it into a line.
    mark = min(observed.statistic, high + width)
    edges = np.linspace(low - width / 80, low + width * 81 / 80, 42).tolist()
    axes.hist(null, edges, color=FAINT, label=f"{len(null):,} resamples under the null")
    threshold = f"threshold at alpha = {observed.alpha:g}: {shown(observed.threshold)}"
    axes.axvline(observed.threshold, ymax=0.76, color=INK, ls="--", lw=1, label=threshold)
    found = f"observed: {shown(observed.statistic)}"
    if mark < observed.statistic:
        across = axes.get_xaxis_transform()
        axes.plot([mark - width / 5, mark], [0.1, 0.1], color=ACCENT, transform=across)
        axes.plot(mark, 0.1, ">", color=ACCENT, transform=across, label=f"{found}, off scale")
    else:
        axes.axvline(mark, ymax=0.76, color=ACCENT, lw=2, label=found)
    axes.set(yticks=[], ylim=(0, 1.35 * axes.get_ylim()[1]))
    axes.set_xlabel(observed.name)
    axes.locator_params(axis="x", nbins=6)
    axes.spines["left"].set_visible(False)
    axes.legend(loc="upper right")


def _views(views: Sequence[ViewRow], alpha: float, area: FigureBase) -> None:
    rungs = [row for row in views if isinstance(row.bandwidth, int | float)]
    rungs = [row for row in rungs if row.name == rungs[0].name]
    if len({row.bandwidth for row in rungs}) < 2:
        rungs = []
    rest = [row for row in views if row not in rungs]
    # Where kinds of view are many, each is shown at its best scale.
    best = list({row.name: row for row in reversed(rest)}.values())
    rest = [row for row in rest if row in best or len(rest) <= 8][:MOST_BARS]
    rest.sort(key=lambda row: -row.score)
    # The two plots keep their own margins, since only the bars have long labels.
    parts = [area, area]
    if rungs and rest:
        grid = area.add_gridspec(2, height_ratios=(1, 1.15))
        parts = [area.add_subfigure(cell) for cell in (grid[0], grid[1])]
    if rungs:
        _ladder(parts[0].subplots(), rungs, alpha)
    if rest:
        joint = ", " if rungs else "\n"
        words = (filter(None, [row.name, row.scale]) for row in rest)
        names = [joint.join(label(word, 26 if rungs else 40) for word in each) for each in words]
        score_bars(names, rest, alpha, parts[1])


def _ladder(axes: Axes, rungs: list[ViewRow], alpha: float) -> None:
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
