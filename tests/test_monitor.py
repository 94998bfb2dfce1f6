import json
import pickle
from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracles import autoregressive
from scipy import stats

import kernscope as ks
from kernscope.monitor import betting
from kernscope.monitor.betting import Gamblers


def fed(reference, rows, batch=50, **options):
    monitor = ks.Monitor(reference, **{"rng": 0} | options)
    return [monitor.update(rows[i : i + batch]) for i in range(0, len(rows), batch)]


@pytest.mark.parametrize("shift", [0.4, 9.0])
def test_wealth_is_the_mixture_over_bets_and_starts(shift):
    rng = np.random.default_rng(0)
    past, rows = np.round(rng.normal(size=3000), 1), np.round(rng.normal(shift, size=170), 1)
    past, rows, chance = np.clip(past, -3, 3), np.clip(rows, -3, 3.5), rng.random(170)
    gamblers = Gamblers.start(1)
    gamblers.watch(past[:, None])
    for part in (slice(0, 1), slice(1, 60), slice(60, None)):
        gamblers.play(rows[part, None], chance[part])
    payoffs, wealth = [], [1.0]
    waiting = np.append(1, betting.unspent(np.arange(1, 171) / 100) / 2)
    for t, row in enumerate(rows):
        bag = np.append(past, rows[: t + 1])
        rank = (np.sum(bag < row) + chance[t] * np.sum(bag == row)) / len(bag)
        payoffs.append(betting._PAYOFFS[int(rank * 512)])
        gains = [np.prod(payoffs[start:], axis=0).mean() for start in range(t + 1)]
        wealth.append(waiting[t + 1] - np.diff(waiting[: t + 2]) @ gains)
    assert np.allclose(betting._PAYOFFS.mean(axis=0), 1)
    assert gamblers.peak[0] == pytest.approx(np.log(max(wealth)), rel=1e-9)
    assert gamblers.peak[0] > (2 if shift < 1 else np.log(1e100))


def test_a_gambler_keeps_villes_bound_with_three_earlier_rows():
    rng = np.random.default_rng(1)
    gamblers = Gamblers.start(2000)
    gamblers.watch(rng.normal(size=(3, 2000)))
    gamblers.play(rng.normal(size=(1000, 2000)), rng.random(1000))
    assert 0.02 < np.mean(gamblers.peak >= np.log(10)) < 0.11


def test_ranked_rows_look_like_the_stream_to_every_view():
    """Rows that a view was fitted to would not: a landmark is at distance zero from itself."""
    rng = np.random.default_rng(2)
    monitor = ks.Monitor(rng.normal(size=(600, 40)), rng=0)
    fixed, features = monitor._state.lens(rng.normal(size=(2000, 40)))
    gamblers = Gamblers.start(fixed.shape[1])
    gamblers.watch(fixed)
    shares = [
        np.cumsum(g.counts, 1) / g.counts[0].sum()
        for g in (gamblers, monitor._state.fixed.gamblers)
    ]
    assert abs(shares[0] - shares[1]).max() < 0.13
    norms = [(rows[:, 80:] ** 2).sum(axis=1) for rows in (features, monitor._state.kept)]
    assert stats.ks_2samp(*norms).pvalue > 0.001


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.normal(size=(n, 3)),
        lambda rng, n: rng.random((n, 2)) < [0.5, 0.02],
        lambda rng, n: np.sort(rng.standard_cauchy(n)),
    ],
    ids=["normal", "flags", "sorted batches"],
)
def test_level_on_a_stream_far_longer_than_the_reference(draw):
    alarms = 0
    for rng in map(np.random.default_rng, range(40)):
        monitor = ks.Monitor(draw(rng, 24), alpha=0.1, rng=rng)
        alarms += [monitor.update(draw(rng, 400)) for _ in range(3)][-1].alarm
    assert alarms <= 4
    assert ("outgrown" in str(monitor.status)) != monitor.status.alarm


def test_a_late_change_is_found_named_and_dated_in_constant_memory():
    rng = np.random.default_rng(3)
    monitor = ks.Monitor(rng.normal(size=(500, 4)), rng=0)
    monitor.update(rng.normal(size=(2500, 4)))
    size = len(pickle.dumps(monitor))
    assert not monitor.update(rng.normal(size=(47_500, 4))).alarm
    assert len(pickle.dumps(monitor)) < size + 100
    status = monitor.update(rng.normal([0, 0, -0.5, 0], [1, 1.4, 1, 1], size=(600, 4)))
    assert (status.alarm_batch, status.rows) == (3, 50_600)
    assert abs(status.since - 50_000) < 200
    assert {row.name: row.direction for row in status.columns[:2]} == {"1": "wider", "2": "lower"}
    assert json.loads(json.dumps(status.to_dict()))["alarm"] is True
    with pytest.raises(FrozenInstanceError):
        status.pvalue = 1


def test_an_empty_batch_is_noted_and_a_word_among_numbers_is_named(rng):
    monitor = ks.Monitor({"age": rng.normal(40, 10, 300)}, rng=0)
    assert "no rows" in monitor.update({"age": []}).notes[0]
    status = monitor.update({"age": [*rng.normal(40, 10, 100), *["ERR"] * 50]})
    assert (status.finding, status.notes) == ("Column 'age' has changed: 'ERR' more often.", ())
    assert monitor.reset().resets == monitor.reset().resets == (2,)


def test_a_local_change():
    rng = np.random.default_rng(4)
    reference, rows = rng.random((2, 2000, 2))
    rows[::16] = rng.normal([0.3, 0.6], 0.02, (125, 2))
    monitor = ks.Monitor(reference, rng=0)
    statuses = [monitor.update(batch) for batch in np.split(rows, 40)]
    near = max(watcher.finding for watcher in monitor._state.witnesses)
    assert near.evidence > np.log(20)
    assert "all rows" not in near.scale
    assert statuses[-1].finding == "The relation of columns '0' and '1' has changed."
    assert np.all(np.diff([status.pvalue for status in statuses]) <= 0)


def test_a_change_spread_thinly_over_many_columns():
    rng = np.random.default_rng(5)
    status = fed(rng.normal(size=(2000, 200)), rng.normal(0.06, size=(1500, 200)), 500)[-1]
    assert status.alarm
    assert "means, together" in status.view


def test_an_overwhelming_change_keeps_a_positive_pvalue():
    status = fed(np.zeros((3000, 2)), np.ones((3000, 2)), 3000)[-1]
    assert 0 < status.pvalue < 1e-200
    assert fed(np.zeros((30, 2)), np.zeros((500, 2)))[-1].pvalue > 0.05


def table(rng, n, first=0):
    columns = {"id": first + np.arange(n), "price": rng.normal(size=n), "version": np.ones(n)}
    return pd.DataFrame(columns | {"city": rng.choice(["Oslo", "Lima"], n)})


@pytest.mark.parametrize(
    ("column", "value", "change"),
    [
        ("price", np.nan, "blank more often in stream: share 20.0% against 0.0%"),
        ("city", "Pune", "'Pune' more often in stream: share 20.0% against 0.0%"),
        ("version", 2.0, "higher in stream: mean 1.2 against 1"),
    ],
)
def test_tables_show_what_the_reference_never_held(column, value, change):
    rng = np.random.default_rng(6)
    monitor = ks.Monitor(table(rng, 600), rng=0)
    quiet = table(rng, 600, 600)
    monitor.update(quiet.iloc[0].to_dict())
    monitor.update(quiet[:0])
    assert not monitor.update(pl.DataFrame(quiet[1:].to_dict("list"))[:, ::-1]).alarm
    batch = table(rng, 400, 1200)
    batch.loc[::5, column] = value
    status = monitor.update(batch)
    assert (status.columns[0].name, status.columns[0].change) == (column, change)
    assert "'id'" in str(status)


def test_refusals_and_pickling_leave_the_monitor_as_it_was():
    rng = np.random.default_rng(7)
    reference, rows = rng.normal(size=(100, 3)), rng.normal(0.5, size=(300, 3))
    monitor = ks.Monitor(reference, rng=0)
    for row in rows[:150]:
        monitor.update(row)
    copy = pickle.loads(pickle.dumps(monitor))
    with pytest.raises(ks.InputError, match="row 1, column 2"):
        monitor.update([[0, 0, 0], [0, 0, np.nan]])
    with pytest.raises(ks.InputError, match=r"\(5, 2\).*\(3,\)"):
        monitor.update(np.zeros((5, 2)))
    assert monitor.update(rows[150:]) == copy.update(rows[150:])
    assert (monitor.status.alarm, monitor.status.batches) == (True, 151)


def test_missing_rows_can_be_dropped():
    rng = np.random.default_rng(8)
    frame = table(rng, 100)
    frame.loc[::10, "price"] = np.nan
    for rows in (frame, frame[["price", "version"]].to_numpy()):
        monitor = ks.Monitor(rows, missing="drop", rng=0)
        assert [monitor.update(rows[:n]).rows for n in (1, 20)] == [0, 18]
    assert ks.Monitor(frame, missing="drop").update(frame.assign(extra=np.nan)).rows == 90
    with pytest.raises(ks.InputError, match="lacks column 'city'"):
        ks.Monitor(frame).update(frame.drop(columns="city"))


@pytest.mark.parametrize(
    ("reference", "options", "message"),
    [
        (np.zeros((5, 2)), {}, "minimum is 18"),
        (np.full((30, 2), np.nan), {}, "reference has a missing value"),
        (np.zeros((30, 2)), {"alpha": 1}, "alpha"),
        (np.zeros((30, 2)), {"tolerance": -1}, "tolerance"),
        ([np.arange(3 + i % 2) for i in range(30)], {}, "Embed the series"),
    ],
)
def test_bad_references(reference, options, message):
    with pytest.raises(ks.InputError, match=message):
        ks.Monitor(reference, **options)


def last_status(reference, stream, batches=10, **options):
    monitor = ks.Monitor(reference, rng=0, **options)
    step = len(stream) // batches
    return [monitor.update(stream[i : i + step]) for i in range(0, len(stream), step)][-1]


@pytest.mark.parametrize("strands", [1, 3])
def test_a_series_is_thinned_until_its_rows_are_independent(strands):
    def draw(seed):
        return autoregressive(np.random.default_rng(seed), 3000 // strands, strands).ravel()

    alarms = [last_status(*np.split(draw(seed), 2)).alarm for seed in range(25)]
    assert sum(alarms) <= 3
    assert last_status(*np.split(draw(1), 2), series=False).alarm
    reference, stream = np.split(draw(1), 2)
    status = last_status(reference, np.r_[stream, stream[::-1] + 8])
    assert status.alarm
    assert status.rows == 3000
    assert status.since == pytest.approx(1500, abs=600)


def test_a_reference_sorted_by_class_is_not_thinned(rng):
    centres = 3 * rng.normal(size=(5, 3))
    reference = centres[np.sort(rng.integers(5, size=900))] + rng.normal(size=(900, 3))
    assert not ks.Monitor(reference, rng=0).status.notes


def visits(rng, first, shift=0.0):
    who = np.repeat(np.arange(100), 12)
    level = rng.normal(shift, size=100)[who] + 0.3 * rng.normal(size=1200)
    return pd.DataFrame({"patient_id": who + first, "level": level}).sample(frac=1, random_state=0)


def test_a_subject_counts_once():
    def alarm(seed, shift=0.0):
        rng = np.random.default_rng(seed)
        return last_status(visits(rng, 0), visits(rng, 100, shift)).alarm

    assert sum(map(alarm, range(15))) <= 2
    assert alarm(0, 1.5)


def test_subjects_who_all_return_are_still_watched(rng):
    reference = visits(rng, 0)
    assert last_status(reference, reference.assign(level=reference.level + 2)).alarm


def test_copies_count_once_unless_they_are_new():
    def tripled(rng):
        return rng.permutation(rng.normal(size=(300, 2)).repeat(6, axis=0))

    rngs = list(map(np.random.default_rng, range(15)))
    assert sum(last_status(tripled(rng), tripled(rng)).alarm for rng in rngs) <= 2
    stream = rngs[0].normal(size=(1000, 2))
    stream[1::5] = stream[::5]
    status = last_status(rngs[0].normal(size=(1000, 2)), stream)
    assert (status.view, status.since) == ("repeated rows", 0)


def test_popular_rows_do_not_drift_as_they_return():
    """Taken once each, they would soon be used up."""
    rng = np.random.default_rng(9)
    popular = rng.normal(1.5, size=(40, 3))

    def draw(n):
        return np.where(rng.random((n, 1)) < 0.3, rng.choice(popular, n), rng.normal(size=(n, 3)))

    monitor = ks.Monitor(draw(400), rng=0)
    assert "repeat an earlier row" in str(monitor.status)
    assert not [monitor.update(draw(1000)) for _ in range(8)][-1].alarm
    assert monitor.update(draw(500) + np.array([0, 0, 1])).alarm


def test_a_huge_batch_is_sampled_and_still_dated(rng):
    monitor = ks.Monitor(rng.normal(size=(500, 1)), rng=0)
    monitor._state.intake.most = 1000
    monitor.update(rng.normal(size=(50_000, 1)))
    status = monitor.update(rng.normal(1, size=(300, 1)))
    assert (monitor._state.fixed.gamblers.rows, status.rows) == (1300, 50_300)
    assert status.since == pytest.approx(50_000, abs=2500)


@pytest.mark.parametrize("start", [0, 1500, 4000])
def test_a_change_within_one_large_batch_is_dated_in_the_order_given(start, rng):
    log = rng.normal(size=(6000, 3)) + (np.arange(6000) >= start)[:, None]
    status = ks.Monitor(rng.normal(size=(2000, 3)), rng=0).update(log)
    assert status.since == pytest.approx(start, abs=150)
    assert status.columns[0].since == pytest.approx(start, abs=150)


def test_a_change_in_a_sorted_batch_is_not_dated(rng):
    status = ks.Monitor(rng.normal(size=2000), rng=0).update(np.sort(rng.normal(0.5, size=3000)))
    assert status.alarm
    assert status.since is None
    assert "began" not in str(status)


def test_a_few_wild_values_alarm_and_heavy_tails_do_not(rng):
    reference, stream = rng.normal(40, 10, (2, 1500, 3))
    stream[600::70, 1] = -9999
    status = last_status(reference, stream)
    assert (status.alarm, status.view, status.columns[0].name) == (True, "wild values", "1")
    assert status.since == 600
    draws = (np.random.default_rng(seed).standard_cauchy((2, 400, 3)) for seed in range(20))
    assert sum(last_status(*draw).alarm for draw in draws) <= 2


def test_a_series_that_breaks_alarms_before_enough_rows_are_ranked(rng):
    reference, stream = np.split(50 + autoregressive(rng, 900, 2, 0.95), [600])
    assert not last_status(reference, stream).alarm
    stream[200:240, 1] = 0
    status = last_status(reference, stream)
    assert (status.view, status.columns[0].name) == ("a break in the series", "1")
    assert status.since == pytest.approx(200, abs=60)


@pytest.mark.filterwarnings("error")
def test_values_near_the_largest_float_are_monitored(rng):
    reference, batch = 1e307 * rng.normal(size=(2, 200, 2))
    assert not ks.Monitor(reference, rng=0).update(batch).alarm
