"""Do two samples share a distribution?"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, cast

from kernscope.api.adjusted_comparison import compare_given
from kernscope.api.ambiguity import under_every_reading
from kernscope.api.comparison import compare
from kernscope.api.conditioning import require_conditional
from kernscope.api.linear import linear_test
from kernscope.api.options import (
    METHODS,
    NULLS,
    KernelLike,
    Options,
    Seed,
    as_kernels,
    make_runner,
    sample_names,
    seed_of,
)
from kernscope.api.stated_design import StatedDesign
from kernscope.errors import InputError
from kernscope.inputs.covariates import Given
from kernscope.inputs.detect import opened
from kernscope.results.samples import TwoSampleResult


def two_sample(
    x: Any,
    y: Any,
    *,
    kernel: KernelLike | Sequence[KernelLike] | None = None,
    null: str | None = None,
    method: str = "auto",
    n_resamples: int = 1999,
    alpha: float = 0.05,
    unbiased: bool = True,
    given: Any = None,
    groups: Any = None,
    strata: Any = None,
    paired: bool = False,
    series: bool | None = None,
    missing: str | None = None,
    types: Mapping[str, str] | None = None,
    names: Sequence[str] = ("x", "y"),
    rng: Seed = None,
    workers: int | None = None,
    progress: bool | None = None,
    device: object = None,
    client: Any = None,
) -> TwoSampleResult:
    """Test whether x and y share a distribution, by maximum mean discrepancy.

    x, y: arrays, tables, paths, or lists of texts, series or graphs; a row is an observation.
    kernel: None adapts over views and scales; one kernel gives the textbook test; a list adapts
        over the list.
    null: "permutation" (exact, and the default), "spectrum" or "gamma". method="linear" has
        only "normal".
    method: "exact" (every pair), "approximate" (near-linear), "linear", or "auto".
    given: covariates, to compare rows that are alike in those: the names of columns, or a pair of
        tables or arrays. The p-value is then approximate.
    groups, strata: each row's subject, or stratum: a pair of arrays, or the names of columns,
        which are then not tested.
    paired: row i of x belongs with row i of y.
    series: whether the rows are in time order; None decides from how alike neighbours are.
    missing: "keep", "raise" or "drop". Tables keep blanks and arrays raise, unless told.
    types: what some columns are, by name: "number", "category", "text", "time", "subject" or
        "ignore". The others' roles are judged from their values.
    names: what the result calls the samples.
    rng: a seed or a Generator. `result.seed` repeats a run.
    device, client: a torch device for the pass over pairs, or a Dask client for all passes.
    """
    if null is None:
        null = "normal" if method == "linear" else "permutation"
    runner, seed = make_runner(workers, progress, device, client), seed_of(rng)
    options = Options(
        n_resamples, alpha, runner, seed, unbiased, null=null, method=method, missing=missing
    ).checked((*NULLS, "normal"), (*METHODS, "linear"))
    samples = dict(zip(sample_names(names, 2), (x, y), strict=True))
    kernels, stated = as_kernels(kernel), StatedDesign(groups, strata, paired, series)
    stated, samples = stated.from_columns(samples)
    if given is not None:
        require_conditional(options, stated)
        covariates, samples = Given.of_samples(given, samples)
        adjusted = partial(compare_given, samples, covariates, kernels, options, stated)
        return cast(TwoSampleResult, under_every_reading(adjusted, types))
    if method == "linear":
        return linear_test(samples, kernels, options, stated, types)
    if null == "normal":
        raise InputError(
            'null="normal" fits method="linear" only. '
            'Here the nulls are "permutation", "spectrum" and "gamma".'
        )
    samples = {name: opened(data) for name, data in samples.items()}
    test = partial(compare, samples, kernels, options, stated)
    return cast(TwoSampleResult, under_every_reading(test, types))
