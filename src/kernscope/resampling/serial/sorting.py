"""Recognising rows that were sorted, which makes neighbours alike without any memory."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from kernscope.resampling.serial.traces import profile, profile_blocks

_LEAST_STEPS = 16
"""By chance, this many steps all go one way once in 30,000 times."""


@dataclass(frozen=True, eq=False)
class Sort:
    columns: np.ndarray
    """Which columns the rows are sorted by, first or within the ties of others."""
    breaks: np.ndarray
    """For each row but the first, whether one of those columns changes there."""
    depth: int
    """How many columns were sorted one within another."""


def find_sort(values: np.ndarray, breaks: np.ndarray) -> Sort:
    """`breaks` are those of an outer sort, such as by date."""
    steps = np.diff(values, axis=0)
    found, depth = np.zeros(values.shape[1], bool), 0
    while True:
        inner = steps[~breaks]
        up, down = np.count_nonzero(inner > 0, axis=0), np.count_nonzero(inner < 0, axis=0)
        ordered = (np.minimum(up, down) == 0) & (up + down >= _LEAST_STEPS)
        ordered |= (up + down == 0) & (len(inner) >= _LEAST_STEPS)
        if are_long(breaks):
            # One level of a sorted category is switched on once, and off once.
            changes = np.cumsum((steps != 0) & ~breaks[:, None], axis=0)
            totals = np.vstack([changes[breaks], changes[-1:]])
            ordered |= np.diff(totals, axis=0, prepend=0).max(axis=0) <= 2
        if not (new := ordered & ~found).any():
            return Sort(found, breaks, depth)
        found |= new
        # Even steps are a clock's, which orders a series and does not sort it.
        new &= np.ptp(inner, axis=0) > 1e-3 * abs(inner).max(axis=0)
        depth += int(new.any())
        breaks = breaks | (steps[:, new] != 0).any(axis=1)


def same_course(runs: list[np.ndarray]) -> tuple[float, float]:
    """The least correlation between the first run's course and another's, and its typical size
    when they are out of step. Samples that were sorted alike rise and fall together.
    """
    if len(runs) < 2 or not len(runs[0]):
        return 0.0, 1.0
    blocks = profile_blocks(min(run.shape[1] for run in runs))
    courses = np.array([profile(run, blocks) for run in runs])
    courses /= np.linalg.norm(courses, axis=(1, 2), keepdims=True) + 1e-30
    spectra = fft.rfft(courses)
    by_shift = fft.irfft((spectra[0].conj() * spectra[1:]).sum(axis=1), blocks)
    far = by_shift[:, max(blocks // 4, 1) : 3 * blocks // 4 + 1]
    return float(by_shift[:, 0].min()), float(np.sqrt(np.mean(far**2)))


def are_long(breaks: np.ndarray) -> bool:
    """Whether the groups between these breaks have many rows each."""
    return bool((np.count_nonzero(breaks) + 1) * _LEAST_STEPS <= len(breaks) + 1)
