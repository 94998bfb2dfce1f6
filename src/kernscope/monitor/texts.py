"""Texts as rows of a fixed width: the words that they hold, and their length."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Self, cast
from zlib import crc32

import numpy as np
from scipy import sparse

from kernscope.inputs.objects import Objects
from kernscope.inputs.pooled import Feature, Missing
from kernscope.inputs.tables.codes import OTHER
from kernscope.kernels.counts import Counts, row_frequencies
from kernscope.kernels.text import count_terms, tokens
from kernscope.monitor.arrival import Arrival

OTHER_WORDS, LENGTH = "(other words)", "(length)"

_EMPTY = "(empty text)"
_MOST_WORDS, _GROUPS = 96, 64
"""Each costs time for every row. The other words, and all new ones, are dealt into the groups."""
_BUCKETS = 2**15
"""So many that few common words share one. A group is a whole number of them."""
_LEAST_TEXTS = 3


@dataclass(frozen=True)
class TextBatches:
    words: tuple[str, ...]
    """Those with a column of their own."""
    missing: str | None

    @classmethod
    def fit(cls, texts: np.ndarray, missing: str | None) -> Self:
        """Chooses the words that split these texts most evenly."""
        terms, counts = count_terms(texts, tokens)
        holding = row_frequencies(counts)
        balance = np.minimum(holding, len(texts) - holding)
        chosen = np.argsort(-balance, kind="stable")[:_MOST_WORDS]
        return cls(tuple(terms[chosen[balance[chosen] >= _LEAST_TEXTS]]), missing)

    @cached_property
    def features(self) -> list[Feature]:
        own = [Feature(word or _EMPTY, "term") for word in self.words]
        return [Feature(LENGTH), *own, *[Feature(OTHER_WORDS, "term", OTHER)] * _GROUPS]

    def __call__(self, name: str, batch: Any) -> Arrival:
        texts = self._checked(name, batch)
        if not len(texts):
            return Arrival(np.empty((0, len(self.features)), np.float32))
        counts = count_terms(texts, tokens)
        terms, held = counts.keys.tolist(), counts.matrix.tocoo()
        places, buckets = (np.array([*map(own, terms)]) for own in (self.place, _bucket))
        rows = np.zeros((len(texts), len(self.features)), np.float32)
        rows[held.row, places[held.col]] = 1
        rows[:, 0] = counts.matrix @ (counts.keys != "")
        marks = sparse.csr_array((held.data, (held.row, buckets[held.col])), (len(texts), _BUCKETS))
        uncoded = {OTHER_WORDS: _holding(counts, places > len(self.words))}
        return Arrival(rows, uncoded=uncoded, buckets=marks)

    def place(self, word: str) -> int:
        """Its encoded column."""
        return self._own_places.get(word) or 1 + len(self.words) + _bucket(word) % _GROUPS

    @cached_property
    def _own_places(self) -> dict[str, int]:
        return {word: 1 + slot for slot, word in enumerate(self.words)}

    def word_in(self, bucket: int, uncoded: Iterable[str]) -> str:
        """A word with a column of its own, or else the first of these, that lies in the bucket."""
        found = (word for word in chain(self.words, uncoded) if _bucket(word) == bucket)
        return next(found, OTHER_WORDS) or _EMPTY

    def _checked(self, name: str, batch: Any) -> np.ndarray:
        if isinstance(batch, Mapping) and len(batch) == 1:
            [batch] = batch.values()
        texts = Objects({name: [batch] if isinstance(batch, str) else batch}, "text")
        kept = [*map(np.flatnonzero, texts.complete())] if self.missing == "drop" else None
        return texts.finish(cast(Missing | None, self.missing), kept).parts[0]


def _bucket(term: str) -> int:
    return crc32(term.encode(errors="surrogatepass")) % _BUCKETS


def _holding(counts: Counts, chosen: np.ndarray) -> dict[str, int]:
    """How many texts hold each of the chosen terms."""
    holding = row_frequencies(counts.matrix)
    return dict(zip(counts.keys[chosen].tolist(), holding[chosen].tolist(), strict=True))
