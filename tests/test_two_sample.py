import dataclasses
import json
import pickle

import numpy as np
import oracles
import pytest
from scipy import sparse, stats
from sklearn.datasets import load_iris

import kernscope as ks
from kernscope import kernels as k


def ripple(rng, n, waves, depth=0.9):
    t = rng.random((2, 3 * n))
    t = np.array(
        [t[0, :n], t[1, 2 * rng.random(3 * n) < 1 + depth * np.sin(2 * np.pi * waves * t[1])][:n]]
    )
    return np.stack([np.cos(2 * np.pi * t), np.sin(2 * np.pi * t)], -1) @ rng.standard_normal(
        (2, 20)
    )


@pytest.fixture(scope="module")
def drift():
    x, y = np.random.default_rng(1).standard_normal((2, 400, 6))
    y[:, 2] -= 0.6
    y[:, 4] *= 1.6
    return x, y, ks.two_sample(x, y, rng=0)


def test_energy_statistic_on_iris_matches_r():
    """R's energy package has two rows as Fisher printed them, as scikit-learn does."""
    species = load_iris().data.reshape(3, 50, 4)
    for (a, b), value in {(0, 1): 123.55381, (0, 2): 195.30396, (1, 2): 38.85415}.items():
        estimate = ks.mmd2(species[a], species[b], kernel=k.Energy(), unbiased=False)
        assert 50 * estimate == pytest.approx(value, abs=1e-5)


def test_gaussian_statistic_on_cells_matches_ktest(real_data):
    import pandas as pd

    cells = pd.read_csv(real_data / "cells" / "RTqPCR_reversion_logcentered.csv", index_col=0)
    x, y = (cells[cells.index.str.contains(name)] for name in ("48HREV", "48HDIFF"))
    estimate = ks.mmd2(x, y, kernel=k.Gaussian(15.120764832128962), unbiased=False)
    assert estimate == pytest.approx(0.16612503618823815, rel=1e-9)


@pytest.mark.parametrize(
    ("kernel", "sizes"),
    [
        (None, (40, 30)),
        (k.Gaussian(), (211, 157)),
        (k.Energy(), (7, 500)),
        ([k.Linear(), k.Sinc()], (30, 30)),
    ],
)
def test_null_pvalues_are_uniform(kernel, sizes):
    def pvalue(rng):
        x, y = (rng.standard_normal((size, 2)) for size in sizes)
        return ks.two_sample(x, y, kernel=kernel, n_resamples=199, rng=rng, series=False).pvalue

    pvalues = [pvalue(np.random.default_rng(run)) for run in range(300)]
    assert stats.kstest(pvalues, "uniform").pvalue > 0.002


def test_row_order_does_not_leak_labels():
    """Rows on a line leave only rounding in most components, which must not follow the stacking."""

    def test(rng):
        x, y = rng.random((2, 100, 1)) * rng.standard_normal(30)
        return ks.two_sample(x, y, n_resamples=99, rng=rng, series=False)

    assert oracles.rejection_rate(test, 100) <= oracles.most_false_alarms(100)


def test_default_sees_a_ripple_that_the_median_misses():
    x, y = ripple(np.random.default_rng(0), 400, waves=20)
    result = ks.two_sample(x, y, rng=0)
    median = ks.two_sample(x, y, kernel=k.Gaussian(), rng=0)
    assert result.pvalue < 0.005 < 0.05 < median.pvalue
    assert result.kernel.bandwidth < median.kernel.bandwidth / 5
    chosen = ks.two_sample(x, y, kernel=k.Gaussian("cv"), rng=0)
    assert chosen.reject
    assert chosen.kernel.bandwidth < median.kernel.bandwidth / 5


def test_float32_tiles_keep_the_statistic(rng):
    x, y = rng.standard_normal((2, 1009, 5)) + 1e4
    expected = oracles.pooled_mmd2(oracles.gaussian(2.0), x, y)
    assert ks.two_sample(x, y, kernel=k.Gaussian(2.0)).statistic == pytest.approx(
        expected, abs=2e-8
    )


def test_sparse_rows_are_explained(rng):
    x, y = rng.poisson(0.05, (2, 300, 400))
    y[:, 77] = rng.poisson(0.5, 300)
    result = ks.two_sample(sparse.csr_array(x), sparse.csr_array(y), rng=0)
    assert result.reject
    assert [row.name for row in result.columns() if row.pvalue < 0.01] == ["77"]


def test_result_is_a_frozen_record(drift):
    result = drift[2]
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.pvalue = 0
    with pytest.raises(TypeError):
        iter(result)
    record = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert record == pickle.loads(pickle.dumps(result)).to_dict()
    assert (record["reject"], record["n_resamples"], record["method"]) == (True, 1999, "exact")
    assert result.statistic > result.threshold
    assert result.views[0].pvalue == min(view.pvalue for view in result.views) >= result.pvalue


def test_columns_give_direction_and_size(drift):
    x, y, result = drift
    changed = {row.name: row for row in result.columns() if row.pvalue < 0.05}
    assert {name: row.direction for name, row in changed.items()} == {"2": "lower", "4": "wider"}
    assert changed["2"].size == pytest.approx(y[:, 2].mean() - x[:, 2].mean())
    assert changed["4"].size == pytest.approx(y[:, 4].std() - x[:, 4].std())


@pytest.mark.parametrize("method", ["exact", "approximate"])
def test_every_views_witness_favours_y(drift, method):
    x, y, _ = drift
    evidence = ks.two_sample(x, y, method=method, rng=0)._evidence
    contrast = evidence.bins.contrast()
    for view in range(len(evidence.views)):
        on_x, on_y = (evidence.witness(view, contrast, rows).mean() for rows in (x, y))
        assert on_x < on_y, evidence.views[view]


def test_witness_finds_a_cohort_on_new_points(rng):
    x, y = rng.standard_normal((2, 500, 5))
    y[:60] = 2 + 0.2 * y[:60]
    result = ks.two_sample(x, y, rng=0, series=False)
    assert np.all(result.typical(20).over_represented < 60)
    inside, outside = result.witness(np.array([[2.0] * 5, [-0.5] * 5]))
    assert inside > 20 * abs(outside)


def test_effect_estimates_the_best_separation(rng):
    x, y = rng.standard_normal((2, 2000, 2))
    effect = ks.two_sample(x, y + np.array([1, 0]), rng=0).effect()
    assert effect.low < stats.norm.cdf(0.5**0.5) < effect.high < effect.low + 0.08


def test_intervals_cover():
    truth = 2 * (1 - np.exp(-(0.5**2) / 6)) / 3**0.5
    covered = []
    for rng in map(np.random.default_rng, range(60)):
        x, y = rng.standard_normal((2, 40))
        interval = ks.two_sample(x, y + 0.5, kernel=k.Gaussian(1.0), n_resamples=19).effect().mmd2
        effect = ks.two_sample(x, y, n_resamples=19, rng=rng, series=False).effect()
        covered.append([interval.low < truth < interval.high, effect.low <= 0.5 <= effect.high])
    assert np.all(np.mean(covered, axis=0) > 0.84)


def test_k_sample_statistic_is_the_weighted_mean_of_pairs(rng):
    samples = [rng.standard_normal((size, 2)) for size in (50, 131, 200)]
    pairs = [(samples[a], samples[b]) for a, b in [(0, 1), (0, 2), (1, 2)]]
    values = [oracles.pooled_mmd2(oracles.gaussian(1.0), *pair) for pair in pairs]
    expected = np.average(values, weights=[len(a) * len(b) for a, b in pairs])
    assert ks.k_sample(samples, kernel=k.Gaussian(1.0)).statistic == pytest.approx(
        expected, rel=1e-9
    )


def test_k_sample_names_the_pairs_that_differ(rng):
    samples = dict(zip("abcd", rng.standard_normal((4, 120, 3)), strict=True))
    samples["c"] = samples["c"] + 0.7
    result = ks.k_sample(samples, rng=0)
    assert {row.first + row.second for row in result.pairs() if row.reject} == {"ac", "bc", "cd"}
    against = ks.k_sample(samples, control="a", rng=0).pairs()
    assert {(row.second, row.reject) for row in against} == {
        ("b", False),
        ("c", True),
        ("d", False),
    }


def test_a_small_sample_does_not_blunt_the_large_ones(rng):
    samples = [rng.standard_normal(8000), rng.standard_normal(8000) + 0.09, rng.standard_normal(30)]
    first = ks.k_sample(samples, kernel=k.Linear(), rng=0).pairs()[0]
    assert (first.first, first.second, first.reject) == ("0", "1", True)


def test_pairs_can_reject_among_many_samples(rng):
    samples = [rng.normal(50 * (index == 3), size=(400, 1)) for index in range(48)]
    best = ks.k_sample(samples, kernel=ks.kernels.Linear(), rng=0)._pairs()[0]
    assert best.reject
    assert "3" in (best.first, best.second)
