"""Workbooks, whose cells calamine gives with the types and digits that they have."""

from typing import IO

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from kernscope.errors import InputError
from kernscope.io.file_table import BLANKS, Table, from_cells
from kernscope.io.layout import (
    HEAD_ROWS,
    TAIL_ROWS,
    arranged,
    footnotes,
    headless_names,
    table_start,
)

_LEAST_TABLE = 5, 2
"""Rows and columns. A smaller sheet beside a table holds notes, and is no rival to it."""
_EXACT_INTEGERS = 2**53


def read_workbook(name: object, file: IO[bytes], header: bool | None, sheet: str | None) -> Table:
    try:
        cells = _chosen(name, CalamineWorkbook.from_filelike(file), sheet).to_python()
    except CalamineError as error:
        raise InputError(f"{name} cannot be read: {error}.") from error
    filled = [i for i, row in enumerate(cells) if any(cell != "" for cell in row)]
    if not filled:
        raise InputError(f"{name} is empty.")
    head = [[str(_value(cell)) for cell in cells[i]] for i in filled[:HEAD_ROWS]]
    start, header = table_start(name, head, header)
    first, last = filled[start] + header, filled[-1] + 1
    last -= footnotes([list(map(str, row)) for row in cells[first:last][-TAIL_ROWS:]])
    names = head[start] if header else headless_names(len(head[start]))
    columns = [_column([row[j] for row in cells[first:last]]) for j in range(len(names))]
    return arranged(name, names, columns, ~np.isin(np.arange(first, last), filled))


def _chosen(name: object, book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    if wanted is not None:
        if wanted not in book.sheet_names:
            raise InputError(f"{name} has no sheet {wanted!r}. It has {book.sheet_names}.")
        return book.get_sheet_by_name(wanted, load_merged_cells=False)
    sheets = [
        book.get_sheet_by_name(about.name, load_merged_cells=False)
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    if not sheets:
        raise InputError(f"{name} shows no sheet. Choose one of {book.sheet_names} with sheet=.")
    longest = max(sheets, key=lambda sheet: sheet.height)
    rows, columns = _LEAST_TABLE
    rivals = [s.name for s in sheets if s is longest or (s.height >= rows and s.width >= columns)]
    if len(rivals) > 1:
        raise InputError(f"{name} has several tables: {rivals}. Choose one with sheet=.")
    return longest


def _value(cell: object) -> object:
    """A workbook keeps whole numbers as floats."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < _EXACT_INTEGERS:
        return int(cell)
    return cell


def _column(cells: list[object]) -> np.ndarray:
    return from_cells(
        [None if isinstance(c, str) and c.strip() in BLANKS else _value(c) for c in cells]
    )
