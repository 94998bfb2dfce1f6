"""Text that spells numbers, flags or dates. What could be read two ways is refused."""

import datetime as dt
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from kernscope.errors import AmbiguousSpelling, InputError
from kernscope.inputs.columns import Column, as_coded, seconds, stacked

Reader = Callable[[str], float]

_MOSTLY = 0.8
_FEW_CODES = 20
_GLANCE = 24

_DRESSED = re.compile(r"([-+(]?)[$€£¥]? ?([-+]?[\d.,' ]*\d(?:[eE][-+]?\d+)?) ?[%$€£]?([-)]?)")
_UNIT = re.compile(r"[-+]?[\d.,]+( ?[^\d\s.,)-]{1,12})")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,' ]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.' ]\d{3})+(,\d*)?"),
}
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_DAYS = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y"),
    *("%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"),
)
_DATE_LIKE = re.compile(r"\d+[-/.:]\d+[-/.:]\d+|\d{4}-\d\d$|\d[- ]\w{3,9}[- ]\d\d|\w{3} \d+, \d{4}")


def number(text: str, point: str) -> float:
    """The number that `text` spells with this decimal mark; ValueError if there is none."""
    if point == "." and "_" not in text:
        try:
            return float(text)
        except ValueError:
            pass
    match = _DRESSED.fullmatch(unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-"))
    if match is None:
        raise ValueError(text)
    before, digits, after = match.groups()
    if _GROUPED[point].fullmatch(digits):
        digits = re.sub(rf"[^-+\d{point}]", "", digits)
    elif point == "," and "." in digits:
        raise ValueError(text)
    return float(digits.replace(point, ".")) * (-1 if before in ("-", "(") or after else 1)


def is_number(text: str) -> bool:
    for point in ".,":
        with suppress(ValueError):
            return number(text, point) is not None
    return False


def _iso(text: str) -> float:
    return seconds(dt.datetime.fromisoformat(text + "-01" if len(text) == 7 else text))


def _written(text: str, day: str) -> float:
    for clock in _CLOCKS:
        if clock.count(":") == text.count(":"):
            try:
                return seconds(dt.datetime.strptime(text, (day + clock).strip()))
            except ValueError:
                continue
    raise ValueError(text)


_NUMBERS = {
    "a decimal point": partial(number, point="."),
    "a decimal comma": partial(number, point=","),
}
_DATES: dict[str, Reader] = {"ISO 8601": _iso} | {d: partial(_written, day=d) for d in (*_DAYS, "")}


_RIVAL = {
    "decimal-point": "a decimal comma",
    "decimal-comma": "a decimal point",
    "day-first": "%m",
    "month-first": "%d",
}


def read_levels(levels: Sequence[str], reader: Reader) -> np.ndarray:
    """Each level's value, or NaN, and then NaN for the blank's code."""
    values = np.full(len(levels) + 1, np.nan)
    for code, level in enumerate(levels):
        try:
            values[code] = reader(level)
        except ValueError:
            continue
    return values


def spelled(name: str, column: Column, expected: bool = False, chosen: str = "") -> Column | None:
    """The numbers, flags or dates that nearly all of this text spells; the rest become blanks.

    Unless numbers are `expected`, a few whole numbers written as text stay labels.
    """
    levels = column.levels
    if len(levels) <= 6 and {level.lower() for level in levels} <= {"true", "false"}:
        flags = read_levels(levels, lambda level: level.lower() == "true")
        return Column("flag" if levels else "number", flags[column.values])
    if (found := _UNIT.fullmatch(levels[0])) and all(text.endswith(found[1]) for text in levels):
        levels = [text.removesuffix(found[1]) for text in levels]
        column = replace(column, levels=levels)
    codes = len(levels) <= _FEW_CODES and all(map(str.isdecimal, levels))
    if codes and not expected and not column.blank().any():
        return None
    glance = [level for level in levels[:: -(-len(levels) // _GLANCE)] if len(level) < 40]
    if not any(character.isdigit() for level in glance for character in level):
        return None
    # Dirty cells are excused only among measurements: "1", "2" and "3+" are labels.
    share = _MOSTLY if expected or len(levels) > _FEW_CODES else 1.0
    if (values := _best(name, column, _NUMBERS, glance, share, chosen)) is not None:
        return Column("number", values)
    if any(map(_DATE_LIKE.search, glance)):
        values = _best(name, column, _DATES, glance, share, chosen)
    return None if values is None else Column("date", values)


def _best(
    name: str,
    column: Column,
    readers: Mapping[str, Reader],
    glance: Sequence[str],
    share: float,
    chosen: str,
) -> np.ndarray | None:
    counts = column.counts()
    readings = {
        how: read_levels(column.levels, reader)
        for how, reader in readers.items()
        if (chosen not in _RIVAL or not how.startswith(_RIVAL[chosen]))
        and not np.isnan(read_levels(glance, reader)).all()
    }
    scores = {how: counts @ ~np.isnan(values[:-1]) for how, values in readings.items()}
    if not scores:
        return None
    first, *rivals = (how for how in scores if scores[how] == max(scores.values()))
    values = readings[first]
    for rival in rivals:
        if (differ := np.abs(values - readings[rival]) > 0).any() and scores[first] >= (
            share * counts.sum()
        ):
            ways = list(_RIVAL)[:2] if readers is _NUMBERS else list(_RIVAL)[2:]
            raise AmbiguousSpelling(
                f"Column {name!r} is ambiguous: {column.levels[differ.argmax()]!r} can be read in "
                f"two ways. Pass types={{{name!r}: {ways[0]!r}}} or {ways[1]!r}.",
                name,
                ways,
            )
    for how in sorted(scores, key=scores.__getitem__, reverse=True):
        # Samples from two sources may each have their own spelling.
        values = np.where(np.isnan(values), readings[how], values)
    return (
        values[column.values] if counts @ ~np.isnan(values[:-1]) >= share * counts.sum() else None
    )


def joined(name: str, pieces: Sequence[Column], declared: str | None = None) -> Column:
    """One column from the samples' pieces."""
    if declared in ("category", "subject", "text"):
        column = stacked([as_coded(piece) for piece in pieces])
        return replace(column, kind="prose" if declared == "text" else "category")
    filled = [piece for piece in pieces if not piece.is_coded and not piece.blank().all()]
    kinds = {piece.kind for piece in filled}
    if "date" in kinds and len(kinds) > 1:
        raise InputError(f"Column {name!r} holds dates in one sample and numbers in another.")
    coded = [piece for piece in pieces if piece.is_coded]
    if not coded:
        return stacked(pieces)
    text = stacked(coded)
    read = (
        spelled(name, text, bool(filled or declared), declared or "")
        if text.kind == "text" or declared
        else None
    )
    if read is None:
        if "date" in kinds:
            raise InputError(f"Column {name!r} holds dates in one sample and text in another.")
        return text if len(coded) == len(pieces) else stacked([as_coded(p) for p in pieces])
    cuts = np.cumsum([len(piece.values) for piece in coded])
    parts = iter(np.split(read.values, cuts[:-1]))
    pieces = [Column(read.kind, next(parts)) if piece.is_coded else piece for piece in pieces]
    return joined(name, pieces)
