"""Other ways to pair the rows of x with those of y, and statistics on all of them.

Many independent rows are moved in bins, at about the cost of one statistic. Few rows, subjects,
strata and series are moved row by row. The observed pairing always comes first.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse

from kernscope._runtime.arrays import Array, to_dense
from kernscope._runtime.jit import jit
from kernscope._runtime.memory import require_memory
from kernscope.engine.grid import EMPTY, Features, block_products, centring_offsets, cross_sums
from kernscope.engine.kernel_sums import require_finite
from kernscope.engine.row_sums import sum_rows
from kernscope.engine.runner import Runner, Task
from kernscope.inputs.pooled import Pooled
from kernscope.kernels.base import Bound
from kernscope.resampling.relabelling import Draws

_VALUES_AT_ONCE = 2**19


class Crossing(Protocol):
    """Views of the cross-covariance between one named feature set of x and one of y."""

    @property
    def names(self) -> tuple[str, str]: ...

    def score(self, squares: np.ndarray) -> np.ndarray:
        """(views, pairings), from (pairings, entries) squared z-scores."""
        ...


@dataclass(frozen=True)
class Crossed:
    draws: Draws
    observed: np.ndarray
    """(x's features, y's features): the observed z-scores."""


@dataclass(frozen=True)
class Hsic:
    draws: Draws
    norms: np.ndarray
    """Each side's HSIC with itself."""

    @property
    def normalised(self) -> float:
        value = self.draws.values[0, 0]
        return float(value / np.prod(self.norms**0.5)) if value > self.draws.tolerance[0] else 0.0


@dataclass(frozen=True)
class BinPairings:
    grid: np.ndarray
    orders: np.ndarray
    """(pairings, bins): the bin of y that meets each bin of x."""
    stratum: np.ndarray
    """Bins of the same size share one."""
    enumerated: bool = False

    @property
    def size(self) -> int:
        """How many rows are in use."""
        return int(np.count_nonzero(self.grid != EMPTY))

    def work(self, cost: float) -> float:
        return self.grid.size**2 * (cost + len(self.grid) ** 2 / 100)

    def hsic(
        self, bounds: Sequence[Bound], sides: Sequence[Pooled], unbiased: bool, runner: Runner
    ) -> Hsic:
        sums = block_products(bounds, sides, self.grid, unbiased, runner)
        values = _sum_blocks(sums.table, self.orders)
        return _hsic(values, sums.squares, sums.levels, bounds, self.size, len(self.grid), unbiased)

    def cross(
        self,
        features: Sequence[Features],
        sides: Sequence[Pooled],
        crossings: Sequence[Crossing],
        runner: Runner,
    ) -> list[Crossed]:
        tables = cross_sums(features, sides, self.grid, [c.names for c in crossings], runner)
        tasks = [
            Task(self._score, *pair, self.size) for pair in zip(tables, crossings, strict=True)
        ]
        return runner.local().keep(tasks)

    def _score(self, table: np.ndarray, crossing: Crossing, rows: int) -> Crossed:
        for stratum in np.unique(self.stratum):
            alike = np.flatnonzero(self.stratum == stratum)
            block = table[alike[0] : alike[-1] + 1, alike[0] : alike[-1] + 1]
            # The mean over pairings becomes zero, and the observed sum keeps its size.
            block -= block.mean(axis=1, keepdims=True)
            block *= len(alike) / max(len(alike) - 1, 1)
        flat = table.reshape(*table.shape[:2], -1) * np.float32(rows**-0.5)
        step = max(_VALUES_AT_ONCE // max(flat.shape[2], 1), 1)
        starts = range(0, len(self.orders), step)
        scores = (_sum_pairs(flat, self.orders[start : start + step]) for start in starts)
        values = np.hstack([crossing.score(np.square(z, out=z)) for z in scores])
        return _crossed(values, _sum_pairs(flat, self.orders[:1]).reshape(table.shape[2:]))


@dataclass(frozen=True)
class RowPairings:
    rows: np.ndarray
    """The rows in use, in the order to which the blocks refer."""
    blocks: Sequence[Callable[[], np.ndarray]]
    """Each gives (pairings, rows): the place of the row of y that meets each row of x."""
    orbits: np.ndarray
    """Rows that can take each other's place share a number."""
    count: int
    stratified: bool
    enumerated: bool

    @property
    def size(self) -> int:
        return len(self.rows)

    def work(self, cost: float) -> float:
        return len(self.rows) ** 2 * (cost + self.count / 3)

    def hsic(
        self, bounds: Sequence[Bound], sides: Sequence[Pooled], unbiased: bool, runner: Runner
    ) -> Hsic:
        size = len(self.rows)
        require_memory(
            48.0 * size**2,
            f"The exact test on {size:,} rows with this design",
            'method="approximate" would fit.',
        )
        local = runner.local()
        tasks = [Task(self._gram, *pair, unbiased) for pair in zip(bounds, sides, strict=True)]
        (x, x_level), (y, y_level) = local.keep(tasks, 20.0 * size**2)
        tasks = [Task(_sum_entries, x, y, Task(block)) for block in self.blocks]
        values = np.concatenate(list(local.run(tasks, "HSIC", self.work(0))))
        squares, levels = np.array([np.vdot(x, x), np.vdot(y, y)]), np.array([x_level, y_level])
        return _hsic(values, squares, levels, bounds, size, size, unbiased)

    def _gram(self, bound: Bound, pooled: Pooled, unbiased: bool) -> tuple[np.ndarray, float]:
        points = bound.pooled_points(pooled, self.rows)
        gram = to_dense(bound.block(points, points)).astype(np.float64, order="C")
        require_finite(bound, gram, np.vdot(gram, gram))
        level = float(abs(gram).mean())
        if self.stratified:
            gram = centred_within(centred_within(gram, self.orbits).T.copy(), self.orbits)
        if unbiased:
            np.fill_diagonal(gram, 0)
        offsets = centring_offsets(gram.sum(axis=1), len(gram), unbiased)
        gram -= offsets[:, None] + offsets
        if unbiased:
            np.fill_diagonal(gram, 0)
        return gram, level

    def cross(
        self,
        features: Sequence[Features],
        sides: Sequence[Pooled],
        crossings: Sequence[Crossing],
        runner: Runner,
    ) -> list[Crossed]:
        runner = runner.local()
        x, y = (self._features(*pair, runner) for pair in zip(features, sides, strict=True))
        results = []
        for crossing in crossings:
            a, b = x[crossing.names[0]] * np.float32(len(self.rows) ** -0.5), y[crossing.names[1]]
            tasks = [Task(_score_rows, a, b, crossing, Task(block)) for block in self.blocks]
            work = self.count * a.size * b.shape[1] / 20
            values = np.hstack(list(runner.run(tasks, "cross-covariances", work)))
            results.append(_crossed(values, a.T @ b))
        return results

    def _features(self, features: Features, pooled: Pooled, runner: Runner) -> dict[str, Array]:
        starts = range(0, len(self.rows), 4096)
        blocks = runner.keep(
            [Task(features, runner.rows(pooled, self.rows[s : s + 4096])) for s in starts]
        )
        return {
            name: centred_within(np.vstack([block[name] for block in blocks]), self.orbits)
            for name, values in blocks[0].items()
            if not sparse.issparse(values)
        }


Pairings = BinPairings | RowPairings


def centred_within(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    sizes = np.bincount(groups)
    means = sum_rows(values, groups, len(sizes)) / sizes[:, None]
    return values - means.astype(values.dtype)[groups]


def _hsic(
    sums: np.ndarray,
    squares: np.ndarray,
    levels: np.ndarray,
    bounds: Sequence[Bound],
    rows: int,
    pieces: int,
    unbiased: bool,
) -> Hsic:
    pairs = rows * (rows - 3) if unbiased else rows**2
    rounding = max(np.finfo(bound.dtype).eps for bound in bounds)
    sizes = np.sqrt(squares / pairs)
    tolerance = 16 * rounding / pieces * np.prod(sizes + 1e3 * rounding * levels)
    tolerance += 256 * np.finfo(np.float64).eps * (sizes @ levels[::-1] + np.prod(sizes))
    if not unbiased and all(bound.kernel.positive_definite for bound in bounds):
        sums = np.maximum(sums, 0)  # a squared norm, which only rounding takes below zero
    return Hsic(Draws(sums[None] / pairs, np.array([tolerance])), squares / pairs)


def _crossed(values: np.ndarray, observed: np.ndarray) -> Crossed:
    return Crossed(
        Draws(values.astype(np.float64), 1e-5 * abs(values).max(axis=1) + 1e-9), observed
    )


def _score_rows(x: np.ndarray, y: np.ndarray, crossing: Crossing, orders: np.ndarray) -> np.ndarray:
    swapped = y.shape[1] > x.shape[1]  # moving the narrower side copies less
    if swapped:
        x, y, orders = y, x, np.argsort(orders, axis=1)
    step = max(_VALUES_AT_ONCE // max(y.size, x.shape[1] * y.shape[1], 1), 1)
    values = []
    for start in range(0, len(orders), step):
        batch = orders[start : start + step]
        moved = y.take(batch.T, axis=0).reshape(len(y), len(batch) * y.shape[1])
        scores = (moved.T @ x).reshape(len(batch), y.shape[1], x.shape[1])
        scores = np.square(scores if swapped else scores.swapaxes(1, 2), order="C")
        values.append(crossing.score(scores.reshape(len(batch), x.shape[1] * y.shape[1])))
    return np.hstack(values)


@jit
def _sum_blocks(table: np.ndarray, orders: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(orders))
    for a in range(len(table)):
        for b in range(len(table)):
            block = table[a, b]
            for draw in range(len(orders)):
                sums[draw] += block[np.uint64(orders[draw, a]), np.uint64(orders[draw, b])]
    return sums


@jit
def _sum_entries(x: np.ndarray, y: np.ndarray, orders: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(orders))
    for draw in range(len(orders)):
        order, total = orders[draw], 0.0
        for i in range(len(order)):
            x_row, y_row = x[i], y[order[i]]
            for j in range(i):
                total += x_row[j] * y_row[np.uint32(order[j])]
            total += x_row[i] * y_row[order[i]] / 2
        sums[draw] = 2 * total
    return sums


@jit
def _sum_pairs(table: np.ndarray, orders: np.ndarray) -> np.ndarray:
    count, width = len(table), table.shape[2]
    sums = np.zeros((len(orders), width), np.float32)
    for first in range(0, width, 384):  # this much of the table stays in the cache
        span = range(np.uint64(first), np.uint64(min(first + 384, width)))
        for draw in range(len(orders)):
            total, order = sums[draw], orders[draw]
            for a in range(0, count - 3, 4):
                p, q = table[a, order[a]], table[a + 1, order[a + 1]]
                r, s = table[a + 2, order[a + 2]], table[a + 3, order[a + 3]]
                for k in span:
                    total[k] += p[k] + q[k] + r[k] + s[k]
            for a in range(count - count % 4, count):
                p = table[a, order[a]]
                for k in span:
                    total[k] += p[k]
    return sums
