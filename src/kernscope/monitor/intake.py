"""Which rows the monitor ranks. They must be exchangeable, so of rows that depend on one another
(neighbours in a series, a subject's rows, copies) it takes one.
"""

import math
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Self

import numpy as np

from kernscope.resampling.copies import row_hashes
from kernscope.resampling.design import Design

_MEMORIES_APART = 1.2
"""Rows this far apart have a correlation of 0.09, which the bets' own slack absorbs."""
_LEAST_RANKED = 30
_REMEMBERED = 2**15
"""This bounds the memory. A subject that returns after so many others is ranked again."""
_CLOSED = 0.8
"""A batch with this share of rows from the reference's subjects shows a fixed population."""
_NO_UNITS = np.empty(0, np.uint64)


@dataclass
class Intake:
    stride: int = 1
    run: int = 1
    """Of every `stride` rows, the first `run` are ranked."""
    rows: int = 0
    """How many have arrived."""
    recent: np.ndarray = field(default_factory=_NO_UNITS.copy)
    """The last subjects or distinct rows, as hashes; empty if rows are independent."""
    fitted: np.ndarray = field(default_factory=_NO_UNITS.copy)
    ranked: np.ndarray = field(default_factory=_NO_UNITS.copy)
    """The reference's subjects, by what they served for."""

    @classmethod
    def split(
        cls,
        design: Design,
        size: int,
        subjects: np.ndarray | None,
        most_fitted: int,
        rng: np.random.Generator,
    ) -> tuple[Self, np.ndarray, np.ndarray]:
        """An intake, the reference rows to fit to (a third), and rows independent of those."""
        if (series := design.series) is not None:
            order = np.arange(size) if series.order is None else series.order
            turns = math.ceil(_MEMORIES_APART * series.memory / series.strands) * series.strands
            # One row more takes interleaved series in turn; if they are too many, take them all.
            whole = series.strands > 1 and size < _LEAST_RANKED * turns
            intake = cls(turns, series.strands) if whole else cls(turns + (series.strands > 1))
            rest = order[size // 3 :][::-1]
            ranked = rest[np.arange(len(rest)) % intake.stride < intake.run]
            fitted = rng.permutation(order[: size // 3])[:most_fitted]
            return intake, fitted, rng.permutation(ranked)
        order, units = rng.permutation(size), design.originals
        if subjects is None and units is None:
            count = min(size // 3, most_fitted)
            return cls(), order[:count], order[count:]
        units = units if subjects is None else _hashed(subjects, rng)
        assert units is not None
        chosen = rng.permutation(_one_of_each(units, order))
        ranked = chosen[max(min(len(chosen) // 3, most_fitted), 1) :]
        fitted = order[~np.isin(units[order], units[ranked])][:most_fitted]
        intake = cls(recent=np.zeros(_REMEMBERED, np.uint64))
        if subjects is not None:
            intake.fitted, intake.ranked = np.setdiff1d(units, units[ranked]), units[ranked]
        return intake, fitted, ranked

    def admit(
        self, rows: np.ndarray, subjects: np.ndarray | None, rng: np.random.Generator
    ) -> np.ndarray:
        """The rows of a batch to rank. It may be sorted, so they come in a random order."""
        order, before = rng.permutation(len(rows)), self.rows
        self.rows += len(rows)
        if not len(self.recent) or not len(rows):
            return order[(before + order) % self.stride < self.run]
        units = row_hashes(rows) if subjects is None else _hashed(subjects, rng)
        chosen = rng.permutation(_one_of_each(units, order))
        known = np.isin(units, self.ranked), np.isin(units, self.fitted)
        if np.mean(known[0] | known[1]) >= _CLOSED:
            return chosen[known[0][chosen]]
        chosen = chosen[~(known[0] | known[1])[chosen] & ~np.isin(units[chosen], self.recent)]
        self.recent = np.append(self.recent, units[chosen])[-_REMEMBERED:]
        return chosen


def _hashed(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A row without a label is a subject of its own."""
    distinct, codes = np.unique(labels, return_inverse=True)
    digests = b"".join(blake2b(label.encode(), digest_size=8).digest() for label in distinct)
    own = rng.integers(2**63, size=len(labels), dtype=np.uint64)
    return np.where(labels == "", own, np.frombuffer(digests, "<u8")[codes])


def _one_of_each(units: np.ndarray, order: np.ndarray) -> np.ndarray:
    return order[np.unique(units[order], return_index=True)[1]]
