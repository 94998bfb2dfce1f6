"""Predicting each row from its neighbours in a forest that was grown without it."""

import numpy as np

from kernscope._runtime.jit import jit

_GROWN_ON, _LARGEST_LEAF = 0.7, 3
_TRIES_TO_A_COLUMN, _MOST_TRIES = 2, 16
"""A node takes the best of so many random cuts."""


def neighbours_means(
    columns: np.ndarray,
    target: np.ndarray,
    values: np.ndarray,
    trees: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """For each of `values`, a row's mean among the others in its leaves. The trees cut the columns
    so as to predict the target, which makes rows near in the respects that matter to it.
    """
    rows, tries = len(target), min(_TRIES_TO_A_COLUMN * len(columns), _MOST_TRIES)
    grown_on, by_row = int(_GROWN_ON * rows), np.ascontiguousarray(values.T)
    sums, counts = np.zeros(by_row.shape), np.zeros(rows)
    for _ in range(trees):
        order, luck = rng.permutation(rows), rng.random((rows, 3))
        _add_tree(columns, target, order[:grown_on], order[grown_on:], tries, luck, by_row, sums)
        counts[order[grown_on:]] += 1
    return sums.T / counts.clip(1)


@jit
def _add_tree(
    columns: np.ndarray,
    target: np.ndarray,
    inside: np.ndarray,
    outside: np.ndarray,
    tries: int,
    luck: np.ndarray,
    values: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Grow a tree on the rows `inside`, and add their leaves' means to the rows `outside`."""
    nodes, drawn = [(0, len(inside), 0, len(outside))], 0
    while nodes:
        start, stop, first, last = nodes.pop()
        own, held = inside[start:stop], outside[first:last]
        if not len(held):
            continue
        best, column, cut = 0.0, 0, 0.0
        for _ in range(tries if len(own) > _LARGEST_LEAF else 0):
            drawn = (drawn + 1) % len(luck)
            tried = int(luck[drawn, 0] * len(columns))
            a, b = own[int(luck[drawn, 1] * len(own))], own[int(luck[drawn, 2] * len(own))]
            between = (columns[tried, a] + columns[tried, b]) / 2
            gain = _gain(columns[tried], between, target, own)
            if gain > best:
                best, column, cut = gain, tried, between
        if best > 0:
            middle = start + _partition(columns[column], cut, own)
            centre = first + _partition(columns[column], cut, held)
            nodes.append((start, middle, first, centre))
            nodes.append((middle, stop, centre, last))
            continue
        for k in range(values.shape[1]):
            total = 0.0
            for row in own:
                total += values[row, k]
            for row in held:
                sums[row, k] += total / len(own)


@jit
def _gain(column: np.ndarray, cut: float, target: np.ndarray, rows: np.ndarray) -> float:
    """In proportion to the sum of squares that the cut explains."""
    total, below, count = 0.0, 0.0, 0
    for row in rows:
        is_below = column[row] <= cut
        total, below, count = total + target[row], below + target[row] * is_below, count + is_below
    if count == 0 or count == len(rows):
        return 0.0
    return (below - total * count / len(rows)) ** 2 / (count * (len(rows) - count))


@jit
def _partition(column: np.ndarray, cut: float, rows: np.ndarray) -> int:
    """Move the rows at or below the cut to the front, and count them."""
    count = 0
    for place in range(len(rows)):
        if column[rows[place]] <= cut:
            rows[place], rows[count] = rows[count], rows[place]
            count += 1
    return count
