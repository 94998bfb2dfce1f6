"""What the monitor reports after each batch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from html import escape
from typing import ClassVar

import numpy as np

from kernscope.explain.table import Row, Table, plain, printable
from kernscope.features.values import QUANTITIES
from kernscope.inference.verdict import LEAST_PVALUE
from kernscope.inputs.pooled import Feature
from kernscope.monitor.betting import BETS
from kernscope.monitor.guards import GUARD_SHARE
from kernscope.monitor.scout import SCOUT_SHARE, Proof
from kernscope.monitor.state import State
from kernscope.monitor.watchers import NOTHING, Finding
from kernscope.notes import Note, Weight
from kernscope.wording import counted, quoted

_OUTGROWN = Note(
    "The stream has outgrown the reference. A change is still found against the stream's own "
    "past, but a small difference that was there from the first row may never be.",
    "method",
    Weight.LIMITING,
)
_NAMED = 3
_SHARE_WORDS = {"higher": "more often", "lower": "less often"}
_DATE_WORDS = {"higher": "later", "lower": "earlier"}


@dataclass(frozen=True)
class ColumnDrift(Row):
    name: str
    pvalue: float
    """Family-wise over the columns, and valid however often one looks."""
    direction: str
    """higher, lower, later, earlier, wider, narrower, more often, less often or changed."""
    level: str | None
    change: str
    since: int | None
    headings: ClassVar = {"name": "column", "pvalue": "p-value", "change": "change"}


def pvalue_of(evidence: float) -> float:
    return max(float(np.exp(-max(evidence, 0))), LEAST_PVALUE)


def settled_status(state: State) -> Status:
    """The status as it stands. A first alarm is recorded in the state."""
    features, guard = state.features, state.guard
    fixed = state.fixed.finding(state.lens, features)
    best = max(fixed, *(watcher.finding for watcher in state.witnesses), key=lambda f: f.evidence)
    evidence = best.evidence + _beside_scout(state)
    proof = None if state.scout is None else state.scout.proof
    if proof is not None and proof.finding.evidence > evidence:
        best, evidence = proof.finding, proof.finding.evidence
    since = state.stream_row(best.since)
    guarded = NOTHING if guard is None else guard.finding
    if guard is not None and guarded.evidence > (evidence := evidence + np.log1p(-GUARD_SHARE)):
        best, evidence, since = guarded, guarded.evidence, guarded.since
    pvalue, notes, columns = pvalue_of(evidence), state.notes, []
    finding = None
    if alarm := pvalue <= state.alpha:
        if state.alarm_batch is None:
            state.alarm_batch, state.since = state.batches, since
        if pvalue_of(fixed.evidence) <= state.alpha:  # a witness knows only its own window
            state.since = state.stream_row(fixed.since)
        if proof is not None and pvalue_of(proof.finding.evidence) > state.alpha:
            proof = None
        columns = _column_drifts(state, features, guarded, proof)
        finding = _what_happened(features, columns, best, guarded, proof)
    elif state.intake.rows > 2 * state.size:
        notes += (_OUTGROWN,)
    return Status(
        pvalue=pvalue,
        alpha=state.alpha,
        rows=state.intake.rows,
        batches=state.batches,
        alarm_batch=state.alarm_batch,
        finding=finding,
        view=best.view if alarm else None,
        scale=best.scale if alarm else None,
        since=state.since,
        columns=Table(columns),
        seed=state.seed,
        notes=notes,
    )


def _beside_scout(state: State) -> float:
    """The log of the share of the level that is left to the other views."""
    return 0.0 if state.scout is None else float(np.log1p(-SCOUT_SHARE))


def _what_happened(
    features: Sequence[Feature],
    columns: list[ColumnDrift],
    best: Finding,
    guarded: Finding,
    proof: Proof | None,
) -> str:
    if best is guarded:
        if guarded.column is None:
            return f"Rows repeat one another, in {guarded.scale}."
        return f"Column {features[guarded.column].column!r} shows {guarded.view}."
    if proof is not None:
        # Where other columns changed too, a pattern may be just a part of that.
        named = {features[index].column for index in proof.claim.features}
        if best is proof.finding or all(row.name in named for row in columns):
            return proof.sentence
    if len(columns) == 1:
        return f"Column {columns[0].name!r} has changed: {columns[0].change}."
    if columns:
        return f"Columns {quoted([row.name for row in columns], _NAMED)} have changed."
    return "The rows have changed, though no column is significant on its own yet."


def _column_drifts(
    state: State, features: Sequence[Feature], guarded: Finding, proof: Proof | None
) -> list[ColumnDrift]:
    """The columns that changed, the clearest first. The first gamblers are the features'."""
    gamblers, alpha = state.fixed.gamblers, state.alpha
    evidence = gamblers.peak[: len(features)] - np.log(len(features)) + _beside_scout(state)
    rows: dict[str, ColumnDrift] = {}
    for index in np.argsort(-evidence, kind="stable").tolist():
        if (pvalue := pvalue_of(evidence[index])) > alpha:
            break
        feature, direction = features[index], BETS[gamblers.bet[index]].direction
        if feature.kind in ("date", "clock"):
            direction = _DATE_WORDS.get(direction, direction)
        elif feature.kind != "number":
            direction = _SHARE_WORDS.get(direction, "changed")
        what = "blank " if feature.kind == "blank" else f"{feature.level!r} "
        what = "" if feature.kind in QUANTITIES else what
        since = state.stream_row(gamblers.since[index])
        row = ColumnDrift(feature.column, pvalue, direction, feature.level, what + direction, since)
        rows.setdefault(feature.column, row)
    if guarded.column is not None and (pvalue := pvalue_of(guarded.evidence)) <= alpha:
        name = features[guarded.column].column
        row = ColumnDrift(name, pvalue, "changed", None, guarded.view, guarded.since)
        rows.setdefault(name, row)
    if proof is not None and proof.claim.change:
        name, pvalue = features[proof.claim.features[0]].column, pvalue_of(proof.finding.evidence)
        since = state.stream_row(proof.finding.since)
        row = ColumnDrift(name, pvalue, "changed", None, proof.claim.change, since)
        rows.setdefault(name, row)
    return sorted(rows.values(), key=lambda row: row.pvalue)


@dataclass(frozen=True, repr=False, kw_only=True)
class Status:
    """The evidence so far. Until an alarm, nothing is said of what changed."""

    pvalue: float
    """Valid however often one looks. It never rises."""
    alpha: float
    rows: int
    batches: int
    alarm_batch: int | None
    """How many batches had arrived at the first alarm."""
    finding: str | None
    """What happened, in a sentence."""
    view: str | None
    """What showed the change best."""
    scale: str | None
    since: int | None
    """Roughly how many rows of the stream came before the change, if that can be told."""
    columns: Table[ColumnDrift]
    seed: int
    notes: tuple[Note, ...]

    @property
    def alarm(self) -> bool:
        return self.pvalue <= self.alpha

    def to_dict(self) -> dict[str, object]:
        record = {field.name: plain(getattr(self, field.name)) for field in fields(self)}
        return {"alarm": self.alarm} | record | {"columns": self.columns.to_dicts()}

    def summary(self) -> list[str]:
        verdict = f"Alarm since batch {self.alarm_batch}" if self.alarm else "No alarm"
        lines = [f"{verdict} (p = {self.pvalue:.2g}; alpha = {self.alpha:g})."]
        if self.finding is not None:
            lines.append(self.finding)
        if self.columns:
            lines.append(f"Changes in {counted(len(self.columns), 'column')}:")
            shown = self.columns[:_NAMED]
            lines += [f"  {row.name}: {row.change} (p = {row.pvalue:.2g})" for row in shown]
        if self.since is not None:
            lines.append(f"The change began near row {self.since:,} of the stream.")
        if self.alarm:
            lines.append(f"Seen best by: {self.view}; over {self.scale}.")
        seen = f"{counted(self.rows, 'row')} so far, to batch {self.batches:,}; seed {self.seed}."
        return [*lines, seen, *(f"Note: {note}" for note in self.notes)]

    def __repr__(self) -> str:
        return "\n".join(map(printable, self.summary()))

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"
