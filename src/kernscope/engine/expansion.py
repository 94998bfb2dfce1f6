"""Weighted sums of a kernel over the pooled rows, at any points."""

import numpy as np

from kernscope._runtime.arrays import Array, slices, to_host
from kernscope.engine.kernel_sums import panel_rows, prepared_panels
from kernscope.engine.runner import Runner, Task
from kernscope.inputs.pooled import Pooled
from kernscope.kernels.base import Bound, Points


def expand(
    bound: Bound,
    pooled: Pooled,
    weights: np.ndarray,
    rows: Array,
    runner: Runner,
    others_only: bool = False,
) -> np.ndarray:
    """For each of the encoded `rows`, the sum over pooled rows z of weight(z) k(row, z).

    With `others_only`, for unit weights and a kernel that peaks at 1, a pooled row skips itself.
    """
    used = np.flatnonzero(weights)
    if not len(used):
        return np.zeros(rows.shape[0])
    panels = [used[panel] for panel in slices(len(used), panel_rows(bound, len(used), runner))]
    centres = list(zip(prepared_panels(bound, pooled, panels, runner), panels, strict=True))
    strip = int(np.clip(2e8 / (bound.cost * len(used)), 32, 256))
    tasks = [
        Task(_expand_strip, bound, rows[part], centres, weights, others_only)
        for part in slices(rows.shape[0], strip)
    ]
    work = bound.cost * len(used) * rows.shape[0]
    return np.concatenate(list(runner.run(tasks, "witness", work)))


def _expand_strip(
    bound: Bound,
    rows: Array,
    centres: list[tuple[Points, np.ndarray]],
    weights: np.ndarray,
    others_only: bool,
) -> np.ndarray:
    points = bound.prepare(to_host(rows))
    total = np.zeros(rows.shape[0])
    met_itself = np.zeros(rows.shape[0], bool)
    for prepared, numbers in centres:
        block = bound.block(points, prepared)
        total += block @ weights[numbers].astype(block.dtype)
        if others_only:
            met_itself |= block.max(axis=1) == 1
    return total - met_itself
