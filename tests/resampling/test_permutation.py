from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from kernscope.inference.multiplicity import holm
from kernscope.inference.verdict import judge
from kernscope.resampling.dealing import Units, deal
from kernscope.resampling.permutation import rearrange, shuffled
from kernscope.statistics.views import Draws


@given(st.lists(st.integers(2, 6000), min_size=2, max_size=6))
def test_bins_hold_every_row_and_move_only_among_equals(sizes):
    bins = deal(sizes, Units(), np.random.default_rng(0))
    np.testing.assert_array_equal(bins.sample[bins.of_row], np.repeat(range(len(sizes)), sizes))
    np.testing.assert_array_equal(np.bincount(bins.of_row), bins.sizes)
    assert not bins.uneven
    assert set(bins.sample[bins.movable]) == set(range(len(sizes)))


@given(st.integers(10, 3000), st.integers(1, 200), st.integers(2, 4))
def test_bins_of_one_stratum_hold_the_same_mix_of_strata(size, strata, samples):
    rng = np.random.default_rng(size)
    labels = rng.integers(strata, size=size * samples)
    bins = deal([size] * samples, Units(None, labels), rng)
    mixes = np.zeros((bins.count, strata), int)
    np.add.at(mixes, (bins.of_row, labels), 1)
    np.testing.assert_array_equal(mixes, mixes[np.searchsorted(bins.stratum, bins.stratum)])
    np.testing.assert_array_equal(bins.sample[bins.of_row], np.repeat(range(samples), size))


@given(st.integers(4, 900))
def test_subjects_stay_whole(subjects):
    rng = np.random.default_rng(subjects)
    units = np.repeat(rng.permutation(subjects), rng.integers(1, 5, subjects))
    first = int(np.flatnonzero(np.diff(units))[subjects // 2 - 1]) + 1
    bins = deal([first, len(units) - first], Units(units), rng)
    assert len(set(zip(units, bins.of_row, strict=True))) == subjects
    np.testing.assert_array_equal(bins.sample[bins.of_row], np.arange(len(units)) >= first)


def test_few_arrangements_are_each_listed_once(rng):
    observed, strata = np.array([1, 0, 1, 0, 2, 0, 1], np.int16), np.array([0, 0, 0, 0, 1, 1, 1])
    labels, enumerated = rearrange(observed, strata, 35, rng)
    assert enumerated
    assert len(set(map(tuple, labels))) == len(labels) == 36
    np.testing.assert_array_equal(labels[0], observed)
    assert not rearrange(observed, strata, 34, rng)[1]


def test_shuffles_are_uniform_within_strata(rng):
    labels = shuffled(np.arange(6, dtype=np.int16), np.array([0, 0, 0, 1, 2, 2]), 6000, rng)
    counts = Counter(map(tuple, labels[1:]))
    assert len(counts) == 12
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


@pytest.mark.parametrize("decimals", [0, 8])
def test_combined_pvalue_is_exact(decimals, rng):
    """Whichever labelling is called the observed one, at most a share t get p <= t."""
    values = rng.chisquare(2, (5, 60)).round(decimals)
    turns = (Draws(np.roll(values, -i, axis=1), np.full(5, 1e-12)) for i in range(60))
    verdicts = [judge(draws, [5, 1, 1, 2, 1], 0.1, False) for draws in turns]
    assert np.all(np.sort([v.pvalue for v in verdicts]) >= np.arange(1, 61) / 60 - 1e-12)
    assert all((v.statistic > v.threshold) == (v.pvalue <= 0.1) for v in verdicts)


def test_one_overwhelming_view_reaches_the_smallest_pvalue(rng):
    values = rng.standard_normal((30, 100))
    values[7, 0] = 40
    verdict = judge(Draws(values, np.zeros(30)), np.ones(30), 0.05, False)
    assert (verdict.pvalue, verdict.view_evidence.argmax()) == (0.01, 7)


def test_nan_never_becomes_a_pvalue():
    with pytest.raises(FloatingPointError):
        judge(Draws(np.array([[np.nan, 1, 2]]), np.zeros(1)), [1], 0.05, False)


def test_holm():
    np.testing.assert_allclose(holm(np.array([0.04, 0.01, 0.03])), [0.06, 0.03, 0.06])
