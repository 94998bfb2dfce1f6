"""Cheng and Xie's figure 3: power does not fall as the images get more pixels.

    python examples/figure3_power.py [--digit IMAGE.npy] [--runs N] [--widths W ...] [--plot FILE]

The defaults are the paper's size, which takes some minutes.
"""

import numpy as np
from matplotlib.figure import Figure
from rotations import NOISES, images, parser_for, plot_curves, power_curves

import kernscope as ks


def main() -> None:
    parser = parser_for(__doc__, "figure3.png")
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--widths", type=int, nargs="+", default=range(10, 41, 2))
    options = parser.parse_args()
    (curves,) = power_curves(options.digit, [ks.kernels.Gaussian()], options.widths, options.runs)

    figure = Figure(figsize=(9, 3.8), layout="constrained")
    *panels, picture = figure.subplots(1, 3, width_ratios=(3, 3, 1))
    for axes, noise, powers in zip(panels, NOISES, curves, strict=True):
        plot_curves(axes, options.widths, powers)
        axes.set(title=f"Noise {noise}" if noise else "Clean", xlabel="pixels")
    panels[0].set(ylabel=f"power, from {options.runs} runs")
    figure.legend(handles=panels[0].lines, loc="outside lower center", ncols=4, frameon=False)
    clean = images(options.digit, 30)[600].reshape(30, 30)
    noisy = np.random.default_rng(0).normal(clean, NOISES[1])
    picture.imshow(np.vstack([clean, noisy]), cmap="gray_r", vmin=0, vmax=255)
    picture.set(title="Width 30", xticks=[], yticks=[])
    figure.savefig(options.plot, dpi=90)


if __name__ == "__main__":
    main()
