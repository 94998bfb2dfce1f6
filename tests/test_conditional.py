"""`given=`: what is found, what is not, and what is refused."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import kernscope as ks
from kernscope.kernels import Gaussian, Linear

QUICK = {"n_resamples": 499, "rng": 0, "workers": 1}


def confounded(seed, n=300, link=0.0):
    rng = np.random.default_rng(seed)
    z, (a, b) = rng.normal(size=(n, 2)), rng.normal(size=(2, n))
    f = np.sin(2 * z[:, 0]) + z[:, 0] * z[:, 1]
    return f + a / 2, f + (b + link * a) / 2, z


def staff(seed, n, mean_age, extra_hours=0.0, spread=1.0):
    rng = np.random.default_rng(seed)
    age, team = rng.normal(mean_age, 8, n), rng.choice(["a", "b", "c"], n)
    hours = 45 - (age - 45) ** 2 / 40 + 3 * (team == "a") + extra_hours + rng.normal(0, 3, n)
    pay = age + spread * rng.normal(0, 5, n)
    return pd.DataFrame({"age": age, "team": team, "hours": hours, "pay": pay})


def false_alarms(test, runs=20):
    return sum(test(seed).reject for seed in range(runs))


def test_a_common_cause_is_no_link():
    def test(seed):
        x, y, z = confounded(seed)
        return ks.independence(x, y, given=z, **QUICK)

    assert ks.independence(*confounded(0)[:2], **QUICK).reject
    assert false_alarms(test) <= 3


def test_a_link_is_found_against_the_common_cause_and_explained():
    x, y, z = confounded(0, link=-0.75)
    table = pd.DataFrame({"dose": x, "u": z[:, 0], "idle": np.random.default_rng(1).random(300)})
    result = ks.independence(
        table, pd.DataFrame({"pain": y, "v": z[:, 1]}), given=["u", "v"], **QUICK
    )
    assert result.given == ("u", "v")
    found = {row.name: row for row in result.columns()}
    assert set(found) == {"dose", "idle", "pain"}
    assert (found["dose"].partner, found["dose"].shape) == ("pain", "falling")
    assert found["dose"].pvalue < 0.01 < found["idle"].pvalue
    assert result.strength == pytest.approx(0.6, abs=0.12)
    assert "given u and v" in result.headline()
    assert "Shah" in result.methods()


@pytest.mark.parametrize(
    ("link", "view"),
    [(lambda a, z: a * np.sign(z), "varying location"), (lambda a, z: a * a, "spread")],
)
def test_links_without_a_correlation(link, view):
    z, a, b = np.random.default_rng(0).normal(size=(3, 300))
    result = ks.independence(z + a, z + b + 0.6 * link(a, z), given=z, **QUICK)
    assert (result.reject, result.views[0].name) == (True, view)


def test_rare_flags_that_never_meet_are_not_dependent():
    x, y = np.zeros((2, 400))
    x[:20], y[20:40] = 1, 1
    rng = np.random.default_rng(0)
    order = rng.permutation(400)
    assert ks.independence(x[order], y[order], given=rng.normal(size=400), **QUICK).pvalue > 0.2


def test_a_function_of_the_covariates_depends_on_nothing_else():
    z = np.random.default_rng(0).normal(size=(100, 2))
    assert ks.independence(z @ [1, 2], z[:, 0] ** 2, given=z, **QUICK).pvalue == 1


@pytest.mark.parametrize("name", ["patient_id", "site", "day"])
def test_no_covariate_is_left_out_for_its_role_or_its_many_levels(name):
    rng = np.random.default_rng(1)
    level = rng.permutation(400) % 80
    column, f = np.char.add("s", level.astype(str)), 2 * rng.normal(size=80)[level]
    if name == "day":
        column, f = pd.date_range("2020-01-01", periods=400), 2 * np.sin(np.arange(400) / 30)
    x, y = f + rng.normal(size=(2, 400))
    given = pd.DataFrame({name: column, "other": rng.normal(size=400)})
    assert ks.independence(x, y, given=given, **QUICK).pvalue > 0.02
    assert ks.independence(x, y + x - f, given=given, **QUICK).pvalue < 0.01


def test_subjects_and_series_are_not_taken_as_independent_rows():
    subject = np.arange(300) // 10

    def of_subjects(seed):
        rng = np.random.default_rng(seed)
        z, a, b = rng.normal(size=(3, 30))[:, subject] + 0.3 * rng.normal(size=(3, 300))
        return ks.independence(z + a, z + b, given=z, groups=subject, **QUICK)

    def of_series(seed):
        steps = np.random.default_rng(seed).normal(size=(3, 610))
        z, a, b = (np.convolve(own, np.ones(11), "valid") for own in steps)
        return ks.independence(z + a, z + b, given=z, **QUICK)

    assert (of_subjects(0).design, of_series(0).design) == ("subjects", "series")
    assert false_alarms(of_subjects, 12) + false_alarms(of_series, 12) <= 3


def test_covariates_follow_the_index_and_dropped_rows():
    x, y, z = confounded(0)
    x[:5], z[10:13, 0] = np.nan, np.nan
    x, y, z = pd.Series(x), pd.Series(y), pd.DataFrame(z)
    results = [
        ks.independence(x, y, given=own, missing="drop", **QUICK)
        for own in (z, z.sample(frac=1, random_state=0))
    ]
    assert results[0].sizes == (292,)
    assert results[0].pvalue == results[1].pvalue > 0.05


def test_linear_kernels_give_the_squared_partial_covariance():
    z, a, b = np.random.default_rng(0).normal(size=(3, 2000))
    result = ks.independence(z + a, z + b + 2 * a, given=z, kernel=Linear(), **QUICK)
    assert result.statistic == pytest.approx(np.cov(a, b + 2 * a)[0, 1] ** 2, rel=0.05)


def test_a_changed_mix_is_not_changed_behaviour(tmp_path):
    before, older = staff(0, 500, 40), staff(1, 500, 46)
    assert ks.two_sample(before, older, **QUICK).reject
    same = ks.two_sample(before, older, given=["age", "team"], **QUICK)
    assert not same.reject
    assert same.effect().low < 0.5 < same.effect().high

    result = ks.two_sample(before, staff(1, 500, 46, 3), given=["age", "team"], **QUICK)
    hours, pay = result.columns()
    assert (hours.name, hours.direction, pay.pvalue > 0.05) == ("hours", "higher", True)
    assert hours.size == pytest.approx(3, abs=0.5)
    assert result.segments()[0].columns == ("hours",)
    assert 0.6 < result.effect().estimate < 0.8
    low, high = result.witness(pd.DataFrame({"hours": [38, 49], "pay": [43, 43]}))
    assert low < high
    assert len(result.typical(3).over_represented) == 3
    result.report(tmp_path / "report.html")
    assert json.loads(json.dumps(pickle.loads(pickle.dumps(result)).to_dict()))["given"]


def test_a_spread_is_told_as_one():
    x, y = staff(0, 400, 40), staff(1, 400, 44, spread=2)
    row = ks.two_sample(x, y, given=["age", "team"], **QUICK).columns()[0]
    assert (row.name, row.direction) == ("pay", "wider")


def test_a_linear_kernel_gives_the_squared_adjusted_difference():
    rng = np.random.default_rng(0)
    z = rng.normal([[0], [0.5]], size=(2, 500))
    x, y = 3 * z + rng.normal([[0], [2]], 0.2, (2, 500))
    result = ks.two_sample(x, y, given=[*z], kernel=Linear(), **QUICK)
    assert result.effect().mmd2.estimate == pytest.approx(4, rel=0.05)
    assert ks.two_sample(x, y, given=[*z], kernel=[Linear(), Gaussian()], **QUICK).reject


def test_samples_are_compared_where_they_overlap():
    rng = np.random.default_rng(0)
    z = rng.uniform([[0], [1]], [[2], [3]], (2, 300))
    x, y = np.where(z > 2, 9, 0) + rng.normal(size=(2, 300))
    result = ks.two_sample(x, y, given=[*z], **QUICK)
    assert result.sizes == pytest.approx([(z[0] > 1).sum(), (z[1] < 2).sum()], abs=12)
    assert f"{result.sizes[1]} of the 300 rows of y" in str(result)
    assert not result.reject
    with pytest.raises(ks.InputError, match="overlap"):
        ks.two_sample(x, y, given=[z[0], z[1] + 5], **QUICK)


def test_samples_with_one_mix_keep_all_their_rows():
    x, y, z = np.random.default_rng(0).normal(size=(3, 100))
    result = ks.two_sample(x, y + 1, given=(z, z), paired=True, **QUICK)
    assert (result.sizes, result.reject) == ((100, 100), True)


def test_pairs_of_several_samples():
    samples = {"a": staff(0, 200, 40), "b": staff(1, 200, 45), "c": staff(2, 200, 42, 3)}
    result = ks.k_sample(samples, given=["age", "team"], **QUICK)
    assert {row.first + row.second for row in result.pairs() if row.reject} == {"ac", "bc"}
    values = result.columns()[0].values
    assert [values[name] - values["a"] for name in "bc"] == pytest.approx([0, 3], abs=0.8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"given": np.arange(50.0)}, "each of the 300 rows"),
        ({"given": "age"}, "no column 'age'"),
        ({"given": []}, "empty"),
        ({"given": np.full(300, np.nan)}, "given"),
        ({"given": np.ones(300), "null": "gamma"}, "null="),
        ({"given": np.ones(300), "strata": np.ones(300)}, "not both"),
        ({"strata": np.linspace(0, 1, 300)}, "given="),
        ({"strata": np.random.default_rng(0).normal(25, 4, 300).round(1)}, "given="),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ks.InputError, match=message):
        ks.independence(*confounded(0)[:2], **options)


def test_doses_are_strata():
    assert ks.independence(*confounded(0)[:2], strata=np.arange(300) % 3 / 2, **QUICK).reject


def test_the_adapter_separates_a_chain_and_shares_its_regressions():
    a, b, c = np.random.default_rng(0).normal(size=(3, 300))
    b = b / 2 + np.abs(a)
    test = ks.causal.ConditionalTest(np.c_[a, b, c / 2 + np.sin(b), c])
    assert test(0, 2) < 0.01 < test(0, 2, [1]) == test(2, 0, (1,))
    assert test(2, 3, [1]) < 0.01
    assert test._side.cache_info().hits == 1


def test_causal_learn_finds_the_chain():
    search = pytest.importorskip("causallearn.search.ConstraintBased.PC")
    data = np.random.default_rng(0).normal(size=(300, 3)).cumsum(axis=1)
    graph = search.pc(data, 0.01, ks.causal.register(), show_progress=False).G.graph
    assert (graph != 0).tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]


def test_a_pattern_that_both_regressions_miss_is_no_link():
    def test(seed, n=100, link=0.0):
        rng = np.random.default_rng(seed)
        z, (a, b) = rng.normal(size=(n, 4)), rng.normal(0, 0.7, (2, n))
        f = np.where(z[:, 0] > 0, np.where(z[:, 1] > 0.4, 2, z[:, 2]), 1 - 2.5 * (z[:, 3] > 0))
        return ks.independence(f + a, f + b + link * a, given=z, **QUICK)

    assert false_alarms(test) <= 3
    assert any("times as strong as usual" in note for note in test(0).notes)
    assert test(0, 600, link=1.5).reject


def test_rounding_does_not_tell_rows_of_one_level_apart():
    for seed in range(8):
        samples = [staff(2 * seed + own, 200, 40).drop(columns="age") for own in (0, 1)]
        assert ks.two_sample(*samples, given="team", **QUICK).sizes == (200, 200)


def test_a_blank_covariate_does_not_hide_a_common_cause():
    z, a, b = np.random.default_rng(0).normal(size=(3, 300))
    given = pd.DataFrame({"age": np.where(np.arange(300) % 3, z, np.nan)})
    result = ks.independence(2 * z + a, 2 * z + b, given=given, **QUICK)
    assert (result.sizes, result.reject) == ((200,), False)
    kept = ks.independence(2 * z + a, 2 * z + b, given=given, missing="keep", **QUICK)
    assert kept.sizes == (300,)
    assert "the blanks in 'age' stand for is not allowed for" in str(kept)
    with pytest.raises(ks.InputError, match='missing="keep"'):
        ks.independence(a, b, given=given.assign(note=[1.0] + [None] * 299), **QUICK)
