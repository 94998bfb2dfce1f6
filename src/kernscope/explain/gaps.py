"""The Wasserstein-1 distance and the total variation between two samples, with their errors.

Each is a sum of absolute differences in means: of ramps between knots, or of levels' indicators.
Errors come from leaving out one independent set of rows at a time.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from kernscope._runtime.jit import jit
from kernscope.engine.bins import Bins
from kernscope.inference.bounds import Gap

Pair = tuple[int, int]

_KNOTS = np.concatenate([[0], special.ndtr(np.linspace(-3, 3, 47)), [1]])
"""As shares of the pooled rows. They are dense in the tails, where values lie far apart."""
_MOST_LEVELS = 2048
"""More share their places, which can only lower the lower limit."""
_SURE, _BEYOND_CHANCE = 1.25, 2.5
"""A difference counts in full from the first z-score on. Below the second its sign is in doubt, and
that doubles its variance."""
_FOR_SKEW = 1.5
"""A sample that lacks its rare far values understates its deviation, and that one's error. This is
twice what Hall's expansion adds for skewness, since the skewness is understated too."""
_UNSEEN = 2.0
"""Rows that each sample might have held of a kind that neither shows, as Agresti and Coull add."""


class Rows:
    """Some of the rows of weighed bins. Each method takes a value for each of them."""

    def __init__(self, bins: Bins, numbers: np.ndarray) -> None:
        self._bins, self._members = bins, bins.of_row[numbers]
        self._weights = np.ones(len(numbers)) if bins.weights is None else bins.weights[numbers]
        self._masses = np.bincount(self._members, self._weights, bins.count)
        self._places = np.full((bins.samples, bins.lots[1][-1] + 1), -1)
        self._places[bins.sample, bins.lots[1]] = np.arange(bins.count)

    def total_variation(self, codes: np.ndarray, pairs: Sequence[Pair]) -> list[Gap]:
        """`codes` number the levels from 0."""
        bins, count = self._bins, int(codes.max()) + 1
        width, samples = min(count, _MOST_LEVELS), bins.sample[self._members].astype(np.intp)
        places = self._members.astype(np.intp) * width + codes % width
        sums = np.bincount(places, self._weights, bins.count * width).reshape(-1, width)
        held = np.bincount(samples * count + codes, self._weights, bins.samples * count)
        held = held.reshape(-1, count)
        shares = held / held.sum(axis=1, keepdims=True).clip(1e-300)
        return [
            replace(
                self._gap(sums / 2, self._masses, (a, b), abs(shares[b] - shares[a]).sum() / 2),
                most=1.0,
            )
            for a, b in pairs
        ]

    def wasserstein(self, values: np.ndarray, pairs: Sequence[Pair]) -> list[Gap]:
        """In standard deviations of each pair's first sample; or if that is constant, the share of
        the second that has another value. NaN is no value.
        """
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        if not len(order):
            return [Gap(0.0, variance=1e-300) for _ in pairs]
        ordered, members, weights = values[order], self._members[order], self._weights[order]
        ordered = ordered / 2 - ordered[len(order) // 2] / 2
        ordered /= max(-ordered[0], ordered[-1]) or 1.0  # keeps the squares in range
        knots = np.unique(ordered[np.rint(_KNOTS * (len(order) - 1)).astype(np.intp)])
        ramps, masses = _ramp_sums(ordered, members, weights, knots, self._bins.count)
        samples, gaps = self._bins.sample[members], []
        for pair in pairs:
            area, moments = _area(ordered, samples, members, weights, *pair, self._bins.count)
            if math.isnan(area):  # the blanks say it all
                gaps.append(Gap(0.0, variance=1e-300))
            elif moments[:, 1].any():
                gaps.append(self._gap(ramps, masses, pair, area, moments))
            else:
                constant = values[order[np.argmax(samples == pair[0])]]
                gaps += self.total_variation((abs(values - constant) > 0).astype(np.intp), [pair])
        return gaps

    def _gap(
        self,
        sums: np.ndarray,
        masses: np.ndarray,
        pair: Pair,
        estimate: float,
        moments: np.ndarray | None = None,
    ) -> Gap:
        bins, places = self._bins, self._places[list(pair)]
        assert bins.squares is not None
        own = np.append(masses, 0)[places]
        totals = own.sum(axis=1)
        if not totals.all():
            return Gap()
        shares, unit, left_out = own / totals[:, None], 1.0, np.zeros(own.shape[1])
        if moments is not None:
            moments = np.vstack([moments, [0, 0]])[places[0]]
            unit = math.sqrt(moments[:, 1].sum() / totals[0])
        if (sets := min((shares**2).sum(axis=1) ** 2 / (shares**4).sum(axis=1))) < 1.5:
            return Gap(float(estimate / unit))
        if moments is not None:
            left_out = _on_the_unit(moments / [unit, unit**2], own[0])
        held_out, by_sample, soft = _left_out(sums, places, shares, totals)
        errors = (by_sample[1] - by_sample[0]) / unit
        # Each sample's effective size. A small one may lack by chance what varies most in the
        # other, so its variance is at least the pooled one.
        whole = np.bincount(bins.sample, bins.sizes)[list(pair)]
        sizes = totals * whole / np.bincount(bins.sample, bins.squares)[list(pair)]
        spreads = (by_sample**2).sum(axis=1) * sizes / unit**2
        lacking = ((spreads @ sizes / sizes.sum() - spreads).clip(0) / sizes).sum()
        plain = float(errors @ errors)
        # Where a few sets make up the variance, it is as uncertain as if there were no others.
        heavy = 3 * plain**2 / float((errors**4).sum()) if plain > 1e-70 else math.inf
        return Gap(
            estimate=float(estimate / unit),
            held_out=held_out / unit,
            variance=float(max(plain, soft / unit**2) + lacking + _UNSEEN * (sizes**-2).sum()),
            shared=max(-float(errors @ left_out), 0.0),
            of_unit=float(left_out @ left_out),
            freedom=float(max(min(sets - 1, heavy), 1)),
        )


def _on_the_unit(moments: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """How far each set moves the deviation, from its sums of z-scores and of their squares."""
    (first, second), rest = moments.T, masses.sum() - masses
    moves = 1 - np.sqrt(((second.sum() - second) / rest - (first / rest) ** 2).clip(0))
    skewness = (moves**3).sum() / (moves @ moves + 1e-30) ** 1.5
    return moves * (1 + _FOR_SKEW * max(skewness, 0))


@jit
def _ramp_sums(
    ordered: np.ndarray, members: np.ndarray, weights: np.ndarray, knots: np.ndarray, bins: int
) -> tuple[np.ndarray, np.ndarray]:
    """By bin, the sums of how far the values reach into each span between knots; and the masses."""
    spans = max(len(knots) - 1, 1)
    sums, within, span = np.zeros((bins, spans)), np.zeros((bins, spans)), 0
    for i in range(len(ordered)):
        while span + 1 < spans and ordered[i] > knots[span + 1]:
            span += 1
        sums[members[i], span] += weights[i] * (ordered[i] - knots[span])
        within[members[i], span] += weights[i]
    masses = np.zeros(bins)
    for own in range(bins):
        masses[own] = within[own, spans - 1]
        for span in range(spans - 2, -1, -1):
            sums[own, span] += masses[own] * (knots[span + 1] - knots[span])
            masses[own] += within[own, span]
    return sums, masses


@jit
def _area(
    ordered: np.ndarray,
    samples: np.ndarray,
    members: np.ndarray,
    weights: np.ndarray,
    first: int,
    second: int,
    bins: int,
) -> tuple[float, np.ndarray]:
    """The area between two samples' distribution functions, or NaN if one has no values; and by
    bin, the first's sums of deviations and of their squares.
    """
    x, y, total, origin = 0.0, 0.0, 0.0, 0.0
    for i in range(len(ordered)):
        if samples[i] == first:
            origin = origin if x else ordered[i]  # so that a constant has no deviations at all
            x += weights[i]
            total += weights[i] * (ordered[i] - origin)
        elif samples[i] == second:
            y += weights[i]
    area, gap, moments = 0.0, 0.0, np.zeros((bins, 2))
    if not (x and y):
        return np.nan, moments
    mean = origin + total / x
    for i in range(len(ordered)):
        area += abs(gap) * (ordered[i] - ordered[max(i - 1, 0)])
        if samples[i] == first:
            gap += weights[i] / x
            moments[members[i], 0] += weights[i] * (ordered[i] - mean)
            moments[members[i], 1] += weights[i] * (ordered[i] - mean) ** 2
        elif samples[i] == second:
            gap -= weights[i] / y
    return area, moments


@jit
def _left_out(
    sums: np.ndarray, places: np.ndarray, shares: np.ndarray, totals: np.ndarray
) -> tuple[float, np.ndarray, float]:
    """The held-out estimate; how far each set moves each sample's part in the plain one; and the
    variance of the held-out one. `places` has each sample's bin in each set, or -1.
    """
    sets, width = places.shape[1], sums.shape[1]
    means, moves = np.zeros((2, width)), np.zeros((2, sets, width))
    for g in range(2):
        for s in range(sets):
            for k in range(width if places[g, s] >= 0 else 0):
                moves[g, s, k] = sums[places[g, s], k] / totals[g]
                means[g, k] += moves[g, s, k]
    gaps, later = means[1] - means[0], totals[1] / (totals[0] + totals[1])
    terms, squares = np.zeros((sets, width)), np.zeros(width)
    for s in range(sets):
        for k in range(width):
            pooled = means[0, k] + later * gaps[k]
            terms[s, k] = moves[1, s, k] - moves[0, s, k] - (shares[1, s] - shares[0, s]) * pooled
            squares[k] += terms[s, k] ** 2
            for g in range(2):
                moves[g, s, k] = (moves[g, s, k] - shares[g, s] * means[g, k]) / (1 - shares[g, s])
    signs = np.where(np.abs(gaps) > 1e-14, np.sign(gaps), (-1.0) ** np.arange(width))
    held_out, variance, by_sample = 0.0, 0.0, np.zeros((2, sets))
    for s in range(sets):
        error, doubtful = 0.0, 0.0
        for k in range(width):
            gap, move = gaps[k], moves[1, s, k] - moves[0, s, k]
            others = np.sqrt(max(squares[k] - terms[s, k] ** 2, 0.0))
            sign = (gap - move) / max(abs(gap - move), _SURE * others, 1e-14)
            held_out += sign * terms[s, k]
            error += sign * move
            doubtful += sign * move * (gap * gap < _BEYOND_CHANCE**2 * squares[k])
            for g in range(2):
                by_sample[g, s] += signs[k] * moves[g, s, k]
        variance += error * error + doubtful * doubtful
    return held_out, by_sample, variance
