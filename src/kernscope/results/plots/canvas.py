"""Panels side by side under a verdict, alone on some axes, or one to a picture."""

from __future__ import annotations

from collections.abc import Sequence
from io import BytesIO
from typing import cast

from matplotlib import get_backend
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.transforms import ScaledTranslation

from kernscope.errors import InputError
from kernscope.results.findings.finding import Panel
from kernscope.results.plots.style import CAUTION, INK, MUTED, label, styled
from kernscope.results.summary import Summary

_PANEL, _LONE_PANEL, _SMALL_PANEL = (4.7, 3.6), (6.4, 4.0), (6.0, 2.4)
_PICTURE = 4.2, 3.1
"""In inches. A small picture has large type, and so is legible on a telephone."""
_MARGIN = 0.1
_LETTER, _LINE = 0.0082, 0.021
"""Inches to a letter and to a line, for each point of the type's size."""


class _ShownOnce(Figure):
    def _repr_mimebundle_(self, **_: object) -> None:
        """A notebook shows a cell's value and then every open figure, so close this one."""
        if "inline" in get_backend():
            from matplotlib import pyplot

            pyplot.close(self)


def figure(summary: Summary, panels: Sequence[Panel]) -> Figure:
    across = 2 if len(panels) == 4 else min(len(panels), 3)
    down = -(-len(panels) // across)
    width, height = _PANEL if across > 1 else _LONE_PANEL
    if panels[0].name == "null":
        width, height = _SMALL_PANEL
    whole = _new_figure()
    with styled():
        top = _write_verdict(whole, summary, width * across)
        whole.set_size_inches(width * across, height * down + top)
        below = height * down / (height * down + top)
        whole.set_layout_engine(_layout(below))
        grid = whole.add_gridspec(down, across, wspace=0.04, hspace=0.04)
        for place, panel in enumerate(panels):
            area = whole.add_subfigure(grid[place])
            title = label(panel.title, int(width * 12.5), lines=2)
            area.suptitle(title, x=0.02, ha="left", size=10, weight="bold")
            axes = area.subplots()
            axes.set_title(label(panel.caption, int(width * 11), lines=3), color=MUTED)
            panel.draw(axes)
    return whole


def _write_verdict(whole: Figure, summary: Summary, width: float) -> float:
    """Returns the inches that it takes. The panels speak for statements that have details."""
    paragraphs = [
        (summary.conclusion, 13, INK),
        (summary.pvalue, 9, MUTED),
        *((f"Caution: {note}", 9, CAUTION) for note in summary.cautions),
        *((statement.text, 9, INK) for statement in summary.statements if not statement.details),
    ]
    depth = _MARGIN
    for text, size, colour in paragraphs:
        text = label(text, int((width - 2 * _MARGIN) / _LETTER / size), lines=4)
        corner = whole.transFigure + ScaledTranslation(_MARGIN, -depth, whole.dpi_scale_trans)
        whole.text(0, 1, text, transform=corner, va="top", size=size, c=colour)
        depth += _LINE * size * (1 + 0.85 * text.count("\n"))
    return depth + _MARGIN / 2


def alone(panel: Panel, axes: Axes | None) -> Figure:
    is_own = axes is None
    if not (is_own or isinstance(axes, Axes)):
        raise InputError(f"ax= takes one matplotlib Axes, not {type(axes).__name__}.")
    whole = _new_figure() if axes is None else cast(Figure, axes.figure.figure)
    with styled(is_own):
        axes = axes or whole.subplots()
        lines = [label(panel.title, 50, lines=2), label(panel.caption, 50, lines=3)]
        axes.set_title("\n".join(filter(None, lines)), loc="left", size=10)
        panel.draw(axes)
    return whole


def picture(panel: Panel) -> bytes:
    """A PNG with no title, which the page gives as text. pyplot never sees its figure."""
    with styled(), BytesIO() as file:
        whole = Figure(_PICTURE, facecolor="white", layout=_layout())
        panel.draw(whole.subplots())
        whole.savefig(file, format="png", dpi=200, metadata={"Software": None})
        return file.getvalue()


def _new_figure() -> Figure:
    """Call it outside `styled`: a notebook's first figure turns interactive mode on, which
    leaving that would undo.
    """
    from matplotlib import pyplot

    return pyplot.figure(FigureClass=_ShownOnce, figsize=_PANEL, facecolor="w", layout=_layout())


def _layout(height: float = 1) -> ConstrainedLayoutEngine:
    return ConstrainedLayoutEngine(h_pad=0.06, w_pad=0.08, rect=(0, 0, 1, height))
