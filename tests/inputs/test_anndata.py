"""An AnnData gives the test of its matrix, under its genes' names."""

import json
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse

import kernscope as ks
from kernscope._runtime.arrays import to_dense
from kernscope.cli import main
from kernscope.inputs.detect import opened
from kernscope.inputs.samples import pool

QUICK = {"rng": 0, "n_resamples": 199, "workers": 1}
GAUSSIAN = ks.kernels.Gaussian()
NAMED = {"kernel": GAUSSIAN, **QUICK}
GENES = ["ACTB", "ID3", "ISG15", "CD14", "MS4A1", "NKG7"]


def make_cells(form=sparse.csr_matrix):
    """ISG15 rises in the treated monocytes."""
    rng = np.random.default_rng(0)
    obs = pd.DataFrame(index=[f"cell{i}" for i in range(240)])
    obs["condition"] = pd.Categorical(rng.choice(["ctrl", "stim"], 240))
    obs["cell_type"] = pd.Categorical(rng.choice(["B", "mono"], 240))
    obs["depth"] = rng.uniform(1, 2, 240)
    counts = rng.poisson(1.0, (240, 6)).astype(np.float32)
    counts[:, 2] += 9 * ((obs["condition"] == "stim") & (obs["cell_type"] == "mono"))
    data = ad.AnnData(form(counts), obs, pd.DataFrame(index=GENES))
    data.layers["log"] = np.log1p(counts)
    data.obsm["X_pca"] = counts @ rng.normal(size=(6, 3))
    data.obsm["X_umap"] = rng.normal(size=(240, 2))
    return data


@pytest.fixture
def cells():
    return make_cells()


def halves(data):
    return [data[data.obs["condition"] == name] for name in ("ctrl", "stim")]


def test_genes_keep_their_names_and_cells_their_order(cells):
    result = ks.k_sample(cells, by="condition", **QUICK)
    assert result.statistic == ks.two_sample(*(own.X for own in halves(cells)), **QUICK).statistic
    assert sparse.issparse(result._evidence.data.pooled.parts[0])
    assert result.columns()[0].name == "ISG15"
    assert "ISG15: " in str(result)
    assert "mono (" in "".join(result.summary(labels="cell_type"))
    changed = cells.X[:, 2].toarray().ravel() >= 9
    assert changed[result.typical().over_represented].all()
    assert (
        changed[
            max(result.segments(), key=lambda row: row.shares["stim"] - row.shares["ctrl"]).rows[
                "stim"
            ]
        ].mean()
        > 0.8
    )
    witness = result.witness(cells)
    assert witness[changed].mean() > witness[~changed].mean()
    for points in (cells[:, ::-1], cells.to_df().iloc[:, ::-1], cells.X):
        np.testing.assert_allclose(result.witness(points), witness, rtol=1e-5)
    with pytest.raises(ks.InputError, match="lack column 'ACTB'"):
        result.witness(cells[:, 1:])
    (axes,) = result.plot("map").axes
    drawn = np.sort(axes.collections[0].get_offsets(), axis=0)
    np.testing.assert_allclose(drawn, np.sort(cells.obsm["X_umap"], axis=0))
    assert "UMAP" in axes.get_xlabel()


def test_genes_are_matched_by_name(cells):
    x, y = halves(cells)
    expected = ks.mmd2(x.X[:, 1:5], y.X[:, 1:5], kernel=GAUSSIAN)
    y = y[:, [5, 4, 3, 2, 1]].copy()
    y.var_names = y.var_names.str.lower()
    result = ks.two_sample(x[:, :5], y, **NAMED)
    assert result.statistic == pytest.approx(expected, rel=1e-4)
    assert result.unshared_columns == ("ACTB", "nkg7")
    ignored = {"ACTB": "ignore", "NKG7": "ignore"}
    assert not ks.two_sample(x, y, types=ignored, **NAMED).unshared_columns
    assert ks.mmd2(x[:, :5], y.to_df(), kernel=GAUSSIAN) == pytest.approx(expected, rel=1e-4)


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_repeated_names_need_one_order(cells):
    cells.var_names = ["a", "a.1", "a", "b", "a", "c"]
    x, y = halves(cells)
    names = [feature.column for feature in pool({"x": x, "y": y}).features]
    assert names == ["a", "a.1", "a.2", "b", "a.3", "c"]
    with pytest.raises(ks.InputError, match="several columns named 'a'"):
        pool({"x": x, "y": y[:, ::-1]})


@pytest.mark.parametrize("option", ["strata", "groups", "given", "weights"])
def test_options_name_columns_of_obs(cells, option):
    x, y = halves(cells)
    name = "cell_type" if option in ("strata", "groups") else "depth"
    values = {option: [own.obs[name].to_numpy() for own in (x, y)]}
    expected = ks.two_sample(x.obsm["X_pca"], y.obsm["X_pca"], **values, **NAMED).statistic
    options = {option: name, "use_rep": "X_pca", **NAMED}
    assert ks.two_sample(x, y, **options).statistic == pytest.approx(expected)
    assert ks.k_sample(cells, by="condition", **options).statistic == pytest.approx(expected)


def test_sides_are_paired_by_the_cells_names(cells):
    expected = ks.hsic(cells.layers["log"], cells.obsm["X_pca"], kernel=GAUSSIAN)
    found = ks.hsic(cells, cells[::-1], use_rep=("log", "X_pca"), kernel=GAUSSIAN)
    assert found == pytest.approx(expected)
    result = ks.independence(cells, cells.obs["condition"][::-1], strata="cell_type", **QUICK)
    assert result.reject
    assert result.columns()[0].name == "ISG15"


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_files_are_read_in_part_and_left_alone(tmp_path, monkeypatch, form):
    monkeypatch.setattr("kernscope.io.h5ad._BLOCK_VALUES", 400)
    cells, path = make_cells(form), tmp_path / "cells.h5ad"
    cells.write_h5ad(path)
    before, backed = path.read_bytes(), ad.read_h5ad(path, backed="r")
    rows, columns = np.array([200, 3, 90, 91]), [4, 0]
    for source in (path, backed):
        data = opened(source)
        assert sparse.issparse(data.values) == (form is not np.asarray)
        part = opened(source).take(rows).select(columns)
        assert part.names == ["MS4A1", "ACTB"]
        assert (to_dense(part.values) == to_dense(cells.X)[rows][:, columns]).all()
    expected = ks.mmd2(*halves(cells), kernel=GAUSSIAN)
    assert ks.mmd2(*halves(backed), kernel=GAUSSIAN) == pytest.approx(expected)
    assert backed.isbacked
    backed.file.close()
    assert path.read_bytes() == before


def test_only_the_entry_that_is_tested_is_read(cells, tmp_path):
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    with h5py.File(path, "r+") as file:
        del file["X/data"]
    expected = ks.k_sample(cells, by="condition", use_rep="log", **NAMED).statistic
    assert ks.k_sample(path, by="condition", use_rep="log", **NAMED).statistic == expected
    with pytest.raises(ks.InputError, match="cannot be read"):
        ks.k_sample(path, by="condition")


def test_the_object_is_not_changed(cells):
    cells.X.indices[:2], cells.X.data[:2] = cells.X.indices[1::-1], cells.X.data[1::-1]
    cells.X.has_sorted_indices = cells.X.has_canonical_format = False
    before, view = cells.copy(), cells[:100]
    ks.two_sample(cells, view, strata="cell_type", **NAMED)
    assert view.is_view
    assert cells.obs.equals(before.obs)
    assert (cells.X.indices == before.X.indices).all()


def test_cells_sorted_by_small_batches_are_no_series():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 30, 4)).repeat(8, axis=1) + rng.normal(size=(2, 240, 4))
    as_series = ks.two_sample(x, y, **NAMED).design
    cells = ad.AnnData(x), ad.AnnData(y)
    assert ks.two_sample(*cells, **NAMED).design == "rows" != as_series
    assert ks.two_sample(*cells, series=True, **NAMED).design == as_series


def test_donors_of_one_condition_are_subjects_and_other_identifiers_are_not(cells):
    labels = cells.obs["condition"].astype(str) + (np.arange(240) % 6).astype(str)
    cells.obs["guide_id"] = labels
    assert ks.k_sample(cells, by="condition", **NAMED).design == "rows"
    stated = ks.k_sample(cells, by="condition", types={"guide_id": "subject"}, **NAMED)
    cells.obs["donor"] = labels
    assert ks.k_sample(cells, by="condition", **NAMED).design == stated.design == "subjects"
    assert ks.k_sample(cells, by="condition", types={"donor": "ignore"}, **NAMED).design == "rows"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"use_rep": "X_pcs"}, "not in obsm or layers. Did you mean 'X_pca'"),
        ({"use_rep": "log"}, "use_rep='obsm/log' or use_rep='layers/log'"),
        ({"groups": "celltype"}, "in obs. Did you mean 'cell_type'"),
        ({"use_rep": "layers/log"}, "missing value .* column 'CD14'"),
    ],
)
def test_refusals(cells, options, message):
    cells.obsm["log"], cells.layers["log"][0, 3] = cells.obsm["X_pca"], np.nan
    with pytest.raises(ks.InputError, match=message):
        ks.k_sample(cells, by="condition", **options)


def test_the_command_line(cells, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells.write_h5ad("c.h5ad")

    def run(line):
        quick = "--seed 0 --n-resamples 199 --kernel gaussian --json"
        outcome = CliRunner().invoke(main, f"{line} {quick}")
        return json.loads(outcome.stdout) if outcome.exit_code == 0 else outcome.stderr

    line = "compare c.h5ad --by condition --strata cell_type"
    expected = ks.k_sample(cells, by="condition", strata="cell_type", use_rep="log", **NAMED)
    assert run(f"{line} --use-rep log") == expected.to_dict()
    assert not run(f"{line} --exclude isg15")["reject"]
    assert "Did you mean 'ISG15'" in run(f"{line} --columns ISG16")
    assert "--use-rep pca is not in obsm" in run(f"{line} --use-rep pca")
    assert run("independence c.h5ad --y condition")["reject"]
    assert not run("independence c.h5ad --x ACTB")["reject"]
    Path("bad.h5ad").write_text("a,b")
    assert "bad.h5ad cannot be read" in run("compare bad.h5ad --by a")
