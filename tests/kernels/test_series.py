import pickle

import numpy as np
import pytest

from kernscope import InputError, mmd2
from kernscope.inputs.blind import Blind
from kernscope.inputs.samples import pool
from kernscope.kernels.base import Use
from kernscope.kernels.series import DTW, GlobalAlignment


def walks(seed, lengths, channels=1):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(length, channels)).cumsum(axis=0) for length in lengths]


def alignments(n, m):
    if min(n, m) == 0:
        return [[]] if n == m else []
    before = alignments(n - 1, m) + alignments(n, m - 1) + alignments(n - 1, m - 1)
    return [[*path, (n - 1, m - 1)] for path in before]


def squares_along_alignments(a, b, band):
    excess, band = len(b) - len(a), np.inf if band is None else band
    return [
        np.array([np.sum((a[i] - b[j]) ** 2) for i, j in path])
        for path in alignments(len(a), len(b))
        if all(min(excess, 0) - band <= j - i <= max(excess, 0) + band for i, j in path)
    ]


def dtw(a, b, bandwidth, band=None):
    return np.exp(-min(map(sum, squares_along_alignments(a, b, band))) / (2 * bandwidth**2))


def global_alignment(a, b, bandwidth, band=None):
    def total(s, t):
        paths = [np.exp(-d / (2 * bandwidth**2)) for d in squares_along_alignments(s, t, band)]
        return sum(np.prod(g / (2 - g)) for g in paths)

    return total(a, b) / np.sqrt(total(a, a) * total(b, b))


def log_alignment(a, b, bandwidth):
    """The recursion in logarithms, one anti-diagonal at a time."""
    local = -((a - b.T) ** 2) / (2 * bandwidth**2)
    local -= np.log(2 - np.exp(local))
    table = np.full((len(a) + 1, len(b) + 1), -np.inf)
    table[0, 0] = 0
    for diagonal in range(len(a) + len(b) - 1):
        i = np.arange(max(0, diagonal - len(b) + 1), min(len(a), diagonal + 1))
        j = diagonal - i
        sides = np.logaddexp(table[i, j + 1], table[i + 1, j])
        table[i + 1, j + 1] = local[i, j] + np.logaddexp(table[i, j], sides)
    return table[-1, -1]


def bind(kernel, series):
    pooled = pool({"x": series}, kind="series")
    return kernel.bind(Blind(pooled, np.random.default_rng(0)), Use()), pooled


@pytest.mark.parametrize(("kind", "oracle"), [(DTW, dtw), (GlobalAlignment, global_alignment)])
@pytest.mark.parametrize("band", [None, 0, 1])
@pytest.mark.parametrize("channels", [1, 3])
def test_equals_the_enumeration_of_alignments(kind, oracle, band, channels):
    a, b = walks(0, [4, 1, 3, 2], channels), walks(1, [1, 5, 3], channels)
    expected = [[oracle(s, t, 1.7, band) for t in b] for s in a]
    np.testing.assert_allclose(kind(1.7, band)(a, b), expected, rtol=1e-11)


@pytest.mark.parametrize("kind", [DTW, GlobalAlignment])
@pytest.mark.parametrize("band", [None, 2])
def test_a_pair_does_not_depend_on_its_company(kind, band):
    series, kernel = walks(2, [*range(1, 14), 300, 40], 2), kind(20.0, band)
    alone = [[kernel([s], [t])[0, 0] for t in series] for s in series]
    np.testing.assert_allclose(kernel(series), alone, rtol=1e-10)
    np.testing.assert_allclose(kernel(series, series[::-1])[:, ::-1], alone, rtol=1e-10)


def test_pairs_spread_over_several_tasks():
    series = walks(3, [200] * 45)
    np.testing.assert_allclose(DTW(50.0)(series)[-1:], DTW(50.0)(series[-1:], series))


@pytest.mark.parametrize(("length", "bandwidth"), [(1200, 30.0), (300, 0.05)])
def test_global_alignment_outlasts_the_range_of_floats(length, bandwidth):
    rng = np.random.default_rng(4)
    a = rng.normal(size=(length, 1))
    b = a + 0.05 * rng.normal(size=a.shape)
    ab, aa, bb = (log_alignment(s, t, bandwidth) for s, t in [(a, b), (a, a), (b, b)])
    value = GlobalAlignment(bandwidth)([a], [b])[0, 0]
    assert np.log(value) == pytest.approx(ab - (aa + bb) / 2, abs=1e-8)


def test_global_alignment_is_positive_definite():
    gram = GlobalAlignment()(walks(5, range(10, 50)))
    np.testing.assert_allclose(np.diag(gram), 1)
    assert np.linalg.eigvalsh(gram).min() > 0
    assert GlobalAlignment().positive_definite
    assert not GlobalAlignment(band=3).positive_definite
    assert not DTW().positive_definite


def test_dtw_median_is_the_median_distance():
    series = walks(6, [2, 3, 4, 4, 3])
    squares = [-2 * np.log(dtw(s, t, 1)) for i, s in enumerate(series) for t in series[:i]]
    assert bind(DTW(), series)[0].kernel.bandwidth == pytest.approx(np.median(np.sqrt(squares)))


@pytest.mark.parametrize("kind", [DTW, GlobalAlignment])
class TestEitherKernel:
    @pytest.mark.parametrize("scale", [1e-30, 1e30])
    def test_the_median_rule_is_free_of_units(self, kind, scale):
        series = walks(7, [5, 8, 6, 7])
        np.testing.assert_allclose(kind()([s * scale for s in series]), kind()(series))

    def test_equal_series_and_a_wild_outlier(self, kind):
        np.testing.assert_allclose(kind()([np.ones(3)] * 3), 1)
        gram = kind(1.0)([np.zeros(3), np.array([0, 1e160, 0])])
        np.testing.assert_allclose(gram, np.eye(2))

    def test_bound_pickles(self, kind):
        series = walks(8, [5, 8, 6])
        bound, pooled = bind(kind(), series)
        copy = pickle.loads(pickle.dumps(bound))
        points = copy.prepare(pooled.parts[0])
        np.testing.assert_allclose(copy.block(points[[2]], points), bound.kernel(series)[2:])

    @pytest.mark.parametrize(
        ("options", "cause"),
        [({"bandwidth": 0}, "positive"), ({"bandwidth": "rate"}, "median"), ({"band": -1}, "band")],
    )
    def test_bad_options_are_refused(self, kind, options, cause):
        with pytest.raises(InputError, match=cause):
            kind(**options)


def test_a_sampled_median_is_the_same_in_the_gram_matrix_and_the_estimate():
    series, kernel = walks(9, [6] * 80), GlobalAlignment()
    weights = np.repeat([1, -1], 40) / 40
    estimate = mmd2(series[:40], series[40:], kernel=kernel, unbiased=False)
    assert estimate == pytest.approx(weights @ kernel(series) @ weights, rel=1e-9)
