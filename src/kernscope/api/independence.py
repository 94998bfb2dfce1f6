"""Are paired rows independent?"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from kernscope.api.ambiguity import under_every_reading
from kernscope.api.association import associate
from kernscope.api.conditioning import associate_given, require_conditional
from kernscope.api.options import (
    KernelLike,
    Options,
    Seed,
    kernels_by_side,
    make_runner,
    sample_names,
    seed_of,
)
from kernscope.api.stated_design import StatedDesign
from kernscope.api.weighting import require_weighable
from kernscope.inputs.annotated import represented
from kernscope.inputs.covariates import Given
from kernscope.inputs.detect import opened
from kernscope.results.independence import IndependenceResult

KernelBySide = KernelLike | tuple[KernelLike | None, KernelLike | None]


def independence(
    x: Any,
    y: Any,
    *,
    kernel: KernelBySide | list[KernelBySide] | None = None,
    null: str = "permutation",
    method: str = "auto",
    n_resamples: int = 1999,
    alpha: float = 0.05,
    unbiased: bool = True,
    given: Any = None,
    weights: Any = None,
    groups: Any = None,
    strata: Any = None,
    paired: bool = False,
    series: bool | None = None,
    missing: str | None = None,
    types: Mapping[str, str] | None = None,
    use_rep: str | tuple[str | None, str | None] | None = None,
    names: Sequence[str] = ("x", "y"),
    rng: Seed = None,
    workers: int | None = None,
    progress: bool | None = None,
    device: object = None,
    client: Any = None,
) -> IndependenceResult:
    """Test whether row i of x is independent of row i of y, by HSIC.

    kernel: None adapts over views and scales. One kernel serves both sides, a tuple gives one
        for each side, and a list of either gives one test that adapts over the list.
    given: covariates, to test whether x and y are independent once those are known: data with a
        row for each of theirs, or the names of columns of x or y. The p-value is then approximate.
    weights: each row's survey or importance weight, or the name of a column of x or y. The p-value
        is then approximate.
    groups: each row's subject. Whole subjects of y are then moved against those of x.
    strata: each row's stratum, to test for dependence within strata. Either may be the names of
        columns of x or y, which are then not tested.
    paired: changes nothing, since these rows are always paired.
    use_rep: one for both sides, or a tuple with one for each.

    The other options are those of `two_sample`.
    """
    runner, seed = make_runner(workers, progress, device, client), seed_of(rng)
    options = Options(
        n_resamples, alpha, runner, seed, unbiased, null=null, method=method, missing=missing
    ).checked()
    kernels, stated = kernels_by_side(kernel), StatedDesign(groups, strata, False, series)
    if weights is not None:
        require_weighable(options, given)
    sides = represented({"x": opened(x), "y": opened(y)}, use_rep, sides=True)
    stated, sides = stated.from_columns(sides, weights, sides=True)
    named = dict(zip(sample_names(names, 2), sides.values(), strict=True))
    if given is None:
        return under_every_reading(partial(associate, named, kernels, options, stated), types)
    require_conditional(options, stated)
    covariates, named = Given.of_sides(given, named)
    test = partial(associate_given, named, covariates, kernels, options, stated)
    return under_every_reading(test, types)
