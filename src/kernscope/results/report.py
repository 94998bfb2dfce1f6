"""One self-contained HTML page for a result."""

from __future__ import annotations

import os
import re
from base64 import b64encode
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from kernscope._runtime.saving import require_replaceable, save
from kernscope.explain.table import render
from kernscope.results.findings.finding import Finding, Panel
from kernscope.results.summary import Summary

_REPORT = re.compile(rb'<!doctype html>.*<body>\s*<header class="\w+"><p>kernscope: ', re.DOTALL)
"""How every report begins, in every version."""


class Account(Protocol):
    """What a page says of how it was made."""

    @property
    def test(self) -> str: ...
    @property
    def seed(self) -> int: ...
    def paragraph(self) -> str: ...
    def sources(self) -> list[str]: ...


def require_report_path(path: str | os.PathLike[str]) -> None:
    """A report may replace an earlier report, and no other file."""
    require_replaceable(path, "a kernscope report", lambda start: bool(_REPORT.match(start)))


def write_report(
    path: str | os.PathLike[str],
    summary: Summary,
    findings: Sequence[Finding],
    significance: Finding,
    method: Account,
    reject: bool,
) -> None:
    try:
        shown = [p for each in findings for p in each.panels() if p.shown and not p.is_text]
        pictures, evidence, obstacle = _pictures(shown), _pictures(significance.panels()), ""
    except ImportError as error:
        pictures, evidence, obstacle = [], [], str(error)
    page = render(
        "report.html",
        summary=summary,
        reject=reject,
        pictures=pictures,
        evidence=evidence,
        obstacle=obstacle,
        exhibits=[exhibit for each in (*findings, significance) for exhibit in each.exhibits()],
        method=method,
        numpy=np.__version__,
    )
    save(path, page.encode())


def _pictures(panels: Sequence[Panel]) -> list[tuple[Panel, str]]:
    from kernscope.results.plots import canvas

    return [(panel, b64encode(canvas.picture(panel)).decode()) for panel in panels]
