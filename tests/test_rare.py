"""What the caps on levels and words would hide, and what ranks would."""

import pickle

import numpy as np
import oracles
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats

import kernscope as ks
from kernscope.resampling.dealing import Units, deal
from kernscope.resampling.relabelling import Relabel
from kernscope.statistics.lopsided import most_lopsided

QUICK = {"n_resamples": 399, "series": False, "rng": 0}
METHODS = pytest.mark.parametrize("method", ["exact", "approximate"])
CELL_VIEWS = {"one rare item", "many rare items", "wild values", "far tail"}


def beside_noise(rng, values):
    return pd.DataFrame(rng.standard_normal((len(values), 6))).add_prefix("n").assign(c=values)


def products(rng, rows, tail="old"):
    """Seventy common levels, which fill the cap, and a long tail."""
    common = rng.random(rows) < 0.8
    numbers = np.where(common, rng.integers(70, size=rows), rng.integers(120, size=rows))
    return np.array([f"{'top' if c else tail}-{n}x" for c, n in zip(common, numbers, strict=True)])


def refunds(rng, rows, unit=1.0):
    return unit * rng.uniform(40, 90, rows) * (rng.random(rows) < 0.04)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(4, 40), min_size=2, max_size=4), st.integers(0, 99))
def test_the_ratio_is_the_g_statistic_over_its_dispersion(sizes, seed):
    rng = np.random.default_rng(seed)
    bins = deal(sizes, Units(), rng)
    held = (rng.permutation(bins.count) < 5).astype(float)
    relabellings = Relabel(bins).draw(30, rng)
    expected = np.zeros(len(relabellings))
    for sample in range(len(sizes)):
        tables = [
            stats.contingency.crosstab(labels == sample, held).count
            for labels in relabellings.labels
        ]
        squares, ratios = (
            np.array([stats.chi2_contingency(t, False, kind).statistic for t in tables])
            for kind in ("pearson", "log-likelihood")
        )
        expected = np.maximum(expected, ratios / max(squares.mean(), 1))
    observed, largest = most_lopsided(sparse.csr_array(held[None]), relabellings)
    np.testing.assert_allclose(largest, expected, atol=1e-4, rtol=1e-4)
    assert observed[0] == largest[0]


@METHODS
@pytest.mark.parametrize("sizes", [(1200, 1200), (3000, 150)])
def test_a_new_level_beyond_the_cap_is_found_and_named(method, sizes, rng):
    old, new = (products(rng, size).astype(object) for size in sizes)
    count = 14 if sizes[1] > 1000 else 9
    new[:count] = "fresh"
    result = ks.two_sample(beside_noise(rng, old), beside_noise(rng, new), method=method, **QUICK)
    top = result.columns()[0]
    assert result.reject
    assert (top.name, top.level, top.direction) == ("c", "fresh", "more often")
    assert top.values == pytest.approx({"x": 0, "y": count / sizes[1]})
    assert set(result.typical(count).over_represented) == set(range(count))
    assert pickle.loads(pickle.dumps(result)).to_dict()["columns"][0]["level"] == "fresh"


@METHODS
def test_many_rare_levels_that_are_replaced(method, rng):
    x, y = (beside_noise(rng, products(rng, 1200, tail)) for tail in ("old", "new"))
    result = ks.two_sample(x, y, method=method, **QUICK)
    assert result.pvalue < 0.01
    assert result.columns()[0].change.startswith("many levels changed; most of all, ")


def test_one_new_level_among_few_is_not_called_many(rng):
    x, y = rng.choice(list("abcdefghij"), (2, 600)).astype(object)
    y[:120] = "k"
    result = ks.two_sample(beside_noise(rng, x), beside_noise(rng, y), **QUICK)
    assert result.columns()[0].change == "'k' more often in y: share 20.0% against 0.0%"


def test_a_rare_sparse_column_is_found_among_all(rng):
    x, y = rng.random((2, 400, 2600), np.float32) < 0.08
    x[:, 2599], y[:, 2599] = False, np.arange(400) < 26
    result = ks.two_sample(sparse.csr_array(x), sparse.csr_array(y), **QUICK)
    assert result.reject
    assert result.columns()[0].name == "2599"
    assert result.columns()[0].values == pytest.approx({"x": 0, "y": 26 / 400})
    assert "1 of 2,600 columns" in str(result)


@METHODS
@pytest.mark.parametrize("unit", [1000, 0.01, 30])
def test_a_mostly_zero_column_in_another_unit(method, unit, rng):
    x, y = beside_noise(rng, refunds(rng, 700)), beside_noise(rng, refunds(rng, 700, unit))
    result = ks.two_sample(x, y, method=method, **QUICK)
    top = result.columns()[0]
    assert result.reject
    assert (top.name, top.direction) == ("c", "more often")
    assert top.values == pytest.approx({"x": 0, "y": np.mean(y.c != 0)})


@pytest.mark.parametrize(("code", "count"), [(9999, 12), (-999, 12), (-999, 200)])
def test_a_code_for_missing_is_quoted(code, count, rng):
    x, y = rng.normal(40, 10, (2, 1000, 5))
    y[:count, 3] = code
    result = ks.two_sample(x, y, **QUICK)
    top = result.columns()[0]
    assert result.reject
    assert (top.name, top.level, top.size) == (
        "3",
        f"exactly {code}",
        pytest.approx(count / 1000),
    )
    assert np.argmax(result.witness([[40] * 5, [40, 40, 40, code, 40]])) == 1


def test_wild_values_in_one_of_several_samples(rng):
    samples = dict(zip("abcd", rng.standard_normal((4, 500, 4)), strict=True))
    samples["c"][:14, 1] = 500
    result = ks.k_sample(samples, control="a", **QUICK)
    assert result.columns()[0].change.startswith("exactly 500 more often in c: share 2.8% against")
    assert [row.second for row in result.pairs() if row.reject] == ["c"]


def test_a_subject_with_many_rare_rows_does_not_hide_a_new_level(rng):
    who = np.repeat(np.arange(40), 20)
    x, y = rng.choice(list("abcdef"), (2, 800)).astype(object)
    for sample, tag in ((x, "p"), (y, "q")):
        for subject in range(10):
            sample[who == subject] = f"{tag}{subject}z"
    y[200::40] = "new"
    tables = [beside_noise(rng, sample) for sample in (x, y)]
    result = ks.two_sample(*tables, groups=(who, who + 40), **QUICK)
    assert result.reject
    assert result.columns()[0].level == "new"


def test_plain_data_pay_for_no_view_of_cells(rng):
    for rows in (50, 2000):
        results = (ks.two_sample(*rng.standard_normal((2, rows, 5)), **QUICK) for _ in range(6))
        assert sum(bool(CELL_VIEWS & {view.name for view in each.views}) for each in results) <= 1


@pytest.mark.parametrize("design", ["rows", "subjects", "strata"])
def test_the_level_holds_with_rare_items_and_tails(design):
    def draw(rng, who, site):
        level = rng.zipf(1.4, len(who)) % 90
        wild = rng.random(len(who)) < 0.03
        if design == "subjects":
            level, wild = level[who], wild[who]
        if design == "strata":
            level, wild = level + 3 * site, wild & (site == 1)
        values = np.where(wild, 9999, rng.standard_normal(len(who)))
        return pd.DataFrame({"c": [f"{n}th" for n in level], "v": values})

    pvalues = []
    for rng in map(np.random.default_rng, range(80)):
        who = np.arange(300) // 3, np.arange(90) // 3
        site = (rng.random(300) < 0.3).astype(int), (rng.random(90) < 0.7).astype(int)
        given = {"subjects": {"groups": (who[0], who[1] + 100)}, "strata": {"strata": site}}
        options = QUICK | {"n_resamples": 99, "rng": rng} | given.get(design, {})
        result = ks.two_sample(*map(draw, [rng] * 2, who, site), **options)
        pvalues.append([result.pvalue, result.columns()[0].pvalue])
    assert np.mean(np.array(pvalues) <= 0.05, axis=0).max() <= oracles.most_false_alarms(80)


@pytest.mark.parametrize("side", ["x", "y"])
@pytest.mark.parametrize("stratified", [False, True])
def test_dependence_on_levels_beyond_the_cap(side, stratified, rng):
    levels = products(rng, 1500)
    effects = dict(zip(np.unique(levels), rng.standard_normal(190), strict=False))
    values = [1.5 * effects[level] * level.startswith("old") for level in levels]
    sides = [pd.DataFrame({"c": levels}), values + rng.standard_normal(1500)]
    strata = np.arange(1500) % 2 if stratified else None
    result = ks.independence(*sides[:: 1 if side == "x" else -1], strata=strata, **QUICK)
    assert next(view for view in result.views if view.name == "rare items").pvalue < 0.05
    assert next(row for row in result.columns() if row.name == "c").pvalue < 0.05


def test_the_level_of_independence_holds_with_rare_levels():
    def test(rng):
        levels = pd.DataFrame({"c": np.sort(products(rng, 500))})
        return ks.independence(levels, rng.standard_normal(500), n_resamples=59, rng=rng)

    assert oracles.rejection_rate(test, 50) <= oracles.most_false_alarms(50)
