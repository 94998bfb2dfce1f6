import numpy as np
import oracles
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist

import kernscope as ks
from kernscope import kernels as k

every_kernel = pytest.mark.parametrize(
    ("kernel", "formula"), oracles.VECTOR_KERNELS, ids=lambda item: type(item).__name__
)


def with_duplicates(rng, count):
    rows = rng.standard_normal((count, 3))
    rows[::7] = 0.25
    return rows


@every_kernel
def test_gram_matrix(kernel, formula, rng):
    a, b = with_duplicates(rng, 23), with_duplicates(rng, 31)
    np.testing.assert_allclose(kernel(a, b), formula(a, b), rtol=1e-9, atol=1e-11)


@every_kernel
@pytest.mark.parametrize("unbiased", [True, False])
def test_estimates_at_sizes_that_no_tile_divides(kernel, formula, unbiased, rng):
    x, y = with_duplicates(rng, 373), with_duplicates(rng, 419) + 0.25
    expected = oracles.pooled_mmd2(formula, x, y, unbiased)
    assert ks.mmd2(x, y, kernel=kernel, unbiased=unbiased) == pytest.approx(expected, rel=1e-9)
    result = ks.two_sample(x, y, kernel=kernel, unbiased=unbiased, n_resamples=19, series=False)
    assert result.statistic == pytest.approx(expected, rel=1e-9)
    y = y[:373] + x
    expected = oracles.hsic(formula(x, x), formula(y, y), unbiased)
    assert ks.hsic(x, y, kernel=kernel, unbiased=unbiased) == pytest.approx(expected, rel=1e-9)
    result = ks.independence(x, y, kernel=kernel, unbiased=unbiased, n_resamples=19, series=False)
    assert result.statistic == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("kernel", [k.Gaussian(), k.Laplace(), k.Energy(), k.Linear(), k.Delta()])
def test_sparse_rows_equal_dense_ones(kernel, rng):
    x, y = rng.poisson(0.2, (2, 60, 12)).astype(float)
    as_sparse = ks.mmd2(sparse.csr_array(x), sparse.csr_array(y), kernel=kernel)
    assert as_sparse == pytest.approx(ks.mmd2(x, y, kernel=kernel), abs=1e-12)


@pytest.mark.parametrize(
    ("kernel", "metric"), [(k.Cauchy(), "euclidean"), (k.Laplace(), "cityblock")]
)
@pytest.mark.parametrize(("rows", "error"), [(40, 1e-12), (41, 1e-12), (1300, 0.01)])
def test_median_rule(kernel, metric, rows, error, rng):
    x, y = rng.standard_normal((2, rows, 4))
    result = ks.two_sample(x, y, kernel=kernel, n_resamples=19, rng=0)
    assert result.kernel.bandwidth == pytest.approx(
        np.median(pdist(np.r_[x, y], metric)), rel=error
    )


def test_median_of_mostly_ties_is_that_of_the_rest():
    x = np.r_[np.zeros(19), 3]
    assert ks.two_sample(x, x, kernel=k.Gaussian()).kernel.bandwidth == pytest.approx(3)


def test_indicator_on_a_lattice_excludes_its_boundary(rng):
    rows = rng.integers(4, size=(50, 3)) + 0.1
    expected = ((rows[:, None] - rows) ** 2).sum(axis=2).round() < 2
    np.testing.assert_array_equal(k.Indicator(1)(rows), expected)


def test_precomputed_equals_its_kernel(rng):
    rows = rng.standard_normal((90, 2))
    gram = oracles.gaussian(1.0)(rows, rows)
    direct = ks.two_sample(rows[:40], rows[40:], kernel=k.Gaussian(1.0), rng=3)
    given = ks.two_sample(gram[:40], gram[40:], kernel=k.Precomputed(), rng=3)
    assert (given.pvalue, given.statistic) == pytest.approx((direct.pvalue, direct.statistic))
    np.testing.assert_allclose(given.witness(gram[:5]), direct.witness(rows[:5]))
    assert ks.hsic(gram, gram, kernel=k.Precomputed()) == pytest.approx(oracles.hsic(gram, gram))


@pytest.mark.parametrize(
    "make",
    [
        lambda: k.Gaussian(0),
        lambda: k.Gaussian(np.nan),
        lambda: k.Gaussian("mean"),
        lambda: k.Matern(nu=2),
        lambda: k.Polynomial(1.5),
        lambda: k.Radial(2.0),
        lambda: -1 * k.Linear(),
        lambda: k.Linear() + k.BagOfWords(),
    ],
)
def test_bad_parameters_are_refused(make):
    with pytest.raises(ks.InputError):
        make()
