"""Which kernels and which null a call comes to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from kernscope.api.stated_design import StatedDesign
from kernscope.errors import InputError
from kernscope.features.landmarks import Landmarks
from kernscope.inputs.blind import Blind
from kernscope.kernels.base import Kernel, Use
from kernscope.resampling.design import Design

ONE_KERNEL = "The {null} null takes one kernel, so this is a Gaussian at the median distance."


def check_analytic_null(null: str, several: bool, stated: StatedDesign) -> None:
    if stated.declared:
        raise InputError(
            f'null="{null}" is for independent rows. With a design, use null="permutation".'
        )
    if several:
        raise InputError(
            f'null="{null}" takes one fixed kernel. To choose among several, use '
            'null="permutation".'
        )


def no_limit(null: str, design: Design) -> str:
    """Why the analytic null that was asked for did not give the p-value."""
    need = "independent rows"
    if design.independent_rows:
        need = (
            "many rows to share the statistic, and here a few carry it (a small sample, rare "
            "values or a narrow kernel)"
        )
    return f"The {null} null needs {need}. The p-value is from the permutation null."


def require_definite(null: str, kernel: Kernel) -> None:
    if not kernel.positive_definite:
        raise InputError(
            f'null="{null}" needs a positive definite kernel, and {kernel!r} is not one. '
            'Use null="permutation", which fits every kernel.'
        )


def is_cross_validated(kernel: Kernel) -> bool:
    return getattr(kernel, "bandwidth", None) == "cv"


def with_candidates(kernels: Sequence[Kernel], data: Blind) -> list[Kernel]:
    """Replace each "cv" kernel by one for each rung of the ladder.

    The unbiased statistic scores every row by a witness fitted to the others, which is
    leave-one-out validation. Each resample repeats the choice, so the level is kept.
    """
    expanded: list[Kernel] = []
    for kernel in kernels:
        if not is_cross_validated(kernel):
            expanded.append(kernel)
            continue
        scalable: Any = kernel
        rungs = Landmarks(data, False).rungs
        median = scalable.with_bandwidth("median").bind(data, Use()).kernel.bandwidth
        widths = rungs.bandwidths * (median / rungs.median)
        expanded += [scalable.with_bandwidth(width) for width in widths.tolist()]
    return expanded
