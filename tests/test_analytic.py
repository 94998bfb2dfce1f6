import numpy as np
import pytest
from oracles import rejection_rate
from scipy import stats

import kernscope as ks
from kernscope import kernels as k

pytestmark = pytest.mark.parametrize("null", ["spectrum", "gamma"])


def test_linear_kernel_in_one_column_gives_the_z_test(null, rng):
    x, y = rng.standard_normal(400), rng.standard_normal(900) + 0.25
    pooled = np.r_[x, y]
    z = (y.mean() - x.mean()) / pooled.std() / np.sqrt(1 / 400 + 1 / 900)
    result = ks.two_sample(x, y, kernel=k.Linear(), null=null)
    assert np.log(result.pvalue) == pytest.approx(np.log(2 * stats.norm.sf(z)), rel=0.03)
    assert result.pvalue < 1 / 2000


@pytest.mark.parametrize("unbiased", [True, False])
def test_agrees_with_the_permutation_null(null, unbiased, rng):
    x, y, z = rng.standard_normal((3, 110, 3))
    for test, data in [
        (ks.two_sample, (x, y[:70] + 0.1)),
        (ks.k_sample, ([x[:70], y[:50], z[:60] + 0.05],)),
        (ks.independence, (x, y + 0.08 * x)),
    ]:
        options = {"kernel": k.Gaussian(), "rng": 0}
        exact = test(*data, n_resamples=4999, **options)
        limit = test(*data, null=null, unbiased=unbiased, **options)
        assert limit.null == null
        assert limit.pvalue == pytest.approx(exact.pvalue, abs=0.01, rel=0.15)
        assert (limit.statistic > limit.threshold) == limit.reject


def test_level(null):
    def test(rng):
        return ks.two_sample(*rng.standard_normal((2, 60, 2)), kernel=k.Gaussian(), null=null)

    assert 0.02 < rejection_rate(test, 400) < 0.085


def test_pvalue_never_underflows(null, rng):
    x = rng.standard_normal((200, 1))
    assert 0 < ks.independence(x, x, null=null).pvalue < 1e-20
    assert 0 < ks.two_sample(x, x + 50, null=null).pvalue < 1e-20
    assert ks.two_sample(x, x, null=null).pvalue > 0.5


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": k.Sinc()},
        {"kernel": k.Gaussian("cv")},
        {"series": True},
        {"kernel": [k.Linear()] * 2},
    ],
)
@pytest.mark.parametrize("test", [ks.two_sample, ks.independence])
def test_a_null_that_does_not_fit_is_refused(null, test, options, rng):
    with pytest.raises(ks.InputError, match="permutation"):
        test(*rng.standard_normal((2, 50, 2)), null=null, **options)
