"""What the user adds to a figure or a page: a label or a place for each row."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sized
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kernscope._runtime.arrays import to_host
from kernscope.errors import InputError
from kernscope.inputs.pooled import Pooled
from kernscope.inputs.tables.picking import Named
from kernscope.wording import quoted


@dataclass(frozen=True)
class Display:
    """The arrays run over the pooled rows."""

    labels: np.ndarray | None = None
    coordinates: np.ndarray | None = None
    column: str | None = None
    is_umap: bool = False

    @classmethod
    def checked(cls, pooled: Pooled | None, labels: Any, coordinates: Any, column: object) -> Self:
        """`pooled` is None for a result that shows no rows."""
        annotations = None if pooled is None else pooled.annotations
        if pooled is not None and annotations is not None and isinstance(labels, str):
            tables = map(Named, pooled.names, annotations.obs)
            columns = (np.fromiter(table.column(labels), object) for table in tables)
            labels = np.concatenate([_labels(own) for own in columns])
        elif labels is not None:
            labels = _by_row(pooled, "labels", labels, _labels)
        if coordinates is not None:
            coordinates = _by_row(pooled, "coordinates", coordinates, _coordinates)
            if not np.isfinite(coordinates).all():
                raise InputError("coordinates= has a missing or infinite value for a tested row.")
        umap = annotations.umap if annotations and coordinates is None else None
        column = None if column is None else str(column)
        return cls(labels, coordinates if umap is None else umap, column, umap is not None)


def _by_row(
    pooled: Pooled | None, option: str, given: Any, read: Callable[[Any], np.ndarray]
) -> np.ndarray:
    """The entries of the rows that were tested, in the order in which the test holds them."""
    if pooled is None:
        raise InputError(
            f"{option}= is for the rows of a two-sample result, and this result shows no rows."
        )
    names, sizes = pooled.names, pooled.given_sizes or pooled.sizes
    if pooled.is_split:
        if isinstance(given, str) or not isinstance(given, Sized) or len(given) != sizes[0]:
            raise InputError(f"{option}= takes an entry for each of the data's {sizes[0]:,} rows.")
        return read(given)[pooled.given_rows]
    if isinstance(given, Mapping):
        by_name = {str(name): part for name, part in given.items()}
        if set(by_name) != set(names):
            raise InputError(f"{option}= needs the keys {quoted(names)}, not {quoted([*given])}.")
        given = [by_name[name] for name in names]
    is_sized = isinstance(given, Sized) and not isinstance(given, str)
    if not is_sized or len(given) not in (len(names), sum(sizes)):
        found = f"{len(given):,} entries" if is_sized else f"a {type(given).__name__}"
        raise InputError(
            f"{option}= takes a pair of arrays, with {sizes[0]:,} and {sizes[1]:,} rows, or one "
            f"with all {sum(sizes):,} in turn, not {found}."
        )
    if len(given) == len(names):
        parts = [read(part) for part in given]
    else:
        parts = np.split(read(given), np.cumsum(sizes)[:-1])
    for name, size, part in zip(names, sizes, parts, strict=True):
        if len(part) != size:
            raise InputError(f"{option}= has {len(part):,} rows for {name}, which has {size:,}.")
    if pooled.kept is not None:
        parts = [part[rows] for part, rows in zip(parts, pooled.kept, strict=True)]
    return np.concatenate(parts)


def _labels(given: Any) -> np.ndarray:
    if isinstance(given, np.ndarray) and given.dtype.kind in "mM":
        given = given.astype(str)  # as objects, nanoseconds would be bare integers
    labels: np.ndarray = np.ma.asarray(to_host(given), dtype=object).filled("")
    if labels.ndim != 1:
        raise InputError(f"labels= takes one label for each row, not the shape {labels.shape}.")
    return labels


def _coordinates(given: Any) -> np.ndarray:
    try:
        points: np.ndarray = np.ma.asarray(to_host(given), dtype=float).filled(np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"coordinates= takes numbers: {error}.") from error
    if points.shape[1:] != (2,):
        raise InputError(f"coordinates= takes two columns, not the shape {points.shape}.")
    return points
