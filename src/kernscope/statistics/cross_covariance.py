"""Views of the cross-covariances between features of x and of y, on every pairing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from kernscope._runtime.arrays import is_sparse
from kernscope._runtime.jit import jit
from kernscope.engine.grid import Features, cross_sums
from kernscope.engine.row_sums import sum_rows
from kernscope.engine.runner import Runner, Task
from kernscope.inputs.pooled import Pooled
from kernscope.resampling.pairings import BinPairings, ByShifts, ByUnits, Pairings, SignedPairings
from kernscope.resampling.signs import Signs
from kernscope.statistics.views import Draws, View
from kernscope.statistics.weighted_products import Products, weighted_products

_VALUES_AT_ONCE = 2**19
_ROUNDING = 1e-5
"""Of a sum of many float32 squares, relative to its size."""

Names: TypeAlias = tuple[str, str]
"""A set of x's features, and one of y's."""


@dataclass(frozen=True, eq=False)
class Crossing:
    names: Names
    views: Sequence[View]
    weights: np.ndarray
    """(entries, views that are weighted sums of the squared z-scores)"""
    handicaps: np.ndarray | None = None
    """For a last view that takes the largest entry: what is taken from each."""
    columns: Sequence[tuple[int, str]] = ()
    """The side and the column behind each view, if it has one."""

    def statistics(self, squares: np.ndarray) -> np.ndarray:
        """(views, pairings), from (pairings, entries) squared z-scores."""
        sums = (squares @ self.weights).T
        if self.handicaps is None:
            return sums
        return np.vstack([sums, (squares - self.handicaps.ravel()).max(axis=1)])


@dataclass(frozen=True)
class Crossed(Draws):
    crossing: Crossing
    observed: np.ndarray
    """(x's features, y's features): the observed z-scores."""


@dataclass(frozen=True)
class CrossDraws(Draws):
    parts: Sequence[Crossed]


@dataclass(frozen=True, eq=False)
class CrossViews:
    features: Sequence[Features]
    sides: Sequence[Pooled]
    crossings: Sequence[Crossing]
    runner: Runner

    @property
    def views(self) -> list[View]:
        return [view for crossing in self.crossings for view in crossing.views]

    def draws(self, pairings: Pairings) -> CrossDraws:
        parts = cross(self.features, self.sides, self.crossings, pairings, self.runner)
        whole = Draws.stack(parts)
        return CrossDraws(whole.values, whole.tolerance, parts)


def cross(
    features: Sequence[Features],
    sides: Sequence[Pooled],
    crossings: Sequence[Crossing],
    pairings: Pairings,
    runner: Runner,
) -> list[Crossed]:
    names = [crossing.names for crossing in crossings]
    if isinstance(pairings, SignedPairings):
        products = weighted_products(features, sides, names, pairings.layout.bins, runner)
        each = zip(products, crossings, strict=True)
        return runner.local().keep([Task(_by_signs, *own, pairings.signs) for own in each])
    if isinstance(pairings, BinPairings):
        tables = cross_sums(features, sides, pairings.layout.grid, names, runner)
        tasks = [Task(_in_bins, *own, pairings) for own in zip(tables, crossings, strict=True)]
        return runner.local().keep(tasks)
    runner, layout, results = runner.local(), pairings.layout, []
    x, y = (_centred_features(*own, layout, runner) for own in zip(features, sides, strict=True))
    for crossing in crossings:
        a, b = x[crossing.names[0]] * np.float32(layout.size**-0.5), y[crossing.names[1]]
        blocks = [Task(_by_rows, a, b, crossing, Task(block)) for block in pairings.blocks]
        work = pairings.count * a.size * b.shape[1] / 20
        values = np.hstack(list(runner.run(blocks, "cross-covariances", work)))
        results.append(_crossed(values, crossing, a.T @ b))
    return results


def _by_signs(products: Products, crossing: Crossing, signs: Signs) -> Crossed:
    values = np.hstack([crossing.statistics(squares) for squares in products.squares(signs)])
    return _crossed(values, crossing, products.observed)


def _in_bins(table: np.ndarray, crossing: Crossing, pairings: BinPairings) -> Crossed:
    layout, orders = pairings.layout, pairings.orders
    for stratum in np.unique(layout.stratum):
        alike = np.flatnonzero(layout.stratum == stratum)
        block = table[alike[0] : alike[-1] + 1, alike[0] : alike[-1] + 1]
        # The mean over pairings becomes zero, and the observed sum keeps its size.
        block -= block.mean(axis=1, keepdims=True)
        block *= len(alike) / max(len(alike) - 1, 1)
    flat = table.reshape(*table.shape[:2], -1) * np.float32(layout.size**-0.5)
    step = max(_VALUES_AT_ONCE // max(flat.shape[2], 1), 1)
    sums = (_sum_by_pairing(flat, orders[i : i + step]) for i in range(0, len(orders), step))
    values = np.hstack([crossing.statistics(np.square(z, out=z)) for z in sums])
    return _crossed(values, crossing, _sum_by_pairing(flat, orders[:1]).reshape(table.shape[2:]))


def _centred_features(
    features: Features, pooled: Pooled, layout: ByShifts | ByUnits, runner: Runner
) -> dict[str, np.ndarray]:
    pieces = np.split(layout.rows, range(4096, layout.size, 4096))
    blocks = runner.keep([Task(features, runner.rows(pooled, rows)) for rows in pieces])
    return {
        name: centred_within(np.vstack([block[name] for block in blocks]), layout.orbits)
        for name, values in blocks[0].items()
        if not is_sparse(values)
    }


def centred_within(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    sizes = np.bincount(groups)
    means = sum_rows(values, groups, len(sizes)) / sizes[:, None]
    return values - means.astype(values.dtype)[groups]


def _crossed(values: np.ndarray, crossing: Crossing, observed: np.ndarray) -> Crossed:
    tolerance = _ROUNDING * abs(values).max(axis=1) + 1e-9
    return Crossed(values.astype(np.float64), tolerance, crossing, observed)


def _by_rows(x: np.ndarray, y: np.ndarray, crossing: Crossing, orders: np.ndarray) -> np.ndarray:
    swapped = y.shape[1] > x.shape[1]  # moving the narrower side copies less
    if swapped:
        x, y, orders = y, x, np.argsort(orders, axis=1)
    step = max(_VALUES_AT_ONCE // max(y.size, x.shape[1] * y.shape[1], 1), 1)
    values = []
    for batch in np.split(orders, range(step, len(orders), step)):
        moved = y.take(batch.T, axis=0).reshape(len(y), len(batch) * y.shape[1])
        z = (moved.T @ x).reshape(len(batch), y.shape[1], x.shape[1])
        squares = np.square(z if swapped else z.swapaxes(1, 2), order="C")
        values.append(crossing.statistics(squares.reshape(len(batch), x.shape[1] * y.shape[1])))
    return np.hstack(values)


@jit
def _sum_by_pairing(table: np.ndarray, orders: np.ndarray) -> np.ndarray:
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
