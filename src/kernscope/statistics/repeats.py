"""The view that sees more copied rows in one sample than in another."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kernscope._runtime.arrays import Array, to_host
from kernscope.engine.bins import UNUSED, Bins
from kernscope.inputs.pooled import Pooled
from kernscope.resampling.copies import row_hashes
from kernscope.statistics.feature_views import FeatureViews, Span
from kernscope.statistics.views import View


def repeated_rows(
    view: View, pooled: Pooled, is_copy: np.ndarray | None, bins: Bins
) -> list[FeatureViews]:
    if is_copy is None:
        return []
    members = bins.of_row[is_copy]
    sums = np.bincount(members[members != UNUSED], minlength=bins.count)[:, None] * 1.0
    shares = np.add.reduceat(is_copy, pooled.starts[:-1], dtype=int) / pooled.sizes
    most, least = shares.argmax(), shares.argmin()
    finding = (
        f"Repeated rows: {shares[most]:.1%} of the rows in {pooled.names[most]} copy an earlier "
        f"one, against {shares[least]:.1%} in {pooled.names[least]}."
    )
    span = Span(View(view.name, weight=view.weight, finding=finding), 0, 1)
    return [FeatureViews([span], sums, _IsRepeated(pooled, np.flatnonzero(is_copy)), True)]


@dataclass(frozen=True, eq=False)
class _IsRepeated:
    pooled: Pooled
    copies: np.ndarray

    @cached_property
    def _hashes(self) -> np.ndarray:
        pieces = np.split(self.copies, range(2**14, len(self.copies), 2**14))
        return np.concatenate([row_hashes(to_host(self.pooled.take(piece))) for piece in pieces])

    def __call__(self, coefficients: np.ndarray, rows: Array) -> np.ndarray:
        return coefficients[0] * np.isin(row_hashes(rows), self._hashes)
