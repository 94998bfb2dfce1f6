"""A fixed number of named measurements of a series of any length."""

import numpy as np

from kernscope.kernels.alignment import align_all, lengths_of

_FITTED_SERIES = 1024  # ample for a median and a spread
_LANDMARKS = 32  # every row is aligned with each, which is most of its cost
_SHAPES = _PARTS = 16  # columns kept: few, so that the views on them stay cheap
_LEAST_VARIANCE = 1e-6  # of the largest: a shape is divided by its root, which magnifies rounding
_MOST_WARPED_STEPS = 256  # longer series are averaged down, which bounds the cost of a row


class SeriesFeatures:
    """Measures series in four groups of columns, after scaling each channel to unit spread.

    Shapes are coordinates whose distances follow DTW's (landmark multidimensional scaling).
    DTW is blind to timing and length, and says nothing a reader can name, hence the other three.
    A column's value in the user's units is `offsets + scales * measured`.
    """

    def __init__(self, shuffled: np.ndarray) -> None:
        fitted = shuffled[:_FITTED_SERIES]
        steps = np.concatenate(list(fitted))
        self._centre = np.median(steps, axis=0)
        self._spread = _spread(steps - self._centre)
        self._parts = min(_PARTS, int(lengths_of(fitted).max()))
        self._landmarks = _shortened(self._standard(fitted[:_LANDMARKS]))
        squares = align_all(self._landmarks, None, None)
        self._typical = squares.mean(axis=0)
        centred = squares - self._typical - self._typical[:, None] + self._typical.mean()
        variances, axes = np.linalg.eigh(-centred / 2)
        kept = np.flatnonzero(variances > _LEAST_VARIANCE * np.abs(variances).max())[::-1][:_SHAPES]
        self._axes = axes[:, kept] / (-2 * np.sqrt(variances[kept]))

        parts = [f"mean of part {i + 1} of {self._parts}" for i in range(self._parts)]
        levels, spreads = [*parts, "mean"], ["standard deviation", "mean absolute step"]
        channels = range(len(self._centre))
        prefixes = [f"channel {i}: " for i in channels] if len(channels) > 1 else [""]
        rows = [(f"warped shape {i + 1}", 0.0, 1.0) for i in range(len(kept))]
        rows += [
            (prefix + name, centre if name in levels else 0.0, spread)
            for name in levels + spreads
            for prefix, centre, spread in zip(prefixes, self._centre, self._spread, strict=True)
        ]
        self.names, offsets, scales = zip(*rows, ("log length", 0.0, 1.0), strict=True)
        self.offsets, self.scales = np.array(offsets), np.array(scales)

    def __call__(self, series: np.ndarray) -> list[np.ndarray]:
        standard = self._standard(series)
        squares = align_all(_shortened(standard), self._landmarks, None)
        lengths = lengths_of(series)
        courses = np.empty((len(series), self._parts * len(self._centre)))
        summaries = np.empty((len(series), 3 * len(self._centre)))
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            stack = np.stack(list(standard[rows]))
            courses[rows] = _part_means(stack, self._parts).reshape(len(rows), -1)
            steps = np.abs(np.diff(stack, axis=1)).sum(axis=1) / max(length - 1, 1)
            summaries[rows] = np.hstack([stack.mean(axis=1), stack.std(axis=1), steps])
        # Not BLAS, whose rounding depends on a row's place and so on its sample.
        shapes = np.einsum("ij,jk->ik", squares - self._typical, self._axes)
        return [shapes, courses, summaries, np.log(lengths)[:, None]]

    def _standard(self, series: np.ndarray) -> np.ndarray:
        return np.fromiter(((one - self._centre) / self._spread for one in series), object)


def _spread(deviations: np.ndarray) -> np.ndarray:
    """Each channel's median deviation among those that are not zero, which outliers leave alone."""
    sizes = (np.abs(channel[channel != 0]) for channel in deviations.T)
    return np.array([np.median(size) if len(size) else 1.0 for size in sizes])


def _shortened(series: np.ndarray) -> np.ndarray:
    most = _MOST_WARPED_STEPS
    return np.fromiter((s if len(s) <= most else _part_means(s, most) for s in series), object)


def _part_means(series: np.ndarray, parts: int) -> np.ndarray:
    """Means over equal stretches of the time axis, second from last. Short series repeat steps."""
    edges = np.arange(parts + 1) * series.shape[-2] // parts
    return np.add.reduceat(series, edges[:-1], axis=-2) / np.maximum(np.diff(edges), 1)[:, None]
