"""The memory beneath a log's steps and trends, which would otherwise be taken for memory."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from kernscope.features.course import Course
from kernscope.resampling.serial.memory import LEAST_ROWS
from kernscope.resampling.serial.steps import less_means
from kernscope.resampling.serial.traces import (
    autocovariances,
    corrected,
    neighbour_z,
    positive_sums,
)

CHANCES = {False: 0.0, None: 0.1, True: 0.5}
"""By the option `series`: the chance of allowing for memory that is not there, which costs a little
power and never the level."""
_EVIDENT = 1e-3
"""Only beyond this chance are the far lags trusted, since small steps show there too."""
_FAINTEST = 0.4
"""Plain noise hides a slow movement's memory, which is credited with this share of the variance."""
_LEAST_SHARING, _MOST_SHARED, _POINTS_TO_A_STEP = 9, 8, 16
"""Steps that are fitted to fewer traces, or that are more, can hide a memory that is real."""
_SEVERAL, _SHARP = 3, 1.5
"""So many steps, of so many deviations, are not what a course makes of slow movement."""


class Beneath(NamedTuple):
    memory: np.ndarray
    """For each trace, how many points hold the information of one."""
    sloping: np.ndarray
    """Which traces have a strong trend."""
    stepped: np.ndarray
    """Which have several sharp steps."""


def beneath(traces: np.ndarray, chance: float) -> Beneath:
    """Of (traces, points). Independent rows nearly always pass the first look, which is quick."""
    if not _alike(traces, chance)[0].any() or _only_shared_steps(traces, chance):
        return Beneath(np.ones(len(traces)), *np.zeros((2, len(traces)), bool))
    courses = [*map(Course.fit, traces)]
    memory = memories(np.array([course.rest + course.cycle for course in courses]), chance)
    sloping = np.array([*map(bool, map(Course.slopes, courses, memory))])
    return Beneath(memory, sloping, np.array([*map(_is_stepped, courses)]))


def _only_shared_steps(traces: np.ndarray, chance: float) -> bool:
    """Whether a few steps leave no memory. Each trace's own course would miss the small ones."""
    count = traces.shape[1]
    if len(traces) < _LEAST_SHARING:
        return False
    starts, rest = np.zeros(1, np.intp), traces - traces.mean(axis=1, keepdims=True)
    for _ in range(min(_MOST_SHARED, count // _POINTS_TO_A_STEP)):
        # Each piece sums to zero, so a running sum starts afresh at each of them.
        pieces, places = np.append(starts, count), np.arange(1, count)
        piece = np.searchsorted(starts, places, "right")
        before, after = places - pieces[piece - 1], pieces[piece] - places
        gains = np.sum(np.cumsum(rest, axis=1)[:, :-1] ** 2, axis=0) * (before + after) / after
        starts = np.union1d(starts, places[(gains / before.clip(1)).argmax()])
        rest = less_means(traces, starts)[0]
        products = rest[:, 1:] * rest[:, :-1] / (np.mean(rest**2, axis=1, keepdims=True) + 1e-12)
        products += len(starts) / count * rest.any(axis=1, keepdims=True)  # what the means took
        sums = np.vstack([products, products.sum(axis=0)])
        z = sums.sum(axis=1) / np.sqrt(np.sum(sums**2, axis=1) + 1e-12)
        if not _significant(z, chance).any():
            return True
    return False


def _is_stepped(course: Course) -> bool:
    jumps = abs(np.diff(course.fitted)[course.knots[1:-1] - 1])
    return int(np.sum(jumps > _SHARP * course.rest.std())) >= _SEVERAL


def memory_left(course: Course, chance: float) -> float:
    return float(memories(course.rest[None], chance)[0])


def memories(rests: np.ndarray, chance: float) -> np.ndarray:
    """For traces that have had their courses taken out."""
    count = rests.shape[1]
    suspected, likeness = _alike(rests, chance)
    if not suspected.any():
        return np.ones(len(rests))
    total, first = positive_sums(autocovariances([rests], count // 8 * 2 + 1))
    far = np.maximum(1 + 2 * total, 2 * total / np.maximum(first, _FAINTEST) - 1)
    near = np.minimum(far, (1 + likeness) / (1 - likeness))
    longest = np.where(_alike(rests, _EVIDENT)[0], far, near)
    return np.where(suspected, corrected(longest.clip(1), count), 1)


def _alike(traces: np.ndarray, chance: float) -> tuple[np.ndarray, np.ndarray]:
    """Which traces have neighbours that are alike, by themselves or all together; and how alike."""
    if traces.shape[1] < LEAST_ROWS:
        return np.zeros(len(traces), bool), np.zeros(len(traces))
    scaled = traces - traces.mean(axis=1, keepdims=True)
    scaled /= scaled.std(axis=1, keepdims=True) + 1e-9
    z, likeness = (own[0] for own in neighbour_z([np.ascontiguousarray(scaled, np.float32)]))
    return _significant(z, chance), likeness[:-1]


def _significant(z: np.ndarray, chance: float) -> np.ndarray:
    """The last z-score is for all the traces together, and speaks for each."""
    return (z[:-1] > -ndtri(chance / 2 / (len(z) - 1))) | (z[-1] > -ndtri(chance / 2))
