import numpy as np
import pytest
from scipy.spatial.distance import cdist

import kernscope as ks
from kernscope import kernels as k

X, Y = np.random.default_rng(0).standard_normal((2, 20, 2))
DISTANCES = cdist(X, X)
both_tests = pytest.mark.parametrize("test", [ks.two_sample, ks.independence])


@both_tests
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_located(test, value):
    y = Y.copy()
    y[13, 1] = value
    with pytest.raises(ks.InputError, match=r"y.*row 13.*column 1"):
        test(X, y)


@both_tests
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_resamples": 10}, "at least 19"),
        ({"n_resamples": 99, "alpha": 0.001}, "at least 999"),
        ({"n_resamples": 10**12}, "GiB"),
        ({"alpha": 5}, "between 0 and 1"),
        ({"null": "normal"}, "permutation"),
        ({"method": "fast"}, "approximate"),
        ({"workers": 0}, "workers"),
        ({"rng": "a"}, "rng"),
        ({"kernel": "rbf"}, "Gaussian"),
        ({"kernel": k.Gaussian}, "instance"),
        ({"kernel": []}, "empty"),
        ({"kernel": cdist}, "distance matrix"),
        ({"kernel": lambda a, b: a[:, :1] - b[:, 0] + 1}, "not symmetric"),
        ({"kernel": lambda a, b: a @ b.T * np.nan}, "not finite"),
        ({"kernel": lambda a, b: 1.0}, "shape"),
        ({"kernel": k.ExponentialDot(1e4)}, "overflows"),
        ({"kernel": k.Precomputed()}, "square"),
        ({"device": "cuda:99"}, "not available"),
        ({"client": "localhost"}, "Client"),
        ({"groups": [1, 2, 3]}, "groups="),
        ({"series": True, "groups": [1]}, "cannot be combined"),
    ],
)
def test_bad_options(test, options, message):
    with pytest.raises(ks.InputError, match=message):
        test(X, Y, **options)


@both_tests
@pytest.mark.parametrize("rows", [0, 1])
def test_too_few_rows(test, rows):
    with pytest.raises(ks.InputError, match="minimum"):
        test(X[:rows], Y[:rows])


def test_shapes_that_do_not_match():
    with pytest.raises(ks.InputError, match=r"\(20, 2\).*\(20,\)"):
        ks.two_sample(X, Y[:, 0])
    for call in (ks.independence, lambda x, y: ks.two_sample(x, y, paired=True)):
        with pytest.raises(ks.InputError, match=r"\(20, 2\).*\(19, 2\)"):
            call(X, Y[:19])


def test_a_distance_matrix_is_no_gram_matrix():
    with pytest.raises(ks.InputError, match="distance matrix"):
        ks.two_sample(DISTANCES[:9], DISTANCES[9:], kernel=k.Precomputed())


def test_a_job_that_cannot_fit_names_the_method_that_would(rng):
    x, y = rng.standard_normal((2, 400_000))
    with pytest.raises(ks.InputError, match=r"GiB.*approximate"):
        ks.independence(x, y, kernel=k.Gaussian(1.0), strata=np.arange(len(x)) % 2, method="exact")


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        ([X], {}, "2 samples or more"),
        (X, {}, "list or a dict"),
        ({"a": X, "b": Y}, {"control": "c"}, "'a', 'b'"),
    ],
)
def test_k_sample(samples, options, message):
    with pytest.raises(ks.InputError, match=message):
        ks.k_sample(samples, **options)


def test_both_tests_refuse_to_approximate_a_gram_matrix(rng):
    gram = k.Gaussian()(rng.normal(size=(20, 2)))
    for test, data in ((ks.two_sample, (gram[:9], gram[9:])), (ks.independence, (gram, gram))):
        with pytest.raises(ks.InputError, match="every pair"):
            test(*data, kernel=k.Precomputed(), method="approximate")
