"""A monitor that alarms only beyond a tolerance."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, sparse, stats

import kernscope as ks
from kernscope.inputs.pooled import Pooled
from kernscope.monitor import excess, vocabulary
from kernscope.monitor.betting import unspent
from kernscope.monitor.drifts import pvalue_of
from kernscope.monitor.gauges import Gauges
from kernscope.monitor.ruler import Ruler, moments
from kernscope.monitor.starts import Starts


def test_the_evidence_is_a_half_normal_mixture_of_likelihood_ratios():
    before, after = (excess.Side(*map(np.array, own)) for own in [(0, 1, [900]), (0.25, 2, [400])])
    inverse = 1 / 900 + 1 / 400
    error = (1 / 900 + 2 / 400 + 0.25**2 / 4 * inverse) ** 0.5

    def ratio(mean, scale):
        likelihoods = stats.norm.pdf(0.15, [mean, 0], error)
        return likelihoods[0] / likelihoods[1] * stats.halfnorm.pdf(mean, scale=scale)

    scales = excess._EFFECTS * error / inverse**0.5
    mixture = [integrate.quad(ratio, 0, 1, (scale,))[0] for scale in scales] @ excess._WEIGHTS
    assert excess.excess_evidence(before, after, 0.1) == pytest.approx([np.log(mixture)])


def test_the_starts_share_at_most_the_level():
    starts, shares = Starts(), {}
    for _ in range(200):
        starts.add(50)
        shares |= dict(zip(starts.before.tolist(), np.exp(starts.log_shares), strict=True))
    assert sum(shares.values()) == pytest.approx(1 - unspent(9900 / 2000) / 2)
    assert (len(starts.before), starts.before[0]) == (10, 0)


def test_a_words_evidence_is_its_forecast_over_the_best_constant_share():
    words = vocabulary.Vocabulary.start(np.array([2, 50]), 100)
    words.add(sparse.csr_array(np.arange(40)[:, None] < [30, 20]), str)
    forecast = 0.0
    for texts in (np.arange(100) < 2, np.arange(40) < 30):
        chances = (np.cumsum(texts) - texts + 0.2) / (np.arange(len(texts)) + 1.2)
        forecast += np.log(np.where(texts, chances, 1 - chances)).sum()
    hindsight = 32 * np.log(32 / 140) + 108 * np.log(108 / 140)
    expected = forecast - hindsight + np.log(vocabulary.WORDS_SHARE / 2 / 2)
    assert list(words.found.values()) == [(pytest.approx(expected), "0", 0.02, 0.75, 0)]


def test_distances_are_those_of_a_test(rng):
    def draw(rows, moved):
        return pd.DataFrame(
            {
                "skewed": rng.lognormal(0.4 * moved, size=rows),
                "blanks": np.where(rng.random(rows) < 0.1 + 0.3 * moved, np.nan, rng.random(rows)),
                "constant": np.where(rng.random(rows) < 0.2 * moved, 700.0, 7.0),
                "flag": rng.choice(
                    [0, 1, np.nan], rows, p=[0.3 - 0.2 * moved, 0.2 * moved + 0.1, 0.6]
                ),
                "level": rng.choice(["a", "b", "c"], rows, p=[0.5 - 0.3 * moved, 0.3 * moved, 0.5]),
            }
        )

    reference, batch = draw(500, 0), draw(400, 1)
    monitor = ks.Monitor(reference, rng=0)
    monitor.update(batch)
    expected = {row.name: row.distance for row in ks.two_sample(reference, batch, rng=0).columns()}
    assert monitor.history[0].distances == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(("shift", "least", "most"), [(0.1, 0, 2), (0.7, 38, 40)])
def test_the_gauges_allow_for_a_small_reference(shift, least, most, rng):
    """Its mean is too low half the time, which a long stream would take for an excess."""

    def pooled(rows, mean):
        return Pooled((rng.normal(mean, size=(rows, 1)),), ("rows",), np.asarray)

    alarms = 0
    for _ in range(40):
        ruler = Ruler.fit(moments(reference := pooled(100, 0)), reference, np.zeros(1, int))
        gauges = Gauges.start(ruler)
        for _ in range(3):
            gauges.add(ruler, ruler.count(pooled(2000, shift)), 2000, 0.1)
        alarms += pvalue_of(gauges.peak[0]) <= 0.05
    assert least <= alarms <= most


def customers(rng, rows):
    kind = rng.integers(3, size=rows)
    return pd.DataFrame(
        {
            "age": rng.normal(40, 10, rows),
            "refund": np.where(rng.random(rows) < 0.05, rng.gamma(4, size=rows), 0),
            "kind": np.array(["shop", "web", "phone"])[kind],
            "paid": np.where(rng.random(rows) < 0.05 + 0.9 * (kind == 0), "cash", "card"),
        }
    )


def watched(rng, change, quiet=0):
    monitor = ks.Monitor(customers(rng, 3000), tolerance=0.2, rng=0)
    for number in range(-quiet, 3):
        batch = customers(rng, 600)
        status = monitor.update(change(batch) if number >= 0 else batch)
    return status


def test_a_change_within_the_tolerance_is_noted_and_raises_no_alarm(rng):
    status = watched(rng, lambda batch: batch.assign(age=batch.age + 1.9))
    assert (status.alarm, status.tolerance, len(status.columns)) == (False, 0.2, 0)
    assert "has changed, in column 'age'" in status.notes[0]


def test_only_the_column_beyond_the_tolerance_is_named_and_dated(rng):
    status = watched(rng, lambda y: y.assign(age=y.age + 1.9, refund=100 * y.refund), quiet=2)
    assert [(row.name, row.since) for row in status.columns] == [("refund", 1200)]
    assert status.columns[0].distance > 10


def test_a_broken_link_that_no_column_shows_is_beyond_the_tolerance(rng):
    status = watched(rng, lambda batch: batch.assign(paid=rng.permutation(batch.paid.to_numpy())))
    assert (status.view, len(status.columns)) == ("a joint witness", 0)
    assert "'paid'" in status.finding


def test_a_flag_is_measured_in_rows_and_any_other_value_in_deviations(rng):
    def flags(share):
        return 1.0 * (rng.random((2000, 1)) < share)

    monitor = ks.Monitor(reference := flags(0.05), tolerance=0.1, rng=0)
    assert not monitor.update(flags(0.13)).alarm
    recoded = 2 * flags(0.3)
    assert monitor.update(recoded).alarm
    [column] = ks.two_sample(reference, recoded, rng=0).columns()
    assert 0.5 < monitor.history[1].distances["0"] / column.distance <= 1


def test_copies_are_allowed_for_and_yet_a_stuck_stream_is_beyond_the_tolerance(rng):
    def copied(rows, mean=0.0):
        return rng.permutation(rng.normal(mean, size=(rows, 2)).repeat(8, axis=0))

    monitor = ks.Monitor(copied(200), tolerance=0.1, rng=0)
    assert not monitor.update(copied(500, 0.1)).alarm
    assert monitor._state.tolerance.evidence < 1
    assert monitor.update(np.ones((2000, 2))).columns[0].since == 4000
