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
_RETURNING = 1 / 4
"""Of the rate at which the stream would repeat the reference's rows, were all the copies popular
values."""
_LEAK = 0.1
"""The further rows that are ranked, on average, of a set as large as the reference's largest. The
bets' own slack absorbs them."""
_NO_UNITS = np.empty(0, np.uint64)


@dataclass
class Popular:
    """A reference's copies may be accidents, which never return, or popular values, such as stock
    phrases, which do. To take each of those just once would make the stream drift by itself.

    Instead, a row that the reference holds k times is taken with a chance in proportion to
    1 / (1 + k). That gives each value the weight that it has, on average, among the reference's
    distinct rows. Values that were set aside for fitting are not ranked on either side.
    """

    hashes: np.ndarray
    """Of the reference's distinct rows, ascending."""
    weights: np.ndarray
    """The chance of taking each."""
    copied: float
    """The share of the reference's rows that have an equal."""
    alike: float
    """How many of them are equal to the average one, itself included."""
    least_chance: float
    """No row is wholly ignored, or a stream that is stuck on one would never alarm."""
    arrived: int = 0
    returned: int = 0

    @classmethod
    def fit(cls, units: np.ndarray, ranked: np.ndarray) -> Self:
        hashes, counts = np.unique(units, return_counts=True)
        is_ranked = np.isin(hashes, units[ranked])
        weights = is_ranked / is_ranked.mean() / (1 + counts)
        copied, alike = counts[counts > 1].sum() / len(units), counts @ counts / len(units)
        return cls(hashes, weights, float(copied), float(alike), _LEAK / float(counts.max()))

    @property
    def do_return(self) -> bool:
        return self.returned > _RETURNING * self.copied * self.arrived

    def chances(self, units: np.ndarray) -> np.ndarray | None:
        """Of taking each of these rows, or None while the reference's rows do not return."""
        places = np.searchsorted(self.hashes, units).clip(max=len(self.hashes) - 1)
        is_known = self.hashes[places] == units
        self.arrived += len(units)
        self.returned += int(np.count_nonzero(is_known))
        return np.where(is_known, self.weights[places], 1) if self.do_return else None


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
    most: int | None = None
    """Of a larger batch, a random choice of so many rows is ranked. None before format 3."""
    popular: Popular | None = None
    """If the reference has copies, from format 3 on."""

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

    def distinct(
        self, rows: np.ndarray, originals: np.ndarray, ranked: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Those to rank of a reference with copies, which are now told as the stream's will be."""
        units = row_hashes(rows)
        chosen = rng.permutation(_one_of_each(units, rng.permutation(len(rows))))
        chosen = chosen[np.isin(originals[chosen], originals[ranked])]
        chosen = chosen if len(chosen) else ranked
        self.popular = Popular.fit(units, chosen)
        return chosen

    @property
    def takes_all(self) -> bool:
        return self.stride == self.run and not len(self.recent)

    def some(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """As many as could be ranked, whether or not they are independent."""
        if self.most is None or len(rows) <= self.most:
            return rows
        return rows[rng.choice(len(rows), self.most, replace=False)]

    def admit(
        self, rows: np.ndarray, subjects: np.ndarray | None, rng: np.random.Generator
    ) -> np.ndarray:
        """The rows of a batch to rank. It may be sorted, so they come in a random order."""
        return self._independent(rows, subjects, rng)[: self.most]

    def _independent(
        self, rows: np.ndarray, subjects: np.ndarray | None, rng: np.random.Generator
    ) -> np.ndarray:
        order, before = rng.permutation(len(rows)), self.rows
        self.rows += len(rows)
        if not len(self.recent) or not len(rows):
            return order[(before + order) % self.stride < self.run]
        units = row_hashes(rows) if subjects is None else _hashed(subjects, rng)
        if (popular := self.popular) is None:
            return self._new(units, order, rng)
        if (chances := popular.chances(units)) is None:
            chances = np.zeros(len(rows))
            chances[self._new(units, order, rng)] = 1
        return order[rng.random(len(rows)) < chances.clip(popular.least_chance)[order]]

    def _new(self, units: np.ndarray, order: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One row of each subject or set of copies that is yet to be ranked."""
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
