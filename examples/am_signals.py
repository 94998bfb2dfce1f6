"""Do fragments of two amplitude-modulated pieces of music differ?

    python examples/am_signals.py [FIRST.wav SECOND.wav] [--runs N] [--plot FILE.png]

A piece s is sent as y(t) = cos(w t) (A s(t) + offset) + noise and sampled at 120 kHz. Both pieces
have the same loudness, so the fragments have the same mean and variance. Without files, the music
is synthesised.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import signal
from scipy.io import wavfile

import kernscope as ks

SAMPLING_HZ = 120_000
CARRIER_HZ = 24_000
DEPTH, OFFSET = 0.5, 2.0
TESTS = {
    "linear time": {"kernel": ks.kernels.Gaussian(), "method": "linear"},
    "median bandwidth": {"kernel": ks.kernels.Gaussian()},
    "default": {},
}


def recorded(path: Path) -> np.ndarray:
    rate, sound = wavfile.read(path)
    mono = sound.reshape(len(sound), -1).mean(axis=1)
    return signal.resample_poly(mono - mono.mean(), SAMPLING_HZ, rate)


def synthesised(lowest_hz: float, decay: float, seed: int) -> np.ndarray:
    """Forty quarter-second notes from two octaves, each with three harmonics."""
    time = np.arange(SAMPLING_HZ // 4) / SAMPLING_HZ
    pitches = lowest_hz * 2 ** (np.random.default_rng(seed).integers(24, size=(40, 1)) / 12)
    notes = sum(np.sin(2 * np.pi * k * pitches * time) / k for k in (1, 2, 3))
    return np.ravel(notes * np.exp(-decay * time))


def modulated(piece: np.ndarray) -> np.ndarray:
    carrier = np.cos(2 * np.pi * CARRIER_HZ / SAMPLING_HZ * np.arange(len(piece)))
    return carrier * (DEPTH * (piece - piece.mean()) / piece.std() + OFFSET)


def fragments(
    wave: np.ndarray, size: int, length: int, noise: float, rng: np.random.Generator
) -> np.ndarray:
    starts = rng.integers(len(wave) - length + 1, size=(size, 1))
    return wave[starts + np.arange(length)] + rng.normal(scale=noise, size=(size, length))


def plot(noises: list[float], errors: list[np.ndarray], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.5, 3.2), layout="constrained")
    axes = figure.subplots()
    for name, curve, style in zip(TESTS, np.transpose(errors), ("o:", "s--", "^-"), strict=True):
        axes.plot(noises, curve, style, label=name)
    axes.set(xlabel="standard deviation of the noise", ylabel="type II error", ylim=(-0.04, 1.04))
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("music", type=Path, nargs="*", help="two WAV files")
    parser.add_argument("--size", type=int, default=10_000, help="fragments a side")
    parser.add_argument("--length", type=int, default=100, help="samples in a fragment")
    parser.add_argument("--noise", type=float, nargs="+", default=[0, 1, 2, 3, 4])
    parser.add_argument("--runs", type=int, default=20, help="tests at each noise level")
    parser.add_argument("--plot", type=Path, default="am_signals.png")
    options = parser.parse_args()
    if len(options.music) not in (0, 2):
        parser.error("give two WAV files, or none")
    pieces = list(map(recorded, options.music)) or [synthesised(220, 2, 0), synthesised(165, 6, 1)]
    waves = [modulated(piece) for piece in pieces]

    print("Type II error\nnoise" + "".join(f"{name:>18}" for name in TESTS))
    errors = []
    for noise in options.noise:
        misses = []
        for run in range(options.runs):
            rng = np.random.default_rng(run)
            x, y = (fragments(wave, options.size, options.length, noise, rng) for wave in waves)
            misses.append([not ks.two_sample(x, y, rng=rng, **t).reject for t in TESTS.values()])
        errors.append(np.mean(misses, axis=0))
        print(f"{noise:5g}" + "".join(f"{error:18.2f}" for error in errors[-1]), flush=True)
    plot(options.noise, errors, options.plot)


if __name__ == "__main__":
    main()
