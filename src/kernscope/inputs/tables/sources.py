"""A table as blocks of rows, whether it lies in memory, in a file or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from kernscope._runtime.arrays import Array, is_dask
from kernscope._runtime.store import stored
from kernscope.inputs.tables.columns import Column, as_coded, from_array
from kernscope.inputs.tables.frames import (
    as_frame,
    frame_columns,
    frame_length,
    frame_rows,
    time_index,
)
from kernscope.io.file_table import FileTable

BLOCK_CELLS = 2**22
_LEAST_BLOCK = 1024

Columns = dict[str, Column]
Task = Callable[[Columns, np.ndarray], Any]
"""Work on one block's columns, given the rows' numbers in the sample."""


class Source:
    def __init__(self, name: str, data: Any) -> None:
        self.name = name
        self.named = True
        self.index = _stored_times(data) if isinstance(data, FileTable) else time_index(data)
        """Each row's time in seconds, if the table is indexed by time."""
        self.lazy = is_dask(data)
        self._categories = data.categories if isinstance(data, FileTable) else frozenset()
        self._on_disk: Any = None
        self._first: Columns | None = None
        if self.lazy:
            self._from_dask(data)
        elif isinstance(data, FileTable) and not isinstance(data, dict):
            self._from_disk(data)
        else:
            self._from_memory(data)
        self.size = sum(self.sizes)

    def map(self, task: Task, rows: np.ndarray | None = None) -> Iterable[Any]:
        """The task's result on each block that holds any of these sorted rows."""
        if self._on_disk is not None:
            return self._map_on_disk(task, rows)
        calls = self._calls(task, rows)
        if not self.lazy:
            return (call() for _, call in calls)
        import dask

        return dask.compute(*(call for _, call in calls))

    def take(self, rows: np.ndarray | None) -> Iterable[Columns]:
        """These sorted rows, or all of them, in pieces."""
        return self.map(_as_is, rows)

    def encoded(self, task: Task, rows: np.ndarray | None, width: int, dtype: type) -> Array:
        """The chunks of a matrix that the task yields for each block, stacked."""
        if self.lazy:
            import dask.array as da

            calls = self._calls(partial(_stacked, task), rows)
            return da.concatenate([da.from_delayed(c, (n, width), dtype) for n, c in calls])
        chunks = chain.from_iterable(self.map(task, rows))
        return stored(self.name, chunks, (self.size if rows is None else len(rows), width), dtype)

    def _calls(self, task: Task, rows: np.ndarray | None) -> Iterator[tuple[int, Any]]:
        start = 0
        for size, block in zip(self.sizes, self.blocks, strict=True):
            chosen = None
            if rows is not None:
                chosen = rows[slice(*np.searchsorted(rows, [start, start + size]))] - start
            if count := size if chosen is None else len(chosen):
                if self.lazy:
                    import dask

                    yield count, dask.delayed(partial(_run_partition, task, start, chosen))(block)
                else:
                    yield count, partial(self._run_block, task, start, chosen, block)
            start += size

    def _run_block(self, task: Task, start: int, chosen: np.ndarray | None, load: Any) -> Any:
        return _run(task, start, chosen, self._first or self._columns(load()))

    def _map_on_disk(self, task: Task, rows: np.ndarray | None) -> Iterator[Any]:
        done = 0
        for block in self._on_disk.blocks(_block_rows(len(self.columns)), rows):
            places = done + np.arange(frame_length(block))
            yield task(self._columns(block), places if rows is None else rows[places])
            done += len(places)

    def _columns(self, frame: Any) -> Columns:
        columns = frame_columns(frame)
        for name in self._categories & columns.keys():
            columns[name] = replace(as_coded(columns[name]), kind="category")
        return columns

    def _from_disk(self, table: Any) -> None:
        self._on_disk = table
        self.sizes = [table.size]
        self.columns = list(self._columns(table.head(_LEAST_BLOCK)))

    def _from_memory(self, data: Any) -> None:
        frame, self.named = as_frame(self.name, data)
        length = frame_length(frame)
        step = _block_rows(len(frame if isinstance(frame, dict) else frame.columns))
        ends = [(first, min(first + step, length)) for first in range(0, max(length, 1), step)]
        self.sizes = [last - first for first, last in ends]
        self.blocks = [partial(frame_rows, frame, *pair) for pair in ends]
        if len(ends) == 1:
            self._first = self._columns(frame)
        self.columns = list(
            self._first or self._columns(frame_rows(frame, 0, min(length, _LEAST_BLOCK)))
        )

    def _from_dask(self, data: Any) -> None:
        import dask

        if not hasattr(data, "index"):
            self.named = False
            self.blocks = list(
                data.rechunk(dict.fromkeys(range(1, data.ndim), -1)).to_delayed().flat
            )
        else:
            self.named = hasattr(data, "columns") and data.ndim == 2
            self.blocks = data.to_delayed()
        found = dask.compute(*map(dask.delayed(_describe), self.blocks))
        self.sizes = [size for size, _, _ in found]
        self.columns = max(found, key=lambda described: described[0])[1]
        times = [index for size, _, index in found if size]
        if times and all(index is not None for index in times):
            self.index = np.concatenate(times)


def _stored_times(table: FileTable) -> np.ndarray | None:
    times = (values for values in table.row_index.values() if values.dtype.kind in "Mm")
    return next((from_array("index", values).values for values in times), None)


def _block_rows(width: int) -> int:
    return max(_LEAST_BLOCK, BLOCK_CELLS // max(width, 8))


def _as_is(columns: Columns, rows: np.ndarray) -> Columns:
    return columns


def _stacked(task: Task, columns: Columns, rows: np.ndarray) -> np.ndarray:
    return np.concatenate(list(task(columns, rows)))


def _describe(partition: Any) -> tuple[int, list[str], np.ndarray | None]:
    frame, _ = as_frame("A partition", partition)
    length = frame_length(frame)
    names = list(frame_columns(frame_rows(frame, 0, min(length, _LEAST_BLOCK))))
    return length, names, time_index(partition)


def _run_partition(task: Task, start: int, chosen: np.ndarray | None, partition: Any) -> Any:
    return _run(task, start, chosen, frame_columns(as_frame("A partition", partition)[0]))


def _run(task: Task, start: int, chosen: np.ndarray | None, columns: Columns) -> Any:
    if chosen is None:
        return task(columns, start + np.arange(len(next(iter(columns.values())).values)))
    return task({name: column.take(chosen) for name, column in columns.items()}, start + chosen)
