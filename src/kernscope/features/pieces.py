"""Fitting a trace with flat and sloping pieces, by weighted least squares."""

import numpy as np

from kernscope._runtime.jit import jit

CHARGE = 15.0
"""For a knot or a slope, in variances: the best of all steps seldom gains this by chance."""
EXACT = 1e-10
"""Of a trace's variance. A smaller misfit is rounding."""
_LEAST_FLAT, _LEAST_SLOPING = 3, 8
_LAGS = 3
"""Of the autoregression that a fit competes with; enough for memory under some plain noise."""
_FEW_PIECES, _MEMORIES_TO_A_PIECE = 3, 8
"""Many pieces fitted to a random walk last about six times the memory that they leave. More than a
few must last longer than that."""
_BRIEF, _BRIEF_CHARGE = 20, 25.0
"""Shorter pieces leave no memory whatever they are fitted to, and so are charged more."""
_NEVER = -1e300

Pieces = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Where each starts, and then the length; each one's slope; and the fit."""


@jit
def _gains(trace: np.ndarray, weights: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(flat or sloping, stop, start): the sum of squares that a piece between two places takes."""
    count, sums = len(places), np.zeros((5, len(trace) + 1))
    for i in range(len(trace)):
        weight, at = weights[i], i - len(trace) / 2
        terms = weight, weight * at, weight * at * at, weight * trace[i], weight * at * trace[i]
        for k in range(5):
            sums[k, i + 1] = sums[k, i] + terms[k]
    masses, firsts, seconds = sums[0][places], sums[1][places], sums[2][places]
    totals, moments, gains = sums[3][places], sums[4][places], np.empty((2, count, count))
    for j in range(count):
        for i in range(j):
            per_mass, first = 1 / (masses[j] - masses[i]), firsts[j] - firsts[i]
            total, length = totals[j] - totals[i], places[j] - places[i]
            tilt = moments[j] - moments[i] - total * first * per_mass
            level = total * total * per_mass
            slope = tilt * tilt / (seconds[j] - seconds[i] - first * first * per_mass)
            gains[0, j, i] = level if length >= min(_LEAST_FLAT, len(trace)) else _NEVER
            gains[1, j, i] = level + slope if length >= _LEAST_SLOPING else _NEVER
    return gains


@jit
def staircases(trace: np.ndarray, weights: np.ndarray, places: np.ndarray, most: int) -> np.ndarray:
    """The least sum of squares that is left by no step, by one, and so on up to `most`."""
    flat, left = _gains(trace, weights, places)[0], np.empty(most + 1)
    best = np.full(len(places), _NEVER)
    best[0] = 0
    for steps in range(most + 1):
        for j in range(len(places) - 1, 0, -1):
            for i in range(j):
                best[j] = max(best[j], best[i] + flat[j, i])
        left[steps] = np.sum(weights * trace * trace) - best[-1]
    return left


@jit
def _partition(
    gains: np.ndarray, places: np.ndarray, charge: float
) -> tuple[np.ndarray, np.ndarray]:
    """The knots, and which pieces slope, if each knot and slope costs `charge`."""
    count = len(places)
    best, last = np.zeros(count), np.zeros(count, np.int64)
    for j in range(1, count):
        best[j] = -np.inf
        for i in range(j):
            value = best[i] + max(gains[0, j, i], gains[1, j, i] - charge) - charge
            if value > best[j]:
                best[j], last[j] = value, i
    knots, slopes = np.full(count, places[-1]), np.zeros(count, np.bool_)
    j = first = count - 1
    while j:
        i, first = last[j], first - 1
        knots[first], slopes[first], j = places[i], gains[1, j, i] - charge > gains[0, j, i], i
    return knots[first:], slopes[first:-1]


@jit
def _fitted(
    trace: np.ndarray, weights: np.ndarray, knots: np.ndarray, slopes: np.ndarray
) -> Pieces:
    rates, fitted = np.zeros(len(slopes)), np.empty(len(trace))
    for piece in range(len(slopes)):
        start, stop = knots[piece], knots[piece + 1]
        mass = total = first = second = moment = 0.0
        for i in range(start, stop):
            mass, total = mass + weights[i], total + weights[i] * trace[i]
            first += weights[i] * i
        for i in range(start, stop):
            second += weights[i] * (i - first / mass) ** 2
            moment += weights[i] * (i - first / mass) * trace[i]
        rates[piece] = moment / second if slopes[piece] else 0.0
        for i in range(start, stop):
            fitted[i] = total / mass + rates[piece] * (i - first / mass)
    return knots, rates, fitted


@jit
def _nudged(trace: np.ndarray, weights: np.ndarray, pieces: Pieces) -> np.ndarray:
    """Each knot moved to where the lines on its two sides fit best, among all places. The more
    memory the errors have, the more the jump at the knot itself counts.
    """
    knots, rates, fitted = pieces
    moved, rest = knots.copy(), (trace - fitted) * np.sqrt(weights)
    link = max(np.sum(rest[1:] * rest[:-1]) / (np.sum(rest * rest) + EXACT), 0.0)
    for piece in range(1, len(rates)):
        knot, total, least = knots[piece], 0.0, np.inf
        for i in range((knots[piece - 1] + knot) // 2 + 1, (knot + knots[piece + 1]) // 2):
            before = trace[i - 1] - fitted[knot - 1] - rates[piece - 1] * (i - knot)
            after = trace[i - 1] - fitted[knot] - rates[piece] * (i - 1 - knot)
            total += weights[i - 1] * (before * before - after * after)
            jump = before - after + rates[piece]
            spike = weights[i] * jump * (jump - 2 * (trace[i] - trace[i - 1]))
            if (1 - link) ** 2 * total + link * spike < least:
                least, moved[piece] = (1 - link) ** 2 * total + link * spike, i
    return moved


@jit
def misfit(rest: np.ndarray) -> float:
    """Minus twice the log-likelihood of an autoregression, by Burg's recursion."""
    count, ahead, behind = len(rest), rest.copy(), rest.copy()
    variance = np.mean(rest * rest) + EXACT
    for lag in range(1, min(_LAGS, count // _LEAST_SLOPING) + 1):
        products, squares = 0.0, count * EXACT
        for i in range(lag, count):
            products += ahead[i] * behind[i - lag]
            squares += ahead[i] ** 2 + behind[i - lag] ** 2
        link = 2 * products / squares
        for i in range(lag, count):
            new, old = ahead[i], behind[i - lag]
            ahead[i], behind[i - lag] = new - link * old, old - link * new
        variance *= 1 - link * link
    return count * np.log(variance)


@jit
def _charge(rest: np.ndarray, pieces: int) -> float:
    """For each term. The memory is judged by signs, or the noisiest stretch would speak for all."""
    if pieces <= _FEW_PIECES or np.mean(rest * rest) < EXACT:
        return CHARGE
    likeness = np.sin(np.pi / 2 * np.mean(np.sign(rest[1:] * rest[:-1])))
    if len(rest) * (1 - likeness) < _MEMORIES_TO_A_PIECE * pieces * (1 + likeness):
        return np.inf
    return CHARGE if len(rest) >= _BRIEF * pieces else _BRIEF_CHARGE


@jit
def best_pieces(trace: np.ndarray, weights: np.ndarray, places: np.ndarray) -> tuple[Pieces, float]:
    """Of the fits at ever higher charges, the best with autoregressive errors, and its charged
    misfit. A series that only wanders gets no pieces, as its own past predicts it as well.
    """
    gains, roots = _gains(trace, weights, places), np.sqrt(weights)
    charge = CHARGE * (np.mean(weights[1:] * (trace[1:] - trace[:-1]) ** 2) / 3 + EXACT)
    least, best = np.inf, _fitted(trace, weights, places[:: len(places) - 1], np.zeros(1, np.bool_))
    while True:
        knots, slopes = _partition(gains, places, charge)
        knots = _nudged(trace, weights, _fitted(trace, weights, knots, slopes))
        pieces, terms = _fitted(trace, weights, knots, slopes), len(slopes) - 1 + slopes.sum()
        rest = (trace - pieces[2]) * roots
        score = misfit(rest) + _charge(rest, len(slopes)) * terms
        if score < least:
            least, best = score, pieces
        if not terms:
            return best, least
        charge *= 2
