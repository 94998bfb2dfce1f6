"""Dynamic programming over the alignments of pairs of series.

Each cell of a pair's table waits for the cell before it, so the vector lanes hold different
pairs: every array in the compiled code has the pair as its last axis.
"""

import math

import numpy as np

from kernscope._runtime.arrays import slices
from kernscope._runtime.jit import jit
from kernscope._runtime.threads import thread_map

_LANES = 64
_TASK_CELLS = 2**24
_NEVER = 1e200  # the cost of a cell outside the band, finite so that exponents can be subtracted
_EXP2 = tuple(math.log(2) ** power / math.factorial(power) for power in range(12, -1, -1))


def align_pairs(
    series: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    band: int | None,
    bandwidth: float | None = None,
) -> np.ndarray:
    """For each pair of indices into `series`, the least sum of squared distances along an
    alignment or, given a bandwidth, the base-2 log of the unnormalised global alignment kernel.
    """
    out = np.empty(len(first))
    if not len(out):
        return out
    lengths = lengths_of(series)
    starts, values = np.cumsum(lengths) - lengths, np.concatenate(list(series))
    radius = int(lengths.max() if band is None else min(band, lengths.max()))
    soft = bandwidth is not None
    unit = 1.0 if bandwidth is None else 1 / (bandwidth * math.sqrt(2 * math.log(2)))
    step = max(int(_TASK_CELLS / cells(lengths, band)) // _LANES, 1) * _LANES

    def task(part: slice) -> None:
        _align(values, starts, lengths, first[part], second[part], radius, unit, soft, out[part])

    list(thread_map(task, slices(len(out), step)))
    return out


def align_all(
    a: np.ndarray, b: np.ndarray | None, band: int | None, bandwidth: float | None = None
) -> np.ndarray:
    """`align_pairs` for each of `a` with each of `b`, or with each of `a` if `b` is None."""
    # In order of length, so that the pairs that share a vector need little padding.
    rows = np.argsort(lengths_of(a), kind="stable")
    if b is None:
        first, second = (rows[index] for index in np.triu_indices(len(a)))
        out = np.empty((len(a), len(a)))
        out[first, second] = out[second, first] = align_pairs(a, first, second, band, bandwidth)
        return out
    columns = np.argsort(lengths_of(b), kind="stable")
    first, second = np.repeat(rows, len(b)), np.tile(columns, len(a))
    out = np.empty((len(a), len(b)))
    both = np.concatenate([a, b])
    out[first, second] = align_pairs(both, first, second + len(a), band, bandwidth)
    return out


def lengths_of(series: np.ndarray) -> np.ndarray:
    return np.fromiter(map(len, series), np.int64, len(series))


def cells(lengths: np.ndarray, band: int | None) -> float:
    """About how many cells a typical pair's table has."""
    mean = float(lengths.mean())
    return mean * (mean if band is None else min(mean, 2 * band + 1 + float(lengths.std())))


@jit
def _align(
    values: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    radius: int,
    unit: float,
    soft: bool,
    out: np.ndarray,
) -> None:
    start = 0
    while start < len(out):
        stop, rows, columns, needed = start, 0, 0, 0
        while stop < min(start + _LANES, len(out)):
            n, m = lengths[first[stop]], lengths[second[stop]]
            rows, columns, needed = max(rows, n), max(columns, m), needed + n * m
            if rows * columns * (stop - start + 1) > 4 * needed:  # mostly padding
                break
            stop += 1
        a, a_lengths = _pack(values, starts, lengths, first[start:stop])
        b, b_lengths = _pack(values, starts, lengths, second[start:stop])
        _sweep(a, a_lengths, b, b_lengths, radius, unit, soft, out[start:stop])
        start = stop


@jit
def _pack(
    values: np.ndarray, starts: np.ndarray, lengths: np.ndarray, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The chosen series as one zero-padded (time, channel, lane) array, and their lengths."""
    own = lengths[chosen]
    packed = np.zeros((own.max(), values.shape[1], len(chosen)))
    for lane in range(len(chosen)):
        for time in range(own[lane]):
            for channel in range(values.shape[1]):
                packed[time, channel, lane] = values[starts[chosen[lane]] + time, channel]
    return packed, own


@jit
def _sweep(
    a: np.ndarray,
    a_lengths: np.ndarray,
    b: np.ndarray,
    b_lengths: np.ndarray,
    radius: int,
    unit: float,
    soft: bool,
    out: np.ndarray,
) -> None:
    """Fill the lanes' tables row by row, keeping two rows. Column 0 is the border.

    A soft cell is mantissa * 2^-total: one row of a long pair spans more than float64's range.
    """
    lanes, columns = len(out), len(b)
    low, high = np.empty(lanes), np.empty(lanes)
    left, right = 0, 0
    for lane in range(lanes):
        excess = b_lengths[lane] - a_lengths[lane]
        low[lane], high[lane] = min(excess, 0) - radius, max(excess, 0) + radius
        left, right = min(left, int(low[lane])), max(right, int(high[lane]))
    totals = np.full((2, columns + 1, lanes), _NEVER if soft else np.inf)
    mantissas = np.ones((2, columns + 1 if soft else 0, lanes))
    costs = np.empty((columns, lanes))
    totals[1, 0] = 0
    for i in range(len(a)):
        now, before = i % 2, 1 - i % 2
        start, stop = max(i + left, 0), min(i + right + 1, columns)
        row = costs[start:stop]
        _fill_costs(a[i], b[start:stop], unit, row)
        if radius < max(len(a), columns):
            _bar_outside(start - i, low, high, row)
        totals[now, start] = _NEVER if soft else np.inf
        if soft:
            above, here = mantissas[before, start:], mantissas[now, start:]
            _soft_row(row, totals[before, start:], above, totals[now, start:], here)
        else:
            _least_row(row, totals[before, start:], totals[now, start:])
        for lane in range(lanes):
            if a_lengths[lane] == i + 1:
                end = b_lengths[lane]
                total = totals[now, end, lane]
                out[lane] = math.log2(mantissas[now, end, lane]) - total if soft else total


@jit
def _fill_costs(a: np.ndarray, b: np.ndarray, unit: float, costs: np.ndarray) -> None:
    for j in range(len(costs)):
        for lane in range(costs.shape[1]):
            costs[j, lane] = ((a[0, lane] - b[j, 0, lane]) * unit) ** 2
        for channel in range(1, len(a)):
            for lane in range(costs.shape[1]):
                costs[j, lane] += ((a[channel, lane] - b[j, channel, lane]) * unit) ** 2


@jit
def _bar_outside(offset: int, low: np.ndarray, high: np.ndarray, costs: np.ndarray) -> None:
    for j in range(len(costs)):
        for lane in range(costs.shape[1]):
            inside = (low[lane] <= offset + j) & (offset + j <= high[lane])
            costs[j, lane] += 0.0 if inside else np.inf


@jit
def _least_row(costs: np.ndarray, above: np.ndarray, row: np.ndarray) -> None:
    last = row[0].copy()  # reading back from `row` would stop LLVM from using the vector loop
    for j in range(len(costs)):
        for lane in range(costs.shape[1]):
            least = _lesser(_lesser(above[j, lane], above[j + 1, lane]), last[lane])
            row[j + 1, lane] = last[lane] = costs[j, lane] + least


@jit
def _soft_row(
    costs: np.ndarray,
    above: np.ndarray,
    above_mantissas: np.ndarray,
    row: np.ndarray,
    mantissas: np.ndarray,
) -> None:
    """Each cell is the sum of its three predecessors, times g / (2 - g) for g = 2^-cost."""
    last, last_mantissas = row[0].copy(), mantissas[0].copy()
    for j in range(len(costs)):
        for lane in range(costs.shape[1]):
            cost = _lesser(costs[j, lane], _NEVER)
            whole = np.rint(cost)
            rest = _exp2_fraction(whole - cost)
            diagonal, up, left = above[j, lane], above[j + 1, lane], last[lane]
            least = _lesser(_lesser(diagonal, up), left)
            paths = (
                above_mantissas[j, lane] * _halved(diagonal - least)
                + above_mantissas[j + 1, lane] * _halved(up - least)
                + last_mantissas[lane] * _halved(left - least)
            )
            bits = np.float64(paths * rest / (2 - rest * _halved(whole))).view(np.int64)
            mantissa = np.int64(bits & (2**52 - 1) | 1023 << 52).view(np.float64)
            mantissas[j + 1, lane] = last_mantissas[lane] = mantissa
            row[j + 1, lane] = last[lane] = least + whole - np.int32((bits >> 52) - 1023)


@jit
def _lesser(a: float, b: float) -> float:
    return a if a < b else b  # one instruction, where `min` also looks for NaN


@jit
def _halved(times: float) -> np.float64:
    """2^-times for a whole number, held where it no longer matters beside 1."""
    return np.int64(1023 - np.int32(_lesser(times, 200.0)) << 52).view(np.float64)


@jit
def _exp2_fraction(x: float) -> float:
    """2^x for |x| <= 1/2, as a polynomial because a call to libm would not vectorise."""
    value = 0.0
    for coefficient in _EXP2:
        value = value * x + coefficient
    return value
