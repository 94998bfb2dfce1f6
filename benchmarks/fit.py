"""goodness_of_fit beside kerneltests' KSDAgg, and the cost of the linear-time test.

python benchmarks/fit.py [level] [power] [time] [linear]
"""

import numpy as np
from common import fastest, over_runs, run_parts, show
from scipy.signal import lfilter

import kernscope as ks


def normal(x):
    return -x


def two_modes(x):
    return np.column_stack([1.5 * np.tanh(1.5 * x[:, 0]), np.zeros(len(x))]) - x


def mixture(rng, n, share):
    return rng.normal(size=(n, 2)) + np.outer(np.where(rng.random(n) < share, 1.5, -1.5), [1, 0])


def ripple(rng, n):
    x = rng.normal(size=(3 * n, 1))
    return x[rng.random(3 * n) < (1 + 0.45 * np.sin(6 * x[:, 0])) / 1.45][:n]


def chain(rng, n, rho):
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=(n + 200, 2)), axis=0)[200:]


def subjects(rng):
    return 0.8 * rng.normal(size=(20, 2)).repeat(5, axis=0) + 0.6 * rng.normal(size=(100, 2))


NULLS = {
    "normal, 10 x 2": (lambda r: r.normal(size=(10, 2)), normal, {}),
    "normal, 30 x 1": (lambda r: r.normal(size=(30, 1)), normal, {}),
    "normal, 300 x 5": (lambda r: r.normal(size=(300, 5)), normal, {}),
    "normal, 60 x 200": (lambda r: r.normal(size=(60, 200)), normal, {}),
    "Student t(2), 50 x 2": (
        lambda r: r.standard_t(2, (50, 2)),
        lambda x: -3 * x / (2 + x * x),
        {},
    ),
    "Cauchy, 50 x 1": (lambda r: r.standard_t(1, (50, 1)), lambda x: -2 * x / (1 + x * x), {}),
    "gamma(5), 100 x 1": (lambda r: r.gamma(5, size=(100, 1)), lambda x: 4 / x - 1, {}),
    "gamma(2), 100 x 1": (lambda r: r.gamma(2, size=(100, 1)), lambda x: 1 / x - 1, {}),
    "AR(0.5), 500 x 2, series": (lambda r: chain(r, 500, 0.5), normal, {"series": True}),
    "AR(0.9), 500 x 2, series": (lambda r: chain(r, 500, 0.9), normal, {"series": True}),
    "20 subjects x 5 rows, groups": (subjects, normal, {"groups": np.arange(100) // 5}),
}

N = 200
DEPARTURES = {
    "shift 0.18, 1 column": (lambda r: r.normal(0.18, size=(N, 1)), normal),
    "shift 0.08, 10 columns": (lambda r: r.normal(0.08, size=(N, 10)), normal),
    "scale 1.15, 1 column": (lambda r: r.normal(0, 1.15, (N, 1)), normal),
    "scale 1.05, 10 columns": (lambda r: r.normal(0, 1.05, (N, 10)), normal),
    "Laplace, 1 column": (lambda r: r.laplace(0, 0.5**0.5, (N // 2, 1)), normal),
    "Laplace, 20 columns": (lambda r: r.laplace(0, 0.5**0.5, (N, 20)), normal),
    "gamma(5.5) for gamma(5)": (lambda r: r.gamma(5.5, size=(N, 1)), lambda x: 4 / x - 1),
    "mixture, weights 0.75 for 0.5": (lambda r: mixture(r, N, 0.75), two_modes),
    "correlation 0.14, 5 columns": (
        lambda r: (r.normal(size=(N, 5)) + 0.4 * r.normal(size=(N, 1))) / 1.16**0.5,
        normal,
    ),
    "ripple, 1 column": (lambda r: ripple(r, N), normal),
}


def ours(x, score, rng, **options):
    return ks.goodness_of_fit(x, score, rng=rng, **{"series": False} | options).reject


def level(runs=800):
    show("null", "rejected at 0.05")
    for name, (draw, score, options) in NULLS.items():
        given = {"n_resamples": 199} | options
        rate = over_runs(lambda r, d=draw, s=score, o=given: ours(d(r), s, r, **o), runs).mean()
        show(name, rate)


def power(runs=100):
    import kt

    def both(rng, draw, score):
        x = draw(rng)
        return ours(x, score, rng), kt.goodness_of_fit(x, score(x)).reject

    show("departure", "kernscope", "KSDAgg")
    rates = []
    for name, problem in DEPARTURES.items():
        rates.append(over_runs(lambda r, p=problem: both(r, *p), runs).mean(axis=0))
        show(name, *rates[-1])
    show("mean", *np.mean(rates, axis=0))


def time():
    import kt

    show("rows x columns", "kernscope, s", "KSDAgg, s", "times faster")
    for width in (1, 10):
        x = np.random.default_rng(0).normal(size=(2000, width))
        own = fastest(lambda x=x: ks.goodness_of_fit(x, -x, rng=0), budget=1.0)
        peer = fastest(lambda x=x: kt.goodness_of_fit(x, -x))
        show(f"2,000 x {width}", own, peer, peer / own)


def linear():
    def run(x, y):
        return ks.two_sample(x, y, method="linear", rng=0)

    def copies(x, y):
        calls = (lambda: run(x, y), lambda: run(*(iter(np.array_split(z, 50)) for z in (x, y))))
        copy = fastest(lambda: (x.copy(), y.copy()), most=5)
        return copy, *(fastest(call, most=5) / copy for call in calls)

    show("rows a side x columns", "copy, s", "arrays, in copies", "iterators, in copies")
    shapes = [(10**5, 10, "f8"), (10**6, 10, "f8"), (10**6, 32, "f4"), (20_000, 784, "f4")]
    for rows, width, dtype in [*shapes, (4 * 10**6, 1, "f8")]:
        x, y = np.random.default_rng(0).random((2, rows, width), dtype)
        show(f"{rows:,} x {width} {x.dtype}", *copies(x, y))


if __name__ == "__main__":
    run_parts(level, power, time, linear)
