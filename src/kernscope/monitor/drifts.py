"""Which columns changed, and which way, as far as the bets and the gauges show."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kernscope.explain.column_changes import plain_change
from kernscope.explain.column_reading import Reading
from kernscope.features.values import QUANTITIES
from kernscope.inference.verdict import LEAST_PVALUE
from kernscope.inputs.pooled import Feature, Pooled
from kernscope.monitor.betting import BETS
from kernscope.monitor.scout import SCOUT_SHARE, Proof
from kernscope.monitor.state import State
from kernscope.monitor.status import ColumnDrift
from kernscope.monitor.texts import OTHER_WORDS
from kernscope.monitor.tolerance import Tolerance
from kernscope.monitor.vocabulary import WordChange
from kernscope.monitor.watchers import Finding

SIDES = "reference", "stream"

_SHARE_WORDS = {"higher": "more often", "lower": "less often"}
_DATE_WORDS = {"higher": "later", "lower": "earlier"}


class Drift(NamedTuple):
    row: ColumnDrift
    """In bare words, unless it is a word's."""
    first: int
    """Roughly, the first ranked row that shows it."""


def pvalue_of(evidence: float) -> float:
    return max(float(np.exp(-max(evidence, 0))), LEAST_PVALUE)


def beside_scout(state: State) -> float:
    """The log of the share of the level that is left to the other views."""
    return 0.0 if state.scout is None else float(np.log1p(-SCOUT_SHARE))


def any_drifts(state: State, guarded: Finding, proof: Proof | None) -> list[Drift]:
    """The columns that changed at all, the clearest first. The first gamblers are the features'."""
    gamblers, alpha, features = state.fixed.gamblers, state.alpha, state.features
    evidence = gamblers.peak[: len(features)] - np.log(len(features)) + beside_scout(state)
    found: dict[str, Drift] = {}
    for index in np.argsort(-evidence, kind="stable").tolist():
        if (pvalue := pvalue_of(evidence[index])) > alpha:
            break
        feature, direction = features[index], BETS[gamblers.bet[index]].direction
        if feature.kind in ("date", "clock"):
            direction = _DATE_WORDS.get(direction, direction)
        elif feature.kind != "number":
            direction = _SHARE_WORDS.get(direction, "changed")
        what = "" if feature.kind in QUANTITIES or feature.level is None else f"{feature.level!r} "
        what = "blank " if feature.kind == "blank" else what
        since = state.stream_row(gamblers.since[index])
        row = ColumnDrift(feature.column, pvalue, direction, feature.level, what + direction, since)
        found.setdefault(feature.column, Drift(row, round(gamblers.since[index])))
    if guarded.column is not None and (pvalue := pvalue_of(guarded.evidence)) <= alpha:
        name, after = features[guarded.column].column, state.intake.rows - guarded.since
        row = ColumnDrift(name, pvalue, "changed", None, guarded.view, guarded.since)
        found.setdefault(name, Drift(row, gamblers.rows - after))
    if proof is not None and proof.claim.change:
        name, pvalue = features[proof.claim.features[0]].column, pvalue_of(proof.finding.evidence)
        since = state.stream_row(proof.finding.since)
        row = ColumnDrift(name, pvalue, "changed", None, proof.claim.change, since)
        found.setdefault(name, Drift(row, proof.finding.since))
    if state.vocabulary is not None:
        words = [_of_word(state, own) for own in state.vocabulary.found.values()]
        words = [drift for drift in words if drift.row.pvalue <= alpha]
        if any(drift.row.name not in state.columns for drift in words):
            found.pop(OTHER_WORDS, None)
        found |= {drift.row.name: drift for drift in words}
    return sorted(found.values(), key=lambda drift: drift.row.pvalue)


def _of_word(state: State, change: WordChange) -> Drift:
    feature = Feature(change.word, "term")
    reading = Reading(0, feature, "share", [change.reference, change.stream])
    row = ColumnDrift(
        *(change.word, pvalue_of(change.evidence), "", None, "", state.rows_before(change.since)),
        distance=abs(change.stream - change.reference),
    )
    return Drift(with_figures(row, reading), change.since)


def with_figures(row: ColumnDrift, reading: Reading) -> ColumnDrift:
    """In the words of a test."""
    sides = Pooled((np.empty((0, reading.index + 1)),), SIDES, np.asarray)
    change = plain_change(sides, row.name, reading, (0, 1), row.pvalue, 1.0, "")
    fields = "direction", "level", "change", "measure", "size", "values"
    return replace(row, **{name: change[name] for name in fields})


def drifts_beyond(state: State, tolerance: Tolerance, least_pvalue: float) -> list[Drift]:
    """The columns that are further from the reference than the tolerance, the clearest first."""
    assert state.ruler is not None
    gauges = tolerance.gauges
    found: dict[str, Drift] = {}
    for place in np.argsort(-gauges.peak, kind="stable").tolist():
        if (pvalue := max(pvalue_of(gauges.peak[place]), least_pvalue)) > state.alpha:
            break
        name = state.columns[state.ruler.columns[place]]
        since = state.rows_earlier + int(gauges.since[place])
        said = "changed", None, "another distribution", since
        row = ColumnDrift(name, pvalue, *said, distance=float(gauges.distance[place]))
        found.setdefault(name, Drift(row, state.ranked_before(since)))
    return list(found.values())
