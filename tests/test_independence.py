import json
import pickle

import numpy as np
import oracles
import pytest
from scipy import stats
from sklearn.datasets import load_iris

import kernscope as ks
from kernscope import kernels as k


def test_distance_covariance_on_iris_matches_r():
    x, y, _ = load_iris().data.reshape(3, 50, 4)
    assert 4 * ks.hsic(x, y, kernel=k.Energy(), unbiased=False) == pytest.approx(
        0.1025087**2, rel=1e-6
    )
    assert 4 * ks.hsic(x, y, kernel=k.Energy()) == pytest.approx(-0.002748351, abs=1e-9)


def test_each_side_has_its_own_kernel(rng):
    x, y = rng.standard_normal((2, 70, 2))
    result = ks.independence(x, y, kernel=(k.Gaussian(2.0), k.Energy()))
    assert result.kernel == (k.Gaussian(2.0), k.Energy())
    expected = oracles.hsic(oracles.gaussian(2.0)(x, x), oracles.energy(y, y))
    assert result.statistic == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("kernel", "rows"), [(None, 40), (None, 211), (k.Gaussian(), 211)])
def test_null_pvalues_are_uniform(kernel, rows):
    def pvalue(rng):
        x, y = rng.standard_normal((2, rows))
        return ks.independence(np.sort(x), y, kernel=kernel, n_resamples=99, rng=rng).pvalue

    pvalues = [pvalue(np.random.default_rng(run)) for run in range(150)]
    assert stats.kstest(pvalues, "uniform").pvalue > 0.002


def test_level_on_rare_flags():
    def test(rng):
        return ks.independence(*(rng.random((2, 80, 3)) < 0.05), n_resamples=99, rng=rng)

    assert oracles.rejection_rate(test, 150) <= oracles.most_false_alarms(150)


@pytest.mark.parametrize(("rows", "waves"), [(300, 7), (6000, 90)])
def test_default_finds_a_fast_sine_that_the_median_misses(rows, waves, rng):
    x = rng.random(rows)
    y = np.sin(2 * np.pi * waves * x) + 0.7 * rng.standard_normal(rows)
    assert ks.independence(x, y, method="approximate", rng=0).pvalue < 0.002
    assert ks.independence(x, y, kernel=k.Gaussian(), rng=0).pvalue > 0.01


@pytest.mark.parametrize("widths", [(60, 2), (3000, 3)])
def test_one_column_among_many_is_named(widths, rng):
    x, y = (rng.standard_normal((400, width)) for width in widths)
    y[:, 1] += x[:, 41] ** 2
    result = ks.independence(x, y, rng=0)
    carriers = {(row.side, row.name) for row in result.columns() if row.pvalue < 0.01}
    assert {("x", "41")} <= carriers <= {("x", "41"), ("y", "1")}
    json.dumps(pickle.loads(pickle.dumps(result)).to_dict(), allow_nan=False)


@pytest.mark.parametrize("correlation", [0.0, 0.5, 0.95])
def test_strength_is_the_correlation_for_normal_data(correlation, rng):
    x, noise = rng.standard_normal((2, 1500))
    y = correlation * x + np.sqrt(1 - correlation**2) * noise
    assert ks.independence(x, y, rng=0).strength == pytest.approx(correlation, abs=0.06)


def test_strength_of_energy_is_distance_correlation(rng):
    x, y = rng.standard_normal((2, 60, 2))
    a, b = oracles.energy(x, x), oracles.energy(x + y, x + y)
    own = oracles.hsic(a, a, False) * oracles.hsic(b, b, False)
    result = ks.independence(x, x + y, kernel=k.Energy(), unbiased=False)
    assert result.strength**2 == pytest.approx(oracles.hsic(a, b, False) / own**0.5)
