"""Parquet files, read a block of rows at a time so that they need not fit in memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from kernscope.io.database import database, flat, identifier, literal, scan

Block = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class ParquetTable(Mapping[str, np.ndarray]):
    """Columns by name, which stay on disk until they are used."""

    files: Mapping[Path, int]
    """How many rows each file holds."""
    names: tuple[str, ...]
    mask: np.ndarray | None = None

    @classmethod
    def open(cls, paths: Sequence[Path]) -> "ParquetTable":
        files = {}
        for path in paths:
            with database(path) as connection:
                rows = f"SELECT num_rows FROM parquet_file_metadata({literal(path)})"
                files[path.resolve()] = connection.sql(rows).fetchall()[0][0]
        with database(paths[0]) as connection:
            return cls(
                files, tuple(flat(connection.sql(f"FROM {scan('read_parquet', paths[0])}")).columns)
            )

    def select(self, names: Sequence[str]) -> "ParquetTable":
        return replace(self, names=tuple(names))

    def filter(self, mask: np.ndarray) -> "ParquetTable":
        """The rows where `mask` is true."""
        if self.mask is not None:
            chosen, mask = mask, self.mask.copy()
            mask[self.mask] = chosen
        return replace(self, mask=mask)

    def blocks(self, step: int) -> tuple[list[int], list[Callable[[], Block]]]:
        """The size of each block of at most `step` rows, and a function that reads it."""
        sizes: list[int] = []
        readers: list[Callable[[], Block]] = []
        start = 0
        for path, count in self.files.items():
            for first in range(0, max(count, 1), step):
                last = min(first + step, count)
                mask = None if self.mask is None else self.mask[start + first : start + last]
                sizes.append(last - first if mask is None else int(mask.sum()))
                readers.append(partial(self._read, path, first, last, mask))
            start += count
        return sizes, readers

    def take(self, rows: np.ndarray) -> Iterator[Block]:
        """These sorted rows, a block for each file. DuckDB skips the rest at little cost."""
        if self.mask is not None:
            rows = np.flatnonzero(self.mask)[rows]
        for path, count in self.files.items():
            if len(own := rows[(rows >= 0) & (rows < count)]):
                listed = f"SELECT unnest({literal(str(own.tolist()))}::BIGINT[])"
                yield self._query(path, f"file_row_number IN ({listed}) ORDER BY file_row_number")
            rows = rows - count

    def head(self, count: int) -> Block:
        """The first rows on disk, whatever the filter."""
        return self._read(max(self.files, key=self.files.__getitem__), 0, count, None)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.names:
            raise KeyError(name)
        pieces = [read()[name] for read in self.select([name]).blocks(2**22)[1]]
        masked = any(isinstance(piece, np.ma.MaskedArray) for piece in pieces)
        return np.ma.concatenate(pieces) if masked else np.concatenate(pieces)

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def _read(self, path: Path, first: int, last: int, mask: np.ndarray | None) -> Block:
        block = self._query(path, f"file_row_number >= {first} AND file_row_number < {last}")
        return block if mask is None else {name: values[mask] for name, values in block.items()}

    def _query(self, path: Path, condition: str) -> Block:
        with database(path) as connection:
            connection.execute("SET threads = 2")  # Each thread holds a whole row group.
            rows = connection.sql(f"FROM {scan('read_parquet', path)} WHERE {condition}")
            return flat(rows).project(", ".join(map(identifier, self.names))).fetchnumpy()
