"""Level, power and speed of `joint_independence`, and of its `pairs()`.

python benchmarks/joint.py [level] [power] [speed]
"""

from functools import partial
from math import comb

import numpy as np
from common import fastest, run_parts, show
from scipy.signal import lfilter

import kernscope as ks

RESAMPLES, LEVEL_RUNS, POWER_RUNS = 199, 100, 25
GAUSSIAN = {"kernel": ks.kernels.Gaussian()}
WORDS = np.array([f"word{i}" for i in range(40)])


def noise(rng, rows, columns):
    return rng.standard_normal((rows, columns))


def series(rng, rows, columns, memory):
    return lfilter([1], [1, -memory], noise(rng, rows + 200, columns), axis=0)[200:]


def mixed(rng, rows=200):
    return {
        "heavy": rng.standard_cauchy(rows),
        "count": rng.poisson(1, rows),
        "rare": rng.random(rows) < 0.03,
        "level": rng.choice(list("abcde"), rows),
        "gaps": np.where(rng.random(rows) < 0.2, np.nan, rng.random(rows)),
    }


def texts(rng, rows):
    return [" ".join(words) for words in rng.choice(WORDS, (rows, 8))]


def clustered(rng, option):
    labels = np.repeat(np.arange(30), 6)
    shifts = noise(rng, 30, 4 if option == "groups" else 1)
    return noise(rng, 180, 4) + shifts[labels], {option: labels}


def linked(rng, rows, columns, link):
    """Only the first two columns depend on each other."""
    data = noise(rng, rows, columns)
    data[:, 1] += link(data[:, 0])
    return data


def parity(rng, rows, columns, size=3):
    """The signs of the first columns multiply to 1, and any fewer of them are independent."""
    data = noise(rng, rows, columns)
    data[:, 0] = abs(data[:, 0]) * np.sign(data[:, 1:size]).prod(axis=1)
    return data


def wrapped(rng, rows, columns):
    data = rng.random((rows, columns))
    data[:, 0] = (data[:, 1] + data[:, 2]) % 1
    return data


NULLS = {
    "4 normal columns, 30 rows": lambda rng: (noise(rng, 30, 4), {}),
    "3 normal columns, 3,000 rows": lambda rng: (noise(rng, 3000, 3), {}),
    "heavy tails, counts, a rare flag, levels, blanks": lambda rng: (mixed(rng), {}),
    "texts, vectors and numbers": lambda rng: (
        [texts(rng, 60), noise(rng, 60, 8), noise(rng, 60, 1)],
        {},
    ),
    "30 subjects, `groups=`": partial(clustered, option="groups"),
    "30 strata with a shared effect, `strata=`": partial(clustered, option="strata"),
    "every row three times": lambda rng: (rng.permutation(noise(rng, 60, 4).repeat(3, 0)), {}),
    "2 series, memory 0.9": lambda rng: (series(rng, 300, 2, 0.9), {}),
    "2 series, memory 0.9, and 2 plain columns": lambda rng: (
        np.hstack([series(rng, 300, 2, 0.9), noise(rng, 300, 2)]),
        {},
    ),
    "6 series, memory 0.25": lambda rng: (series(rng, 150, 6, 0.25), {}),
    "4 random walks": lambda rng: (series(rng, 300, 4, 1.0), {}),
    "`Gaussian()`, 4 random walks": lambda rng: (series(rng, 100, 4, 1.0), GAUSSIAN),
    "`Gaussian()`, 3 columns": lambda rng: (noise(rng, 50, 3), GAUSSIAN),
}
ALTERNATIVES = {
    "a line, among 5 columns": (2, lambda rng: linked(rng, 200, 5, lambda x: 0.3 * x)),
    "a parabola, among 5": (2, lambda rng: linked(rng, 200, 5, lambda x: 0.3 * x**2)),
    "a wave, among 5": (2, lambda rng: linked(rng, 200, 5, lambda x: np.sin(4 * x))),
    "a line, among 100": (2, lambda rng: linked(rng, 200, 100, lambda x: 0.5 * x)),
    "three signs, alone": (3, lambda rng: parity(rng, 60, 3)),
    "three signs, among 20": (3, lambda rng: parity(rng, 200, 20)),
    "a sum modulo 1, among 10": (3, lambda rng: wrapped(rng, 200, 10)),
    "four signs, among 8": (4, lambda rng: parity(rng, 200, 8, 4)),
}


def runs(draw, count):
    for seed in range(count):
        data, options = draw(np.random.default_rng(seed))
        yield ks.joint_independence(data, n_resamples=RESAMPLES, rng=seed, workers=1, **options)


def found(result):
    pairs = {(row.first, row.second) for row in result.pairs() if row.pvalue <= result.alpha}
    return pairs, {row.variables for row in result.interactions() if row.pvalue <= result.alpha}


def level():
    show("independent variables", "rejects", "names a pair")
    for name, draw in NULLS.items():
        outcomes = [(r.reject, bool(found(r)[0])) for r in runs(draw, LEVEL_RUNS)]
        show(name, *np.mean(outcomes, axis=0).tolist())

    def half_linked(rng):
        data = noise(rng, 200, 6)
        data[:, :3] = np.exp(data[:, :3] / 2 + noise(rng, 200, 1))
        return data, {}

    true = {("0", "1"), ("0", "2"), ("1", "2")}
    false = [bool(found(result)[0] - true) for result in runs(half_linked, LEVEL_RUNS)]
    show("3 of 6 columns strongly linked: false pairs", None, float(np.mean(false)))


def power():
    show("dependence", "rejects", "names it", "names another", "`Gaussian()` rejects")
    for name, (size, draw) in ALTERNATIVES.items():
        true, outcomes = tuple(map(str, range(size))), []
        for result, plain in zip(
            runs(lambda rng, draw=draw: (draw(rng), {}), POWER_RUNS),
            runs(lambda rng, draw=draw: (draw(rng), GAUSSIAN), POWER_RUNS),
            strict=True,
        ):
            named = set.union(*found(result))
            outcomes.append((result.reject, true in named, bool(named - {true}), plain.reject))
        show(name, *np.mean(outcomes, axis=0).tolist())


def speed():
    from hyppo.d_variate import dHsic

    rng = np.random.default_rng(0)
    show("problem", "kernscope, s", "the other, s", "ratio")
    parts = list(rng.standard_normal((3, 500, 1)))
    theirs = 5 * fastest(partial(dHsic().test, *parts, reps=200))
    for name, kernel in ("default", None), ("`Gaussian()`", ks.kernels.Gaussian()):
        test = partial(ks.joint_independence, parts, kernel=kernel, n_resamples=1000, rng=0)
        test()
        ours = fastest(test)
        show(f"3 variables of 500 rows, {name}, against hyppo", ours, theirs, theirs / ours)
    table = noise(rng, 5000, 100)
    ks.joint_independence(table[:, :7], n_resamples=19)
    ours = fastest(lambda: ks.joint_independence(table, rng=0).pairs())
    pairs = [partial(ks.independence, *table.T[i : i + 2], rng=0) for i in range(0, 42, 2)]
    loop = comb(100, 2) * float(np.mean([fastest(pair, most=1) for pair in pairs][1:]))
    show("100 columns of 5,000 rows, against a loop", ours, loop, loop / ours)


if __name__ == "__main__":
    run_parts(level, power, speed)
