"""MMD^2 and HSIC as numbers, in float64 throughout."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kernscope._runtime.threads import working
from kernscope.api.options import KernelLike, as_kernel, for_each_side, make_runner
from kernscope.engine.bins import Bins
from kernscope.inputs.blind import Blind
from kernscope.inputs.samples import pool, pool_sides
from kernscope.kernels.base import Use
from kernscope.resampling.pairings import BinPairings, InBins
from kernscope.statistics.hsic import HsicView
from kernscope.statistics.mmd import observed_mmd
from kernscope.statistics.named import exact_family


def mmd2(
    x: Any,
    y: Any,
    *,
    kernel: KernelLike,
    unbiased: bool = True,
    missing: str | None = None,
    types: Mapping[str, str] | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    device: object = None,
    client: Any = None,
) -> float:
    """The squared maximum mean discrepancy. The unbiased estimate can be negative."""
    named, runner = as_kernel(kernel), make_runner(workers, progress, device, client)
    with working(runner.workers):
        pooled = pool(
            {"x": x, "y": y}, kind=named.takes, adaptive=False, missing=missing, types=types
        )
        data = Blind(pooled)
        labels = np.arange(2, dtype=np.int16)
        bins = Bins(labels.repeat(pooled.sizes), labels, labels, np.array(pooled.sizes, float))
        family = exact_family(named.bind(data, Use(centred=True)), data, bins, unbiased, runner)
        return observed_mmd(family, bins)


def hsic(
    x: Any,
    y: Any,
    *,
    kernel: KernelLike | tuple[KernelLike, KernelLike],
    unbiased: bool = True,
    missing: str | None = None,
    types: Mapping[str, str] | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    device: object = None,
    client: Any = None,
) -> float:
    """The Hilbert-Schmidt independence criterion, with one kernel or a pair, one for each side.

    The biased estimate is the sum of (HKH * HLH) / n^2. The unbiased one can be negative.
    """
    kernels = [as_kernel(side) for side in for_each_side(kernel)]
    runner = make_runner(workers, progress, device, client)
    with working(runner.workers):
        sides = pool_sides(
            x,
            y,
            kinds=(kernels[0].takes, kernels[1].takes),
            adaptive=(False, False),
            missing=missing,
            types=types,
            least_rows=4 if unbiased else 2,
        )
        data = [Blind(pooled) for pooled in sides]
        bounds = [k.bind(side, Use(centred=True)) for k, side in zip(kernels, data, strict=True)]
        as_given = BinPairings(InBins.of(np.arange(sides[0].size), 1), np.zeros((1, 1), np.int16))
        view = HsicView(bounds, data, True, unbiased, runner)
        return float(view.estimates(as_given).values[0, 0])
