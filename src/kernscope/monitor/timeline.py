"""From a place among the ranked rows to a row of the stream.

A batch is ranked in a random order, so the bets date a change only to its batch. In a large one
the row is sought in the order given.
"""

from dataclasses import dataclass, field

import numpy as np

LARGE_BATCH = 200
STRETCHES = 64
_KEPT_BATCHES = 32
_EARLY_ROWS = 100
"""Stakes that entered this long before a change have not yet been outgrown by later ones."""
_EVIDENT = 4.0
"""In standard errors."""


@dataclass
class Timeline:
    batches: np.ndarray = field(default_factory=lambda: np.zeros((_KEPT_BATCHES, 3)))
    """For the last large batches: the rows ranked before, the rows ranked, and the share of the
    batch that was still like the reference (NaN if that cannot be told, and 1 if all was)."""

    def add(self, first: int, sums: np.ndarray, counts: np.ndarray, fitted: int) -> None:
        """A batch, as the sums of each view's standard values over stretches of its rows."""
        record = first, counts.sum(), _onset(sums, counts, fitted)
        self.batches = np.vstack([self.batches[1:], record])

    def place(self, ranked: float) -> float | None:
        """How many ranked rows came before a change that the bets put after `ranked`."""
        for first, count, onset in self.batches.tolist():
            if first - _EARLY_ROWS <= ranked < first + count and count and onset != 1:
                return None if np.isnan(onset) else first + onset * count
        return ranked


def _onset(sums: np.ndarray, counts: np.ndarray, fitted: int) -> float:
    """The start of the tail that departs most, if what comes before it is unchanged."""
    after, rows = np.cumsum(sums[::-1], axis=0)[::-1], np.cumsum(counts[::-1])[::-1].clip(1)
    gains = after**2 / rows[:, None]
    start, view = np.unravel_index(gains.argmax(), gains.shape)

    def departs(totals: np.ndarray, count: np.ndarray) -> bool:
        return bool(np.any(abs(totals) > _EVIDENT * np.sqrt(count + count**2 / fitted)))

    if not departs(after[start, view], rows[start]):
        return 1.0
    if departs(np.cumsum(sums[:start, view]), np.cumsum(counts[:start])):
        return np.nan
    return float(1 - rows[start] / rows[0])
