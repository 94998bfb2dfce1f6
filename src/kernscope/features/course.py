"""The course of one trace: a cycle, and as few flat and sloping pieces as its noise calls for.

A course says which movement is a trend or a step, and so what is left to show the trace's memory.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.polynomial import polyfit, polyval
from scipy.ndimage import median_filter, uniform_filter1d

from kernscope.features.cycles import Cycle, cycle_of
from kernscope.features.pieces import CHARGE, EXACT, Pieces, best_pieces, misfit, staircases

_PLACES = 128
"""At which pieces may meet, before their knots are refined. The time grows as the square."""
_JUMP, _MOST_JUMPS = 5.0, 256
"""They may also meet at a move of so many typical ones."""
_DEGREES, _DETOUR = (2, 3, 5), 1.1
"""Of a smooth trend, whose ups and downs may add a tenth to its rise."""
_SPIKE, _SPIKE_WINDOW = 6.0, 5
"""A point is cut back to this many typical moves from the median of those around it."""
_NEARBY, _LEAST_NEARBY, _CALMEST, _UNEVEN = 8, 31, 0.05, 3.0
"""The noise is measured over an eighth of the trace, and credited with some of the mean's. Points
get unequal weights if it varies by more than the last factor, as it does in what grows."""
_STAIRS, _STAIR_GAIN = 4, 7.0
"""A slope must fit better than any staircase of up to so many steps, each charged about what a
step gains by chance."""
_STRONG = 100.0
"""A slope with this squared z-score would be found as two or three steps."""
_MOST_EVEN_STEPS = 26
"""More are a cycle, such as that of working hours, however sharp they are."""


class Slope(NamedTuple):
    """Neighbouring pieces that all rise, or all fall."""

    start: int
    stop: int
    evidence: float
    """As a squared z-score."""


class Bends(NamedTuple):
    """Where two pieces might meet without a step."""

    places: np.ndarray
    excess: np.ndarray
    """How much worse each fits than the pieces do, in variances."""


@dataclass(frozen=True, eq=False)
class Course:
    trace: np.ndarray
    """Standardised, with its spikes cut back and its cycle taken out."""
    weights: np.ndarray
    knots: np.ndarray
    """Where each piece starts, and then the length."""
    rates: np.ndarray
    """Each piece's slope."""
    fitted: np.ndarray
    centre: float
    unit: float
    period: float
    """Of the cycle, or 0."""
    cycle: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        trace = values.astype(np.float64)
        sizes = _move_sizes(trace)
        around = median_filter(
            trace, _SPIKE_WINDOW, mode="nearest" if _is_sorted(trace) else "mirror"
        )
        trace = np.clip(trace, around - _SPIKE * sizes, around + _SPIKE * sizes)
        trace -= (centre := float(np.median(trace)))
        trace /= (peak := abs(trace).max() or 1.0)  # so that its squares are in range
        trace /= (deviation := trace.std() or 1.0)
        weights = (sizes.mean() / sizes) ** 2 if sizes.all() else np.ones(len(trace))
        pieces = _pieces(trace, weights)
        period, cycle = 0.0, np.zeros(len(trace))
        if (found := cycle_of(trace)) and not _are_steps(trace, pieces, found):
            period, cycle, trace = found.period, found.values, trace - found.values
            pieces = _pieces(trace, weights)
        return cls(trace, weights, *pieces, centre, float(peak * deviation), period, cycle)

    @property
    def rest(self) -> np.ndarray:
        """What the pieces leave, evened out in size."""
        return (self.trace - self.fitted) * np.sqrt(self.weights)

    def slopes(self, memory: float) -> list[Slope]:
        """The stretches of strong and steady movement, which a few steps do not explain."""
        signs, found = np.sign(self.rates), []
        for first, last in pairwise(np.flatnonzero(np.diff(signs, prepend=2, append=2))):
            if not signs[first]:
                continue
            start, stop = self.knots[[first, last]].tolist()
            own, noise = slice(start, stop), self._noise(memory, start, stop)
            stairs = staircases(self.trace[own], self.weights[own], _places(stop - start), _STAIRS)
            stairs += _STAIR_GAIN * noise * np.arange(len(stairs))
            if np.sum(self.rest[own] ** 2) < stairs.min():
                gain = sum(self._tilt(*ends) for ends in pairwise(self.knots[first : last + 1]))
                found.append(Slope(start, stop, gain / noise))
        return [slope for slope in found if slope.evidence >= _STRONG]

    def explained(self, slope: Slope, knots: np.ndarray, memory: float) -> bool:
        """Whether steps at these knots fit about as well as the slope."""
        own, inside = slice(*slope[:2]), knots[(knots > slope.start) & (knots < slope.stop)]
        trace, weights = self.trace[own], self.weights[own]
        starts = np.unique([0, *inside - slope.start])
        totals, masses = np.add.reduceat(weights * trace, starts), np.add.reduceat(weights, starts)
        excess = weights @ trace**2 - np.sum(totals**2 / masses) - np.sum(self.rest[own] ** 2)
        return bool(excess < CHARGE * self._noise(memory, *slope[:2]))

    def steps(self, memory: float) -> list[int]:
        """The knots at which the pieces jump."""
        knots = self.knots[1:-1].tolist()
        return [knot for knot in knots if self.bends(knot, memory).excess.min() > CHARGE]

    def bends(self, knot: int, memory: float) -> Bends:
        piece = int(np.searchsorted(self.knots, knot))
        start, stop = self.knots[[piece - 1, piece + 1]].tolist()
        along, roots = np.arange(stop - start)[:, None], np.sqrt(self.weights[start:stop, None])
        places, trace = _places(stop - start)[1:-1], self.trace[start:stop] * roots[:, 0]
        before, after = self.rates[piece - 1 : piece + 1] != 0
        known = np.linalg.qr(along ** np.arange(1 + (before and after)) * roots)[0]
        hinges = ((along - places) * (1 if after else -1)).clip(0) * roots * (before or after)
        hinges -= known @ (known.T @ hinges)
        left = np.sum((trace - known @ (known.T @ trace)) ** 2) - np.sum(self.rest[start:stop] ** 2)
        gains = (trace @ hinges) ** 2 / (np.sum(hinges**2, axis=0) + EXACT)
        return Bends(start + places, (left - gains) / self._noise(memory, start, stop))

    def drift(self, slopes: list[Slope], memory: float) -> np.ndarray:
        """The movement that these slopes make by each point, without the steps on their way."""
        moves, sloping = np.diff(self.fitted, prepend=self.fitted[0]), np.zeros(len(self.trace))
        moves[self.steps(memory)] = 0
        for slope in slopes:
            sloping[slope.start : slope.stop + 1] = 1
        return np.cumsum(moves * sloping)

    def _noise(self, memory: float, start: int, stop: int) -> float:
        """The variance that a point adds to a long sum."""
        return max(float(np.mean(self.rest[start:stop] ** 2)), EXACT) * memory

    def _tilt(self, start: int, stop: int) -> float:
        """The sum of squares that one piece's slope explains."""
        fitted, weights = self.fitted[start:stop], self.weights[start:stop]
        return float(weights @ (fitted - np.average(fitted, weights=weights)) ** 2)


def _pieces(trace: np.ndarray, weights: np.ndarray) -> Pieces:
    """Or else one smooth curve that keeps its direction, as one sloping piece."""
    moves = abs(np.diff(trace))
    largest = np.argsort(-moves)[:_MOST_JUMPS]
    jumps = largest[moves[largest] > _JUMP * np.median(moves)] + 1
    pieces, least = best_pieces(trace, weights, np.union1d(_places(len(trace)), jumps))
    if len(pieces[1]) == 1 and np.var(trace - pieces[2]) < np.mean(moves**2):
        return pieces  # what is left is no smooth movement
    along, roots = np.linspace(-1, 1, len(trace)), np.sqrt(weights)
    for degree in _DEGREES if len(trace) >= _LEAST_NEARBY else ():
        curve = polyval(along, polyfit(along, trace, degree, w=roots))
        rise, score = curve[-1] - curve[0], misfit((trace - curve) * roots)
        score += CHARGE + _STAIR_GAIN * degree
        if score < least and abs(np.diff(curve)).sum() < _DETOUR * abs(rise):
            pieces, least = (np.array([0, len(trace)]), np.array([rise / len(trace)]), curve), score
    return pieces


def _are_steps(trace: np.ndarray, pieces: Pieces, cycle: Cycle) -> bool:
    """Steps at even intervals look like a cycle too, but fit better than a wave does."""
    _, rates, fitted = pieces
    left = np.sum((trace - fitted) ** 2) * (1 + _STAIR_GAIN * len(rates) / len(trace))
    is_regular = len(trace) / cycle.period <= len(rates) + 1 <= _MOST_EVEN_STEPS
    return bool(is_regular and not rates.any() and left < cycle.left)


def _places(count: int) -> np.ndarray:
    places = min(count, _PLACES)
    return np.arange(places + 1) * count // places


def _is_sorted(trace: np.ndarray) -> bool:
    """The ends of such a trace are no spikes."""
    return len(np.unique(np.sign(np.diff(trace)))) == 1


def _move_sizes(trace: np.ndarray) -> np.ndarray:
    """How far a point typically lies from the one before, around each."""
    moves = abs(np.diff(trace, prepend=trace[1]))
    typical = np.median(moves[moves > 0]) if moves.any() else 0.0
    window = max(len(trace) // _NEARBY, _LEAST_NEARBY)
    nearby = uniform_filter1d(median_filter(moves, _LEAST_NEARBY, mode="mirror"), window)
    nearby = np.maximum(nearby, _CALMEST * typical)
    is_uneven = nearby.max() > _UNEVEN * nearby.min() and np.mean(moves > 0) > 0.9
    return nearby if is_uneven else np.full(len(trace), typical)
