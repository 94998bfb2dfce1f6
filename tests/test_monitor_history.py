"""A monitor's history, resets, figures for columns, texts, plot and report."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kernscope as ks
from kernscope.monitor import history


def people(rng, rows, older=0.0):
    plan = rng.choice(["free", "pro", "team"], rows)
    return pd.DataFrame({"age": rng.normal(40 + older, 10, rows), "<i>plan$": plan})


@pytest.fixture(scope="module")
def run():
    """Two quiet batches, a changed one and a quiet one."""
    rng = np.random.default_rng(0)
    monitor = ks.Monitor(reference := people(rng, 600), rng=0)
    batches = [people(rng, 200, older) for older in (0, 0, 10, 0)]
    statuses = [monitor.update(own, name=f"day {i}", time=i) for i, own in enumerate(batches, 1)]
    return monitor, reference, batches, statuses


def test_the_history_has_each_batchs_status_and_distances(run):
    monitor, reference, batches, statuses = run
    for row, status, batch in zip(monitor.history, statuses, batches, strict=True):
        assert (row.batch, row.rows, row.size) == (status.batches, status.rows, 200)
        assert (row.pvalue, row.alarm) == (status.pvalue, status.alarm)
        assert row.columns == tuple(own.name for own in status.columns)
        moved = stats.wasserstein_distance(reference.age, batch.age) / reference.age.std(ddof=0)
        assert moved - 0.02 < row.distances["age"] <= moved + 1e-6
        shares = [own["<i>plan$"].value_counts(normalize=True) for own in (reference, batch)]
        assert row.distances["<i>plan$"] == pytest.approx(abs(shares[0] - shares[1]).sum() / 2)
    assert json.loads(json.dumps(monitor.history.to_dicts()))[2]["name"] == "day 3"
    assert "alarm ('age')" in repr(monitor.history)


def test_a_column_has_the_figures_of_its_change_even_once_that_has_passed(run):
    _, reference, batches, statuses = run
    [expected, _] = ks.two_sample(reference, batches[2], names=("reference", "stream")).columns()
    for status in statuses[2:]:
        [row] = status.columns
        assert (row.change, row.measure, row.direction) == (expected.change, "mean", "higher")
        assert row.values == pytest.approx(expected.values)
        assert (row.size, row.distance) == pytest.approx((expected.size, expected.distance), 0.01)


def test_many_changed_columns_all_have_figures(rng):
    reference, batch = rng.normal(size=(400, 16)), rng.normal(size=(300, 16)) * 3
    batch[:, 8:] = batch[:, 8:] / 3 + 1
    columns = ks.Monitor(reference, rng=0).update(batch).columns
    assert len(columns) == 16
    for row in columns:
        measure, own = (np.std, "sd") if int(row.name) < 8 else (np.mean, "mean")
        expected = [measure(side[:, int(row.name)]) for side in (reference, batch)]
        assert (row.measure, [*row.values.values()]) == (own, pytest.approx(expected, 1e-4))


def test_a_long_history_merges_its_oldest_rows(rng, monkeypatch):
    monkeypatch.setattr(history, "_MOST_ENTRIES", 10)
    monitor, sizes = ks.Monitor(rng.normal(size=100), rng=0), []
    for number in range(40):
        if number == 3:
            monitor.reset()
        monitor.update(rng.normal(5 * (number == 2), size=30))
        sizes.append(len(pickle.dumps(monitor._state.history)))
    rows = monitor.history
    assert [row.first_batch for row in rows] == [1, *(row.batch + 1 for row in rows[:-1])]
    assert all(row.size == 30 * (row.batch - row.first_batch + 1) for row in rows)
    assert (rows[0].alarm, rows[0].reset, rows[-1].span) == (True, True, "40")
    assert len(set(sizes)) == 1


@pytest.mark.parametrize("tolerance", [None, 0.1])
def test_after_a_reset_the_stream_is_judged_as_by_a_new_monitor(tolerance, rng):
    reference, later = people(rng, 400), [people(rng, 300, older) for older in (0, 8)]
    monitor, new = (ks.Monitor(reference, tolerance=tolerance, rng=0) for _ in range(2))
    assert monitor.update(people(rng, 700, 30)).alarm
    status = monitor.reset()
    assert (status.pvalue, status.alarm_batch, status.since, status.resets) == (1, None, None, (1,))
    monitor._state.rng = pickle.loads(pickle.dumps(new._state.rng))
    assert [monitor.update(b).pvalue for b in later] == [new.update(b).pvalue for b in later]
    assert (monitor.status.alarm_batch, monitor.status.since) == (3, new.status.since + 700)
    assert [(row.alarm, row.reset) for row in monitor.history][:2] == [(True, True), (False, False)]


def sentences(rng, count):
    words = np.minimum(rng.zipf(1.2, (count, 9)), 10**6)
    return [" ".join(f"w{word}" for word in own) for own in words]


def test_a_new_word_in_a_few_texts_is_found_and_named(rng):
    monitor = ks.Monitor(sentences(rng, 1000), rng=0)
    for batch in sentences(rng, 1000), [], "one text", [None], {"text": sentences(rng, 2)}:
        assert not monitor.update(batch).alarm
    batch = sentences(rng, 500)
    batch[::20] = [f"{text.rpartition(' ')[0]} Crypto" for text in batch[::20]]
    status = monitor.update(batch)
    assert [(row.name, row.values["reference"]) for row in status.columns] == [("crypto", 0)]
    assert status.columns[0].values["stream"] == pytest.approx(0.05, abs=0.001)
    assert (status.rows, monitor.history[-1].columns) == (1504, ("(other words)",))
    with pytest.raises(ks.InputError, match="must be a string"):
        monitor.update([1.5])


def test_a_batch_may_be_a_path(rng, tmp_path):
    people(rng, 20).to_csv(path := tmp_path / "batch.csv", index=False)
    assert ks.Monitor(people(rng, 60), rng=0).update(str(path)).rows == 20


def test_the_plot_draws_the_history(run):
    from matplotlib import pyplot

    monitor, reference, batches, statuses = run
    evidence, _, _, age = monitor.plot().axes
    assert evidence.lines[0].get_ydata()[:2].tolist() == [own.pvalue for own in statuses[:2]]
    assert age.lines[0].get_ydata()[0] == pytest.approx(reference.age.mean())
    assert age.lines[1].get_ydata() == pytest.approx([batch.age.mean() for batch in batches])
    shares = monitor.plot(column="<i>plan$").axes[0].lines[1].get_ydata()
    levels = np.array([b["<i>plan$"].value_counts(normalize=True).sort_index() for b in batches])
    assert any(np.allclose(shares, own) for own in levels.T)
    with pytest.raises(ks.InputError, match="Did you mean 'age'"):
        monitor.plot(column="agee")
    with pytest.raises(ks.InputError, match="'evidence'"):
        monitor.plot("null")
    pyplot.close("all")


def test_the_report_shows_the_alarm_and_replaces_only_a_report(run, rng, tmp_path):
    ks.Monitor(people(rng, 60), rng=0).report(path := tmp_path / "page.html")
    assert "No alarm" in path.read_text("utf-8")
    run[0].report(path)
    page = path.read_text("utf-8")
    assert all(text in page for text in ("Alarm since batch 3", run[3][-1].columns[0].change))
    assert (page.count("<img"), "day 4" in page, "<i>" in page) == (3, True, False)
    (data := tmp_path / "data.csv").write_text("a\n1\n")
    with pytest.raises(ks.InputError, match="not a kernscope report"):
        run[0].report(data)
