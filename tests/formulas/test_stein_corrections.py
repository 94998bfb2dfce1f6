"""The Stein test's skewness correction and its view of spread, against their definitions."""

from itertools import permutations

import numpy as np
import pytest

from kernscope.engine.bins import Bins
from kernscope.resampling.signs import FlipSigns
from kernscope.statistics.stein import SteinViews, _spread_table
from kernscope.statistics.views import View


def single_rows(count):
    zeros = np.zeros(count, np.int16)
    return Bins(np.arange(count, dtype=np.int16), zeros, zeros, np.ones(count))


def flipped(terms, rng):
    """For the kernel term(a) x term(b): the test's draws, and the plain means over pairs."""
    bins, table = single_rows(len(terms)), np.outer(terms, terms) - np.diag(terms**2)
    flips = FlipSigns(bins, bins.of_row).draw(999, rng)
    plain = np.array([signs @ table @ signs for signs in flips.values])
    draws = SteinViews([View("")], table[None], bins.sizes).draws(flips)
    return draws.values[0], plain / (len(terms) * (len(terms) - 1))


@pytest.mark.parametrize("rare", [-4.0, -0.2], ids=["near the threshold", "far beyond it"])
def test_terms_skewed_against_their_sum_widen_the_null_by_halls_transformation(rare, rng):
    terms = np.append(np.linspace(0.7, 1.3, 19), rare)
    values, plain = flipped(terms, rng)
    shares = terms * (terms.sum() - terms)
    shares -= shares.mean()
    skewness = np.sum(shares**3) / np.sum(shares**2) ** 1.5
    products = np.array([a * b for a, b in permutations(terms, 2)])
    t = min(np.sqrt(1 + products.sum() / np.linalg.norm(products)), 3)
    corrected = t + skewness * t**2 / 3 + skewness**2 * t**3 / 27
    assert corrected < 0.7 * t
    assert values[0] == pytest.approx(plain[0])
    np.testing.assert_allclose(values[1:], plain[1:] * (t / corrected) ** 2)


def test_terms_skewed_towards_their_sum_leave_the_null_as_it_is(rng):
    np.testing.assert_allclose(*flipped(np.append(np.linspace(0.7, 1.3, 19), 4.0), rng))


def test_the_spread_view_is_steins_operator_on_a_field_centred_on_the_other_rows(rng):
    points, scores = rng.standard_normal((2, 10, 3))
    width, steps = 1.7, 1e-5 * np.eye(3)

    def operator(row):
        centre = np.median(points[1 - row % 2 :: 2], axis=0)

        def field(at):
            return (at - centre) / np.sqrt(1 + np.sum((at - centre) ** 2) / width**2)

        slopes = [(field(points[row] + h) - field(points[row] - h)) / 2e-5 for h in steps]
        return scores[row] @ field(points[row]) + np.trace(slopes)

    terms = np.array([operator(row) for row in range(10)])
    table = _spread_table(points, scores, single_rows(10), width)
    np.testing.assert_allclose(table, np.outer(terms, terms) - np.diag(terms**2), atol=1e-7)
