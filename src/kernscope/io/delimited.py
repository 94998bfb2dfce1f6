"""Delimited text, which pyarrow parses once the separator and the first row are known."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from kernscope.errors import InputError
from kernscope.io.arrow import may_use_threads, to_numpy
from kernscope.io.file_table import Table
from kernscope.io.layout import (
    HEAD_ROWS,
    TAIL_ROWS,
    arranged,
    footnotes,
    headless_names,
    table_start,
)
from kernscope.io.numerals import typed
from kernscope.io.spellings import is_numeral

_DELIMITERS = "\t;|,"
"""The comma is last, so that it loses a tie: it may be the decimal mark."""
_FILLER = _DELIMITERS + " \n"
_LINE = re.compile(r".*\n|.+")
_DECIMAL_COMMA = re.compile(r"[-+]?[\d.]+(,\d+)?([eE][-+]?\d+)?\s*")
_LEAST_ALIKE, _LEAST_ALIKE_BY_SPACES = 1 / 3, 1 / 2
"""The share of rows that a separator must cut alike: titles and notes may outnumber a short table's
rows, but any sentence has spaces."""
_LEAST_BLOCK, _LARGEST_BLOCK = 2**22, 2**30
_ROWS_IN_BLOCK = 1000
"""A row must fit in one of Arrow's blocks, and each block costs an array for every column."""


def read_delimited(name: object, text: str, header: bool | None) -> Table:
    text = _unpadded(text)
    usual_limit = csv.field_size_limit(_LARGEST_BLOCK)  # A cell may hold a whole document.
    try:
        delimiter = _delimiter(text)
        if delimiter == " " or _spaces_before_quotes(text, delimiter):
            text, separator = _respelt(text, delimiter), "\t"
        else:
            separator = delimiter
        head = list(islice(_records(text, separator), HEAD_ROWS))
    except csv.Error as error:
        raise InputError(f"{name} cannot be read as a table: {error}.") from error
    finally:
        csv.field_size_limit(usual_limit)
    if not head:
        raise InputError(f"{name} is empty.")
    rows = _with_name_for_row_names([cells for cells, _, _ in head], header)
    start, header = table_start(name, rows, header)
    names = _fitted(rows[start], rows[start + 1 :]) if header else headless_names(len(rows[start]))
    _, first, last = head[start]
    body = pa.py_buffer(text.encode())[len(text[: last if header else first].encode()) :]
    ends_in_quotes = text.endswith('"\n')
    del text
    block = max(_LEAST_BLOCK, _ROWS_IN_BLOCK * max(end - begin for _, begin, end in head))
    cells = _cells(name, body, len(names), separator, min(block, _LARGEST_BLOCK))
    if not ends_in_quotes:
        _refuse_open_quote(name, cells[-1])
    if header and len(names) > 1:
        cells = _without_header_rows(cells, names)
    tail = zip(*(column[-TAIL_ROWS:].to_pylist() for column in cells), strict=True)
    if count := footnotes(list(tail)):
        cells = [column[:-count] for column in cells]
    # Where the comma separates cells, a bare 1.234 is as programs write it.
    columns = typed(cells, "." if delimiter in ", " else None)
    return arranged(name, names, columns, _empty_rows(cells))


def _unpadded(text: str) -> str:
    """The text without the lines of bare separators that spreadsheets leave at its end."""
    end = text.find("\n", len(text.rstrip(_FILLER)))
    return text + "\n" if end < 0 else text[: end + 1]


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in _LINE.finditer(text))


def _records(text: str, delimiter: str) -> Iterator[tuple[list[str], int, int]]:
    """The cells of each row that has any, and where in the text it begins and ends."""
    begin = end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for line in _lines(text):
            end += len(line)
            yield line.lstrip("#").strip() if delimiter == " " else line

    for cells in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
        if any(map(str.strip, cells)):
            yield cells, begin, end
        begin = end


def _head(text: str, delimiter: str) -> list[list[str]]:
    return [cells for cells, _, _ in islice(_records(text, delimiter), HEAD_ROWS)]


def _delimiter(text: str) -> str:
    """The one that cuts the most rows into equally many cells."""
    lines = list(islice(filter(str.strip, _lines(text)), HEAD_ROWS))
    if len(lines) > 2 and "," not in lines[0] and all(map(_DECIMAL_COMMA.fullmatch, lines[1:])):
        return ";" if any("," in line for line in lines) else ","
    marks = [mark for mark in _DELIMITERS if mark in text[:_LEAST_BLOCK]]
    shares = {mark: _share_alike(_head(text, mark)) for mark in marks}
    if shares and max(shares.values()) >= _LEAST_ALIKE:
        return max(shares, key=shares.__getitem__)
    rows = _head(text, " ")
    if _share_alike(rows) > _LEAST_ALIKE_BY_SPACES:
        numbers = [is_numeral(cell) for cell in rows[-1]]
        named = len(rows[0]) == len(numbers) > 2 and any(numbers)
        if all(numbers) or named or lines[0].startswith('"'):
            return " "
    return ","


def _share_alike(rows: Sequence[Sequence[str]]) -> float:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values()) / len(rows) if widths else 0


def _spaces_before_quotes(text: str, delimiter: str) -> bool:
    return any(f'{delimiter} "' in line for line in islice(_lines(text), HEAD_ROWS))


def _respelt(text: str, delimiter: str) -> str:
    """Cells that spaces align, as NumPy and R write them, with tabs that Arrow can parse."""
    tabbed = io.StringIO()
    rows = (cells for cells, _, _ in _records(text, delimiter))
    csv.writer(tabbed, delimiter="\t", lineterminator="\n").writerows(rows)
    return tabbed.getvalue()


def _with_name_for_row_names(rows: list[list[str]], header: bool | None) -> list[list[str]]:
    """R leaves its column of row names, which are all different, out of the header."""
    first, *below = rows
    short = {len(row) for row in below} == {len(first) + 1} and any(row[-1] for row in below)
    if header is False or not short or len({row[0] for row in below}) < len(below):
        return rows
    above_header = not any(map(is_numeral, below[0])) and any(map(is_numeral, below[-1]))
    counted = all(row[0].isdecimal() for row in below) and (len(first) > 1 or below[0][0] == "1")
    named = counted or (len(first) > 1 and not any(is_numeral(row[0]) for row in below))
    return [["", *first], *below] if named and not above_header else rows


def _fitted(names: list[str], below: Sequence[Sequence[str]]) -> list[str]:
    """A separator at the end of the header alone, or of every row but it, adds no column."""
    if len(widths := set(map(len, below))) != 1:
        return names
    width = widths.pop()
    spare = [*names[width:], *(cell for row in below for cell in row[len(names) :])]
    return names if any(map(str.strip, spare)) else [*names, *[""] * width][:width]


def _cells(
    name: object, body: pa.Buffer, width: int, delimiter: str, block: int
) -> list[pa.ChunkedArray]:
    """Every column as text: Arrow would guess at dates, and knows no mark of thousands."""
    names = headless_names(width)
    if not len(body):
        return [pa.chunked_array([], pa.string())] * width
    faulty: list[arrow_csv.InvalidRow] = []

    def judged(row: arrow_csv.InvalidRow) -> str:
        if not row.text.strip(_FILLER):
            return "skip"
        faulty.append(row)
        return "error"

    try:
        return arrow_csv.read_csv(
            pa.BufferReader(body),
            arrow_csv.ReadOptions(
                use_threads=may_use_threads(), block_size=block, column_names=names
            ),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=width > 1,  # A lone column's blank is an empty line.
                invalid_row_handler=judged,
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        ).columns
    except pa.ArrowInvalid as error:
        if not faulty:
            raise
        raise InputError(
            f"{name} has a faulty row, {faulty[0].text.strip()[:80]!r}: its cells number "
            f"{faulty[0].actual_columns}, not {width}."
        ) from error


def _refuse_open_quote(name: object, last_column: pa.ChunkedArray) -> None:
    """Arrow lets such a cell swallow the rest of the file."""
    for cell in last_column[-1:].to_pylist():
        if cell and cell.endswith("\n"):
            raise InputError(f"{name} has a quote that is never closed, before {cell[:40]!r}.")


def _without_header_rows(
    columns: list[pa.ChunkedArray], names: Sequence[str]
) -> list[pa.ChunkedArray]:
    """Files that were joined end to end repeat their header."""
    repeats = None
    for cells, title in zip(columns, names, strict=True):
        if title:
            alike = pc.match_substring_regex(cells, f"^ *{re.escape(title)}$")
            repeats = alike if repeats is None else pc.and_(repeats, alike)
            if not pc.any(repeats).as_py():
                return columns
    if repeats is None:
        return columns
    kept = pc.or_kleene(pc.is_null(repeats), pc.invert(repeats))
    return [cells.filter(kept) for cells in columns]


def _empty_rows(columns: Sequence[pa.ChunkedArray]) -> np.ndarray:
    empty = np.ones(len(columns[0]), bool)
    for cells in columns:
        empty &= to_numpy(pc.is_null(cells))
        if not empty.any():
            break
    return empty
