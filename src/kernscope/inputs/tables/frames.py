"""Columns out of data frames, dicts, records and arrays."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kernscope._runtime.arrays import is_dask, to_dense
from kernscope.errors import InputError
from kernscope.inputs.tables.columns import Column, from_array, from_codes, from_items, is_absent
from kernscope.io.file_table import FileTable

_FRAME_LIBRARIES = {"pandas", "polars", "pyarrow", "narwhals", "modin", "cudf", "duckdb", "_duckdb"}


def is_frame(data: Any) -> bool:
    """Whether this is a data frame or one of its columns, without importing any library."""
    if is_dask(data):
        return hasattr(data, "index")
    return any(base.__module__.partition(".")[0] in _FRAME_LIBRARIES for base in type(data).__mro__)


def as_frame(name: str, data: Any) -> tuple[Any, bool]:
    """A narwhals frame or a dict of equally long arrays, and whether its columns have names."""
    if hasattr(data, "fetchnumpy"):
        data = data.fetchnumpy()
    if is_frame(data):
        frame = _narwhals(name, data)
        return (frame, True) if hasattr(frame, "columns") else (_series_frame(frame), False)
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {field: data[field] for field in data.dtype.names}
    elif isinstance(data, list | tuple) and data and all(isinstance(r, Mapping) for r in data):
        keys = dict.fromkeys(key for record in data for key in record)
        data = {key: [record.get(key) for record in data] for key in keys}
    if isinstance(data, Mapping):
        return _equally_long(name, {str(key): _array(data[key]) for key in data}), True
    array = _unnested(_array(data))
    if array.ndim == 0:
        raise InputError(f"{name} must hold rows of data, not one {type(data).__name__}.")
    array = array.reshape(len(array), np.prod(array.shape[1:], dtype=int))
    return {str(j): array[:, j] for j in range(array.shape[1])}, False


def frame_length(frame: Any) -> int:
    return len(next(iter(frame.values()), ())) if isinstance(frame, dict) else len(frame)


def frame_rows(frame: Any, first: int, last: int) -> Any:
    if isinstance(frame, dict):
        return {name: values[first:last] for name, values in frame.items()}
    return frame if last - first == len(frame) else frame[first:last]


def frame_columns(frame: Any) -> dict[str, Column]:
    """Every column. One that holds a vector in each row becomes `name[0]`, `name[1]` and so on."""
    if not isinstance(frame, dict):
        frame = _unwrapped(frame)
    columns = {}
    for name, values in frame.items():
        if isinstance(values, Column):
            columns[name] = values
        elif (array := _vectors(values)).ndim == 1:
            columns[name] = from_array(name, array)
        else:
            entries = array.reshape(len(array), np.prod(array.shape[1:], dtype=int)).T
            columns |= {f"{name}[{j}]": from_array(name, entry) for j, entry in enumerate(entries)}
    return columns


def pandas_index(data: Any) -> Any:
    """None for anything but a pandas frame or series."""
    pandas, index = sys.modules.get("pandas"), getattr(data, "index", None)
    return index if pandas and isinstance(index, pandas.Index) else None


def time_index(data: Any) -> np.ndarray | None:
    """A pandas object's index in seconds, if it or one of its levels holds times."""
    for level in _index_levels(data):
        if level.dtype.kind in "Mm" or level.dtype.name.startswith("period"):
            return _index_column(level).values
    return None


def index_labels(data: Any) -> dict[str, Column]:
    """The levels of a pandas object's index, or a stored one's, that have names and may repeat."""
    if isinstance(data, FileTable):
        named = (pair for pair in data.row_index.items() if not pair[0].startswith("__"))
        return {name: from_array(name, values) for name, values in named}
    levels = (level for level in _index_levels(data) if level.name is not None)
    return {str(level.name): _index_column(level) for level in levels if not level.is_unique}


def holds_objects(data: Any) -> bool:
    """Whether this is one column of plain strings or objects, which may not be a table's."""
    if is_dask(data) or hasattr(data, "collect_schema") or hasattr(data, "columns"):
        return False
    series = _narwhals("The sample", data)
    import narwhals as nw

    return series.dtype in (nw.String, nw.Object, nw.List, nw.Array)


def frame_items(name: str, data: Any) -> Sequence[Any]:
    """The values of one column, or else each row of a table of numbers."""
    frame, _ = as_frame(name, data.compute() if is_dask(data) else data)
    if not isinstance(frame, dict):
        frame = {column: frame[column].to_list() for column in frame.columns}
    columns = [v.tolist() if isinstance(v, np.ndarray) else v for v in frame.values()]
    return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))


def _index_levels(data: Any) -> list[Any]:
    index = pandas_index(data)
    return [] if index is None else list(map(index.get_level_values, range(index.nlevels)))


def _index_column(level: Any) -> Column:
    values = _pandas_values(level.to_series())
    return values if isinstance(values, Column) else from_array("index", values)


def _narwhals(name: str, data: Any) -> Any:
    import narwhals as nw

    if hasattr(data, "get_loc"):  # a pandas Index
        data = data.to_series()
    elif type(data).__module__.startswith("pyarrow"):
        pyarrow = sys.modules["pyarrow"]
        if isinstance(data, pyarrow.Array):
            data = pyarrow.chunked_array([data])
        elif not isinstance(data, pyarrow.ChunkedArray):
            data = pyarrow.table(data)
    elif type(data).__module__.startswith("pandas") and not hasattr(data, "index"):
        data = sys.modules["pandas"].Series(data)
    try:
        frame = nw.from_native(data, allow_series=True)
    except (TypeError, ValueError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{name} cannot be read as a table. {reason}") from error
    return frame.collect() if isinstance(frame, nw.LazyFrame) else frame


def _series_frame(series: Any) -> Any:
    return series.alias("0" if series.name in (None, "") else str(series.name)).to_frame()


def _unwrapped(frame: Any) -> dict[str, Any]:
    import narwhals as nw

    native = frame.to_native()
    if frame.implementation.is_pandas():
        if len(types := set(native.dtypes)) == 1 and str(*types) in ("float32", "float64", "int64"):
            return dict(zip(map(str, frame.columns), native.to_numpy().T, strict=True))
        return {str(name): _pandas_values(series) for name, series in native.items()}
    values: dict[str, Any] = {}
    for series in frame.iter_columns():
        name, dtype = str(series.name), series.dtype
        if dtype in (nw.Categorical, nw.Enum):
            coded = from_items(series.cast(nw.String).to_list())
            values[name] = replace(coded, kind="category")
        elif dtype == nw.String:
            values[name] = from_items(series.to_list())
        elif dtype.is_decimal() or dtype in (nw.Int128, nw.UInt128):
            values[name] = series.cast(nw.Float64).to_numpy()
        elif dtype.is_integer() and series.null_count():
            values[name] = from_array(
                name, series.fill_null(0).to_numpy(), series.is_null().to_numpy()
            )
        elif dtype.is_numeric() or dtype in (nw.Boolean, nw.Date, nw.Datetime, nw.Duration):
            values[name] = series.to_numpy()
        else:
            values[name] = np.fromiter(series.to_list(), object, len(series))
    return values


def _pandas_values(series: Any) -> np.ndarray | Column:
    """pandas' own factorising is many times faster than a pass through Python strings."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return series.to_numpy()
    if dtype.kind in "iufb":
        filled = series.to_numpy(getattr(dtype, "numpy_dtype", None) or dtype.subtype, na_value=0)
        return from_array(str(series.name), filled, series.isna().to_numpy())
    if dtype.name.startswith("period"):
        return series.dt.to_timestamp().to_numpy()
    if dtype.kind == "M":
        return series.to_numpy("datetime64[us]", na_value=np.datetime64("NaT", "us"))
    try:
        codes, distinct = series.factorize()
    except (TypeError, NotImplementedError):
        return series.to_numpy()
    if dtype.name == "object" and len(distinct) and isinstance(distinct[0], tuple):
        return series.to_numpy()
    declared = dtype.name == "category" or dtype.name.startswith("dictionary")
    return from_codes(codes, distinct.tolist(), declared)


def _array(values: Any) -> np.ndarray:
    if isinstance(values, list | tuple):
        # NumPy would turn the numbers and NaN among strings into strings.
        return np.fromiter(values, object, len(values))
    if is_frame(values):
        series = _narwhals("A column", values)
        return np.asarray(series.to_numpy())
    return np.asanyarray(to_dense(values))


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
