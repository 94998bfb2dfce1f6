"""From statistics to p-values, against counting by hand and laws that are known exactly."""

import numpy as np
import pytest
from scipy import stats

from kernscope.inference.analytic import Limit, normal_verdict
from kernscope.inference.multiplicity import handicap_of
from kernscope.inference.verdict import judge
from kernscope.statistics.spectrum import GramSpectrum
from kernscope.statistics.views import Draws

WEIGHTS = np.array([6.0, 3.0, 1.0])


@pytest.fixture
def values(rng):
    """Three views of 100 labellings, whose largest values tie too widely to have a tail."""
    values = np.minimum(rng.chisquare(2, (3, 100)), 3).round(1)
    values[:, 0] = 2.5, 3.0, 1.0
    return values


def weighted_inverse_pvalues(values):
    pvalues = np.array([[np.mean(view >= value) for value in view] for view in values])
    return WEIGHTS[:, None] / WEIGHTS.sum() / pvalues


def test_values_within_rounding_of_the_observed_one_count_against_it():
    draws = Draws(np.array([[1, 1 - 1e-13, 1 - 1e-11, 2, 0]]), np.array([1e-12]))
    assert judge(draws, [1], 0.05, False).pvalue == 3 / 5


@pytest.mark.parametrize("rounding", [0, 1e-13])
def test_views_combine_by_the_weighted_harmonic_mean_of_their_pvalues(rounding, values, rng):
    expected = np.log(weighted_inverse_pvalues(values).sum(axis=0))
    draws = Draws(values + rounding * rng.random(values.shape), np.full(3, 1e-12))
    verdict = judge(draws, WEIGHTS, 0.05, False)
    np.testing.assert_allclose([verdict.statistic, *verdict.null_distribution], expected)
    assert verdict.pvalue == np.mean(expected >= expected[0])


def test_a_views_pvalue_is_judged_against_the_best_view_of_each_labelling(values):
    evidence = weighted_inverse_pvalues(values)
    verdict = judge(Draws(values, np.zeros(3)), WEIGHTS, 0.05, False)
    expected = [np.mean(evidence.max(axis=0) >= own) for own in evidence[:, 0]]
    np.testing.assert_allclose(verdict.view_pvalues, np.maximum(expected, verdict.pvalue))


def fitted_pvalue(observed, others):
    """Of one view, beside a constant one of no weight."""
    values = np.array([[observed, *others], np.zeros(len(others) + 1)])
    return 1 / judge(Draws(values, np.zeros(2)), [1, 0], 0.05, False).view_evidence[0]


@pytest.mark.parametrize("pvalue", [1e-2, 1e-3, 1e-6])
def test_an_exponential_tail_gives_its_own_pvalue_even_beyond_the_resamples(pvalue):
    others = stats.expon.ppf((np.arange(1999) + 0.5) / 1999)
    assert np.log(fitted_pvalue(-np.log(pvalue), others)) == pytest.approx(np.log(pvalue), rel=0.03)


@pytest.mark.parametrize("law", [stats.uniform, stats.cauchy, stats.poisson(0.2)])
def test_another_tail_stays_within_twice_its_rank(law):
    others = law.ppf((np.arange(1999) + 0.5) / 1999)
    rank = (1 + np.sum(others >= others[-10])) / 2000
    assert rank / 2 <= fitted_pvalue(others[-10], others) * (1 + 1e-9) <= 2.001 * rank


def test_spare_labellings_are_not_ranked_and_a_spent_one_counts_against():
    draws = Draws(np.array([[3.0, 1, 4, 2, 0, 9, 9, 9]]), np.zeros(1))
    verdict = judge(draws, [1], 0.6, False, ranked=5, spent=1)
    assert verdict.pvalue == 3 / 5
    assert verdict.null_distribution.tolist() == [1, 4, 2, 0]
    assert verdict.threshold == 2


def test_a_smaller_share_of_the_level_needs_a_larger_squared_score():
    """For two degrees of freedom, dividing the level by 5 raises the bar by exactly 2 log 5."""
    largest = stats.chi2(2).ppf(np.arange(1000) / 1000)
    assert handicap_of(largest) == pytest.approx(stats.chi2(2).isf(0.1), rel=0.01)
    assert handicap_of(largest, 1 / 5) == pytest.approx(stats.chi2(2).isf(0.1 / 5), rel=0.01)


@pytest.mark.parametrize(("null", "error"), [("gamma", 1e-9), ("spectrum", 0.02)])
@pytest.mark.parametrize("pvalue", [0.7, 0.05, 1e-6])
def test_equal_eigenvalues_give_a_chi_squared_law(null, error, pvalue):
    a, b = (GramSpectrum(np.full(n, v), n * v**2, n * v**3, 1.0) for n, v in ((2, 0.5), (3, 0.2)))
    law = stats.chi2(6, loc=-6 * 0.1, scale=0.1)
    verdict = Limit(null, a, b, 50, 50, None)._verdict(law.isf(pvalue) / 50, 0.05)
    assert verdict.pvalue == pytest.approx(pvalue, rel=error)
    assert verdict.threshold == pytest.approx(law.isf(0.05) / 50, rel=error)


@pytest.mark.parametrize("positive", [20, 24, 26])
def test_terms_of_one_size_give_the_sign_test(positive):
    terms = np.where(np.arange(40) < positive, 0.3, -0.3)
    verdict = normal_verdict(terms, 80, 0.05)
    assert verdict.pvalue == pytest.approx(stats.binom.sf(positive - 1, 40, 0.5), rel=0.02)
    assert (verdict.statistic > verdict.threshold) == (positive == 26)
