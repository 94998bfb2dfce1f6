"""The test behind `two_sample` and `k_sample`: pooled rows, bins, views, one p-value."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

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
from kernscope.engine.bins import Bins
from kernscope.explain.evidence import Evidence
from kernscope.features.embeddings import vector_data
from kernscope.inference.verdict import Verdict
from kernscope.inputs.blind import Blind
from kernscope.inputs.samples import pool
from kernscope.kernels.base import Bound, Kernel, Use
from kernscope.kernels.combined import common_kind
from kernscope.kernels.euclidean import Space
from kernscope.kernels.radial import Gaussian
from kernscope.resampling.dealing import deal
from kernscope.resampling.design import Design
from kernscope.resampling.units import exchanged_units
from kernscope.results.result import view_table
from kernscope.results.samples import KSampleResult, TwoSampleResult
from kernscope.statistics.default import default_families, is_text
from kernscope.statistics.mmd import MmdViews, observed_mmd, unevenly_stratified
from kernscope.statistics.named import bind_all, exact_family
from kernscope.statistics.nystrom import near_linear_family
from kernscope.statistics.repeats import Repeats
from kernscope.statistics.spectrum import GramSpectrum
from kernscope.statistics.views import Family

_TEXT_PAIRS = 2e6
_WITHIN_STRATA = "The strata are unbalanced, so the statistic compares rows within strata only."


def compare(
    samples: Mapping[str, Any],
    kernels: list[Kernel],
    options: Options,
    stated: StatedDesign,
    unbiased: bool,
    missing: str | None,
    types: Mapping[str, str],
) -> KSampleResult:
    notes = []
    if options.null != "permutation":
        notes = [] if kernels else [ONE_KERNEL.format(null=options.null)]
        several = len(kernels) > 1 or any(map(is_cross_validated, kernels))
        check_analytic_null(options.null, several, stated)
        kernels = kernels or [Gaussian()]
    kind = common_kind(kernels) if kernels else None
    with working(options.runner.workers):
        pooled = pool(
            samples,
            kind=kind,
            adaptive=not kernels,
            missing=missing,
            aligned=stated.paired,
            types=types,
        )
        data = Blind(pooled, options.rng(0))
        use = Use(single=float32_pays(pooled.size), centred=True)
        bounds = bind_all(with_candidates(kernels, data), data, use)
        if options.null != "permutation":
            require_definite(options.null, bounds[0].kernel)
        viewed = data if kernels else vector_data(data)
        notes = [*viewed.pooled.notes, *notes]
        design = stated.among_samples(viewed)
        return _Comparison(viewed, bounds, options, unbiased, notes).run(design)


@dataclass(frozen=True)
class _Comparison:
    data: Blind
    bounds: list[Bound]
    """Empty for the adaptive default."""
    options: Options
    unbiased: bool
    notes: list[str]

    def run(self, design: Design) -> KSampleResult:
        options, pooled, rng = self.options, self.data.pooled, self.options.rng(1)
        units = exchanged_units(pooled.sizes, design, options.rng(2))
        bins = deal(pooled.sizes, units, rng)
        exact = self._is_exact()
        families = self._families(bins, exact)
        repeats = None
        if design.is_copy is not None and not self.bounds:
            repeats = Repeats(pooled, design.is_copy)
            families.append(repeats.family(bins))
        evidence = Evidence(
            self.data, bins, families, options.runner.local(), options.n_resamples, options.alpha
        )
        notes = [*self.notes, *design.notes, *units.notes]
        if unevenly_stratified(bins) and design.strata is not None:
            notes.append(_WITHIN_STRATA)
        null, verdict = options.null, None
        if null != "permutation":
            verdict = self._analytic_verdict(families[0], bins) if design.independent_rows else None
            if verdict is None:
                notes.append(no_limit(null, design))
        if verdict is None:
            null, verdict = "permutation", evidence.verdict(rng)
        views = view_table(evidence.views, verdict)
        remarks: tuple[str, ...] = ()
        if repeats is not None and verdict.view_pvalues[-1] <= options.alpha:
            remarks = (repeats.describe(),)
        return (TwoSampleResult if bins.samples == 2 else KSampleResult)(
            **options.fields(verdict, design, notes),
            method="exact" if exact else "approximate",
            null=null,
            kernel=next(view.kernel for view in views if view.kernel is not None),
            views=views,
            names=pooled.names,
            sizes=pooled.sizes,
            unshared_columns=pooled.unshared,
            _evidence=evidence,
            _verdict=verdict,
            _remarks=remarks,
        )

    def _is_exact(self) -> bool:
        if any(bound.kernel.precomputed for bound in self.bounds):
            self.options.require_every_pair()
            return True
        pairs = self.data.pooled.size**2 / 2
        if self.options.method == "auto" and not self.bounds and is_text(self.data):
            return pairs < _TEXT_PAIRS
        costs = [bound.cost * (not bound.linear) for bound in self.bounds]
        return self.options.is_exact(pairs * sum(costs or [1.5 + Space.fit(self.data).cost / 2]))

    def _families(self, bins: Bins, exact: bool) -> list[Family]:
        data, runner = self.data, self.options.runner
        if not self.bounds:
            return default_families(data, bins, exact, float32_pays(data.pooled.size), runner)
        families: list[Family] = []
        for bound in self.bounds:
            if exact or bound.linear:
                families.append(exact_family(bound, data, bins, self.unbiased, runner))
            else:
                layers = map(bound.layer, range(bound.depth))
                families += [
                    near_linear_family(b, data, bins, self.unbiased, runner) for b in layers
                ]
        return families

    def _analytic_verdict(self, family: Family, bins: Bins) -> Verdict | None:
        from kernscope.inference.analytic import analytic_verdict, limit_applies

        assert isinstance(family, MmdViews)
        options, pooled = self.options, self.data.pooled
        spectra = (
            GramSpectrum.estimate(self.bounds[0], self.data, options.null, options.runner.local()),
            GramSpectrum.of_labels(pooled.sizes),
        )
        if not limit_applies(*spectra, pooled.size):
            return None
        scale = (pooled.size - sum(size**2 for size in pooled.sizes) / pooled.size) / 2
        unbiased, shown = (observed_mmd(f, bins) for f in (replace(family, unbiased=True), family))
        return analytic_verdict(options.null, *spectra, scale, unbiased, shown, options.alpha)
