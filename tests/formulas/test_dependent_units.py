"""Rows that depend on each other move together, or are kept apart by gaps."""

import numpy as np
import pytest
from scipy.linalg import toeplitz

from kernscope.resampling.design import Design
from kernscope.resampling.serial.blocks import cut_blocks
from kernscope.resampling.serial.series import Series
from kernscope.resampling.signs import FlipSigns


@pytest.mark.parametrize("coefficient", [0.8, 0.95])
def test_gaps_leave_neighbouring_blocks_nearly_uncorrelated_and_keep_most_rows(coefficient):
    series = Series(memory=(1 + coefficient) / (1 - coefficient), declared=True)
    of_row = cut_blocks([600, 600], series, paired=False).of_row[:600]
    covariance = toeplitz(coefficient ** np.arange(600))
    first, second = of_row == 0, of_row == 1
    both_neighbours = 2 * (first @ covariance @ second) / (first @ covariance @ first)
    assert both_neighbours < 0.1
    assert np.mean(of_row >= 0) > 0.5


def test_a_subjects_rows_take_one_sign(rng):
    subjects = rng.permutation(np.arange(7).repeat(4))
    bins = FlipSigns.deal(28, Design(subjects=subjects), rng).bins
    assert bins.count == len(set(zip(subjects, bins.of_row, strict=True))) == 7
