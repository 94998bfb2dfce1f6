"""Pooling texts, time series, graphs and the user's own objects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernscope._runtime.arrays import to_dense
from kernscope.errors import InputError
from kernscope.inputs.detect import as_items, is_graph, opened
from kernscope.inputs.matrices import as_numbers
from kernscope.inputs.pooled import Kind, Missing, Pooled
from kernscope.inputs.tables.columns import is_absent
from kernscope.notes import Note

_DROP = 'Pass missing="drop" to leave such rows out.'


class Objects:
    def __init__(self, samples: Mapping[str, Any], kind: Kind) -> None:
        self.names = tuple(samples)
        self.kind = kind
        self.parts = [_converted(name, data, kind) for name, data in samples.items()]
        self.shapes = [part.shape for part in self.parts]

    @property
    def columns(self) -> list[str]:
        return []

    def complete(self) -> list[np.ndarray]:
        return [_complete(part, self.kind) for part in self.parts]

    def finish(self, missing: Missing | None, kept: Sequence[np.ndarray] | None) -> Pooled:
        parts = self.parts
        if kept is not None:
            parts = [part[rows] for part, rows in zip(parts, kept, strict=True)]
        channels = None
        notes: tuple[Note, ...] = ()
        if self.kind == "series":
            channels = next((s.shape[1] for part in parts for s in part if s is not None), None)
        encode = ObjectEncoder(self.kind, channels, blank_text=missing != "raise")
        if self.kind == "text" and (blanks := sum(t is None for part in parts for t in part)):
            notes = (Note(f"Missing texts were read as empty ones ({blanks:,})."),)
        checked = tuple(encode.checked(*pair) for pair in zip(self.names, parts, strict=True))
        return Pooled(checked, self.names, encode, self.kind, notes=notes)


@dataclass(frozen=True)
class ObjectEncoder:
    kind: Kind
    channels: int | None
    blank_text: bool

    def __call__(self, points: Any) -> np.ndarray:
        alone = isinstance(points, str) or is_graph(points)
        return self.checked(
            "points", _converted("points", [points] if alone else opened(points), self.kind)
        )

    def checked(self, name: str, part: np.ndarray) -> np.ndarray:
        complete = _complete(part, self.kind)
        if self.kind == "text" and self.blank_text:
            part[~complete] = ""
        elif not complete.all():
            row = int(complete.argmin())
            if part[row] is None:
                raise InputError(f"{name} has nothing at row {row}. {_DROP}")
            step, channel = np.argwhere(~np.isfinite(part[row]))[0]
            raise InputError(
                f"{name} has NaN or infinity at row {row}, step {step}, channel {channel}. {_DROP}"
            )
        if self.kind == "series":
            for row, series in enumerate(part):
                if series.shape[1] != self.channels:
                    raise InputError(
                        f"Row {row} of {name} has shape {series.shape}, but the first series has "
                        f"{self.channels} channels. Each series is (length,) or (length, channels)."
                    )
        return part


def _complete(part: np.ndarray, kind: Kind) -> np.ndarray:
    present = (item is not None and (kind != "series" or np.isfinite(item).all()) for item in part)
    return np.fromiter(present, bool, len(part))


def _converted(name: str, data: Any, kind: Kind) -> np.ndarray:
    """A 1-D array of the sample's objects, with None for those that are missing."""
    items = as_items(name, data)
    convert = {"text": _text, "series": _series, "graphs": _graph}.get(kind)
    if convert is None or (kind == "text" and set(map(type, items)) <= {str}):
        return np.fromiter(items, object, len(items))
    converted = (
        None if is_absent(item) else convert(f"Row {row} of {name}", item)
        for row, item in enumerate(items)
    )
    return np.fromiter(converted, object, len(items))


def _text(where: str, item: Any) -> str:
    if not isinstance(item, str):
        hint = " Of a table, choose one column." if isinstance(item, tuple) else ""
        raise InputError(f"{where} must be a string, not {type(item).__name__}.{hint}")
    return str(item)


def _series(where: str, item: Any) -> np.ndarray:
    if isinstance(item, str) or not hasattr(item, "__len__"):
        raise InputError(f"{where} must be a series of numbers, not one {type(item).__name__}.")
    series = np.array(to_dense(as_numbers(where, item)), np.float64, order="C")
    if series.ndim not in (1, 2) or not series.size:
        raise InputError(
            f"{where} has shape {series.shape}. Each series is (length,) or (length, channels), "
            "with a length of at least 1."
        )
    return series.reshape(len(series), -1)


def _graph(where: str, item: Any) -> Any:
    if hasattr(item, "__len__") and not isinstance(item, str):
        return item
    raise InputError(
        f"{where} must be a networkx graph or an adjacency matrix, not {type(item).__name__}."
    )
