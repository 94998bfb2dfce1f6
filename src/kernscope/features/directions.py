"""A weighted sum of covariates along which a target curves, by projection pursuit."""

from typing import NamedTuple

import numpy as np

from kernscope.features.span import Span

_KNOTS = (8, 8, 12, 16, 24)
"""At each of Gauss and Newton's steps. Few forgive a poor start, and many fix the direction."""
_ROWS_TO_A_KNOT = 12
_DAMPING = 1e-8


class Direction(NamedTuple):
    values: np.ndarray
    tilts: np.ndarray
    """How the curve would change with each weight. Regressing on these mends small errors."""


def pursued(weights: np.ndarray, columns: np.ndarray, target: np.ndarray, span: Span) -> Direction:
    """From these first weights, for a target that is a residual of the span."""
    for count in _KNOTS:
        values = weights @ columns
        count = max(min(count, len(values) // _ROWS_TO_A_KNOT), 3)
        knots = np.unique(np.quantile(values, np.linspace(0, 1, count)))
        if len(knots) < 3:
            return Direction(values, columns[:0])
        piece = np.searchsorted(knots[1:-1], values)
        along, every = (values - knots[piece]) / np.diff(knots)[piece], np.arange(len(values))
        hats = np.zeros((len(knots), len(values)))
        hats[piece, every], hats[piece + 1, every] = 1 - along, along
        hats = span.residuals(hats)
        # The span may hold the linear part already, so the slopes are taken about their mean.
        slopes = (np.diff(_solved(hats, target)) / np.diff(knots))[piece]
        tilts = (slopes - slopes.mean()) * columns
        step = _solved(np.vstack([hats, span.residuals(tilts)]), target)[len(knots) :]
        weights = weights + step - weights * (step @ weights) / (weights @ weights)
    return Direction(weights @ columns, tilts)


def _solved(functions: np.ndarray, target: np.ndarray) -> np.ndarray:
    gram = functions @ functions.T
    gram += (_DAMPING * gram.trace() + 1e-300) * np.eye(len(gram))
    return np.linalg.solve(gram, functions @ target)
