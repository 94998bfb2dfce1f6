"""In which rows two samples differ."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kernscope.explain.excerpt import Excerpt, column_levels, column_title
from kernscope.explain.segments import Segment
from kernscope.explain.table import Grid, cut
from kernscope.results.display import Display
from kernscope.results.findings.columns import ChangedColumns
from kernscope.results.findings.finding import Exhibit, Finding, Panel, Statement
from kernscope.results.findings.leads import Leads

_NUMBERED, _QUOTED, _TABULATED, _PICTURED = 5, 3, 8, 24
_TABULATED_COLUMNS = 4
_IN_A_LINE, _IN_A_CELL = 110, 300


def agreeing(
    drawn: Excerpt, columns: ChangedColumns, segments: Sequence[Segment], leads: Leads
) -> Excerpt:
    """If the leading finding is a share of the rows, the typical rows are among them."""
    names, first = drawn.data.pooled.names, leads.first_segment
    if columns.changed and not (leads.before_columns or columns.is_diffuse):
        column = columns.changed[0]
        if drawn.are_texts:
            words = [row.index for row in columns.changed if row.size * column.size > 0]
            return drawn.within(drawn.holding(words), int(column.size > 0))
        if column.measure == "share":
            first = next((row for row in segments if row.columns == (column.name,)), None)
    if first is None:
        return drawn
    return drawn.within(drawn.among([*first.rows.values()]), names.index(first.sample))


@dataclass(frozen=True)
class TypicalRows(Finding):
    excerpt: Callable[[], Excerpt]
    columns: ChangedColumns | None
    """None if the data have none."""
    reject: bool
    display: Display
    named: Sequence[str] = ()
    """The columns of the rules and relations that the verdict gives."""

    def _heading(self, sample: int) -> str:
        names = self.excerpt().data.pooled.names
        return f"Typical rows of {names[sample]}, of a kind that is rarer in {names[1 - sample]}"

    @property
    def _among(self) -> str:
        drawn = self.excerpt()
        return "" if drawn.is_whole else f", among {len(drawn.rows):,} rows drawn at random"

    def _words(self, places: np.ndarray) -> list[str] | None:
        """The user's labels for these rows, or else the rows themselves if they are texts."""
        drawn, labels = self.excerpt(), self.display.labels
        if labels is None and not drawn.are_texts:
            return None
        texts = drawn.texts(places) if labels is None else labels[drawn.rows[places]]
        return [" ".join(cut(str(text), _IN_A_CELL).split()) or "(empty)" for text in texts]

    def _tallied(self, sample: int, most: int) -> list[str] | None:
        """Labels that repeat, as types of cell do, are counted."""
        if (words := self._words(self.excerpt().typical(sample, _PICTURED))) is None:
            return None
        return [
            cut(word, _IN_A_LINE) + (f" ({count} of the first {len(words)})" if count > 1 else "")
            for word, count in Counter(words).most_common(most)
        ]

    def statements(self) -> list[Statement]:
        drawn = self.excerpt()
        if not (samples := drawn.telling_samples()):
            return []
        sample = samples[0]
        numbers = ", ".join(map(str, drawn.numbers(drawn.typical(sample, _NUMBERED))))
        pooled = drawn.data.pooled
        within = "all the data" if pooled.is_split else pooled.names[sample]
        numbered = f"{numbers} (counted from 0 within {within})"
        details = self._tallied(sample, _QUOTED) or [numbered]
        return [Statement(f"{self._heading(sample)}{self._among}:", details)]

    def panels(self) -> list[Panel]:
        from kernscope.results.plots import rows

        drawn, columns, coordinates = self.excerpt(), self.columns, self.display.coordinates
        chance, panels = "" if self.reject else " (not significant)", []
        for sample in drawn.telling_samples():
            title = self._heading(sample) + chance
            if words := self._tallied(sample, _TABULATED):
                quote = partial(rows.texts, words, sample)
                panels.append(Panel("typical", title, quote, self.reject, is_text=True))
            if columns and drawn.are_images:
                sheet = partial(rows.images, drawn, drawn.typical(sample, _PICTURED))
                panels.append(Panel("typical", title, sheet, self.reject))
        if np.ptp(drawn.witness) and (columns or coordinates is not None):
            # A map with no units adds little to a few columns that are drawn in theirs.
            is_needless = columns and (self.named or columns.are_few or len(columns.rows()) == 1)
            is_wanted = coordinates is not None or (columns and drawn.is_plane) or not is_needless
            title = f"Where the samples differ{chance}"
            where = "on the data's UMAP" if self.display.is_umap else "at the coordinates given"
            draw = partial(rows.witness_map, drawn, coordinates, where)
            panels.insert(1, Panel("map", title, draw, self.reject and bool(is_wanted)))
        return panels

    def exhibits(self) -> list[Exhibit]:
        if not self.reject:
            return []
        drawn = self.excerpt()
        whose = "The data's" if drawn.data.pooled.is_split else "Each sample's"
        hint = f"The most typical come first{self._among}. {whose} rows are counted from 0."
        return [
            Exhibit(self._heading(sample), hint, self._grid(drawn.typical(sample, _TABULATED)))
            for sample in drawn.telling_samples()
        ]

    def _grid(self, places: np.ndarray) -> Grid:
        drawn, columns = self.excerpt(), self.columns
        cells = [["row", *map(str, drawn.numbers(places))]]
        if (words := self._words(places)) is not None:
            cells.append(["text" if self.display.labels is None else "label", *words])
        if columns and not (drawn.are_texts or columns.is_diffuse or drawn.are_images):
            named = [row for row in columns.rows() if row.name in self.named]
            others = [row for row in columns.changed if row.name not in self.named]
            for row in ([*named, *others] or columns.rows())[:_TABULATED_COLUMNS]:
                if row.name in self.named and (
                    levels := column_levels(drawn.data.pooled, row.index)
                ):
                    cells.append([row.name, *drawn.levels(levels, places)])
                    continue
                title = column_title(drawn.data.pooled, row.index)
                cells.append([title, *drawn.spelled(row.index, places)])
        return Grid(list(zip(*cells, strict=True)))
