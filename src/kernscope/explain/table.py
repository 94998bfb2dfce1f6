"""Rows of an explanation, and text that stays text in a terminal or a page."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from html import escape
from typing import Any, ClassVar, TypeVar

SHOWN_ROWS = 20
NO_COLUMNS = "These data have no columns: only their own kernel can compare them."
NEAR_MISS = 0.5
"""Up to this p-value, a column that is not significant may still be behind a rejection."""


def printable(text: str) -> str:
    """Users' text with control characters spelled out, so that none reaches a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def labelled(name: str) -> str:
    """A column's name for a sentence, where a bare number would not read as one."""
    return f"column {name}" if name.isdigit() else name


def shown(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"
    return printable(str(value))


@dataclass(frozen=True)
class Row:
    headings: ClassVar[dict[str, str]] = {}
    """The fields that a table shows, and what it calls them."""

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def to_dict(self) -> dict[str, Any]:
        return {field.name: plain(getattr(self, field.name)) for field in fields(self)}


def plain(value: Any) -> Any:
    """The value in JSON's types; a kernel becomes its description."""
    if isinstance(value, Row):
        return value.to_dict()
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value if value is None or isinstance(value, str | int | float) else repr(value)


R = TypeVar("R", bound=Row)


class Table(Sequence[R]):
    """A sequence of rows that prints as a table. `pandas.DataFrame(table)` takes it too."""

    def __init__(self, rows: Iterable[R]) -> None:
        self._rows = tuple(rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        return Table(self._rows[index]) if isinstance(index, slice) else self._rows[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and self._rows == other._rows

    def to_dicts(self) -> list[dict[str, Any]]:
        return [row.to_dict() for row in self]

    def _cells(self, most: int) -> list[list[str]]:
        headings = self._rows[0].headings
        body = [[shown(row[name]) for name in headings] for row in self._rows[:most]]
        return [list(headings.values()), *body]

    def __repr__(self) -> str:
        if not self._rows:
            return "(no rows)"
        most = 2 * SHOWN_ROWS
        cells = self._cells(most)
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
        return "\n".join(lines + [f"... and {len(self) - most:,} more"] * (len(self) > most))

    def html(self, most: int = 2 * SHOWN_ROWS) -> str:
        if not self._rows:
            return ""
        more = f"<p>... and {len(self) - most:,} more</p>" * (len(self) > most)
        return html_table(self._cells(most)) + more

    def _repr_html_(self) -> str:
        return self.html()


def html_table(cells: Sequence[Sequence[str]]) -> str:
    """The first row holds the headings."""
    rows = [_html_row("th", cells[0]), *(_html_row("td", row) for row in cells[1:])]
    return f"<table>{''.join(rows)}</table>"


def _html_row(tag: str, cells: Sequence[str]) -> str:
    cells = [printable(cell) for cell in cells]
    inner = "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in cells)
    return f"<tr>{inner}</tr>"
