"""Texts, series and graphs as vectors, for the adaptive default and its explanations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from kernscope._runtime.arrays import Array, Sparse, to_dense
from kernscope.errors import InputError
from kernscope.inputs.blind import Blind
from kernscope.inputs.pooled import Feature, Pooled
from kernscope.kernels.counts import row_frequencies, scale_rows, unit_rows
from kernscope.kernels.graph_union import unite
from kernscope.kernels.graphs import Colouring, WeisfeilerLehman
from kernscope.kernels.series_features import SeriesFeatures
from kernscope.kernels.text import count_terms, tokens
from kernscope.notes import Note

_GRAPHS = WeisfeilerLehman()
_SIZE_NAMES = ("log(1 + number of nodes)", "mean degree")


class _Embedding(NamedTuple):
    vectors: Array
    embed: Callable[[np.ndarray], Array]
    features: Sequence[Feature]
    note: str


def vector_data(data: Blind) -> Blind:
    """The data themselves if they are vectors, or else their embedding."""
    if data.pooled.kind == "objects":
        raise InputError("These data have no columns: only their own kernel can compare them.")
    return data if data.pooled.kind == "vectors" else data.with_pooled(as_vectors(data)).settled()


def as_vectors(data: Blind) -> Pooled:
    """The same samples with a vector for each object, fitted without sight of their labels."""
    pooled = data.pooled
    fit = {"text": _fit_text, "series": _fit_series, "graphs": _fit_graphs}[pooled.kind]
    vectors, embed, features, note = fit(np.concatenate(pooled.parts), data.order)
    return replace(
        pooled,
        parts=tuple(vectors[first:last] for first, last in pairwise(pooled.starts)),
        kind="vectors",
        encode=partial(_encode, pooled.encode, embed),
        features=features,
        low=to_dense(vectors.min(axis=0)).ravel(),
        high=to_dense(vectors.max(axis=0)).ravel(),
        notes=(*pooled.notes, Note(note)),
    )


def _encode(check: Callable[[Any], Array], embed: Callable[[Array], Array], points: Any) -> Array:
    return embed(check(points))


@dataclass(frozen=True)
class _LazyFeatures(Sequence[Feature]):
    """Features named on demand, since an explanation shows few of them."""

    size: int
    describe: Callable[[int], Feature]

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: Any) -> Any:
        chosen = range(self.size)[index]
        return self.describe(chosen) if isinstance(chosen, int) else [self[i] for i in chosen]


def _fit_text(documents: np.ndarray, order: np.ndarray) -> _Embedding:
    terms, counts = count_terms(documents, tokens)
    rarity = 1 + np.log(len(order) / row_frequencies(counts[order]).clip(1))
    return _Embedding(
        _weighted_terms(counts, rarity),
        partial(_embed_text, terms, rarity),
        _LazyFeatures(len(terms), partial(_term_feature, terms)),
        f"Texts were compared by their {len(terms):,} distinct words and symbols, "
        "ignoring case and word order.",
    )


def _embed_text(terms: np.ndarray, rarity: np.ndarray, documents: np.ndarray) -> Array:
    return _weighted_terms(count_terms(documents, tokens).over(terms), rarity)


def _weighted_terms(counts: Sparse, rarity: np.ndarray) -> Array:
    weights = (1 + np.log(counts.data)) * rarity[counts.indices]
    return unit_rows(sparse.csr_array((weights, counts.indices, counts.indptr), counts.shape))


def _term_feature(terms: np.ndarray, index: int) -> Feature:
    return Feature(terms[index] or "(empty text)", "term")


def _fit_series(series: np.ndarray, order: np.ndarray) -> _Embedding:
    measure = SeriesFeatures(series[order])
    groups = measure(series)
    scales = np.concatenate([_common_scale(group[order]) for group in groups])
    units = zip(measure.names, measure.offsets, measure.scales * scales, strict=True)
    return _Embedding(
        np.hstack(groups) / scales,
        partial(_embed_series, measure, scales),
        [Feature(name, offset=float(offset), scale=float(scale)) for name, offset, scale in units],
        "Series were compared by their shapes under time warping, their course in time, "
        "their level, spread and roughness, and their lengths.",
    )


def _embed_series(measure: SeriesFeatures, scales: np.ndarray, series: np.ndarray) -> Array:
    return np.hstack(measure(series)) / scales


def _common_scale(group: np.ndarray) -> np.ndarray:
    """For each column, the one divisor that gives the group a total variance of 1."""
    spread = np.sqrt((group - group[0]).var(axis=0).sum())
    # A group that is constant but for rounding must not have its rounding magnified.
    return np.full(group.shape[1], spread if spread > 1e-9 else 1.0)


def _fit_graphs(graphs: np.ndarray, order: np.ndarray) -> _Embedding:
    colouring, sizes = _measure_graphs(graphs)
    keys, shares = colouring.counts.keys, _shares(colouring, colouring.counts.matrix)
    blind = shares[order]
    variance = blind.power(2).sum() / len(order) - np.sum(blind.mean(axis=0) ** 2)
    # Each measure of size varies a quarter as much as all the shares together.
    spread = np.sqrt(variance) / 2 if variance > 1e-9 else 1.0
    scales = np.concatenate([_common_scale(column[order, None]) for column in sizes.T]) / spread
    return _Embedding(
        _join(sizes / scales, shares),
        partial(_embed_graphs, keys, scales),
        _LazyFeatures(len(scales) + len(keys), partial(_graph_feature, colouring, scales)),
        f"Graphs were compared by their sizes and their neighbourhoods of up to {_GRAPHS.depth} "
        f"steps, ignoring edge weights and every node attribute but {_GRAPHS.label!r}.",
    )


def _embed_graphs(keys: np.ndarray, scales: np.ndarray, graphs: np.ndarray) -> Array:
    colouring, sizes = _measure_graphs(graphs)
    return _join(sizes / scales, _shares(colouring, colouring.counts.over(keys)))


def _measure_graphs(graphs: np.ndarray) -> tuple[Colouring, np.ndarray]:
    union = unite(graphs, _GRAPHS.label)
    edges = np.diff(union.adjacency.indptr[np.cumsum([0, *union.sizes])])
    sizes = np.column_stack([np.log1p(union.sizes), edges / np.maximum(union.sizes, 1)])
    return Colouring(union, _GRAPHS.depth), sizes


def _shares(colouring: Colouring, counts: Sparse) -> Array:
    return scale_rows(counts, 1 / np.maximum(colouring.union.sizes, 1))


def _join(sizes: np.ndarray, shares: Array) -> Array:
    return sparse.hstack([sparse.csr_array(sizes), shares], format="csr")


def _graph_feature(colouring: Colouring, scales: np.ndarray, index: int) -> Feature:
    if index < len(scales):
        return Feature(_SIZE_NAMES[index], scale=float(scales[index]))
    return Feature(f"share of {colouring.name(index - len(scales))}")
