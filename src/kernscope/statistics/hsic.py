"""HSIC for a kernel on each side on every pairing: over all pairs of rows, or through landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from kernscope._runtime.arrays import to_dense
from kernscope._runtime.jit import jit
from kernscope._runtime.memory import require_memory
from kernscope.engine.grid import block_products
from kernscope.engine.kernel_sums import require_finite
from kernscope.engine.runner import Runner, Task
from kernscope.inputs.blind import Blind
from kernscope.inputs.pooled import Pooled
from kernscope.kernels.base import Bound, Kernel, Use
from kernscope.kernels.radial import Gaussian
from kernscope.notes import Note
from kernscope.resampling.pairings import (
    BinPairings,
    ByShifts,
    ByUnits,
    Pairings,
    RowPairings,
    SignedPairings,
)
from kernscope.statistics.cross_covariance import Crossing, centred_within, cross
from kernscope.statistics.named import scale_of, with_candidates
from kernscope.statistics.nystrom import Components
from kernscope.statistics.spectrum import centre_gram
from kernscope.statistics.views import Draws, View
from kernscope.statistics.weighted_products import WeightedHsic

_MOST_RUNGS = 4
"""Of each side, under "cv". Every one meets every one of the other side."""
_BIASED_UP_TO_ROWS = 30
"""Up to here the unbiased estimate, which drops the diagonals, had less power in simulations."""
_KERNEL_ROUNDINGS, _LEVEL_ROUNDINGS, _SUM_ROUNDINGS = 16, 1000, 256
"""Generous counts of the roundings in a kernel's value, in what centring leaves of its level, and
in a sum. Too many only make near ties count as ties, which keeps the level."""
_RANKED_BY_BIASED = Note(
    "With so few informative rows the unbiased HSIC discards much of the evidence, so pairings "
    "were ranked by the biased one. The null distribution is shifted to match the statistic.",
    "method",
)


def bind_sides(
    kernels: Sequence[Kernel | None], sides: Sequence[Blind], use: Use
) -> list[tuple[Bound, ...]]:
    """A kernel for each side, bound. "cv" gives several, from the widest rung to the finest."""
    candidates = []
    for kernel, data in zip(kernels, sides, strict=True):
        rungs = with_candidates([kernel or Gaussian()], data)
        chosen = np.linspace(0, len(rungs) - 1, min(len(rungs), _MOST_RUNGS)).round().astype(int)
        candidates.append([rungs[index].bind(data, use) for index in chosen])
    return list(product(*candidates))


def hsic_view(bounds: Sequence[Bound]) -> View:
    x, y = (bound.kernel for bound in bounds)
    name = " and ".join(dict.fromkeys(type(kernel).__name__ for kernel in (x, y)))
    return View(name, " and ".join(filter(None, map(scale_of, (x, y)))), 1.0, (x, y))


@dataclass(frozen=True)
class Hsic(Draws):
    norms: np.ndarray
    """Each side's HSIC with itself."""
    notes: tuple[Note, ...] = ()

    @property
    def normalised(self) -> float:
        value = self.values[0, 0]
        return float(value / np.prod(self.norms**0.5)) if value > self.tolerance[0] else 0.0


@dataclass(frozen=True, eq=False)
class HsicView:
    bounds: Sequence[Bound]
    sides: Sequence[Blind]
    exact: bool
    unbiased: bool
    runner: Runner
    weight: float = 1.0

    @property
    def views(self) -> list[View]:
        return [hsic_view(self.bounds).scaled(self.weight)]

    def draws(self, pairings: Pairings) -> Hsic:
        """Where the unbiased estimate says too little, it takes the biased one's ranks."""
        own = self.estimates(pairings)
        few = pairings.layout.size <= _BIASED_UP_TO_ROWS and not pairings.enumerated
        if not self.unbiased or (own.varies and not few):
            return own
        biased = replace(self, unbiased=False).estimates(pairings)
        values = biased.values - biased.values[:, :1] + own.values[:, :1]
        notes = (_RANKED_BY_BIASED,) if biased.varies else ()
        return Hsic(values, own.tolerance + biased.tolerance, own.norms, notes)

    def estimates(self, pairings: Pairings) -> Hsic:
        if not self.exact:
            return self._through_landmarks(pairings)
        if isinstance(pairings, SignedPairings):
            return self._by_signs(pairings)
        if isinstance(pairings, RowPairings):
            return self._by_rows(pairings)
        return self._in_bins(pairings)

    @property
    def _pooled(self) -> list[Pooled]:
        return [side.pooled for side in self.sides]

    def _in_bins(self, pairings: BinPairings) -> Hsic:
        grid, rows = pairings.layout.grid, pairings.layout.size
        sums = block_products(self.bounds, self._pooled, grid, self.unbiased, self.runner)
        values = _sum_blocks(sums.table, pairings.orders)
        return self._scaled(values, sums.squares, sums.levels, rows, len(grid))

    def _by_signs(self, pairings: SignedPairings) -> Hsic:
        sums = WeightedHsic(self.bounds, self._pooled, pairings.layout.bins, self.runner.local())
        values, norms = sums.resampled(pairings.signs)
        rounding = _KERNEL_ROUNDINGS * max(np.finfo(bound.dtype).eps for bound in self.bounds)
        tolerance = np.array([rounding * abs(values).max()])
        return Hsic((values - values[0] + sums.estimate(self.unbiased))[None], tolerance, norms)

    def _by_rows(self, pairings: RowPairings) -> Hsic:
        layout, runner, rows = pairings.layout, self.runner.local(), pairings.layout.size
        job = f"The exact test on {rows:,} rows with this design"
        require_memory(48.0 * rows**2, job, 'method="approximate" would fit.')
        tasks = [
            Task(self._gram, *own, layout) for own in zip(self.bounds, self._pooled, strict=True)
        ]
        (x, x_level), (y, y_level) = runner.keep(tasks, 20.0 * rows**2)
        blocks = [Task(_sum_entries, x, y, Task(block)) for block in pairings.blocks]
        values = np.concatenate(list(runner.run(blocks, "HSIC", rows**2 * pairings.count / 3)))
        squares, levels = np.array([np.vdot(x, x), np.vdot(y, y)]), np.array([x_level, y_level])
        return self._scaled(values, squares, levels, rows, rows)

    def _gram(
        self, bound: Bound, pooled: Pooled, layout: ByShifts | ByUnits
    ) -> tuple[np.ndarray, float]:
        """The centred matrix, and the size of the kernel's values."""
        points = bound.pooled_points(pooled, layout.rows)
        gram = to_dense(bound.block(points, points)).astype(np.float64, order="C")
        require_finite(bound, gram, np.vdot(gram, gram))
        level = float(abs(gram).mean())
        if layout.stratified:
            gram = centred_within(centred_within(gram, layout.orbits).T.copy(), layout.orbits)
        centre_gram(gram, self.unbiased)
        return gram, level

    def _scaled(
        self, sums: np.ndarray, squares: np.ndarray, levels: np.ndarray, rows: int, pieces: int
    ) -> Hsic:
        """The tolerance has two parts: the kernels' own rounding, which averages out over the
        pieces that move, and that of centring and summing in float64.
        """
        terms = rows * (rows - 3) if self.unbiased else rows**2
        rounding = max(np.finfo(bound.dtype).eps for bound in self.bounds)
        sizes = np.sqrt(squares / terms)
        of_kernels = rounding / pieces * np.prod(sizes + _LEVEL_ROUNDINGS * rounding * levels)
        of_sums = np.finfo(np.float64).eps * (sizes @ levels[::-1] + np.prod(sizes))
        tolerance = _KERNEL_ROUNDINGS * of_kernels + _SUM_ROUNDINGS * of_sums
        if not self.unbiased and all(bound.kernel.positive_definite for bound in self.bounds):
            sums = np.maximum(sums, 0)  # a squared norm, which only rounding takes below zero
        return Hsic(sums[None] / terms, np.array([tolerance]), squares / terms)

    def _through_landmarks(self, pairings: Pairings) -> Hsic:
        """HSIC is the sum of the components' squared covariances, weighted by their eigenvalues."""
        x, y = (Components.fit(*own) for own in zip(self.bounds, self.sides, strict=True))
        weights = np.outer(x.eigenvalues, y.eigenvalues).reshape(-1, 1)
        unit = abs(weights).max() or 1.0
        crossing = Crossing(("components", "components"), [], (weights / unit).astype(np.float32))
        [draws] = cross([x, y], self._pooled, [crossing], pairings, self.runner)
        rows = (
            pairings.layout.bins.sizes.sum()
            if isinstance(pairings, SignedPairings)
            else pairings.layout.size
        )
        chance = draws.values[:, -max(draws.values.size - 1, 1) :].mean()
        values = ((draws.values - chance) * unit + (0 if self.unbiased else weights.sum())) / rows
        norms = np.array([side.eigenvalues @ side.eigenvalues for side in (x, y)])
        return Hsic(values, draws.tolerance * unit / rows, norms)


def has_columns(views: Sequence[HsicView]) -> bool:
    """Whether the sides can be explained by columns, as Gram matrices and objects cannot."""
    precomputed = any(bound.kernel.precomputed for view in views for bound in view.bounds)
    return not precomputed and all(side.pooled.kind != "objects" for side in views[0].sides)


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
