"""Subjects that are larger in one sample: the level, and the power for a cohort of 4% of the rows."""

import os
from functools import partial
from unittest import mock

import numpy as np
from common import over_runs, show
from scipy import sparse

import kernscope as ks

RUNS = int(os.environ.get("RUNS", 300))
CASES = {
    "6 subjects of 25 rows, 6 of 125": ([25] * 6, [125] * 6, False, 0.0, False),
    "6 of 20, 18 of 100": ([20] * 6, [100] * 18, False, 0.1, False),
    "15 of 10, 6 of 150": ([10] * 15, [150] * 6, False, 0.5, False),
    "8 in both, with 15 and 90": ([15] * 8, [90] * 8, True, 0.3, False),
    "40 in both, with 2 and 20": ([2] * 40, [20] * 40, True, 0.3, False),
    "8 of 30, 8 of 120, sparse counts": ([30] * 8, [120] * 8, False, 0.2, True),
}


def sample(rng, sizes, effects, first, cohort, are_counts):
    subjects = first + np.arange(len(sizes)).repeat(rng.poisson(sizes).clip(2))
    z = effects[subjects] + rng.standard_normal((len(subjects), effects.shape[1]))
    z[rng.random(len(z)) < cohort, :2] += 4
    if are_counts:
        return sparse.csr_array(rng.poisson(np.exp(z + np.linspace(0, -5, 100))) * 1.0), subjects
    flag = rng.random(len(z)) < 0.03
    return {
        **dict(zip("abcd", z.T, strict=False)),
        "skewed": np.exp(z[:, 4]),
        "flag": flag,
    }, subjects


def rejects(case, cohort, rng):
    small, large, crossed, spread, are_counts = case
    effects = rng.normal(0, spread, (100, 100 if are_counts else 5))
    x, own = sample(rng, small, effects, 0, 0, are_counts)
    y, other = sample(rng, large, effects, 0 if crossed else 50, cohort, are_counts)
    return ks.two_sample(x, y, groups=(own, other), n_resamples=199, rng=rng).reject


if __name__ == "__main__":
    show("Subjects", "Level", "Power", "Power if thinned")
    for name, case in CASES.items():
        level = over_runs(partial(rejects, case, 0), RUNS).mean()
        power = over_runs(partial(rejects, case, 0.04), RUNS // 10).mean()
        with mock.patch("kernscope.api.comparison.in_place_of_thinning", return_value=None):
            thinned = over_runs(partial(rejects, case, 0.04), RUNS // 10).mean()
        show(name, float(level), float(power), float(thinned))
