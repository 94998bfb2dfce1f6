"""What the benchmarks share: the problem set beside the checkout, timing, and tables."""

import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from kernscope._runtime.threads import working
from kernscope.explain.table import shown

SHARED = Path(os.environ.get("KERNSCOPE_SHARED", Path(__file__).resolve().parents[2] / "shared"))
if not (SHARED / "problems.py").exists():
    sys.exit(f"The benchmarks need problems.py and data/ in {SHARED}; see docs/benchmarks.md.")
sys.path.append(str(SHARED))
sys.dont_write_bytecode = True

import problems  # noqa: E402

__all__ = ["SHARED", "fastest", "over_runs", "peak_mib", "problems", "run_parts", "show"]


def fastest(call, budget=2.0, most=30):
    """The least time in seconds over repeats. A first call that may have compiled counts too,
    so a slow peer runs only once.
    """
    times = []
    while not times or (len(times) < most and sum(times) < budget):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def over_runs(run, runs, first_seed=0):
    """`run(rng)` for default_rng(first_seed), the next seed and so on, in a process a core."""
    global _run
    _run = run  # forked children inherit it, so it need not pickle
    first = _run_seed(first_seed)  # compiles once, before the fork
    with multiprocessing.get_context("fork").Pool() as pool:
        return np.array([first, *pool.map(_run_seed, range(first_seed + 1, first_seed + runs))])


def _run_seed(seed):
    with working(1):
        return _run(np.random.default_rng(seed))


def peak_mib(code):
    """The peak resident memory of a new process that runs `code` (Linux)."""
    report = "print([s.split()[1] for s in open('/proc/self/status') if 'VmHWM' in s][0])"
    script = f"import numpy as np, kernscope as ks\n{code}\n{report}"
    return int(subprocess.check_output([sys.executable, "-c", script]).split()[-1]) / 1024


def show(*cells):
    """One row of a Markdown table."""
    print("|", " | ".join(map(shown, cells)), "|")
    sys.stdout.flush()


def run_parts(*parts):
    """Run the parts named on the command line, or all of them."""
    for part in parts:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"\n{part.__name__}")
            part()
