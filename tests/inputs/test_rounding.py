"""The last bits of a float are no difference, and real differences survive however small."""

import numpy as np
import pytest
from scipy import sparse

from kernscope.inputs import matrices
from kernscope.inputs.batches import TableBatches
from kernscope.inputs.samples import pool

RNG = np.random.default_rng(0)
K, NORMAL = RNG.integers(-20, 20, 600), RNG.normal(size=600)
CENTS = RNG.integers(-300, 300, (600, 30))
TWINS = {
    "tenths": (K * 0.1, K / 10),
    "thirds": (K * (1 / 3), K / 3),
    "tiny": (K * 0.1 * 1e-30, K / 10 * 1e-30),
    "sums": ((CENTS / 100).cumsum(axis=1)[:, -1], CENTS.sum(axis=1) / 100),
    "differences": (K / 10 + 1000.1 - 1000.1, K / 10),
    "offset": (1e6 + 0.1 + K * 0.1, (1e7 + 1 + K) / 10),
    "constant": (np.full(600, 0.1 + 0.2), np.full(600, 0.3)),
    "spike": (np.where(K < 0, 0.1 + 0.2, NORMAL), np.where(K < 0, 0.3, NORMAL)),
    "single": (K.astype("f4") * np.float32(0.1), K.astype("f4") / np.float32(10)),
}
REAL = {
    "timestamps": 1.7e9 + K / 1000,
    "microseconds": 1.7e15 + K,
    "offset": 1e13 + NORMAL,
    "embedding": (1e4 + NORMAL).astype("f4"),
    "tiny": 1e-30 * NORMAL,
    "p-values": 10 ** (-100 * RNG.random(600)),
    "few p-values": np.repeat(10 ** (-300 * RNG.random(20)), 30),
    "clusters": 1e6 * (1 + K % 3) + 1e-4 * NORMAL,
    "sentinel": np.where(K > 10, 1e20, K % 2 / 2),
    "outlier": np.r_[1e12, NORMAL[1:]],
}


def holder(name):
    if name == "dask":
        return lambda v: pytest.importorskip("dask.array").from_array(v, chunks=250)
    if name == "tensor":
        return pytest.importorskip("torch").tensor
    holders = {"table": lambda v: {"a": v}, "sparse": lambda v: sparse.csr_array(v[:, None])}
    return holders.get(name, np.asarray)


def halves(x, y, hold):
    pooled = pool({"x": hold(x), "y": hold(y)})
    rows = pooled.take(np.arange(pooled.size))
    return np.split(np.asarray(rows.toarray() if sparse.issparse(rows) else rows)[:, 0], 2)


@pytest.mark.parametrize("name", ["array", "large", "table", "sparse", "dask", "tensor"])
@pytest.mark.parametrize("twins", TWINS)
def test_equal_values_become_equal_and_others_stay_apart(twins, name, monkeypatch):
    if name == "large":
        monkeypatch.setattr(matrices, "COPIED_BYTES", 0)
    x, y = TWINS[twins]
    assert (x != y).any()
    first, second = halves(x, y, holder(name))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(*(np.unique(v, return_inverse=True)[1] for v in (first, y)))
    assert (x != y).any()


@pytest.mark.parametrize("name", REAL)
def test_real_differences_are_untouched(name):
    values = REAL[name]
    np.testing.assert_array_equal(np.concatenate(halves(*np.split(values, 2), np.asarray)), values)


@pytest.mark.parametrize("twins", ["tenths", "sums", "constant", "offset"])
def test_a_batch_meets_a_reference_that_had_one_form_only(twins):
    x, y = TWINS[twins]
    batches = TableBatches.fit({"reference": {"a": y}}, True, None)
    np.testing.assert_array_equal(batches("batch", {"a": x}), batches("batch", {"a": y}))


def test_a_value_in_a_few_rows_of_a_continuous_column_is_mended():
    x, y = np.random.default_rng(1).normal(size=(2, 1000, 30))
    x[100:130, 7], y[500:530, 7] = 0.1 + 0.2, 0.3
    first, second = pool({"x": x, "y": y}).parts
    assert first[100, 7] == second[500, 7]
    np.testing.assert_array_equal(np.delete(first, 7, 1), np.delete(x, 7, 1))
