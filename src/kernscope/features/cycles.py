"""Cycles in a trace, such as days and seasons, which come round and so are no change."""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import median_filter

_LEAST_CYCLES, _MOST_WAVES = 4, 16
_NEIGHBOURS, _PEAK = 21, 40.0
"""A wave has this many times the median power of the frequencies around it. Noise, with memory or
without, reaches that in under one trace in a hundred."""
_FINER = np.linspace(-0.6, 0.6, 49)
"""The frequencies that are tried around a peak, in whole cycles."""


class Cycle(NamedTuple):
    period: float
    """Of its strongest wave."""
    values: np.ndarray
    left: float
    """The sum of squares that a line and that wave leave."""


def cycle_of(trace: np.ndarray) -> Cycle | None:
    count, along = len(trace), np.arange(len(trace)) - (len(trace) - 1) / 2
    if count < 2 * _NEIGHBOURS:
        return None
    rest = trace - trace.mean() - along * (trace @ along) / (along @ along)
    values, period, left, taper = np.zeros(count), 0.0, 0.0, np.hanning(count)
    for _ in range(_MOST_WAVES):
        power = abs(fft.rfft((rest - values) * taper)) ** 2
        floor = np.maximum(median_filter(power, _NEIGHBOURS, mode="mirror"), 1e-9 * (rest @ rest))
        power[:_LEAST_CYCLES] = 0
        if not (peaks := np.flatnonzero(power > _PEAK * floor)).size:
            break
        tried = peaks[power[peaks].argmax()] + _FINER
        waves = np.exp(2j * np.pi * np.outer(tried[tried <= count / 2], along) / count)
        best = abs(waves @ (rest - values)).argmax()
        both = np.column_stack([waves[best].real, waves[best].imag])
        values += both @ np.linalg.lstsq(both, rest - values, rcond=1e-3)[0]
        if not period:
            period, left = count / tried[best], float(np.sum((rest - values) ** 2))
    return Cycle(period, values, left) if period else None
