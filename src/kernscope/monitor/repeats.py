"""Betting on batches that repeat their rows more often than the reference does."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from kernscope.monitor.betting import unspent
from kernscope.resampling.copies import chance_of_equal, first_alike, row_hashes

_LEAST_SHARE = 0.03
_MARGIN = 2.0
"""Copies come in bursts, so the share allowed is this many times the reference's."""
_ODDS = np.array([2.0, 6.0])
_CHANCE_PARTNERS = 0.01


@dataclass
class RepeatWatcher:
    distinct: np.ndarray
    """Some reference rows, from which to judge what could be equal by chance."""
    share: float
    """Of the reference's rows, that repeat another."""
    size: int
    batches: int = 0
    wealth: np.ndarray = field(default_factory=lambda: np.full(len(_ODDS), -np.inf))
    peak: float = 0.0
    """Logarithms, as is `wealth`."""
    since: int = 0
    seen: float = 0.0
    """The share in the batch at the peak."""

    @classmethod
    def fit(cls, rows: np.ndarray, fitted: np.ndarray) -> RepeatWatcher:
        distinct = rows[fitted[:256]]
        distinct = distinct[np.unique(first_alike(row_hashes(distinct)))].astype(np.float64)
        return cls(distinct, _copies(rows, distinct, len(rows)) / len(rows), len(rows))

    def play(self, rows: np.ndarray, before: int) -> None:
        """A larger batch than the reference may meet more of its own copies."""
        allowed = max(_MARGIN * (self.share + 3 / self.size), _LEAST_SHARE)
        allowed = min(allowed * max(len(rows) / self.size, 1), 1)
        copies = _copies(rows, self.distinct, max(len(rows), self.size))
        stake = np.log((unspent(self.batches) - unspent(self.batches + 1)) / len(_ODDS))
        if self.wealth.max() < stake:
            self.since = self.since if self.peak > 0 else before
        payoff = copies * np.log(_ODDS) - len(rows) * np.log1p(allowed * (_ODDS - 1))
        self.wealth = np.logaddexp(self.wealth, stake) + payoff
        self.batches += 1
        if (total := float(np.logaddexp.reduce(self.wealth))) > self.peak:
            self.peak, self.seen = total, copies / len(rows)


def _copies(rows: np.ndarray, distinct: np.ndarray, among: int) -> int:
    repeats = rows[first_alike(row_hashes(rows)) != np.arange(len(rows))]
    if not len(repeats):
        return 0
    return int(np.count_nonzero(among * chance_of_equal(repeats, distinct) < _CHANCE_PARTNERS))
