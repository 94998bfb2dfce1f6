"""The options for rows that are not independent, completed by what the data show."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from kernscope.api.labels import column_names, row_labels
from kernscope.errors import InputError
from kernscope.inputs.blind import Blind
from kernscope.inputs.detect import opened
from kernscope.inputs.pooled import Pooled, RowContext
from kernscope.inputs.tables.aligning import index_orders
from kernscope.resampling.copies import (
    copies_across_sides,
    copies_within_samples,
    first_alike,
    is_sticky,
    without_stays,
)
from kernscope.resampling.design import Design
from kernscope.resampling.serial import Series, find_series, is_trend
from kernscope.resampling.serial.blocks import block_count

_LEAST_STRANDS = 12
_LEAST_BLOCKS = 6
"""Many short series that give fewer blocks of time are better moved whole, as subjects."""


@dataclass(frozen=True)
class StatedDesign:
    groups: Any = None
    strata: Any = None
    paired: bool = False
    series: bool | None = None

    def __post_init__(self) -> None:
        if self.series and self.groups is not None:
            raise InputError(
                "series=True cannot be combined with groups=. If each subject has a series of its "
                "own, groups= alone allows for that."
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
    ) -> tuple[StatedDesign, dict[str, Any]]:
        """Labels in place of columns' names, and the samples without those columns.

        The `sides` of paired rows share their labels, so either may hold the column.
        """
        given = {"groups": column_names(self.groups), "strata": column_names(self.strata)}
        if not (columns := {option: names for option, names in given.items() if names}):
            return self, dict(samples)
        from kernscope.inputs.tables.picking import Named, shared_labels

        if sides:
            orders = index_orders(samples)
            samples = {n: s.iloc[orders[n]] if n in orders else s for n, s in samples.items()}
        tables = [Named(title, opened(data)) for title, data in samples.items()]
        labels: dict[str, Any] = {
            option: shared_labels(tables, names) if sides else [t.labels(names) for t in tables]
            for option, names in columns.items()
        }
        used = [name for names in columns.values() for name in names]
        return replace(self, **labels), {table.title: table.without(used) for table in tables}

    def among_samples(self, data: Blind) -> Design:
        """The design for comparing the samples that `data` pools."""
        design = self._labelled([data.pooled])
        if not self.paired:
            originals = copies_within_samples(data)
        else:
            originals = copies_across_sides(_each_sample(data))
            if originals is not None:
                originals = (originals + data.pooled.starts[:-1, None]).ravel()
        design = self._completed(design, [data], originals, may_wander=True)
        series, sizes = design.series, data.pooled.sizes
        if series is None or self.series or series.strands < _LEAST_STRANDS:
            return design
        if block_count(sizes, series, self.paired) >= _LEAST_BLOCKS:
            return design
        strands = np.concatenate([np.arange(size) % series.strands for size in sizes])
        if series.key is not None:
            strands = data.pooled.context.keys[series.key]
        note = "The rows interleave many short series, so each of those is taken as a subject."
        return replace(design, series=None, subjects=strands, originals=None, notes=(note,))

    def across_sides(self, sides: Sequence[Blind]) -> Design:
        """The design for one set of rows, seen from one side or from several."""
        design = self._labelled([side.pooled for side in sides])
        if len(sides) > 1:
            context = _shared_context([side.pooled.context for side in sides])
            sides = [side.with_pooled(replace(side.pooled, context=context)) for side in sides]
        originals = copies_across_sides(sides) if design.subjects is None else None
        return self._completed(design, sides, originals, may_wander=len(sides) > 1)

    def _labelled(self, sides: Sequence[Pooled]) -> Design:
        subjects = row_labels("groups", self.groups, sides[0])
        design = Design(subjects, row_labels("strata", self.strata, sides[0]), self.paired)
        context = _shared_context([side.context for side in sides])
        if context.subjects is None or subjects is not None or self.series or self.paired:
            return design
        note = (
            f"Column {context.subject_column!r} marks subjects, whose rows are not independent. "
            f"types={{{context.subject_column!r}: 'category'}} compares it instead."
        )
        return replace(design, subjects=context.subjects, notes=(note,))

    def _completed(
        self, design: Design, sides: Sequence[Blind], originals: np.ndarray | None, may_wander: bool
    ) -> Design:
        for labels in (design.subjects, design.strata):
            if originals is not None and labels is not None:
                originals = first_alike(originals * (labels.max() + 1) + labels)
        design = replace(design, originals=originals)
        if design.subjects is None and self.series is not False:
            sticky = originals is not None and is_sticky(originals, sides[0].pooled.starts)
            series = self._series(sides, may_wander, None if sticky else design.is_copy)
            if series is not None:
                design = self._as_series(design, series, sides, may_wander)
        if design.is_copy is None or not (count := int(design.is_copy.sum())):
            return replace(design, originals=None)
        note = f"{count:,} rows repeat an earlier row, which chance does not explain."
        return replace(
            design, notes=(*design.notes, f"{note} They are not counted as new evidence.")
        )

    def _series(
        self, sides: Sequence[Blind], may_wander: bool, unread: np.ndarray | None
    ) -> Series | None:
        """A link between sides is at risk only for as long as all of them remember."""
        among = None if unread is None else ~unread
        find = partial(find_series, declared=bool(self.series), among=among)
        # A sorted side is a trend, with which any series seems to rise or fall.
        trendless = [side for side in sides if not is_trend(side)] if len(sides) > 1 else sides
        found = []
        for side in trendless:
            series = find(side, may_wander=may_wander and len(trendless) == len(sides))
            if series is None:
                return None
            found.append(series)
        if not found:
            return find(sides[0], may_wander=False) if self.series else None
        return min(found, key=lambda series: series.memory)

    def _as_series(
        self, design: Design, series: Series, sides: Sequence[Blind], may_wander: bool
    ) -> Design:
        if (originals := design.originals) is not None:
            series = self._series(sides, may_wander, None) or series  # stays lengthen the memory
            originals = without_stays(originals, series.order)
        notes = design.notes
        if not self.series:
            within = "" if series.key is None else f" with the same {series.key!r}"
            notes += (
                f"Neighbouring rows{within} are alike, so they are taken as a series. "
                "series=False takes them as independent.",
            )
        return replace(design, series=series, originals=originals, notes=notes)


def _each_sample(data: Blind) -> list[Blind]:
    pooled = data.pooled
    return [Blind(replace(pooled, parts=(part,)), data.rng(9)) for part in pooled.parts]


def _shared_context(contexts: Sequence[RowContext]) -> RowContext:
    """Paired rows share their times, subjects and keys, whichever side holds them."""
    clock = max(contexts, key=lambda own: (own.timed, own.times is not None))
    marked = max(contexts, key=lambda own: own.subjects is not None)
    keys = {name: labels for own in contexts for name, labels in own.keys.items()}
    return RowContext(clock.timed, clock.times, marked.subjects, marked.subject_column, keys)
