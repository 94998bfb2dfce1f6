"""Rows that are not independent."""

import numpy as np
import pandas as pd
import pytest
from oracles import most_false_alarms, rejection_rate
from scipy.signal import lfilter

import kernscope as ks
from kernscope import kernels as k

QUICK = {"n_resamples": 99, "kernel": k.Gaussian()}


def autoregressive(rng, coefficient, rows=500):
    noise = np.sqrt(1 - coefficient**2) * rng.standard_normal((2, rows + 100))
    return lfilter([1], [1, -coefficient], noise)[:, 100:]


def subjects(rng, sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return rng.standard_normal(len(sizes))[labels] + 0.4 * rng.standard_normal(len(labels)), labels


@pytest.mark.parametrize("kernel", [None, k.Gaussian()])
@pytest.mark.parametrize("uneven", [False, True])
def test_subjects_keep_the_level(kernel, uneven):
    def test(rng):
        (x, a), (y, b) = (
            subjects(rng, rng.integers(1, 12, 8) if uneven else [5] * 8) for _ in "xy"
        )
        return ks.two_sample(x, y, groups=(a, b + 8), kernel=kernel, n_resamples=99, rng=rng)

    assert rejection_rate(test, 150) <= most_false_alarms(150)


def test_ignoring_subjects_would_not():
    def test(rng):
        (x, _), (y, _) = (subjects(rng, [5] * 8) for _ in "xy")
        return ks.two_sample(x, y, series=False, rng=rng, **QUICK)

    assert rejection_rate(test, 100) > 0.2


def test_uneven_subjects_in_independence():
    def test(rng, link=0.0):
        sizes = rng.integers(3, 9, 25)
        (x, labels), (y, _) = subjects(rng, sizes), subjects(rng, sizes)
        return ks.independence(x, y + link * x, groups=labels, rng=rng, **QUICK)

    assert rejection_rate(test, 150) <= most_false_alarms(150)
    assert rejection_rate(lambda rng: test(rng, 1.0), 20) > 0.8


def test_too_few_subjects_are_reported(rng):
    (x, a), (y, b) = (subjects(rng, [30] * 3) for _ in "xy")
    result = ks.two_sample(x, y + 20, groups=(a, b + 3), rng=0)
    assert result.pvalue == pytest.approx(0.1)
    assert "too few" in str(result)


@pytest.mark.parametrize("rows", [60, 700])
def test_strata_remove_a_confounder(rows):
    def test(rng, shift=0.0):
        a, b = rng.binomial(3, 0.3, rows), rng.binomial(3, 0.6, rows)
        x, y = (s + 0.3 * rng.standard_normal(rows) for s in (a, b))
        return ks.two_sample(x, y + shift, strata=(a, b), rng=rng, **QUICK)

    assert rejection_rate(test, 100) <= most_false_alarms(100)
    result = test(np.random.default_rng(0), -0.4)
    assert result.reject
    assert result.columns()[0].size == pytest.approx(-0.4, abs=0.15)
    assert result.effect().estimate > 0.6


@pytest.mark.parametrize("kernel", [None, k.Gaussian()])
def test_strata_test_dependence_within_them(kernel):
    def test(rng, link=0.0):
        strata = rng.integers(6, size=90)
        x, y = rng.standard_normal((2, 90))
        y = 2 * strata + y + link * x
        return ks.independence(
            2 * strata + x, y, strata=strata, kernel=kernel, n_resamples=99, rng=rng
        )

    assert rejection_rate(test, 80) <= most_false_alarms(80)
    assert test(np.random.default_rng(0), 1.0).reject


@pytest.mark.parametrize("rows", [9, 500])
def test_pairs_reveal_a_shift_that_their_spread_hides(rows, rng):
    x = rng.standard_normal(rows)
    y = x + 0.02 + 0.005 * rng.standard_normal(rows)
    assert ks.two_sample(x, y, paired=True, rng=0).reject
    assert not ks.two_sample(x, y, rng=0).reject


@pytest.mark.parametrize("test", [ks.two_sample, ks.independence])
@pytest.mark.parametrize("coefficient", [0.5, 0.9])
def test_series_keep_the_level(test, coefficient):
    def run(rng):
        return test(*autoregressive(rng, coefficient), series=True, rng=rng, **QUICK)

    assert rejection_rate(run, 100) <= most_false_alarms(100, 0.06)


def test_a_timed_table_is_a_series_by_default(rng):
    days = pd.date_range("2024-01-01", periods=1000)
    x, y = (
        pd.DataFrame({"level": values}, index=when)
        for values, when in zip(autoregressive(rng, 0.9), (days[:500], days[500:]), strict=True)
    )
    result = ks.two_sample(x, y, rng=0)
    assert result.design == ks.independence(x, y.set_axis(x.index), rng=0).design == "series"
    assert any("series=False" in note for note in result.notes)
    x["level"], y["level"] = rng.standard_normal((2, 500))
    assert ks.two_sample(x, y, rng=0).design == "rows"


def test_labels_follow_dropped_rows(rng):
    (x, a), (y, b) = (subjects(rng, [4] * 10) for _ in "xy")
    x[6] = np.nan
    dropped = ks.two_sample(x, y, groups=(a, b + 10), missing="drop", rng=0)
    clean = ks.two_sample(np.delete(x, 6), y, groups=(np.delete(a, 6), b + 10), rng=0)
    assert dropped.pvalue == clean.pvalue


@pytest.mark.parametrize("crossed", [False, True])
@pytest.mark.parametrize("kernel", [None, k.Gaussian()])
def test_subjects_that_are_larger_in_one_sample(crossed, kernel):
    def test(rng, shift=0.0):
        a, b = np.arange(12).repeat(20), np.arange(12).repeat(2) + 12 * (not crossed)
        effects = rng.standard_normal((24, 3))
        x, y = (effects[labels] + rng.standard_normal((len(labels), 3)) for labels in (a, b))
        return ks.two_sample(x, y + shift, groups=(a, b), kernel=kernel, n_resamples=99, rng=rng)

    assert rejection_rate(test, 100) <= most_false_alarms(100)
    assert rejection_rate(lambda rng: test(rng, 1.5), 10) > 0.8


@pytest.mark.parametrize("strata", [3, 40, None])
def test_mmd_interval_is_unbiased_within_strata(strata):
    def covers(rng):
        labels = np.arange(120) % (strata or 120)
        x, y = 3 * rng.standard_normal(120)[labels] + rng.standard_normal((2, 120))
        design = {"strata": (labels, labels)} if strata else {"paired": True}
        interval = ks.two_sample(x, y, rng=rng, **QUICK, **design).effect().mmd2
        return interval.low <= 0 <= interval.high

    assert np.mean([covers(np.random.default_rng(run)) for run in range(25)]) > 0.85


def test_the_linear_method_refuses_a_timed_series(rng):
    days = pd.date_range("2024-01-01", periods=500)
    x, y = (pd.DataFrame({"level": values}, index=days) for values in autoregressive(rng, 0.9))
    with pytest.raises(ks.InputError, match="series"):
        ks.two_sample(x, y, method="linear")


def test_labels_may_be_numpy_numbers_among_objects(rng):
    (x, y), labels = rng.normal(size=(2, 40, 2)), np.arange(40) // 2
    plain, boxed = (
        ks.independence(x, y, groups=own, rng=0, **QUICK)
        for own in (labels, np.array(list(labels), object))
    )
    assert boxed.pvalue == plain.pvalue


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"groups": ["a", "b", "c", np.nan] * 10}, "blank label"),
        ({"groups": [[1], [1, 2]] * 20}, "a number or a text"),
        ({"series": "no"}, "True, False or None"),
        ({"names": None}, "2 different names"),
    ],
)
def test_a_design_that_cannot_be_read_is_refused(option, message, rng):
    with pytest.raises(ks.InputError, match=message):
        ks.independence(*rng.normal(size=(2, 40, 2)), **option)


def test_numpy_false_turns_the_search_for_a_series_off(rng):
    walks = rng.normal(size=(2, 300, 2)).cumsum(axis=1)
    assert ks.two_sample(*walks, series=np.False_, **QUICK).design == "rows"


def test_a_subjects_larger_part_does_not_win_by_holding_the_rare_values():
    labels = np.arange(12).repeat(20), np.arange(12).repeat(2)

    def test(rng):
        x, y = (rng.random(len(own)) < 0.05 for own in labels)
        return ks.two_sample(x, y, groups=labels, n_resamples=199, rng=rng)

    assert rejection_rate(test, 100) <= most_false_alarms(100)


@pytest.mark.parametrize("weights", [None, (np.linspace(1, 2, 300), None)])
def test_rows_that_are_left_out_do_not_mark_a_samples_subjects(weights, rng):
    who = np.arange(30).repeat(10), 30 + np.arange(70).repeat(2)

    def pvalue():
        traits, towns = rng.standard_normal((100, 4)), rng.integers(120, size=100)
        x, y = (
            {"town": [f"town {i}" for i in towns[own]], "score": rng.standard_normal(len(own))}
            | {f"trait {i}": traits[own, i] for i in range(4)}
            for own in who
        )
        options = {"types": {"town": "category"}, "n_resamples": 99, "weights": weights}
        return ks.two_sample(x, y, groups=who, rng=rng, **options).pvalue

    assert np.median([pvalue() for _ in range(9)]) > 0.15


@pytest.mark.parametrize(
    "test", [ks.independence, lambda *parts, **own: ks.joint_independence(parts, **own)]
)
def test_rows_that_are_left_out_do_not_link_the_sides_of_large_subjects(test, rng):
    who = np.arange(24).repeat(np.round(2 * 1.15 ** np.arange(24)).astype(int))

    def pvalue():
        x, y = rng.standard_normal((2, 24, 8))[:, who] + rng.normal(0, 0.1, (2, len(who), 8))
        return test(x, y, groups=who, n_resamples=99, rng=rng).pvalue

    assert np.median([pvalue() for _ in range(9)]) > 0.15
