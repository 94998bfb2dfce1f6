"""Conditions that a person can read and check: round thresholds in the user's units. All blind."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from kernscope.features.conditions import Conditions
from kernscope.features.heaps import Heaps
from kernscope.features.values import QUANTITIES, GivenValues, as_given, encoded_as, halfway
from kernscope.inputs.pooled import Feature, Pooled
from kernscope.inputs.tables.codes import OTHER

COARSE, FINE, BAND, ALONE = range(4)
"""Grades of condition. The lower ones are the first to be joined with others."""
_TAILS = {1 / 2: COARSE, 1 / 4: COARSE, 1 / 8: FINE, 1 / 16: FINE, 0.36: FINE, 0.18: FINE}
_TAILS |= {0.09: FINE, 1 / 32: FINE} | {2.0**-power: ALONE for power in range(6, 13)}
"""The shares of the rows that a cut leaves beyond it."""
_LEEWAY = 0.17
"""A cut may miss its share by this part of it, to be round. The shares' ranges then just meet."""
_LEAST_TAIL = 4
_FEW_VALUES = 8
"""A quantity with no more values than this has a condition for each."""
_BAND_WIDTHS = (1, 2, 3, 5)
_COMMON_LEVEL = 0.1
_RESOLVED = 1e-4
"""A threshold's rounding error must be less than this part of the column's spread."""


class Term(NamedTuple):
    """A quantity lies above `above` and up to `upto`, or equals them if they are equal."""

    feature: int
    grade: int
    above: float = -math.inf
    upto: float = math.inf
    lacks: bool = False
    """For a level, a blank or a word: whether the row is without it."""


@dataclass(frozen=True, eq=False)
class RoundConditions:
    conditions: Conditions
    terms: list[Term]

    @classmethod
    def fit(cls, pooled: Pooled, rows: np.ndarray, left_out: Collection[str]) -> Self | None:
        """From dense blind rows."""
        terms: list[Term] = []
        limits: list[tuple[float, float]] = []
        heaps = Heaps.fit(pooled, rows)
        heaped = heaps.cells(sparse.csr_array((0, 0))) if heaps else None
        for index in range(pooled.width):
            feature = pooled.feature(index)
            if feature.column in left_out or feature.level == OTHER:
                continue
            values = GivenValues(pooled, np.array([index]))(rows)[:, 0]
            if feature.kind in QUANTITIES:
                lone = heaped.low[(heaped.feature == index) & (heaped.step == 0)] if heaped else []
                found = _Quantity(index, feature, values, rows.dtype).terms(np.array(lone))
            else:
                found = _levels(index, feature, values)
            for term, low, high in found:
                terms.append(term)
                limits.append((low, high))
        if not terms:
            return None
        lows, highs = np.array(limits).T.copy()
        return cls(Conditions(pooled, np.array([t.feature for t in terms]), lows, highs), terms)


_Found = Iterator[tuple[Term, float, float]]
"""Each with the least and the greatest encoded value for which it holds."""


def _levels(index: int, feature: Feature, values: np.ndarray) -> _Found:
    edge = halfway(feature)
    share = np.mean(values > edge)
    yield (
        Term(index, COARSE if share >= _COMMON_LEVEL else FINE),
        np.nextafter(edge, np.inf),
        np.inf,
    )
    if feature.otherwise is not None:
        yield Term(index, COARSE if 1 - share >= _COMMON_LEVEL else FINE, lacks=True), -np.inf, edge


class _Quantity:
    def __init__(self, index: int, feature: Feature, values: np.ndarray, dtype: np.dtype) -> None:
        self._index, self._feature, self._dtype = index, feature, dtype
        self._encoded = np.sort(values[~np.isnan(values)])

    def terms(self, heaped: np.ndarray) -> _Found:
        distinct = np.unique(self._encoded)
        feature = self._feature
        if len(distinct) < 2 or np.spacing(abs(feature.offset)) > _RESOLVED * feature.scale:
            return
        is_few = len(distinct) <= _FEW_VALUES
        for value in (distinct if is_few else heaped).tolist():
            given = as_given(feature, value, self._dtype)
            grade = COARSE if len(distinct) == 2 else FINE
            yield Term(self._index, grade, given, given), value, value
        if len(distinct) == 2:
            return
        cuts = sorted(self._cuts(distinct))
        for edge, cut, grade in cuts:
            yield Term(self._index, grade, upto=cut), -np.inf, edge
            yield Term(self._index, grade, above=cut), np.nextafter(edge, np.inf), np.inf
        inner = [] if is_few else [cut for cut in cuts if cut[2] != ALONE]
        for width in _BAND_WIDTHS:
            for (low, above, _), (high, upto, _) in zip(inner, inner[width:], strict=False):
                grade = BAND if width > 1 else ALONE
                yield Term(self._index, grade, above, upto), np.nextafter(low, np.inf), high

    def _cuts(self, distinct: np.ndarray) -> Iterator[tuple[float, float, int]]:
        """(encoded, as given, grade), for each different way of parting the rows."""
        feature, count = self._feature, len(self._encoded)
        parted = {0, count}
        for tail, grade in _TAILS.items():
            if tail * count < _LEAST_TAIL:
                continue
            ranks = (count * tail * np.array([1 - _LEEWAY, 1 + _LEEWAY])).astype(int)
            for is_upper, own in ((True, count - 1 - ranks[::-1]), (False, ranks)):
                first, last = np.searchsorted(distinct, self._encoded[own])
                if first == last:  # rows that tie go to the side of the median
                    first, last = (first, last + 1) if is_upper else (first - 1, last)
                if first < 0 or last == len(distinct):
                    continue
                low, high = (
                    as_given(feature, float(v), self._dtype) for v in distinct[[first, last]]
                )
                cut = roundest(feature.kind, low, high)
                edge = self._edge(cut, high - low)
                if (below := int(np.searchsorted(self._encoded, edge, "right"))) not in parted:
                    parted.add(below)
                    yield edge, cut, grade

    def _edge(self, cut: float, room: float) -> float:
        """Encoded, such that a value which equals the cut is not above it, in float32 either."""
        with np.errstate(over="ignore"):
            single = float(np.float32(cut))
        cut = single if 0 < single - cut < _RESOLVED * room else cut
        cut += 2 * math.ulp(max(abs(cut), abs(self._feature.offset)))
        return encoded_as(self._feature, cut, self._dtype)


def roundest(kind: str, low: float, high: float) -> float:
    """The roundest value from `low` to short of `high`."""
    middle = low / 2 + high / 2
    return next((cut for cut in _ever_finer(kind, low, high, middle) if low <= cut < high), low)


def _ever_finer(kind: str, low: float, high: float, middle: float) -> Iterator[float]:
    if kind == "date":
        for unit in ("Y", "M"):
            moment = np.datetime64(math.ceil(high) - 1, "s").astype(f"M8[{unit}]")
            yield float(moment.astype("M8[s]").astype(np.int64))
    if kind != "number":
        for seconds in (86400, 21600, 3600, 900, 60, 1):
            yield math.floor(middle / seconds + 0.5 - 1e-9) * float(seconds)
    largest = min(math.floor(math.log10(max(abs(low), abs(high), 1e-300))) + 1, 307)
    for power in range(largest, max(largest - 17, -307), -1):
        for step in (10, 5):
            nearest = math.floor(middle / (step * 10.0**power) + 0.5 - 1e-9)
            yield float(f"{nearest * step}e{power}")
