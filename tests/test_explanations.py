"""What a result says of a change is what happened."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from oracles import autoregressive

import kernscope as ks

QUICK = {"n_resamples": 399, "series": False, "rng": 0}


def top_change(x, y, **options):
    return ks.two_sample(x, y, **QUICK | options).columns()[0]


@pytest.mark.parametrize("sizes", [(1500, 25), (25, 1500), (300, 300)])
@pytest.mark.parametrize("shift", [-40, -1.5, 4])
def test_a_shift_is_called_one_at_any_sizes(sizes, shift, rng):
    x, y = rng.standard_normal(sizes[0]), rng.standard_normal(sizes[1]) + shift
    top = top_change(x, y)
    assert (top.direction, top.measure) == ("higher" if shift > 0 else "lower", "mean")
    assert top.size == pytest.approx(y.mean() - x.mean())


@pytest.mark.parametrize("sizes", [(1500, 40), (40, 1500), (300, 300)])
@pytest.mark.parametrize("factor", [0.1, 3, 100])
def test_a_spread_is_called_one_at_any_sizes(sizes, factor, rng):
    x, y = rng.standard_normal(sizes[0]), factor * rng.standard_normal(sizes[1])
    top = top_change(x, y)
    assert (top.direction, top.measure) == ("wider" if factor > 1 else "narrower", "sd")
    assert top.size == pytest.approx(y.std() - x.std())


def test_a_shift_under_heavy_tails_is_given_by_its_median(rng):
    x, y = rng.standard_cauchy((2, 800))
    top = top_change(x, y + 1)
    assert top.measure == "median"
    assert top.size == pytest.approx(np.median(y + 1) - np.median(x))


@pytest.mark.parametrize("shape", ["two humps", "skewed", "peaked"])
def test_equal_means_and_deviations_are_not_quoted(shape, rng):
    x = rng.standard_normal(2000)
    y = {
        "two humps": rng.choice([-2.0, 2.0], 2000) + rng.standard_normal(2000),
        "skewed": rng.exponential(size=2000),
        "peaked": rng.laplace(size=2000),
    }[shape]
    top = top_change(x, (y - y.mean()) / y.std())
    assert top.pvalue < 0.01
    assert top.measure not in ("mean", "sd")
    assert abs(top.size) > 0.04


def test_a_default_value_is_quoted(rng):
    x, y = rng.normal(40, 10, (2, 1500)).round()
    y[::8] = 40
    top = top_change(x, y)
    assert top.level == "exactly 40"
    assert top.values == pytest.approx({"x": np.mean(x == 40), "y": np.mean(y == 40)})


def test_a_small_shift_within_pairs_is_a_shift(rng):
    x = rng.normal(0, 10, 200)
    top = top_change(x, x + rng.normal(0.3, 0.3, 200), paired=True)
    assert (top.measure, top.size) == ("mean", pytest.approx(0.3, abs=0.08))


def test_several_samples_are_described_within_strata(rng):
    sites = [rng.random(400) < share for share in (0.2, 0.5, 0.8)]
    samples = [5 * site + rng.standard_normal(400) for site in sites]
    samples[2] -= 1
    top = ks.k_sample(samples, strata=sites, control=0, **QUICK).columns()[0]
    assert (top.direction, top.size) == ("lower", pytest.approx(-1, abs=0.25))


def test_blanks_are_neither_true_nor_a_narrower_spread(rng):
    def table(true, blank):
        flags = [True] * true + [None] * blank + [False] * (400 - true - blank)
        numbers = np.where(np.arange(400) < blank, np.nan, rng.standard_normal(400))
        return pd.DataFrame({"flag": pd.array(flags, "boolean"), "number": numbers})

    assert top_change(table(120, 160), table(200, 160)).values == pytest.approx(
        {"x": 0.3, "y": 0.5}
    )
    rows = ks.two_sample(table(200, 20), table(200, 160), **QUICK).columns()
    assert {row.change for row in rows} == {"blank more often in y: share 40.0% against 5.0%"}


def test_a_numbers_words_are_not_among_its_values(rng):
    x, y = rng.normal([[10], [12]], 1, (2, 300)).round(2)
    tables = [pd.DataFrame({"lead": [*map(str, v), *["ND"] * 100]}) for v in (x, y)]
    result = ks.two_sample(*tables, **QUICK)
    top, drawn = result.columns()[0], result._excerpt()
    assert top.values == pytest.approx({"x": x.mean(), "y": y.mean()})
    assert drawn.spelled(top.index, np.arange(800)).count("ND") == 200


def test_times_of_day_are_shown_as_such():
    x, y = ({"wake": [dt.time(hour, minute) for minute in range(0, 41)] * 2} for hour in (6, 8))
    assert top_change(x, y).change == "later in y: mean 08:20 against 06:20"


def test_each_sample_is_described_against_the_control(rng):
    a, b, c, d, control = rng.standard_normal((5, 400))
    samples = {"a": a, "b": b - 1.2, "ctl": control, "c": 2 * c, "d": d + 0.6}
    top = ks.k_sample(samples, control="ctl", **QUICK).columns()[0]
    parts = top.change.split("; ")
    starts = {part.partition(":")[0] for part in parts}
    assert starts == {"lower in b", "wider in c", "higher in d", "no clear change in a"}
    assert all(part.endswith("in ctl") for part in parts[:3])
    assert top.size == pytest.approx(samples["b"].mean() - control.mean())
    two = ks.k_sample({"b": b - 1.2, "ctl": control}, control="ctl", **QUICK)
    assert two.columns()[0].change.startswith("lower in b")


def test_only_a_significant_change_is_stated_as_one(rng):
    x, y = rng.standard_normal((2, 300, 6))
    y[:, 2] += 1
    result = ks.two_sample(x, y, **QUICK)
    assert all(row.change.startswith(("no clear", "perhaps")) for row in result.columns()[1:])
    strict = replace(result, alpha=1e-3, pvalue=1e-3, _remembered={})
    assert "comes closest" in str(strict)
    assert "column 2: perhaps higher in y" in str(strict)


@pytest.mark.parametrize("levels", [3, 12, 140, 10**6])
@pytest.mark.parametrize("slope", [2.5, -0.001])
def test_a_straight_line_is_monotone(levels, slope, rng):
    x = rng.integers(levels, size=330).astype(float)
    shape = ks.independence(x, slope * x, **QUICK).columns()[0].shape
    assert shape == ("rising" if slope > 0 else "falling")


def test_a_line_within_strata_is_monotone(rng):
    site, x = np.arange(450) % 3, rng.standard_normal(450)
    y = x + 0.5 * rng.standard_normal(450) - 6 * site
    assert ks.independence(x + 4 * site, y, strata=site, **QUICK).columns()[0].shape == "rising"


@pytest.mark.parametrize(
    "curve", [np.square, lambda x: (x - 0.4) ** 2, lambda x: x + np.sin(9 * x)]
)
def test_a_curve_that_turns_back_is_not_monotone(curve, rng):
    x = rng.uniform(-1, 1, 600)
    result = ks.independence(x, curve(x) + rng.normal(0, 0.02, 600), **QUICK)
    assert result.columns()[0].shape == "not monotone"


def test_shares_count_the_rows_that_a_series_left_out():
    rng = np.random.default_rng(0)
    x, y = (
        pd.DataFrame({"load": autoregressive(rng, 900)[:, 0], "fault": rng.random(900) < share})
        for share in (0.2, 0.3)
    )
    result = ks.two_sample(x, y, rng=0)
    assert any("left out" in str(note) for note in result.notes)
    [fault] = [column for column in result.columns() if column.name == "fault"]
    assert abs(fault.values["y"] - fault.values["x"]) == pytest.approx(
        y.fault.mean() - x.fault.mean()
    )


def test_figures_are_adjusted_only_for_subjects_that_were_named():
    rng = np.random.default_rng(0)
    ids = [np.repeat(np.arange(40), rng.integers(2, 9, 40)), np.repeat(np.arange(40), 3)]
    x, y = (pd.DataFrame({"v": own / 10 + rng.normal(size=len(own))}) for own in ids)
    named = ks.two_sample(x, y, groups=ids, rng=0).columns()[0].values
    assert named["x"] != pytest.approx(x.v.mean())
    x, y = (frame.assign(user=own) for frame, own in zip((x, y), ids, strict=True))
    typed = ks.two_sample(x, y, types={"user": "subject"}, rng=0)
    assert typed.design == "subjects"
    assert typed.columns()[0].values == pytest.approx({"x": x.v.mean(), "y": y.v.mean()})
