"""Raw p-values below the resamples' floor, and false-discovery rates, in every kind of table."""

import numpy as np
import pytest
from scipy import sparse, stats

import kernscope as ks
from kernscope.engine.bins import Bins
from kernscope.engine.runner import Runner
from kernscope.features.sparse_ranks import rank_sums
from kernscope.inference.tails import raw_pvalues
from kernscope.inputs.samples import pool
from kernscope.resampling.signs import Signs

QUICK = {"n_resamples": 199, "series": False, "rng": 0}


def assert_adjusted(by_rate, family_wise):
    raw = [row.raw_pvalue for row in by_rate]
    assert [row.pvalue for row in by_rate] == pytest.approx(stats.false_discovery_control(raw))
    assert sorted(raw) == sorted(row.raw_pvalue for row in family_wise)
    assert all(row.raw_pvalue <= row.pvalue for row in family_wise)


def normal_pvalues(observed, arrangements=np.inf):
    def draw(count, batch):
        return Signs(np.random.default_rng(batch).standard_normal(count), False)

    def score(places, resamples):
        return np.square([[observed[place], *resamples.values] for place in places])

    return raw_pvalues(score, np.arange(len(observed)), draw(1999, 0), draw, 1999, arrangements)


def test_small_pvalues_are_counted_and_then_fitted_on_the_safe_side():
    observed = np.array([1.0, 3.2, 3.6, 5.0, 6.5, 9.0])
    (pvalues, counted), truth = normal_pvalues(observed), 2 * stats.norm.sf(observed)
    assert counted.tolist() == [True] * 3 + [False] * 3
    assert pvalues[:3] == pytest.approx(truth[:3], rel=0.5)
    assert (pvalues[3:] > truth[3:] / 2).all()
    assert (pvalues[3:] < [1e-5, 1e-7, 1e-9]).all()
    assert normal_pvalues(observed[[3]]).pvalues == pvalues[3]
    assert normal_pvalues(observed, 1e6).pvalues[-1] == 2e-6


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_columns_have_raw_pvalues_and_false_discovery_rates(form, rng):
    x, y = rng.poisson(0.6, (2, 400, 30)) * 1.0
    y[:, 0] += rng.poisson(0.6, 400)
    result = ks.two_sample(form(x), form(y), **QUICK)
    assert_adjusted(result.columns("fdr"), result.columns())
    first, second, *_ = result.columns()
    assert (first.name, first.exact, second.exact) == ("0", False, True)
    assert first.pvalue == pytest.approx(30 * first.raw_pvalue)
    assert first.raw_pvalue < 1e-7
    assert result.to_dict()["columns"][0] == first.to_dict()


def test_a_design_that_cannot_reach_a_level_says_so(rng):
    x, y = rng.standard_normal((2, 100, 3))
    patients = np.arange(100) // 50
    result = ks.two_sample(x, y + 9, groups=(patients, patients + 2), **QUICK)
    assert min(row.raw_pvalue for row in result.columns("fdr")) >= 0.25
    assert result.headline().startswith("Too little information")


def test_sparse_ranks_are_those_of_the_dense_column(rng):
    values = rng.integers(-2, 4, (40, 3)) * (rng.random((40, 3)) < 0.5)
    pooled = pool({"x": sparse.csr_array(values[:20]), "y": sparse.csr_array(values[20:])})
    rows = np.arange(40, dtype=np.int16)
    sums = rank_sums(pooled, Bins(rows, rows // 20, 0 * rows, np.ones(40)), Runner())
    scores = stats.norm.ppf((stats.rankdata(values, axis=0) - 0.5) / 40)
    assert sums[:, 0] - sums[0, 0] == pytest.approx(scores - scores[0], abs=1e-5)
    filled = values[:, 1] != 0
    bend = np.cos(2 * np.pi * (stats.rankdata(values[filled, 1]) - 0.5) / filled.sum())
    assert sums[filled, 2, 1] == pytest.approx(bend - bend.mean(), abs=1e-5)
    assert not sums[~filled, 1:, 1].any()


def test_a_rare_sparse_column_that_changes_in_shape_alone_is_found(rng):
    x, y = (sparse.random_array((600, 2100), density=0.15, rng=rng, format="lil") for _ in range(2))
    filled = np.arange(600) % 12 == 0
    x[:, 7] = filled * rng.uniform(4, 6, 600)
    y[:, 7] = filled * (5 + rng.choice([-3, 3], 600) + rng.uniform(-1, 1, 600))
    listing = ks.two_sample(x.tocsr(), y.tocsr(), **QUICK)._listing()
    assert len(listing.pvalues) == 2100
    [row] = listing.table("fwer", 1)
    assert (row.name, row.pvalue < 0.01) == ("7", True)


def test_a_screen_of_features_finds_lines_bends_and_waves(rng):
    x = rng.uniform(-1, 1, (500, 40))
    y = x[:, 0] + 2 * x[:, 1] ** 2 + np.cos(8 * np.pi * x[:, 2]) + rng.normal(0, 0.3, 500)
    result = ks.independence(x, y, **QUICK)
    assert_adjusted(result.columns("fdr"), result.columns())
    found = {
        row.name: row.shape
        for row in result.columns("fdr")
        if row.side == "x" and row.pvalue < 1e-3
    }
    assert found == {"0": "rising", "1": "not monotone", "2": "not monotone"}


def test_columns_given_covariates_have_them_too(rng):
    (x, y), z = rng.standard_normal((2, 200, 5)), rng.standard_normal((2, 200))
    y[:, 0] += 1 + x[:, 1]
    for result in (
        ks.two_sample(x, y, given=list(z), **QUICK),
        ks.independence(x, y, given=z[0], **QUICK),
    ):
        assert_adjusted(result.columns("fdr"), result.columns())
        assert result.columns()[0].raw_pvalue < 1e-4
        assert not any(row.exact for row in result.columns())


def test_pairs_of_samples_and_of_variables_have_them_too(rng):
    samples = rng.standard_normal((4, 200)) + np.array([[0], [0], [0.4], [1]])
    result = ks.k_sample(list(samples), **QUICK)
    assert_adjusted(result.pairs("fdr"), result.pairs())
    samples[1] += samples[0]
    result = ks.joint_independence(samples.T, **QUICK)
    assert_adjusted(result.pairs("fdr"), result.pairs())
    assert result.pairs()[0].raw_pvalue < 1e-6


def test_a_false_discovery_rate_lists_no_fewer_segments(rng):
    x, y = rng.random((2, 800, 4))
    y[:80, 0], y[80:160, 1], y[160:200, 2] = 0.99, 0.01, 0.5
    result = ks.two_sample(x, rng.permutation(y), **QUICK)
    family_wise, by_rate = (
        {row.columns: row for row in result.segments(how)} for how in ("fwer", "fdr")
    )
    assert len(family_wise) >= 2
    for columns, row in family_wise.items():
        assert row.raw_pvalue <= by_rate[columns].pvalue <= row.pvalue
    with pytest.raises(ks.InputError, match="adjust must be one of"):
        result.segments("holm")


def guides(rng, groups=130):
    labels = np.array(["control"] * 600 + [f"g{place % groups}" for place in range(20 * groups)])
    table = {name: rng.standard_normal(len(labels)) for name in "abc"} | {"guide": labels}
    table["b"] += 1.8 * (labels == "g3")
    table["c"] *= 1 + 4 * (labels == "g7")
    return table


def test_a_screen_says_which_groups_changed_and_how(rng, tmp_path):
    table = guides(rng)
    table["guide"][-1] = "lone"
    result = ks.k_sample(table, by="guide", control="control", **QUICK)
    rows = {row.second: row for row in result.pairs()}
    assert {name for name, row in rows.items() if row.reject} == {"g3", "g7"}
    mean = table["b"][table["guide"] == "g3"].mean()
    assert rows["g3"].change.startswith(f"b: higher in g3: mean {mean:.3g}")
    assert rows["g7"].change.startswith("c: wider in g7")
    assert rows["g3"].effect == pytest.approx(stats.norm.cdf(1.8 / 2**0.5), abs=0.1)
    assert (rows["lone"].change, rows["lone"].pvalue) == ("untestable: too few rows", 1)
    assert (
        result.pvalue
        == rows[result.pairs()[0].second].pvalue
        == pytest.approx(130 * result.pairs()[0].raw_pvalue)
    )
    assert_adjusted(
        *([r for r in result.pairs(how) if r.second != "lone"] for how in ("fdr", "fwer"))
    )
    null = [row for name, row in rows.items() if name not in ("g3", "g7", "lone")]
    assert stats.kstest([row.raw_pvalue for row in null], "uniform").pvalue > 0.01
    assert np.mean([row.effect for row in null]) == pytest.approx(0.5, abs=0.03)
    assert result.headline().startswith("Differences in 2 of 130 groups against control")
    result.report(tmp_path / "screen.html")
    assert "c: wider in g7" in (tmp_path / "screen.html").read_text()


@pytest.mark.parametrize("option", ["groups", "strata"])
def test_a_screen_allows_for_subjects_and_strata(option, rng):
    labels = np.append(np.zeros(400, int), np.arange(1, 14).repeat(40)[:-39])
    shared = (
        np.arange(len(labels)) // 5
        if option == "groups"
        else (labels > 0) * np.arange(len(labels)) % 2 | np.arange(len(labels)) % 8 // 7
    )
    values = (
        3 * rng.standard_normal(shared.max() + 2)[shared]
        + 5 * (option == "strata") * shared
        + rng.standard_normal(len(labels))
    )
    assert ks.k_sample(values, by=labels, control=0, **QUICK).reject
    assert not ks.k_sample(values, by=labels, control=0, **{option: shared}, **QUICK).reject


def test_a_few_pairs_have_effects_and_changes_too(rng):
    table = guides(rng, 4)
    row = ks.k_sample(table, by="guide", control="control", **QUICK).pairs()[0]
    assert (row.second, row.change[:16], row.effect > 0.75) == ("g3", "b: higher in g3:", True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"control": None}, "Name it with control="),
        ({"control": "contorl"}, "Did you mean 'control'"),
        ({"tolerance": 0.1}, "does not take tolerance="),
        ({"kernel": ks.kernels.Gaussian("cv")}, "one fixed"),
    ],
)
def test_what_a_screen_cannot_do_is_refused(options, message, rng):
    with pytest.raises(ks.InputError, match=message):
        ks.k_sample(guides(rng), by="guide", **{"control": "control", **options})


@pytest.mark.parametrize("form", [np.asarray, list, lambda values: {"value": values}])
def test_a_sample_of_one_row_in_any_form_is_passed_over(form, rng):
    sizes = {"control": 50, "other": 20, "lone": 1}
    samples = {name: form(rng.standard_normal(size)) for name, size in sizes.items()}
    result = ks.k_sample(samples, control="control", **QUICK)
    assert "in 1 group against control" in result.headline()
    assert result.pairs()[-1].change == "untestable: too few rows"


def test_a_screen_that_finds_groups_only_by_rate_says_so(rng):
    labels = np.append(np.zeros(12, int), [*np.arange(1, 9).repeat(2), 9])
    result = ks.k_sample(rng.random(29) + 9 * (labels > 0), by=labels, control=0, **QUICK)
    assert not result.reject
    assert 'pairs(adjust="fdr") finds 8 groups' in repr(result)
