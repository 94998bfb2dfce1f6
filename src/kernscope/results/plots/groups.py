"""A dot for each group: how large its change is, against how sure."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from kernscope.explain.pairs import UNTESTABLE, PairRow
from kernscope.results.plots.style import ACCENT, FAINT, SAMPLES, dot_size, label

_MOST_EVIDENCE = 16
"""Smaller p-values are drawn at this power of ten, since their fitted tails say little."""
_MOST_NAMED, _APART = 6, (0.12, 0.06)
"""Names stay this share of the width or of the height apart."""


def effect_against_evidence(
    rows: Sequence[PairRow], by_rate: Sequence[PairRow], axes: Axes
) -> None:
    rows = [row for row in rows if row.change != UNTESTABLE and np.isfinite(row.effect)]
    discovered = {row.second for row in by_rate if row.reject}
    points = np.reshape([(row.effect, -np.log10(row.raw_pvalue)) for row in rows], (-1, 2))
    points[:, 1] = points[:, 1].clip(max=_MOST_EVIDENCE)
    kinds = np.array([2 if row.reject else int(row.second in discovered) for row in rows])
    words = "not significant", "at the false-discovery rate", "family-wise"
    for kind, colour in enumerate((FAINT, SAMPLES[0], ACCENT)):
        if len(own := points[kinds == kind]):
            title = f"{words[kind]} ({len(own):,})"
            axes.scatter(
                own[:, 0], own[:, 1], dot_size(len(rows)), colour, linewidths=0, label=title
            )
    axes.set(
        xlabel="effect (separation of held-out rows)", ylabel="evidence (-log10 of the raw p-value)"
    )
    if not rows:
        return
    axes.margins(0.08)
    axes.legend(loc="lower right", handletextpad=0)
    named: list[np.ndarray] = []
    for i in np.argsort(-points[:, 0] * kinds)[: np.count_nonzero(kinds)]:
        is_apart = all(
            (abs(points[i] - own) > _APART * np.ptp(points, axis=0)).any() for own in named
        )
        if is_apart and len(named) < _MOST_NAMED:
            named.append(points[i])
            text, place = label(rows[i].second, 14), (points[i, 0], points[i, 1])
            axes.annotate(text, place, (0, 4), textcoords="offset points", ha="center", size=7)
