"""Which columns go together in another way than they did."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from kernscope.explain.excerpt import Excerpt
from kernscope.explain.relation_changes import RelationChange
from kernscope.explain.table import all_labelled
from kernscope.features.values import QUANTITIES
from kernscope.results.findings.finding import Finding, Panel, Statement, first_few


@dataclass(frozen=True)
class ChangedRelations(Finding):
    rows: Sequence[RelationChange]
    excerpt: Callable[[], Excerpt]
    level: float

    def _sentence(self, row: RelationChange) -> str:
        return f"{'perhaps ' if row.pvalue > self.level else ''}{row.change} (p = {row.pvalue:.2g})"

    def statements(self) -> list[Statement]:
        if not self.rows:
            return []
        details = first_few([*map(self._sentence, self.rows)], len(self.rows))
        return [Statement("Changes in how columns go together:", details)]

    def panels(self) -> list[Panel]:
        from kernscope.results.plots import relations

        if not self.rows:
            return []
        row, drawn = self.rows[0], self.excerpt()
        kinds = [drawn.data.pooled.feature(index).kind for index in row.features]
        is_drawable = bool(kinds) and all(kind in QUANTITIES for kind in kinds)
        title = f"{all_labelled(row.columns) or 'many columns'} (p = {row.pvalue:.2g})"
        is_shown = row.pvalue <= self.level
        if not is_drawable:
            draw = partial(relations.words, self._sentence(row))
            return [Panel("relation", title, draw, is_shown, is_text=True)]
        draw = partial(relations.scatter, row, drawn)
        return [Panel("relation", title, draw, is_shown, row.change)]
