"""Recognising what the samples hold."""

import datetime as dt
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Number
from typing import Any, Literal

import numpy as np

from kernscope._runtime.arrays import is_dask, is_sparse, is_tensor, to_dense
from kernscope.errors import InputError
from kernscope.inputs.iterators import gathered
from kernscope.inputs.pooled import Kind
from kernscope.inputs.tables.columns import is_absent
from kernscope.inputs.tables.frames import frame_items, holds_objects, is_frame
from kernscope.io.annotated import AnnotatedMatrix
from kernscope.io.files import read
from kernscope.io.h5ad import Held, is_anndata

Form = Kind | Literal["table"]

_MOST_LABELS, _LABEL_REPEATS, _LONGEST_LABEL, _MOST_WORDS = 1000, 3, 50, 4
"""Unlike documents, labels are few, repeat, and are short."""
_WORDS = {"table": "a table", "tags": "lists of tags"}
_GLANCE = 100
"""So many rows of differing lengths show whether they begin with words."""


def opened(data: Any) -> Any:
    """The data in a file, an iterator or an AnnData; anything else as it is."""
    if is_anndata(data):
        return AnnotatedMatrix.of(Held(data))
    if isinstance(data, os.PathLike) or (isinstance(data, str) and os.path.exists(data)):
        return read(data)
    if isinstance(data, str):
        raise InputError(f"No file is named {data[:200]!r}. To give texts, put them in a list.")
    if isinstance(data, Iterator):
        return gathered(data)
    return data


def detect(samples: Mapping[str, Any], kind: Kind | None) -> Form:
    """The form in which to pool the samples, for a kernel that takes `kind`."""
    if kind not in (None, "vectors", "objects"):
        return kind
    held = {name: _held(name, data) for name, data in samples.items()}
    found = set(held.values()) - {"nothing"}
    if found <= {"numbers"}:
        return "vectors"
    if "tags" in found and kind == "objects":
        return "objects"
    if found & {"table", "tags"} and found <= {"table", "tags", "numbers", "series", "text"}:
        return "table"
    if found == {"text"}:
        as_labels = kind == "vectors" or (kind is None and _are_labels(samples))
        return "table" if as_labels else "text"
    if kind == "objects" and ("objects" in found or "mixed" in found):
        return "objects"
    for name, what in held.items():
        if what in ("objects", "mixed"):
            types = sorted({type(item).__name__ for item in as_items(name, samples[name])})
            raise InputError(
                f"{name} holds {'a mix' if what == 'mixed' else 'objects'} of type "
                f"{', '.join(types)}. Give numbers, a table, texts, series or graphs, one kind at "
                "a time, or pass kernel=f, where f(a, b) returns a Gram matrix."
            )
    if "text" in found or "table" in found:
        said = " and ".join(f"{name} holds {_WORDS.get(what, what)}" for name, what in held.items())
        raise InputError(f"The samples must hold the same kind of data, but {said}.")
    graphs = "graphs" in found or all(
        _is_adjacency(item) for name, data in samples.items() for item in as_items(name, data)
    )
    if kind == "vectors":
        what = "graphs" if graphs else "rows of differing lengths"
        kernel = "WeisfeilerLehman" if graphs else "GlobalAlignment"
        raise InputError(f"This kernel takes vectors, not {what}. Use {kernel}, or no kernel.")
    return "graphs" if graphs else "series"


def is_graph(item: object) -> bool:
    networkx = sys.modules.get("networkx")
    return networkx is not None and isinstance(item, networkx.Graph)


def as_items(name: str, data: Any) -> Sequence[Any]:
    """The sample's rows as Python objects."""
    if isinstance(data, list | tuple):
        return data
    if isinstance(data, AnnotatedMatrix):
        return list(to_dense(data.values))
    if is_frame(data) or isinstance(data, Mapping):
        return frame_items(name, data)
    if is_dask(data):
        data = data.compute()
    alone = isinstance(data, str | bytes) or is_graph(data) or getattr(data, "ndim", 1) == 0
    if alone or is_sparse(data) or not isinstance(data, Iterable):
        raise InputError(f"{name} must be a list of rows, not one {type(data).__name__}.")
    if isinstance(data, np.ndarray) and data.dtype.kind in "UT":
        return data.tolist()
    return list(data)


def _held(name: str, data: Any) -> str:
    if isinstance(data, np.ndarray):
        if data.dtype.kind in "iufbc":
            return "numbers"
        if data.dtype.names or data.dtype.kind in "MmS":
            return "table"
    elif isinstance(data, AnnotatedMatrix):
        return "numbers" if data.names is None else "table"
    elif isinstance(data, Mapping) and not is_sparse(data):
        return "table"
    elif is_frame(data):
        if not holds_objects(data):
            return "table"
    elif is_sparse(data) or is_tensor(data) or hasattr(data, "__array__"):
        return "numbers"
    items = as_items(name, data)
    if set(map(type, items)) == {str}:
        return "text"
    if is_frame(data) and _are_tags(items):
        return "tags"
    examples = {type(item): item for item in items if not is_absent(item)}
    found = {_item_kind(item) for item in examples.values()}
    if len(found) != 1:
        return "graphs" if found == {"graphs", "rows"} else "mixed" if found else "nothing"
    return _rows_held(items) if found == {"rows"} else found.pop()


def _are_tags(cells: Sequence[Any]) -> bool:
    lists = [cell for cell in cells if not is_absent(cell)]
    if not all(isinstance(cell, list | tuple | set | frozenset | np.ndarray) for cell in lists):
        return False
    return any(map(len, lists)) and all(isinstance(tag, str) for cell in lists for tag in cell)


def _item_kind(item: Any) -> str:
    if isinstance(item, str):
        return "text"
    if isinstance(item, Mapping | np.datetime64 | dt.timedelta | bytes) or hasattr(
        item, "isoformat"
    ):
        return "table"
    if isinstance(item, Number | np.bool_) or getattr(item, "ndim", 1) == 0:
        return "numbers"
    if is_graph(item) or (is_sparse(item) and item.shape[0] == item.shape[-1]):
        return "graphs"
    return "rows" if isinstance(item, list | tuple) or hasattr(item, "__array__") else "objects"


def _rows_held(rows: Sequence[Any]) -> str:
    if any(is_absent(row) for row in rows):
        return "series"
    if is_tensor(rows[0]):
        return "numbers" if len({np.shape(row) for row in rows}) == 1 else "series"
    try:
        array = np.asarray(rows)
    except ValueError:
        words = any(isinstance(cell, str) for row in rows[:_GLANCE] for cell in row[:1])
        return "objects" if words else "series"
    if array.dtype.kind == "O":
        numeric = all(isinstance(cell, Number) or is_absent(cell) for cell in array.flat)
    else:
        numeric = array.dtype.kind in "iufbc"
    return "numbers" if numeric else "table" if array.ndim == 2 else "objects"


def _is_adjacency(item: Any) -> bool:
    try:
        matrix = np.asarray(to_dense(item))
    except ValueError:
        return False
    return matrix.ndim == 2 and np.array_equal(matrix, matrix.T)


def _are_labels(samples: Mapping[str, Any]) -> bool:
    labels: set[str] = set()
    count = 0
    for name, data in samples.items():
        items = as_items(name, data)
        labels.update(item for item in items if isinstance(item, str))
        count += len(items)
    few = len(labels) <= min(_MOST_LABELS, max(2, count // _LABEL_REPEATS))
    return few and all(len(s) <= _LONGEST_LABEL and s.count(" ") < _MOST_WORDS for s in labels)
