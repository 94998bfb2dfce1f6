"""`k_sample(data, by=)` is the test of the parts, with the rows numbered in the whole."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import kernscope as ks
from kernscope.inputs.samples import pool
from kernscope.inputs.split import Split

QUICK = {"rng": 0, "n_resamples": 99, "workers": 1}
NAMED = {"kernel": ks.kernels.Gaussian(), **QUICK}


@pytest.fixture(scope="module")
def table():
    """Shuffled arms, some blank, and a cohort of high values in b."""
    rng = np.random.default_rng(0)
    arm = rng.choice(np.array(["a", "b", None]), 300, p=[0.45, 0.45, 0.1])
    value = rng.normal(size=300) + 8 * ((arm == "b") & (rng.random(300) < 0.4))
    columns = {"v": value, "u": rng.normal(size=300), "arm": arm}
    return pd.DataFrame(columns, index=rng.permutation(300) + 1000)


def halves(table):
    return [table[table["arm"] == arm].drop(columns="arm") for arm in "ab"]


def test_rows_are_numbered_in_the_data_as_given(table):
    table = table.assign(u=table["u"].mask(np.arange(300) % 9 == 0))
    result = ks.k_sample(table, by="arm", missing="drop", **QUICK)
    apart = ks.two_sample(*halves(table), missing="drop", **QUICK)
    assert (result.test, result.statistic) == ("two_sample", apart.statistic)
    assert f"blank in 'arm' were left out ({table['arm'].isna().sum()})" in result.notes[0]
    of_b = np.flatnonzero(table["arm"] == "b")
    assert (result.typical().over_represented == of_b[apart.typical().over_represented]).all()
    assert (result.segments()[0].rows["b"] == of_b[apart.segments()[0].rows["y"]]).all()
    assert "counted from 0 within all the data" in str(result)
    printed = result.summary(labels=[f"{arm} label" for arm in table["arm"]])
    heading = next(line for line in printed if line.startswith("Typical rows of b"))
    assert printed[printed.index(heading) + 1].strip().startswith("b label")


@pytest.mark.parametrize("option", ["groups", "strata", "weights", "given"])
def test_options_are_columns_or_run_over_all_the_rows(table, option):
    values = pd.Series(np.arange(300.0) % 20 + 20, table.index).where(table["arm"].notna())
    holding = table.assign(extra=values)
    apart = ks.two_sample(*halves(holding), **{option: "extra"}, **NAMED)
    for data, given in [(holding, "extra"), (table, values[::-1]), (table, values.to_numpy())]:
        result = ks.k_sample(data, by="arm", **{option: given}, **NAMED)
        assert result.statistic == pytest.approx(apart.statistic)
        assert result.design == apart.design
    assert (table["arm"].iloc[result.typical().over_represented] == "b").all()


@pytest.mark.parametrize(
    "form",
    [
        pl.from_pandas,
        lambda table: pl.from_pandas(table).lazy(),
        lambda table: pa.Table.from_pandas(table, preserve_index=False),
        lambda table: table.to_dict("list"),
        lambda table: table.to_dict("records"),
        lambda table: table.to_records(index=False),
        lambda table: table.set_index("arm"),
        lambda table: dd.from_pandas(table, 3, sort=False),
    ],
)
def test_any_table_is_split_alike(table, form):
    split, data = Split.of("arm", form(table))
    found = pool(dict(zip(split.names, split.parts(data), strict=True)), adaptive=False)
    for part, expected in zip(found.parts, halves(table), strict=True):
        np.testing.assert_allclose(part, expected, rtol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.coo_array, np.ndarray.tolist])
def test_labels_split_data_without_columns(table, form):
    matrix = table[["v", "u"]].to_numpy()
    result = ks.k_sample(form(matrix), by=table["arm"], **NAMED)
    assert result.statistic == pytest.approx(ks.mmd2(*halves(table), kernel=NAMED["kernel"]))


def test_a_gram_matrix_is_split_both_ways(table):
    matrix, kernels = table[["v", "u"]].to_numpy(), ks.kernels
    result = ks.k_sample(matrix @ matrix.T, by=table["arm"], kernel=kernels.Precomputed(), **QUICK)
    assert result.statistic == pytest.approx(ks.mmd2(*halves(table), kernel=kernels.Linear()), 1e-4)


def test_a_file_needs_as_many_rows_as_labels(table, tmp_path):
    table.to_csv(path := tmp_path / "t.csv")
    with pytest.raises(ks.InputError, match="has 300 rows, and by= has labels for 4"):
        ks.k_sample(path, by=[0, 0, 1, 1])
    with pytest.raises(ks.InputError, match=r"Column 'genes' has 2 rows.*Exclude it"):
        ks.k_sample({**table, "genes": ["g", "h"]}, by="arm")


def test_several_columns_give_their_combinations(table):
    split, rest = Split.of(["arm", "high"], table.assign(high=table["u"] > 0))
    assert (split.names, list(rest)) == (["a/False", "a/True", "b/False", "b/True"], ["v", "u"])
    assert (split.rows[3] == np.flatnonzero((table["arm"] == "b") & (table["u"] > 0))).all()


def test_the_control_is_a_value_of_the_column(table):
    assert ks.k_sample(table, by="arm", control="b", method="linear").names == ("b", "a")
    doses = table[["v"]].assign(dose=np.arange(300.0) % 3 * 5)
    result = ks.k_sample(doses, by="dose", control=5.0, **NAMED)
    assert (result.names, result.control, len(result.pairs())) == (("0", "5", "10"), "5", 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "arms"}, "no column 'arms'. Did you mean 'arm'"),
        ({"by": "arm", "control": "bb"}, "not among the samples. Did you mean 'b'"),
        ({"by": "v"}, "'v' has 300 values. More than 128"),
        ({"by": ["a"] * 150 + ["b"] * 149 + ["c"]}, "'c' only at row 299"),
        ({"by": ["a", "b"] * 10}, "has 300 rows, and by= has labels for 20"),
        ({"by": 3}, "a column's name or a label for each row"),
        ({"by": "arm", "groups": np.arange(9)}, "groups= has 9 rows"),
        ({"by": "arm", "use_rep": "X_pca"}, "for an AnnData"),
        ({}, "name a column with by="),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(ks.InputError, match=message):
        ks.k_sample(table, **options)
