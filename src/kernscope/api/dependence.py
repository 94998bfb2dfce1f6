"""The options for rows that are not independent, and what to do when the data suggest a series."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from kernscope.api.options import Options
from kernscope.errors import InputError, RowOrderWarning
from kernscope.inputs.blind import Blind
from kernscope.inputs.detect import opened
from kernscope.inputs.pooled import Pooled
from kernscope.nulls.designs import row_labels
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

    def from_columns(
        self, samples: Mapping[str, Any], *, sides: bool = False
    ) -> tuple[Dependence, dict[str, Any]]:
        """Labels in place of columns' names, and the samples without those columns.

        The `sides` of paired rows share their labels, so either may hold the column.
        """
        given = {"groups": self.groups, "strata": self.strata}
        columns = {option: name for option, name in given.items() if isinstance(name, str)}
        if not columns:
            return self, dict(samples)
        from kernscope.inputs.named import Named, shared_labels

        tables = [Named(title, opened(data)) for title, data in samples.items()]
        labels: dict[str, Any] = {
            option: shared_labels(tables, name) if sides else [t.labels(name) for t in tables]
            for option, name in columns.items()
        }
        return replace(self, **labels), {t.title: t.without([*columns.values()]) for t in tables}

    def labels(self, pooled: Pooled) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Numbers for each pooled row's subject and stratum."""

        def numbered(option: str, labels: Any) -> np.ndarray | None:
            if labels is None:
                return None
            return row_labels(option, labels if len(pooled.parts) > 1 else [labels], pooled)

        return numbered("groups", self.groups), numbered("strata", self.strata)

    def run(
        self, sides: Sequence[Blind], options: Options, test: Callable[[bool, Options], R]
    ) -> R:
        """`test(as a series, options)`: yes if that is asked for, or if a table's times show it.

        Dependence between two sides is at risk only if both are series.
        """
        if self.series:
            return test(True, options)
        if self.series is False or self.labelled or any(s.pooled.kind != "vectors" for s in sides):
            return test(False, options)
        if follows_time(sides):
            note = (
                "The rows follow a time order and neighbours are alike, so they are taken as a "
                "series. series=False takes them as independent."
            )
            result = test(True, options)
            return replace(result, notes=(*result.notes, note))
        result = test(False, options)
        if not result.reject or not _evident(sides, _MARGIN_WITHOUT):
            return result
        if test(True, options.rough()).pvalue <= options.alpha / 2:
            return result
        as_series = test(True, options)
        if as_series.reject:
            return result
        note = (
            f"Neighbouring rows are far more alike than chance. As independent rows, "
            f"p = {result.pvalue:.2g}; as a series, p = {as_series.pvalue:.2g}. Pass series=True "
            "if the rows are in time order, or series=False if they are merely sorted."
        )
        warnings.warn(note, RowOrderWarning, stacklevel=4)
        return replace(result, notes=(*result.notes, note))


def follows_time(sides: Sequence[Blind]) -> bool:
    """Whether a table is in time order, and its neighbouring rows are alike."""
    return any(side.pooled.context.timed for side in sides) and _evident(sides, _MARGIN_WITH_TIMES)


def _evident(sides: Sequence[Blind], margin: float) -> bool:
    return all(SerialDependence(side).evident(margin) for side in sides)
