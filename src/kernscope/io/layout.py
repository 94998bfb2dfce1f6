"""Where a table starts in a file that people wrote: titles, the header, totals, empty margins."""

import re
from collections.abc import Sequence

import numpy as np

from kernscope.errors import InputError
from kernscope.inputs.columns import BLANKS, from_array
from kernscope.inputs.spellings import is_number

Rows = Sequence[Sequence[str]]

HEAD_ROWS = 60

_TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)
_UNNAMED = re.compile(r"column\d+|__UNNAMED__\d+")


def table_start(name: object, head: Rows, header: bool | None) -> tuple[int, bool]:
    """How many of these first rows are titles, and whether the next one names the columns."""
    if header is False:
        return 0, False
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    width = max(filled)
    titles = next(
        i for i, count in enumerate(filled) if count == width or count > max(2, width / 2)
    )
    start = next((i for i in range(titles, -1, -1) if _is_header(head[i:])), None)
    if start is None:
        return 0, bool(header)
    if len(words := _words_above_numbers(head[start + 1 :])) > 1 and len(head) > start + 4:
        raise InputError(
            f"{name} has a second header row, with {words[0]!r} and {words[1]!r} above columns "
            "of numbers. Keep one header row."
        )
    return start, True


def places(count: int) -> list[str]:
    """The names of columns that have no header."""
    return [f"column{j}" for j in range(count)]


def trimmed(name: object, table: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The table without its empty, unnamed columns. A row of totals is no observation."""
    table = {
        column: values
        for column, values in table.items()
        if not (_UNNAMED.fullmatch(column) and from_array(column, values).blank().all())
    }
    for values in table.values():
        last = values[-1] if len(values) else None
        if isinstance(last, str) and _TOTAL.fullmatch(last.strip()) and (values == last).sum() == 1:
            raise InputError(f"{name} ends with a row of totals, marked {last!r}. Remove that row.")
    return table


def _cells(rows: Rows) -> list[tuple[str, list[str]]]:
    """Each cell of the first row that is not blank, and the cells below it that are not."""
    found = []
    for j, cell in enumerate(rows[0] if rows else ()):
        if cell.strip() not in BLANKS:
            below = (row[j].strip() for row in rows[1:] if j < len(row))
            found.append((cell.strip(), [other for other in below if other not in BLANKS]))
    return found


def _words_above_numbers(rows: Rows) -> list[str]:
    return [
        cell
        for cell, below in _cells(rows)
        if not is_number(cell) and sum(map(is_number, below)) > len(below) / 2
    ]


def _is_header(rows: Rows) -> bool:
    if _words_above_numbers(rows):
        return True
    cells = _cells(rows)
    if all(cell in below for cell, below in cells):
        return False
    numbers = [(cell, below) for cell, below in cells if is_number(cell)]
    if not numbers:
        return True
    # Columns may be named by number: years, or pandas' 0, 1, 2.
    if not all(cell.isdecimal() for cell, _ in numbers):
        return False
    names = [int(cell) for cell, _ in numbers]
    fractions = not any(other.lstrip("-").isdecimal() for other in numbers[0][1])
    counting = names == list(range(names[0], names[0] + len(names)))
    return counting and (len(names) > 2 or (names[0] == 0 and fractions))
