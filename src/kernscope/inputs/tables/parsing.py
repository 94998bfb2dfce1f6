"""What each cell of a column of text is worth, under each reader that suits the column."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from kernscope.errors import AmbiguousSpelling
from kernscope.inputs.tables import moments
from kernscope.inputs.tables.columns import Column, Spelling, stacked
from kernscope.io.spellings import is_bare, is_bound, is_currency, number, unit_apart

POINTS = ("decimal-point", "decimal-comma")
ORDERS = ("day-first", "month-first")

_GLANCE = 24
"""So many cells, spread over a column, show which readers are worth trying on all of it."""
_READERS: dict[str, Callable[[str], float]] = {
    "decimal-point": partial(number, point="."),
    "decimal-comma": partial(number, point=","),
    "duration": moments.duration,
    "clock": moments.clock,
    "flag": lambda text: ("false", "true").index(text.lower()),
    "ISO 8601": moments.iso_date,
    **{day: partial(moments.written_date, day=day) for day in moments.DAYS},
}


class Reading:
    """What each level of some pieces of text is worth under each reader that suits them."""

    def __init__(self, pieces: Sequence[Column], spelling: Spelling) -> None:
        self.text = text = stacked(pieces)
        self.pieces = np.split(text.values, np.cumsum([len(p.values) for p in pieces])[:-1])
        cells, self.units = text.levels, []
        if spelling.readers[0] in POINTS and not is_bare("".join(cells)):
            cells, self.units = map(list, zip(*map(unit_apart, cells), strict=True))
        self.values = _ranked(_values(cells, spelling.readers), text.values)
        """By reader, the best first: NaN for a level that it cannot read, and last for blanks."""
        self.merged = _merged(self.values)[:-1]
        counts = text.counts() * ~np.isnan(self.merged)
        self.rows = int(counts.sum())
        self.rows_by_unit: Counter[str] = Counter()
        for unit, count in zip(self.units, counts.tolist(), strict=False):
            if count:
                self.rows_by_unit[unit] += count
        readers = tuple(dict.fromkeys([*self.values, *spelling.readers]))
        unit = self._usual_unit() if spelling.unit is None else spelling.unit
        self.spelling = Spelling(spelling.kind, readers, unit)

    def columns(self) -> list[Column]:
        """Each piece prefers the reader that suits it best, as each may have its own source."""
        read = ~np.isnan(self.merged)
        words = np.where(read, "", np.array(self.text.levels, object))
        for code, unit in enumerate(self.units):
            if read[code] and unit not in ("", self.spelling.unit):
                words[code] = f"{unit} a bound" if is_bound(unit) else f"in {unit}"
        codes, marked = np.full(len(words) + 1, -1), np.flatnonzero(words != "")
        names, codes[marked] = np.unique(words[marked], return_inverse=True)
        return [
            Column(
                self.spelling.kind,
                _merged(_ranked(self.values, piece))[piece],
                words=Column("category", codes[piece], names.tolist()) if len(names) else None,
            )
            for piece in self.pieces
        ]

    def require_one_reading(self, name: str, any_scale: bool = False) -> None:
        """With `any_scale`, a column of numbers such as 9.868 is taken at its word: were they all
        thousands, only the unit would change.
        """
        best = _best(self.values, self.text.values)
        if any_scale and best == list(POINTS):
            point, comma = (self.values[how] for how in POINTS)
            if np.allclose(1000 * point, comma, atol=0, equal_nan=True):
                return
        for piece in self.pieces:
            first, *rivals = _best({how: self.values[how] for how in best}, piece)
            for rival in rivals:
                with np.errstate(invalid="ignore"):
                    differ = (np.abs(self.values[first] - self.values[rival]) > 0)[piece]
                if differ.any():
                    ways = POINTS if first in POINTS else ORDERS
                    cell = self.text.levels[piece[differ.argmax()]]
                    choices = " or ".join(f"types={{{name!r}: {way!r}}}" for way in ways)
                    message = f"Column {name!r} is ambiguous: {cell!r} can be read in two ways."
                    raise AmbiguousSpelling(f"{message} Pass {choices}.", name, ways)

    def _usual_unit(self) -> str:
        """The unit that bare numbers are taken to have: the commonest, or the only currency."""
        rows = {unit: count for unit, count in self.rows_by_unit.items() if not is_bound(unit)}
        if len(named := [unit for unit in rows if unit]) == 1 and is_currency(named[0]):
            return named[0]
        return max(sorted(rows, reverse=True), key=rows.__getitem__, default="")


def glance_at(cells: Sequence[str]) -> Sequence[str]:
    return cells[:: len(cells) // _GLANCE + 1]


def read_cells(cells: Sequence[str], how: str) -> np.ndarray:
    """Each cell's value, or NaN, and then NaN for the blank's code."""
    reader, values = _READERS[how], np.full(len(cells) + 1, np.nan)
    if how == "decimal-point" and is_bare("".join(cells)):
        with suppress(ValueError):
            return np.array([*map(float, cells), np.nan])
    for code, cell in enumerate(cells):
        try:
            values[code] = reader(cell)
        except (ValueError, OverflowError):
            continue
    return values


def _values(cells: Sequence[str], readers: Sequence[str]) -> dict[str, np.ndarray]:
    """The readings that matter: most readers are ruled out at a glance, which saves their time."""
    hits = {how: np.count_nonzero(~np.isnan(read_cells(glance_at(cells), how))) for how in readers}
    lead = max(readers, key=hits.__getitem__)
    values = read_cells(cells, lead)
    rest = glance_at([cells[code] for code in np.flatnonzero(np.isnan(values[:-1])).tolist()])
    return {
        how: values if how == lead else read_cells(cells, how)
        for how in readers
        if how == lead or 0 < hits[how] == hits[lead] or not np.isnan(read_cells(rest, how)).all()
    }


def _unread(values: np.ndarray, codes: np.ndarray) -> int:
    return int(np.count_nonzero(np.isnan(values)[codes]))


def _ranked(values: dict[str, np.ndarray], codes: np.ndarray) -> dict[str, np.ndarray]:
    return dict(sorted(values.items(), key=lambda reading: _unread(reading[1], codes)))


def _best(values: dict[str, np.ndarray], codes: np.ndarray) -> list[str]:
    unread = {how: _unread(read, codes) for how, read in values.items()}
    return [how for how in values if unread[how] == min(unread.values())]


def _merged(values: dict[str, np.ndarray]) -> np.ndarray:
    """Each level's value under the first reader that can read it."""
    merged, *others = values.values()
    for other in others:
        merged = np.where(np.isnan(merged), other, merged)
    return merged
