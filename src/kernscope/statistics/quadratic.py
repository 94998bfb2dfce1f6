"""For each labelling, the sum of a bins x bins table over the pairs that share a sample.

Looking the pairs up does an eighth of a matrix product's arithmetic, and less for unequal or
many samples. Eight tables go through at once as one vector, which numba has no type for.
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


def sums_within(
    tables: np.ndarray, diagonal: np.ndarray, labels: np.ndarray, samples: list[int]
) -> np.ndarray:
    """(samples, tables, labellings): each symmetric table's sum over the ordered pairs of bins
    within each sample, with `diagonal` in place of its own.
    """
    depth, count = diagonal.shape
    sums = np.empty((len(samples), depth, len(labels)))
    spare = np.zeros((count * count + 1) * LANES)
    skipped = -spare.ctypes.data // 8 % LANES  # a vector that straddles cache lines is slower
    table = spare[skipped : skipped + count * count * LANES].reshape(count * count, LANES)
    out = np.empty((len(labels), LANES))
    for first in range(0, depth, LANES):
        used = min(LANES, depth - first)
        table[:, :used] = tables[first : first + used].reshape(used, -1).T
        table[:: count + 1, :used] = diagonal[first : first + used].T / 2
        for index, sample in enumerate(samples):
            _sum_within(table, labels, sample, out)
            np.multiply(out[:, :used].T, 2, out=sums[index, first : first + used])
    return sums
