"""The most correlated functions of two sides, fitted on some rows and given on the others."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from kernscope.features.axes import Axes
from kernscope.features.side import Side
from kernscope.statistics.link_views import components


def best_pair(
    sides: Sequence[Side], x: dict[str, np.ndarray], y: dict[str, np.ndarray], held: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Among a few sets of features, the canonical pair that most exceeds what noise would give."""
    fitted = np.flatnonzero(~held)
    candidates = [
        (x[own.names[0]][:, own.block[0]], y[own.names[1]][:, own.block[1]], 0.0)
        for own in components(*sides)
        if own.block is not None
    ]
    if x["columns"].shape[1] * y["columns"].shape[1] <= 2**18:
        gains = abs(x["columns"][fitted].T @ y["columns"][fitted])
        counts = [len(side.columns) for side in sides]
        i, j = np.unravel_index(gains.argmax(), gains.shape)
        a, b = (
            x["columns"][:, i % counts[0] :: counts[0]],
            y["columns"][:, j % counts[1] :: counts[1]],
        )
        searched = np.sqrt(2 * np.log(counts[0] * counts[1]))
        candidates += [(a[:, :1], b[:, :1], searched), (a, b, searched / 2)]
        if max(counts) <= 64:
            candidates.append((x["columns"][:, : counts[0]], y["columns"][:, : counts[1]], 0.0))
    best, chosen = -np.inf, (np.zeros(held.sum()), np.zeros(held.sum()))
    for a, b, handicap in candidates:
        axes = [Axes.fit(features[fitted], 64) for features in (a, b)]
        if not all(map(len, axes)):
            continue
        # Components that a few clipped rows carry are not magnified back.
        a, b = (
            each.project(f) * np.minimum(each.deviations, 1)
            for each, f in zip(axes, (a, b), strict=True)
        )
        left, values, right = np.linalg.svd(a[fitted].T @ b[fitted] / len(fitted))
        merit = values[0] * len(fitted) ** 0.5 - sum(len(each) ** 0.5 for each in axes) - handicap
        if merit > best:
            # Each fold's pair is oriented alike, so that together they form one picture.
            sign = np.sign(a @ left[:, 0] @ _orientation(x["wide"])) or 1.0
            best, chosen = merit, (sign * a[held] @ left[:, 0], sign * b[held] @ right[0])
    return chosen


def _orientation(components: np.ndarray) -> np.ndarray:
    return components @ (1 / np.arange(1, components.shape[1] + 1))
