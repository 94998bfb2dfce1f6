"""Do two samples share a distribution?"""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from kernscope.api.options import (
    KernelLike,
    Options,
    Seed,
    as_kernels,
    make_runner,
    sample_names,
    seed_of,
)
from kernscope.api.sample_question import PAIR_CHOICES, answer
from kernscope.api.stated_design import StatedDesign
from kernscope.api.weighting import require_weighable
from kernscope.inputs.annotated import represented
from kernscope.results.two_samples import TwoSampleResult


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
    tolerance: float | None = None,
    given: Any = None,
    weights: Any = None,
    groups: Any = None,
    strata: Any = None,
    paired: bool = False,
    series: bool | None = None,
    missing: str | None = None,
    types: Mapping[str, str] | None = None,
    use_rep: str | None = None,
    names: Sequence[str] = ("x", "y"),
    rng: Seed = None,
    workers: int | None = None,
    progress: bool | None = None,
    device: object = None,
    client: Any = None,
) -> TwoSampleResult:
    """Test whether x and y share a distribution, by maximum mean discrepancy.

    x, y: arrays, tables, AnnData, paths, or lists of texts, series or graphs; a row is an
        observation.
    kernel: None adapts over views and scales; one kernel gives the textbook test; a list adapts
        over the list.
    null: "permutation" (exact, and the default), "spectrum" or "gamma". method="linear" has
        only "normal".
    method: "exact" (every pair), "approximate" (near-linear), "linear", or "auto".
    tolerance: the largest difference that you accept, as a column's distance or, with a named
        kernel, as the MMD. The test then rejects only a larger one; see also `within_tolerance`.
    given: covariates, to compare rows that are alike in those: the names of columns, or a pair of
        tables or arrays. The p-value is then approximate.
    weights: survey or importance weights, to compare the weighted distributions: a column's name,
        or a pair of arrays, with None for equal weights. The p-value is then approximate.
    groups, strata: each row's subject, or stratum: a pair of arrays, or the names of columns,
        which are then not tested.
    paired: row i of x belongs with row i of y.
    series: whether the rows are in time order; None decides from how alike neighbours are.
    missing: "keep", "raise" or "drop". Tables keep blanks and arrays raise, unless told.
    types: what some columns are, by name: "number", "category", "text", "time", "subject" or
        "ignore". The others' roles are judged from their values.
    use_rep: an entry of an AnnData's `obsm` or `layers`, to test in place of X. Other options name
        columns of its `obs`.
    names: what the result calls the samples.
    rng: a seed or a Generator. `result.seed` repeats a run.
    device, client: a torch device for the pass over pairs, or a Dask client for all passes.
    """
    if null is None:
        null = "normal" if method == "linear" else "permutation"
    runner, seed = make_runner(workers, progress, device, client), seed_of(rng)
    options = Options(
        n_resamples, alpha, runner, seed, unbiased, null=null, method=method, missing=missing
    ).checked(*PAIR_CHOICES)
    samples = represented(dict(zip(sample_names(names, 2), (x, y), strict=True)), use_rep)
    kernels, stated = as_kernels(kernel), StatedDesign(groups, strata, paired, series)
    if weights is not None:
        require_weighable(options, given)
    stated, samples = stated.from_columns(samples, weights)
    result = answer(samples, kernels, options, stated, types, given=given, tolerance=tolerance)
    return cast(TwoSampleResult, result)
