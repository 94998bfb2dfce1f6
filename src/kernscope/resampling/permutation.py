"""Rearrangements of labels within strata: all of them when they are few, or a random set."""

from collections.abc import Iterator
from itertools import chain, pairwise, product
from math import exp, lgamma

import numpy as np

from kernscope._runtime.jit import jit


def rearrange(
    observed: np.ndarray, stratum: np.ndarray, n_resamples: int, rng: np.random.Generator
) -> tuple[np.ndarray, bool]:
    """Rows that each permute `observed` within its ascending strata, `observed` first."""
    if count_arrangements(observed, stratum) >= n_resamples + 1.5:
        return shuffled(observed, stratum, n_resamples, rng), False
    strata = (observed[a:b].tolist() for a, b in pairwise(_edges(stratum)))
    every = product(*map(_distinct_orders, strata))
    return np.array([list(chain.from_iterable(parts)) for parts in every], observed.dtype), True


def shuffled(
    observed: np.ndarray, stratum: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """`observed`, and then `count` independent shuffles of it within its strata."""
    labels = np.empty((count + 1, len(observed)), observed.dtype)
    labels[:] = observed
    edges, step = _edges(stratum), max(2**20 // len(observed), 1)
    for start in range(1, len(labels), step):
        block = labels[start : start + step]
        _shuffle(block, edges, rng.bit_generator.random_raw(block.size // 2 + 1).view(np.uint32))
    return labels


def _edges(stratum: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.flatnonzero(stratum[1:] != stratum[:-1]) + 1, [len(stratum)]])


def count_arrangements(observed: np.ndarray, stratum: np.ndarray) -> float:
    _, repeats = np.unique(stratum * np.int64(2**31) + observed, return_counts=True)
    log_count = sum(lgamma(size + 1) for size in np.bincount(stratum).tolist())
    return exp(min(log_count - sum(lgamma(size + 1) for size in repeats.tolist()), 700))


def _distinct_orders(labels: list[int]) -> Iterator[tuple[int, ...]]:
    """Each distinct order once, from the given one on, in cyclic lexicographic order."""
    order = labels.copy()
    while True:
        yield tuple(order)
        i = len(order) - 2
        while i >= 0 and order[i] >= order[i + 1]:
            i -= 1
        if i >= 0:
            j = max(j for j in range(i + 1, len(order)) if order[j] > order[i])
            order[i], order[j] = order[j], order[i]
        order[i + 1 :] = order[i + 1 :][::-1]
        if order == labels:
            return


@jit
def _shuffle(labels: np.ndarray, edges: np.ndarray, chance: np.ndarray) -> None:
    used = np.uint64(0)
    for draw in range(len(labels)):
        row = labels[draw]
        for stratum in range(len(edges) - 1):
            first = np.uint64(edges[stratum])
            for span in range(np.uint64(2), np.uint64(edges[stratum + 1]) - first + np.uint64(1)):
                i = first + span - np.uint64(1)
                j = first + (np.uint64(chance[used]) * span >> np.uint64(32))
                row[i], row[j] = row[j], row[i]
                used += np.uint64(1)
