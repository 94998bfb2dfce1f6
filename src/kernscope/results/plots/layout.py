"""A result's figure: the panels that apply to it, side by side or one to a picture."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from typing import Any

from matplotlib import get_backend
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from kernscope.results.excerpt import are_images, excerpt
from kernscope.results.independence import IndependenceResult
from kernscope.results.plots.columns import column_panels
from kernscope.results.plots.dependence import dependence_panels
from kernscope.results.plots.evidence import evidence_panels, pair_panels
from kernscope.results.plots.rows import row_panels, witness_panels
from kernscope.results.plots.style import Panel, label, styled
from kernscope.results.result import Result
from kernscope.results.samples import KSampleResult, TwoSampleResult


class _ShownOnce(Figure):
    def _repr_mimebundle_(self, **_: object) -> None:
        """A notebook shows a cell's value and then every open figure, so close this one."""
        if "inline" in get_backend():
            from matplotlib import pyplot

            pyplot.close(self)


def figure(result: Result) -> Figure:
    from matplotlib import pyplot

    panels = _panels(result)
    across = len(panels) if len(panels) <= 3 else 2
    down = -(-len(panels) // across)
    # A notebook's first figure turns interactive mode on, which leaving `styled` would undo.
    whole = pyplot.figure(FigureClass=_ShownOnce, **_canvas(across, down + 0.13))
    with styled():
        # Long names must not push the verdict out of sight.
        names = tuple(name[:30] + "…" * (len(name) > 30) for name in result.names)
        headline = label(replace(result, names=names).headline(), 52 * across, lines=3)
        whole.suptitle(headline, x=0.015 / across, ha="left", size=12, linespacing=1.8)
        grid = whole.add_gridspec(down, across, wspace=0.04, hspace=0.04)
        for place, panel in enumerate(panels):
            panel.draw_on(whole.add_subfigure(grid[place]))
    return whole


def pictures(result: Result) -> Iterator[tuple[str, bytes]]:
    """Each panel's title and PNG. pyplot never sees these figures, so none stays open."""
    for panel in _panels(result):
        with styled(), BytesIO() as file:
            alone = Figure(**_canvas(1, 1))
            panel.draw_on(alone)
            alone.savefig(file, format="png", dpi=170, metadata={"Software": None})
            picture = file.getvalue()
        yield panel.title, picture


def _canvas(across: float, down: float) -> dict[str, Any]:
    layout = ConstrainedLayoutEngine(h_pad=0.06, w_pad=0.08)
    return {"figsize": (5.4 * across, 3.9 * down), "facecolor": "white", "layout": layout}


def _panels(result: Result) -> list[Panel]:
    panels = evidence_panels(result)
    if isinstance(result, IndependenceResult):
        panels += dependence_panels(result)
    elif isinstance(result, KSampleResult):
        panels += pair_panels(result)
        if result.has_columns and isinstance(result, TwoSampleResult):
            columns = [] if are_images(excerpt(result)) else column_panels(result)
            panels += [*witness_panels(result), *columns, *row_panels(result)]
        elif result.has_columns:
            panels += column_panels(result)
    return panels
