"""What is new in each row of a series that wanders.

Shifting such a series round a circle breaks its course, and takes its extremes away from the ends,
where other such series have theirs. Unshifted, many of them would seem to move together.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d

from kernscope.resampling.pairings import ByShifts, RePair
from kernscope.resampling.serial.series import Series

LEAST_MEMORIES = 25
"""A series that is shorter than so many times its memory is hard to tell from a random walk."""
_LEAST_STRATUM = 64
"""In shorter strata too many rows have little past, and those would be alike in every variable."""
_SPANS = np.array([1, 2, 4, 16, 64])
"""A row is predicted from the means of so many rows before it, which covers slow and fast moves."""
_NEARBY, _CALMEST = 9, 0.02
"""The steps' size wanders too, so each is divided by that of so many rows around it. A stretch that
stands still is credited with this share of the mean square, so that its rounding is not magnified.
"""


def may_wander(series: Series | None, layout: RePair) -> bool:
    if series is None or not isinstance(layout, ByShifts):
        return False
    lengths = np.bincount(layout.orbits)
    if len(lengths) > 1 and lengths.mean() < _LEAST_STRATUM:
        return False
    return bool(lengths.mean() < LEAST_MEMORIES * series.memory)


def innovations(centred: np.ndarray, orbits: np.ndarray) -> np.ndarray:
    """Each column less its prediction from its own past. Rows run in time, stratum by stratum."""
    places = np.arange(len(centred))[:, None]
    spans = np.minimum(_SPANS, places - np.searchsorted(orbits, orbits)[:, None])
    new = centred * (spans[:, :1] > 0)  # a first row has no past
    for own, column in zip(new.T, centred.T, strict=True):
        totals = np.append(0, np.cumsum(column))
        means = (totals[places] - totals[places - spans]) / spans.clip(1)
        own -= means @ np.linalg.lstsq(means, own)[0]
    squares = new**2
    nearby = uniform_filter1d(squares, _NEARBY, axis=0) + _CALMEST * squares.mean(axis=0)
    return new * np.sqrt(squares.mean(axis=0) / nearby.clip(np.finfo(float).tiny))
