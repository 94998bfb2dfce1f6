"""Do several samples share a distribution, and if not, which pairs differ?"""

from collections.abc import Mapping, Sequence
from typing import Any

from kernscope.api.options import (
    KernelLike,
    Options,
    Seed,
    as_kernels,
    make_runner,
    sample_names,
    seed_of,
)
from kernscope.api.sample_question import answer
from kernscope.api.stated_design import StatedDesign
from kernscope.api.weighting import require_weighable
from kernscope.errors import InputError
from kernscope.inputs.detect import opened
from kernscope.resampling.dealing import MOST_SAMPLES
from kernscope.results.result import listed
from kernscope.results.samples import KSampleResult


def k_sample(
    samples: Sequence[Any] | Mapping[Any, Any],
    *,
    control: Any = None,
    kernel: KernelLike | Sequence[KernelLike] | None = None,
    null: str = "permutation",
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
    names: Sequence[str] | None = None,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool | None = None,
    device: object = None,
    client: Any = None,
) -> KSampleResult:
    """Test whether all the samples, a list or a dict by name, share a distribution.

    `result.pairs()` then tests each pair, or each sample against the one named `control`, from
    the same pass over the data. The other options are those of `two_sample`.
    """
    if not isinstance(samples, Mapping | list | tuple):
        raise InputError(
            f"samples must be a list or a dict, not {type(samples).__name__}. To split a table: "
            "{name: part.drop(columns=by) for name, part in table.groupby(by)}."
        )
    if not 2 <= len(samples) <= MOST_SAMPLES:
        raise InputError(f"k_sample takes 2 to {MOST_SAMPLES} samples, not {len(samples):,}.")
    by_key = dict(samples if isinstance(samples, Mapping) else enumerate(samples))
    spelled = sample_names(list(by_key) if names is None else names, len(by_key))
    if control is not None and str(control) not in spelled:
        raise InputError(f"control={control!r} is not among the samples: {listed(spelled)}.")
    runner, seed = make_runner(workers, progress, device, client), seed_of(rng)
    options = Options(
        n_resamples, alpha, runner, seed, unbiased, null=null, method=method, missing=missing
    ).checked()
    named = dict(zip(spelled, map(opened, by_key.values()), strict=True))
    if weights is not None:
        require_weighable(options, given)
    stated, named = StatedDesign(groups, strata, paired, series).from_columns(named, weights)
    asked = named, as_kernels(kernel), options, stated, types
    control = None if control is None else str(control)
    return answer(*asked, given=given, tolerance=tolerance, control=control)
