"""Reading a list of graphs into one graph with many components, so that work is done at once."""

from collections.abc import Hashable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from kernscope._runtime.arrays import Array, Sparse, is_sparse, to_host
from kernscope.errors import InputError


class GraphUnion(NamedTuple):
    sizes: np.ndarray
    """How many nodes each graph has. Nodes are numbered through the graphs in turn."""
    adjacency: Sparse
    """CSR, with a uint64 1 for each edge."""
    labels: list[str]
    """The distinct node labels as text; the empty string stands for no label."""
    codes: np.ndarray
    """Each node's place in `labels`."""


def unite(graphs: np.ndarray, attribute: str) -> GraphUnion:
    """Read networkx graphs, adjacency matrices and (adjacency matrix, node labels) pairs."""
    degrees, neighbours, labels = zip(*(_read(graph, attribute) for graph in graphs), strict=True)
    sizes = np.array([len(own) for own in degrees])
    firsts = np.repeat(np.cumsum(sizes) - sizes, [len(own) for own in neighbours])
    columns = np.concatenate(neighbours) + firsts
    ends = np.cumsum(np.concatenate([[0], *degrees]))
    adjacency = sparse.csr_array(
        (np.ones(len(columns), np.uint64), columns, ends), (sizes.sum(), sizes.sum())
    )
    places: dict[Hashable, int] = {}
    try:
        codes = [places.setdefault(label, len(places)) for label in chain.from_iterable(labels)]
    except TypeError as error:
        raise InputError(f"A node label must be a string, a number or a tuple: {error}.") from None
    return GraphUnion(sizes, adjacency, [_text(label) for label in places], np.array(codes, int))


def _read(graph: Any, attribute: str) -> tuple[np.ndarray, np.ndarray, list[Any]]:
    """Each node's number of neighbours, those neighbours in turn, and each node's label."""
    if hasattr(graph, "adjacency") and hasattr(graph, "nodes"):
        rows = dict(graph.adjacency())
        number = dict(zip(rows, range(len(rows)), strict=True))
        labels = dict(graph.nodes(data=attribute))
        return (
            np.fromiter(map(len, rows.values()), int, len(rows)),
            np.fromiter(map(number.__getitem__, chain.from_iterable(rows.values())), int),
            [labels[node] for node in rows],
        )
    labelled = isinstance(graph, tuple) and len(graph) == 2 and _is_matrix(graph[0])
    edges = _edges(graph[0] if labelled else graph)
    size = edges.shape[0]
    sources, targets = edges.nonzero()
    given = _listed(graph[1], size) if labelled else [None] * size
    return np.bincount(sources, minlength=size), targets, given


def _is_matrix(value: Any) -> bool:
    return is_sparse(value) or np.asarray(to_host(value), dtype=object).ndim == 2


def _edges(matrix: Any) -> Array:
    """A checked adjacency matrix, whose `nonzero` runs row by row and names no edge twice."""
    try:
        if is_sparse(matrix):
            edges = sparse.csr_array(matrix, dtype=float, copy=True)
            edges.sum_duplicates()
            values = edges.data
        else:
            edges = values = np.asarray(to_host(matrix), dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            "A graph must be a networkx graph, an adjacency matrix or a pair of an adjacency "
            f"matrix and node labels, not this {type(matrix).__name__}."
        ) from None
    if edges.ndim != 2 or edges.shape[0] != edges.shape[1]:
        raise InputError(f"An adjacency matrix must be square, and one has shape {edges.shape}.")
    if not np.isfinite(values).all():
        raise InputError("An adjacency matrix holds NaN or infinity.")
    return edges


def _listed(labels: Any, size: int) -> list[Any]:
    if isinstance(labels, dict):
        if set(labels) == set(range(size)):
            return [labels[node] for node in range(size)]
    elif hasattr(labels, "__len__") and len(labels) == size:
        return labels.tolist() if hasattr(labels, "tolist") else list(labels)
    raise InputError(f"A graph of {size} nodes needs {size} node labels, one for each row.")


def _text(label: Any) -> str:
    """The same text for labels that are equal, such as 1, 1.0 and `np.int64(1)`."""
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, tuple):
        return f"({', '.join(map(_text, label))})"
    if isinstance(label, int) or (isinstance(label, float) and label.is_integer()):
        return str(int(label))
    return "" if label is None else repr(label)
