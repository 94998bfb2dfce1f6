"""For each labelling, the sum of a bins x bins table over the pairs that share a sample.

Looking the pairs up does an eighth of a matrix product's arithmetic, and less for unequal or
many samples. Where a sample has much of the bins, it pays to add up every subset of four bins first
(the method of four Russians). Eight tables go through at once as one vector, which numba has no
type for.
"""

import numpy as np
from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core.base import BaseContext
from numba.core.types import Type
from numba.extending import intrinsic, models, register_model

from kernscope._runtime.jit import jit

LANES = 8
_BY_SUBSETS_FROM, _CACHED_BINS = 0.3, 400
"""Subsets are faster for samples with this share of the bins, and for tables beyond the cache."""
_BLOCKS_AT_ONCE = 4
"""Their subsets' sums still fit the cache, and they share each pass over the totals."""
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


register_model(_Lanes)(lambda manager, type_: models.PrimitiveModel(manager, type_, _VECTOR))


def _address(
    context: BaseContext, builder: IRBuilder, array_type: Type, array: Value, index: Value
) -> Value:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [index])


@intrinsic
def _zero(_: object) -> tuple:
    return _Lanes()(), lambda *_: ir.Constant(_VECTOR, None)


@intrinsic
def _plus(_: object, total: Type, array: Type, index: Type) -> tuple:
    def generate(context: BaseContext, builder: IRBuilder, _: object, values: list) -> Value:
        address = _address(context, builder, array, values[1], values[2])
        return builder.fadd(values[0], builder.load(address, align=8))

    return _Lanes()(total, array, types.int64), generate


@intrinsic
def _store(_: object, total: Type, array: Type, index: Type) -> tuple:
    def generate(context: BaseContext, builder: IRBuilder, _: object, values: list) -> None:
        builder.store(values[0], _address(context, builder, array, values[1], values[2]), align=8)

    return types.void(total, array, types.int64), generate


@jit
def _sum_within(table: np.ndarray, labels: np.ndarray, sample: int, out: np.ndarray) -> None:
    count = labels.shape[1]
    members = np.zeros(count + 1, np.int64)
    for draw in range(len(labels)):
        found = 0
        for bin_ in range(count):
            members[np.uint64(found)] = bin_
            found += labels[draw, bin_] == sample
        even, odd = _zero(), _zero()
        for i in range(0, found - 1, 2):  # two rows at a time share each look-up of a member
            first, second = members[i] * count, members[i + 1] * count
            even = _plus(even, table, first + members[i])
            for j in range(np.uint64(i + 1), np.uint64(found)):
                even = _plus(even, table, first + members[j])
                odd = _plus(odd, table, second + members[j])
        if found % 2:
            even = _plus(even, table, members[found - 1] * (count + 1))
        _store(even, out, draw)
        _store(_plus(odd, out, draw), out, draw)


@jit
def _tabulate(tables: np.ndarray, diagonal: np.ndarray, a: int, b: int, sums: np.ndarray) -> None:
    """`sums[16 s + t]`: the sum between subset s of the four bins from a, and t of those from b."""
    for i in range(4):
        for j in range(4):
            entry, row, column = sums[(16 << i) + (1 << j)], a + i, b + j
            for lane in range(len(tables)):
                if row < column < tables.shape[1]:
                    entry[lane] = tables[lane, row, column]
                else:
                    entry[lane] = diagonal[lane, row] / 2 if row == column < tables.shape[1] else 0
    for s in range(16, 256, 16):
        for t in range(1, 16):
            # A subset is its lowest bin and the rest, which came earlier. The empty one sums to 0.
            one, rest = (s & -s) + t, (s & (s - 1)) + t
            if rest == t:
                one, rest = s + (t & -t), s + (t & (t - 1))
            _store(_plus(_plus(_zero(), sums, one), sums, rest), sums, s + t)


@jit
def _sum_by_subsets(
    tables: np.ndarray, diagonal: np.ndarray, codes: np.ndarray, sums: np.ndarray, out: np.ndarray
) -> None:
    """`codes` is (fours of bins, labellings): which of the four are in the sample, as bits."""
    fours = (tables.shape[1] + 3) // 4
    for a in range(fours):
        for b in range(a, fours, _BLOCKS_AT_ONCE):
            for k in range(_BLOCKS_AT_ONCE):
                _tabulate(tables, diagonal, 4 * a, 4 * (b + k), sums[256 * k :])
            own, others = codes[a], codes[b : b + _BLOCKS_AT_ONCE]
            for draw in range(np.uint64(len(out))):
                total, row = _plus(_zero(), out, draw), 16 * np.int64(own[draw])
                for k in range(_BLOCKS_AT_ONCE):
                    total = _plus(total, sums, 256 * k + row + others[k, draw])
                _store(total, out, draw)


def _codes(members: np.ndarray) -> np.ndarray:
    packed = np.packbits(members, axis=1, bitorder="little").T
    codes = np.zeros((2 * len(packed) + _BLOCKS_AT_ONCE, len(members)), np.uint8)
    codes[: 2 * len(packed) : 2], codes[1 : 2 * len(packed) : 2] = packed & 15, packed >> 4
    return codes


def _vectors(count: int) -> np.ndarray:
    """Zeros, aligned, since a vector that straddles cache lines is slower."""
    spare = np.zeros((count + 1) * LANES)
    skipped = -spare.ctypes.data // 8 % LANES
    return spare[skipped : skipped + count * LANES].reshape(count, LANES)


def sums_within(
    tables: np.ndarray, diagonal: np.ndarray, labels: np.ndarray, samples: list[int]
) -> np.ndarray:
    """(samples, tables, labellings): each symmetric table's sum over the ordered pairs of bins
    within each sample, with `diagonal` in place of its own.
    """
    depth, count = diagonal.shape
    sums = np.empty((len(samples), depth, len(labels)))
    share = np.isin(labels[0], samples).mean() / len(samples)
    by_subsets = share >= _BY_SUBSETS_FROM * min(_CACHED_BINS / count, 1)
    table = _vectors(256 * _BLOCKS_AT_ONCE if by_subsets else count * count)
    codes = [_codes(labels == sample) for sample in samples if by_subsets]
    for first in range(0, depth, LANES):
        used, lanes = min(LANES, depth - first), slice(first, first + LANES)
        own = np.ascontiguousarray(tables[lanes], np.float64), np.ascontiguousarray(diagonal[lanes])
        if not by_subsets:
            table[:, :used] = own[0].reshape(used, -1).T
            table[:: count + 1, :used] = own[1].T / 2
        for index, sample in enumerate(samples):
            out = _vectors(len(labels))
            if by_subsets:
                _sum_by_subsets(*own, codes[index], table, out)
            else:
                _sum_within(table, labels, sample, out)
            np.multiply(out[:, :used].T, 2, out=sums[index, lanes])
    return sums
