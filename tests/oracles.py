"""Naive float64 versions of every formula, written from the definitions."""

from itertools import combinations

import numpy as np
from scipy.signal import lfilter
from scipy.spatial.distance import cdist
from scipy.special import expit

from kernscope import kernels as k


def scaled(profile, bandwidth):
    return lambda a, b: profile(cdist(a, b, "sqeuclidean") / bandwidth**2)


def gaussian(bandwidth):
    return scaled(lambda r: np.exp(-r / 2), bandwidth)


def energy(a, b):
    norms = np.linalg.norm(a, axis=1)[:, None] + np.linalg.norm(b, axis=1)
    return (norms - cdist(a, b)) / 2


def matern_5(r):
    return (1 + np.sqrt(5 * r) + 5 * r / 3) * np.exp(-np.sqrt(5 * r))


def triangle(r):
    return np.maximum(1 - np.sqrt(r), 0)


def cosine(a, b):
    return np.cos(a[:, :1] - b[:, 0])


VECTOR_KERNELS = [
    (k.Gaussian(1.3), gaussian(1.3)),
    (k.Exponential(1.3), scaled(lambda r: np.exp(-np.sqrt(r)), 1.3)),
    (k.Laplace(2.1), lambda a, b: np.exp(-cdist(a, b, "cityblock") / 2.1)),
    (k.Matern(1.3), scaled(lambda r: (1 + np.sqrt(3 * r)) * np.exp(-np.sqrt(3 * r)), 1.3)),
    (k.Matern(1.3, nu=2.5), scaled(matern_5, 1.3)),
    (k.Cauchy(1.3), scaled(lambda r: 1 / (1 + r), 1.3)),
    (k.RationalQuadratic(1.3, 0.7), scaled(lambda r: (1 + r / 1.4) ** -0.7, 1.3)),
    (k.InverseMultiquadric(1.3), scaled(lambda r: (1 + r) ** -0.5, 1.3)),
    (k.StudentT(1.3, 1.5), scaled(lambda r: 1 / (1 + r**0.75), 1.3)),
    (k.Sigmoid(1.3), scaled(lambda r: expit(-10 * (r - 2)), 1.3)),
    (k.Sinc(1.3), scaled(lambda r: np.sinc(r / 2), 1.3)),
    (k.Indicator(1.3), scaled(lambda r: 1.0 * (r < 2), 1.3)),
    (k.Radial(triangle, 2.5), scaled(triangle, 2.5)),
    (k.Linear(), lambda a, b: a @ b.T),
    (k.Polynomial(3, 0.5), lambda a, b: (a @ b.T + 0.5) ** 3),
    (k.ExponentialDot(0.1), lambda a, b: np.exp(0.1 * a @ b.T)),
    (k.Energy(), energy),
    (k.Delta(), lambda a, b: 1.0 * (cdist(a, b) == 0)),
    (k.Custom(cosine), cosine),
    (k.Gaussian(1.0) + 2 * k.Energy(), lambda a, b: gaussian(1.0)(a, b) + 2 * energy(a, b)),
    (k.Linear() * k.Energy(), lambda a, b: a @ b.T * energy(a, b)),
]


def mmd2(gram, in_x, unbiased=True):
    xx, yy, xy = gram[in_x][:, in_x], gram[~in_x][:, ~in_x], gram[in_x][:, ~in_x]

    def mean(block):
        size = len(block)
        return (block.sum() - block.trace()) / (size * (size - 1)) if unbiased else block.mean()

    return mean(xx) + mean(yy) - 2 * xy.mean()


def pooled_mmd2(formula, x, y, unbiased=True):
    pooled = np.concatenate([x, y])
    return mmd2(formula(pooled, pooled), np.arange(len(pooled)) < len(x), unbiased)


def enumerated_pvalue(gram, size):
    """Over every way to choose x's rows, with ties decided far above rounding."""
    rows = np.arange(len(gram))
    values = [mmd2(gram, np.isin(rows, chosen)) for chosen in combinations(rows, size)]
    return np.mean(np.array(values) >= values[0] - 1e-11)


def hsic(a, b, unbiased=True):
    n = len(a)
    if not unbiased:
        centre = np.eye(n) - 1 / n
        return np.sum((centre @ a @ centre) * (centre @ b @ centre)) / n**2
    a, b = a - np.diag(a.diagonal()), b - np.diag(b.diagonal())
    margins = a.sum() * b.sum() / ((n - 1) * (n - 2)) - 2 * a.sum(0) @ b.sum(0) / (n - 2)
    return (np.sum(a * b) + margins) / (n * (n - 3))


def rejection_rate(test, runs):
    return np.mean([test(np.random.default_rng(run)).reject for run in range(runs)])


def most_false_alarms(runs, alpha=0.05):
    """A rate that a valid test exceeds about once in a thousand such checks."""
    return alpha + 3.4 * np.sqrt(alpha * (1 - alpha) / runs)


def autoregressive(rng, rows, width=1, coefficient=0.9):
    """Stationary AR(1) columns of unit variance."""
    noise = np.sqrt(1 - coefficient**2) * rng.standard_normal((rows + 200, width))
    return lfilter([1], [1, -coefficient], noise, axis=0)[200:]
