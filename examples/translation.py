"""Are the French extracts dependent on the English ones?

    python examples/translation.py ENGLISH.txt FRENCH.txt

The files hold aligned lines. Each run tests 10 five-line extracts against their translations,
and against 10 other extracts, where a rejection is a false alarm.
"""

import argparse
from pathlib import Path

import numpy as np

import kernscope as ks

TESTS = {
    "Spectrum(5)": {"kernel": ks.kernels.Spectrum(5)},
    "BagOfWords()": {"kernel": ks.kernels.BagOfWords()},
    "default": {},
}


def extracts(path: Path, length: int = 5) -> list[str]:
    lines = path.read_text(encoding="utf-8").split("\n")
    return [" ".join(lines[end - length : end]) for end in range(length, len(lines), length)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("english", type=Path)
    parser.add_argument("french", type=Path)
    parser.add_argument("--size", type=int, default=10, help="extracts in a test")
    parser.add_argument("--runs", type=int, default=300)
    options = parser.parse_args()
    english, french = extracts(options.english), extracts(options.french)
    if len(english) != len(french) or len(english) < 2 * options.size:
        parser.error(f"the files must align and have at least {10 * options.size} lines each")

    print(f"{'test':22}{'type II error':>14}{'false alarms':>14}")
    for name, test in TESTS.items():
        rejections = []
        for run in range(options.runs):
            rng = np.random.default_rng(run)
            own, others = rng.choice(len(english), (2, options.size), replace=False)
            x = [english[i] for i in own]
            sides = [french[i] for i in own], [french[i] for i in others]
            rejections.append([ks.independence(x, y, rng=rng, **test).reject for y in sides])
        power, level = np.mean(rejections, axis=0)
        print(f"{name:22}{1 - power:14.3f}{level:14.3f}")


if __name__ == "__main__":
    main()
