import pickle
import warnings
from dataclasses import FrozenInstanceError
from functools import partial

import numpy as np
import pytest
from scipy import special, stats

import kernscope as ks


def shifted(rng, n, shift=0.4):
    return rng.standard_normal(n), rng.standard_normal(n) + shift


def z_test(x, y):
    return special.ndtr((x.mean() - y.mean()) * np.sqrt(len(x) / 2))


def test_power_matches_the_z_test():
    result = ks.power(shifted, 50, test=z_test, runs=1000, alpha=0.1, rng=0, workers=1)
    assert result.low < special.ndtr(0.4 * 5 - special.ndtri(0.9)) < result.high
    hits = round(1000 * result.estimate)
    assert stats.binom.sf(hits - 1, 1000, result.low) == pytest.approx(0.025)
    assert stats.binom.cdf(hits, 1000, result.high) == pytest.approx(0.025)


def test_intervals_at_the_ends():
    never, always = (ks.power(shifted, 5, test=lambda x, y, p=p: p, runs=10) for p in (1.0, 0.0))
    assert (never.low, never.high) == pytest.approx((0, 1 - 0.025**0.1))
    assert (always.low, always.high) == pytest.approx((0.025**0.1, 1))


def test_a_seed_fixes_every_run_for_any_workers():
    def pvalues(**options):
        seen = []

        def test(x, y, **given):
            seen.append(ks.two_sample(x, y, n_resamples=99, **given).pvalue)
            return seen[-1]

        return ks.power(shifted, 20, test=test, runs=12, **options), sorted(seen)

    result, seen = pvalues(workers=1)
    assert pvalues(workers=3, rng=result.seed) == (result, seen)
    assert pvalues(workers=1, rng=result.seed + 1)[1] != seen


def test_takes_other_tests_and_their_options():
    def far(rng, n):
        return shifted(rng, n, 3)

    assert ks.power(far, 20, test=stats.ttest_ind, runs=5, alternative="less").estimate == 1
    assert ks.power(far, 20, test=stats.ttest_ind, runs=5, alternative="greater").estimate == 0
    assert ks.power(far, 20, test=ks.k_sample, runs=3, rng=0).estimate == 1


def test_sorted_draws_raise_no_order_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ks.power(lambda rng, n: np.sort(shifted(rng, n)), 200, runs=4, rng=0)


def test_result_is_frozen_and_printable(capsys):
    result = ks.power(shifted, 50, test=z_test, runs=40, rng=3, progress=True)
    assert "power at n = 50" in capsys.readouterr().err
    assert f"Power {result.estimate:.3g} (95% interval" in str(result) == repr(result)
    assert pickle.loads(pickle.dumps(result)) == result
    with pytest.raises(FrozenInstanceError):
        result.estimate = 1


def test_sample_size_covers_the_z_test():
    covered = 0
    for shift, power, seeds in [(0.4, 0.8, range(10)), (0.15, 0.9, range(10, 20))]:
        truth = np.ceil(2 * ((special.ndtri(0.95) + special.ndtri(power)) / shift) ** 2)
        draw = partial(shifted, shift=shift)
        found = [ks.sample_size(draw, power, test=z_test, rng=seed, workers=1) for seed in seeds]
        covered += sum(size.low <= truth <= size.high for size in found)
        assert all(size.low <= size.estimate <= size.high < 1.5 * size.low for size in found)
        assert np.mean([int(size) for size in found]) == pytest.approx(truth, rel=0.06)
        assert f"n = {found[0].estimate} reaches" in str(found[0])
    assert covered >= 16


def test_sample_size_stays_within_its_limits():
    size = ks.sample_size(partial(shifted, shift=9), test=z_test, min_n=5, runs=30, rng=0)
    assert (size.low, size.estimate, size.high) == (5, 5, 5)
    assert {trial.n for trial in size.trials} <= {5, 6}
    with pytest.raises(ks.InputError, match=r"not reached by max_n = 300, where it is 0"):
        ks.sample_size(partial(shifted, shift=0), test=z_test, max_n=300, rng=0)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ks.power(np.zeros(3), 10), "draw must be a function"),
        (lambda: ks.power(shifted, 0), "n must"),
        (lambda: ks.power(shifted, 10, runs=1.5), "runs"),
        (lambda: ks.power(shifted, 10, confidence=95), "confidence"),
        (lambda: ks.power(shifted, 10, workers=0), "workers"),
        (lambda: ks.power(shifted, 10, test="mmd"), "test must be a function"),
        (lambda: ks.power(shifted, 10, kernal=None), "kernal"),
        (lambda: ks.power(lambda rng, n: rng.random((n, 2)), 10), r"must return \(x, y\)"),
        (lambda: ks.power(shifted, 10, test=lambda x, y: np.nan), "p-value"),
        (lambda: ks.power(shifted, 10, test=lambda x, y: True), "p-value"),
        (lambda: ks.sample_size(shifted, 80), "power must lie"),
        (lambda: ks.sample_size(shifted, 0.05), "exceed alpha"),
        (lambda: ks.sample_size(shifted, min_n=20, max_n=10), "min_n"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(ks.InputError, match=cause):
        call()
