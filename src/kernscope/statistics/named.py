"""Views for kernels that the user names."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from kernscope._runtime.arrays import Array
from kernscope.engine.bins import Bins
from kernscope.engine.expansion import expand
from kernscope.engine.kernel_sums import kernel_sums
from kernscope.engine.runner import Runner
from kernscope.inputs.blind import Blind
from kernscope.inputs.pooled import Pooled
from kernscope.kernels.base import Bound, Kernel, Use
from kernscope.kernels.radial import RadialKernel, bind_together
from kernscope.statistics.mmd import MmdViews
from kernscope.statistics.views import View


def bind_all(kernels: Sequence[Kernel], data: Blind, use: Use) -> list[Bound]:
    """Bind the kernels, in order; radial ones that stand together share their distances."""
    bounds: list[Bound] = []
    for radial, run in groupby(kernels, lambda kernel: isinstance(kernel, RadialKernel)):
        together: list[Any] = list(run)
        if radial:
            bounds.append(bind_together(together, data, use))
        else:
            bounds.extend(kernel.bind(data, use) for kernel in together)
    return bounds


def kernel_views(bound: Bound) -> list[View]:
    kernels = [bound.layer(index).kernel for index in range(bound.depth)]
    return [View(type(kernel).__name__, scale_of(kernel), 1.0, kernel) for kernel in kernels]


def scale_of(kernel: Kernel) -> str:
    bandwidth = getattr(kernel, "bandwidth", None)
    return "" if bandwidth is None else f"bandwidth {float(f'{bandwidth:.3g}'):g}"


def exact_family(bound: Bound, data: Blind, bins: Bins, unbiased: bool, runner: Runner) -> MmdViews:
    sums = kernel_sums(bound, data.pooled, bins, runner)
    layers = [partial(_uncentred, bound, index, data) for index in range(bound.depth)]
    witness = partial(kernel_witness, layers, data.pooled, bins, runner.local())
    return MmdViews(kernel_views(bound), sums, witness, unbiased, bound.dtype)


def _uncentred(bound: Bound, index: int, data: Blind) -> Bound:
    """The kernel with all its terms: those that cancel in MMD still shift the witness."""
    layer = bound.layer(index)
    return layer if isinstance(layer.kernel, RadialKernel) else layer.kernel.bind(data, Use())


def kernel_witness(
    layers: Sequence[Callable[[], Bound]],
    pooled: Pooled,
    bins: Bins,
    runner: Runner,
    index: int,
    contrast: np.ndarray,
    rows: Array,
) -> np.ndarray:
    return expand(layers[index](), pooled, bins.by_row(contrast), rows, runner)
