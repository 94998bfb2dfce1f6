"""Taking steps and outages out of traces, since they are changes and not memory."""

import numpy as np
from scipy import special

from kernscope._runtime.jit import jit

_WINDOWS = (1, 3, 8, 24)
"""Rows on either side of a jump. A smaller step needs more of them to stand out."""
_ROWS_TO_A_WINDOW = 6
_PEERS = 16
"""A jump is compared with this many on either side of it."""
_CHANCE = 2e-5
"""Of a jump so large against its peers, in smooth noise."""
_MOST_STEPS = 48
"""More steps than this are the nature of the series."""
_LEAST_RETURNS = 3
"""An outage returns to its old level once, and two outages do so three times."""


def without_steps(traces: np.ndarray) -> np.ndarray:
    """The traces less their means between sharp steps: first all together, and then each alone."""
    live = np.flatnonzero(traces.any(axis=1))
    levelled = traces.copy()
    if len(live):
        levelled[live] = _levelled(traces[live])
    for index in live:
        levelled[index] = _levelled(levelled[index, None])
    return levelled


def less_means(traces: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The traces less the mean of each stretch, and those means."""
    lengths = np.diff(starts, append=traces.shape[1])
    means = np.add.reduceat(traces, starts, axis=1, dtype=np.float64) / lengths
    # Rounded, or rounding would be all that is left of a pure step.
    return np.round(traces - np.repeat(means, lengths, axis=1), 6).astype(np.float32), means


def _levelled(traces: np.ndarray) -> np.ndarray:
    """Traces that keep switching among a few levels, as a Markov chain does, are left alone."""
    cuts = np.zeros(traces.shape[1], bool)
    totals = np.zeros((traces.shape[1] + 1, len(traces)))
    np.cumsum(traces.T, axis=0, out=totals[1:])
    for window in _WINDOWS:
        if window * _ROWS_TO_A_WINDOW <= len(cuts):
            _mark_steps(totals, window, _sharpness(len(traces)), cuts)
    if not 0 < np.count_nonzero(cuts) <= _MOST_STEPS:
        return traces
    rest, means = less_means(traces, np.append(0, np.flatnonzero(cuts)))
    distances = ((means[:, :, None] - means[:, None]) ** 2).sum(axis=0)
    returns = np.tril(distances <= rest.var(axis=1).sum() / 4 + 1e-10, -1).any(axis=1)
    return rest if returns.sum() <= max(_LEAST_RETURNS, len(returns) / 2) else traces


def _sharpness(traces: int) -> float:
    """How many times the median a squared jump must be. The traces may well be correlated, so
    they are credited with the root of their number.
    """
    freedom = traces**0.5
    return float(special.chdtri(freedom, _CHANCE) / special.chdtri(freedom, 0.5))


@jit
def _mark_steps(totals: np.ndarray, window: int, sharpness: float, cuts: np.ndarray) -> None:
    """Cut where the mean of the next `window` rows is far from that of the last, as judged by the
    jumps on the rougher side.
    """
    rows = len(cuts)
    jumps = np.zeros(rows + 1)
    for i in range(window, rows - window + 1):
        for j in range(totals.shape[1]):
            jump = totals[i + window, j] - 2 * totals[i, j] + totals[i - window, j]
            jumps[i] += jump * jump
    for i in range(window, rows - window + 1):
        first, last = i - window + 1, i + window
        if jumps[i] < 1e-8 or jumps[i] < jumps[first:last].max() or cuts[first:last].any():
            continue
        sharp = True
        for way in (-1, 1):
            peers = rough = 0
            for peer in range(_PEERS):
                place = i + way * (window + peer * (window + 1) // 2)
                if window <= place <= rows - window:
                    peers += 1
                    rough += jumps[place] * sharpness > jumps[i]
            sharp &= 2 * rough <= peers
        cuts[i] = sharp
