"""The hand-written vector instructions in statistics/quadratic.py, against what could replace them.

python benchmarks/vectors.py
"""

from functools import partial
from unittest import mock

import numpy as np
from common import fastest, show

import kernscope as ks
from kernscope._runtime.jit import jit
from kernscope.statistics import mmd, quadratic


@jit
def plain_loop(table, labels, sample, out):
    """Look-ups of single pairs, with the eight tables' totals in scalars for LLVM to vectorise."""
    count, members = labels.shape[1], np.zeros(labels.shape[1] + 1, np.uint64)
    for draw in range(len(labels)):
        found = 0
        for bin_ in range(count):
            members[found] = bin_
            found += labels[draw, bin_] == sample
        a = b = c = d = e = f = g = h = 0.0
        for i in range(found):
            first = members[i] * np.uint64(count)
            for j in range(i, found):
                row = table[first + members[j]]
                a, b, c, d = a + row[0], b + row[1], c + row[2], d + row[3]
                e, f, g, h = e + row[4], f + row[5], g + row[6], h + row[7]
        out[draw] = a, b, c, d, e, f, g, h


def matrix_products(tables, diagonal, labels, samples):
    masks = [(labels == sample).astype(np.float64) for sample in samples]
    return np.array([[np.einsum("ij,ij->i", m @ table, m) for table in tables] for m in masks])


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    show("default test", "vectors, ms", "plain numba, ms", "matrix products, ms")
    for samples, rows in [(2, 50), (2, 600), (8, 200)]:
        test = partial(ks.k_sample, list(rng.standard_normal((samples, rows, 10))), rng=0)
        times, pvalue = [fastest(test, most=200)], test().pvalue
        for patch in (
            mock.patch.multiple(quadratic, _sum_within=plain_loop, _BY_SUBSETS_FROM=np.inf),
            mock.patch.object(mmd, "sums_within", matrix_products),
        ):
            with patch:
                assert test().pvalue == pvalue
                times.append(fastest(test, most=200))
        show(f"{samples} samples of {rows} x 10", *(1000 * seconds for seconds in times))
