"""Delimited text, which DuckDB sniffs and parses, and spreadsheets, which fastexcel does."""

import csv
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from kernscope.errors import InputError
from kernscope.inputs.columns import BLANKS, from_array
from kernscope.inputs.spellings import is_number, number
from kernscope.io.database import database, literal, scan
from kernscope.io.layout import HEAD_ROWS, places, table_start, trimmed

Table = dict[str, np.ndarray]

_FILLER = ",;|\t \r\n"
_DECIMAL_COMMA = re.compile(r"[-+]?(0,\d+|[\d.]+,(\d{1,2}|\d{4,}))([eE][-+]?\d+)?")


def read_delimited(name: object, lines: Iterable[str], header: bool | None) -> Table:
    lines = (line for line in lines if line.strip(_FILLER))
    head = list(islice(lines, HEAD_ROWS))
    if not head:
        raise InputError(f"{name} is empty.")
    with tempfile.TemporaryDirectory() as folder, database(name) as connection:
        # A copy gives DuckDB plain UTF-8 from any source, starting at the table's first row.
        copy = Path(folder, "table.csv")
        delimiter = _delimiter(connection, copy, head)
        if delimiter == " ":
            head, lines, delimiter = [*map(_tabbed, head)], map(_tabbed, lines), "\t"
        try:
            rows = list(csv.reader(head, delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"{name} cannot be read as a table: {error}.") from error
        start, header = table_start(name, rows, header)
        with copy.open("w", encoding="utf-8") as file:
            file.writelines(chain(head[start:], lines))
        cells = [cell.strip() for row in rows[start + header :] for cell in row]
        comma = delimiter != "," and any(map(_DECIMAL_COMMA.fullmatch, cells))
        table = _parsed(name, connection, copy, delimiter, header, comma)
    if not header:
        table = dict(zip(places(len(table)), table.values(), strict=True))
    if comma:
        table = {column: _with_decimal_comma(values) for column, values in table.items()}
    return trimmed(name, table)


def read_spreadsheet(path: Path, header: bool | None, sheet: str | None) -> Table:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        chosen = sheet or max(book.sheet_names, key=lambda name: book.load_sheet(name).height)
        if sheet is None and sum(_is_table(book, name) for name in book.sheet_names) > 1:
            raise InputError(
                f"{path} has several tables: {book.sheet_names}. Choose one with sheet=."
            )
        with database(path) as connection:
            head = book.load_sheet(
                chosen, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string"
            )
            if not head.height:
                raise InputError(f"{path} is empty.")
            rows = [[cell or "" for cell in row] for row in connection.from_arrow(head).fetchall()]
            start, header = table_start(path, rows, header)
            names = [cell or f"column{j}" for j, cell in enumerate(rows[start])]
            body = book.load_sheet(
                chosen,
                header_row=None,
                column_names=names if header else places(len(names)),
                skip_rows=start + header,
                schema_sample_rows=None,
            )
            table = connection.from_arrow(body).fetchnumpy()
    except fastexcel.FastExcelError as error:
        raise InputError(f"{path} cannot be read: {str(error).splitlines()[0]}") from error
    empty = np.logical_and.reduce([np.ma.getmaskarray(values) for values in table.values()])
    return trimmed(path, {column: values[~empty] for column, values in table.items()})


def _is_table(book: Any, name: str) -> bool:
    sheet = book.load_sheet(name)
    return bool(sheet.width > 1 and sheet.height > 4)


def _delimiter(connection: Any, scratch: Path, head: list[str]) -> str:
    """Sniffed with and without the first rows: titles mislead, but so do decimal commas."""
    found = []
    for lines in (head, head[len(head) // 3 :]):
        scratch.write_text("".join(lines), "utf-8")
        sniffed = f"sniff_csv({literal(scratch)}, ignore_errors = true, comment = '')"
        found.append(connection.sql(f"SELECT Delimiter FROM {sniffed}").fetchall()[0][0])
    last = head[-3:]
    for delimiter in sorted(found, key=lambda candidate: candidate == ","):
        if any(delimiter in line for line in last):
            return delimiter
    spaced = len(last[-1].split()) > 1 and all(map(is_number, last[-1].split()))
    return " " if spaced else ","


def _tabbed(line: str) -> str:
    """Numbers aligned with spaces, as NumPy's savetxt writes them."""
    return "\t".join(line.lstrip("#").split()) + "\n"


def _parsed(
    name: object, connection: Any, path: Path, delimiter: str, header: bool, comma: bool
) -> Table:
    reader = scan(
        "read_csv",
        path,
        delim=delimiter,
        header=header,
        skip=0,
        comment="",
        quote='"',
        nullstr=[*BLANKS, *(f" {blank}" for blank in BLANKS)],
        decimal_separator="," if comma else ".",
        # Dates stay text, since DuckDB would guess silently between day and month.
        auto_type_candidates=["BIGINT", "DOUBLE", "VARCHAR"],
        sample_size=-1,
        store_rejects=True,
    )
    table = connection.sql(f"FROM {reader}").fetchnumpy()
    rejected = "SELECT csv_line, error_message FROM reject_errors ORDER BY line LIMIT 1"
    for row, cause in connection.sql(rejected).fetchall():
        raise InputError(f"{name} has a faulty row, {row.strip()[:80]!r}: {cause}.")
    return table


def _with_decimal_comma(values: np.ndarray) -> np.ndarray:
    """Other columns showed a decimal comma, which settles what 1.234 means in this one."""
    if values.dtype.kind == "O":
        column = from_array("", values)
        with suppress(ValueError):
            if any("." in level or "," in level for level in column.levels):
                numbers = [number(level, ",") for level in column.levels]
                return np.array([*numbers, np.nan])[column.values]
    return values
