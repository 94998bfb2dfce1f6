"""Rotated copies of one digit, and the power of tests on them: shared by figures 2, 3 and 5."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
from scipy import ndimage
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_limits

import kernscope as ks

TURNS = np.linspace(0, 1, 2001)
"""Angles, as shares of a right angle."""
DENSITIES = (
    3 + np.sin(4 * np.pi * TURNS) + 0.6 * np.sin(10 * np.pi * TURNS),
    3.5 + np.sin(4 * np.pi * (TURNS - 0.2)),
)
ROWS = 200
NOISES = (0, 20)
BANDWIDTHS = (5, 10, 20, 40, 80)
"""For one pixel: the kernel's bandwidth is this times the image's width."""


def parser_for(doc: str, plot: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=doc.partition("\n")[0])
    parser.add_argument("--digit", type=Path, help="a 28 x 28 .npy image with values up to 255")
    parser.add_argument("--plot", type=Path, default=plot)
    return parser


@cache
def rotated(digit: Path | None) -> np.ndarray:
    if digit is None:
        small = load_digits().images[8] * (255 / 16)
        image = np.pad(ndimage.zoom(small, 2.5, order=1), 4)
    else:
        image = np.load(digit).astype(float)
    return np.array([ndimage.rotate(image, 90 * turn, reshape=False, order=1) for turn in TURNS])


def images(digit: Path | None, width: int) -> np.ndarray:
    """A row of width x width pixels for each of TURNS."""
    side = rotated(digit).shape[1]
    centres = (np.arange(width) + 0.5) * side / width - 0.5
    resize = np.maximum(0, 1 - abs(centres[:, None] - np.arange(side)) / max(1, side / width))
    resize /= resize.sum(axis=1, keepdims=True)
    return (resize @ rotated(digit) @ resize.T).reshape(len(TURNS), -1)


def draw(table: np.ndarray, noise: float, rng: np.random.Generator, n: int) -> np.ndarray:
    """x and y, stacked: n rows of `table` from each of the two densities."""
    samples = table[np.array([rng.choice(len(table), n, p=p / p.sum()) for p in DENSITIES])]
    return samples + rng.normal(scale=noise, size=samples.shape) if noise else samples


def powers_at(digit, kernels, runs, noise, width) -> np.ndarray:
    """(kernels, 7): the power at each of BANDWIDTHS, at the median, and of the default test."""
    table, rejections = images(digit, width), np.zeros((len(kernels), len(BANDWIDTHS) + 2))
    pairs = np.triu_indices(2 * ROWS, 1)
    for run in range(runs):
        # A run has the same angles at every width, so the curves show the effect of width alone.
        samples = draw(table, noise, np.random.default_rng(run), ROWS)
        test = partial(ks.two_sample, n_resamples=400, series=False, rng=run, workers=1)
        rejections[:, -1] += test(*samples).reject
        # The distances cost more than a test does, so all the kernels share them.
        pooled = samples.reshape(2 * ROWS, -1)
        inner = pooled @ pooled.T
        squares = np.maximum(inner.diagonal()[:, None] + inner.diagonal() - 2 * inner, 0)
        scales = [(b * width) ** 2 for b in BANDWIDTHS] + [np.median(squares[pairs])]
        for (i, kernel), (j, scale) in product(enumerate(kernels), enumerate(scales)):
            gram = kernel.profile(squares / scale)
            given = ks.kernels.Precomputed(kernel.positive_definite)
            rejections[i, j] += test(gram[:ROWS], gram[ROWS:], kernel=given).reject
    return rejections / runs


def power_curves(digit, kernels, widths, runs) -> np.ndarray:
    """(kernels, noises, widths, 7), computed in a process for each core."""
    cells, found = list(product(NOISES, widths)), []
    print("kernel   noise width", *(f"{name:>7}" for name in (*BANDWIDTHS, "median", "default")))
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(None, spawn, _one_thread) as pool:
        results = pool.map(partial(powers_at, digit, kernels, runs), *zip(*cells, strict=True))
        for (noise, width), powers in zip(cells, results, strict=True):
            found.append(powers)
            for kernel, row in zip(kernels, powers, strict=True):
                numbers = (f"{power:7.2f}" for power in row)
                print(f"{type(kernel).__name__:9}{noise:5}{width:6}", *numbers, flush=True)
    return np.moveaxis(np.reshape(found, (len(NOISES), len(widths), len(kernels), -1)), 2, 0)


def _one_thread() -> None:
    threadpool_limits(1)


def plot_curves(axes, widths, powers: np.ndarray) -> None:
    columns = np.square(widths)
    colours = ("#c6a100", "#e66100", "#1b9e77", "#1f78b4", "#8e5ea2")
    for bandwidth, curve, colour in zip(BANDWIDTHS, powers.T, colours, strict=False):
        axes.plot(columns, curve, ".-", color=colour, lw=1, label=f"bandwidth {bandwidth}")
    axes.plot(columns, powers[:, -2], "--", color="grey", label="median")
    axes.plot(columns, powers[:, -1], color="black", lw=2.2, label="adaptive default")
    axes.set(ylim=(-0.03, 1.03), xticks=[100, 400, 900, 1600])
