"""Watching for gross faults that ranks are slow to see: repeated rows, wild values, and a series
that breaks. Their levels are approximate.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kernscope.monitor.betting import unspent
from kernscope.monitor.watchers import NOTHING, Finding
from kernscope.resampling.copies import chance_of_equal, first_alike, row_hashes
from kernscope.resampling.serial.breaks import find_break

GUARD_SHARE = 0.05
"""Of the level."""

_UNSEEN = 3
"""What never occurs in n rows may well occur in 3 of the next n."""
_LEAST_COPIES, _BURSTS = 0.03, 2.0
"""Copies come in bursts, so the share allowed is twice the reference's, and at least this."""
_CHANCE_PARTNERS = 0.01
"""A row with more equals to expect may have met one by chance."""
_FAR = 3.0
"""Beyond the reference by this many times its range, even a Cauchy column has few values."""
_ODDS = np.array([2.0, 8.0])
"""Bets on an event being a few times, and many times, commoner than is allowed."""
_MARGIN_ROWS, _KEPT_ROWS, _KEPT_COLUMNS, _WINDOW, _ROWS_TO_A_LOOK = 256, 2048, 128, 512, 32
"""These bound the memory, and the time for a row."""


@dataclass
class EventGuard:
    """For independent rows: bets on copies within a batch, and on each column's wild values."""

    distinct: np.ndarray
    """Some reference rows, from which to judge what could be equal by chance."""
    bounds: np.ndarray
    """(2, columns), beyond which a value is wild."""
    copied: float
    """The share of the reference's rows that repeat another."""
    size: int
    wealth: np.ndarray
    """Logarithms, (events, odds), with copies as the last event."""
    starts: np.ndarray
    """The row at which each event's run of luck began."""
    batches: int = 0
    finding: Finding = NOTHING

    @classmethod
    @np.errstate(over="ignore")  # a bound may be infinite
    def fit(cls, rows: np.ndarray, fitted: np.ndarray) -> Self:
        distinct = rows[fitted[:_MARGIN_ROWS]].astype(np.float64)
        distinct = distinct[np.unique(first_alike(row_hashes(distinct)))]
        low, high = rows.min(axis=0).astype(np.float64), rows.max(axis=0).astype(np.float64)
        reach = np.where(high > low, _FAR * (high - low), np.inf)
        bounds, events = np.array([low - reach, high + reach]), rows.shape[1] + 1
        copied = _copies(rows, distinct, len(rows)) / len(rows)
        wealth = np.full((events, len(_ODDS)), -np.inf)
        return cls(distinct, bounds, copied, len(rows), wealth, np.zeros(events, np.int64))

    def afresh(self) -> Self:
        wealth, starts = np.full_like(self.wealth, -np.inf), 0 * self.starts
        return replace(self, wealth=wealth, starts=starts, batches=0, finding=NOTHING)

    def play(self, rows: np.ndarray, before: int) -> None:
        wild = ((rows < self.bounds[0]) | (rows > self.bounds[1])).sum(axis=0)
        counts = np.append(wild, _copies(rows, self.distinct, max(len(rows), self.size)))
        allowed = np.full(len(counts), _UNSEEN / self.size)
        # A larger batch than the reference may meet more of its own copies.
        copies = max(_BURSTS * (self.copied + allowed[-1]), _LEAST_COPIES)
        allowed[-1] = min(copies * max(len(rows) / self.size, 1), 1)
        stake = np.log((unspent(self.batches) - unspent(self.batches + 1)) / self.wealth.size)
        staked = np.log((1 - unspent(self.batches + 1)) / self.wealth.size)
        self.starts[self.wealth.max(axis=1) < staked] = before
        prices = np.log1p(np.outer(allowed, _ODDS - 1))
        payoffs = np.outer(counts, np.log(_ODDS)) - len(rows) * prices
        self.wealth, self.batches = np.logaddexp(self.wealth, stake) + payoffs, self.batches + 1
        evidence = float(np.logaddexp.reduce(self.wealth, axis=None) + np.log(GUARD_SHARE))
        if evidence > self.finding.evidence:
            event = int(self.wealth.max(axis=1).argmax())
            view, column = ("repeated rows", None) if event == len(wild) else ("wild values", event)
            scale = f"{counts[event] / len(rows):.1%} of a batch"
            self.finding = Finding(evidence, view, scale, int(self.starts[event]), column)


@dataclass
class SeriesGuard:
    """For a series, of which few rows are ranked: compares all the latest with the reference."""

    reference: np.ndarray
    columns: np.ndarray
    strands: int
    alpha: float
    latest: np.ndarray
    unread: int = 0
    looks: int = 0
    finding: Finding = NOTHING

    @classmethod
    def fit(cls, rows: np.ndarray, strands: int, alpha: float) -> Self:
        columns = np.unique(np.linspace(0, rows.shape[1] - 1, _KEPT_COLUMNS, dtype=int))
        kept = rows[-_KEPT_ROWS:, columns].astype(np.float64)
        return cls(kept, columns, strands, alpha, kept[:0])

    def afresh(self) -> Self:
        return replace(self, latest=self.latest[:0], unread=0, looks=0, finding=NOTHING)

    def play(self, rows: np.ndarray, before: int) -> None:
        for first in range(0, len(rows), _WINDOW // 2):
            piece = rows[first : first + _WINDOW // 2, self.columns]
            self.latest = np.vstack([self.latest, piece])[-_WINDOW:]
            self.unread += len(piece)
            if self.unread >= _ROWS_TO_A_LOOK and self.finding.column is None:
                self._look(before + first)

    def _look(self, row: int) -> None:
        chance = self.alpha * GUARD_SHARE * float(unspent(self.looks) - unspent(self.looks + 1))
        self.unread, self.looks = 0, self.looks + 1
        runs = [
            own[np.argsort(np.arange(len(own)) % self.strands, kind="stable")]
            for own in (self.reference, self.latest)
        ]
        if (broken := find_break(runs, chance)) is not None:
            column, view = int(self.columns[broken.columns.argmax()]), "a break in the series"
            evidence = -np.log(self.alpha * GUARD_SHARE)
            self.finding = Finding(evidence, view, "the latest rows", row, column)


def _copies(rows: np.ndarray, distinct: np.ndarray, among: int) -> int:
    repeats = rows[first_alike(row_hashes(rows)) != np.arange(len(rows))]
    if not len(repeats):
        return 0
    return int(np.count_nonzero(among * chance_of_equal(repeats, distinct) < _CHANCE_PARTNERS))
