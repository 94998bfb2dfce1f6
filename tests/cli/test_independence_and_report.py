from pathlib import Path

import pandas as pd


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
