"""Dates, times of day and durations as people write them. Each reader gives seconds."""

import datetime as dt
import re

from kernscope.inputs.tables.columns import DAY, seconds

DAYS = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y"),
    *("%d-%m-%y", "%m-%d-%y", "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y"),
    *("%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %Y", "%B %Y"),
)

_CLOCK = re.compile(r"(\d\d?)(?::([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?)? ?(?:([ap])\.?m\.?)?", re.I)
_CLOCK_AFTER_DAY = re.compile(r",? (\d\d?:\d\d.*)")
_ELAPSED = re.compile(r"(?:(-?\d+) days?,? \+?|(-))?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_PART = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]+)[, ]*")
_ISO_DURATION = re.compile(r"P(\d+D)?(?:T(.+))?")
_UNIT_SECONDS = {
    name: size
    for size, names in {
        7 * DAY: "w wk week weeks",
        DAY: "d day days",
        3600: "h hr hrs hour hours",
        60: "m min mins minute minutes",
        1: "s sec secs second seconds",
        1e-3: "ms",
        1e-6: "us",
    }.items()
    for name in names.split()
}


def iso_date(text: str) -> float:
    text = text.removesuffix(" UTC")
    if text.endswith(("M", "m")):
        return written_date(text, "%Y-%m-%d")
    return seconds(dt.datetime.fromisoformat(text + "-01" if len(text) == 7 else text))


def written_date(text: str, day: str) -> float:
    """A day in this `strptime` format, and perhaps a time of day."""
    after = _CLOCK_AFTER_DAY.search(text)
    midnight = seconds(dt.datetime.strptime(text[: after.start()] if after else text, day))
    return midnight + clock(after[1]) if after else midnight


def clock(text: str) -> float:
    """7:05, 19:05:30.5 or 7 pm."""
    match = _CLOCK.fullmatch(text)
    if match is None or not (match[2] or match[4]) or int(match[1]) > (12 if match[4] else 23):
        raise ValueError(text)
    hour = int(match[1]) % 12 + 12 * (match[4] in "pP") if match[4] else int(match[1])
    return 3600 * hour + 60 * int(match[2] or 0) + float((match[3] or "0").replace(",", "."))


def duration(text: str) -> float:
    """26:05:30, 1 day, 2:05:30, 1h 30m or PT1H30M. Two fields are hours and minutes."""
    if match := _ELAPSED.fullmatch(text):
        days, minus, hours, minutes, rest = match.groups(0)
        time = 3600 * int(hours) + 60 * int(minutes) + float(rest)
        return DAY * int(days) + (-time if minus else time)
    if match := _ISO_DURATION.fullmatch(text):
        text = "".join(match.groups("")).lower()
    text = text.replace("\N{MICRO SIGN}", "u")
    parts = _PART.findall(text)
    if not parts or _PART.sub("", text) or any(unit not in _UNIT_SECONDS for _, unit in parts):
        raise ValueError(text)
    return sum(float(count) * _UNIT_SECONDS[unit] for count, unit in parts)
