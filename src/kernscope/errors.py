"""Errors and warnings that kernscope raises on purpose, and checks of plain options."""

from collections.abc import Sequence
from math import inf
from numbers import Integral, Real


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause."""


class AmbiguousSpelling(InputError):
    """A column's text can be read in several ways, each named by a value for `types=`."""

    def __init__(self, message: str, column: str = "", readings: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.column, self.readings = column, tuple(readings)


class RowOrderWarning(UserWarning):
    """The verdict depends on whether the rows are a series, which their order cannot settle."""


def require_positive(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < inf:
        raise InputError(f"{name} must be a positive, finite number, not {value!r}.")


def require_share(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must lie between 0 and 1, not {value!r}.")


def require_count(name: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def require_one_of(name: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
