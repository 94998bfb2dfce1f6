"""For independence: whether the other side varies with levels or words beyond a table's caps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from kernscope._runtime.arrays import Array
from kernscope.engine.grid import Features
from kernscope.engine.runner import Runner
from kernscope.inputs.blind import Blind
from kernscope.statistics.crossings import SHARES, CrossViews
from kernscope.statistics.pairings import Crossed, Pairings
from kernscope.statistics.side import Side
from kernscope.statistics.views import View

_FEATURES = 256
_MOST_COLUMNS = 4
"""The columns with the most rare items share the features, which bound the time."""
_HASHING = 101


@dataclass(frozen=True)
class RareCrossing:
    side: int
    columns: list[str]
    """The column behind each view."""
    crossing: CrossViews
    sums: Crossed


@dataclass(frozen=True)
class _Hashed:
    """Items at unit variance. Where they outnumber the features, several share one, each with a
    random sign, which keeps sums of squares right on average.
    """

    matrix: sparse.csr_array

    def __call__(self, present: Array) -> dict[str, Array]:
        return {"items": (present @ self.matrix).toarray().astype(np.float32)}


def cross_rare_items(
    side: int, data: Sequence[Blind], other: Side, pairings: Pairings, runner: Runner
) -> RareCrossing:
    """Each column's rare items against the other side's leading components."""
    pooled, rng = data[side].pooled, data[side].rng(_HASHING)
    assert pooled.rare is not None
    present = sparse.csr_array(pooled.rare.present, dtype=np.float32)
    counts = present.sum(axis=0)
    names, owner = np.unique([item.column for item in pooled.rare.features], return_inverse=True)
    chosen = np.argsort(-np.bincount(owner, counts), kind="stable")[:_MOST_COLUMNS]
    blocks = []
    for column in chosen:
        items = rng.permutation(np.flatnonzero(owner == column))
        width = min(len(items), _FEATURES // len(chosen))
        scales = np.sqrt(pooled.size / np.maximum(counts[items], 1) * width / len(items))
        entries = scales * rng.choice([-1, 1], len(items)), (items, np.arange(len(items)) % width)
        blocks.append(sparse.csr_array(entries, (len(counts), width)))
    entries_of = [block.shape[1] * other.size("leading") for block in blocks]
    weights = np.repeat(np.eye(len(blocks), dtype=np.float32), entries_of, axis=0)
    columns, share = names[chosen].tolist(), SHARES["rare items"] / len(chosen)
    views = [View("rare items", f"{column} of {'xy'[side]}", share) for column in columns]
    features: list[Features] = [_Hashed(sparse.hstack(blocks, format="csr")), other]
    sides = [replace(pooled, parts=(present,)), data[1 - side].pooled]
    crossing = CrossViews(("items", "leading"), views, weights)
    if side:
        # Entries run over x's features first.
        swapped = weights.reshape(-1, other.size("leading"), len(blocks)).swapaxes(0, 1)
        crossing = CrossViews(("leading", "items"), views, swapped.reshape(weights.shape))
        features, sides = features[::-1], sides[::-1]
    sums = pairings.cross(features, sides, [crossing], runner)[0]
    return RareCrossing(side, columns, crossing, sums)
