"""Cheng and Xie's figure 4: a small cohort of slanted ones, hidden among MNIST's digits.

    python examples/figure4_cohort.py [--mnist FILE.npz] [--size N] [--plot FILE.png]

The file holds `images` and `labels`. Without one, scikit-learn downloads mnist_784 from OpenML.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import fetch_openml
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

import kernscope as ks

SHARE, COHORT, MAPPED = 0.025, 1700, 4000
TESTS = {
    "Median bandwidth": ks.kernels.Gaussian(),
    "Bandwidth 25 x 28": ks.kernels.Gaussian(25 * 28),
    "Adaptive default": None,
}


def mnist(path: Path | None) -> tuple[np.ndarray, np.ndarray]:
    if path is None:
        images, labels = fetch_openml("mnist_784", version=1, return_X_y=True, as_frame=False)
    else:
        with np.load(path) as file:
            images, labels = file["images"], file["labels"]
    return images.reshape(-1, 784).astype(np.uint8), labels.astype(int)


def cohort(images: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The ones that are nearest to the most slanted one."""
    ones = np.flatnonzero(labels == 1)
    pixels, offsets = images[ones].astype(np.float32), np.arange(28) - 13.5
    centre = pixels[np.argmin(pixels @ np.outer(offsets, offsets).ravel() / pixels.sum(axis=1))]
    return ones[np.argsort(((pixels - centre) ** 2).sum(axis=1))[:COHORT]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--mnist", type=Path)
    parser.add_argument("--size", type=int, default=6000, help="rows a side")
    parser.add_argument("--plot", type=Path, default="figure4.png")
    options = parser.parse_args()
    images, labels = mnist(options.mnist)
    rng, size, members = np.random.default_rng(0), options.size, cohort(images, labels)
    extra = rng.choice(members, max(round(SHARE * size), 1), replace=False)
    others = np.setdiff1d(np.arange(len(images)), extra)
    rows = np.r_[rng.choice(others, 2 * size - len(extra), replace=False), extra]
    x, y = images[rows[:size]], images[rows[size:]]

    mapped = rng.permutation(rows)[:MAPPED]
    components = PCA(50, random_state=0).fit_transform(images[mapped].astype(np.float32))
    places = TSNE(max_iter=500, random_state=0).fit_transform(components).T
    figure = Figure(figsize=(10.5, 5.2), layout="constrained")
    top, bottom = figure.subplots(2, 4)
    top[0].scatter(*places, c=labels[mapped], cmap="tab10", s=3, lw=0)
    top[0].set(title="Digits, by t-SNE")
    bottom[0].scatter(*places, c=np.where(np.isin(mapped, members), "C3", "0.8"), s=3, lw=0)
    bottom[0].set(title="The cohort")
    for (name, kernel), above, below in zip(TESTS.items(), top[1:], bottom[1:], strict=True):
        result = ks.two_sample(x, y, kernel=kernel, n_resamples=1000, series=False, rng=0)
        highest = rows[size:][np.argsort(-result.witness(y))[: len(extra)]]
        best = result.views[0]
        print(
            f"{name}: p = {result.pvalue:.2g}; {best.name}, {best.scale}: score {best.score:.1f}; "
            f"{np.isin(highest, members).mean():.0%} of the top {len(extra)} rows are in the cohort"
        )
        above.hist(result.null_distribution, 40, label="null")
        above.axvline(result.statistic, color="C3", label="observed")
        above.set(title=name, yticks=[], xlabel="MMD$^2$" if kernel else "combined evidence")
        above.locator_params(axis="x", nbins=3)
        witness = result.witness(images[mapped])
        order, reach = np.argsort(abs(witness)), abs(witness).max()
        colours = {"c": witness[order], "cmap": "coolwarm", "vmin": -reach, "vmax": reach}
        below.scatter(*places[:, order], s=3, lw=0, **colours)
        below.set(title=f"Witness (score {best.score:.1f})")
    top[1].legend(frameon=False, loc=(0.48, 0.72), handlelength=1, fontsize="small")
    for axes in (top[0], *bottom):
        axes.set(xticks=[], yticks=[])
    figure.savefig(options.plot, dpi=85)


if __name__ == "__main__":
    main()
