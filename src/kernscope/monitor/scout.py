"""Gamblers on faults in a few rows, of which there are too many to bet on each.

Now and then the stream's latest rows are searched for suspects, and an inquiry bets on those in
the rows that follow. It ranks them among the kept reference rows and one another, none of which
the search saw. Each inquiry has its own share of the level, fixed before it sees a row.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from kernscope.features.axes import Standard
from kernscope.features.relations import Relations
from kernscope.monitor.betting import RISING, Gamblers, unspent
from kernscope.monitor.claims import Claim
from kernscope.monitor.lens import region, standard
from kernscope.monitor.patterns import Encoding, Rows, Scored
from kernscope.monitor.suspects import Search, Suspects
from kernscope.monitor.watchers import WINDOWS, Finding

SCOUT_SHARE = 0.2
"""Of the ranks' level. The other views then need 0.22 more log wealth, a few rows' worth."""

_PIECE = WINDOWS[0]
"""Rows are added in pieces that never cross a multiple of this."""
_FIRST_SEARCH, _LONGEST_WAIT = 2 * _PIECE, 16 * _PIECE
"""Searches come as the stream doubles, and then at this many rows apart."""
_EARLY_SEARCHES = 4
"""The unit in which the level is spread over the searches: those while the stream doubles."""
_LIFE_TO_AN_AGE, _LONGEST_LIFE = 7, 2 * _LONGEST_WAIT
"""An inquiry lasts this many times the rows before it. By then later ones have better suspects."""
_MOST_VALUES, _LEAST_ROWS = 2**19, _FIRST_SEARCH
"""Of the latest rows, which bounds the memory and the time for a search."""
_EVIDENT_ROWS = 100
"""Added to the length of each step that is tried, so that a few last rows do not date a change."""


class Proof(NamedTuple):
    finding: Finding
    sentence: str
    claim: Claim


class Searched(NamedTuple):
    """One search, for others to learn from."""

    search: Search
    suspects: list[Suspects]
    kept: Rows
    share: float
    """Of what all the searches have."""
    first: int
    """The first row that it saw."""


@dataclass
class Inquiry:
    suspects: list[Suspects]
    standard: Standard
    gamblers: Gamblers
    log_shares: np.ndarray
    onsets: np.ndarray
    """The row, of those that the search saw, from which each suspect's values seemed to rise."""
    start: int
    """The first row that is bet on."""
    reference_shares: np.ndarray
    stream_counts: np.ndarray
    """Of the rows in which each suspect's value is not zero."""

    @classmethod
    def open(
        cls, suspects: list[Suspects], share: float, search: Search, kept: Rows, start: int
    ) -> Self:
        # The root keeps a fair share for the less likely, as the chances are rough.
        weights = np.sqrt(np.concatenate([own.chances for own in suspects]))
        before, latest, values = (
            _values(suspects, own) for own in (search.reference, search.latest, kept)
        )
        scale = standard(np.vstack([before, latest]))
        rises = np.cumsum(latest[::-1] - before.mean(axis=0), axis=0)
        onsets = (
            start
            - 1
            - np.argmax(rises / np.sqrt(np.arange(len(latest)) + _EVIDENT_ROWS)[:, None], axis=0)
        )
        gamblers = Gamblers.start(len(weights), RISING.shape[1])
        gamblers.watch(scale.project(values))
        log_shares = np.log(share * weights / weights.sum())
        held = np.mean(values != 0, axis=0)
        return cls(suspects, scale, gamblers, log_shares, onsets, start, held, 0 * held)

    def play(self, rows: Rows, chance: np.ndarray) -> None:
        values = _values(self.suspects, rows)
        self.gamblers.play(self.standard.project(values), chance, RISING)
        self.stream_counts += np.count_nonzero(values, axis=0)

    @property
    def evidence(self) -> np.ndarray:
        return self.gamblers.peak + self.log_shares

    @property
    def is_over(self) -> bool:
        return self.gamblers.rows >= min(_LIFE_TO_AN_AGE * self.start, _LONGEST_LIFE)

    def proof(self) -> Proof:
        best = int(self.evidence.argmax())
        claim = [claim for own in self.suspects for claim in own.claims][best]
        shares = self.reference_shares[best], self.stream_counts[best] / self.gamblers.rows
        scale = region(max(shares) if claim.is_counted else 1)
        finding = Finding(float(self.evidence[best]), claim.view, scale, int(self.onsets[best]))
        return Proof(finding, claim.sentence(*shares), claim)


@dataclass
class Scout:
    unranked: Scored
    """Reference rows that the lens was fitted to, with which the search compares the stream."""
    kept: Scored
    relations: Relations | None
    latest: Scored
    """A ring of the stream's last ranked rows."""
    rows: int = 0
    played: int = 0
    searches: int = 0
    next_search: int = _FIRST_SEARCH
    inquiries: list[Inquiry] = field(default_factory=list)
    proof: Proof | None = None
    """The strongest so far."""

    @classmethod
    def start(cls, encoding: Encoding, unranked: Scored, kept: Scored) -> Self:
        width = kept.rows.shape[1]
        shape = int(np.clip(_MOST_VALUES // width, _LEAST_ROWS, _LONGEST_WAIT)), width
        latest = Scored(np.zeros(shape), np.zeros(shape, np.float32))
        return cls(unranked, kept, Relations.fit(*encoding.rows(*unranked)), latest)

    def afresh(self) -> "Scout":
        return Scout(
            self.unranked, self.kept, self.relations, Scored(*map(np.zeros_like, self.latest))
        )

    def since(self, first: int) -> Scored:
        """The rows from that one on, as far as they are still held."""
        first = max(first, self.rows - len(self.latest.rows), 0)
        return self.latest.take(self._places(first, self.rows))

    def add(self, new: Scored) -> None:
        places = self._places(self.rows, self.rows + len(new.rows))
        self.latest.rows[places], self.latest.scores[places] = new
        self.rows += len(places)

    def is_due(self, is_last: bool) -> bool:
        """Rows are far cheaper to play together. So they wait for a search, for the ring to fill,
        or for the last piece of a batch that brings them up to a whole piece.
        """
        most = _PIECE if is_last else len(self.latest.rows) - _PIECE
        return self.rows - self.played >= most or self.rows == self.next_search

    def play(self, encoding: Encoding, rng: np.random.Generator) -> tuple[Rows, Searched | None]:
        """Returns the rows that were waiting, and any search that followed them."""
        rows = encoding.rows(*self.since(self.played))
        chance, self.played = rng.random(self.rows - self.played), self.rows
        for inquiry in self.inquiries:
            inquiry.play(rows, chance)
            if self.proof is None or inquiry.evidence.max() > self.proof.finding.evidence:
                self.proof = inquiry.proof()
        self.inquiries = [inquiry for inquiry in self.inquiries if not inquiry.is_over]
        return rows, self._search(encoding, rng) if self.rows == self.next_search else None

    def _search(self, encoding: Encoding, rng: np.random.Generator) -> Searched:
        latest = self.since(0)
        order = rng.permutation(len(latest.rows) + len(self.unranked.rows))
        both = Scored(*map(np.vstack, zip(latest, self.unranked, strict=True))).take(order)
        sides = [encoding.rows(*own) for own in (self.unranked, latest, both)]
        search = Search(sides[0], sides[1], sides[2], order < len(latest.rows))
        before, after = unspent((self.searches + np.arange(2)) / _EARLY_SEARCHES)
        share, kept = before - after, encoding.rows(*self.kept)
        if suspects := search.suspects(self.relations):
            opened = Inquiry.open(suspects, SCOUT_SHARE * share, search, kept, self.rows)
            self.inquiries.append(opened)
        self.searches += 1
        self.next_search += min(self.rows, _LONGEST_WAIT)
        return Searched(search, suspects, kept, share, self.rows - len(latest.rows))

    def _places(self, first: int, stop: int) -> np.ndarray:
        return np.arange(first, stop) % len(self.latest.rows)


def _values(suspects: list[Suspects], rows: Rows) -> np.ndarray:
    return np.hstack([own.values(rows) for own in suspects])
