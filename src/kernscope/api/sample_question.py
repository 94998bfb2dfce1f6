"""Which test answers a call of `two_sample` or `k_sample`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from kernscope.api.adjusted_comparison import compare_given
from kernscope.api.ambiguity import under_every_reading
from kernscope.api.comparison import compare
from kernscope.api.conditioning import require_conditional
from kernscope.api.linear import linear_test
from kernscope.api.options import METHODS, NULLS, Options
from kernscope.api.stated_design import StatedDesign
from kernscope.errors import InputError, require_positive
from kernscope.explain.distances import MOST_PAIRS
from kernscope.inputs.covariates import Given
from kernscope.inputs.detect import opened
from kernscope.inputs.split import Parts, Split
from kernscope.kernels.base import Kernel
from kernscope.results.samples import KSampleResult

PAIR_CHOICES = (*NULLS, "normal"), (*METHODS, "linear")
"""The nulls and the methods for two samples."""


def answer(
    samples: Mapping[str, Any],
    kernels: list[Kernel],
    options: Options,
    stated: StatedDesign,
    types: Mapping[str, str] | None,
    *,
    given: Any,
    tolerance: float | None,
    control: str | None = None,
    split: Split | None = None,
) -> KSampleResult:
    if options.method == "linear" and given is None:
        if tolerance is not None:
            raise InputError(
                'method="linear" keeps no rows to measure. Use another with tolerance=.'
            )
        return replace(linear_test(samples, kernels, options, stated, types), control=control)
    if options.null == "normal" and given is None:
        raise InputError(
            'null="normal" fits method="linear" only. '
            'Here the nulls are "permutation", "spectrum" and "gamma".'
        )
    if tolerance is not None:
        _require_measurable(tolerance, len(samples), kernels, given is not None, control)
    samples = {name: opened(data) for name, data in samples.items()}
    test: Callable[[Mapping[str, str]], KSampleResult]

    def numbered(parts: Mapping[str, Any]) -> Mapping[str, Any]:
        return parts if split is None else Parts(parts, split)

    if given is None:
        test = partial(compare, numbered(samples), kernels, options, stated)
    else:
        require_conditional(options, stated)
        covariates, samples = Given.of_samples(given, samples)
        covariates = replace(covariates, parts=numbered(covariates.parts))
        test = partial(compare_given, numbered(samples), covariates, kernels, options, stated)

    def finished(types: Mapping[str, str]) -> KSampleResult:
        result = replace(test(types), control=control)
        if tolerance is None:
            return result
        return result._against(float(tolerance), is_named=bool(kernels) or options.is_analytic)

    return under_every_reading(finished, types)


def _require_measurable(
    tolerance: float, samples: int, kernels: list[Kernel], is_adjusted: bool, control: str | None
) -> None:
    require_positive("tolerance", tolerance)
    if samples > 2 and is_adjusted:
        raise InputError("tolerance= with given= takes two samples. Compare them pair by pair.")
    if control is None and samples * (samples - 1) // 2 > MOST_PAIRS:
        raise InputError(
            f"tolerance= measures every pair of samples, and {samples} have too many. Name one as "
            "control=, to measure the others from it."
        )
    if odd := [kernel for kernel in kernels if not kernel.positive_definite]:
        raise InputError(f"{odd[0]!r} is not positive definite, so it gives no distance to bound.")
