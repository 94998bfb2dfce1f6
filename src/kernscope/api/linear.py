"""The linear-time two-sample test, with its normal null."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kernscope._runtime.randomness import Stream
from kernscope._runtime.threads import single_threaded_blas
from kernscope.api.options import Options
from kernscope.api.stated_design import StatedDesign
from kernscope.engine.runner import Runner
from kernscope.errors import InputError
from kernscope.features.embeddings import vector_data
from kernscope.inference.analytic import normal_verdict
from kernscope.inputs.blind import MOST_ROWS, Blind
from kernscope.inputs.matrices import as_matrix
from kernscope.inputs.pooled import Pooled
from kernscope.inputs.ranges import column_range
from kernscope.inputs.samples import pool
from kernscope.inputs.streams import drained
from kernscope.kernels.base import Bound, Kernel, Use
from kernscope.kernels.radial import Gaussian, RadialKernel
from kernscope.notes import Note, Weight
from kernscope.resampling.design import Design
from kernscope.resampling.serial import find_series
from kernscope.results.samples import TwoSampleResult
from kernscope.statistics.linear import Runs, linear_terms
from kernscope.statistics.named import is_cross_validated, kernel_views

_MEDIAN_ROWS = 256
_MEMORIES_TO_A_RUN = 2
_LEAST_TERMS = 16
_HARMLESS_MEMORY = 3
"""Rows are paired at random, so a short memory hardly reaches the statistic."""
_INSTEAD = 'Use method="approximate", which is near-linear.'


class _Pass(NamedTuple):
    pooled: Pooled
    bound: Bound
    runs: Runs
    terms: np.ndarray
    design: Design


def linear_test(
    samples: Mapping[str, Any],
    kernels: list[Kernel],
    options: Options,
    stated: StatedDesign,
    types: Mapping[str, str] | None,
) -> TwoSampleResult:
    _refuse_what_does_not_fit(kernels, options, stated)
    notes, missing = options.check_null([[kernel] for kernel in kernels], stated), options.missing
    kernel = kernels[0] if kernels else Gaussian()
    kind = kernel.takes if kernels else None
    samples, read, tables = drained(samples, kind, not kernels, missing, types)
    if tables is not None:
        _refuse_subjects(tables.subject_column)
        types = None
    plain = isinstance(kernel, RadialKernel) and kernel.bandwidth != "rate"
    run = partial(_pass, kernel, options, stated.series)
    found = None
    with single_threaded_blas():
        if (
            plain
            and not types
            and missing in (None, "raise")
            and _are_large_floats(*samples.values())
        ):
            found = _unchecked_pass(samples, options, run)
        if found is None:
            pooled = pool(samples, kind=kind, adaptive=not kernels, missing=missing, types=types)
            _refuse_subjects(pooled.context.subject_column)
            few = plain and pooled.kind == "vectors"
            data = Blind(pooled, options.rng(Stream.ROW_ORDER), _MEDIAN_ROWS if few else MOST_ROWS)
            found = run(data if kernels else vector_data(data))
    pooled, bound, runs, terms, design = found
    notes = [*read, *pooled.notes, *notes]
    if design.series is not None:
        note = f"Rows were treated as a series, and paired in runs of {runs.length:,}."
        notes.append(Note(note, "design"))
    if len(set(pooled.sizes)) > 1:
        note = (
            f"The linear method takes as many rows from each sample: {2 * runs.fours:,}, "
            'chosen at random. method="approximate" uses them all.'
        )
        notes.append(Note(note, "method", Weight.NOTABLE))
    verdict = normal_verdict(terms, runs.fours, options.alpha)
    return TwoSampleResult(
        **options.fields(kernel_views(bound), verdict, design, notes),
        method="linear",
        names=pooled.names,
        sizes=pooled.sizes,
        unshared_columns=(pooled if tables is None else tables).unshared,
        _evidence=None,
    )


def _refuse_subjects(column: str) -> None:
    if column:
        raise InputError(
            f'Column {column!r} marks subjects, which method="linear" cannot allow for. {_INSTEAD}'
        )


def _pass(kernel: Kernel, options: Options, as_series: bool | None, data: Blind) -> _Pass:
    series, sizes, length = None, data.pooled.sizes, 1
    if as_series is not False:
        series = find_series(data, declared=bool(as_series), may_wander=True)
    if series is not None:
        longest = max(min(sizes) // (2 * _LEAST_TERMS), 1)
        length = min(math.ceil(_MEMORIES_TO_A_RUN * series.memory), longest)
        if series.memory > max(1 if series.order is not None else longest, _HARMLESS_MEMORY):
            raise InputError(
                'The rows form a series that is too short for method="linear", or out of order. '
                f"{_INSTEAD} series=False takes them as independent."
            )
    bound = kernel.bind(data, Use(centred=True))
    runs = Runs.draw(sizes, length, options.rng(Stream.RESAMPLES))
    terms = linear_terms(bound, data.pooled, runs, options.runner)
    return _Pass(data.pooled, bound, runs, terms, Design(series=series))


def _are_large_floats(x: Any, y: Any) -> bool:
    if not all(type(a) in (np.ndarray, np.memmap) and a.dtype in ("f4", "f8") for a in (x, y)):
        return False
    return x.shape[1:] == y.shape[1:] and min(x.size, y.size) >= 2**16 and min(len(x), len(y)) > 1


def _unchecked_pass(
    samples: Mapping[str, Any], options: Options, run: Callable[[Blind], _Pass]
) -> _Pass | None:
    """Checking the rows first would cost as much as the pass, which meets any NaN itself.
    If it does, the answer is None, and pooling will name the place.
    """
    pooled = Pooled(tuple(map(as_matrix, samples.values())), tuple(samples), np.asarray)
    data = Blind(pooled, options.rng(Stream.ROW_ORDER), _MEDIAN_ROWS)
    low, high = (end.astype(np.float64) for end in column_range(data.rows()))
    if not np.isfinite([low, high]).all():
        return None
    try:
        with np.errstate(invalid="ignore"):
            found = run(data.with_pooled(replace(pooled, low=low, high=high)))
    except InputError:
        return None
    unread = (part[found.runs.unread(len(part))] for part in pooled.parts)
    return found if all(np.isfinite(column_range(r)).all() for r in unread if len(r)) else None


def _refuse_what_does_not_fit(
    kernels: list[Kernel], options: Options, stated: StatedDesign
) -> None:
    if not options.unbiased:
        raise InputError(f'method="linear" has no biased estimate. {_INSTEAD}')
    if options.null != "normal":
        raise InputError(f'null="{options.null}" does not fit method="linear". Use null="normal".')
    if stated.labelled or stated.paired:
        raise InputError(f'method="linear" takes no groups=, strata= or paired=. {_INSTEAD}')
    if len(kernels) > 1 or any(map(is_cross_validated, kernels)):
        raise InputError(f'method="linear" takes one fixed kernel, and cannot choose. {_INSTEAD}')
    if options.runner.device is not None or type(options.runner) is not Runner:
        raise InputError(f'method="linear" takes neither device= nor client=. {_INSTEAD}')
