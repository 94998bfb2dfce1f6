"""The levels and words that the encoding lumps together, counted so that a new one can be named.

Nothing here bears on a p-value.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from kernscope.monitor.arrival import Arrival, Uncoded
from kernscope.monitor.suspects import deviance

_MOST_OF_REFERENCE, _MOST_OF_STRETCH = 4096, 256
"""Of each column's items, the commonest. With the stretches, these bound the memory."""
_STRETCHES, _LEAST_ROWS = 16, 128
_CLEAR = 2 * np.log(100)
"""The deviance that an item needs, beyond what the best of so many gains by chance."""


class Stretch(NamedTuple):
    """Consecutive batches."""

    end: int
    """The stream's rows by then."""
    rows: int
    counts: Uncoded


@dataclass
class Novelty:
    reference: Stretch
    latest: list[Stretch] = field(default_factory=list)

    @classmethod
    def start(cls, reference: Arrival) -> Self:
        return cls(
            Stretch(0, len(reference.rows), _summed([reference.uncoded], _MOST_OF_REFERENCE))
        )

    def add(self, batch: Arrival, end: int) -> None:
        joined = [Stretch(end, len(batch.rows), batch.uncoded)]
        if self.latest and self.latest[-1].rows < _LEAST_ROWS:
            joined.append(self.latest.pop())
        counts = _summed([own.counts for own in joined], _MOST_OF_STRETCH)
        stretch = Stretch(end, sum(own.rows for own in joined), counts)
        self.latest = [*self.latest, stretch][-_STRETCHES:]

    def commonest(self, column: str) -> list[str]:
        parts = [own.counts for own in (self.reference, *self.latest)]
        return list(_summed(parts, _MOST_OF_REFERENCE).get(column, ()))

    def clearest(self, column: str, since: int) -> tuple[str, list[float]] | None:
        """The item whose share has changed most since that row, and its share before and after."""
        recent = [own for own in self.latest if own.end - own.rows / 2 >= since] or self.latest[-1:]
        before = self.reference.counts.get(column, {})
        after = _summed([own.counts for own in recent], _MOST_OF_REFERENCE).get(column, {})
        sizes = np.array([[self.reference.rows], [sum(own.rows for own in recent)]])
        # An item that a stretch had no room for may not have been absent.
        is_whole = len(after) < _MOST_OF_STRETCH
        if not (items := sorted({*after, *(before if is_whole else ())})) or not sizes.all():
            return None
        counts = np.array([[own.get(item, 0) for item in items] for own in (before, after)])
        evidence = deviance(counts, sizes)
        if evidence[best := int(evidence.argmax())] < _CLEAR + 2 * np.log(len(items)):
            return None
        return items[best], (counts[:, best] / sizes[:, 0]).tolist()


def _summed(parts: list[Uncoded], most: int) -> Uncoded:
    totals: dict[str, Counter[str]] = {}
    for part in parts:
        for column, counts in part.items():
            totals.setdefault(column, Counter()).update(counts)
    return {column: dict(counts.most_common(most)) for column, counts in totals.items()}
