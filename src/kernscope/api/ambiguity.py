"""Text that can be read two ways, such as 01/02/2024, matters only if the verdict depends on it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeVar

from kernscope.errors import AmbiguousSpelling
from kernscope.results.result import Result

R = TypeVar("R", bound=Result)
Types = Mapping[str, str]


def under_every_reading(test: Callable[[Types], R], types: Types | None) -> R:
    """`test(types)`, or its result under the first reading if all of them agree on the verdict."""
    types = {} if types is None else types
    try:
        return test(types)
    except AmbiguousSpelling as ambiguity:
        column, readings = ambiguity.column, ambiguity.readings
        if not readings or column in types:
            raise
        results = [under_every_reading(test, {**types, column: how}) for how in readings]
        if len({result.reject for result in results}) > 1:
            raise
    note = (
        f"Column {column!r} can be read as {' or '.join(readings)}, with the same verdict. "
        f"The figures are for types={{{column!r}: {readings[0]!r}}}."
    )
    return replace(results[0], notes=(*results[0].notes, note))
