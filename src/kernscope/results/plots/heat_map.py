"""The strength of every pair of variables."""

from collections.abc import Sequence
from itertools import combinations
from string import ascii_uppercase

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from kernscope.explain.dependence_map import DependentPair
from kernscope.results.plots.style import ACCENT, CAUTION, INK, label

MOST_VARIABLES = 20
"""More names could not be read."""
_COLOURS = LinearSegmentedColormap.from_list("strength", ["#f1f2f6", ACCENT])


def heat_map(
    names: Sequence[str],
    pairs: Sequence[DependentPair],
    linked: Sequence[DependentPair],
    sets: Sequence[Sequence[str]],
    axes: Axes,
) -> None:
    """The lower triangle, with the `linked` pairs dotted and each of the `sets` lettered."""
    count, size = len(names) - 1, 8 if len(names) < 13 else 6
    cells = {(names[a], names[b]): (b - 1, a) for a, b in combinations(range(len(names)), 2)}
    strengths = np.full((count, count), np.nan)
    for row in pairs:
        if cell := cells.get((row.first, row.second)):
            strengths[cell] = row.strength
    edges = np.arange(count + 1) - 0.5
    mesh = axes.pcolormesh(edges, edges, strengths, cmap=_COLOURS, vmin=0, vmax=1, ec="w", lw=0.5)
    for row in linked:
        if cell := cells.get((row.first, row.second)):
            axes.plot(*cell[::-1], "o", ms=size / 2, c="w" if row.strength > 0.6 else INK)
    letters: dict[tuple[int, int], str] = {}
    for letter, members in zip(ascii_uppercase, sets, strict=False):
        for cell in filter(None, map(cells.get, combinations(members, 2))):
            letters[cell] = letters.get(cell, "") + letter
    for (down, across), text in letters.items():
        axes.text(across, down, text, ha="center", va="center", size=size, c=CAUTION, weight="bold")
    labels = [label(name, 18) for name in names]
    axes.set_xticks(range(count), labels[:-1], rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(count), labels[1:])
    axes.set_ylim(count - 0.5, -0.5)
    axes.tick_params(length=0, labelsize=size)
    axes.spines[:].set_visible(False)
    axes.figure.colorbar(mesh, ax=axes, label="strength", shrink=0.8)
