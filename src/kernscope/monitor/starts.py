"""A few rows at which a change may have started, each with its own share of the level."""

from dataclasses import dataclass, field

import numpy as np

from kernscope.monitor.betting import unspent

_MOST_STARTS, _ROWS_TO_A_START, _ROWS_TO_A_LOOK = 10, 64, 16
"""These bound the memory, and the time for a row."""
_EARLY_ROWS = 2000
"""The unit in which the level is spread over the starts."""


@dataclass
class Starts:
    """Half the level is for a stream that differs from its first row. That start is always kept."""

    before: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))
    """The rows that came before each."""
    log_shares: np.ndarray = field(default_factory=lambda: np.log([0.5]))
    rows: int = 0
    unread: int = 0

    def add(self, rows: int, *sums: np.ndarray) -> list[np.ndarray]:
        """A batch is about to be added to these sums, which have an entry for each start. Returns
        them for the starts that it counts for.
        """
        last, first = int(self.before[-1]), self.rows
        self.rows, self.unread = first + rows, self.unread + rows
        if first - last < _ROWS_TO_A_START:
            return list(sums)
        kept = np.arange(len(self.before))
        if len(kept) == _MOST_STARTS:  # drop the one whose neighbours are nearest in age
            ages = np.log(first - self.before)
            kept = np.delete(kept, 1 + np.argmin(ages[:-2] - ages[2:]))
        share = (unspent(last / _EARLY_ROWS) - unspent(first / _EARLY_ROWS)) / 2
        self.before = np.append(self.before[kept], first)
        self.log_shares = np.append(self.log_shares[kept], np.log(share))
        return [np.concatenate([own[kept], 0 * own[:1]]) for own in sums]

    def takes_a_look(self) -> bool:
        if is_due := self.unread >= _ROWS_TO_A_LOOK:
            self.unread = 0
        return is_due
