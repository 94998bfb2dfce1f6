import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import kernscope as ks
from kernscope import kernels as k
from kernscope._runtime.randomness import Stream, generator
from kernscope.statistics import linear
from kernscope.statistics.linear import Runs


def run(x, y, **options):
    return ks.two_sample(x, y, method="linear", **{"rng": 0} | options)


def batches(rows, sizes=(1, 0, 7, 300, 2)):
    return iter(np.split(rows, np.cumsum(sizes)))


def fours(sizes):
    """The rows of x, x', y and y' that seed 0 puts together."""
    runs = Runs.draw(sizes, 1, generator(0, Stream.RESAMPLES))
    steps = np.arange(runs.length)[:, None, None]
    return (runs.firsts + (runs.turns + steps) % runs.length).reshape(-1, 4).T


FORMULAS = [
    (k.Gaussian(2.0), lambda a, b: np.exp(-((a - b) ** 2).sum(1) / 8)),
    (k.Sinc(2.0), lambda a, b: np.sinc(((a - b) ** 2).sum(1) / 8)),
    (k.Laplace(2.0), lambda a, b: np.exp(-abs(a - b).sum(1) / 2)),
    (k.Energy(), lambda a, b: -np.linalg.norm(a - b, axis=1) / 2),
    (k.Linear(), lambda a, b: (a * b).sum(1)),
    (lambda a, b: (a @ b.T) ** 2, lambda a, b: (a * b).sum(1) ** 2),
]


@pytest.mark.parametrize(("kernel", "formula"), FORMULAS)
@pytest.mark.parametrize("sizes", [(101, 157), (40_003, 40_001)])
def test_statistic_is_grettons_on_disjoint_rows(kernel, formula, sizes):
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(sizes[0], 3)), rng.normal(0.4, size=(sizes[1], 3))
    a, b, c, d = fours(sizes)
    assert len({*a, *b}) == len({*c, *d}) == 2 * len(a) > 0.98 * min(sizes)
    h = formula(x[a], x[b]) + formula(y[c], y[d]) - formula(x[a], y[d]) - formula(x[b], y[c])
    result = run(x, y, kernel=kernel)
    assert result.statistic == pytest.approx(h.mean(), rel=1e-9)
    assert result.reject == (result.statistic > result.threshold)
    assert "as many rows from each" in str(result)


def test_every_container_gives_the_same_answer(tmp_path):
    rng = np.random.default_rng(2)
    x, y = rng.integers(200, size=(2, 30_000, 3)).astype(float)
    np.save(tmp_path / "x.npy", x)
    expected = run(x, y, workers=1)
    assert (expected.null, expected.method, expected.n_resamples) == ("normal", "linear", 0)
    for a, b in [
        (batches(x), batches(y, (9999, 1))),
        (batches(x), y),
        (np.load(tmp_path / "x.npy", mmap_mode="r"), np.asfortranarray(y)),
        (x.astype(np.uint8), y.astype(np.uint8)),
        (x.astype(np.int64) + 10**12, y.astype(np.int64) + 10**12),
        (x * 1e-30, y * 1e-30),
        (sparse.csr_array(x), sparse.csr_array(y)),
    ]:
        assert run(a, b, null="normal").pvalue == pytest.approx(expected.pvalue, rel=1e-6)


def test_tables_whole_or_in_batches():
    rng = np.random.default_rng(3)

    def table(first, shares):
        kinds = rng.choice(list("abc"), 3000, p=shares)
        return pd.DataFrame({"id": first + np.arange(3000), "v": rng.normal(size=3000), "k": kinds})

    def pieces(frame):
        return (frame[i : i + 500] for i in range(0, len(frame), 500))

    x, same, other = table(0, None), table(9000, None), table(0, [0.8, 0.1, 0.1])
    for form in (lambda frame: frame, pieces):
        assert run(form(x), form(same[["k", "v", "id"]])).pvalue > 0.005
        assert run(form(x), form(other)).pvalue < 1e-4


def test_texts():
    x, y = ["the cat sat on mat " + str(i) for i in range(40)], ["a dog ran " * 2] * 40
    assert run(x, y).reject
    assert run(x, y, kernel=k.Spectrum(3)).reject


def test_a_stream_is_not_held_in_memory():
    def stream(seed):
        rng = np.random.default_rng(seed)
        return (rng.random((2000, 20)) for _ in range(100))

    run(stream(0), stream(1))
    tracemalloc.start()
    result = run(stream(0), stream(1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.sizes == (200_000, 200_000)
    assert peak < 8e6


NULLS = {
    "independent": lambda rng: rng.normal(size=(2, 600)),
    "both sorted": lambda rng: np.sort(rng.normal(size=(2, 600))),
    "one sorted": lambda rng: (np.sort(rng.normal(size=600)), rng.normal(size=600)),
    "sorted, unequal": lambda rng: (np.sort(rng.normal(size=600)), np.sort(rng.normal(size=1500))),
    "alternating": lambda rng: (
        np.sort(rng.normal(size=600)).reshape(2, -1).T.ravel(),
        rng.normal(size=600),
    ),
    "few rows": lambda rng: rng.integers(2, size=(2, 8)),
    "rare flag": lambda rng: rng.random((2, 600)) < 0.05,
}


@pytest.mark.parametrize("name", NULLS)
def test_level(name, monkeypatch):
    monkeypatch.setattr(linear, "_MOST_RUNS", 100)
    draws = (NULLS[name](np.random.default_rng(seed)) for seed in range(300))
    pvalues = np.array(
        [run(x, y, rng=seed, series=False).pvalue for seed, (x, y) in enumerate(draws)]
    )
    assert np.mean(pvalues <= 0.05) <= 0.075
    assert pvalues.min() > 2e-5
    assert name != "independent" or 0.35 < np.mean(pvalues <= 0.5) < 0.55


def test_degenerate_data():
    ones = np.ones((50, 2))
    assert run(ones, ones).pvalue == run(ones * 0.1, ones * 0.1, kernel=k.Polynomial(3)).pvalue == 1
    assert run(np.zeros(10), np.eye(10)[0]).pvalue == 1
    assert run([3] * 12, [8] * 12).reject
    assert run([3] * 6, [8] * 6).pvalue == pytest.approx(1 / 8, abs=0.005)
    assert "too few" in str(run([0, 1], [50, 51]))
    assert 0 < run(np.zeros(20_000), np.ones(20_000)).pvalue < 1e-100


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(("rows", "row"), [(50, 7), (40_003, 123), (40_003, 40_002), (90_000, 5)])
def test_values_that_are_not_finite_are_refused_with_their_place(bad, rows, row):
    rng = np.random.default_rng(4)
    x, y = rng.random((min(rows, 40_003), 2)), rng.random((rows, 2))
    y[row, 1] = bad
    for given in (y, batches(y)):
        with pytest.raises(ks.InputError, match=f"y has .* at row {row}, column 1"):
            run(x, given)
    assert run(x, batches(y), missing="drop").sizes[1] == rows - 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"null": "spectrum"}, 'null="normal"'),
        ({"null": "gamma"}, 'null="normal"'),
        ({"paired": True}, "takes no groups"),
        ({"kernel": [k.Gaussian(), k.Cauchy()]}, "one fixed kernel"),
        ({"kernel": k.Gaussian("cv")}, "one fixed kernel"),
    ],
)
def test_options_that_it_cannot_honour(options, message):
    with pytest.raises(ks.InputError, match=message):
        run(np.arange(9.0), np.arange(9.0), **options)


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([], "no rows"),
        ([1.0, 2.0], "batches of rows"),
        ([np.ones((3, 2)), np.ones((3, 4))], r"Batch 1 of y has shape \(3, 4\)"),
        ([np.ones((3, 2), "f4"), np.ones((3, 2))], "change from float32"),
    ],
)
def test_bad_streams(items, message):
    with pytest.raises(ks.InputError, match=message):
        run(np.ones((9, 2)), iter(items))


@pytest.mark.parametrize("option", [{"unbiased": False}, {"null": "permutation"}])
def test_an_option_that_cannot_be_honoured_is_refused(option, rng):
    with pytest.raises(ks.InputError, match="linear"):
        ks.two_sample(*rng.normal(size=(2, 50)), method="linear", **option)
