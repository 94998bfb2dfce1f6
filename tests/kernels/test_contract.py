"""What every kernel promises, whatever it takes."""

import dataclasses
import pickle

import networkx as nx
import numpy as np
import oracles
import pytest

import kernscope as ks
from kernscope import kernels as k

KERNELS = [kernel for kernel, _ in oracles.VECTOR_KERNELS] + [
    k.SelfTuned(),
    k.LocalMahalanobis(),
    k.ReferenceSet(),
    k.BagOfWords(),
    k.Spectrum(3),
    k.BagOfWords() + k.Spectrum(2),
    k.DTW(),
    k.GlobalAlignment(2.0),
    k.WeisfeilerLehman(),
]


def sample(kernel, count, rng):
    if kernel.takes == "text":
        return [" ".join(rng.choice(["ab", "abc", "b", "cab", "ü"], 5)) for _ in range(count)]
    if kernel.takes == "series":
        return [rng.standard_normal((rng.integers(3, 9), 2)) for _ in range(count)]
    if kernel.takes == "graphs":
        return [nx.gnp_random_graph(7, 0.4, seed=int(s)) for s in rng.integers(9999, size=count)]
    return rng.standard_normal((count, 3)).round()


@pytest.fixture(params=KERNELS, ids=lambda kernel: repr(kernel)[:30])
def kernel(request):
    return request.param


def test_every_exported_kernel_is_covered():
    covered = {type(kernel).__name__ for kernel in KERNELS}
    assert set(k.__all__) - covered == {"Kernel", "Precomputed"}


def test_is_immutable_and_pickles(kernel):
    assert pickle.loads(pickle.dumps(kernel)) == kernel
    with pytest.raises(dataclasses.FrozenInstanceError):
        kernel.bandwidth = 2


def test_gram_matrix_is_symmetric_and_definite_if_claimed(kernel, rng):
    gram = kernel(sample(kernel, 37, rng))
    np.testing.assert_allclose(gram, gram.T, atol=1e-10)
    if kernel.positive_definite:
        assert np.linalg.eigvalsh(gram)[0] > -1e-8 * gram.trace()


def test_statistics_and_witness_agree_with_the_gram_matrix(kernel, rng):
    rows = sample(kernel, 54, rng)
    gram, in_x = kernel(rows), np.arange(54) < 23
    x, y = rows[:23], rows[23:]
    assert ks.mmd2(x, y, kernel=kernel) == pytest.approx(oracles.mmd2(gram, in_x), abs=1e-9)
    assert ks.hsic(rows, rows[::-1], kernel=kernel) == pytest.approx(
        oracles.hsic(gram, gram[::-1, ::-1]), rel=1e-7, abs=1e-9
    )
    result = ks.two_sample(x, y, kernel=kernel, n_resamples=19, rng=0, series=False)
    assert result.statistic == pytest.approx(oracles.mmd2(gram, in_x), abs=1e-9)
    witness = gram[:, ~in_x].mean(axis=1) - gram[:, in_x].mean(axis=1)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(result)).witness(rows), witness, atol=1e-7)
