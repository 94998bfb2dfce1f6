"""Rounding away the last bits of floats, where they alone keep equal values apart.

3 * 0.1 is not 3 / 10. A distance hardly notices, but ranks, ties and a bandwidth fitted to small
distances all do, so the values are mended once, before any of those. A column is rounded only if
its values gather in specks that are tiny, beside both the values and the gaps between the specks.
"""

import math

import numpy as np

from kernscope._runtime.arrays import Array, cast, like, namespace

_OF_SIZE = {4: 2.0**-21, 8: 2.0**-48}
"""By the bytes of a float, the widest speck as a share of the values: 4 and 16 last bits."""
_OF_SPREAD = 2.0**-36
"""The same as a share of their spread, as long sums and differences lose more than a few bits."""
_CLEAR = {4: 30, 8: 1000}
"""How many times its width a speck lies from any other value, at least."""
_CHANCE_PAIRS = 3
"""So many pairs of measurements may lie that close by chance."""
_ROOM = 1e5
"""A step this much wider than a speck seldom has an edge within one."""
_CACHED_CELLS = 2**15
_SEEN_CELLS = 2**19
_LEAST_SEEN, _MOST_SEEN = 256, 2**14


def seen_rows(width: int) -> int:
    """How many rows to look at: enough to meet both forms of any common value."""
    return int(np.clip(_SEEN_CELLS // width, _LEAST_SEEN, _MOST_SEEN))


def column_decimals(rows: np.ndarray) -> np.ndarray | None:
    """The `decimals` of each column of these finite floats, or NaN; None if none needs them."""
    found = np.full(rows.shape[1], np.nan)
    step = max(1, _CACHED_CELLS // len(rows))
    for first in range(0, len(found), step):
        ordered = np.array(rows[:, first : first + step].T, order="C")
        ordered.sort()
        for column in np.flatnonzero(_may_have_specks(ordered)):
            if (places := decimals(ordered[column])) is not None:
                found[first + column] = places
    return None if np.isnan(found).all() else found


def decimals(values: np.ndarray) -> int | None:
    """The decimal places that join each speck of these values; None if there are no specks."""
    ordered = np.sort(values)
    if len(ordered) < 2:
        return None
    single = _fits_float32(ordered.astype(np.float64))
    if not _may_have_specks(ordered.astype(np.float32 if single else np.float64)[None])[0]:
        return None
    distinct, counts = _distinct(ordered)
    if not len(gaps := np.diff(distinct)):
        return None
    for size in (4, 8) if single else (8,):
        limit = _widest(distinct, size)
        # What is left of cancelled digits has few bits, unlike the gaps between tiny measurements.
        within = (gaps <= limit) & (gaps < 1) & (gaps.view(np.uint64) << 28 == 0)
        if not within.any():
            continue
        ends = np.flatnonzero(~within)
        firsts, lasts = np.r_[0, ends + 1], np.r_[ends, len(gaps)]
        width = (distinct[lasts] - distinct[firsts]).max()
        rows = np.add.reduceat(counts, firsts)[lasts > firsts]
        if rows.max() == 2 and len(rows) <= _CHANCE_PAIRS:
            continue
        apart = gaps[ends].min(initial=math.inf)
        if width <= limit and width < 1 and apart >= _CLEAR[size] * width:
            return _places(min(_ROOM * width, apart / 2))
    return None


def safe_decimals(values: np.ndarray) -> int | None:
    """As `decimals`, for values that have yet to meet their other forms: the finest rounding that
    would join those, if it keeps these apart."""
    distinct, _ = _distinct(values)
    if (found := decimals(values)) is not None or not distinct.any():
        return found
    step = _CLEAR[8] * _widest(distinct, 8)
    if step >= 1 or np.diff(distinct).min(initial=math.inf) < 2 * step:
        return None
    return _places(step)


def rounded(values: Array, places: np.ndarray | int) -> Array:
    """In the same dtype and place. Columns whose `places` are NaN stay as they are."""
    xp, scale = namespace(values), like(np.asarray(10.0**places), values)
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = cast(values, np.float64) * scale
        mended = xp.where(abs(scaled) < 2**52, scaled.round() / scale, values)
    return cast(mended, np.float32 if values.dtype.itemsize == 4 else np.float64)


def _may_have_specks(ordered: np.ndarray) -> np.ndarray:
    """A quick look at each sorted row, which spares nearly all of them a closer one."""
    with np.errstate(over="ignore"):
        gaps = ordered[:, 1:] - ordered[:, :-1]
    size = np.maximum(-ordered[:, :1], ordered[:, -1:])
    widest = max(_OF_SIZE[ordered.itemsize], _OF_SPREAD) * size
    tiny = (gaps <= widest) & (gaps > 0)
    suspect = tiny.any(axis=1)
    if ordered.itemsize == 4 and suspect.any():
        # Crowded float32 values have tiny gaps by chance, and many more that are a little wider.
        wider = (gaps[suspect] > widest[suspect]) & (gaps[suspect] <= _CLEAR[4] * widest[suspect])
        suspect[suspect] = tiny[suspect].sum(axis=1) > wider.sum(axis=1)
    return suspect


def _distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With their counts, and without those so large that their gaps would overflow."""
    values = values.astype(np.float64)
    return np.unique(values[np.abs(values) < 1e300], return_counts=True)


def _fits_float32(values: np.ndarray) -> bool:
    spare_bits = np.bitwise_or.reduce(values.view(np.uint64)) << 35
    return not spare_bits and bool(np.abs(values).max() < 1e38)


def _widest(distinct: np.ndarray, size: int) -> float:
    """Medians, so that a wild value does not make the rest look alike."""
    middle = len(distinct) // 2
    spread = np.sort(np.abs(distinct - distinct[middle]))[middle]
    return float(max(_OF_SIZE[size] * np.sort(np.abs(distinct))[middle], _OF_SPREAD * spread))


def _places(step: float) -> int:
    return min(math.ceil(-math.log10(max(step, 1e-300))), 300)
