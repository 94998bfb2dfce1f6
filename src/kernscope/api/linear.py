"""The linear-time two-sample test, with its normal null."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from kernscope._runtime.threads import single_threaded_blas
from kernscope.api.choices import ONE_KERNEL, is_cross_validated
from kernscope.api.dependence import Dependence, follows_time
from kernscope.api.options import Options
from kernscope.engine.runner import Runner
from kernscope.errors import InputError
from kernscope.inputs.blind import MOST_ROWS, Blind
from kernscope.inputs.matrices import as_matrix
from kernscope.inputs.pooled import Pooled
from kernscope.inputs.samples import pool
from kernscope.inputs.scan import column_range
from kernscope.inputs.streams import drained
from kernscope.kernels.base import Bound, Kernel, Use
from kernscope.kernels.embeddings import vector_data
from kernscope.kernels.radial import Gaussian, RadialKernel
from kernscope.nulls.pvalues import LEAST_PVALUE, Verdict
from kernscope.results.result import view_table
from kernscope.results.samples import TwoSampleResult
from kernscope.statistics.linear import Runs, linear_terms
from kernscope.statistics.named import kernel_views

_MEDIAN_ROWS = 256

_Pass = tuple[Pooled, Bound, Runs, np.ndarray]


def linear_test(
    samples: Mapping[str, Any],
    kernels: list[Kernel],
    options: Options,
    dependence: Dependence,
    missing: str | None,
) -> TwoSampleResult:
    _refuse_what_does_not_fit(kernels, options, dependence)
    kernel = kernels[0] if kernels else Gaussian()
    kind = kernel.takes if kernels else None
    samples, read = drained(samples, kind, not kernels, missing)
    plain = isinstance(kernel, RadialKernel) and kernel.bandwidth != "rate"
    found = None
    with single_threaded_blas():
        if plain and missing in (None, "raise") and _are_large_floats(*samples.values()):
            found = _unchecked_pass(samples, kernel, options)
        if found is None:
            pooled = pool(samples, kind=kind, adaptive=not kernels, missing=missing)
            few = plain and pooled.kind == "vectors"
            data = Blind(pooled, options.rng(0), _MEDIAN_ROWS if few else MOST_ROWS)
            if dependence.series is None and follows_time([data]):
                raise InputError(
                    'The rows form a time series, which method="linear" cannot allow for. Use '
                    'method="approximate", or series=False to take them as independent.'
                )
            found = _pass(data if kernels else vector_data(data), kernel, options)
    pooled, bound, runs, terms = found
    notes = [*read, *pooled.notes, *[ONE_KERNEL.format(null="normal")] * (not kernels)]
    if len(set(pooled.sizes)) > 1:
        notes.append(
            f"The linear method takes as many rows from each sample: {2 * runs.fours:,}, "
            'chosen at random. method="approximate" uses them all.'
        )
    verdict = _normal_verdict(terms, runs.fours, options.alpha)
    return TwoSampleResult(
        **options.fields(verdict, notes),
        method="linear",
        null="normal",
        design="rows",
        kernel=bound.kernel,
        views=view_table(kernel_views(bound), verdict),
        names=pooled.names,
        sizes=pooled.sizes,
        _evidence=None,
    )


def _pass(data: Blind, kernel: Kernel, options: Options) -> _Pass:
    bound = kernel.bind(data, Use(centred=True))
    runs = Runs.draw(data.pooled.sizes, options.rng(1))
    return data.pooled, bound, runs, linear_terms(bound, data.pooled, runs, options.runner)


def _are_large_floats(x: Any, y: Any) -> bool:
    if not all(type(a) in (np.ndarray, np.memmap) and a.dtype in ("f4", "f8") for a in (x, y)):
        return False
    return x.shape[1:] == y.shape[1:] and min(x.size, y.size) >= 2**16 and min(len(x), len(y)) > 1


def _unchecked_pass(samples: Mapping[str, Any], kernel: Kernel, options: Options) -> _Pass | None:
    """Checking the rows first would cost as much as the pass, which meets any NaN itself.
    If it does, the answer is None, and pooling will name the place.
    """
    pooled = Pooled(tuple(map(as_matrix, samples.values())), tuple(samples), np.asarray)
    data = Blind(pooled, options.rng(0), _MEDIAN_ROWS)
    low, high = (end.astype(np.float64) for end in column_range(data.rows()))
    if not np.isfinite([low, high]).all():
        return None
    try:
        found = _pass(data.with_pooled(replace(pooled, low=low, high=high)), kernel, options)
    except InputError:
        return None
    unread = (part[found[2].unread(len(part))] for part in pooled.parts)
    return found if all(np.isfinite(column_range(r)).all() for r in unread if len(r)) else None


def _refuse_what_does_not_fit(
    kernels: list[Kernel], options: Options, dependence: Dependence
) -> None:
    instead = 'Use method="approximate", which is near-linear.'
    if options.null not in ("permutation", "normal"):
        raise InputError(f'null="{options.null}" does not fit method="linear". Use null="normal".')
    if dependence.declared:
        raise InputError(
            'method="linear" is for independent rows, without groups=, strata=, paired= or '
            f"series=True. {instead}"
        )
    if len(kernels) > 1 or any(map(is_cross_validated, kernels)):
        raise InputError(f'method="linear" takes one fixed kernel, and cannot choose. {instead}')
    if options.runner.device is not None or type(options.runner) is not Runner:
        raise InputError(f'method="linear" takes neither device= nor client=. {instead}')


def _normal_verdict(terms: np.ndarray, fours: int, alpha: float) -> Verdict:
    """Under the null each term is as likely as its negative, so their sum is judged against their
    own squares. The continuity correction matters where a few terms carry the sum.
    """
    unit = float(abs(terms).max())
    statistic, score, pvalue, threshold = float(terms.sum()) / fours, 0.0, 1.0, 0.0
    if unit:
        sizes = abs(terms) / unit
        deviation = unit * float(np.sqrt(sizes @ sizes)) / fours
        correction = unit * float(sizes**2 @ sizes / (sizes @ sizes)) / fours
        score, threshold = statistic / deviation, correction - deviation * ndtri(alpha)
        pvalue = max(float(ndtr((correction - statistic) / deviation)), LEAST_PVALUE)
    smallest = max(float(ndtr((1 - len(terms)) / len(terms) ** 0.5)), LEAST_PVALUE)
    return Verdict.of_limit(statistic, score, pvalue, threshold, min(smallest, pvalue))
