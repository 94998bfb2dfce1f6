"""What all panels share: colours, type, bars, and labels that hold users' text safely."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, Protocol

import numpy as np
from matplotlib import font_manager, rc_context, rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from kernscope.explain.spelling import spelled
from kernscope.explain.table import printable

INK, MUTED, FAINT, ACCENT = "#1f2933", "#616e7c", "#c3cbd4", "#5b3f9e"
CAUTION = "#9a4a00"
SAMPLES = ("#1f6fb2", "#d9531e", "#1b9e77", "#cc79a7", "#e6ab02", "#52606d")
MOST_BARS = 12
_CLOCK_STEPS = (1, 5, 15, 60, 300, 900, 1800, 3600, 7200, 10800, 21600)

_BROAD_FONTS = (
    *("Noto Sans CJK JP", "WenQuanYi Zen Hei", "Hiragino Sans GB", "Arial Unicode MS"),
    *("Microsoft YaHei", "Malgun Gothic", "Nirmala UI"),
)
_STYLE: dict[Any, object] = {
    "font.size": 9,
    "figure.facecolor": "white",
    "axes.facecolor": "white",
    "axes.grid": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.formatter.limits": (-4, 7),
    "legend.frameon": False,
    **dict.fromkeys(("text.color", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), MUTED),
    **dict.fromkeys(("xtick.labelsize", "ytick.labelsize", "legend.fontsize"), 8),
}


class Scored(Protocol):
    @property
    def score(self) -> float: ...
    @property
    def pvalue(self) -> float: ...


def styled(own: bool = True) -> AbstractContextManager[None]:
    """Axes that are not our `own` keep their style, and get only what users' text needs."""
    installed = set(font_manager.get_font_names())
    fonts = [*rcParams["font.family"], *(name for name in _BROAD_FONTS if name in installed)]
    text: dict[Any, object] = {"font.family": fonts, "text.usetex": False, "text.parse_math": True}
    return rc_context(_STYLE | text if own else text)


def label(text: str, width: int = 28, lines: int = 1) -> str:
    """Users' text cut to fit, never read as mathematics, with what no font has spelled out."""
    fonts = (font_manager.FontProperties(family=[name]) for name in rcParams["font.family"])
    known = [_characters(font_manager.findfont(font)) for font in fonts]
    text = "".join(
        c if any(ord(c) in font for font in known) else c.encode("unicode_escape").decode()
        for c in printable(text[: width * lines + 1])
    )
    if lines > 1:
        text = textwrap.fill(text, width, max_lines=lines, placeholder=" …")
    elif len(text) > width:
        text = text[: width - 1] + "…"
    return text.replace("$", r"\$")


@cache
def _characters(font: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(font).get_charmap())


def key(axes: Axes, names: Sequence[str]) -> None:
    """Which colour is which sample."""
    # A legend skips a label that starts with an underscore.
    labels = [" " + label(name, 24 if len(names) < 3 else 16) for name in names]
    patches = [Patch(color=colour) for colour in SAMPLES[: len(names)]]
    axes.legend(patches, labels, loc="best", handlelength=1, fontsize=8)


def score_bars(names: Sequence[str], rows: Sequence[Scored], alpha: float, axes: Axes) -> None:
    """A bar for each row's score, coloured if its p-value is significant."""
    colours = [ACCENT if row.pvalue <= alpha else FAINT for row in rows]
    scores = [row.score for row in rows]
    bars = axes.barh(range(len(rows)), scores, 0.66, color=colours)
    for bar, row in zip(bars, rows, strict=True):
        end = (max(row.score, 0), bar.get_center()[1])
        note = f"p = {row.pvalue:.2g}"
        axes.annotate(note, end, (3, 0), textcoords="offset points", va="center", size=7.5)
    low, high = min(*scores, 0), max(*scores, 1)
    axes.set(xlim=(low, high + 0.45 * (high - low)), xlabel="evidence (null standard deviations)")
    name_rows(axes, [label(name, 24, 2) if len(names) < 8 else label(name, 30) for name in names])


def name_rows(axes: Axes, names: Sequence[str], least: int = 4) -> None:
    """Labels from the top down. Room for `least` rows keeps a lone bar slim."""
    spare = max(least - len(names), 0) / 2
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4 + spare, -0.6 - spare)
    axes.tick_params(axis="y", length=0)


def in_percent(axis: Axis, title: str = "share of rows") -> None:
    axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_label_text(title)


def dot_size(count: int) -> float:
    return float(np.clip(9000 / count, 7, 36))


def time_ticks(axis: Axis, kind: str, seconds: np.ndarray) -> None:
    """For a column of dates or of times of day."""
    if kind == "date":
        _date_ticks(axis, seconds)
        return
    low, high = span(seconds)
    step = next((step for step in _CLOCK_STEPS if 4 * step >= high - low), _CLOCK_STEPS[-1])
    ticks = step * np.arange(np.ceil(low / step), high // step + 1)
    axis.set_ticks(ticks, [spelled(kind, tick) for tick in ticks.tolist()])


def _date_ticks(axis: Axis, seconds: np.ndarray) -> None:
    """NumPy spells the ticks, since matplotlib fails near the usual stand-in, 9999-12-31."""
    ticks = np.linspace(*span(seconds), 7)[1::2].round()
    gap = ticks[1] - ticks[0]
    texts = np.datetime_as_string(ticks.astype("datetime64[s]")).tolist()
    if gap >= 86400:
        axis.set_ticks(ticks, [text[: -12 if gap > 9e6 else -9] for text in texts])
    else:
        axis.set_ticks(ticks[::2], [text.replace("T", "\n") for text in texts[::2]])


def within(axes: Axes, values: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    """Wild values moved to the edge and counted there, so that they neither vanish nor rule."""
    if wild := np.count_nonzero((values < limits[0]) | (values > limits[1])):
        height, note = 1 - 0.06 * len(axes.texts), f"{wild:,} beyond the edge"
        axes.text(1, height, note, transform=axes.transAxes, ha="right", va="top", size=7, c=MUTED)
    return np.clip(values, *limits)


def span(values: np.ndarray) -> tuple[float, float]:
    """Limits that hold all the values but the wild ones, and are never equal."""
    values = values[np.isfinite(values)]
    if not len(values):
        return -1.0, 1.0
    tail = 0.02 if len(values) >= 50 else 0.1
    low, high = np.quantile(values, [tail, 1 - tail], method="nearest")
    if high > low:
        values = values[abs(values - (low + high) / 2) <= 1.5 * (high - low)]
    low, high = float(values.min()), float(values.max())
    margin = 0.0 if high - low > 1e-12 * abs(high) else abs(high) / 10 or 1.0
    return low - margin, high + margin
