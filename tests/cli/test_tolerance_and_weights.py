import json

import numpy as np
import pandas as pd

import kernscope as ks


def test_only_a_difference_beyond_the_tolerance_fails(run):
    beyond = run(
        "compare a.csv b.csv --columns size --tolerance 0.5 --fail-on-reject --report r.html"
    )
    assert (beyond.exit_code, "Beyond the tolerance:\n  size:" in beyond.output) == (1, True)
    within = run("compare a.csv b.csv --columns size --tolerance 9 --fail-on-reject --json")
    assert (within.exit_code, json.loads(within.output)["within_tolerance"]) == (0, True)
    assert "positive" in run("compare a.csv b.csv --tolerance -1").output


def test_a_column_of_weights_gives_the_librarys_result(run):
    table = pd.read_csv("a.csv").assign(w=np.linspace(1, 2, 60))
    table.to_csv("w.csv", index=False)
    found = run("compare w.csv same.csv --weights w --seed 0 --json")
    expected = ks.two_sample(table, pd.read_csv("same.csv"), weights=("w", None), rng=0)
    assert json.loads(found.stdout)["pvalue"] == expected.pvalue
    assert "same.csv has no column 'w', so its rows have equal weights" in found.stderr
    found = run("independence w.csv --x size --y square --weights w --seed 0")
    assert "worth about 58 rows" in found.output
    assert "Too little information" in run("compare w.csv --by arm --weights w").output
    assert "has no column 'v'" in run("compare w.csv same.csv --weights v").output
