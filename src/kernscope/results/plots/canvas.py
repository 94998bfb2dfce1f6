"""Panels side by side in a figure, or one to a picture."""

from __future__ import annotations

from collections.abc import Sequence
from io import BytesIO

from matplotlib import get_backend
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from kernscope.results.plots.style import Panel, label, styled

_WIDTH, _HEIGHT = 5.4, 3.9


class _ShownOnce(Figure):
    def _repr_mimebundle_(self, **_: object) -> None:
        """A notebook shows a cell's value and then every open figure, so close this one."""
        if "inline" in get_backend():
            from matplotlib import pyplot

            pyplot.close(self)


def figure(headline: str, panels: Sequence[Panel]) -> Figure:
    from matplotlib import pyplot

    across = len(panels) if len(panels) <= 3 else 2
    down = -(-len(panels) // across)
    size = _WIDTH * across, _HEIGHT * (down + 0.13)
    # A notebook's first figure turns interactive mode on, which leaving `styled` would undo.
    whole = pyplot.figure(FigureClass=_ShownOnce, figsize=size, facecolor="white", layout=_layout())
    with styled():
        headline = label(headline, 52 * across, lines=3)
        whole.suptitle(headline, x=0.015 / across, ha="left", size=12, linespacing=1.8)
        grid = whole.add_gridspec(down, across, wspace=0.04, hspace=0.04)
        for place, panel in enumerate(panels):
            panel.draw_on(whole.add_subfigure(grid[place]))
    return whole


def picture(panel: Panel) -> bytes:
    """A PNG. pyplot never sees its figure, so none stays open."""
    with styled(), BytesIO() as file:
        alone = Figure((_WIDTH, _HEIGHT), facecolor="white", layout=_layout())
        panel.draw_on(alone)
        alone.savefig(file, format="png", dpi=170, metadata={"Software": None})
        return file.getvalue()


def _layout() -> ConstrainedLayoutEngine:
    return ConstrainedLayoutEngine(h_pad=0.06, w_pad=0.08)
