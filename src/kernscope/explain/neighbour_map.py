"""A map of a few thousand rows in the plane, by t-SNE.

The witness is local, so the map must keep neighbours together, which principal components do not.
Exact forces in one vectorised loop are several times quicker at this size than a tree of them.
"""

import numpy as np
from scipy import sparse

from kernscope._runtime.arrays import Array
from kernscope._runtime.jit import jit
from kernscope._runtime.randomness import Stream
from kernscope._runtime.threads import single_threaded_blas
from kernscope.inputs.blind import Blind
from kernscope.kernels.euclidean import Space, squared_distances

_NEIGHBOURS = 20
_STEPS = 300


def neighbour_map(data: Blind, rows: Array) -> np.ndarray:
    """(2, rows). Only the ranks of near distances count, so an outlier cannot squeeze the rest."""
    rng = data.rng(Stream.MAP)
    with single_threaded_blas():
        located = Space.fit(data).locate(rows)
        squares = squared_distances(located, located)
        points = _principal_plane(squares, rng)
    links = _links(squares)
    count = len(squares)
    force, velocity = np.zeros_like(points), np.zeros_like(points)
    for step in range(_STEPS):
        # A strong pull at first lets clusters gather before they spread.
        pull = 6.0 if step < _STEPS // 4 else 1.5
        _forces(points, links.indptr, links.indices, links.data * np.float32(pull), force)
        velocity *= 0.85
        velocity += force * np.float32(count / pull)
        points += velocity
    return points


def _principal_plane(squares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A small, jittered start that has the data's overall shape, by subspace iteration."""
    cap = np.quantile(squares[:64], 0.9) or 1.0
    products = (np.minimum(squares, cap) / -cap).astype(np.float32)
    plane = rng.standard_normal((len(squares), 2), np.float32)
    for _ in range(12):
        plane = products @ (plane - plane.mean(axis=0))
        plane = np.linalg.qr(plane - plane.mean(axis=0))[0]
    return np.ascontiguousarray(plane.T + 1e-4 * rng.standard_normal(plane.T.shape), np.float32)


def _links(squares: np.ndarray) -> sparse.csr_array:
    """Symmetric weights that sum to 1, between each row and its nearest."""
    count = len(squares)
    near = min(_NEIGHBOURS, max(count // 4, 1))
    np.fill_diagonal(squares, np.inf)
    nearest = np.argpartition(squares, near - 1, axis=1)[:, :near]
    ranks = np.take_along_axis(squares, nearest, 1).argsort(axis=1).argsort(axis=1)
    starts = np.arange(count + 1) * near
    links = sparse.csr_array((1 / (3 + ranks.ravel()), nearest.ravel(), starts), squares.shape)
    return ((links + links.T) / (2 * links.sum())).astype(np.float32)


@jit
def _forces(
    points: np.ndarray, starts: np.ndarray, others: np.ndarray, pulls: np.ndarray, out: np.ndarray
) -> None:
    x, y, one = points[0], points[1], np.float32(1)
    total = 0.0
    for i in range(len(x)):
        across = up = mass = np.float32(0)
        for j in range(len(x)):
            dx, dy = x[i] - x[j], y[i] - y[j]
            nearness = one / (one + dx * dx + dy * dy)
            mass += nearness
            across += nearness * nearness * dx
            up += nearness * nearness * dy
        out[0, i], out[1, i] = across, up
        total += float(mass)
    for i in range(len(x)):
        out[0, i] /= total
        out[1, i] /= total
        for link in range(starts[i], starts[i + 1]):
            dx, dy = x[i] - x[others[link]], y[i] - y[others[link]]
            pull = pulls[link] / (one + dx * dx + dy * dy)
            out[0, i] -= pull * dx
            out[1, i] -= pull * dy
