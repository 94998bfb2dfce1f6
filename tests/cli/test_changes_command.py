import json

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def _log(run, rng):
    step = np.arange(120)
    table = {"when": 2000 + step, "size": rng.normal(size=120) + 9 * (step >= 70)}
    table = pd.DataFrame(table | {"noise": rng.normal(size=120)})[::-1]
    table.to_csv("log.csv", index=False)
    np.save("log.npy", table.to_numpy())


@pytest.mark.parametrize(
    ("line", "column"),
    [
        ("log.csv --time when", "size"),
        ("log.csv --time when --columns size", "size"),
        ("log.csv --type when=time --exclude when,noise", "size"),
        ("log.npy --time 0", "1"),
    ],
)
def test_the_change_comes_with_its_time(run, line, column):
    result = run(f"changes {line} --json --fail-on-reject --n-resamples 99 --seed 0")
    [change] = json.loads(result.stdout)["changes"]
    assert (change["row"], change["time"], change["columns"]) == (70, 2070, [column])
    assert result.exit_code == 1


def test_steady_rows_pass_and_a_misspelt_time_is_refused(run):
    steady = run("changes log.csv --columns noise --fail-on-reject --n-resamples 99 --seed 0")
    assert (steady.exit_code, steady.stdout[:15]) == (0, "No change found")
    refused = run("changes log.csv --time whn")
    assert refused.exit_code == 2
    assert "'when'" in refused.stderr
