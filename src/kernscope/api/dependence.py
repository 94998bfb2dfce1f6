"""The options for rows that are not independent, and what to do when the data suggest a series."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from kernscope.errors import InputError, RowOrderWarning
from kernscope.inputs.blind import Blind
from kernscope.kernels.embeddings import vector_data
from kernscope.nulls.serial import SerialDependence
from kernscope.results.result import Result

R = TypeVar("R", bound=Result)

_MARGIN_WITH_TIMES = 0.5
_MARGIN_WITHOUT = 2.0


@dataclass(frozen=True)
class Dependence:
    groups: Any = None
    strata: Any = None
    paired: bool = False
    series: bool | None = None

    def __post_init__(self) -> None:
        if self.series and self.labelled:
            raise InputError(
                "series=True cannot be combined with groups= or strata=. If each subject has a "
                "series of its own, groups= alone allows for that."
            )
        if self.paired and self.strata is not None:
            raise InputError("Pairs are strata already: give paired=True or strata=, not both.")

    @property
    def labelled(self) -> bool:
        return self.groups is not None or self.strata is not None

    @property
    def declared(self) -> bool:
        return self.labelled or bool(self.paired or self.series)

    def run(self, sides: Sequence[Blind], test: Callable[[float | None], R]) -> R:
        """`test(memory)` as a series if that is asked for or shown by times, else `test(None)`.

        Dependence between two sides is at risk only if both are series.
        """

        def memory() -> float:
            return min(SerialDependence(vector_data(side)).memory() for side in sides)

        def evident(margin: float) -> bool:
            return all(SerialDependence(side).evident(margin) for side in sides)

        if self.series:
            return test(memory())
        if self.series is False or self.labelled or any(s.pooled.kind != "vectors" for s in sides):
            return test(None)
        if any(side.pooled.timed for side in sides) and evident(_MARGIN_WITH_TIMES):
            note = (
                "The rows follow a time order and neighbours are alike, so they are taken as a "
                "series. series=False takes them as independent."
            )
            result = test(memory())
            return replace(result, notes=(*result.notes, note))
        result = test(None)
        if not result.reject or not evident(_MARGIN_WITHOUT):
            return result
        as_series = test(memory())
        if as_series.reject:
            return result
        note = (
            f"Neighbouring rows are far more alike than chance. As independent rows, "
            f"p = {result.pvalue:.2g}; as a series, p = {as_series.pvalue:.2g}. Pass series=True "
            "if the rows are in time order, or series=False if they are merely sorted."
        )
        warnings.warn(note, RowOrderWarning, stacklevel=4)
        return replace(result, notes=(*result.notes, note))
