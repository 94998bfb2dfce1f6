"""The changes of a log, in words, on the data and as a table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from kernscope.explain.change_words import Change, Describer, spelled_time
from kernscope.explain.table import SHOWN_ROWS, Table
from kernscope.inputs.clock import Time
from kernscope.results.findings.finding import Exhibit, Finding, Panel, Statement, first_few

_HINT = (
    "Rows are counted from 0, in time order. Each change lies from row low to row high, with 95% "
    "confidence, and its p-value allows for the whole search."
)
_MOST_TABLED = 1000


@dataclass(frozen=True, eq=False)
class Changes(Finding):
    changes: Callable[[], Table[Change]]
    describer: Describer

    def statements(self) -> list[Statement]:
        changes = self.changes()
        shown = [_statement(change) for change in changes[:SHOWN_ROWS]]
        if more := len(changes) - len(shown):
            shown.append(Statement(f"There are {more:,} more, which the list of changes has."))
        return shown

    def panels(self) -> list[Panel]:
        from kernscope.results.plots import timeline

        changes, describer = self.changes(), self.describer
        kinds = {change.kind for change in changes}
        parts = ["Lines mark steps; shading, their intervals."] if "step" in kinds else []
        parts += ["Bars mark trends."] if "trend" in kinds else []
        title = "The changes, on the data" if changes else "The data over time"
        draw = partial(timeline.changes, changes, describer.found.whole, describer.timeline)
        return [
            Panel("changes", title, partial(draw, describer.has_columns), True, " ".join(parts))
        ]

    def exhibits(self) -> list[Exhibit]:
        changes = self.changes()
        return [Exhibit("Changes", _HINT, changes.grid(_MOST_TABLED))] if changes else []


def _statement(change: Change) -> Statement:
    row, is_timed = _at(change.row, change.time), change.time is not None
    ends = [change.low_time, change.high_time] if is_timed else [change.low, change.high]
    low, high = (f"{end:,}" if not is_timed else spelled_time(end) for end in ends)
    interval = f"95% interval {low} to {high}; " if low != high else ""
    text = f"A step at {row} ({interval}p = {change.pvalue:.2g}):"
    if change.kind == "trend":
        end, interval = _at(change.end, change.end_time), interval.replace("95%", "its start's")
        text = f"A trend from {row} to {end} ({interval}p = {change.pvalue:.2g}):"
    return Statement(text, first_few(change.details, len(change.details)))


def _at(row: int, time: Time | None) -> str:
    return f"row {row:,}" if time is None else f"{spelled_time(time)}, row {row:,}"
