"""The view that sees more copied rows in one sample than in another."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kernscope._runtime.arrays import Array, to_host
from kernscope.engine.bins import UNUSED, Bins
from kernscope.inputs.pooled import Pooled
from kernscope.resampling.copies import row_hashes
from kernscope.statistics.views import FeatureViews, View

_SHARE = 0.1
"""Of the level, and spent only on data that have copies."""


@dataclass(frozen=True, eq=False)
class Repeats:
    pooled: Pooled
    is_copy: np.ndarray

    def family(self, bins: Bins) -> FeatureViews:
        members = bins.of_row[self.is_copy]
        sums = np.bincount(members[members != UNUSED], minlength=bins.count)[:, None] * 1.0
        view = View("repeated rows", weight=_SHARE)
        return FeatureViews([view], [(0, 1)], sums, self._witness, standardise=True)

    def describe(self) -> str:
        shares = (
            np.add.reduceat(self.is_copy, self.pooled.starts[:-1], dtype=int) / self.pooled.sizes
        )
        names, most, least = self.pooled.names, shares.argmax(), shares.argmin()
        return (
            f"Repeated rows: {shares[most]:.1%} of the rows in {names[most]} copy an earlier one, "
            f"against {shares[least]:.1%} in {names[least]}."
        )

    @cached_property
    def _hashes(self) -> np.ndarray:
        rows = np.flatnonzero(self.is_copy)
        pieces = np.split(rows, range(2**14, len(rows), 2**14))
        return np.concatenate([row_hashes(to_host(self.pooled.take(piece))) for piece in pieces])

    def _witness(self, coefficients: np.ndarray, rows: Array) -> np.ndarray:
        return coefficients[0] * np.isin(row_hashes(rows), self._hashes)
