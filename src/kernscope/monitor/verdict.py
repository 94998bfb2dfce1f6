"""From the evidence to a status: one p-value, and what happened."""

from typing import NamedTuple

import numpy as np

from kernscope.explain.spelling import spelled_shares
from kernscope.explain.table import Table
from kernscope.monitor.describing import described
from kernscope.monitor.drifts import (
    SIDES,
    Drift,
    any_drifts,
    beside_scout,
    drifts_beyond,
    pvalue_of,
)
from kernscope.monitor.guards import GUARD_SHARE
from kernscope.monitor.lens import region
from kernscope.monitor.scout import Proof
from kernscope.monitor.state import State
from kernscope.monitor.status import ColumnDrift, Status
from kernscope.monitor.tolerance import Tolerance
from kernscope.monitor.vocabulary import WORDS_SHARE
from kernscope.monitor.watchers import NOTHING, Finding
from kernscope.notes import Note, Weight
from kernscope.wording import columns_named, quoted

_OUTGROWN = Note(
    "The stream has outgrown the reference. A change is still found against the stream's own "
    "past, but a small difference that was there from the first row may never be.",
    "method",
    Weight.LIMITING,
)
_EMPTY = Note("The last batch had no rows to test.", "input", Weight.LIMITING)
_NAMED = 3


class _Verdict(NamedTuple):
    """All but the p-value wait for an alarm."""

    pvalue: float
    view: str | None = None
    scale: str | None = None
    since: int | None = None
    drifts: tuple[Drift, ...] = ()
    finding: str | None = None
    """None where the columns tell it."""


def recorded_status(state: State, batch: np.ndarray | None = None) -> Status:
    """The status after a batch, which completes that batch's entry in the history."""
    status = settled_status(state, batch)
    changed = np.zeros(len(state.columns), bool)
    changed[[state.column_of(row.name) for row in status.columns]] = True
    state.history.note(pvalue=status.pvalue, changed=changed)
    return status


def settled_status(state: State, batch: np.ndarray | None = None) -> Status:
    """The status as it stands. An alarm is kept in the state. `batch` is as for `described`."""
    verdict, notes = _of_any_change(state), state.notes
    if (tolerance := state.tolerance) is not None:
        changed, verdict = verdict, _of_excess(state, tolerance, verdict.pvalue)
        if changed.pvalue <= state.alpha < verdict.pvalue:
            notes = (_tolerated(changed), *notes)
    elif verdict.pvalue > state.alpha and state.intake.rows - state.rows_earlier > 2 * state.size:
        notes += (_OUTGROWN,)
    if state.history.ends_empty:
        notes = (_EMPTY, *notes)
    if (alarm := verdict.pvalue <= state.alpha) and state.alarm_batch is None:
        state.alarm_batch = state.batches
    state.since, columns = verdict.since, described(state, verdict.drifts, batch)
    return Status(
        pvalue=verdict.pvalue,
        alpha=state.alpha,
        tolerance=None if tolerance is None else tolerance.size,
        rows=state.intake.rows,
        batches=state.batches,
        alarm_batch=state.alarm_batch,
        resets=tuple(state.resets),
        finding=(verdict.finding or _of_columns(state, columns)) if alarm else None,
        view=verdict.view,
        scale=verdict.scale,
        since=state.since,
        columns=Table(columns),
        seed=state.seed,
        notes=notes,
    )


def _of_any_change(state: State) -> _Verdict:
    fixed, guard = state.fixed.finding(state.lens, state.features), state.guard
    best = max(fixed, *(watcher.finding for watcher in state.witnesses), key=lambda f: f.evidence)
    evidence = best.evidence + beside_scout(state)
    proof = None if state.scout is None else state.scout.proof
    if proof is not None and proof.finding.evidence > evidence:
        best, evidence = proof.finding, proof.finding.evidence
    guarded = NOTHING if guard is None else guard.finding
    if guard is not None and guarded.evidence > (evidence := evidence + np.log1p(-GUARD_SHARE)):
        best, evidence = guarded, guarded.evidence
    if state.vocabulary is not None:
        evidence += np.log1p(-WORDS_SHARE)
        word = next(iter(state.vocabulary.found.values()), None)
        if word is not None and word.evidence > evidence:
            scale = region(max(word.reference, word.stream))
            best, evidence = Finding(word.evidence, "one word", scale, word.since), word.evidence
    if (pvalue := pvalue_of(evidence)) > state.alpha:
        return _Verdict(pvalue)
    since = state.since
    if pvalue_of(fixed.evidence) <= state.alpha:  # a witness knows only its own window
        since = state.stream_row(fixed.since)
    elif state.alarm_batch is None:
        since = best.since if best is guarded else state.stream_row(best.since)
    if proof is not None and pvalue_of(proof.finding.evidence) > state.alpha:
        proof = None
    drifts = any_drifts(state, guarded, proof)
    finding = _of_pattern(state, drifts, best, guarded, proof)
    return _Verdict(pvalue, best.view, best.scale, since, tuple(drifts), finding)


def _of_pattern(
    state: State, drifts: list[Drift], best: Finding, guarded: Finding, proof: Proof | None
) -> str | None:
    if best is guarded:
        if guarded.column is None:
            return f"Rows repeat one another, in {guarded.scale}."
        return f"Column {state.features[guarded.column].column!r} shows {guarded.view}."
    if proof is not None:
        # Where other columns changed too, a pattern may be just a part of that.
        named = {state.features[index].column for index in proof.claim.features}
        if best is proof.finding or all(drift.row.name in named for drift in drifts):
            return proof.sentence
    return None


def _of_excess(state: State, tolerance: Tolerance, of_any_change: float) -> _Verdict:
    """The p-value is never below that of any change, which is exact however wild the data."""
    if (pvalue := max(pvalue_of(tolerance.evidence), of_any_change)) > state.alpha:
        return _Verdict(pvalue)
    if drifts := tuple(drifts_beyond(state, tolerance, of_any_change)):
        view = f"the distance of column {drifts[0].row.name!r}"
        return _Verdict(pvalue, view, region(1), drifts[0].row.since, drifts)
    gap = tolerance.trials.clearest
    names = list(dict.fromkeys(state.features[index].column for index in gap.features))
    chiefly = f", told chiefly by {columns_named(names)}," if names else ""
    now, before = spelled_shares(gap.stream, gap.reference)
    finding = (
        f"The rows as a whole have moved beyond the tolerance: one kind of row{chiefly} makes up "
        f"{now} of the stream, against {before} of the reference."
    )
    since = state.rows_before(gap.since) if state.alarm_batch is None else state.since
    return _Verdict(pvalue, "a joint witness", region(gap.stream), since, (), finding)


def _tolerated(changed: _Verdict) -> Note:
    names = [drift.row.name for drift in changed.drifts]
    where = f", in {columns_named(names)}" if names else ""
    text = (
        f"The stream has changed{where} (p = {changed.pvalue:.2g}), but is not shown to be "
        "beyond the tolerance."
    )
    return Note(text, "method", Weight.NOTABLE)


def _of_columns(state: State, columns: list[ColumnDrift]) -> str:
    how = "changed" if state.tolerance is None else "moved beyond the tolerance"
    noun = "Column" if state.vocabulary is None else "Word"
    if len(columns) == 1:  # its figures follow, in the list of columns
        briefly = columns[0].change.rsplit(f" in {SIDES[1]}: ", 1)[0]
        return f"{noun} {columns[0].name!r} has {how}: {briefly}."
    if columns:
        return f"{noun}s {quoted([row.name for row in columns], _NAMED)} have {how}."
    return "The rows have changed, though no column is significant on its own yet."
