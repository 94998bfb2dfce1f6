import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import kernscope as ks
from kernscope.inputs.blind import Blind
from kernscope.inputs.samples import pool
from kernscope.kernels import LocalMahalanobis, ReferenceSet, SelfTuned
from kernscope.kernels.base import Use

each_kernel = pytest.mark.parametrize(
    "kernel", [SelfTuned(), LocalMahalanobis(), ReferenceSet()], ids=lambda k: type(k).__name__
)


def rows(count, width=3, seed=0):
    return np.random.default_rng(seed).standard_normal((count, width)) / np.arange(1, width + 1)


def steps_to_neighbours(point, pooled, count):
    steps = np.unique(pooled, axis=0) - point
    steps = steps[steps.any(axis=1)]
    return steps[np.argsort((steps**2).sum(axis=1))[:count]]


def naive_self_tuned(a, b, pooled, count, bandwidth):
    s, t = (
        [np.sqrt((steps_to_neighbours(p, pooled, count) ** 2).sum() / count) for p in points]
        for points in (a, b)
    )
    return np.exp(-cdist(a, b, "sqeuclidean") / (2 * bandwidth**2 * np.outer(s, t)))


def naive_lengths(origins, targets, pooled, count, ridge=0.01):
    """Squared distances in each origin's metric: 12 principal axes, and the rest as one more."""
    axes = np.linalg.svd(pooled - pooled.mean(axis=0))[2][:12].T
    lengths = []
    for origin in origins:
        near = steps_to_neighbours(origin, pooled, count)
        total, moments = (near**2).sum() / count, axes.T @ near.T @ near @ axes / count
        precision = axes @ np.linalg.inv(moments + ridge * total * np.eye(len(moments))) @ axes.T
        precision += (np.eye(len(axes)) - axes @ axes.T) / (total * (1 + ridge) - moments.trace())
        raw, unit = (((s @ precision) * s).sum(axis=1) for s in (targets - origin, near))
        lengths.append(raw / unit.mean())
    return np.array(lengths)


def test_self_tuned_matches_its_formula():
    z = rows(300)
    expected = naive_self_tuned(z[:290], z[290:], z, 7, 1.5)
    np.testing.assert_allclose(SelfTuned(1.5, 7)(z[:290], z[290:]), expected, atol=1e-10)


@pytest.mark.parametrize(("count", "width"), [(270, 1), (270, 3), (70, 20)])
def test_local_mahalanobis_matches_its_formula(count, width):
    z = rows(count, width)
    lengths = naive_lengths(z, z, z, 9, 0.05)
    expected = np.exp(-(lengths + lengths.T) / (4 * 2.0**2))
    np.testing.assert_allclose(LocalMahalanobis(2.0, 9, 0.05)(z), expected, atol=1e-9)


@pytest.mark.parametrize("own_points", [False, True])
def test_reference_set_matches_its_formula(own_points):
    z, points = rows(64), rows(5, seed=1) if own_points else None
    affinity = np.exp(-naive_lengths(z if points is None else points, z, z, 8) / 2)
    kernel = ReferenceSet(points=points)
    np.testing.assert_allclose(kernel(z), affinity.T @ affinity / len(affinity), atol=1e-10)
    gap = affinity[:, :30].mean(axis=1) - affinity[:, 30:].mean(axis=1)
    assert ks.mmd2(z[:30], z[30:], kernel=kernel, unbiased=False) == pytest.approx(np.mean(gap**2))
    assert hash(kernel) == hash(ReferenceSet(points=points))


def test_witness_on_new_points_uses_the_pooled_neighbours():
    z, new = rows(81), rows(6, seed=1)
    gram = naive_self_tuned(new, z, z, 9, 1.0)
    witness = ks.two_sample(z[:40], z[40:], kernel=SelfTuned(), rng=0).witness(new)
    np.testing.assert_allclose(witness, gram[:, 40:].mean(1) - gram[:, :40].mean(1), atol=1e-10)


@each_kernel
@pytest.mark.parametrize("lattice", [False, True])
def test_is_symmetric_and_free_of_units_and_storage(kernel, lattice):
    z = np.rint(3 * rows(330, 4)) if lattice else rows(330, 15)
    gram = kernel(z[:100], z[100:])
    np.testing.assert_allclose(kernel(z[100:], z[:100]).T, gram, atol=1e-9)
    for changed in (z * 1e-150, z * 1e150, z + 1e6, sparse.csr_array(z)):
        np.testing.assert_allclose(kernel(changed[:100], changed[100:]), gram, atol=1e-6)


@each_kernel
def test_copies_of_rows_change_nothing(kernel):
    z = rows(50)
    np.testing.assert_allclose(kernel(np.tile(z, (9, 1)))[:50, :50], kernel(z), atol=1e-10)


@each_kernel
@pytest.mark.parametrize("width", [1, 30])
def test_constant_and_two_valued_data(kernel, width):
    zeros, ones = np.zeros((20, width)), np.ones((20, width))
    assert ks.two_sample(ones, ones, kernel=kernel, rng=0).pvalue == 1
    result = ks.two_sample(zeros, ones, kernel=kernel, series=False, rng=0)
    assert result.reject
    assert np.isfinite(result.witness(rows(3, width))).all()


@each_kernel
def test_bound_pickles_and_is_resolved(kernel):
    z = rows(100)
    bound = kernel.bind(Blind(pool({"x": z}, adaptive=False), np.random.default_rng(0)), Use())
    copy = pickle.loads(pickle.dumps(bound))
    assert (copy.kernel.neighbours, copy.kernel.bandwidth) == (10, 1)
    np.testing.assert_allclose(copy.block(copy.prepare(z), copy.prepare(z)), bound.kernel(z))


@each_kernel
def test_memory_is_bounded(kernel):
    z = rows(8000)
    kernel(z[:20])  # compiling allocates too
    tracemalloc.start()
    result = ks.two_sample(z[:4000], z[4000:] + 0.3, kernel=kernel, workers=1, rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.reject
    assert peak < 100 * 2**20  # the distances from every row to the anchors take 125 MiB


@each_kernel
def test_holds_the_level_and_sees_a_tight_cluster(kernel):
    def draw(stretch):
        def clusters(rng, n):
            tight, z = rng.random((2, n, 1)) < 0.5, rng.standard_normal((2, n, 2))
            z[1] *= np.where(tight[1], stretch, 1)
            return np.where(tight, 5 + z / 100, z)

        return clusters

    options = {"n_resamples": 99, "rng": 0, "workers": 1}
    assert ks.power(draw(1), 30, kernel=kernel, runs=200, alpha=0.1, **options).estimate < 0.16
    assert ks.power(draw(3), 100, kernel=kernel, runs=20, **options).estimate >= 0.8
    assert ks.power(draw(3), 100, kernel=ks.kernels.Gaussian(), runs=20, **options).estimate < 0.3


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: SelfTuned("median"), "multiple of the local scale"),
        (lambda: SelfTuned(neighbours=0), "neighbours"),
        (lambda: LocalMahalanobis(ridge=0), "ridge"),
        (lambda: ReferenceSet(size=2.5), "size"),
        (lambda: ReferenceSet(points=[[np.nan, 1.0]]), "points"),
        (lambda: ReferenceSet(points=rows(4, 2))(rows(20)), "shape"),
        (lambda: ks.two_sample(rows(9), rows(9), kernel=SelfTuned(), null="gamma"), "definite"),
    ],
)
def test_refusals(make, cause):
    with pytest.raises(ks.InputError, match=cause):
        make()
