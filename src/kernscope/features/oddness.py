"""Values that seldom go together, as a broken join leaves them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kernscope._runtime.jit import jit
from kernscope.features.conditions import Conditions
from kernscope.features.feature_map import Seen
from kernscope.features.screening import Screened
from kernscope.inputs.pooled import Pooled

_ROWS_TO_A_PAIR, _SLICES = 24, (2, 8)
"""Quantities are cut so that two slices would share this many rows by chance."""
_ODD = 5.0
"""Two values are odd together if they meet this many times less often than chance has it."""
_ENOUGH_ROWS = 8
"""Fewer odd rows than this could not show a difference."""


@dataclass(frozen=True, eq=False)
class Oddness:
    """For each column, the log of how odd a row's value is beside its others."""

    conditions: Conditions
    table: np.ndarray
    """(conditions, conditions)"""
    screened: Screened

    @classmethod
    def fit(cls, pooled: Pooled, seen: Seen) -> Self | None:
        rows = len(seen.rows)
        cuts = np.linspace(0, 1, int(np.clip(np.sqrt(rows / _ROWS_TO_A_PAIR), *_SLICES)) + 1)
        conditions = Conditions.of(pooled, seen, cuts[:-1], cuts[1:])
        if len(np.unique(conditions.column)) < 2:
            return None
        both = conditions.together(seen.rows)
        expected = np.outer(both.diagonal(), both.diagonal()) / rows
        table = np.log(np.maximum(expected / np.maximum(both, 1) / _ODD, 1))
        table *= conditions.column[:, None] != conditions.column
        if np.sum(both * (table > 0)) / 2 * pooled.size / rows < _ENOUGH_ROWS:
            return None
        used = np.flatnonzero(table.any(axis=1))
        count = len(np.unique(conditions.column[used]))
        screened = Screened.of(np.ones(count))
        return cls(conditions[used], table[used][:, used].astype(np.float32), screened)

    def __call__(self, seen: Seen) -> np.ndarray:
        held = np.ascontiguousarray(self.conditions.hold(seen.rows).T)
        values = np.zeros((len(held), len(self.screened.kept)), np.float32)
        _add_oddness(held, self.table, self.conditions.column, values)
        return values


@jit
def _add_oddness(held: np.ndarray, table: np.ndarray, column: np.ndarray, out: np.ndarray) -> None:
    own = np.zeros(held.shape[1] + 1, np.uint32)
    for row in range(len(held)):
        count = 0
        for condition in range(held.shape[1]):
            own[count] = condition
            count += held[row, condition]
        for a in own[:count]:
            total = np.float32(0)
            for b in own[:count]:
                total += table[a, b]
            out[row, column[a]] += total
