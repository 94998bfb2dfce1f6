"""Watching the share of texts that hold each word, however rare or new it is.

Words are hashed into buckets. For each, a forecast that allows its share to change at some start is
set against the best constant share in hindsight. If the share is constant, that ratio is at most a
martingale, so Ville's inequality holds for it exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaln, xlogy

from kernscope._runtime.arrays import Sparse
from kernscope.kernels.counts import row_frequencies
from kernscope.monitor.starts import Starts

WORDS_SHARE = 0.3
"""Of the level of a monitor of texts."""

_PRIOR = 0.2, 1.0
"""A beta distribution for a share, which expects most words to be rare. Any keeps the level."""
_LEAST_TEXTS = 4
"""A rarer word is not worth the time."""
_MOST_FOUND = 20


class WordChange(NamedTuple):
    evidence: float
    word: str
    reference: float
    stream: float
    """The shares of texts that hold it."""
    since: int


@dataclass
class Vocabulary:
    reference: np.ndarray
    """The texts that hold a word of each bucket."""
    size: int
    stream: np.ndarray
    """The same, since each start."""
    starts: Starts = field(default_factory=Starts)
    found: dict[int, WordChange] = field(default_factory=dict)
    """By bucket, at its greatest evidence; the clearest first."""

    @classmethod
    def start(cls, reference: np.ndarray, size: int) -> Self:
        return cls(reference, size, np.zeros((1, len(reference)), np.int64))

    def add(self, texts: Sparse, name: Callable[[int], str]) -> None:
        """`texts` marks each one's buckets, and `name` gives a bucket's commonest word."""
        [self.stream] = self.starts.add(texts.shape[0], self.stream)
        self.stream += row_frequencies(texts)
        if self.starts.takes_a_look():
            self._look(name)

    def _look(self, name: Callable[[int], str]) -> None:
        starts, totals = self.starts, self.reference + self.stream[0]
        buckets, size = np.flatnonzero(totals >= _LEAST_TEXTS), self.size + starts.rows
        held, late, rows = totals[buckets], self.stream[:, buckets], starts.rows - starts.before
        forecast = _forecast(held - late, size - rows[:, None]) + _forecast(late, rows[:, None])
        hindsight = xlogy(held, held / size) + xlogy(size - held, 1 - held / size)
        evidence = forecast - hindsight + starts.log_shares[:, None]
        evidence += np.log(WORDS_SHARE / len(totals))
        best, peaks = evidence.argmax(axis=0), evidence.max(axis=0)
        for place in np.argsort(-peaks, kind="stable")[:_MOST_FOUND].tolist():
            bucket, start = int(buckets[place]), best[place]
            known = self.found.get(bucket)
            if peaks[place] > (known.evidence if known else 0):
                self.found[bucket] = WordChange(
                    float(peaks[place]),
                    known.word if known else name(bucket),
                    float(self.reference[bucket] / self.size),
                    float(late[start, place] / rows[start]),
                    int(starts.before[start]),
                )
        ranked = sorted(self.found.items(), key=lambda item: -item[1].evidence)
        self.found = dict(ranked[:_MOST_FOUND])


def _forecast(held: np.ndarray, texts: np.ndarray) -> np.ndarray:
    """The log of the chance of these texts, in their order, under the prior."""
    return betaln(_PRIOR[0] + held, _PRIOR[1] + texts - held) - betaln(*_PRIOR)
