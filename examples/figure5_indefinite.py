"""Cheng and Xie's figure 5: kernels that are not positive definite have power too.

python examples/figure5_indefinite.py [--digit IMAGE.npy] [--runs N] [--widths W ...] [--plot FILE]
"""

import numpy as np
from matplotlib.figure import Figure
from rotations import NOISES, parser_for, plot_curves, power_curves

import kernscope as ks

KERNELS = [ks.kernels.Sigmoid(), ks.kernels.Sinc(), ks.kernels.Indicator()]


def main() -> None:
    parser = parser_for(__doc__, "figure5.png")
    parser.add_argument("--runs", type=int, default=150)
    parser.add_argument("--widths", type=int, nargs="+", default=[10, 20, 30, 40])
    options = parser.parse_args()
    curves = power_curves(options.digit, KERNELS, options.widths, options.runs)

    figure = Figure(figsize=(9, 7), layout="constrained")
    grid = figure.subplots(3, 3, sharex="col", width_ratios=(2, 3, 3))
    r = np.linspace(0, 8, 400)
    for (shape, *panels), kernel, by_noise in zip(grid, KERNELS, curves, strict=True):
        shape.plot(r, kernel.profile(r), color="black")
        shape.set(title=type(kernel).__name__, ylabel="h(r)", ylim=(-0.3, 1.1))
        for axes, noise, powers in zip(panels, NOISES, by_noise, strict=True):
            plot_curves(axes, options.widths, powers)
            axes.set(title=f"Noise {noise}" if noise else "Clean")
        panels[0].set(ylabel=f"power, from {options.runs} runs")
    for axes, label in zip(grid[-1], ("r", "pixels", "pixels"), strict=True):
        axes.set(xlabel=label)
    figure.legend(handles=grid[0, 1].lines, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(options.plot, dpi=90)


if __name__ == "__main__":
    main()
