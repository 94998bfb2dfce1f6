"""An iterator as one sample: its frames or arrays are batches of rows, and other items are rows."""

import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from kernscope._runtime.arrays import is_sparse, is_tensor
from kernscope.errors import InputError
from kernscope.io.file_table import Table, are_records, concatenated, from_cells
from kernscope.io.files import read

_MOST_FLAT_BATCHES = 20
"""More 1-D arrays than this are a row each, unless their lengths show that they were cut from one
column. Mistaking batches for rows costs only power; the reverse would cost the level."""


def gathered(iterator: Iterator[Any]) -> Any:
    items = [_own(item) for item in iterator]
    if not items:
        return items
    try:
        return _joined(items)
    except (TypeError, ValueError, RuntimeError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"An iterator's batches do not fit together: {reason}") from error


def _own(item: Any) -> Any:
    if isinstance(item, os.PathLike):
        return read(item)
    return item.copy() if type(item) is np.ndarray else item  # The source may reuse its buffer.


def _joined(items: list[Any]) -> Any:
    library = type(items[0]).__module__.partition(".")[0]
    # Each library joins its own: narwhals refuses batches whose types differ, and joins no series.
    if library == "pandas" and hasattr(items[0], "index") and not _are_pandas_rows(items):
        return sys.modules["pandas"].concat(items)
    if library == "polars":
        how = "diagonal_relaxed" if hasattr(items[0], "columns") else "vertical"
        return sys.modules["polars"].concat(items, how=how)
    if library == "pyarrow" and hasattr(items[0], "__len__"):
        pyarrow = sys.modules["pyarrow"]
        if not hasattr(items[0], "schema"):
            return pyarrow.chunked_array([c for i in items for c in getattr(i, "chunks", [i])])
        return pyarrow.concat_tables(map(pyarrow.table, items), promote_options="permissive")
    if all(map(_is_table, items)):
        return concatenated([_columns(item) for item in items])
    if all(map(are_records, items)) and any(items):
        return [record for item in items for record in item]
    if all(map(is_sparse, items)):
        graphs = all(item.ndim == 2 and item.shape[0] == item.shape[1] for item in items)
        return items if graphs else sparse.vstack(items, format="csr")
    if library == "pandas" or not _are_batches(items):
        return items
    if is_tensor(items[0]):
        return sys.modules["torch"].cat(items)
    masked = any(isinstance(item, np.ma.MaskedArray) for item in items)
    return (np.ma if masked else np).concatenate([item for item in items if len(item)] or items)


def _are_pandas_rows(items: list[Any]) -> bool:
    """A frame's rows come as Series too, each indexed by the columns' names."""
    first = items[0]
    named = first.ndim == 1 and all(isinstance(label, str) for label in first.index)
    return named and all(first.index.equals(item.index) for item in items)


def _is_table(item: Any) -> bool:
    """A record's values may be lists as well, but not all of them and of one length."""
    if not isinstance(item, Mapping):
        return False
    sized = all(isinstance(v, list) or getattr(v, "ndim", 0) > 0 for v in item.values())
    return sized and len({len(values) for values in item.values()}) == 1


def _columns(item: Mapping[str, Any]) -> Mapping[str, np.ndarray]:
    if isinstance(item, Table):
        return item
    return {k: from_cells(v) if isinstance(v, list) else np.asanyarray(v) for k, v in item.items()}


def _are_batches(items: list[Any]) -> bool:
    if not all(getattr(item, "ndim", 0) for item in items):
        return False
    if any(item.ndim > 1 or getattr(item.dtype, "names", None) for item in items):
        return True
    lengths = [len(item) for item in items]
    cut = len(set(lengths)) == 2 and lengths == sorted(lengths, reverse=True)
    return cut or len(items) <= _MOST_FLAT_BATCHES
