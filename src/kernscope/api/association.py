"""The test behind `independence`: two sides, their pairings, views, one p-value."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from kernscope._runtime.threads import working
from kernscope.api.choices import (
    ONE_KERNEL,
    check_analytic_null,
    is_cross_validated,
    no_limit,
    require_definite,
    with_candidates,
)
from kernscope.api.options import Options, float32_pays
from kernscope.api.stated_design import StatedDesign
from kernscope.explain.links import Links
from kernscope.features.embeddings import vector_data
from kernscope.inference.verdict import Verdict, judge
from kernscope.inputs.blind import Blind
from kernscope.inputs.samples import pool_sides
from kernscope.kernels.base import Bound, Kernel, Use
from kernscope.kernels.combined import common_kind
from kernscope.kernels.radial import Gaussian
from kernscope.resampling.design import Design
from kernscope.resampling.pairing import pairings
from kernscope.resampling.relabelling import Draws
from kernscope.results.independence import IndependenceResult
from kernscope.results.result import strongest_first, view_table
from kernscope.statistics.crossings import SHARES, default_crossings, fit_sides
from kernscope.statistics.hsic import hsic_view, near_linear_hsic
from kernscope.statistics.pairings import BinPairings, Hsic, Pairings
from kernscope.statistics.spectrum import GramSpectrum

_CELLS_FROM_ROWS = 1024
_MOST_RUNGS = 4
_BIASED_UP_TO_ROWS = 30
_RANKED_BY_BIASED = (
    "With so few informative rows the unbiased HSIC discards much of the evidence, so pairings "
    "were ranked by the biased one. The null distribution is shifted to match the statistic."
)


def associate(
    x: Any,
    y: Any,
    names: list[str],
    kernels: list[list[Kernel | None]],
    options: Options,
    stated: StatedDesign,
    unbiased: bool,
    missing: str | None,
    types: Mapping[str, str],
) -> IndependenceResult:
    """A side with no kernel of its own gets a Gaussian on its default encoding."""
    adaptive, notes = not kernels, []
    named = [[kernel for pair in kernels if (kernel := pair[side])] for side in (0, 1)]
    if options.null != "permutation":
        several = len(kernels) > 1 or any(map(is_cross_validated, named[0] + named[1]))
        check_analytic_null(options.null, several, stated)
        adaptive, notes = False, [ONE_KERNEL.format(null=options.null)] * adaptive
    x_kind, y_kind = (common_kind(side) if side else None for side in named)
    with working(options.runner.workers):
        pooled = pool_sides(
            x,
            y,
            kinds=(x_kind, y_kind),
            adaptive=(not named[0], not named[1]),
            missing=missing,
            least_rows=4,
            types=types,
        )
        # Each side has its own random order, so nothing fitted can see which rows are paired.
        given = [Blind(side, options.rng(10 + index)) for index, side in enumerate(pooled)]
        sides = [data if own else vector_data(data) for data, own in zip(given, named, strict=True)]
        use = Use(single=float32_pays(pooled[0].size), centred=True)
        bounds = [pair for item in kernels or [[None, None]] for pair in _bind(item, sides, use)]
        if options.null != "permutation":
            for bound in bounds[0]:
                require_definite(options.null, bound.kernel)
        for name, side in zip(names, sides, strict=True):
            notes += [f"{name}: {note}" for note in side.pooled.notes]
        design = stated.across_sides(sides)
        return _Association(sides, names, bounds, adaptive, options, unbiased, notes).run(design)


def _bind(pair: Sequence[Kernel | None], sides: Sequence[Blind], use: Use) -> list[Sequence[Bound]]:
    """The pair, bound. With "cv", a few rungs of one side, from the widest to the finest, go
    against those of the other.
    """
    candidates = []
    for kernel, data in zip(pair, sides, strict=True):
        rungs = with_candidates([kernel or Gaussian()], data)
        chosen = np.linspace(0, len(rungs) - 1, min(len(rungs), _MOST_RUNGS)).round().astype(int)
        candidates.append([rungs[index].bind(data, use) for index in chosen])
    return list(product(*candidates))


@dataclass(frozen=True)
class _Association:
    sides: list[Blind]
    names: list[str]
    bounds: list[Sequence[Bound]]
    adaptive: bool
    options: Options
    unbiased: bool
    notes: list[str]

    def run(self, design: Design) -> IndependenceResult:
        options, rows = self.options, self.sides[0].pooled.size
        moved, notes = pairings(self.sides, design, options.n_resamples, options.rng(1))
        notes = [*self.notes, *design.notes, *notes]
        precomputed = any(b.kernel.precomputed for pair in self.bounds for b in pair)
        if precomputed:
            options.require_every_pair()
        work = sum(moved.work(x.cost + y.cost) for x, y in self.bounds)
        exact = precomputed or options.is_exact(work)
        estimates = [self._hsic(pair, moved, exact, self.unbiased) for pair in self.bounds]
        views = [hsic_view(pair, SHARES["Gaussian"]) for pair in self.bounds]
        draws, by_biased = self._ranked(estimates, moved, exact)
        has_columns = not precomputed and all(s.pooled.kind != "objects" for s in self.sides)
        folds = design.folds(rows, 5)
        links = Links(self.sides, self.names, moved, folds, options.runner.local(), has_columns)
        if self.adaptive:
            self._add_default_views(links, moved)
            views += [view for crossing, _ in links.crossed for view in crossing.views]
            draws += [sums.draws for _, sums in links.crossed]
        null, verdict = options.null, None
        if null != "permutation":
            if design.independent_rows:
                verdict = self._analytic_verdict(estimates[0], moved, exact)
            if verdict is None:
                notes.append(no_limit(null, design))
        if verdict is None:
            notes += [_RANKED_BY_BIASED] * by_biased
            weights = [view.weight for view in views]
            null = "permutation"
            verdict = judge(Draws.stack(draws), weights, options.alpha, moved.enumerated)
        table = view_table(views, verdict)
        best = next(estimates[i] for i in strongest_first(views, verdict) if i < len(estimates))
        return IndependenceResult(
            **options.fields(verdict, design, notes),
            method="exact" if exact else "approximate",
            null=null,
            kernel=next(view.kernel for view in table if view.kernel is not None),
            views=table,
            names=tuple(self.names),
            sizes=(rows,),
            _links=links,
            _normalised=None if self.adaptive else best.normalised,
        )

    def _hsic(self, bounds: Sequence[Bound], moved: Pairings, exact: bool, unbiased: bool) -> Hsic:
        runner = self.options.runner
        if exact:
            return moved.hsic(bounds, [side.pooled for side in self.sides], unbiased, runner)
        return near_linear_hsic(bounds, self.sides, moved, unbiased, runner)

    def _ranked(
        self, estimates: list[Hsic], moved: Pairings, exact: bool
    ) -> tuple[list[Draws], bool]:
        """The draws to rank, and whether a note must say that they are the biased HSIC's."""
        draws = [estimate.draws for estimate in estimates]
        few = self.sides[0].pooled.size <= _BIASED_UP_TO_ROWS and not moved.enumerated
        if not self.unbiased or (not few and any(each.varies for each in draws)):
            return draws, False
        biased = (self._hsic(pair, moved, exact, False).draws for pair in self.bounds)
        draws = [b.shifted_to(u) for b, u in zip(biased, draws, strict=True)]
        return draws, not self.adaptive and any(each.varies for each in draws)

    def _add_default_views(self, links: Links, moved: Pairings) -> None:
        runner, pooled = self.options.runner, [side.pooled for side in self.sides]
        cells = isinstance(moved, BinPairings) and pooled[0].size >= _CELLS_FROM_ROWS
        links.sides = fit_sides(self.sides, cells, runner.local())
        crossings = default_crossings(*links.sides)
        sums = moved.cross(links.sides, pooled, crossings, runner)
        links.keep(crossings, sums)

    def _analytic_verdict(self, shown: Hsic, moved: Pairings, exact: bool) -> Verdict | None:
        from kernscope.inference.analytic import analytic_verdict, limit_applies

        options, rows = self.options, self.sides[0].pooled.size
        x, y = (
            GramSpectrum.estimate(bound, data, options.null, options.runner.local())
            for bound, data in zip(self.bounds[0], self.sides, strict=True)
        )
        if not limit_applies(x, y, rows):
            return None
        unbiased = shown if self.unbiased else self._hsic(self.bounds[0], moved, exact, True)
        value, reported = (float(estimate.draws.values[0, 0]) for estimate in (unbiased, shown))
        return analytic_verdict(options.null, x, y, rows, value, reported, options.alpha)
