"""The test behind `two_sample` and `k_sample`."""

from collections.abc import Mapping
from typing import Any

from kernscope._runtime.randomness import Stream
from kernscope._runtime.threads import working
from kernscope.api.options import Options
from kernscope.api.stated_design import StatedDesign
from kernscope.explain.evidence import Evidence
from kernscope.features.embeddings import vector_data
from kernscope.inference.analytic import mmd_limit
from kernscope.inference.driver import run
from kernscope.inputs.blind import Blind
from kernscope.inputs.samples import pool
from kernscope.kernels.base import Kernel, common_kind
from kernscope.kernels.radial import Gaussian
from kernscope.resampling.detection import among_samples
from kernscope.resampling.relabelling import Relabel
from kernscope.results.samples import KSampleResult, TwoSampleResult
from kernscope.statistics.method import is_exact_for_samples, use_for
from kernscope.statistics.named import bind_all, with_candidates
from kernscope.statistics.nystrom import named_families
from kernscope.statistics.sample_views import default_families


def compare(
    samples: Mapping[str, Any],
    kernels: list[Kernel],
    options: Options,
    stated: StatedDesign,
    types: Mapping[str, str],
) -> KSampleResult:
    notes = options.check_null([[kernel] for kernel in kernels], stated)
    if options.is_analytic:
        kernels = kernels or [Gaussian()]
    kind, runner = common_kind(kernels) if kernels else None, options.runner
    with working(runner.workers):
        pooled = pool(
            samples,
            kind=kind,
            adaptive=not kernels,
            missing=options.missing,
            aligned=stated.paired,
            types=types,
        )
        data, use = Blind(pooled, options.rng(Stream.ROW_ORDER)), use_for(pooled)
        bounds = bind_all(with_candidates(kernels, data), data, use)
        data = data if kernels else vector_data(data)

        design = among_samples(stated.design([pooled]), data, stated.series)
        rng = options.rng(Stream.RESAMPLES)
        scheme = Relabel.deal(pooled.sizes, design, rng)

        exact = is_exact_for_samples(options.method, data, bounds, runner)
        if kernels:
            families = named_families(bounds, data, scheme.bins, exact, options.unbiased, runner)
        else:
            families = default_families(data, scheme.bins, design, exact, use.single, runner)
        outcome = run(families, scheme, options, rng)
        if options.is_analytic:
            limit = mmd_limit(options.null, bounds[0], data, families[0], scheme.bins, runner)
            outcome = limit.judged(outcome, design, options.alpha)

    notes = [*data.pooled.notes, *notes, *design.notes, *scheme.notes]
    significant = zip(outcome.views, outcome.verdict.view_pvalues <= options.alpha, strict=True)
    return (TwoSampleResult if len(samples) == 2 else KSampleResult)(
        **options.fields(outcome.views, outcome.verdict, design, notes),
        method="exact" if exact else "approximate",
        names=pooled.names,
        sizes=pooled.sizes,
        unshared_columns=pooled.unshared,
        _evidence=Evidence(
            data,
            scheme.bins,
            families,
            runner.local(),
            options.n_resamples,
            options.alpha,
            scheme.unjudged,
            stated.labelled,
        ),
        _verdict=outcome.verdict,
        _remarks=tuple(view.finding for view, found in significant if found and view.finding),
    )
