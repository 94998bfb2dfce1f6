"""One self-contained HTML page for a result."""

from __future__ import annotations

import os
import re
from base64 import b64encode
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from kernscope._runtime.saving import require_replaceable, save
from kernscope.explain.table import SHOWN_ROWS, Grid, R, Table, render

if TYPE_CHECKING:
    from kernscope.results.plots.style import Panel

ADJUSTED = "Each p-value allows for all the {} having been tested."
_REPORT = re.compile(rb'<!doctype html>.*<body>\s*<header class="\w+"><p>kernscope: ', re.DOTALL)
"""How every report begins, in every version."""


class Section(NamedTuple):
    title: str
    hint: str
    grids: Sequence[Grid]


def column_section(rows: Table[R], alpha: float) -> Section:
    count = sum(row["pvalue"] <= alpha for row in rows)
    hint = f"Significant: {count:,} of {len(rows):,}. {ADJUSTED.format('columns')}"
    return Section("Columns", hint, [rows.grid(min(max(count, 5), SHOWN_ROWS))])


def require_report_path(path: str | os.PathLike[str]) -> None:
    """A report may replace an earlier report, and no other file."""
    require_replaceable(path, "a kernscope report", lambda start: bool(_REPORT.match(start)))


def write_report(
    path: str | os.PathLike[str], panels: Callable[[], list[Panel]], **values: object
) -> None:
    """`values` are those that templates/report.html names."""
    images, obstacle = [], ""
    try:
        from kernscope.results.plots.canvas import picture
    except ImportError as error:
        obstacle = str(error)
    else:
        images = [(panel.title, b64encode(picture(panel)).decode()) for panel in panels()]
    save(path, render("report.html", images=images, obstacle=obstacle, **values).encode())
