"""weights=: the estimates against naive sums, the level, the explanations, and refusals."""

from itertools import permutations

import numpy as np
import oracles
import pandas as pd
import pytest
from scipy import sparse, stats

import kernscope as ks
from kernscope.engine.bins import Bins
from kernscope.kernels import Energy, Gaussian, Linear
from kernscope.resampling.relabelling import Relabel
from kernscope.resampling.signs import tempered
from kernscope.statistics.feature_views import squared_gaps

QUICK = {"n_resamples": 199, "series": False, "rng": 0}
KERNEL, FORMULA = Gaussian(1.2), oracles.gaussian(1.2)


def tilted(rng, rows, columns=2, shift=0.7):
    """Rows drawn off centre, with the weights that make them standard normal."""
    x = rng.standard_normal((rows, columns))
    x[:, 0] += shift
    return x, np.exp(-shift * x[:, 0])


def survey(rng, rows=1500):
    """People over 50 are taken four times as often as others."""
    age = rng.uniform(20, 70, 3 * rows).round()
    people = pd.DataFrame({"age": age, "pay": rng.normal(age, 8), "plan": "basic"})
    people.loc[rng.random(len(age)) < age / 100, "plan"] = "full"
    chance = np.where(age > 50, 1, 0.25)
    taken = people.assign(weight=1 / chance)[rows:]
    return people[:rows], taken[rng.random(len(taken)) < 1 / taken.weight].reset_index(drop=True)


@pytest.mark.parametrize("unbiased", [True, False])
def test_mmd2_weighs_each_pair_by_the_product_of_its_weights(unbiased, rng):
    (x, y), (a, b) = rng.standard_normal((2, 300, 2)), rng.lognormal(size=(2, 300))
    within = [np.outer(w, w) - unbiased * np.diag(w * w) for w in (a, b)]
    expected = np.average(FORMULA(x, x), weights=within[0])
    expected += np.average(FORMULA(y, y), weights=within[1])
    expected -= 2 * np.average(FORMULA(x, y), weights=np.outer(a, b))
    options = {"kernel": KERNEL, "unbiased": unbiased, "weights": (a, b)}
    assert ks.mmd2(x, y, **options) == pytest.approx(expected, rel=1e-9)
    assert ks.two_sample(x, y, **options, **QUICK).statistic == pytest.approx(expected, rel=1e-8)
    near = ks.two_sample(x, y, method="approximate", **options, **QUICK).statistic
    assert near == pytest.approx(expected, abs=5e-4)


def test_the_unbiased_hsic_is_a_weighted_mean_over_sets_of_four_rows(rng):
    (x, y), w = rng.standard_normal((2, 8, 2)), rng.lognormal(size=8)
    k, m = FORMULA(x, x), oracles.energy(y, y)
    fours = list(permutations(range(8), 4))
    terms = [k[a, b] * (m[a, b] - 2 * m[a, c] + m[c, d]) for a, b, c, d in fours]
    expected = np.average(terms, weights=w[np.array(fours)].prod(axis=1))
    assert ks.hsic(x, y, kernel=(KERNEL, Energy()), weights=w) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("kernel", [KERNEL, Linear()])
def test_whole_weights_give_the_biased_estimates_of_repeated_rows(kernel, rng):
    (x, y), counts = rng.standard_normal((2, 700, 2)), rng.integers(4, size=700)
    y += 0.3 * x
    options, repeated = {"kernel": kernel, "unbiased": False}, np.arange(700).repeat(counts)
    expected = ks.hsic(x[repeated], y[repeated], **options)
    assert ks.hsic(x, y, weights=counts, **options) == pytest.approx(expected, rel=1e-9)
    result = ks.independence(x, y, weights=counts, **options, **QUICK)
    assert (result.statistic, result.reject) == (pytest.approx(expected, rel=1e-9), True)
    expected = ks.mmd2(x[repeated], y, **options)
    assert ks.mmd2(x, y, weights=(counts, None), **options) == pytest.approx(expected, rel=1e-9)


def test_flipped_gaps_are_signed_sums_at_the_observed_size(rng):
    masses, sums = rng.uniform(1, 3, 6), rng.standard_normal((1, 6))
    sample = np.array([0, 0, 1, 1, 1, 1], np.int16)
    bins = Bins(sample, sample, 0 * sample, masses, lot=np.arange(6), squares=masses**2)
    flips, centred = Relabel(bins).draw(99, rng), bins.centred(sums.T).T
    contrast = bins.contrast() * np.sqrt(1 / (1 / np.bincount(sample, masses)).sum())
    expected = []
    for pattern in range(32):
        flipped = contrast * [1, *(1 - 2 * (pattern >> place & 1) for place in range(4, -1, -1))]
        kept = (flipped - flipped @ masses / masses.sum()) ** 2 @ masses**2
        expected.append((centred[0] @ flipped) ** 2 * (contrast**2 @ masses**2) / kept)
    assert squared_gaps(centred, flips)[0, 1:] == pytest.approx(expected[1:], rel=1e-4)
    assert flips.scatter(centred.T @ centred)[1:] == pytest.approx(expected[1:], abs=1e-6)


def test_only_a_lack_of_variance_tempers_a_square():
    assert tempered(np.array(10.0), np.array(2.0), np.array([-1, 0, 6])) == pytest.approx(
        [10, 10, 4]
    )


def test_equal_weights_give_the_unweighted_result(rng):
    x, y = rng.standard_normal((2, 30, 2))
    same = np.full(30, 2.5), np.full(30, 0.1 + 0.2)
    plain = ks.two_sample(x, y, **QUICK).to_dict()
    assert ks.two_sample(x, y, weights=same, **QUICK).to_dict() == plain
    assert ks.two_sample(x, y, weights=(None, None), **QUICK).to_dict() == plain
    weighted = ks.independence(x, y, weights=same[0], **QUICK)
    assert weighted.to_dict() == ks.independence(x, y, **QUICK).to_dict()
    assert ks.mmd2(x, y, kernel=KERNEL, weights=same) == ks.mmd2(x, y, kernel=KERNEL)


def test_the_level_holds_for_a_small_skewed_sample_beside_a_large_one(rng):
    pvalues = []
    for _ in range(150):
        (x, weights), y = tilted(rng, 110, 1), rng.standard_normal(400)
        options = {"kernel": Linear(), "weights": (weights, None), **QUICK}
        pvalues.append(ks.two_sample(np.exp(x), np.exp(y), **options).pvalue)
    assert np.mean(np.array(pvalues) <= 0.05) <= 0.08
    assert 0.3 < np.median(pvalues) < 0.7


def test_fine_kernels_are_not_always_at_the_top_of_their_null(rng):
    def pvalue():
        x, y = rng.standard_normal((2, 70, 8))
        weights = rng.uniform(1, 2, (2, 70))
        return ks.two_sample(x, y, kernel=Gaussian(0.6), weights=weights, **QUICK).pvalue

    assert (
        stats.kstest([pvalue() for _ in range(40)], "uniform", alternative="greater").pvalue > 0.01
    )


@pytest.mark.parametrize("method", ["exact", "approximate"])
def test_weights_undo_oversampling_and_the_explanation_is_weighted(method, rng):
    census, sample = survey(rng)
    options = {"weights": (None, "weight"), "method": method, **QUICK}
    assert ks.two_sample(census, sample.drop(columns="weight"), **QUICK).reject
    assert not ks.two_sample(census, sample, **options).reject

    sample["pay"] += 4
    result = ks.two_sample(census, sample, **options)
    row, *others = result.columns()
    mean = np.average(sample.pay, weights=sample.weight)
    distance = stats.wasserstein_distance(census.pay, sample.pay, None, sample.weight)
    assert (row.name, row.values["y"]) == ("pay", pytest.approx(mean))
    assert row.distance == pytest.approx(distance / census.pay.std(ddof=0))
    assert min(other.pvalue for other in others) > 0.05
    assert 0.55 < result.effect().estimate < 0.7
    segment = result.segments()[0]
    share = sample.weight[segment.rows["y"]].sum() / sample.weight.sum()
    assert segment.shares["y"] == pytest.approx(share)
    assert "weighted distributions" in result.methods()


def test_a_link_that_only_selection_made_is_weighted_away(rng):
    x, y, z = rng.standard_normal((3, 2000))
    chance = np.where(x * y > 0, 1, 0.2)
    table = pd.DataFrame({"x": x, "y": y, "z": z + 0.4 * x, "w": 1 / chance})
    table = table[rng.random(2000) < chance]
    assert ks.independence(table.x, table.y, **QUICK).reject
    assert not ks.independence(table.x, table.y, weights=table.w[::-1], **QUICK).reject
    result = ks.independence(table[["x", "w"]], table[["y", "z"]], weights="w", **QUICK)
    assert {row.name for row in result.columns() if row.pvalue <= 0.05} == {"x", "z"}
    assert result.strength == pytest.approx(0.37, abs=0.12)


def test_several_samples_and_their_pairs(rng):
    (a, weights), (b, c) = tilted(rng, 400), rng.standard_normal((2, 400, 2))
    by_name = {"c": None, "b": None, "a": weights}
    result = ks.k_sample({"a": a, "b": b, "c": c + 0.5}, weights=by_name, **QUICK)
    assert {row.first + row.second for row in result.pairs() if row.reject} == {"ac", "bc"}


def test_rows_of_no_weight_take_no_part(rng):
    (x, y), weights = rng.standard_normal((2, 50, 2)), np.arange(50) >= 20
    x[:20] += 50
    expected = ks.mmd2(x[20:], y, kernel=Gaussian())
    assert ks.mmd2(x, y, kernel=Gaussian(), weights=(weights, None)) == pytest.approx(expected)
    x[0] = np.nan
    for form in (np.asarray, pd.DataFrame):
        result = ks.two_sample(form(x), form(y - 0.5), weights=(weights, None), **QUICK)
        assert result.statistic == ks.two_sample(form(x[20:]), form(y - 0.5), **QUICK).statistic
        assert result.typical(50).under_represented.min() == 20
    expected = ks.independence(x[20:], y[20:], **QUICK).statistic
    assert ks.independence(x, y, weights=weights, **QUICK).statistic == expected


def test_weights_taken_from_a_table_are_not_tested(rng):
    x, y = (pd.DataFrame({"a": rng.random(200), "w": rng.uniform(w, w + 1, 200)}) for w in (1, 5))
    result = ks.two_sample(x, y, weights=(x.w, y.w.to_numpy()), **QUICK)
    assert result.statistic == ks.two_sample(x, y, weights="w", **QUICK).statistic
    assert "Left out, as holding the weights: column 'w'." in result.notes


def test_weights_follow_their_rows_when_some_are_dropped(rng):
    (x, y), weights = rng.standard_normal((2, 90, 2)), rng.uniform(1, 3, 90)
    expected = ks.mmd2(x[5:], y, kernel=KERNEL, weights=(weights[5:], None))
    x[:5, 0] = np.nan
    found = ks.mmd2(x, y, kernel=KERNEL, weights=(weights, None), missing="drop")
    assert found == pytest.approx(expected)


def test_sparse_rows_take_weights(rng):
    x, y = (sparse.csr_array(rng.poisson(0.2, (300, 30)) * 1.0) for _ in range(2))
    more = 1 + 6 * (x[:, [3]].toarray()[:, 0] > 0)
    rows = ks.two_sample(x, y, weights=(more, None), **QUICK).columns()
    assert [row.name for row in rows if row.pvalue <= 0.05] == ["3"]


def test_under_fifty_effective_rows_nothing_is_significant(rng):
    x, y = rng.standard_normal((2, 200))
    weights = np.r_[np.full(10, 50.0), np.ones(190)]
    for result in (
        ks.two_sample(x, y + 5, weights=(weights, None), tolerance=9, **QUICK),
        ks.independence(x, x + y, weights=weights, **QUICK),
    ):
        assert result.headline().startswith("Too little information")
        assert result.pvalue == result.columns()[0].pvalue == 1
        assert not getattr(result, "within_tolerance", False)
        assert " within" not in str(getattr(result, "distances", str)())
        assert "Caution: The rows are weighted, and worth about 18.9" in str(result)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1, 1], "row 1 of x is negative"),
        ([1, 1, np.nan, 1], "row 2 of x is blank"),
        ([1, None, 1, 1], "blank"),
        (pd.array([1, None, 1, 1], "Int64"), "blank"),
        ([1, 1, 1, np.inf], "row 3 of x is infinite"),
        ([0, 0, 0, 0], "all zero"),
        ([1, 1, 1], "each of the 4 rows of x, and has 3"),
        (list("abcd"), "must all be numbers"),
        (np.ones((4, 2)), "one number for each row"),
        ("wieght", "no column 'wieght'. Did you mean 'weight'"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    table = {"size": [1.0, 2, 4, 8], "weight": [1, 2, 1, 2]}
    with pytest.raises(ks.InputError, match=message):
        ks.two_sample(table, table, weights=(weights, None))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"given": ([1, 2], [1, 2])}, "weights= or given="),
        ({"method": "linear"}, "null of its own"),
        ({"null": "gamma"}, "null of its own"),
        ({"weights": np.ones(60)}, "an array for each of the 2 samples"),
        ({"strata": (np.zeros(60), np.ones(60))}, "No stratum"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message, rng):
    with pytest.raises(ks.InputError, match=message):
        ks.two_sample(*rng.random((2, 60)), **{"weights": rng.random((2, 60)), **options})
