"""Change points: `python benchmarks/changes.py [others series listed marked levels speed]`.

KERNSCOPE_RUNS overrides the number of runs. changeforest is compared if it is installed.
"""

import os
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from change_problems import OTHERS, SERIES, STEADY
from common import SHARED, fastest, over_runs, peak_mib, run_parts, show
from hard_problems import CHANGES, agreement, f1, marked_series

import kernscope as ks

RUNS = int(os.environ.get("KERNSCOPE_RUNS", "0"))
HAS_PEER = find_spec("changeforest") is not None


def changeforest(rows):
    from hard_peers import changeforest

    rows = pd.get_dummies(rows) if isinstance(rows, pd.DataFrame) else rows
    return changeforest(np.asarray(rows, float).reshape(len(rows), -1))


def found(rows, rng):
    return ks.change_points(rows, rng=rng, progress=False).changes


def scored(draw, with_peer, rng):
    """The agreement, the intervals that hold a true change, their number, and the peer's."""
    rows, truth = draw(rng)
    changes = found(rows, rng)
    covered = sum(any(own.low <= row <= own.high for row in truth) for own in changes)
    peer = agreement(truth, changeforest(rows), len(rows)) if with_peer else np.nan
    return agreement(truth, [own.row for own in changes], len(rows)), covered, len(changes), peer


def compared(draws, runs, recorded):
    show("problem", "runs", "agreement", "changeforest", "coverage")
    means = []
    for name, draw in draws.items():
        count = RUNS or runs.get(name, runs[None])
        with_peer = HAS_PEER and name not in recorded
        ours, covered, reported, peer = over_runs(partial(scored, draw, with_peer), count).T
        means.append([ours.mean(), recorded.get(name, peer.mean())])
        show(name, count, *means[-1], covered.sum() / max(reported.sum(), 1))
    show("mean", "", *np.mean(means, axis=0), "")


def others():
    compared(OTHERS, {None: 12}, {})


def listed():
    peers = pd.read_csv(SHARED / "hard_peers.csv").query("test == 'changeforest'")
    draws = {name: partial(draw, n=n) for name, (draw, n) in CHANGES.items()}
    runs = {None: 30, "glass": 60, "abalone": 10}
    compared(draws, runs, dict(zip(peers.problem, peers.figure, strict=True)))


def series():
    def run(draw, rng):
        values, truth = draw(rng)
        rows = [own.row for own in found(values, rng)]
        peer = changeforest(values) if HAS_PEER else []
        return f1([truth], rows), f1([truth], peer), f1([truth], []), len(rows), len(peer)

    show("series", "F1", "changeforest", "reporting nothing", "findings", "changeforest's")
    for name, draw in SERIES.items():
        show(name, *over_runs(partial(run, draw), RUNS or 20).mean(axis=0))


def marked():
    scores = []
    for name, (values, marks) in marked_series().items():
        each = [found(values, seed) for seed in range(5)]
        scores.append([f1(marks, [own.row for own in changes]) for changes in each])
        show(name, np.mean(scores[-1]), f1(marks, []), str([(c.kind, c.row) for c in each[0]]))
    show("mean F1 by seed", *np.mean(scores, axis=0))


def levels():
    def run(draw, rng):
        rows, options = draw(rng)
        return ks.change_points(rows, n_resamples=199, rng=rng, **options).reject

    runs = RUNS or 400
    show("rows with no change", "runs", "any change reported")
    for name, draw in STEADY.items():
        show(name, runs, over_runs(partial(run, draw), runs).mean())


def stepped(n, changes):
    rows = np.random.default_rng(0).standard_normal((n, 20))
    for column in range(changes):
        rows[n * (column + 1) // (changes + 1) :, column] += 0.5
    return rows


def speed():
    """Both on one core, and with the changes' descriptions."""

    def ours(rows):
        return ks.change_points(rows, rng=0, workers=1, progress=False).changes

    ours(stepped(2000, 1))  # compiles
    show("rows x 20", "changes", "seconds", "changeforest")
    for n, changes in (20_000, 0), (20_000, 1), (20_000, 4), (200_000, 4), (10**6, 0), (10**6, 4):
        rows = stepped(n, changes)
        peer = fastest(partial(changeforest, rows)) if HAS_PEER and n == 20_000 else None
        show(f"{n:,}", changes, fastest(partial(ours, rows)), peer)
    code = "x = np.random.default_rng(0).standard_normal((10**6, 20)); x[400_000:, 3] += 0.1"
    show("peak MiB, a million rows", peak_mib(f"{code}\nks.change_points(x).changes"))


if __name__ == "__main__":
    run_parts(others, series, listed, marked, levels, speed)
