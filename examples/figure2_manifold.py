"""Cheng and Xie's figure 2: rotated digits lie on a curve, whatever the number of pixels.

python examples/figure2_manifold.py [--digit IMAGE.npy] [--plot FILE.png]
"""

import numpy as np
from matplotlib.figure import Figure
from rotations import DENSITIES, TURNS, draw, images, parser_for
from sklearn.decomposition import PCA

import kernscope as ks

ROWS, WIDTH = 1000, 20


def main() -> None:
    options = parser_for(__doc__, "figure2.png").parse_args()
    table = images(options.digit, WIDTH)
    x, y = draw(table, 0, np.random.default_rng(0), ROWS)
    dimension = ks.manifold.intrinsic_dimension(np.r_[x, y])
    tests = {"adaptive default": None, "median": ks.kernels.Gaussian()}
    results = {name: ks.two_sample(x, y, kernel=kernel, rng=0) for name, kernel in tests.items()}
    print(f"Intrinsic dimension {dimension:.2f}\n{results['adaptive default']}")

    figure = Figure(figsize=(9, 5), layout="constrained")
    axes = figure.subplot_mosaic([["densities", "digits"], ["witness", "curve"]])
    p, q = (density / density.mean() / 90 for density in DENSITIES)
    axes["densities"].plot(90 * TURNS, np.c_[p, q], label=["p, of x", "q, of y"])
    axes["densities"].set(title="Densities of the angle", ylim=(0, None))

    strips = []
    for width in (10, 20, 40):
        shown = images(options.digit, width)[::400].reshape(-1, width, width)
        strips.append(np.kron(np.hstack(shown), np.ones((40 // width,) * 2)))
    axes["digits"].imshow(np.vstack(strips), cmap="gray_r")
    axes["digits"].set(title="0 to 90 degrees, at widths 10, 20 and 40", xticks=[], yticks=[])

    axes["witness"].fill_between(
        90 * TURNS, (q - p) / abs(q - p).max(), color="0.85", label="q - p"
    )
    witnesses = {name: result.witness(table) for name, result in results.items()}
    for (name, witness), style in zip(witnesses.items(), ("k-", "C3--"), strict=True):
        axes["witness"].plot(90 * TURNS, witness / abs(witness).max(), style, label=name)
    axes["witness"].set(title="Witnesses, scaled", xlabel="degrees", ylim=(-1.5, 1.1))
    for name in ("densities", "witness"):
        axes[name].legend(frameon=False, ncols=3, loc="lower center", fontsize="small")

    witness = witnesses["adaptive default"]
    curve, reach = PCA(2, random_state=0).fit_transform(table), abs(witness).max()
    axes["curve"].scatter(*curve.T, c=witness, s=14, cmap="coolwarm", vmin=-reach, vmax=reach)
    axes["curve"].set(
        title=f"{WIDTH**2} pixels, estimated dimension {dimension:.2f}",
        xlabel="two principal components; the default's witness, red where y has more",
        xticks=[],
        yticks=[],
    )
    axes["curve"].xaxis.label.set_fontsize("small")
    figure.savefig(options.plot, dpi=90)


if __name__ == "__main__":
    main()
