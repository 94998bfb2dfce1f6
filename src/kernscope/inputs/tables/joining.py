"""One column from its pieces, with text read as the numbers, dates or times that it spells."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from kernscope.errors import InputError
from kernscope.inputs.tables import moments
from kernscope.inputs.tables.columns import (
    DAY,
    Column,
    Spelling,
    as_coded,
    as_tags,
    from_codes,
    has_fractions,
    label,
    spells_tags,
    stacked,
)
from kernscope.inputs.tables.parsing import POINTS, Reading, glance_at, read_cells
from kernscope.io.spellings import unit_apart

_MOSTLY = 0.8
"""The share of cells that makes a column what they are, so that strays do not decide."""
_FEW_CODES = 20
"""Up to this many whole numbers, written as text, are labels."""
_FEW_GRADES = 8
"""Up to this many whole numbers that repeat, among words such as "3+", are labels too."""
_MOST_UNITS = 4
"""With more kinds of ending than this, the cells are codes such as seats or addresses."""
_LONGEST_CELL = 48
"""No number, date or duration takes more characters."""
_NO_DAYS = np.array(["1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01"], "M8[D]").astype(int)
"""The days that spreadsheets, `strptime` and databases give to a bare time."""

_DATES = ("ISO 8601", *moments.DAYS)
_RULED_OUT = {
    "decimal-point": ["decimal-comma"],
    "decimal-comma": ["decimal-point"],
    "day-first": [day for day in moments.DAYS if day.startswith("%m")],
    "month-first": [day for day in moments.DAYS if day.startswith("%d") and "%m" in day],
}
_PLAIN_NUMBER = re.compile(r"[-+]?[0-9]{1,18}(\.[0-9]*)?")
_DATE_LIKE = re.compile(
    r"\d[-/.]\d+[-/.]\d|\d{4}-\d\d$|[a-z]{3}[- ]\d\d?, \d|[a-z]{3}[- ]\d\d", re.I
)


def joined(name: str, pieces: Sequence[Column], declared: str | None = None) -> Column:
    """One column from the samples' pieces, read as what it spells or as the type `declared`."""
    for piece in pieces:
        require_flat(name, piece)
    if declared in ("category", "subject", "text"):
        column = _as_labels(pieces)
        return replace(column, kind="prose" if declared == "text" else "category")
    texts = [piece for piece in pieces if piece.is_coded]
    if not texts and len({piece.kind for piece in pieces}) == 1:
        return _undated(stacked(pieces))
    typed = [piece for piece in pieces if not piece.is_coded and not piece.blank().all()]
    spelling = None
    if texts:
        if all(map(spells_tags, texts)) or any(piece.kind == "tags" for piece in texts):
            return stacked([as_tags(piece) for piece in pieces])
        found = None
        if declared or all(piece.kind == "text" for piece in texts):
            found = _guess(name, texts, typed, declared)
        if found is None:
            _require_labels(name, texts, typed, declared)
            return _as_labels(pieces)
        spelling, parts = found.spelling, iter(found.columns())
        pieces = [next(parts) if piece.is_coded else piece for piece in pieces]
    kinds = {piece.kind for piece in pieces if not np.isnan(piece.values).all()}
    if "date" in kinds and len(kinds) > 1:
        raise InputError(f"Column {name!r} holds dates in one sample and numbers in another.")
    return _undated(replace(stacked(pieces), spelling=spelling))


def read_as(name: str, text: Column, kind: str, spelling: Spelling | None) -> Column:
    """More rows of a column of this kind, in its known spelling or else in any that fits."""
    if spelling is not None:
        return Reading([text], spelling).columns()[0]
    readings = [Reading([text], option) for option in _options(kind, None)]
    best = max(readings, key=lambda reading: reading.rows)
    best.require_one_reading(name)
    return best.columns()[0]


def require_flat(name: str, column: Column) -> None:
    if column.kind == "nested":
        raise InputError(
            f"Column {name!r} holds nested values of differing sizes. Flatten it or leave it out."
        )


def _as_labels(pieces: Sequence[Column]) -> Column:
    """A piece that was read as numbers has lost its spelling, so beside one, "020" is 20."""
    coded = [as_coded(piece) for piece in pieces]
    if any(piece.kind == "number" and not piece.blank().all() for piece in pieces):
        coded = [
            from_codes(own.values, [*map(_as_its_number, own.levels)], own.kind == "category")
            for own in coded
        ]
    return stacked(coded)


def _as_its_number(level: str) -> str:
    if not _PLAIN_NUMBER.fullmatch(level):
        return level
    return label(float(level) if "." in level else int(level))


def _undated(column: Column) -> Column:
    if column.kind != "date":
        return column
    first, last = (end.reduce(column.values, initial=np.nan) // DAY for end in (np.fmin, np.fmax))
    if first == last and first in _NO_DAYS:
        return replace(column, kind="clock", values=column.values % DAY)
    return column


def _options(kind: str | None, declared: str | None) -> Iterator[Spelling]:
    """The spellings of a column of this kind, or of any."""
    out = _RULED_OUT.get(declared or "", ())
    for option in (
        Spelling("flag", ("flag",)),
        Spelling("number", POINTS),
        Spelling("clock", ("clock",)),
        Spelling("number", ("duration",)),
        Spelling("date", _DATES),
    ):
        if kind in (None, option.kind) or {kind, option.kind} == {"flag", "number"}:
            yield replace(option, readers=tuple(r for r in option.readers if r not in out))


def _guess(
    name: str, texts: Sequence[Column], typed: Sequence[Column], declared: str | None
) -> Reading | None:
    """The best reading of the `texts`, unless they are labels. `typed` pieces need no reading."""
    text = stacked(texts)
    levels = text.levels
    codes = 0 < len(levels) <= _FEW_CODES and all(map(str.isdecimal, levels))
    if codes and not (typed or declared or text.blank().any()):
        return None
    glance = [level for level in glance_at(levels) if len(level) <= _LONGEST_CELL]
    readings = [
        Reading(texts, option) for option in _options(None, declared) if _may_read(option, glance)
    ]
    if not readings and (not levels or any(piece.kind == "number" for piece in typed)):
        readings = [Reading(texts, Spelling("number", POINTS))]
    # "90 s" beside "2 min" is better read as durations than as numbers in two units.
    best = max(readings, key=lambda r: (r.rows, len(r.rows_by_unit) <= 1), default=None)
    if best is None or not (declared or _measures(best, typed)):
        return None
    best.require_one_reading(name, any_scale=not typed)
    return best


def _may_read(option: Spelling, glance: Sequence[str]) -> bool:
    if option.kind != "flag" and not any(map(str.isdigit, "".join(glance))):
        return False
    if option.kind == "date":
        glance = list(filter(_DATE_LIKE.search, glance))
    elif option.readers[0] in POINTS:
        glance = [unit_apart(cell)[0] for cell in glance]
    return any(not np.isnan(read_cells(glance, how)).all() for how in option.readers)


def _measures(reading: Reading, typed: Sequence[Column]) -> bool:
    """Whether these are measurements, perhaps among words, and not labels that hold digits."""
    merged, counts = reading.merged, reading.text.counts()
    known = np.concatenate([np.empty(0), *(piece.values for piece in typed)])
    values = np.concatenate([np.repeat(merged, counts), known])
    values = values[~np.isnan(values)]
    distinct, words = len(np.unique(values)), np.count_nonzero(np.isnan(merged) & (counts > 0))
    units = sorted(reading.rows_by_unit.values(), reverse=True)
    if sum(units[:_MOST_UNITS]) < _MOSTLY * sum(units):
        return False
    if not words and len(units) <= 1:
        return True
    varied = distinct > max(2, min(_FEW_GRADES, len(values) / 2)) or has_fractions(values)
    mostly = distinct > _FEW_CODES and reading.rows >= _MOSTLY * counts.sum()
    return bool(varied and (distinct > words or mostly or len(typed)))


def _require_labels(
    name: str, texts: Sequence[Column], typed: Sequence[Column], declared: str | None
) -> None:
    if declared not in (None, "time"):
        example = next(level for piece in texts for level in piece.levels)
        raise InputError(
            f"Column {name!r} cannot be read as {declared!r}: it holds text such as {example!r}."
        )
    if any(piece.kind == "date" for piece in typed):
        raise InputError(f"Column {name!r} holds dates in one sample and text in another.")
