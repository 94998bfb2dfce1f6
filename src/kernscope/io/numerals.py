"""A text file's cells as numbers, where the file leaves no doubt about its decimal mark.

1,234 may be a thousand or just over one. If neither its column nor any other shows which, the
column stays text, and the test tries both readings. Arrow applies the patterns of `spellings` to
whole columns, many times faster than Python could.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kernscope.io.arrow import to_numpy
from kernscope.io.file_table import BLANKS
from kernscope.io.spellings import GROUPED, THOUSANDS

Cells: TypeAlias = pa.ChunkedArray

_GLANCE = 32
"""How many cells are tried first, as a failing pass over a whole column is slow."""
_BLANK = f"^({'|'.join(map(re.escape, BLANKS))})$"
_NUMBER = {
    mark: rf"^[-+]?((\d+|{whole})([{mark}]\d*)?|[{mark}]\d+|[iI]nf(inity)?)([eE][-+]?\d+)?$"
    for mark, whole in GROUPED.items()
}
_CODE = re.compile(r"0[xX].*|\d{20,}")
"""Arrow would take 0x1F for a number, and round long identifiers until they were equal."""
_AMOUNT = re.compile(r"\D{0,5}\d[\d.,]*\D{0,12}")


def typed(columns: Sequence[Cells], usual_mark: str | None) -> list[np.ndarray]:
    """Each column as numbers or text. `usual_mark` is what the file's separator implies."""
    read = [_readings(cells) for cells in columns]
    shown = {mark for _, readings in read if len(readings) == 1 for mark in readings}
    if not shown and usual_mark and any(_has_bare_point(*column) for column in read):
        shown = {usual_mark}
    mark = shown.pop() if len(shown) == 1 else None
    return [_chosen(cells, readings, mark, usual_mark) for cells, readings in read]


def _is_ambiguous(readings: dict[str, Cells]) -> bool:
    point, comma = readings.get("."), readings.get(",")
    return not (point is None or comma is None or point is comma or point.equals(comma))


def _has_bare_point(cells: Cells, readings: dict[str, Cells]) -> bool:
    return _is_ambiguous(readings) and _cast(cells) is not None


def _readings(cells: Cells) -> tuple[Cells, dict[str, Cells]]:
    """The cells, with blanks as nulls, and their numbers under each decimal mark that fits."""
    if (plain := _cast(cells)) is None:
        cells = pc.utf8_trim_whitespace(cells)
        blank = pc.match_substring_regex(cells, _BLANK)
        cells = pc.if_else(blank, pa.nulls(len(cells), cells.type), cells)
        plain = _cast(cells)
    if plain is not None and pa.types.is_integer(plain.type):
        return cells, dict.fromkeys(THOUSANDS, plain)
    point = _with_mark(cells, ".") if plain is None else plain
    readings = {".": point, ",": _with_mark(cells, ",")}
    return cells, {mark: values for mark, values in readings.items() if values is not None}


def _cast(cells: Cells) -> Cells | None:
    first = _first(cells)
    if not any(map(_CODE.fullmatch, first)):
        for kind in (pa.int64(), pa.uint64(), pa.float64()):
            with suppress(ValueError):
                list(map(float if kind == pa.float64() else int, first))
                return cells.cast(kind)
    return None


def _first(cells: Cells) -> list[str]:
    return [cell for cell in cells[:_GLANCE].to_pylist() if cell is not None]


def _with_mark(cells: Cells, mark: str) -> Cells | None:
    if not all(re.match(_NUMBER[mark], cell) for cell in _first(cells)):
        return None
    if pc.all(pc.match_substring_regex(cells, _NUMBER[mark])).as_py() is False:
        return None
    for thousands in THOUSANDS[mark]:
        cells = pc.replace_substring(cells, thousands, "")
    return _cast(pc.replace_substring(cells, mark, "."))


def _chosen(
    cells: Cells, readings: dict[str, Cells], mark: str | None, usual_mark: str | None
) -> np.ndarray:
    if not readings:
        return to_numpy(cells if mark is None else _ungrouped(cells, mark))
    if not _is_ambiguous(readings):
        return to_numpy(next(iter(readings.values())))
    if mark is None and _has_bare_point(cells, readings):
        mark = usual_mark
    return to_numpy(cells if mark is None else readings[mark])


def _ungrouped(cells: Cells, mark: str) -> Cells:
    """Amounts such as $1,200 without the mark of thousands, which only the whole file explains."""
    first = _first(cells)
    if sum(bool(_AMOUNT.fullmatch(cell)) for cell in first) <= len(first) / 2:
        return cells
    grouped = rf"^([^\d.,]*[1-9]\d?\d?)[{THOUSANDS[mark][0]}](\d\d\d\D*)$"
    return pc.replace_substring_regex(cells, grouped, r"\1\2")
