"""Rounding away the last bits of floats, where they alone keep equal values apart.

3 * 0.1 is not 3 / 10. A distance hardly notices, but ranks, ties and a bandwidth fitted to small
distances all do, so the values are mended once, before any of those. A column is rounded only if
its values gather in specks that are tiny, beside both the values and the gaps between the specks.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from kernscope._runtime.arrays import Array, cast, concatenate, is_sparse, like, namespace, to_host
from kernscope.inputs.ranges import drawn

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
_SEEN_CELLS, _LEAST_SEEN, _MOST_SEEN = 2**19, 256, 2**14
"""Enough rows to meet both forms of any common value, at a cost that stays bounded."""
_GLANCED, _LEAST_GLANCED = 1 / 6, 48
"""A column is continuous if no two values lie close in this share of its rows. A value that thirty
rows hold, about the fewest that could make a test reject, is met twice there 97% of the time."""
_CACHED_CELLS = 2**15
_ALL_WHOLE = 2**52
"""No float64 this large has a fraction."""
_LARGEST = 1e300
"""The gaps between larger values, and powers of ten beyond this, could overflow."""
_BEYOND_FLOAT32, _BEYOND_SHORT, _BEYOND_CANCELLED = (np.uint64(2**n - 1) for n in (29, 40, 36))
"""The bits of a float64 that are zero in a float32, in a short fraction such as 2.375, and in what
is left of cancelled digits."""


def seen_rows(width: int) -> int:
    return min(max(_SEEN_CELLS // width, _LEAST_SEEN), _MOST_SEEN)


def column_decimals(parts: Sequence[Array], size: int) -> np.ndarray | None:
    """The `decimals` of each column, or NaN; None if none needs them.

    The parts hold finite floats: a sample's `size` pooled rows, or a uniform draw from them.
    """
    width = parts[0].shape[1]
    if max(part.dtype.itemsize for part in parts) not in _OF_SIZE:
        return None
    if is_sparse(parts[0]):
        # A sparse matrix holds one kind of value, and too few in each column to judge it alone.
        values = np.concatenate([part.data for part in drawn(parts, _MOST_SEEN)])
        places = decimals(np.append(values[:: len(values) // _MOST_SEEN + 1], 0))
        return None if places is None else np.full(width, float(places))
    found, suspect = np.full(width, np.nan), np.ones(width, bool)
    if (glanced := max(_LEAST_GLANCED, int(_GLANCED * size))) < min(size, seen_rows(width)):
        suspect = _by_column(_has_close_values, _seen(parts, glanced), suspect)
    if suspect.any():
        seen = _seen(parts, seen_rows(width))
        for column in np.flatnonzero(_by_column(_may_have_specks, seen, suspect)):
            found[column] = decimals(seen[:, column])
    return None if np.isnan(found).all() else found


def decimals(values: np.ndarray) -> int | None:
    """The decimal places that join each speck of these values; None if there are no specks."""
    ordered = np.sort(values)
    if len(ordered) < 2:
        return None
    single = _fits_float32(ordered) and max(-ordered[0], ordered[-1]) < np.finfo("f4").max
    ordered = ordered.astype(np.float32 if single else np.float64, copy=False)
    if not _may_have_specks(ordered[None])[0]:
        return None
    distinct, counts = _distinct(ordered)
    if not len(gaps := np.diff(distinct)):
        return None
    for size in (4, 8) if single else (8,):
        limit = _widest(distinct, size)
        # What is left of cancelled digits has few bits, unlike the gaps between tiny measurements.
        within = (gaps <= limit) & (gaps < 1) & (_bits(gaps) & _BEYOND_CANCELLED == 0)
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
        mended = xp.where(abs(scaled) < _ALL_WHOLE, scaled.round() / scale, values)
    return cast(mended, np.float32 if values.dtype.itemsize == 4 else np.float64)


def mixes_precisions(samples: Sequence[np.ndarray]) -> bool:
    """Whether one sample's fractions went through float32, and another's did not."""
    narrow = [s for s in samples if _fits_float32(s[:1]) and _fits_float32(s[np.isfinite(s)])]
    finite = (sample[np.isfinite(sample)] for sample in narrow)
    long = (np.any(_bits(values) & _BEYOND_SHORT) and np.any(values % 1) for values in finite)
    return len(narrow) < len(samples) and any(long)


def _seen(parts: Sequence[Array], count: int) -> np.ndarray:
    return concatenate([to_host(part[:]) for part in drawn(parts, count)])


def _by_column(
    test: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, among: np.ndarray
) -> np.ndarray:
    """Which columns, of those in the mask `among`, pass a test of sorted rows."""
    passed, columns = among.copy(), np.flatnonzero(among)
    step = max(1, _CACHED_CELLS // len(rows))
    for chunk in (columns[first : first + step] for first in range(0, len(columns), step)):
        ordered = np.ascontiguousarray(rows.T[chunk])
        ordered.sort()
        passed[chunk] = test(ordered)
    return passed


def _gaps(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Along each sorted row, and the widest that a speck there could be."""
    with np.errstate(over="ignore"):
        gaps = ordered[:, 1:] - ordered[:, :-1]
    size = np.maximum(-ordered[:, :1], ordered[:, -1:])
    return gaps, max(_OF_SIZE[ordered.itemsize], _OF_SPREAD) * size


def _has_close_values(ordered: np.ndarray) -> np.ndarray:
    return np.less_equal(*_gaps(ordered)).any(axis=1)


def _may_have_specks(ordered: np.ndarray) -> np.ndarray:
    """A quick look at each sorted row, which spares nearly all of them a closer one."""
    gaps, widest = _gaps(ordered)
    tiny = (gaps <= widest) & (gaps > 0)
    suspect = np.asarray(tiny.any(axis=1))
    if ordered.itemsize == 4 and suspect.any():
        # Crowded float32 values have tiny gaps by chance, and many more that are a little wider.
        wider = (gaps[suspect] > widest[suspect]) & (gaps[suspect] <= _CLEAR[4] * widest[suspect])
        suspect[suspect] = tiny[suspect].sum(axis=1) > wider.sum(axis=1)
    return suspect


def _distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With their counts."""
    values = values.astype(np.float64)
    return np.unique(values[np.abs(values) < _LARGEST], return_counts=True)


def _fits_float32(values: np.ndarray) -> bool:
    return not np.count_nonzero(_bits(values) & _BEYOND_FLOAT32)


def _bits(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float64, copy=False).view(np.uint64)


def _widest(distinct: np.ndarray, size: int) -> float:
    """Medians, so that a wild value does not make the rest look alike."""
    middle = len(distinct) // 2
    spread = np.sort(np.abs(distinct - distinct[middle]))[middle]
    return float(max(_OF_SIZE[size] * np.sort(np.abs(distinct))[middle], _OF_SPREAD * spread))


def _places(step: float) -> int:
    return math.ceil(-math.log10(max(step, 1 / _LARGEST)))
