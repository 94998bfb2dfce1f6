"""dHSIC (Pfister et al., 2018) for a kernel on each variable, over all pairs of rows:

mean_ij prod_v K_v[i, j]  +  prod_v mean_ij K_v[i, j]  -  2 mean_i prod_v mean_j K_v[i, j]
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernscope._runtime.arrays import to_dense
from kernscope._runtime.jit import jit
from kernscope._runtime.memory import require_memory
from kernscope.engine.kernel_sums import require_finite
from kernscope.engine.runner import Runner, Task
from kernscope.errors import InputError
from kernscope.inputs.blind import Blind
from kernscope.kernels.base import Bound
from kernscope.resampling.jointly import JointPairings, rows_of
from kernscope.statistics.named import scale_of
from kernscope.statistics.views import Draws, View

_ROUNDING = 1e-13
"""Of a float64 sum, relative to the size of its terms."""


@dataclass(frozen=True, eq=False)
class Dhsic:
    bounds: Sequence[Bound]
    variables: Sequence[Blind]
    runner: Runner

    @property
    def views(self) -> list[View]:
        kernels = tuple(bound.kernel for bound in self.bounds)
        name = " and ".join(dict.fromkeys(type(kernel).__name__ for kernel in kernels))
        return [View(name, scale_of(kernels[0]), 1.0, kernels)]

    def draws(self, pairings: JointPairings) -> Draws:
        rows, count = rows_of(pairings.layout), len(self.bounds)
        job = f"dHSIC of {count:,} variables on {len(rows):,} rows"
        require_memory(8.0 * (count + 2) * len(rows) ** 2, job, "kernel=None would fit.")
        grams = np.empty((count, len(rows), len(rows)))
        for gram, bound, data in zip(grams, self.bounds, self.variables, strict=True):
            points = bound.pooled_points(data.pooled, rows)
            gram[:] = to_dense(bound.block(points, points))
            require_finite(bound, gram)
        means = grams.mean(axis=2)
        tasks = [
            Task(_dhsic, grams, means, Task(pairings.by_rows, Task(block)))
            for block in pairings.blocks
        ]
        values, sizes = np.hstack(list(self.runner.run(tasks, "dHSIC")))
        if not np.isfinite(values).all():
            raise InputError("The product of the kernels overflows. Rescale the variables.")
        return Draws(values[None], np.array([_ROUNDING * sizes.max()]))


@jit
def _dhsic(grams: np.ndarray, means: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """(2, pairings): the statistic, and the size of its terms. The first variable never moves."""
    count, rows = means.shape
    out, products = np.empty((2, len(orders))), np.empty(rows)
    apart = np.prod(means.sum(axis=1) / rows)
    for draw in range(len(orders)):
        together = mixed = size = 0.0
        for i in range(rows):
            own, mean, diagonal = grams[0, i], means[0, i], grams[0, i, i]
            total = 0.0
            for variable in range(1, count):
                order = orders[draw, variable]
                other = grams[variable, order[i]]
                mean *= means[variable, order[i]]
                diagonal *= other[order[i]]
                if variable < count - 1:
                    for j in range(i):
                        products[j] = own[j] * other[np.uint32(order[j])]
                    own = products
                else:
                    for j in range(i):
                        total += own[j] * other[np.uint32(order[j])]
            together += 2 * total + diagonal
            mixed += mean
            size += abs(total) / rows + abs(diagonal) / rows + abs(mean)
        out[0, draw] = together / rows**2 + apart - 2 * mixed / rows
        out[1, draw] = size / rows
    return out
