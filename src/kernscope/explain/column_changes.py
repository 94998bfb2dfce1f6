"""Which columns differ, in which direction and by how much, in the user's own terms."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy import special

from kernscope._runtime.arrays import slices
from kernscope.explain.column_reading import ColumnReader, Reading
from kernscope.explain.column_scan import ColumnScan, Finding
from kernscope.explain.evidence import Evidence
from kernscope.explain.listing import Listing
from kernscope.explain.spelling import (
    spelled,
    spelled_apart,
    spelled_exactly,
    spelled_shares,
    spelled_spreads,
)
from kernscope.explain.table import NEAR_MISS, Row
from kernscope.features.embeddings import vector_data
from kernscope.features.values import QUANTITIES, as_given, last_encoded
from kernscope.inputs.pooled import Pooled

_SPREADS = ("sd", "IQR")
_WORDS = dict.fromkeys(_SPREADS, ("narrower", "wider")) | {"share": ("less often", "more often")}
_MOST_AGAINST_CONTROL, _READ_AT_ONCE = 6, 2048
_MEASURES_TRIED = 3
"""A move, a spread and a share: the chances that each sample has to differ from the control."""


@dataclass(frozen=True)
class ColumnChange(Row):
    """The change from the first sample to the second. Among more it is from the least to the
    most, or from the control to the sample that differs most.
    """

    name: str
    pvalue: float
    """Allows for all the columns having been tested."""
    direction: str
    """higher, lower, later, earlier, wider, narrower, more often, less often or same."""
    size: float
    """The difference in `measure`, in the column's units (seconds for dates and times)."""
    measure: str
    """mean, median, sd, IQR, share, or a word's weight."""
    level: str | None
    """What the share is of: a level, a word or a range of values."""
    values: dict[str, float]
    """The measure in each sample."""
    change: str
    score: float
    """The evidence, in standard deviations of its null."""
    index: int
    """The encoded column; for an array, the column's number."""
    raw_pvalue: float = math.nan
    """For this column by itself."""
    exact: bool = False
    """Whether that was counted among permutations, and not fitted or otherwise approximate."""
    distance: float = math.nan
    """Wasserstein-1 in standard deviations of the first sample, or for a category the total
    variation. Among more samples, the largest."""
    low: float = math.nan
    high: float = math.nan
    """A 95% interval for it."""
    headings: ClassVar = {
        "name": "column",
        "pvalue": "p-value",
        "distance": "distance",
        "change": "change",
    }


def column_changes(
    evidence: Evidence, level: float, control: int | None, is_exact: bool
) -> Listing[str, ColumnChange]:
    """Of sparse rows, a verdict lists only the commonest columns and those that may have changed.
    So does a table of words.
    """
    scan = ColumnScan(evidence, vector_data(evidence.data))
    pvalues = {finding.name: finding.pvalue for finding in scan.findings}
    listing = Listing(pvalues, scan.floor, is_exact, scan.raw, _Worded(scan, level, control).rows)
    if not scan.is_sparse:
        return listing
    common = {scan.pooled.feature(index).column for index in scan.scores.columns.tolist()}
    listing = replace(listing, is_common=common.__contains__)
    is_matrix = evidence.data.original.kind == "vectors"
    return listing if is_matrix else replace(listing, is_listed=common.__contains__)


class _Worded:
    """Reads each column when it is first asked for."""

    def __init__(self, scan: ColumnScan, level: float, control: int | None) -> None:
        self._scan, self._level, self._control = scan, level, control
        self._readings: dict[tuple[str, bool], list[tuple[Reading, tuple[int, int]]]] = {}

    def rows(self, pvalues: Mapping[str, float]) -> list[ColumnChange]:
        """A change is worded as one only if its p-value is within the level."""
        bar, by_name = max(NEAR_MISS, self._level), {own.name: own for own in self._scan.findings}
        keys = [(name, pvalue <= bar) for name, pvalue in pvalues.items()]
        # The few columns that changed are read apart, so that more of their rows fit in memory.
        for changed in (True, False):
            new = [key[0] for key in keys if key[1] == changed and key not in self._readings]
            for some in slices(len(new), _READ_AT_ONCE):
                reader = ColumnReader(self._scan, self._scan.data, new[some])
                for name in new[some]:
                    self._readings[name, changed] = self._read(reader, by_name[name], changed)
        findings = (replace(by_name[name], pvalue=pvalue) for name, pvalue in pvalues.items())
        each = zip(findings, keys, strict=True)
        return [_row(self._scan, own, self._readings[key], self._level) for own, key in each]

    def _read(
        self, reader: ColumnReader, finding: Finding, changed: bool
    ) -> list[tuple[Reading, tuple[int, int]]]:
        pairs = _pairs(self._scan, finding, self._control)
        if changed:
            readings = [(reader.read(finding.name, pair), pair) for pair in pairs]
            readings.sort(key=lambda each: -each[0].evidence)
        else:
            plain = reader.plainly(finding.name)
            readings = [(plain, max(pairs, key=lambda pair: abs(_size(plain, pair))))]
        if self._control is None and self._scan.bins.samples > 2 and _size(*readings[0]) < 0:
            return [(readings[0][0], readings[0][1][::-1])]
        return readings


def _pairs(scan: ColumnScan, finding: Finding, control: int | None) -> list[tuple[int, int]]:
    if control is not None:
        return [(control, other) for other in range(scan.bins.samples) if other != control]
    least, most = scan.extremes(finding) if scan.bins.samples > 2 else (0, 1)
    return [(least, most) if least != most else (0, 1)]


def _row(
    scan: ColumnScan,
    finding: Finding,
    readings: Sequence[tuple[Reading, tuple[int, int]]],
    level: float,
) -> ColumnChange:
    pooled, (reading, pair) = scan.pooled, readings[0]
    is_changed, remark = finding.pvalue <= level, ""
    if is_changed and reading.measure == "share" and scan.is_diffuse(finding):
        many = "words" if reading.feature.kind == "term" else "levels"
        remark = f"many {many} changed; most of all,"
    reading = replace(reading, evidence=finding.evidence)
    row = plain_change(pooled, finding.name, reading, pair, finding.pvalue, level, remark)
    others = _other_samples(readings[1:], pooled.names, level) if is_changed else []
    return replace(row, change="; ".join([row.change, *others]))


def plain_change(
    pooled: Pooled,
    name: str,
    reading: Reading,
    pair: tuple[int, int],
    pvalue: float,
    level: float,
    remark: str,
) -> ColumnChange:
    """One reading between one pair of samples. The `remark` opens a change that is significant."""
    change = _sentence(reading, pair, pooled.names)
    if pvalue > level:
        change = f"perhaps {change}" if pvalue <= NEAR_MISS else "no clear change"
    elif remark:
        change = f"{remark} {change}"
    offset = reading.feature.offset if reading.measure in ("mean", "median") else 0.0
    return ColumnChange(
        name=name,
        pvalue=pvalue,
        direction=_direction(reading, pair),
        size=_size(reading, pair),
        measure=_measure(reading),
        level=_range(reading) or reading.feature.level,
        values={own: offset + v for own, v in zip(pooled.names, reading.values, strict=True)},
        change=change,
        score=math.sqrt(reading.evidence),
        index=reading.index if reading.index < pooled.width else last_encoded(pooled, name),
    )


def _other_samples(
    readings: Sequence[tuple[Reading, tuple[int, int]]], names: Sequence[str], level: float
) -> list[str]:
    """The rest of the samples, each against the control."""
    needed = special.chdtri(1, level / _MEASURES_TRIED / (len(readings) + 1))
    clear = [_sentence(*each, names) for each in readings if each[0].evidence >= needed]
    same = [names[pair[1]] for reading, pair in readings if reading.evidence < needed]
    if (more := len(clear) - _MOST_AGAINST_CONTROL) > 0:
        clear[_MOST_AGAINST_CONTROL:] = [f"changes in {more} more"]
    if len(same) > _MOST_AGAINST_CONTROL:
        same = [f"{len(same)} others"]
    return [*clear, f"no clear change in {', '.join(same)}"] if same else clear


def _size(reading: Reading, pair: tuple[int, int]) -> float:
    return reading.values[pair[1]] - reading.values[pair[0]]


def _measure(reading: Reading) -> str:
    is_weight = reading.feature.kind == "term" and reading.measure == "mean"
    return "weight" if is_weight else reading.measure


def _direction(reading: Reading, pair: tuple[int, int]) -> str:
    size, is_time = _size(reading, pair), reading.feature.kind in ("date", "clock")
    words = _WORDS.get(reading.measure, ("earlier", "later") if is_time else ("lower", "higher"))
    return words[size > 0] if abs(size) > 0 else "same"


def _sentence(reading: Reading, pair: tuple[int, int], names: Sequence[str]) -> str:
    feature, (before, after) = reading.feature, (reading.values[sample] for sample in pair)
    if reading.measure == "share":
        low, high = spelled_shares(before, after)
    elif reading.measure in _SPREADS:
        low, high = spelled_spreads(feature.kind, before, after)
    else:
        low, high = spelled_apart(feature.kind, feature.offset + before, feature.offset + after)
    against = f"{low} in {names[pair[0]]}" if len(names) > 2 else low
    change = " ".join(filter(None, [_subject(reading), _direction(reading, pair)]))
    return f"{change} in {names[pair[1]]}: {_measure(reading)} {high} against {against}"


def _subject(reading: Reading) -> str:
    """What a share is of."""
    feature = reading.feature
    if reading.measure != "share":
        return ""
    if feature.kind in QUANTITIES:
        return _range(reading) or "nonzero"
    if feature.kind == "blank":
        return "blank"
    return "" if feature.level is None else repr(feature.level)


def _range(reading: Reading) -> str | None:
    if reading.step:
        return f"a multiple of {spelled('number', reading.step)}"
    if reading.span is None:
        return None
    feature = reading.feature
    if reading.span[0] == reading.span[1]:
        given = (as_given(feature, reading.span[0], np.dtype(t)) for t in (float, np.float32))
        return f"exactly {min((spelled_exactly(feature.kind, v) for v in given), key=len)}"
    low, high = (
        spelled(feature.kind, feature.offset + feature.scale * end) if math.isfinite(end) else None
        for end in reading.span
    )
    if low is None and high is None:
        return "any value"
    if low == high:
        return f"about {low}"
    if high is None:
        return f"{low} and above" if reading.closed else f"above {low}"
    if low is None:
        return f"{high} and below" if reading.closed else f"below {high}"
    return f"{low} to {high}"
