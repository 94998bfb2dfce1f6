"""Columns that say which row this is, or when it was written, and not what was measured.

Some rules look at each sample's rows in turn, and so at the labels. They fire only on patterns
that independent measurements almost never show, which is why they leave the level alone.
"""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from kernscope.inputs.columns import DAY, Column

Role = Literal["a row number", "an identifier", "a timestamp"]

_UNLIKELY = math.log(1e-5)
_LEAST_STEPS = 4

_COUNTER_NAME = re.compile(
    r"|index|idx|row|no|nr|unnamed \d+|level 0|index level \d+|row ?(num|id|names?)"
    r"|(row|line|record|sample|serial|case|order|invoice|ticket|account) (number|num|no|nr|index)"
)
_IDENTIFIER_NAME = re.compile(r"(.* )?(id|uuid|guid|identifier)|id .*")
_STAMP_NAME = re.compile(r"(.* )?(timestamp|time stamp|datetime)( .*)?|(created|updated)( at| on)?")
_TIME_NAME = re.compile(r"t|ts|ds|dt|time|date|day|week|month|period|epoch|unix time|time (s|ms)")


def role(name: str, column: Column, starts: Sequence[int]) -> Role | None:
    """What the pooled column is, if it is no measurement. `starts` bound the samples' rows."""
    words = _words(name)
    if column.is_coded:
        counts = column.counts()
        if _IDENTIFIER_NAME.fullmatch(words) or _COUNTER_NAME.fullmatch(words):
            return "an identifier" if _many(int(np.count_nonzero(counts)), counts.sum()) else None
        return "a timestamp" if _STAMP_NAME.fullmatch(words) and counts.any() else None
    if column.kind == "flag":
        return None
    if _is_stamp(words, column, starts):
        return "a timestamp"
    if column.kind == "date" or not _whole(column.values[:8]) or not _whole(column.values):
        return None
    if _counts_rows(column.values, starts):
        return "a row number"
    if _IDENTIFIER_NAME.fullmatch(words) or _COUNTER_NAME.fullmatch(words):
        values = column.values[~column.blank()]
        return "an identifier" if _many(len(np.unique(values)), len(values)) else None
    return None


def is_clock(name: str, column: Column, starts: Sequence[int]) -> bool:
    """Whether this is a column of times that every sample's rows follow."""
    if column.kind == "number" and not _is_stamp(_words(name), column, starts):
        return False
    return column.kind in ("number", "date") and all(map(in_order, _split(column.values, starts)))


def in_order(values: np.ndarray) -> bool:
    """Whether the values run one way, over enough steps for that to mean something."""
    steps = np.diff(values[values == values])
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(not (rises and falls) and rises + falls >= _LEAST_STEPS)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def _split(values: np.ndarray, starts: Sequence[int]) -> list[np.ndarray]:
    return [values[first:last] for first, last in pairwise(starts)]


def _many(distinct: int, rows: int) -> bool:
    """A store_id with five values over a thousand rows is a category."""
    return distinct > 32 or distinct > max(2, rows / 10)


def _whole(values: np.ndarray) -> bool:
    return not np.any((np.floor(values) < values) | np.isinf(values))


def _is_stamp(words: str, column: Column, starts: Sequence[int]) -> bool:
    if _STAMP_NAME.fullmatch(words):
        return True
    timely = bool(_TIME_NAME.fullmatch(words)) or words.endswith(" at")
    values = column.values
    if column.kind == "number":
        epoch = _is_unix_time(column)
        if not (timely or epoch):
            return False
        return (timely and epoch) or all(map(in_order, _split(values, starts)))
    if timely or all(map(in_order, _split(values, starts))):
        return True
    # Whole days in a local zone fall at one or two times of day in UTC.
    present = values[~column.blank()]
    return len(np.unique(present % DAY)) > 2 or _counts_rows(np.round(values / DAY), starts)


def _is_unix_time(column: Column) -> bool:
    """Whether these could be seconds to nanoseconds since 1970, spanning a minute or more."""
    low, high = (float(end.reduce(column.values)) + column.origin for end in (np.fmin, np.fmax))
    return any(9e8 < low / unit < high / unit - 60 < 2.5e9 for unit in (1, 1e3, 1e6, 1e9))


def _counts_rows(values: np.ndarray, starts: Sequence[int]) -> bool:
    """Whether whole numbers avoid repeating as only a counter does, pooled or in every sample."""
    samples = _split(values, starts)
    if all(len(sample) > _LEAST_STEPS and (np.diff(sample) == 1).all() for sample in samples):
        return True
    ordered = all(map(in_order, samples))
    return any(
        sum(_log_chance_distinct(run, ordered) for run in runs) < _UNLIKELY
        for runs in ([values], samples)
    )


def _log_chance_distinct(values: np.ndarray, ordered: bool) -> float:
    """The birthday bound on so many draws from their range being distinct; inf if they are not."""
    count = len(values)
    span = np.ptp(values) + 1 if count else 0
    # Out of order, only a nearly unbroken run counts: ranks and codes are often distinct too.
    if not 0 < count <= span <= (count * count if ordered else 1.1 * count):
        return math.inf
    if len(np.unique(values)) < count:
        return math.inf
    return float(np.log1p(-np.arange(count) / span).sum())
