"""One self-contained HTML page for a result."""

from __future__ import annotations

import os
import re
from base64 import b64encode
from collections.abc import Callable
from typing import TYPE_CHECKING

from kernscope._runtime.saving import require_replaceable, save
from kernscope.explain.table import render

if TYPE_CHECKING:
    from kernscope.results.plots.style import Panel

_REPORT = re.compile(rb'<!doctype html>.*<body>\s*<header class="\w+"><p>kernscope: ', re.DOTALL)
"""How every report begins, in every version."""


def require_report_path(path: str | os.PathLike[str]) -> None:
    """A report may replace an earlier report, and no other file."""
    require_replaceable(path, "a kernscope report", lambda start: bool(_REPORT.match(start)))


def write_report(
    path: str | os.PathLike[str], test: str, panels: Callable[[], list[Panel]], **values: object
) -> None:
    """Each test has a template of its own, which adds its sections to report.html."""
    require_report_path(path)
    images, obstacle = [], ""
    try:
        from kernscope.results.plots.canvas import picture
    except ImportError as error:
        obstacle = str(error)
    else:
        images = [(panel.title, b64encode(picture(panel)).decode()) for panel in panels()]
    save(path, render(f"{test}.html", images=images, obstacle=obstacle, **values).encode())
