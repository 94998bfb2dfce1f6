"""Saving a monitor, and opening what earlier versions stored."""

import gzip
import json
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from oracles import autoregressive

import kernscope as ks

STORED = Path(__file__).parent / "stored"


def orders(rng, rows, shift=0.0):
    return pd.DataFrame(
        {
            "customer_id": rng.integers(10**9, size=rows // 2).repeat(2),
            "weight": [f"{value:.1f} kg" for value in rng.normal(70 + 9 * shift, 9, rows)],
            "ratio": np.where(rng.random(rows) < 0.1, np.inf, rng.random(rows)),
            "plan": rng.choice(["free", "pro", None], rows),
            "tags": [list(rng.choice(list("abcde"), rng.integers(3))) for _ in range(rows)],
            "review": [" ".join(rng.choice(list("abcdefghij"), 6)) for _ in range(rows)],
        }
    )


DRAWS = {
    "images": lambda rng, rows, shift=0.0: rng.normal(shift, size=(rows, 2, 3)).astype("f4"),
    "series": lambda rng, rows, shift=0.0: autoregressive(rng, rows, 2, 0.6) + shift,
    "table": orders,
    "texts": lambda rng, rows, shift=0.0: [
        " ".join(f"w{word}" for word in rng.integers(int(400 * (1 - shift)), size=7))
        for _ in range(rows)
    ],
}


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_a_loaded_monitor_goes_on_exactly(draw, rng, tmp_path):
    tolerance = 0.1 if draw is DRAWS["images"] else None
    kept, path = ks.Monitor(draw(rng, 600), tolerance=tolerance, rng=0), tmp_path / "state"
    kept.save(path)
    for shift in (0, 0, 0.7, 0.7):
        batch, loaded = draw(rng, 300, shift), ks.Monitor.load(path)
        assert loaded.status == kept.status
        assert loaded.update(batch) == kept.update(batch)
        loaded.save(path)
    assert kept.status.alarm
    assert loaded.history == kept.history
    assert ks.Monitor.load(path).reset() == kept.reset()


@pytest.fixture
def saved(rng, tmp_path):
    ks.Monitor(rng.normal(size=(60, 2)), rng=0).save(path := tmp_path / "state")
    return path


def test_the_file_is_json_and_plain_arrays(saved):
    with zipfile.ZipFile(saved) as archive:
        index, *arrays = archive.namelist()
        assert json.loads(archive.read(index), parse_constant=pytest.fail)["version"] == 3
        assert all(np.load(archive.open(name)).dtype.kind in "iuf" for name in arrays)


def test_damage_is_named_or_harmless(saved, rng):
    whole, batch = saved.read_bytes(), rng.normal(size=(200, 2))
    expected, refused = ks.Monitor.load(saved).update(batch), 0
    for place in rng.integers(len(whole), size=40):
        saved.write_bytes(whole[:place])
        with pytest.raises(ks.InputError, match="damaged"):
            ks.Monitor.load(saved)
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :])
        try:
            assert ks.Monitor.load(saved).update(batch) == expected
        except ks.InputError:
            refused += 1
    assert refused > 30


def test_a_newer_file_is_refused(saved):
    with zipfile.ZipFile(saved, "w") as archive:
        archive.writestr("monitor.json", json.dumps({"version": 4, "state": None}))
    with pytest.raises(ks.InputError, match="newer kernscope"):
        ks.Monitor.load(saved)


def test_other_files_are_neither_loaded_nor_replaced(saved, tmp_path):
    (data := tmp_path / "data.csv").write_text("a\n1\n")
    with pytest.raises(ks.InputError, match="not a monitor"):
        ks.Monitor.load(data)
    with pytest.raises(ks.InputError, match="not a monitor"):
        ks.Monitor.load(saved).save(data)
    assert data.read_text() == "a\n1\n"
    with pytest.raises(ks.InputError, match="No such file"):
        ks.Monitor.load(tmp_path / "absent")


def test_a_failed_save_leaves_the_last_file(saved, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    before, monitor = saved.read_bytes(), ks.Monitor.load(saved)
    monitor.update([0.0, 1.0])
    monkeypatch.setattr(os, "replace", fail)
    with pytest.raises(ks.InputError, match="No space"):
        monitor.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("name", ["monitor-0.1.0.pkl.gz", "unzipped", "monitor-format-1.zip"])
def test_stored_monitors_go_on_as_under_version_0_1_0(name, tmp_path):
    path = STORED / name
    if name == "unzipped":
        path = tmp_path / name
        path.write_bytes(gzip.decompress((STORED / "monitor-0.1.0.pkl.gz").read_bytes()))
    monitor, rng = ks.Monitor.load(path), np.random.default_rng(5)
    assert (monitor.status.batches, monitor.status.rows) == (6, 300)
    assert monitor.status.pvalue == pytest.approx(0.49411740388)
    pvalues = [
        monitor.update(
            {"age": rng.normal(46, 10, 50), "plan": rng.choice(["free", "pro"], 50)}
        ).pvalue
        for _ in range(4)
    ]
    assert pvalues == pytest.approx([0.1526773048, 0.00891717742, 1.07853537e-4, 8.9545435e-7])
    assert (monitor.status.since, monitor.status.alarm_batch) == (76, 8)


@pytest.mark.parametrize("name", ["monitor-0.1.0.pkl.gz", "monitor-format-1.zip"])
def test_an_older_monitor_saved_again_gains_no_views(name, tmp_path):
    """Its level is already shared out."""
    old, rng = ks.Monitor.load(STORED / name), np.random.default_rng(6)
    old.save(tmp_path / "state")
    again = ks.Monitor.load(tmp_path / "state")
    batch = {"age": rng.normal(44, 10, 600), "plan": rng.choice(["free", "pro"], 600)}
    assert again.update(batch) == old.update(batch)
    assert again._state.scout is None
    assert again.status.finding == "Column 'age' has changed: higher."


def parcels(rng, rows, faulty=0.0):
    """With a fault for each kind of pattern that a file can hold."""
    length, width = rng.normal(50, 10, (2, rows))
    girth = length + width + rng.normal(size=rows)
    zone = np.where(length > 50, "far", "near")
    girth[rng.random(rows) < faulty] = 100
    zone[rng.random(rows) < faulty] = "far"
    return {"length": length, "width": width, "girth": girth, "zone": zone}


def test_a_format_2_monitor_goes_on_as_when_it_was_saved():
    """Its counts are of the patterns as they were computed then, so those must not change."""
    monitor = ks.Monitor.load(STORED / "monitor-format-2.zip")
    [inquiry] = monitor._state.scout.inquiries
    kinds = {type(own.pattern).__name__ for own in inquiry.suspects}
    assert kinds == {"Segments", "Shapes", "Relations", "Leverage", "OddPairs"}
    assert (monitor.status.rows, monitor.status.alarm) == (300, False)
    status = monitor.update(parcels(np.random.default_rng(7), 200, 0.2))
    assert inquiry.gamblers.peak.sum() == pytest.approx(54.7807, rel=1e-3)
    assert status.pvalue == pytest.approx(1.5705e-06, rel=1e-3, abs=0)
    assert (
        status.finding
        == "Column 'girth' is exactly 100 in 22.5% of rows, against 0.0% in the reference."
    )


def test_a_format_3_monitor_goes_on_as_when_it_was_saved():
    monitor = ks.Monitor.load(STORED / "monitor-format-3.zip")
    assert [(row.name, row.alarm, row.reset) for row in monitor.history] == [
        ("first", True, True),
        ("second", False, False),
    ]
    assert (monitor.status.tolerance, monitor.job.batch_of(7)) == (0.1, 1)
    assert monitor._state.tolerance.trials.open
    status = monitor.update(parcels(np.random.default_rng(8), 600, 0.4))
    assert status.pvalue == pytest.approx(0.40295, rel=1e-3, abs=0)


def test_a_format_3_monitor_of_texts_goes_on_as_when_it_was_saved():
    """Its counts are by the words' hashes, so those must not change."""
    monitor = ks.Monitor.load(STORED / "monitor-format-3-texts.zip")
    rng = np.random.default_rng(9)
    assert not monitor.update(DRAWS["texts"](rng, 200)).alarm
    status = monitor.update([f"{text} w7" for text in DRAWS["texts"](rng, 40)])
    assert (status.columns[0].name, status.columns[0].values["reference"]) == ("w7", 0.02)


@pytest.mark.parametrize("name", ["0.1.0.pkl.gz", "format-1.zip", "format-2.zip"])
def test_an_older_monitor_gains_a_history_and_a_reset(name, rng, tmp_path):
    def draw(rows, shift):
        if name == "format-2.zip":
            return (own := parcels(rng, rows)) | {"width": own["width"] + shift}
        return {"age": rng.normal(40 + shift, 10, rows), "plan": rng.choice(["free", "pro"], rows)}

    monitor = ks.Monitor.load(STORED / f"monitor-{name}")
    [earlier] = monitor.history
    assert (earlier.first_batch, earlier.rows, earlier.pvalue) == (1, 300, monitor.status.pvalue)
    assert monitor.update(draw(300, 10)).alarm
    monitor.reset()
    monitor.save(tmp_path / "state")
    monitor = ks.Monitor.load(tmp_path / "state")
    assert not monitor.update(draw(300, 0)).alarm
    monitor.reset()
    assert monitor.update(draw(100, 15)).columns[0].direction == "higher"
    assert [row.alarm for row in monitor.history] == [False, True, False, True]


def test_a_pickle_runs_nothing(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (path := tmp_path / "old.pkl").write_bytes(pickle.dumps(["kernscope.monitor.monitor", Trap()]))
    with pytest.raises(ks.InputError, match="mkdir"):
        ks.Monitor.load(path)
    assert not (tmp_path / "made").exists()
