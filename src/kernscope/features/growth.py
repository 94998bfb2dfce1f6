"""A span that takes up the functions that help to predict some targets.

A test of residuals is biased by what both regressions miss, and not by the noise that they fit.
So this is plain least squares, which shrinks nothing, and it errs towards too many functions: each
kind that helps is refined one step beyond the last that was significant.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.special import chdtrc

from kernscope.features.span import Addition, Span, Units

LEVEL = 0.03
"""Of each search for more functions. A needless one costs a row's worth of power."""
EXHAUSTED = 1e-13
"""A target with no more than this share of its variance left is a function of the covariates."""
_MOST_SHARE, _MOST_FUNCTIONS = 0.4, 600
"""What one side may add to the linear terms: a share of the rows that those leave free, and a
number that bounds the time."""
_HARMLESS = 0.08
"""A function that both sides need, and that explains s noise variances of each, biases a z-score by
s over the root of the rows. One that would bias it by less than this is not worth its time."""
_LARGE_BLOCK = 16
_MOST_LEVERAGE = 0.9


@dataclass(eq=False)
class Ladder:
    """Ever finer blocks of functions, and what the last one that was added explained."""

    blocks: Iterator[np.ndarray]
    gains: np.ndarray
    size: int
    total: int
    is_joint: bool
    """Whether they are functions of several covariates."""


class Growth:
    def __init__(self, span: Span, units: Units | None) -> None:
        self.span, self.units = span, units
        self.slack = _HARMLESS * span.rows**0.5
        self.ladders: dict[Hashable, Ladder] = {}
        self.unfinished = False
        """Whether functions that would have helped were left out for want of room."""
        self.room = min(int(_MOST_SHARE * (span.rows - span.size)), _MOST_FUNCTIONS)
        self._units_room = np.inf
        if units is not None:  # functions that could tell the units apart would fit anything
            self._units_room = _MOST_SHARE * (1 - units.leverage(span.basis)).sum() + 1
        self.aim_at(np.empty((0, span.rows)))

    def aim_at(self, targets: np.ndarray) -> None:
        """Each has unit variance."""
        self._leave(self.span.residuals(targets))
        self._tried: set[Hashable] = set()
        for ladder in self.ladders.values():
            ladder.gains = np.zeros(len(targets))

    def _leave(self, left: np.ndarray) -> None:
        squares = np.einsum("ij,ij->i", left, left) / (self.span.rows - self.span.size)
        self.left = left
        self.noise = np.where(squares > EXHAUSTED, squares, np.inf)
        """Each target's variance about the fit; infinite once there is nothing left to explain."""
        self.scaled = left / np.sqrt(self.noise)[:, None]

    def is_new(self, attempt: Hashable) -> bool:
        """Whether this was not yet tried on residuals of about this size."""
        attempt = attempt, np.round(2 * np.log2(self.noise)).tobytes()
        new = attempt not in self._tried
        self._tried.add(attempt)
        return new

    def offer(
        self, functions: np.ndarray, level: float | None, is_joint: bool = True
    ) -> tuple[np.ndarray, int] | None:
        """Add them if they are significant at the level, or with None in any case. Gives what they
        explain of each target, and how many are new.
        """
        addition = Addition(self.span, functions)
        if not len(addition) or (
            level is not None and self._chance(addition.gains(self.left), len(addition)) > level
        ):
            return None
        block = addition.basis()
        loadings = self.left @ block.T
        left = self.left - loadings @ block
        gains = (loadings * loadings).sum(axis=1)
        gains /= np.maximum(self._by_chance(block, left) / self.noise, 1)
        helps = self._chance(gains, len(block)) <= (level or LEVEL)
        of_units = 0.0 if self.units is None else float(self.units.leverage(block).sum())
        if len(block) > self.room or of_units > self._units_room:
            self.unfinished |= helps
            return None
        if level is not None and not helps:
            return None
        if is_joint:
            self.span.joint.append(slice(self.span.size, self.span.size + len(block)))
        self.span.add(block)
        self.room, self._units_room = self.room - len(block), self._units_room - of_units
        self._leave(left)
        return gains, len(block)

    def start(
        self, key: Hashable, blocks: Iterator[np.ndarray], depth: int = 1, is_joint: bool = True
    ) -> bool:
        """Take up a ladder if its first blocks help, of which up to `depth` are tried."""
        first: list[np.ndarray] = []
        for block in islice(blocks, depth):
            first.append(block)
            if added := self.offer(np.vstack(first), LEVEL, is_joint):
                self.ladders[key] = Ladder(blocks, *added, added[1], is_joint)
                return True
        return False

    def climb(self, ladder: Ladder) -> None:
        block = next(ladder.blocks, None)
        if block is None or (added := self.offer(block, None, ladder.is_joint)) is None:
            ladder.gains, ladder.blocks = 0 * ladder.gains, iter(())
        else:
            ladder.gains, ladder.size = added
            ladder.total += ladder.size

    def refine(self) -> None:
        """A step on each ladder that helps, the best first. Large steps go on for as long as they
        pay best, which may spare the others.
        """
        waiting = list(self.ladders.values())
        while waiting := [own for own in waiting if self.is_helping(own)]:
            best = max(waiting, key=lambda own: (own.gains / self.noise).max() / own.size)
            self.climb(best)
            if best.size < _LARGE_BLOCK:
                waiting.remove(best)

    def is_helping(self, ladder: Ladder) -> bool:
        return self._chance(ladder.gains, ladder.size) <= LEVEL

    def _chance(self, gains: np.ndarray, size: int) -> float:
        """Of so many functions explaining this much of some target, if they are useless."""
        return len(gains) * float(chdtrc(size, max((gains / self.noise).max() - self.slack, 0)))

    def _by_chance(self, block: np.ndarray, left: np.ndarray) -> np.ndarray:
        """What one of these functions explains of mere noise: more where the noise is large, or
        is shared by a unit's rows. Units may be few, so their residuals are taken halfway.
        """
        if self.units is not None:
            sums = (self.units.sums(block * own) for own in (left + self.left) / 2)
            return np.array([np.vdot(own, own) for own in sums]) / len(block)
        leverage = np.einsum("ij,ij->j", block, block)
        return (left * left) @ (leverage / (1 - leverage.clip(0, _MOST_LEVERAGE))) / len(block)
