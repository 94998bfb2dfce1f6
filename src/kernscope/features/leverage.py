"""How far a row strays from the linear ties among the columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kernscope.features.axes import Standard
from kernscope.features.feature_map import Seen
from kernscope.features.screening import Screened
from kernscope.features.values import are_quantities
from kernscope.inputs.pooled import Pooled

_BLOCK, _MOST_BLOCKS = 128, 8
"""Columns are taken in runs of this many at most, since the time grows as the cube of that."""
_ROWS_TO_A_COLUMN, _LEAST_ROWS = 16, 2048
"""Enough rows that those which it was fitted to do not look closer than the others."""
_RIDGES = (0.001, 0.1)
"""Beside a column's variance: one for nearly exact ties, and one for loose ones."""
_COMMON = 4.0
"""A component of more than this many columns' variance is a common factor."""
_MOST_DEVIATIONS = 8
_TIED = 0.5
"""Ties count in full if they take this much from the mean log variance of the columns."""


@dataclass(frozen=True, eq=False)
class Leverage:
    """The log of the squared Mahalanobis distance, under each ridge; of the row's step across the
    tightest tie; and of what the common factors leave. It takes the values themselves, since ranks
    bend a linear tie.
    """

    columns: np.ndarray
    standard: Standard
    axes: list[np.ndarray]
    """For each run of columns, its principal axes, the least variable first."""
    weights: list[np.ndarray]
    screened: Screened

    @classmethod
    def fit(cls, pooled: Pooled, seen: Seen) -> Self | None:
        rows = seen.rows[: max(_ROWS_TO_A_COLUMN * min(pooled.width, _BLOCK), _LEAST_ROWS)]
        varies = (np.ptp(seen.scores[: len(rows)], axis=0) > 0) & (rows != rows[0]).any(axis=0)
        columns = np.flatnonzero(are_quantities(pooled) & varies)[: _BLOCK * _MOST_BLOCKS]
        if len(columns) < 3:
            return None
        halves = rows[:, columns] / np.float64(2)
        mean = (halves / len(halves)).sum(axis=0)
        deviation = (abs(halves - mean) / len(halves)).sum(axis=0) + 1e-300
        standard = Standard(mean, 1 / deviation)
        values = _standardised(rows, columns, standard)
        axes, weights, tightness = [], [], 0.0
        for block in np.array_split(values, -(-len(columns) // _BLOCK), axis=1):
            block = block.astype(np.float64)
            squares = block.T @ block / len(block)
            scale = squares.diagonal() ** -0.5
            variances, vectors = np.linalg.eigh(squares * scale * scale[:, None])
            real = variances > 1e-6
            variances = variances[real]
            axes.append((scale[:, None] * vectors[:, real]).astype(np.float32))
            least = np.arange(len(variances)) == 0
            own = [*(1 / (variances + ridge) for ridge in _RIDGES), least / variances[0]]
            own.append(1 / (1 + (variances / _COMMON) ** 2))
            weights.append(np.array(own, np.float32).T)
            tightness += _beyond_chance(variances, *block.shape) * block.shape[1] / len(columns)
        chance = np.clip(tightness / _TIED, 0, 1) ** 2
        if chance < 1e-3:
            return None
        return cls(
            columns, standard, axes, weights, Screened.of(np.full(len(own), chance / len(own)))
        )

    def __call__(self, seen: Seen) -> np.ndarray:
        blocks = np.array_split(
            _standardised(seen.rows, self.columns, self.standard), len(self.axes), axis=1
        )
        pieces = zip(blocks, self.axes, self.weights, strict=True)
        distances = sum(np.square(block @ axes) @ weights for block, axes, weights in pieces)
        return np.log(np.float32(0.5) + distances)


def _standardised(rows: np.ndarray, columns: np.ndarray, standard: Standard) -> np.ndarray:
    with np.errstate(over="ignore"):
        values = standard.project(rows[:, columns] / np.float64(2))
    return values.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS).astype(np.float32)


def _beyond_chance(variances: np.ndarray, rows: int, columns: int) -> float:
    """Minus the mean log variance, less what independent columns give (Marchenko and Pastur)."""
    ratio = columns / max(rows - 1, 1)
    least = min(ratio, 1 / ratio, 1 - 1e-9)
    chance = np.log(max(ratio, 1)) - 1 - (1 - least) / least * np.log1p(-least)
    return float(chance - np.log(variances).mean())
