"""For independence: whether the other side varies with levels or words beyond a table's caps."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from kernscope._runtime.arrays import Array
from kernscope._runtime.randomness import Stream
from kernscope.engine.grid import Features
from kernscope.engine.runner import Runner
from kernscope.features.side import Side
from kernscope.inputs.blind import Blind
from kernscope.statistics.cross_covariance import Crossing, CrossViews
from kernscope.statistics.views import View

_FEATURES = 256
_MOST_COLUMNS = 4
"""The columns with the most rare items share the features, which bound the time."""


def _hashed(matrix: sparse.csr_array, present: Array) -> dict[str, Array]:
    """Items at unit variance. Where they outnumber the features, several share one, each with a
    random sign, which keeps sums of squares right on average.
    """
    return {"items": (present @ matrix).toarray().astype(np.float32)}


def rare_item_views(
    side: int, data: Sequence[Blind], other: Side, share: float, runner: Runner
) -> CrossViews:
    """Each column's rare items against the other side's leading components."""
    pooled, rng = data[side].pooled, data[side].rng(Stream.HASHING)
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
    columns = [(side, name) for name in names[chosen].tolist()]
    views = [
        View("rare items", f"{name} of {'xy'[side]}", share / len(chosen)) for _, name in columns
    ]
    owners = np.repeat(np.eye(len(blocks), dtype=np.float32), [b.shape[1] for b in blocks], axis=0)
    # Entries run over x's features first.
    weights = np.stack([owners] * other.size("wide"), axis=1 - side).reshape(-1, len(blocks))
    crossed = ("wide", "items") if side else ("items", "wide")
    crossing = Crossing(crossed, views, weights, None, columns)
    features: list[Features] = [partial(_hashed, sparse.hstack(blocks, format="csr")), other]
    sides, way = [replace(pooled, parts=(present,)), data[1 - side].pooled], -1 if side else 1
    return CrossViews(features[::way], sides[::way], [crossing], runner)
