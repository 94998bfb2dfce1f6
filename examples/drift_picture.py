"""Has a stream of handwritten digits drifted? Draws the picture in the README.

    python examples/drift_picture.py [FILE.png]

Two batches of scikit-learn's digits are alike, except that this week's has three times as many
sixes. The test sees no labels.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

import kernscope as ks


def batches() -> tuple[np.ndarray, np.ndarray]:
    digits = load_digits()
    chance = np.where(digits.target == 6, 0.75, 0.47)
    rng = np.random.default_rng(0)
    later = rng.random(len(chance)) < chance
    # The digits are stored by writer, and would be taken for a series.
    return rng.permutation(digits.images[~later]), rng.permutation(digits.images[later])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", type=Path, nargs="?", default="drift.png")
    file = parser.parse_args().file
    result = ks.two_sample(*batches(), names=("last week", "this week"), rng=0)
    print(result)
    result.plot().savefig(file, dpi=110)
    # A palette makes the file a third of the size.
    Image.open(file).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE).save(file)


if __name__ == "__main__":
    main()
