"""The separation of samples whose values tie, against Mann and Whitney's statistic."""

import numpy as np
import pytest
from scipy import stats

import kernscope as ks
from kernscope.kernels import Linear


def test_a_tie_counts_as_half_a_win():
    x, y = np.repeat([0.0, 1.0], [80, 20]), np.repeat([0.0, 1.0], [30, 70])
    effect = ks.two_sample(x, y, kernel=Linear(), n_resamples=19, series=False, rng=0).effect()
    assert effect.estimate == pytest.approx(stats.mannwhitneyu(y, x).statistic / 100**2, abs=0.01)
