"""A metric at each point, in which its nearest neighbours lie at a mean squared distance of 1."""

from collections.abc import Iterator

import numpy as np

from kernscope._runtime.arrays import Array, slices
from kernscope._runtime.jit import jit
from kernscope._runtime.threads import single_threaded_blas
from kernscope.kernels.base import Several
from kernscope.kernels.euclidean import Located, inner_products, squared_distances
from kernscope.kernels.neighbours import Anchors

_MOST_AXES = 12  # a pair's cost grows with the square of this
_AXIS_ROWS = 256  # and the cost of finding the axes with the cube of this
_TIE_BREAK = 1e-11  # on a lattice many neighbours tie, and rounding must not choose among them
_ROUNDING = 1e-9  # an axis with less of the variance is an artefact of the arithmetic


class LocalScales:
    """Round metrics. Points are their location and the squared distance that counts as 1."""

    def __init__(self, anchors: Anchors, neighbours: int) -> None:
        self.anchors, self.neighbours = anchors, neighbours
        self.cost = anchors.space.cost

    def at(self, located: Located) -> Several:
        scales = [squares.mean(axis=1) for _, _, squares in self._nearest(located)]
        return Several((located, np.concatenate(scales)))

    def mutual(self, a: Several, b: Several) -> np.ndarray:
        """Squared distances in a metric that both ends share."""
        squares = squared_distances(a.parts[0], b.parts[0])
        squares *= np.outer(a.parts[1] ** -0.5, b.parts[1] ** -0.5)
        return squares

    def _nearest(self, points: Located) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Each batch of the points, their nearest anchors, and the squared distances to those."""
        tie_break = 1 + _TIE_BREAK * np.arange(len(self.anchors))
        for batch in slices(len(points), 256):
            squares = self.anchors.squares(points[batch])
            order = np.argpartition(squares * tie_break, self.neighbours - 1, axis=1)
            chosen = order[:, : self.neighbours]
            yield batch, chosen, np.take_along_axis(squares, chosen, axis=1)


class LocalShapes(LocalScales):
    """Mahalanobis metrics along the data's leading axes; all that is left counts as one more.

    Points are their location, their coordinates z on the axes, and a matrix and a number that give
    the squared length of a step as step_z' matrix step_z + number |step|^2.
    """

    def __init__(self, anchors: Anchors, neighbours: int, ridge: float) -> None:
        super().__init__(anchors, neighbours)
        self.ridge = ridge
        self.axes = _leading_axes(anchors.spaced(_AXIS_ROWS).coordinates)
        self.anchors_on_axes = anchors.points.coordinates @ self.axes
        self.cost += self.axes.shape[1] ** 2 / 4

    def at(self, located: Located) -> Several:
        on_axes = located.coordinates @ self.axes
        metrics = []
        for batch, chosen, squares in self._nearest(located):
            steps = self.anchors_on_axes[chosen] - on_axes[batch, None]
            metrics.append(self._metrics(steps, squares.mean(axis=1)))
        return Several((located, on_axes, *map(np.concatenate, zip(*metrics, strict=True))))

    def _metrics(self, steps: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        identity = np.eye(steps.shape[2])
        moments = steps.transpose(0, 2, 1) @ steps / (self.neighbours * scale[:, None, None])
        rest = np.maximum(1 - np.trace(moments, axis1=1, axis2=2), 0)
        matrix, number = np.linalg.inv(moments + self.ridge * identity), 1 / (rest + self.ridge)
        unit = scale * (np.einsum("ijk,ijk->i", matrix, moments) + number * rest)
        return (matrix - number[:, None, None] * identity) / unit[:, None, None], number / unit

    def measured_from(self, a: Several, squares: np.ndarray, b_on_axes: np.ndarray) -> np.ndarray:
        """From Euclidean squared distances, new ones in the metric of each of `a`."""
        _, on_axes, matrices, numbers = a.parts
        lengths = np.multiply(squares, numbers[:, None], order="C")
        _add_forms(on_axes, matrices, np.ascontiguousarray(b_on_axes.T), lengths)
        return lengths

    def mutual(self, a: Several, b: Several) -> np.ndarray:
        squares = squared_distances(a.parts[0], b.parts[0])
        lengths = self.measured_from(a, squares, b.parts[1])
        lengths += self.measured_from(b, squares.T, a.parts[1]).T
        return np.multiply(lengths, 0.5, out=lengths)


def _leading_axes(rows: Array) -> np.ndarray:
    """Orthonormal columns, from the Gram matrix, so that wide and sparse rows cost little."""
    if rows.shape[1] <= _MOST_AXES:
        return np.eye(rows.shape[1])
    centring = np.eye(rows.shape[0]) - 1 / rows.shape[0]
    gram = inner_products(rows, rows)
    with single_threaded_blas():  # on a busy machine, threads make eigh many times slower
        variances, vectors = np.linalg.eigh(centring @ gram @ centring)
        kept = np.flatnonzero(variances > _ROUNDING * gram.trace())[-_MOST_AXES:]
        return np.linalg.qr(rows.T @ (centring @ vectors[:, kept]))[0]


@jit
def _add_forms(a: np.ndarray, matrices: np.ndarray, b_columns: np.ndarray, out: np.ndarray) -> None:
    """Add (b - a)' matrix (b - a) from the differences themselves, which lose no digits."""
    axes, width = b_columns.shape
    steps = np.empty((axes, width))
    for i in range(len(a)):
        row = out[i]
        for k in range(axes):
            own, column, step = a[i, k], b_columns[k], steps[k]
            for j in range(width):
                step[j] = column[j] - own
            for m in range(k + 1):
                weight, other = matrices[i, k, m] * (1 if m == k else 2), steps[m]
                for j in range(width):
                    row[j] += weight * step[j] * other[j]
