"""What the default test's views of relations among columns saw."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from kernscope._runtime.arrays import to_host
from kernscope._runtime.randomness import Stream
from kernscope.explain.evidence import Evidence
from kernscope.explain.odd_reading import read_oddness
from kernscope.explain.relation_reading import Described, TwoSamples, read_relation
from kernscope.explain.table import Row, Table
from kernscope.explain.tie_reading import read_ties
from kernscope.features.leverage import Leverage
from kernscope.features.oddness import Oddness
from kernscope.features.relations import Relations
from kernscope.inference.multiplicity import share_at_least
from kernscope.resampling.relabelling import Relabel, Relabellings
from kernscope.statistics.feature_views import ProbeViews, squared_gaps, standardised

_MOST_READ = 12
_MOST_VALUES, _ROWS = 2**22, (1000, 2**16)
"""Each sample's figures come from a bounded number of its rows."""
_CONFIRMED, _PLAINLY_CONFIRMED = 0.2, 25.0
"""A view also moves when single columns do. The relation itself changed if its own measure has
that much evidence, as a squared z-score; or, if none of its columns changed, this part of the
view's."""


@dataclass(frozen=True)
class RelationChange(Row):
    change: str
    columns: tuple[str, ...]
    """Those that it names; none if it is spread over many."""
    pvalue: float
    """Family-wise, over the test's views and over the relations of its kind."""
    score: float
    samples: tuple[str, str]
    """The one quoted against, and the one that departs from it."""
    features: tuple[int, ...]
    """The encoded columns."""
    is_tie: bool
    """Whether the first of them is fitted on the others."""
    headings: ClassVar = {"change": "change", "pvalue": "p-value"}


def relation_changes(
    evidence: Evidence,
    pvalues: Mapping[str, float],
    changed: Set[str],
    level: float,
    control: int | None,
) -> Table[RelationChange]:
    """For the views with these names and p-values, beside the columns that `changed`; the clearest
    first, and each relation once.
    """
    reader = _Reader(evidence, changed, control)
    found: list[RelationChange] = []
    for family in evidence.families:
        if isinstance(family, ProbeViews) and (name := family.views[0].name) in pvalues:
            found += reader.changes(family, pvalues[name], level)
    rows: list[RelationChange] = []
    for row in sorted(found, key=lambda row: (row.pvalue, -row.score)):
        # Among columns that all became related, a few pairs name them all.
        named = {name for other in rows for name in other.columns}
        if not row.columns or not named.issuperset(row.columns):
            rows.append(row)
    return Table(rows)


class _Reader:
    def __init__(self, evidence: Evidence, changed: Set[str], control: int | None) -> None:
        self._changed = changed
        self._evidence, self._pooled, self._control = evidence, evidence.data.pooled, control
        self._rows: dict[int, np.ndarray] = {}

    @cached_property
    def _relabellings(self) -> Relabellings:
        rng = self._evidence.data.rng(Stream.RELATIONS)
        return Relabel(self._evidence.bins).draw(self._evidence.n_resamples, rng)

    def changes(self, family: ProbeViews, pvalue: float, level: float) -> Iterator[RelationChange]:
        bins, probe = self._evidence.bins, family.probe
        features, _ = standardised(family.sums, bins, each=True)
        squares = squared_gaps(features, self._relabellings)
        merits = squares - probe.screened.handicaps[:, None]
        pvalues = share_at_least(merits.max(axis=0), merits[:, 0])
        order = np.argsort(-merits[:, 0])[: _MOST_READ if isinstance(probe, Relations) else 1]
        for place in [order[0], *order[1:][pvalues[order[1:]] <= level]]:
            samples = self._samples(features[place])
            described = _read(samples, family, int(place))
            columns = tuple(self._pooled.feature(index).column for index in described.features)
            is_judged = not set(columns) & set(self._evidence.unjudged)
            needed = _PLAINLY_CONFIRMED
            if not (self._changed & set(columns) if columns else self._changed):
                needed = min(_CONFIRMED * squares[place, 0], needed)
            if described.sentence and is_judged and described.evidence >= needed:
                yield RelationChange(
                    change=described.sentence,
                    columns=columns,
                    pvalue=max(pvalue, float(pvalues[place])),
                    score=math.sqrt(squares[place, 0]),
                    samples=(samples.names[0], samples.names[1]),
                    features=described.features,
                    is_tie=isinstance(probe, Leverage),
                )

    def _samples(self, sums: np.ndarray) -> TwoSamples:
        """Of more than two, the two that lie furthest apart, or the furthest from the control."""
        bins, pair = self._evidence.bins, [0, 1]
        means = np.bincount(bins.sample, sums) / np.bincount(bins.sample, bins.sizes)
        if self._control is not None:
            pair = [self._control, int(abs(means - means[self._control]).argmax())]
        elif bins.samples > 2:
            pair = sorted([int(means.argmin()), int(means.argmax())], key=lambda g: abs(means[g]))
        names = [self._pooled.names[sample] for sample in pair]
        return TwoSamples(self._pooled, [self._drawn(sample) for sample in pair], names)

    def _drawn(self, sample: int) -> np.ndarray:
        if sample not in self._rows:
            pooled, rng = self._pooled, self._evidence.data.rng(Stream.RELATIONS, 1 + sample)
            most = int(np.clip(_MOST_VALUES // pooled.width, *_ROWS))
            rows = np.sort(self._evidence.drawn(sample, most, rng))
            self._rows[sample] = to_host(pooled.take(rows))
        return self._rows[sample]


def _read(samples: TwoSamples, family: ProbeViews, place: int) -> Described:
    probe = family.probe
    if isinstance(probe, Relations):
        return read_relation(samples, probe.related[place])
    if isinstance(probe, Oddness):
        return read_oddness(samples, probe, place)
    assert isinstance(probe, Leverage)
    return read_ties(samples, probe.columns)
