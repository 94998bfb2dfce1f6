"""Distances with their intervals, beside the tolerance."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from kernscope.explain.tolerance import Tolerated
from kernscope.results.plots.style import ACCENT, CAUTION, INK, MUTED, label, name_rows

_COLOURS = {"beyond": ACCENT, "unknown": CAUTION, "within": MUTED}
_WIDEST = 5
"""In tolerances. What lies further out is written at the edge, and leaves room for the rest."""


def intervals(
    names: Sequence[str], rows: Sequence[Tolerated], tolerance: float, axes: Axes
) -> None:
    highs = np.nan_to_num([row.high for row in rows], posinf=_WIDEST * tolerance)
    edge = float(np.clip(1.05 * highs.max(), 1.3 * tolerance, _WIDEST * tolerance))
    for place, row in enumerate(rows):
        colour, is_far = _COLOURS[row.verdict], row.distance > edge
        axes.hlines(place, min(row.low, edge), min(row.high, edge), colour, linewidth=1.6)
        point = min(row.distance, edge), place
        axes.plot(*point, ">" if is_far else "o", c=colour, ms=5, clip_on=False)
        if is_far:
            text = f"{row.distance:.3g}"
            axes.annotate(text, point, (-6, 3), textcoords="offset points", ha="right", size=7.5)
    axes.axvline(tolerance, color=INK, linewidth=0.8, linestyle="--")
    axes.set(xlim=(0, edge), xlabel=f"distance and 95% interval; dashed: tolerance {tolerance:g}")
    name_rows(axes, [label(name, 24) for name in names])
