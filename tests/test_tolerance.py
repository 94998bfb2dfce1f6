"""Columns' distances against SciPy's, their intervals under designs, and the three verdicts."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import kernscope as ks
from kernscope.explain.gaps import Rows
from kernscope.inference.bounds import Gap, Norm
from kernscope.kernels import Gaussian, Linear, Sinc
from kernscope.resampling.design import Design
from kernscope.resampling.weighing import weighed_bins

QUICK = {"n_resamples": 199, "series": False, "rng": 0}


def people(rng, rows=3000):
    sex = rng.choice(["f", "m"], rows)
    role = np.where(rng.random(rows) < 0.7, np.where(sex == "f", "wife", "husband"), "single")
    return pd.DataFrame({"age": rng.normal(40, 10, rows), "sex": sex, "role": role})


def distances(x, y, **options):
    return {row.name: row for row in ks.two_sample(x, y, **QUICK | options).columns()}


def total_variation(x, y):
    shares = [pd.Series(own).value_counts(normalize=True, dropna=False) for own in (x, y)]
    return shares[0].sub(shares[1], fill_value=0).abs().sum() / 2


def test_distances_are_wasserstein_in_deviations_and_total_variation(rng):
    def table(rows, scale):
        return pd.DataFrame(
            {
                "number": 1e6 + scale * rng.lognormal(size=rows),
                "town": (rng.zipf(1.3, rows) % 400).astype(str),
                "flag": rng.random(rows) < 0.3 * scale,
                "kind": rng.choice(["a", "b", None], rows),
                "gappy": np.where(rng.random(rows) < 0.4 * (scale - 1), np.nan, rng.random(rows)),
            }
        )

    x, y = table(900, 1), table(600, 2)
    found = distances(x, y, types={"town": "category"})
    expected = stats.wasserstein_distance(x.number, y.number) / x.number.std(ddof=0)
    assert found["number"].distance == pytest.approx(expected, rel=1e-6)
    for name in ("town", "flag", "kind"):
        assert found[name].distance == pytest.approx(total_variation(x[name], y[name]))
    assert found["gappy"].distance == pytest.approx(y.gappy.isna().mean())
    assert all(row.low <= row.distance <= row.high for row in found.values())


def test_a_column_that_was_constant_moves_by_the_share_of_other_values(rng):
    x, y = np.full((2, 400, 3), 0.1)
    x[:, 0], y[:, 0] = rng.random((2, 400))
    y[:60, 1] = 1e9
    found = distances(x, rng.permutation(y))
    assert (found["1"].distance, found["1"].low) == pytest.approx((0.15, 0.11), abs=0.01)
    assert (found["2"].distance, found["2"].low) == (0, 0)
    assert 3 / 400 < found["2"].high < 6 / 400


def test_a_shift_has_the_usual_standard_error(rng):
    x, y = rng.standard_normal((2, 4000))
    [row] = distances(x, y + 0.3).values()
    assert row.high - row.low == pytest.approx(2 * 1.96 * (2 / 4000) ** 0.5, rel=0.2)


@pytest.mark.parametrize("sizes", [(300, 300), (1500, 60)])
def test_many_rare_levels_do_not_lift_the_lower_limit(sizes, rng):
    rows = Rows(weighed_bins(sizes, Design(), None, rng), np.arange(sum(sizes)))
    gaps = [
        rows.total_variation(rng.integers(900, size=sum(sizes)), [(0, 1)])[0] for _ in range(60)
    ]
    assert min(gap.estimate for gap in gaps) > 0.5
    assert abs(np.mean([gap.held_out for gap in gaps])) < 0.01
    assert np.mean([gap.low(0.025) > 0 for gap in gaps]) <= 0.05


def test_intervals_follow_the_design(rng):
    def width(x, y, **design):
        [row] = distances(x, y + 0.4, **design).values()
        return row.high - row.low

    label = np.arange(600) % 20
    x, y = rng.standard_normal(20)[label] + 0.2 * rng.standard_normal((2, 600))
    plain = width(x, y)
    assert width(x, y, groups=(label, label + 20)) > 4 * plain
    assert width(x, x + 0.1 * y, paired=True) < 0.6 * plain
    assert width(x, y, strata=(label, label)) < 0.6 * plain
    assert width(x, y, groups=(0 * label, label + 1)) == np.inf


def test_under_strata_the_distance_is_at_a_common_mix(rng):
    labels = rng.random(2000) < 0.2, rng.random(2000) < 0.8
    x, y = (3 * own + rng.standard_normal(2000) for own in labels)
    assert ks.two_sample(x, y, strata=labels, tolerance=0.15, **QUICK).within_tolerance
    assert ks.two_sample(x, y, given=labels, tolerance=0.2, **QUICK).within_tolerance
    assert ks.two_sample(x, y, tolerance=0.15, **QUICK).reject


@pytest.mark.parametrize(
    ("change", "verdict", "name"),
    [
        (lambda y, rng: y, "within", None),
        (lambda y, rng: y.assign(age=y.age + 1.5), "unknown", "age"),
        (lambda y, rng: y.assign(age=y.age + 3), "beyond", "age"),
        (lambda y, rng: y.assign(sex=rng.permutation(y.sex)), "beyond", "all columns together"),
    ],
)
def test_the_three_verdicts(change, verdict, name, rng):
    result = ks.two_sample(people(rng), change(people(rng), rng), tolerance=0.15, **QUICK)
    assert (result.reject, result.within_tolerance) == (verdict == "beyond", verdict == "within")
    assert [row.name for row in result.distances() if row.verdict != "within"] == [name][
        : bool(name)
    ]
    opening = {
        "within": "x and y are within",
        "unknown": "Too few rows",
        "beyond": "x and y differ by",
    }
    assert result.headline().startswith(opening[verdict])
    assert ("not quite alike" in str(result)) == (verdict == "unknown")
    record = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (record["tolerance"], record["distances"][0]["verdict"]) == (0.15, verdict)
    assert result.panels[0] == "distances"
    assert "exceeds 0.15" in result.methods()


def test_rows_that_cannot_be_compared_are_not_within_the_tolerance(rng):
    (x, y), strata = rng.standard_normal((2, 1000)), (np.zeros(1000), np.arange(1000) >= 500)
    for design in ({"strata": strata}, {"given": strata}):
        result = ks.two_sample(x, y + 100 * strata[1], tolerance=0.4, **design, **QUICK)
        assert (result.reject, result.within_tolerance) == (False, False)
        assert "rows with no like in another sample: 50.0% of y" in str(result)


def test_repeated_rows_are_not_within_the_tolerance_under_weights(rng):
    x, y = rng.standard_normal((2, 900, 3))
    y, weights = rng.permutation(y[np.arange(900) % 600]), rng.uniform(0.9, 1, 900)
    result = ks.two_sample(x, y, weights=(weights, None), tolerance=0.3, **QUICK)
    assert [row.name for row in result.distances() if row.verdict != "within"] == ["repeated rows"]


def test_the_near_linear_method_bounds_the_whole_mmd(rng):
    (x, y), options = rng.standard_normal((2, 1200, 30)), QUICK | {"tolerance": 0.03}
    result = ks.two_sample(x, y + 0.3, kernel=Gaussian(2.2), method="approximate", **options)
    [row] = result.distances()
    assert row.distance**2 == pytest.approx(ks.mmd2(x, y + 0.3, kernel=Gaussian(2.2)), rel=0.05)


def test_zeros_and_ones_are_a_flag_in_any_container(rng):
    x, y = rng.random((2, 500)) < [[0.02], [0.2]]
    for form in (np.asarray, lambda flags: {"0": 1 * flags}, lambda flags: {"0": flags}):
        assert distances(form(x), form(y))["0"].distance == pytest.approx(y.mean() - x.mean())


@pytest.mark.parametrize("tolerance", [1e-200, 1e200])
def test_any_positive_tolerance_has_a_verdict(tolerance, rng):
    x, y = rng.standard_normal((2, 100))
    assert ks.two_sample(x, y + 2, tolerance=tolerance, **QUICK).reject == (tolerance < 1)


def test_a_missing_column_is_never_within_the_tolerance(rng):
    result = ks.two_sample(people(rng), people(rng).drop(columns="sex"), tolerance=0.3, **QUICK)
    assert (result.reject, result.within_tolerance) == (False, False)


def test_several_samples_are_measured_in_pairs_or_from_the_control(rng):
    middle, low, high = rng.standard_normal((3, 3000)) + np.array([[0], [-0.2], [0.2]])
    samples, options = {"middle": middle, "low": low, "high": high}, QUICK | {"tolerance": 0.3}
    row = ks.k_sample(samples, **options).distances()[0]
    assert (row.verdict, row.first, row.second) == ("beyond", "low", "high")
    assert ks.k_sample(samples, control="middle", **options).within_tolerance


def test_texts_and_sparse_rows_have_distances(rng):
    x, y = (sparse.csr_array(rng.poisson(rate, (400, 5)) * 1.0) for rate in (0.3, [1, *[0.3] * 4]))
    assert ks.two_sample(x, y, tolerance=0.5, **QUICK).distances()[0].name == "0"
    texts = [" ".join(rng.choice(list("abcdefghij"), 4)) for _ in range(600)]
    later = [f"{text} fish" if place % 2 else text for place, text in enumerate(texts[300:])]
    result = ks.two_sample(texts[:300], later, tolerance=0.2, **QUICK)
    assert result.reject
    assert (result.columns()[0].name, result.columns()[0].distance) == ("fish", pytest.approx(0.5))


def test_a_named_kernel_is_tested_on_its_mmd(rng):
    x, y = rng.standard_normal((2, 1000))
    gap, error = 0.4 + y.mean() - x.mean(), ((x.var() + y.var()) / 1000) ** 0.5
    for shift, verdict in ((-2.2, "beyond"), (-1.3, "unknown"), (1.7, "unknown"), (2.3, "within")):
        result = ks.two_sample(x, y + 0.4, kernel=Linear(), tolerance=gap + shift * error, **QUICK)
        [row] = result.distances()
        assert (row.verdict, row.unit) == (verdict, "MMD")
        assert result.pvalue == pytest.approx(stats.norm.cdf(shift), abs=0.025)


def test_limits_invert_the_tests():
    gap = Gap(0.9, 0.8, 0.01, 0.002, 0.02, 12)
    norm = Norm(0.05, 1e-3, 2e-3, 9e-6, 20)
    for bounded in (gap, norm):
        assert bounded.above(bounded.low(0.03)) == pytest.approx(0.03)
    assert gap.high(0.05) == pytest.approx(
        0.9 + stats.t.ppf(0.95, 12) * (0.01 + 0.0036 + 0.0162) ** 0.5
    )


def test_the_level_holds_at_the_boundary(rng):
    def verdicts():
        x, y = rng.standard_normal((2, 300))
        mmd = (2 * (1 - np.exp(-1 / 24)) / 3**0.5) ** 0.5
        named = ks.two_sample(x, y + 0.5, kernel=Gaussian(1.0), tolerance=mmd, **QUICK)
        [row] = named._with_distances(named._changes())
        return named.reject, named.within_tolerance, not row.low <= 0.5 <= row.high

    assert np.mean([verdicts() for _ in range(80)], axis=0).max() <= 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerance": 0}, "positive, finite"),
        ({"tolerance": "0.1"}, "positive, finite"),
        ({"method": "linear"}, "keeps no rows"),
        ({"kernel": Sinc()}, "not positive definite"),
    ],
)
def test_a_tolerance_that_cannot_be_tested_is_refused(options, message, rng):
    with pytest.raises(ks.InputError, match=message):
        ks.two_sample(*rng.random((2, 30)), **{"tolerance": 0.1, **options})


def test_without_a_tolerance_there_is_no_verdict_on_one(rng):
    result = ks.two_sample(*rng.random((2, 30)), **QUICK)
    assert result.within_tolerance is None
    with pytest.raises(ks.InputError, match="no tolerance="):
        result.distances()
