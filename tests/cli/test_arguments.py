"""What the commands pass to the library, and how they refuse."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import kernscope as ks
from kernscope.inputs.samples import pool


@pytest.fixture
def called(run, monkeypatch):
    calls = []
    for name in ("two_sample", "k_sample", "independence"):

        def record(*data, name=name, **options):
            calls.append((name, data, options))
            return SimpleNamespace(summary=lambda labels: [], reject=False, names=())

        monkeypatch.setitem(vars(ks), name, record)

    def call(line, *more, **options):
        outcome = run(line, *more, **options)
        assert outcome.exit_code == 0, outcome.output
        return calls.pop()

    return call


def test_the_librarys_defaults_apply(called):
    name, _, options = called("compare a.csv b.csv")
    assert (name, options) == ("two_sample", {"names": ("a.csv", "b.csv")})


def test_every_statistical_option_is_passed_on(called):
    _, _, options = called(
        "compare a.csv a.csv --null gamma --method exact --n-resamples 99 --alpha 0.1 --biased "
        "--missing drop --paired --no-series --workers 1 --device cpu --seed 0 "
        "--kernel matern:nu=2.5 --kernel energy --bandwidth 2 --bandwidth median"
    )
    assert options == {
        "names": ("a.csv (1)", "a.csv (2)"),
        "null": "gamma",
        "method": "exact",
        "n_resamples": 99,
        "alpha": 0.1,
        "unbiased": False,
        "missing": "drop",
        "paired": True,
        "series": False,
        "workers": 1,
        "device": "cpu",
        "rng": 0,
        "kernel": [
            ks.kernels.Matern(2, nu=2.5),
            ks.kernels.Matern("median", nu=2.5),
            ks.kernels.Energy(),
        ],
    }


def test_by_passes_the_whole_data_and_design(called):
    line = "compare a.csv --by ARM --groups shop --exclude"
    name, (data,), options = called(line, "noise, raw")
    assert (name, list(data), options["by"].names) == ("k_sample", ["size", "square"], ["p", "q"])
    assert options["by"].rows[1].tolist() == [*range(30, 60)]
    assert options["groups"].tolist() == ["u", "v", "w"] * 20


def test_more_samples_go_to_k_sample(called):
    _, (data,), options = called("compare a.csv --by shop --control v --columns size,square")
    assert (options["by"].names, options["control"]) == (["u", "v", "w"], "v")
    assert list(data) == ["size", "square"]
    assert list(called("compare a.csv b.csv same.csv")[1][0]) == ["a.csv", "b.csv", "same.csv"]


def test_rows_with_a_blank_label_are_left_out(called):
    text = "v,g\n" + "".join(f"{i / 7},{['10', '9', 'NA'][i % 3]}\n" for i in range(12))
    split = called("compare - --by g", input=text)[2]["by"]
    assert (split.names, [*map(len, split.rows)]) == (["9", "10"], [4, 4])


def test_labels_ignore_outer_spaces_and_how_accents_are_stored(called):
    labels = [" z", "z", "e\u0301", "\u00e9", "a", "a"]
    text = "v,g\n" + "".join(f"{i / 7},{label}\n" for i, label in enumerate(labels))
    assert called("compare - --by g", input=text)[2]["by"].names == ["a", "z", "\u00e9"]


def test_arrays_stay_arrays(called):
    vectors = np.arange(24.0).reshape(6, 4)
    np.savez("c.npz", pcs=vectors, arm=["p", "q"] * 3, genes=["g", "h"])
    np.save("c.npy", vectors)
    np.testing.assert_array_equal(called("compare c.npz --by arm --columns pcs")[1][0], vectors)
    np.testing.assert_array_equal(called("independence c.npy --x 0,1 --y 3")[1][0], vectors[:, :2])


def test_independence_takes_columns_and_a_kernel_for_each_side(called):
    name, (x, y), options = called("independence a.csv --x size,square --y shop --kernel-y delta")
    assert (name, list(x), list(y)) == ("independence", ["size", "square"], ["shop"])
    assert options["kernel"] == (None, ks.kernels.Delta())
    assert options["names"] == ("the x columns", "shop")


def test_either_file_may_hold_the_design_and_it_is_not_tested(called):
    np.save("c.npy", np.zeros((60, 2)))
    _, (_, y), options = called("independence c.npy a.csv --strata shop")
    assert "shop" not in y
    assert options["strata"].tolist() == ["u", "v", "w"] * 20


def test_each_file_may_have_its_own_encoding(run, called):
    for encoding in ("utf-8", "cp1252"):
        Path(f"{encoding}.csv").write_text("town,size\nKöln,1\nBonn,2\n", encoding)
    line = "compare utf-8.csv cp1252.csv"
    assert re.search("not utf-8.*once for each", run(f"{line} --encoding utf-8").stderr)
    _, (x, y), _ = called(f"{line} --encoding utf-8 --encoding cp1252")
    assert x["town"].tolist() == y["town"].tolist() == ["Köln", "Bonn"]


def test_a_lone_column_of_sentences_is_text(called):
    rows = (f"this is the {i}th review,{i % 2}\n" for i in range(30))
    Path("t.csv").write_text("review,stars\n" + "".join(rows))
    assert called("compare t.csv --by stars")[1][0][2] == "this is the 2th review"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare a.csv", "two files or more"),
        ("compare a.csv b.csv --by arm", "two files or more"),
        ("compare a.csv absent.csv", "absent.csv cannot be read"),
        ("compare - -", "Standard input"),
        ("compare a.csv --by shops", "Did you mean 'shop'"),
        ("compare a.csv --by size", "2 rows or more for each value"),
        ("compare a.csv --no-header --by arm", "no header.*'column0' to 'column4'"),
        ("compare a.csv b.csv --exclude sizes", "no column 'sizes'"),
        ("compare a.csv --by arm --columns arm", "No column of a.csv is left"),
        ("compare a.csv b.csv --kernel rbf", "Choose from .*Gaussian"),
        ("compare a.csv b.csv --kernel gaussian:width=1", "it has bandwidth"),
        ("compare a.csv b.csv --kernel energy --bandwidth 1", "does not apply"),
        ("compare a.csv b.csv --alpha often", "--alpha"),
        ("compare a.csv b.csv --report absent/r.html", "no folder"),
        ("compare a.csv b.csv --encoding klingon", "no encoding"),
        ("independence a.csv --x size", "--x and --y"),
        ("compare a.csv b.csv --type size", "not COLUMN=TYPE"),
        ("compare a.csv b.csv --type size=text --type size=time", "two types"),
    ],
)
def test_bad_input_is_one_line_and_status_2(run, line, message):
    outcome = run(line)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert re.fullmatch(f"Error: .*{message}.*\n", outcome.stderr)


def test_a_fault_is_not_mistaken_for_a_rejection(run, monkeypatch):
    monkeypatch.setitem(vars(ks), "two_sample", lambda *data, **options: 1 / 0)
    assert run("compare a.csv b.csv --fail-on-reject").exit_code == 3


def test_types_and_several_design_columns_are_passed_on(called):
    line = "compare a.csv b.csv --type size=category --type a=b=text --groups shop,arm"
    _, (x, _), options = called(f"{line} --strata arm --strata shop --type shop=category")
    assert options["types"] == {"size": "category", "a=b": "text"}
    assert options["groups"][0][[0, 31]].tolist() == ["u/p", "v/q"]
    assert options["strata"][1][[0, 31]].tolist() == ["p/u", "q/v"]
    assert list(x) == ["size", "square", "noise, raw"]


@pytest.fixture
def visits(run):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 2)), columns=["v", "w"])
    table["seen"] = pd.date_range("2024", periods=200, freq="h")
    table["patient_id"] = np.arange(200) // 5
    table["arm"] = np.repeat(["p", "q"], 100)
    table["shop"] = rng.choice(["u", "v"], 200)
    table.to_csv("visits.csv", index=False)
    table.to_parquet("visits.parquet")
    table.set_index("seen").to_parquet("indexed.parquet")


@pytest.mark.usefixtures("visits")
@pytest.mark.parametrize(
    "line",
    [
        "compare visits.csv --by arm --columns v",
        "compare visits.parquet --by arm --exclude w,seen,patient_id,shop",
        "independence visits.csv --x v --y w",
    ],
)
def test_times_and_subjects_stay_without_being_tested(called, line, monkeypatch):
    monkeypatch.setattr("kernscope.io.files._CELLS_IN_MEMORY", 0)
    _, (x, *_), options = called(line)
    assert list(x) == ["v", "seen", "patient_id"]
    assert options["types"] == {"seen": "time", "patient_id": "subject"}


@pytest.mark.usefixtures("visits")
def test_an_index_stays_and_an_ignored_column_does_not(called):
    line = "compare indexed.parquet --by arm --columns v --type patient_id=ignore"
    _, (x,), options = called(line)
    assert (list(x), "types" in options) == (["v"], False)
    assert pool(dict(zip("pq", options["by"].parts(x), strict=True))).context.timed
