"""What the analytic nulls need to know of a centred Gram matrix, from a few bounded blocks."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kernscope._runtime.arrays import to_dense
from kernscope.engine.grid import centring_offsets
from kernscope.engine.runner import Runner, Task
from kernscope.inputs.blind import Blind
from kernscope.kernels.base import Bound

_BLOCK_ROWS, _MOST_BLOCKS = 640, 8
"""These bound the time, which grows as the cube of a block's rows."""
_KEPT_EIGENVALUES = 96
"""The smaller ones add up to a nearly normal term."""


@dataclass(frozen=True)
class GramSpectrum:
    eigenvalues: np.ndarray
    """The largest in size, of the kernel's operator; empty if they were not asked for."""
    second: float
    third: float
    """The sums of all the eigenvalues' squares and cubes."""
    lumpiness: float
    """From 1 when all rows weigh alike in the matrix, to about n when a few carry it."""

    @classmethod
    def of_labels(cls, sizes: tuple[int, ...]) -> Self:
        """The kernel that is n / n_g within sample g: MMD is HSIC with that on one side."""
        shares, rank = np.array(sizes) / sum(sizes), len(sizes) - 1
        return cls(np.ones(rank), rank, rank, float(shares @ (1 / shares - 1) ** 2) / rank**2)

    @classmethod
    def estimate(cls, bound: Bound, data: Blind, null: str, runner: Runner) -> Self:
        eigenvalues = null == "spectrum"
        if len(data.order) < 4:
            return cls(np.empty(0), 0.0, 0.0, np.inf)
        order = data.order[: _BLOCK_ROWS * _MOST_BLOCKS]
        blocks = np.array_split(order, -(-len(order) // _BLOCK_ROWS))
        tasks = [
            Task(_of_block, bound, runner.points(bound, data.pooled, rows), eigenvalues and not i)
            for i, rows in enumerate(blocks)
        ]
        leading, weights, thirds = zip(*runner.keep(tasks), strict=True)
        weight = np.concatenate(weights)
        second = float(weight.mean())
        if second == 0:
            return cls(np.empty(0), 0.0, 0.0, np.inf)
        values = leading[0] * np.sqrt(second / (weights[0].mean() or second))
        return cls(values, second, float(np.mean(thirds)), float(np.mean((weight / second) ** 2)))


def centre_gram(gram: np.ndarray, unbiased: bool) -> None:
    """In place. The unbiased form leaves out the diagonal."""
    if unbiased:
        np.fill_diagonal(gram, 0)
    offsets = centring_offsets(gram.sum(axis=1), len(gram), unbiased)
    gram -= offsets[:, None] + offsets
    if unbiased:
        np.fill_diagonal(gram, 0)


def _of_block(
    bound: Bound, points: object, eigenvalues: bool
) -> tuple[np.ndarray, np.ndarray, float]:
    """With the diagonal left out, traces of powers estimate the operator's without bias."""
    gram = to_dense(bound.block(points, points)).astype(np.float64)
    rounding = 64 * np.finfo(bound.dtype).eps * abs(gram).max()
    count = len(gram)
    centre_gram(gram, unbiased=True)
    gram *= (abs(gram).max() > rounding) / np.sqrt(count * (count - 3))
    values = np.linalg.eigvalsh(gram) if eigenvalues else np.empty(0)
    third = np.sum(values**3) if eigenvalues else np.vdot(gram @ gram, gram)
    leading = values[np.argsort(-abs(values))[:_KEPT_EIGENVALUES]]
    return leading, count * (gram**2).sum(axis=1), float(third)
