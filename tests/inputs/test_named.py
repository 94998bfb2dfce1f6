"""A design given as the name of a column."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import kernscope as ks
from kernscope.inputs.tables.picking import Named, shared_labels

rng = np.random.default_rng(0)
X, Y = (
    pd.DataFrame(
        {"a": rng.normal(size=48), "b": rng.normal(size=48), "Patient": np.arange(48) // 4 + first}
    )
    for first in (0, 12)
)
TESTED = ["a", "b"]


def lazily(frame):
    return pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=2)


FORMS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "lazy polars": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.Table.from_pandas,
    "dask": lazily,
    "dict": lambda frame: frame.to_dict("list"),
    "records": lambda frame: frame.to_dict("records"),
    "structured": lambda frame: frame.to_records(index=False),
}


def assert_same(result, expected):
    assert (result.pvalue, result.notes) == (expected.pvalue, expected.notes)
    assert result.statistic == pytest.approx(expected.statistic)


@pytest.mark.parametrize("form", FORMS)
def test_a_name_gives_what_its_labels_give(form):
    result = ks.two_sample(FORMS[form](X), FORMS[form](Y), groups="patient", rng=0)
    assert_same(result, ks.two_sample(X[TESTED], Y[TESTED], groups=(X.Patient, Y.Patient), rng=0))
    assert len(result.witness(Y)) == len(Y)


def test_files_and_several_samples(tmp_path):
    X.to_csv(tmp_path / "x.csv", index=False)
    other = Y.assign(Patient=X.Patient.astype(float))
    result = ks.k_sample([tmp_path / "x.csv", other, other], strata="Patient", rng=0)
    samples = [X[TESTED], Y[TESTED], Y[TESTED]]
    assert_same(result, ks.k_sample(samples, strata=[X.Patient] * 3, rng=0))


@pytest.mark.parametrize("holders", ["x", "y", "xy"])
def test_either_side_may_hold_the_column(holders):
    x, y = (X[[c, *["Patient"] * (side in holders)]] for side, c in zip("xy", TESTED, strict=True))
    result = ks.independence(x, y, groups="Patient", rng=0)
    assert_same(result, ks.independence(X[["a"]], X[["b"]], groups=X.Patient, rng=0))


def test_labels_are_spelt_alike_in_every_dtype():
    days = np.array(["2024-01-01", "2024-01-02"], "M8[D]")
    table = Named("x", {"d": days, "ns": days.astype("M8[ns]"), "id": np.array([1, 2**60 + 1])})
    assert table.labels("d").tolist() == table.labels("ns").tolist() == days.astype(str).tolist()
    assert table.labels("id").tolist() == ["1", str(2**60 + 1)]


@pytest.mark.parametrize(
    ("test", "x", "y", "message"),
    [
        (ks.two_sample, X, Y.rename(columns={"Patient": "Patients"}), "Did you mean 'Patients'"),
        (ks.two_sample, X.to_numpy(), Y, "x has no column 'Patient'. It is not a table"),
        (ks.two_sample, X, Y.assign(Patient=Y.Patient.where(Y.index != 3)), "blank at row 3"),
        (ks.two_sample, X[["Patient"]], Y, "No column of x is left"),
        (ks.independence, X, Y, "differs between the sides"),
        (ks.independence, X.a, Y[TESTED], "y has no column 'Patient'. It has 'a', 'b'"),
    ],
)
def test_refusals(test, x, y, message):
    with pytest.raises(ks.InputError, match=message):
        test(x, y, groups="Patient")


def test_several_columns_give_one_label_for_each_combination():
    columns = {"a": ["x/y", "x", "x", "x/y"], "b": ["z", "y/z", "z", "z"]}
    labels = Named("x", columns).labels(["a", "b"])
    assert (labels[0] == labels).tolist() == [True, False, False, True]
    sides = [Named(name, {name: values}) for name, values in columns.items()]
    assert shared_labels(sides, ["a", "b"]).tolist() == labels.tolist()
