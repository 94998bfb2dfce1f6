"""Columns out of data frames, dicts, records and arrays."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from kernscope._runtime.arrays import fetched, is_dask, to_dense
from kernscope.errors import InputError
from kernscope.inputs.tables.columns import (
    Column,
    Columns,
    as_coded,
    from_array,
    from_codes,
    from_items,
    is_absent,
)
from kernscope.io.annotated import AnnotatedMatrix
from kernscope.io.file_table import Arrays, FileTable, are_records, by_column

if TYPE_CHECKING:
    import narwhals as nw

_WIDE = 64
"""Past so many columns, those of one dtype are taken at once, which halves the time to pool."""
_FRAME_LIBRARIES = {"pandas", "polars", "pyarrow", "narwhals", "modin", "cudf", "duckdb", "_duckdb"}


def is_frame(data: Any) -> bool:
    """Whether this is a data frame or one of its columns, without importing any library."""
    if is_dask(data):
        return hasattr(data, "index")
    return any(base.__module__.partition(".")[0] in _FRAME_LIBRARIES for base in type(data).__mro__)


@dataclass(frozen=True)
class Frame:
    """A table in memory."""

    held: nw.DataFrame[Any] | Arrays
    named: bool = True
    categories: frozenset[str] = frozenset()

    @classmethod
    def of(cls, name: str, data: Any) -> Frame:
        if isinstance(data, AnnotatedMatrix):
            data = data.as_table()
        if hasattr(data, "fetchnumpy"):
            data = data.fetchnumpy()
        if is_frame(data):
            frame = _narwhals(name, data)
            if hasattr(frame, "columns"):
                return cls(frame)
            title = "0" if frame.name in (None, "") else str(frame.name)
            return cls(frame.alias(title).to_frame(), named=False)
        if isinstance(data, np.ndarray) and data.dtype.names:
            data = {field: data[field] for field in data.dtype.names}
        elif are_records(data) and data:
            data = by_column(data)
        if isinstance(data, Mapping):
            arrays = _equally_long(name, {str(key): _array(data[key]) for key in data})
            return cls(
                arrays, True, data.categories if isinstance(data, FileTable) else frozenset()
            )
        if (array := _unnested(_array(data))).ndim == 0:
            raise InputError(f"{name} must hold rows of data, not one {type(data).__name__}.")
        return cls({str(j): entry for j, entry in enumerate(_entries(array))}, named=False)

    @property
    def names(self) -> list[str]:
        return list(self.held) if isinstance(self.held, dict) else self.held.columns

    @property
    def size(self) -> int:
        return len(next(iter(self.held.values()), ()) if isinstance(self.held, dict) else self.held)

    def columns(self, rows: slice = slice(None)) -> Columns:
        """A column that holds a vector in each row becomes `name[0]`, `name[1]` and so on."""
        found: Mapping[str, np.ndarray | Column]
        if isinstance(self.held, dict):
            found = {name: values[rows] for name, values in self.held.items()}
        else:
            whole = len(range(self.size)[rows]) == self.size
            found = _unwrapped(self.held if whole else self.held[rows])
        columns = {}
        for name, values in found.items():
            if isinstance(values, Column):
                columns[name] = values
            elif (array := _vectors(values)).ndim > 1:
                entries = enumerate(_entries(array))
                columns |= {f"{name}[{j}]": from_array(name, entry) for j, entry in entries}
            elif name in self.categories:
                columns[name] = replace(as_coded(from_array(name, array)), kind="category")
            else:
                columns[name] = from_array(name, array)
        return columns


def holds_objects(data: Any) -> bool:
    """Whether this is one column of plain strings or objects, which may not be a table's."""
    if is_dask(data) or hasattr(data, "collect_schema") or hasattr(data, "columns"):
        return False
    import narwhals as nw

    return _narwhals("The sample", data).dtype in (nw.String, nw.Object, nw.List, nw.Array)


def frame_items(name: str, data: Any) -> Sequence[Any]:
    """The values of one column, or else each row of a table of numbers."""
    held = Frame.of(name, fetched(data)).held
    if isinstance(held, dict):
        columns = [values.tolist() for values in held.values()]
    else:
        columns = [series.to_list() for series in held.iter_columns()]
    return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))


def _narwhals(name: str, data: Any) -> Any:
    """A narwhals frame or series. It takes no bare arrays or batches, so those are wrapped."""
    import narwhals as nw

    library = type(data).__module__.partition(".")[0]
    if library == "pyarrow":
        pyarrow = sys.modules[library]
        data = pyarrow.table(data) if hasattr(data, "schema") else pyarrow.chunked_array(data)
    elif library == "pandas" and not hasattr(data, "index"):
        data = data.to_series() if hasattr(data, "to_series") else sys.modules[library].Series(data)
    try:
        frame = nw.from_native(data, allow_series=True)
    except (TypeError, ValueError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{name} cannot be read as a table. {reason}") from error
    return frame.collect() if isinstance(frame, nw.LazyFrame) else frame


def _unwrapped(frame: nw.DataFrame[Any]) -> dict[str, np.ndarray | Column]:
    import narwhals as nw

    names = frame.columns
    is_pandas = frame.implementation.is_pandas()
    plain = _pandas_numbers(frame.to_native()) if is_pandas else {}
    dtypes = frame.schema.dtypes() if len(names) > _WIDE and not is_pandas else []
    for dtype in {nw.Float64(), nw.Float32(), nw.Int64()}.intersection(dtypes):
        places = [j for j, own in enumerate(dtypes) if own == dtype]
        matrix = frame[:, places].to_numpy()
        if dtype.is_float() or matrix.dtype.kind == "i":  # A blank turns integers into floats.
            plain |= dict(zip(places, matrix.T, strict=True))
    return {
        str(name): plain[j] if j in plain else _values(frame.get_column(name))
        for j, name in enumerate(names)
    }


def _pandas_numbers(frame: Any) -> dict[int, np.ndarray]:
    """By place, the columns that hold NumPy's numbers, which need none of narwhals' costly care."""
    dtypes = [d.str if isinstance(d, np.dtype) and d.kind in "iufb" else "" for d in frame.dtypes]
    if len(dtypes) <= _WIDE:
        return {j: series.to_numpy() for j, (_, series) in enumerate(frame.items()) if dtypes[j]}
    plain: dict[int, np.ndarray] = {}
    for dtype in set(dtypes) - {""}:
        places = [j for j, own in enumerate(dtypes) if own == dtype]
        plain |= dict(zip(places, frame.iloc[:, places].to_numpy().T, strict=True))
    return plain


def _values(series: nw.Series[Any]) -> np.ndarray | Column:
    import narwhals as nw

    dtype, native = series.dtype, series.to_native()
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        declared = dtype != nw.String
        if series.implementation.is_pandas():
            # narwhals cannot factorise, and a pass through Python slows the linear test by a sixth.
            with suppress(TypeError, NotImplementedError):
                codes, distinct = native.factorize()
                return from_codes(codes, distinct.tolist(), declared)
        if declared:
            return replace(from_items(series.cast(nw.String).to_list()), kind="category")
        return from_items(series.to_list())
    if dtype.is_decimal() or dtype in (nw.Int128, nw.UInt128):
        # Arrow's direct cast can miss the nearest float.
        return series.cast(nw.String).cast(nw.Float64).to_numpy()
    if dtype.is_integer() and series.null_count():
        return from_array(series.name, series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    if dtype == nw.Unknown and str(getattr(native, "dtype", "")).startswith("period"):
        return native.dt.to_timestamp().to_numpy()
    if dtype in (nw.List, nw.Array, nw.Struct, nw.Time):
        return np.fromiter(series.to_list(), object, len(series))
    return series.to_numpy()


def _array(values: Any) -> np.ndarray:
    if isinstance(values, list | tuple):
        # NumPy would turn the numbers and NaN among strings into strings.
        return np.fromiter(values, object, len(values))
    if is_frame(values):
        return np.asarray(_narwhals("A column", values).to_numpy())
    return np.asanyarray(to_dense(values))


def _entries(array: np.ndarray) -> np.ndarray:
    return array.reshape(len(array), math.prod(array.shape[1:])).T


def _vectors(array: np.ndarray) -> np.ndarray:
    """Equally long lists of numbers as a matrix. Lists of labels are tags, however long."""
    matrix = _unnested(array)
    if matrix is array:
        return array
    labels = matrix.dtype.kind in "OS" and any(isinstance(c, str | bytes) for c in matrix.flat)
    return array if labels or not matrix.size else matrix


def _unnested(array: np.ndarray) -> np.ndarray:
    """An array of equally long lists as a matrix."""
    if array.dtype.kind != "O" or array.ndim != 1:
        return array
    if isinstance(array, np.ma.MaskedArray):
        array = np.where(array.mask, np.array(None), array.data)
    first = next((item for item in array if not is_absent(item)), None)
    if not isinstance(first, list | tuple | np.ndarray):
        return array
    blank = np.full(np.shape(np.array(first, object)), np.nan)
    rows = [blank if is_absent(item) else item for item in array]
    try:
        matrix = np.array(rows)
    except ValueError:
        return array
    return np.array(rows, object) if matrix.dtype.kind == "U" else matrix


def _equally_long(name: str, frame: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    lengths = {values.shape[:1]: column for column, values in frame.items()}
    if () in lengths:
        raise InputError(f"Column {lengths[()]!r} of {name} must be a list of values.")
    if len(lengths) > 1:
        said = " and ".join(f"{column!r} has {n:,}" for (n,), column in lengths.items())
        raise InputError(f"The columns of {name} must have equally many rows, but {said}.")
    return frame
