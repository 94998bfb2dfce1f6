"""A kernel's answer does not depend on what holds the rows, or on PyTorch's settings."""

import numpy as np
import pytest
from scipy import sparse

import kernscope as ks
from kernscope import kernels as k

CPU_ONLY = [k.Radial(lambda r: np.exp(-r)), k.Custom(lambda a, b: a @ b.T)]


@pytest.mark.parametrize("kernel", [k.Laplace(), k.Delta(), k.Laplace() * k.Linear()], ids=repr)
def test_sparse_rows_with_wide_indices(kernel, rng):
    rows = rng.poisson(0.4, (40, 6)).astype(float)
    wide = sparse.csr_array(rows)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    np.testing.assert_allclose(kernel(wide), kernel(rows), atol=1e-12)


def test_laplace_on_sparse_rows_with_stored_zeros_and_a_huge_shared_value(rng):
    rows = sparse.random_array((30, 8), density=0.5, rng=rng, format="csr")
    rows.data[::3] = 0
    rows = sparse.hstack([rows, np.full((30, 1), 1e17)], format="csr")
    np.testing.assert_allclose(k.Laplace(2.0)(rows), k.Laplace(2.0)(rows.toarray()), atol=1e-12)


@pytest.mark.parametrize("kernel", CPU_ONLY, ids=["radial", "custom"])
@pytest.mark.parametrize("test", [ks.two_sample, ks.independence])
def test_a_cpu_kernel_takes_tensors(kernel, test, rng):
    torch = pytest.importorskip("torch")
    x, y = rng.standard_normal((2, 50, 3))
    tensors = (torch.tensor(sample, requires_grad=True) for sample in (x, y))
    assert test(*tensors, kernel=kernel, rng=0).pvalue == test(x, y, kernel=kernel, rng=0).pvalue


@pytest.mark.parametrize("test", [ks.two_sample, ks.independence])
def test_reduced_precision_elsewhere_changes_nothing(test, rng):
    torch = pytest.importorskip("torch")
    x, y = rng.standard_normal((2, 1500, 40))
    options = {"kernel": k.Gaussian(), "device": torch.device("cpu"), "workers": 1, "rng": 0}
    plain, before = test(x, y, **options), torch.get_float32_matmul_precision()
    with torch.autocast("cpu"):
        results = [test(x, y, **options)]
    torch.set_float32_matmul_precision("medium")
    try:
        results.append(test(x, y, **options))
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision(before)
    for result in results:
        assert result.pvalue == plain.pvalue
        assert result.statistic == pytest.approx(plain.statistic, abs=1e-9)


@pytest.mark.parametrize("kernel", [k.Gaussian(), k.Energy(), k.Linear()], ids=repr)
def test_a_biased_estimate_of_equal_samples_is_not_negative(kernel, rng):
    for x in rng.standard_normal((20, 31, 2)):
        assert 0 <= ks.mmd2(x, x[::-1], kernel=kernel, unbiased=False) < 1e-12


def test_a_gram_matrix_has_no_columns_in_either_test(rng):
    gram, kernel = k.Gaussian()(rng.standard_normal((40, 2))), k.Precomputed()
    for result in (
        ks.two_sample(gram[:20], gram[20:], kernel=kernel),
        ks.independence(gram, gram, kernel=kernel),
    ):
        with pytest.raises(ks.InputError, match="no columns"):
            result.columns()
