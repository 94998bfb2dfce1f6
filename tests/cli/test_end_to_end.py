import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernscope as ks


def test_a_rejection_names_the_columns_and_sets_the_status_only_on_request(run):
    outcome = run("compare a.csv b.csv --seed 0")
    assert outcome.exit_code == 0
    assert "size" in outcome.stdout
    assert "noise, raw:" not in outcome.stdout
    assert run("compare a.csv b.csv --seed 0 --fail-on-reject").exit_code == 1
    assert run("compare a.csv same.csv --seed 0 --fail-on-reject").exit_code == 0


def test_many_changed_columns_get_a_table_without_the_others(run):
    x = np.random.default_rng(0).normal(size=(2, 50, 8))
    np.save("x.npy", x[0])
    np.save("y.npy", x[1] + 3 * (np.arange(8) < 5))
    table = run("compare x.npy y.npy --seed 0").stdout.partition("\n\n")[2]
    assert sorted(line[0] for line in table.splitlines()[1:]) == [*"01234"]


def test_json_is_the_librarys_result(run):
    printed = json.loads(run("compare a.csv same.csv --seed 3 --json").stdout)
    result = ks.two_sample(pd.read_csv("a.csv"), Path("same.csv"), rng=3)
    assert printed["pvalue"] == result.pvalue


def test_three_samples(run):
    assert json.loads(run("compare a.csv same.csv b.csv --seed 0 --json").stdout)["reject"]
    assert run("compare a.csv same.csv b.csv --seed 0 --control a.csv").exit_code == 0


@pytest.mark.parametrize("design", ["--paired", "--strata shop", "--series", "--kernel energy"])
def test_designs(run, design):
    assert run(f"compare a.csv b.csv --seed 0 --fail-on-reject {design}").exit_code == 1


def test_advice_is_given_as_options(run):
    np.save("n.npy", [[1.0], [np.nan], [3.0]])
    outcome = run("compare n.npy n.npy")
    assert outcome.exit_code == 2
    assert "row 1, column 0. Pass --missing drop" in outcome.stderr


def test_names_stay_text(run):
    for name in "ab":
        table = pd.read_csv(f"{name}.csv")
        table = table.rename(columns={"size": "<script>[red]", "square": "\x1b[2Jgone"})
        table.to_csv(f"{name}.csv", index=False)
    printed = run("compare a.csv b.csv --seed 0", color=True).stdout
    assert "<script>[red]" in printed
    assert "\x1b" not in printed


def test_the_demo_finds_its_drift_as_a_module():
    command = [sys.executable, "-m", "kernscope", "demo", "--fail-on-reject"]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert (finished.returncode, finished.stderr) == (1, "")
    assert "delivery_days" in finished.stdout


def test_reading_a_table_imports_no_frame_library(run):
    code = (
        "import sys, kernscope as ks; ks.two_sample(ks.read('a.csv'), ks.read('b.csv'));"
        "assert not {'pandas', 'polars', 'narwhals'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
