"""What each suspect would mean, in the user's columns and units."""

from typing import NamedTuple

import numpy as np

from kernscope.explain.spelling import spelled, spelled_exactly, spelled_shares
from kernscope.features.leverage import Leverage
from kernscope.features.relations import Relations
from kernscope.features.values import QUANTITIES, as_given
from kernscope.inputs.pooled import Feature
from kernscope.inputs.tables.codes import OTHER
from kernscope.monitor.patterns import OddPairs, Rows, Segments

_TRACE, _LEAST_VALUE = 1e-12, 1e-290
"""Undoing the encoding, or stepping to the next number, leaves a trace where a value was zero."""


class Claim(NamedTuple):
    view: str
    words: str
    features: tuple[int, ...]
    """The encoded columns that it names."""
    is_counted: bool = True
    """Whether the words are of some rows, those whose value is not zero, or of the whole."""
    change: str = ""
    """For one column, what the status's table says of it."""

    def sentence(self, reference: float, stream: float) -> str:
        """With the shares of each side's rows that the words hold for."""
        if not self.is_counted:
            return f"{self.words}."
        now, before = spelled_shares(stream, reference)
        return f"{self.words} in {now} of rows, against {before} in the reference."


def of_segment(segments: Segments, place: int, rows: Rows, rises: bool) -> Claim:
    features = tuple(segments.feature[place].tolist())
    low, high, step = segments.low[place], segments.high[place], segments.step[place]
    said = [_condition(rows, *part) for part in zip(features, low, high, step, strict=True)]
    names = (repr(rows.pooled.feature(index).column) for index in features)
    words = "Column " + " and ".join(map(" ".join, zip(names, said, strict=True)))
    if len(features) > 1:
        return Claim("one segment", words, features)
    view = "heaped values" if step[0] or low[0] == high[0] else "one level or range"
    change = f"{said[0].removeprefix('is ')} {'more' if rises else 'less'} often"
    return Claim(view, words, features, change=change)


def of_shape(index: int, rows: Rows) -> Claim:
    words = f"The distribution of column {rows.pooled.feature(index).column!r} has changed"
    return Claim("one shape", words, (index,), is_counted=False, change="another shape")


def of_relation(relations: Relations, place: int, rows: Rows, rises: bool) -> Claim:
    features = relations.related[place]
    *others, last = (repr(rows.pooled.feature(index).column) for index in features)
    words = f"The relation of columns {', '.join(others)} and {last} has changed"
    return Claim("one relation", words, tuple(features), is_counted=False)


def of_leverage(leverage: Leverage, place: int, rows: Rows, rises: bool) -> Claim:
    how = "stray further from" if rises else "keep closer to"
    return Claim("leverage", f"Rows {how} the linear ties among the columns", (), is_counted=False)


def of_oddness(pairs: OddPairs, place: int, rows: Rows, rises: bool, contrast: np.ndarray) -> Claim:
    """Names too the column beside which the values' oddness changed most."""
    conditions = pairs.conditions(rows)
    held, own = conditions.hold(rows.seen.rows).astype(np.float32), conditions.column == place
    gains = ((held[own] * contrast.astype(np.float32)) @ held.T * pairs.table[own]).sum(axis=0)
    by_column = np.bincount(conditions.column, gains if rises else -gains)
    by_column[place] = -np.inf
    features = tuple(
        int(pairs.feature[conditions.column == column][0]) for column in (place, by_column.argmax())
    )
    name, partner = (repr(rows.pooled.feature(index).column) for index in features)
    words = f"Column {name} has a value that seldom goes with the others, chiefly {partner},"
    return Claim("odd combinations", words, features)


def _condition(rows: Rows, index: int, low: float, high: float, step: float) -> str:
    feature = rows.pooled.feature(index)
    if feature.kind not in QUANTITIES:
        what = _level(feature, bool(np.isfinite(low)))
    elif step:
        what = f"is a multiple of {spelled('number', step)}"
    elif low == high:
        precision = np.dtype(float if rows.pooled.features else np.float32)  # as in `Encoding`
        what = f"is exactly {spelled_exactly(feature.kind, as_given(feature, low, precision))}"
    else:
        # A bound is a value of the data, or else the number next to one that it leaves out.
        bound = low if np.isfinite(low) else high
        is_held = bool(np.any(rows.seen.rows[:, index] == bound))
        above, below = ("at least", "at most") if is_held else ("over", "under")
        what = f"is {above if np.isfinite(low) else below} {_given(feature, bound)}"
    return what


def _given(feature: Feature, encoded: float) -> str:
    value = feature.offset + feature.scale * encoded
    is_zero = abs(value) <= _TRACE * max(abs(feature.offset), _LEAST_VALUE)
    return spelled(feature.kind, 0.0 if is_zero else value)


def _level(feature: Feature, holds: bool) -> str:
    if feature.kind == "term":
        return f"{'has' if holds else 'lacks'} {feature.level!r}"
    what = "blank" if feature.kind == "blank" else repr(feature.level)
    what = "a new or rare value" if feature.level == OTHER else what
    return f"is {what}" if holds else f"is not {what}"
