import json
from pathlib import Path

import pandas as pd
import pytest

import kernscope as ks


def test_independence(run):
    line = "independence a.csv --seed 0 --fail-on-reject --x size --y"
    assert (run(line, "square").exit_code, run(line, "noise, raw").exit_code) == (1, 0)


def test_names_stay_text_in_the_report(run):
    for path in ("a.csv", "b.csv"):
        pd.read_csv(path).rename(columns={"size": "<script>[red]"}).to_csv(path, index=False)
    assert run("compare a.csv b.csv --seed 0 --report r.html").exit_code == 0
    page = Path("r.html").read_text("utf-8")
    assert "&lt;script&gt;[red]" in page
    assert "<script>[red]" not in page


@pytest.mark.parametrize("target", ["a.csv", "page.html", "link.html"])
def test_a_report_replaces_no_other_file_and_says_so_before_reading(run, target):
    Path("page.html").write_text("<!doctype html><body><p>kernscope: my notes</p></body>")
    Path("link.html").symlink_to("a.csv")
    before = Path(target).read_bytes()
    outcome = run(f"compare --report {target} absent.csv b.csv")
    assert (outcome.exit_code, Path(target).read_bytes()) == (2, before)
    assert "not a kernscope report" in outcome.stderr
    with pytest.raises(ks.InputError, match="not a kernscope report"):
        ks.two_sample("a.csv", "b.csv", rng=0).report(target)


def test_a_report_replaces_an_empty_file_or_a_report(run):
    Path("r.html").touch()
    for other, verdict in (("same.csv", "accept"), ("b.csv", "reject")):
        assert run(f"compare a.csv {other} --seed 0 --report r.html").exit_code == 0
        assert f'<header class="{verdict}">' in Path("r.html").read_text("utf-8")


def test_typical_rows_go_by_a_column_that_is_not_tested(run):
    table = pd.concat([pd.read_csv("a.csv"), pd.read_csv("b.csv")], ignore_index=True)
    table["month"] = ["May"] * 60 + ["June"] * 60
    table["remark"] = [f"{month} says {i}" for i, month in enumerate(table["month"])]
    table.sample(frac=1, random_state=0).to_csv("both.csv", index=False)
    line = "compare both.csv --by month --labels remark --seed 0 --report r.html --coordinates"
    printed = run(line, "size,size").stdout.splitlines()
    heading = next(line for line in printed if line.startswith("Typical rows of "))
    assert printed[printed.index(heading) + 1].split()[0] == heading.split()[3].rstrip(",")
    assert not any("remark" in line for line in printed)
    assert "Where the samples differ" in Path("r.html").read_text("utf-8")
    assert run("compare a.csv b.csv same.csv --labels shop").exit_code == 2


def test_given_names_covariates(run):
    linked = json.loads(run("independence b.csv --x size --y square --given shop --json").stdout)
    assert (linked["given"], linked["reject"]) == (["shop"], True)
    line = "compare a.csv b.csv --columns square --seed 0 --json"
    assert json.loads(run(line).stdout)["reject"]
    assert not json.loads(run(f"{line} --given size,shop").stdout)["reject"]
    assert "--given" in run("compare a.csv b.csv --strata size").stderr
