"""The options that all tests share, checked once."""

from __future__ import annotations

import math
import secrets
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from kernscope._runtime.arrays import resolve_device
from kernscope._runtime.memory import require_memory
from kernscope.engine.cluster import ClusterRunner
from kernscope.engine.runner import Runner
from kernscope.errors import (
    InputError,
    RowOrderWarning,
    require_count,
    require_one_of,
    require_share,
)
from kernscope.inference.verdict import Verdict
from kernscope.kernels.base import Kernel
from kernscope.kernels.custom import Custom
from kernscope.resampling.design import Design

KernelLike: TypeAlias = Kernel | Callable[[Any, Any], Any]
Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None

_EXACT_NANOSECONDS = 1e10
"""Work on one core, above which "auto" turns to the near-linear method."""
_GPU_SPEEDUP = 50
_FLOAT32_FROM_ROWS = 1500
_SHORT_SERIES = (
    "The rows look like a series that is too short, for its memory, to be tested. If they are "
    "independent and merely sorted, pass series=False."
)


@dataclass(frozen=True)
class Options:
    null: str
    method: str
    n_resamples: int
    alpha: float
    seed: int
    runner: Runner

    @classmethod
    def checked(
        cls,
        *,
        null: str,
        method: str,
        n_resamples: int,
        alpha: float,
        rng: Seed,
        workers: int | None,
        progress: bool | None,
        device: Any = None,
        client: Any = None,
        nulls: Sequence[str] = ("permutation", "spectrum", "gamma"),
        methods: Sequence[str] = ("auto", "exact", "approximate"),
    ) -> Options:
        require_one_of("method", method, methods)
        require_one_of("null", null, nulls)
        require_share("alpha", alpha)
        require_count("n_resamples", n_resamples)
        if null == nulls[0] and n_resamples < (needed := math.ceil(1 / alpha - 1e-9) - 1):
            raise InputError(
                f"With {n_resamples} resamples the p-value cannot reach alpha = {alpha:g}. "
                f"n_resamples must be at least {needed}."
            )
        require_memory(
            4000.0 * n_resamples, f"n_resamples={n_resamples:,}", 'null="spectrum" needs none.'
        )
        if null in ("spectrum", "gamma"):
            n_resamples = max(n_resamples, 1999)  # for the explanations, and where the limit fails
        runner = make_runner(workers, progress, device, client)
        return cls(null, method, int(n_resamples), float(alpha), seed_of(rng), runner)

    def rng(self, stream: int) -> np.random.Generator:
        """A stream apart from `default_rng(seed)`, with which the data may have been drawn."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(7919, stream)))

    def is_exact(self, work: float) -> bool:
        """Whether to visit every pair, which would take `work` nanoseconds on one core."""
        budget = _EXACT_NANOSECONDS * (1 if self.runner.device is None else _GPU_SPEEDUP)
        return self.method == "exact" or (self.method == "auto" and work <= budget)

    def require_every_pair(self) -> None:
        if self.method == "approximate":
            raise InputError('A Gram matrix holds every pair already: use method="exact".')

    def fields(self, verdict: Verdict, design: Design, notes: Sequence[str]) -> dict[str, Any]:
        """The fields of a result that follow from the options and the verdict."""
        notes = list(notes)
        if len(verdict.view_statistics) == 1 and verdict.statistic < 0:
            notes.append(
                "The estimate is negative: an unbiased one falls on both sides of the true value, "
                "and that is at or near zero."
            )
        if verdict.smallest_pvalue > self.alpha:
            notes.append(
                f"The data allow too few distinct arrangements to reach alpha = {self.alpha:g}: "
                f"the smallest possible p-value is {verdict.smallest_pvalue:.3g}. "
                "It takes more rows, subjects or distinct values to reject."
            )
            if design.series is not None and not design.series.declared:
                warnings.warn(_SHORT_SERIES, RowOrderWarning, stacklevel=2)
        return {
            "statistic": verdict.statistic,
            "pvalue": verdict.pvalue,
            "threshold": verdict.threshold,
            "null_distribution": verdict.null_distribution,
            "smallest_pvalue": verdict.smallest_pvalue,
            "design": design.name,
            "alpha": self.alpha,
            "seed": self.seed,
            "notes": tuple(dict.fromkeys(notes)),
        }


def float32_pays(rows: int) -> bool:
    return rows >= _FLOAT32_FROM_ROWS


def make_runner(
    workers: int | None, progress: bool | None, device: Any = None, client: Any = None
) -> Runner:
    if workers is not None and workers != -1:
        require_count("workers", workers)
    workers = None if workers == -1 else workers
    if client is None:
        return Runner(workers, progress, resolve_device(device))
    if not hasattr(client, "compute"):
        raise InputError(f"client must be a dask.distributed.Client, not {type(client).__name__}.")
    if resolve_device(device) is not None:
        raise InputError("Give either device= or client=, not both.")
    return ClusterRunner(workers, progress, client=client)


def seed_of(rng: Seed) -> int:
    if rng is None:
        return secrets.randbits(32)
    if isinstance(rng, Integral) and int(rng) >= 0:
        return int(rng)
    try:
        return int(np.random.default_rng(rng).integers(2**53))
    except (TypeError, ValueError) as error:
        raise InputError(f"rng must be a seed from 0 or a NumPy Generator, not {rng!r}.") from error


def as_kernel(kernel: Any) -> Kernel:
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, type) and issubclass(kernel, Kernel):
        raise InputError(f"kernel must be an instance: write {kernel.__name__}().")
    if callable(kernel):
        return Custom(kernel)
    raise InputError(
        f"kernel must come from kernscope.kernels, as Gaussian() does, or be a function "
        f"f(a, b), not {kernel!r}."
    )


def as_kernels(kernel: Any) -> list[Kernel]:
    """The kernels named, which are none for the adaptive default."""
    if kernel is None:
        return []
    if isinstance(kernel, list | tuple):
        if not kernel:
            raise InputError("The list of kernels is empty. kernel=None is the adaptive default.")
        return [as_kernel(item) for item in kernel]
    return [as_kernel(kernel)]


def kernel_pair(kernel: Any) -> tuple[Any, Any]:
    if not isinstance(kernel, tuple | list):
        return kernel, kernel
    if len(kernel) != 2:
        raise InputError(f"A pair of kernels has one for x and one for y, not {len(kernel)}.")
    return kernel[0], kernel[1]


def sample_names(names: Sequence[Any], count: int) -> list[str]:
    spelled = [] if isinstance(names, str) else [str(name) for name in names]
    if len(set(spelled)) != count or len(spelled) != count:
        raise InputError(f"The {count} samples need {count} different names, not {names!r}.")
    return spelled
