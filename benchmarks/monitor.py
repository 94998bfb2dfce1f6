"""The monitor's false alarms, power and cost.

python benchmarks/monitor.py [level] [power] [subtle] [held_out] [time]
"""

import pickle

import numpy as np
import pandas as pd
from common import fastest, over_runs, run_parts, show
from hard_problems import SUBTLE
from subtle_problems import HELD_OUT

import kernscope as ks


def normal(width=5, mean=0.0, sd=1.0):
    return lambda rng, n: rng.normal(mean, sd, (n, width))


def flags(rng, n):
    return rng.random((n, 3)) < [0.5, 0.1, 0.01]


def sorted_heavy(rng, n):
    rows = rng.standard_cauchy((n, 2))
    return rows[np.argsort(rows[:, 0])]


def cluster(rng, n):
    rows = rng.normal(size=(n, 5))
    return np.where(rng.random((n, 1)) < 0.04, 0.1 * rows + [1, -1, 0, 1, 0], rows)


def uniform(rng, n):
    return rng.random((n, 2))


def uniform_cluster(rng, n):
    return np.where(
        rng.random((n, 1)) < 0.04, rng.normal([0.3, 0.6], 0.02, (n, 2)), uniform(rng, n)
    )


def correlated(rng, n):
    return (rng.normal(size=(n, 5)) + 0.5 * rng.normal(size=(n, 1))) / 1.25**0.5


def watch(rng, before, after, reference=2000, batch=50, quiet=0, batches=40):
    """Batches from the change to the alarm: inf for none, and at most 0 for a false one."""
    monitor = ks.Monitor(before(rng, reference), rng=rng)
    for number in range(1 - quiet, batches + 1):
        if monitor.update((after if number > 0 else before)(rng, batch)).alarm:
            return number
    return np.inf


def level():
    show("null stream", "reference", "batches x rows", "runs", "ever alarm")
    for name, draw, reference, batches, batch, runs in [
        ("normal, 5 columns", normal(), 2000, 40, 50, 300),
        ("normal, 5 columns", normal(), 30, 100, 200, 100),
        ("three flags", flags, 100, 20, 200, 200),
        ("Cauchy, sorted batches", sorted_heavy, 100, 20, 200, 200),
    ]:
        setting = draw, draw, reference, batch, 0, batches
        delays = over_runs(lambda rng, s=setting: watch(rng, *s), runs)
        show(name, reference, f"{batches} x {batch}", runs, np.isfinite(delays).mean())


def power():
    show("change", "runs", "alarm within 40 batches", "median batches to alarm")
    shift = normal(mean=0.3)
    for name, before, after, options, runs in [
        ("shift 0.3 in each of 5 columns", normal(), shift, {}, 100),
        ("the same, after 1,000 quiet batches", normal(), shift, {"quiet": 1000}, 20),
        ("the same, reference of 200", normal(), shift, {"reference": 200}, 50),
        ("the same, reference of 50", normal(), shift, {"reference": 50}, 50),
        ("reference of 50, after 100 quiet", normal(), shift, {"reference": 50, "quiet": 100}, 50),
        ("shift 0.1 in each of 5 columns", normal(), normal(mean=0.1), {}, 50),
        ("spread x 1.1", normal(), normal(sd=1.1), {}, 50),
        ("4% of rows in a new cluster", normal(), cluster, {}, 50),
        ("the same, uniform in 2 columns", uniform, uniform_cluster, {}, 50),
        ("correlation 0.2", normal(), correlated, {}, 50),
        ("shift 0.05 in each of 200 columns", normal(200), normal(200, 0.05), {}, 20),
    ]:
        delays = over_runs(lambda r, s=(before, after), o=options: watch(r, *s, **o), runs)
        show(name, runs, np.mean(np.isfinite(delays) & (delays > 0)), np.median(delays))


def stream_alarms(rng, draw, rows, mixed):
    """Whether a stream as long as its reference alarms. Mixing the two makes a null."""
    reference, stream = draw(rng, rows)
    if mixed:
        is_table = isinstance(stream, pd.DataFrame)
        both = (pd.concat if is_table else np.concatenate)([reference, stream])
        both = both.take(rng.permutation(len(both)), axis=0)
        both = both.reset_index(drop=True) if is_table else both
        reference, stream = both[:rows], both[rows:]
    monitor, batch = ks.Monitor(reference, rng=rng), rows // 10
    return any(monitor.update(stream[i : i + batch]).alarm for i in range(0, rows, batch))


def faulty_streams(problems, runs=20, null_runs=10):
    """Each has three times the rows that the test's benchmark gives it, if the data allow."""
    show("fault", "rows", f"alarm, of {runs}", f"mixed, of {null_runs}")
    rates = []
    for name, (draw, n) in problems.items():
        rows = 2000 if name == "mean_filled_in" else 3 * n
        faulty = over_runs(lambda rng, s=(draw, rows): stream_alarms(rng, *s, False), runs)
        mixed = over_runs(lambda rng, s=(draw, rows): stream_alarms(rng, *s, True), null_runs)
        rates.append((faulty.mean(), mixed.mean()))
        show(name, rows, *rates[-1])
    show("mean", "", *np.mean(rates, axis=0))


def subtle():
    faulty_streams(SUBTLE)


def held_out():
    tables = {name: own for name, own in HELD_OUT.items() if not name.startswith("topic")}
    faulty_streams(tables, runs=10, null_runs=5)


def time():
    show("columns", "start, ms", "1 row, ms", "50 rows, ms", "5,000 rows, ms", "pickle, MiB")
    for width in (5, 200):
        rows = np.random.default_rng(0).normal(size=(7000, width))
        monitor = ks.Monitor(rows[:2000], rng=0)
        calls = [lambda r=rows: ks.Monitor(r[:2000], rng=0)]
        calls += [lambda m=monitor, r=rows[-n:]: m.update(r) for n in (1, 50, 5000)]
        times = [1e3 * fastest(call, most=3) for call in calls]
        show(width, *times, len(pickle.dumps(monitor)) / 2**20)


if __name__ == "__main__":
    run_parts(level, power, subtle, held_out, time)
