"""Every segment's family-wise p-value, from the largest evidence on each relabelling."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from kernscope._runtime.randomness import Stream
from kernscope.explain.evidence import Evidence
from kernscope.explain.segment_kinds import Counted, Kind, counted_kinds
from kernscope.explain.table import NEAR_MISS
from kernscope.inference.multiplicity import handicap_of, share_at_least
from kernscope.inputs.blind import Blind
from kernscope.resampling.relabelling import Relabel
from kernscope.statistics.lopsided import ROUNDING, can_stand_out, most_lopsided

_MOST_CANDIDATES, _TO_A_SUBJECT = 768, 3
"""Of the significant segments, so many are kept to choose from, and so many of one subject."""


@dataclass(frozen=True)
class Candidate:
    kind: Kind
    place: int
    pvalue: float
    evidence: float
    """As a squared z-score."""
    needed: float
    """The evidence at which it would be significant."""
    sample: int
    """The one that departs most from the others; of two, the second."""
    gains: bool
    """Whether that sample has more of it."""


def candidates(evidence: Evidence, data: Blind, level: float) -> list[Candidate]:
    """The significant segments, the best first; or else one that comes close, if any does."""
    bins = evidence.bins
    relabellings = Relabel(bins).draw(evidence.n_resamples, data.rng(Stream.SEGMENTS))
    scored, largest = [], np.full(len(relabellings), -np.inf)
    for counted in counted_kinds(evidence, data):
        if not len(places := np.flatnonzero(can_stand_out(counted.counts, bins))):
            continue
        totals = np.maximum(counted.counts @ np.ones(bins.count), 1)
        # The same z-score says more of a small segment. Among whole subjects, though, the
        # evidence has a ceiling, and so low a one that this would rule out the large segments.
        by_size = np.log(totals) * (0.01 if bins.clustered else 1.0)
        handicaps = (counted.handicaps + by_size)[places]
        handicaps -= handicaps.min()
        observed, own = most_lopsided(counted.counts[places], relabellings, handicaps)
        handicap = handicap_of(own, counted.weight)
        largest = np.maximum(largest, own - handicap)
        scored.append((counted, places, observed, handicaps + handicap))
    if not scored:
        return []
    critical = np.quantile(largest, 1 - level)
    of_kind = np.repeat(np.arange(len(scored)), [len(each[1]) for each in scored])
    places, observed, handicaps = (np.concatenate([each[i] for each in scored]) for i in (1, 2, 3))
    merits = observed - handicaps
    pvalues = share_at_least(largest, merits - ROUNDING * (observed + 1))
    order = np.argsort(-merits, kind="stable")
    chosen = order[pvalues[order] <= level] if pvalues.min() <= level else order[:1]
    found: list[Candidate] = []
    taken: Counter[object] = Counter()
    for i in chosen[pvalues[chosen] <= max(NEAR_MISS, level)].tolist():
        counted, place = scored[of_kind[i]][0], int(places[i])
        taken[subject := (of_kind[i], counted.kind.subject(place))] += 1
        if taken[subject] <= _TO_A_SUBJECT and len(found) < _MOST_CANDIDATES:
            numbers = float(pvalues[i]), float(observed[i]), float(critical + handicaps[i])
            leaning = _leaning(evidence, counted, place)
            found.append(Candidate(counted.kind, place, *numbers, *leaning))
    return found


def _leaning(evidence: Evidence, counted: Counted, place: int) -> tuple[int, bool]:
    bins, counts = evidence.bins, counted.counts
    own, span = np.zeros(bins.count), slice(*counts.indptr[place : place + 2])
    own[counts.indices[span]] = counts.data[span]
    excess, rows = np.bincount(bins.sample, bins.centred(own)), np.bincount(bins.sample, bins.sizes)
    squares = excess**2 / np.maximum(rows * (rows.sum() - rows), 1)
    sample = 1 if bins.samples == 2 else int(squares.argmax())
    return sample, bool(excess[sample] > 0)
