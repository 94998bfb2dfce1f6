"""The statistics that compare samples, on every labelling, against sums over rows."""

import numpy as np
import oracles
import pytest
from scipy import sparse, stats

from kernscope.engine.kernel_sums import KernelSums
from kernscope.resampling.dealing import Units, deal
from kernscope.resampling.relabelling import Relabel
from kernscope.statistics.feature_views import FeatureViews, Span
from kernscope.statistics.lopsided import as_deviance, can_stand_out
from kernscope.statistics.mmd import MmdViews, gram_sums
from kernscope.statistics.views import View


def by_bin(bins, features):
    return np.eye(bins.count)[bins.of_row].T @ features


def mmd_on_each(sums, relabellings):
    return MmdViews([View("")], sums, None).draws(relabellings).values[0]


@pytest.mark.parametrize("sizes", [(8, 8), (5, 11), (4, 7, 9)])
def test_a_sum_of_features_leaves_out_each_rows_product_with_itself(sizes, rng):
    features = stats.zscore(rng.standard_normal((sum(sizes), 3)))
    bins = deal(sizes, Units(), rng)
    relabellings = Relabel(bins).draw(20, rng)
    others = features @ features.T * (1 - np.eye(len(features)))
    expected = [
        sum(others[labels == g][:, labels == g].sum() / size for g, size in enumerate(sizes))
        for labels in relabellings.labels[:, bins.of_row]
    ]
    family = FeatureViews([Span(View(""), 0, 3)], by_bin(bins, features), None)
    np.testing.assert_allclose(family.draws(relabellings).values[0], expected, atol=1e-4)


def test_pair_sums_of_features_give_the_unbiased_mmd(rng):
    features, bins = rng.standard_normal((17, 3)), deal((6, 11), Units(), rng)
    relabellings = Relabel(bins).draw(20, rng)
    labellings = relabellings.labels[:, bins.of_row]
    expected = [oracles.mmd2(features @ features.T, labels == 0) for labels in labellings]
    sums = gram_sums([by_bin(bins, features)], bins)
    np.testing.assert_allclose(mmd_on_each(sums, relabellings), expected)


def test_subjects_of_uneven_size_take_their_rows_with_them(rng):
    subjects = np.arange(8).repeat([1, 2, 5, 3, 1, 4, 2, 2])
    features, bins = rng.standard_normal((20, 3)), deal((11, 9), Units(subjects), rng)
    relabellings = Relabel(bins).draw(99, rng)
    labellings = relabellings.labels[:, bins.of_row]
    expected = [oracles.mmd2(features @ features.T, labels == 0) for labels in labellings]
    table = by_bin(bins, features) @ by_bin(bins, features).T
    own = by_bin(bins, (features**2).sum(axis=1))
    sums = KernelSums((table - np.diag(own))[None], own[None])
    np.testing.assert_allclose(mmd_on_each(sums, relabellings), expected)


def test_a_subjects_rows_move_together_across_strata(rng):
    subjects, visits = np.arange(10).repeat(3), np.tile(np.arange(3), 10)
    bins = deal((15, 15), Units(subjects, covariate=visits), rng)
    labels = Relabel(bins).draw(999, rng).labels[:, bins.of_row].reshape(-1, 10, 3)
    assert not np.ptp(labels, axis=2).any()
    assert len(np.unique(labels, axis=0)) == len(labels) == 252


def test_what_sets_unbalanced_strata_apart_does_not_count_as_a_difference(rng):
    strata = np.repeat([0, 1, 0, 1], [9, 3, 3, 9])
    bins = deal((12, 12), Units(stratum=strata), rng)
    relabellings, noise = Relabel(bins).draw(20, rng), rng.standard_normal((24, 2))

    def biased_mmd(features):
        table = by_bin(bins, features) @ by_bin(bins, features).T
        sums = KernelSums(table[None], np.zeros((1, bins.count)))
        return MmdViews([View("")], sums, None, unbiased=False).draws(relabellings).values

    np.testing.assert_allclose(biased_mmd(noise + 50 * strata[:, None]), biased_mmd(noise))


def test_many_squares_become_the_likelihood_ratio_of_a_chi_squared_law(rng):
    sums, freedom = 3 + rng.chisquare(5, 50), 5
    squares = freedom + stats.zscore(sums) * np.sqrt(2 * freedom)
    best = stats.chi2.logpdf(squares, freedom, scale=np.maximum(squares / freedom, 1))
    expected = 2 * (best - stats.chi2.logpdf(squares, freedom))
    np.testing.assert_allclose(as_deviance(sums, freedom), expected, atol=1e-12)


@pytest.mark.parametrize(("commoner", "kept"), [(2, True), (3, False)])
def test_a_cell_is_screened_at_the_level_shared_with_the_commoner_ones(commoner, kept, rng):
    """Six rows all lie in one half with chance 1 / 64: below 0.05 / 3, and above 0.05 / 4."""
    bins = deal((30, 30), Units(), rng)
    counts = sparse.csr_array(1.0 * (np.arange(60) < np.array([6] + [20] * commoner)[:, None]))
    assert can_stand_out(counts, bins).tolist() == [kept] + [True] * commoner
