"""One change shows in columns, relations and segments alike. The verdict tells it once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from kernscope.explain.column_changes import ColumnChange
from kernscope.explain.relation_changes import RelationChange
from kernscope.explain.segments import Segment

_SECONDARY = 0.2
"""Each search has the whole level to itself, so a finding that is not the most significant of all
is told only within this part of it.
"""


@dataclass(frozen=True)
class Leads:
    """What the verdict says besides the changed columns."""

    segments: Sequence[Segment] = ()
    relations: Sequence[RelationChange] = ()
    before_columns: bool = False

    @classmethod
    def among(
        cls,
        every: Sequence[ColumnChange],
        are_diffuse: bool,
        segments: Sequence[Segment],
        relations: Sequence[RelationChange],
        level: float,
    ) -> Self:
        """If nothing is significant, only the finding that comes closest is given."""
        pvalues = [[row.pvalue for row in rows] for rows in (every, segments, relations)]
        least = min((pvalue for own in pvalues for pvalue in own), default=1.0)
        bar = max(least, _SECONDARY * level)
        segments = [row for row in segments if row.pvalue <= bar]
        if least > level:  # the columns tell of their own near misses
            segments = [row for row in segments if len(row.columns) != 1]
        # Where many nameless columns moved, as in an embedding, so did any number of relations.
        relations = [row for row in relations if row.pvalue <= bar and not are_diffuse]
        columns = [row for row in every if row.pvalue <= level]
        by_column = 0.0 if are_diffuse else max((row.score for row in columns), default=0.0)
        changed = {row.name for row in columns}
        told = [row for row in segments if len(row.columns) != 1 or row.columns[0] not in changed]
        # A neighbourhood says less than a named column or relation, unless it is the clearer.
        best_named = max([by_column, *(row.score for row in relations)])
        if not any(not row.columns and row.score > best_named for row in told):
            told = [row for row in told if row.columns]
        # What is said of all the columns at once may only echo the few that changed.
        relations = [row for row in relations if row.columns or row.score > by_column]
        if relations and not relations[0].columns:  # a few pairs would only be its luckiest
            relations = [row for row in relations if row.score >= relations[0].score]
        # Last, so that nothing gives way to a finding which is then not told.
        told = [row for row in told if not _is_outdone(row, relations)]
        relations = [row for row in relations if not _is_outdone(row, told)]
        best = max([0.0, *(row.score for row in told), *(row.score for row in relations)])
        return cls(told, relations, best > by_column)

    @property
    def columns(self) -> list[str]:
        named = [*(row.columns for row in self.segments), *(row.columns for row in self.relations)]
        return [name for names in named for name in names]

    @property
    def first_segment(self) -> Segment | None:
        """If a segment is the leading finding."""
        if not (self.before_columns and self.segments):
            return None
        first = self.segments[0]
        return first if all(first.score >= row.score for row in self.relations) else None


def _is_outdone(
    row: Segment | RelationChange, others: Sequence[Segment] | Sequence[RelationChange]
) -> bool:
    """By a clearer finding on two of the same columns, or on rows that differ in any column."""
    return any(
        other.score > row.score
        and (len({*row.columns} & {*other.columns}) > 1 or _is_neighbourhood(other))
        for other in others
    )


def _is_neighbourhood(row: Segment | RelationChange) -> bool:
    return isinstance(row, Segment) and not row.columns
