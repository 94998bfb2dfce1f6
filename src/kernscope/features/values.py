"""Encoded columns as the user gave them: a stand-in for a blank or a word is no value."""

import numpy as np

from kernscope._runtime.arrays import Array, to_dense
from kernscope.inputs.pooled import Feature, Pooled

QUANTITIES = ("number", "date", "clock")


def are_quantities(pooled: Pooled) -> np.ndarray:
    if pooled.features is None:
        return np.ones(pooled.width, bool)
    return np.array([feature.kind in QUANTITIES for feature in pooled.features])


def any_feature(pooled: Pooled, index: int) -> Feature:
    """Rare items are numbered after the encoded columns."""
    if pooled.rare is None or index < pooled.width:
        return pooled.feature(index)
    return pooled.rare.features[index - pooled.width]


def last_encoded(pooled: Pooled, name: str) -> int:
    """The encoded column that stands for a column's rare items, which have none of their own."""
    return max((i for i in range(pooled.width) if pooled.feature(i).column == name), default=0)


def halfway(feature: Feature) -> float:
    """The encoded value above which a row has this level, blank or term."""
    return (0.5 - feature.offset) / feature.scale


def encoded_as(feature: Feature, given: float, dtype: np.dtype) -> float:
    """What the user's value becomes in rows of this type."""
    with np.errstate(over="ignore"):
        value = (given - feature.offset) / feature.scale
        return float(dtype.type(value)) if dtype.kind == "f" else value


def as_given(feature: Feature, encoded: float, dtype: np.dtype) -> float:
    """The shortest number that is encoded as this."""
    given = feature.offset + feature.scale * encoded
    shorter = (0.0, *(float(f"{given:.{digits}g}") for digits in (6, 9, 12, 15, 16)))
    return next((own for own in shorter if encoded_as(feature, own, dtype) == encoded), given)


class GivenValues:
    """Some columns of encoded rows, in float64, with NaN for each stand-in."""

    def __init__(self, pooled: Pooled, columns: np.ndarray) -> None:
        self.columns = columns
        self._overrides = [
            (place, index, halfway(pooled.feature(index)))
            for place, column in enumerate(columns.tolist() if pooled.features else [])
            for index in overriding(pooled, column)
        ]

    def __call__(self, rows: Array) -> np.ndarray:
        values = to_dense(rows[:, self.columns]).astype(np.float64, copy=False)
        for place, index, threshold in self._overrides:
            values[to_dense(rows[:, [index]])[:, 0] > threshold, place] = np.nan
        return values


def overriding(pooled: Pooled, column: int) -> list[int]:
    """The features that, where they are 1, make this one's value a stand-in."""
    own, found = pooled.feature(column), []
    if own.kind == "term":
        return []
    # A flag is a lone level, whose blanks are filled as a number's are.
    stop = pooled.width if own.kind in QUANTITIES else min(column + 2, pooled.width)
    for index in range(column + 1, stop):
        following = pooled.feature(index)
        if following.column != own.column:
            break
        if following.kind == "blank" or (following.kind == "level" and own.kind in QUANTITIES):
            found.append(index)
    return found
