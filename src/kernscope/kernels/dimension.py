"""Intrinsic dimension, from how the distance to a neighbour grows with the neighbour's rank.

In d dimensions the log of the k-th distance has mean digamma(k) / d plus a constant, so any two
ranks give an estimate. Noise inflates it at low ranks and curvature deflates it at high ones.
"""

import numpy as np
from scipy.special import digamma

from kernscope._runtime.arrays import slices
from kernscope.errors import InputError
from kernscope.inputs.blind import Blind
from kernscope.kernels.neighbours import Anchors

LEAST_ROWS = 16  # ranks go up to a quarter of the rows, and steadiness takes ranks 1, 2 and 4
_MOST_ANCHORS, _MOST_QUERIES = 4096, 1024  # which bounds the time: four million distances
_LEAST_GROWTH = 1e-9  # equally distant neighbours must not divide by zero
# The rest are empirical, and `benchmarks/manifold.py dimension` measures the outcome.
_STEADY = (0.96, 1.12)  # the ratio of one scale's estimate to the next finer one's
_FALL_PER_DIMENSION, _STEEPEST_FALL = 0.003, 0.8
_NOISE_RATIO = 1.6
_LEAST_EXCESS = 0.2


def estimate_dimension(data: Blind, neighbours: int | None = None) -> float:
    """The estimate where it is steady across scales, or Levina and Bickel's with `neighbours`.

    Too few distinct rows to tell are a finite set, whose dimension is 0.
    """
    anchors = Anchors(data, _MOST_ANCHORS)
    if len(anchors) < LEAST_ROWS:
        return 0.0
    if neighbours is None:
        ranks = 2 ** np.arange(int(np.log2(len(anchors) / 4)) + 1)
        estimate = _at_steady_scale(ranks, _mean_log_squares(anchors, ranks))
    elif 2 <= neighbours < len(anchors):
        logs = _mean_log_squares(anchors, np.arange(1, neighbours + 1))
        estimate = 2 / max(logs[-1] - logs[:-1].mean(), _LEAST_GROWTH)
    else:
        raise InputError(f"neighbours must be from 2 to {len(anchors) - 1}, not {neighbours}.")
    return float(min(estimate, data.pooled.width, len(anchors) - 1))


def _mean_log_squares(anchors: Anchors, ranks: np.ndarray) -> np.ndarray:
    queries = anchors.spaced(_MOST_QUERIES)
    total = np.zeros(len(ranks))
    for batch in slices(len(queries), 256):
        total += np.log(np.sort(anchors.squares(queries[batch]))[:, ranks - 1]).sum(axis=0)
    return total / len(queries)


def _at_steady_scale(ranks: np.ndarray, logs: np.ndarray) -> float:
    def between(first: int, last: int, floor: float = 0.0) -> float:
        growth = np.diff(np.log(np.exp(logs[[first, last]]) - floor))[0]
        return 2 * (digamma(ranks[last]) - digamma(ranks[first])) / max(growth, _LEAST_GROWTH)

    estimates = np.array([between(i, i + 1) for i in range(len(ranks) - 1)])
    finer, coarser = estimates[:-1], estimates[1:]
    # The more dimensions, the farther even near neighbours are, and the faster curvature tells.
    fall = np.maximum(_STEADY[0] - _FALL_PER_DIMENSION * finer, _STEEPEST_FALL)
    steady = (coarser > fall * finer) & (coarser < _STEADY[1] * finer)
    steady[:-1] &= coarser[1:] > (fall**2 * finer)[:-1]
    # Noise has a steady dimension of its own, far above what two coarser scales agree on.
    steady &= finer < _NOISE_RATIO * np.maximum(finer, coarser).min()
    first = int(steady.argmax()) if steady.any() else len(ranks) - 2
    last = min(first + 2, len(ranks) - 1)
    # Noise adds a floor to every squared distance, and the finest scale's excess measures it.
    excess = 1 - between(first, last) / between(0, 2)
    return between(first, last, np.exp(logs[0]) * excess if excess > _LEAST_EXCESS else 0.0)
