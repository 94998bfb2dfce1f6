import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernscope as ks
from kernscope.cli.flags import with_flags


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
    np.save("y.npy", x[1] + 3 * (np.arange(8) < 6))
    table = run("compare x.npy y.npy --seed 0").stdout.split("\n\n")[1]
    assert sorted(line[0] for line in table.splitlines()[1:]) == [*"012345"]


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


def test_a_column_that_one_file_lacks_fails_the_gate_unless_it_is_excluded(run):
    pd.read_csv("a.csv").drop(columns="shop").to_csv("less.csv", index=False)
    line = "compare a.csv less.csv --seed 0"
    assert run(line).exit_code == 0
    assert run(f"{line} --fail-on-reject").exit_code == 1
    assert run(f"{line} --fail-on-reject --exclude shop").exit_code == 0
    assert run(f"{line} --fail-on-reject --columns size").exit_code == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGPIPE's error")
@pytest.mark.parametrize(
    ("line", "status"),
    [("compare a.csv a.csv --json", 0), ("compare a.csv b.csv --fail-on-reject", 1), ("-h", 141)],
)
def test_a_closed_pipe_leaves_the_verdicts_status(run, line, status):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "kernscope", *line.split()]
    finished = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (finished.returncode, finished.stderr) == (status, b"")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Pass types={'a': 'day-first'}.", "Pass --type a=day-first."),
        (
            """Pass types={"it's": 'text', 'b': 'time'}""",
            """Pass --type 'it'"'"'s=text' --type b=time""",
        ),
        (
            "x's rows need series=False, or y's groups=.",
            "x's rows need --no-series, or y's --groups.",
        ),
        (
            "Column 'a method=GET' needs missing=\"drop\".",
            "Column 'a method=GET' needs --missing drop.",
        ),
        ("alpha=1.csv and b/null=2.csv differ", "alpha=1.csv and b/null=2.csv differ"),
    ],
)
def test_advice_becomes_flags_and_the_users_words_stay(text, shown):
    assert with_flags(text, ["alpha=1.csv"]) == shown


def test_a_level_that_looks_like_advice_is_printed_as_it_is(run):
    for name, count in (("x.csv", 5), ("y.csv", 55)):
        levels = ["method=GET"] * count + ["method=PUT"] * (60 - count)
        pd.DataFrame({"series=1": levels}).sample(frac=1, random_state=0).to_csv(name, index=False)
    printed = run("compare x.csv y.csv --seed 0").stdout
    assert "series=1" in printed
    assert "--" not in printed
