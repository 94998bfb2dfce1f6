"""Telling a column that says when each row was written from a measured date or duration."""

import re
from collections.abc import Sequence

import numpy as np

from kernscope.inputs.tables.columns import DAY, Column, has_fractions

LEAST_STEPS = 4
"""Fewer steps than this often run one way, or are equal, by chance."""

_STAMP_NAME = re.compile(r"(.* )?(timestamp|time stamp|datetime)( (utc|local|s|ms|us|ns))?")
_CALENDAR_NAME = re.compile(r"date|day|week|month|quarter|year|period")
_TIME_NAME = re.compile(
    r"t|ts|ds|dt|time|date|day|week|month|period|epoch|unix time|time (s|ms|utc)"
    r"|created|updated|modified|.* at"
)
_EVENT_NAME = re.compile(
    r"\b(order|sale|purchase|transaction|txn|invoice|payment|ship|visit|event|report|record|log"
    r"|batch|load|run|snapshot|extract|export|ingest|partition|create|update|as ?of)(s|p?e?d)?\b"
)
_TIME_WORD = re.compile(r"time|stamp|epoch|unix|\b(ts|when|utc)\b")
_LIFE_NAME = re.compile(
    r"birth|\b(born|dob|bday|hired?|hiring|founded|built|manufactured?|graduat\w+|married)\b"
)
_STAMP_TEXT = re.compile(r"\d:\d\d|(19|20)\d\d")

_LONGEST_BATCH = 731 * DAY
"""Dates of birth, hiring or building spread over many years; a batch of rows seldom does."""
_NEARLY_ALL, _EQUAL_STEPS = 0.9, 1e-3
"""A grid may have a few gaps, and steps that rounding has made slightly unequal."""
_STRAYS = 0.05
"""The share of dates at either end that do not count towards a sample's stretch of time."""
_ON_THE_BEAT, _OFF_BEAT = 0.75, 0.11
"""Four steps in five between working days are one day, and months differ by up to 3 days in 28."""
_PACES = 2
"""Logs of one source run at less than this many times one another's pace."""
_UNIX_SECONDS, _UNIX_SPAN, _PACKED_YEARS = (9e8, 2.5e9), 60, (1970, 2100)
"""The years 1998 to 2049, over a minute at least; and those that dates such as 20240131 have."""
_MOST_OVERLAP = 0.6
"""Of the shortest sample's dates. Two draws from one stretch of time overlap far more."""
_UNEVEN = 1.63
"""Over the root of their number, how far times of random arrivals stray from even ones in 1% of
cases (Kolmogorov's bound), as a share of their span."""
_LEAST_UNEVEN = 0.1
"""What a long log is allowed for nights and weekends. A sorted bell curve strays about 0.2."""


def is_time(words: str, column: Column, samples: Sequence[np.ndarray], open_ended: bool) -> bool:
    """Whether this is the rows' time. `samples` hold each sample's values, without blanks.

    The rows of an `open_ended` table will be compared with later ones.
    """
    if _LIFE_NAME.search(words) or not all(map(len, samples)):
        return False
    stamp = bool(_STAMP_NAME.fullmatch(words))
    timely = stamp or bool(_TIME_NAME.fullmatch(words))
    event = bool(_EVENT_NAME.search(words))
    calendar = _CALENDAR_NAME.fullmatch(words.rpartition(" ")[2] if event else words)
    if calendar and all(s[0] % 1 == 0 and not np.ptp(s) for s in samples) and column.kind != "date":
        return len(samples) > 1 or open_ended
    if column.is_coded:
        if calendar and calendar[0] in ("month", "quarter") and len(samples) > 1:
            held = np.concatenate([np.unique(sample) for sample in samples])
            return len(held) == len(np.unique(held))
        return stamp and all(map(_STAMP_TEXT.search, column.levels))
    if column.kind == "date":
        return timely or event or _are_log_dates(samples, open_ended)
    dated = timely or not {"date", "dt"}.isdisjoint(words.split())
    if unit := _unix_unit(column):
        # Large amounts lie in this range too, and are often sorted.
        steady = (np.ptp(s) <= _LONGEST_BATCH * unit and is_even(s) for s in samples)
        if dated or (all(map(in_order, samples)) and (_TIME_WORD.search(words) or all(steady))):
            return True
    if all(map(_are_packed_dates, samples)):
        return dated or event or _are_log_dates(list(map(_unpacked, samples)), open_ended)
    if stamp and all(map(in_order, samples)):
        return True
    return timely and (all(map(_are_on_a_grid, samples)) or _are_arrivals(samples))


def in_order(values: np.ndarray) -> bool:
    """Whether the values run one way, over enough steps for that to mean something."""
    steps = np.diff(values[np.isfinite(values)])
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(not (rises and falls) and rises + falls >= LEAST_STEPS)


def is_even(values: np.ndarray) -> bool:
    """Whether two or more distinct values are spread evenly over their range."""
    ordered = np.sort(values)
    elapsed = (ordered - ordered[0]) / (ordered[-1] - ordered[0])
    strayed = np.abs(elapsed - np.linspace(0, 1, len(values))).max()
    steps = np.count_nonzero(np.diff(ordered))
    return bool(strayed <= max(_LEAST_UNEVEN, _UNEVEN / len(values) ** 0.5) + 1 / (steps + 1))


def _are_log_dates(samples: Sequence[np.ndarray], open_ended: bool) -> bool:
    """Over many years order is not enough, as a table may be sorted by any of its dates."""
    if all(map(in_order, samples)) and (len(samples) == 1 or any(map(_is_log_like, samples))):
        return True
    # Whole days in a local zone fall at one or two times of day in UTC.
    hours = np.unique(np.concatenate(samples) % DAY)
    return len(hours) > 2 or _are_batch_dates(samples, open_ended)


def _is_log_like(dates: np.ndarray) -> bool:
    """Whether the dates cover a short stretch, or come daily, monthly or at any other beat."""
    steps = np.diff(np.unique(dates))
    regular = np.isclose(steps, np.median(steps), rtol=_OFF_BEAT, atol=0)
    return bool(steps.sum() <= _LONGEST_BATCH or regular.mean() >= _ON_THE_BEAT)


def _are_batch_dates(samples: Sequence[np.ndarray], open_ended: bool) -> bool:
    """Whether some sample covers a short stretch of time, much of which another lacks."""
    first, last = np.transpose([np.quantile(sample, [_STRAYS, 1 - _STRAYS]) for sample in samples])
    shortest = (last - first).min()
    if shortest > _LONGEST_BATCH:
        return False
    return open_ended or bool(
        len(samples) > 1 and last.min() - first.max() <= _MOST_OVERLAP * shortest
    )


def _are_on_a_grid(values: np.ndarray) -> bool:
    """Whether nearly all the steps are equal, and hold equally many rows, in whatever order."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= LEAST_STEPS:
        return False
    steps = np.diff(distinct)
    usual = np.isclose(steps, np.median(steps), rtol=_EQUAL_STEPS, atol=0)
    return bool(usual.mean() >= _NEARLY_ALL and np.mean(counts == np.median(counts)) >= _NEARLY_ALL)


def _are_arrivals(samples: Sequence[np.ndarray]) -> bool:
    """Whether the values advance steadily, as sorted measurements do not, and either follow one
    another from sample to sample or keep much the same pace.
    """
    if not all(in_order(sample) and is_even(sample) for sample in samples):
        return False
    paces = [np.ptp(sample) / len(sample) for sample in samples]
    return bool(
        min(map(np.max, samples)) <= max(map(np.min, samples)) or max(paces) < _PACES * min(paces)
    )


def _unix_unit(column: Column) -> float:
    """How many make a second, if these could be seconds to nanoseconds since 1970, or else 0."""
    first, last = _UNIX_SECONDS
    if column.values[0] + column.origin <= first:
        return 0
    low, high = (float(end.reduce(column.values)) + column.origin for end in (np.fmin, np.fmax))
    fits = (u for u in (1, 1e3, 1e6, 1e9) if first < low / u < high / u - _UNIX_SPAN < last)
    return next(fits, 0)


def _are_packed_dates(values: np.ndarray) -> bool:
    first, last = _PACKED_YEARS
    if not first <= values[0] // 10_000 < last:
        return False
    year, month, day = values // 10_000, values // 100 % 100, values % 100
    valid = (year >= first) & (year < last) & (month >= 1) & (month <= 12)
    return bool((valid & (day >= 1) & (day <= 31)).all()) and not has_fractions(values)


def _unpacked(values: np.ndarray) -> np.ndarray:
    """Dates such as 20240131, in seconds since 1970."""
    whole = values.astype(np.int64)
    months = np.datetime64("0000-01") + (12 * (whole // 10_000) + whole // 100 % 100 - 1)
    return DAY * (months.astype("M8[D]").astype(float) + whole % 100 - 1)
