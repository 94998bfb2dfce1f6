"""The parts of the data whose share differs between samples that are alike in their covariates."""

from __future__ import annotations

import numpy as np

from kernscope._runtime.arrays import slices, to_host
from kernscope.engine.bins import Bins
from kernscope.engine.row_sums import block_rows
from kernscope.engine.runner import Runner
from kernscope.explain.contrast import Contrast
from kernscope.explain.segment_kinds import Counted, Kind, RuleKind, counted_kinds
from kernscope.explain.segment_scan import Candidate
from kernscope.explain.segments import Segment, described
from kernscope.explain.table import Table
from kernscope.features.embeddings import vector_data
from kernscope.inference.multiplicity import handicap_of, share_at_least
from kernscope.inputs.pooled import Pooled
from kernscope.statistics.residual_products import ROUNDING, Terms

_MOST_OF_A_KIND, _VALUES_AT_ONCE = 512, 2**22
"""Each segment is regressed on the covariates, so fewer are tried than without them."""
_LEAST_ROWS, _LARGEST_SHARE = 10, 0.6
_MOST_CANDIDATES, _MOST_SEGMENTS = 64, 8
_FOR_A_CONDITION = 0.7
"""A shorter rule is preferred if it has this share of a longer one's evidence."""


def adjusted_segments(
    contrast: Contrast, level: float, control: int | None, runner: Runner
) -> Table[Segment]:
    data = vector_data(contrast.data)
    pooled, samples = data.pooled, np.arange(len(data.pooled.names), dtype=np.int16)
    whole = Bins(samples.repeat(pooled.sizes), samples, 0 * samples, np.array(pooled.sizes, float))
    found = _significant(contrast, pooled, counted_kinds(data, whole, runner), level)
    rows: list[Segment] = []
    basis = np.empty((0, len(contrast.rows)))
    for each in found:
        held = _held(pooled, each.kind, np.array([each.place]))[0]
        own = contrast.answer.conditioned.span.residuals(held[contrast.rows].astype(np.float64))
        own -= (basis @ own) @ basis
        # A segment that only repeats the clearer ones has no evidence left without them.
        if (
            rows
            and contrast.terms(own[None]).studentised().observed[each.sample] ** 2 < each.needed
        ):
            continue
        basis = np.vstack([basis, own / np.linalg.norm(own)])
        shares = (contrast.weights @ held[contrast.rows]).clip(0, 1)
        pair, members = contrast.pair(shares, control), np.flatnonzero(held)
        rows.append(described(pooled, each, members, shares, pair))
        if len(rows) == _MOST_SEGMENTS:
            break
    return Table(rows)


def _significant(
    contrast: Contrast, pooled: Pooled, kinds: list[Counted], level: float
) -> list[Candidate]:
    """The best first. A candidate's `sample` counts the contrast's labels."""
    signs, labels = contrast.answer.signs, len(contrast.labels)
    scored, nulls = [], []
    for counted in kinds:
        totals = counted.counts.sum(axis=1)
        places = np.flatnonzero((totals >= _LEAST_ROWS) & (totals <= _LARGEST_SHARE * pooled.size))
        costs = np.broadcast_to(counted.handicaps, totals.shape)[places]
        # Among equals, an even spread of the list.
        spread = np.arange(len(places)) % -(-max(len(places), 1) // _MOST_OF_A_KIND)
        places = places[np.lexsort((spread, costs.round()))[:_MOST_OF_A_KIND]]
        for some in slices(len(places), max(_VALUES_AT_ONCE // pooled.size, 1)):
            held = _held(pooled, counted.kind, places[some])[:, contrast.rows]
            terms = contrast.terms(held.astype(np.float64)).studentised()
            scored.append((counted, places[some], terms))
    handicaps = {}
    for counted in dict.fromkeys(each[0] for each in scored):
        terms = Terms.join([each[2] for each in scored if each[0] is counted])
        largest = terms.largest_and_total(signs)[0]
        handicaps[counted] = handicap_of(largest, counted.weight)
        nulls.append(largest - handicaps[counted])
    if not nulls:
        return []
    largest, found = np.max(nulls, axis=0), []
    critical = float(np.quantile(largest, 1 - level))
    for counted, places, terms in scored:
        squares, handicap = terms.reached.reshape(labels, -1) ** 2, handicaps[counted]
        best = squares.max(axis=0)
        pvalues = share_at_least(largest, best - handicap - ROUNDING * (best + 1))
        for i in np.flatnonzero(pvalues <= level).tolist():
            numbers = float(pvalues[i]), float(best[i]), critical + handicap
            label = int(squares[:, i].argmax())
            gains = bool(terms.observed.reshape(labels, -1)[label, i] > 0)
            found.append(Candidate(counted.kind, int(places[i]), *numbers, label, gains))
    return sorted(found, key=_worth, reverse=True)[:_MOST_CANDIDATES]


def _worth(found: Candidate) -> float:
    conditions = len(found.kind.terms(found.place)) if isinstance(found.kind, RuleKind) else 1
    return found.evidence * _FOR_A_CONDITION**conditions


def _held(pooled: Pooled, kind: Kind, places: np.ndarray) -> np.ndarray:
    """(segments, pooled rows)"""
    blocks = (
        np.arange(*own.indices(pooled.size)) for own in slices(pooled.size, block_rows(pooled))
    )
    return np.hstack([kind.hold(to_host(pooled.take(rows)), rows, places) for rows in blocks])
