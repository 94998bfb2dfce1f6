"""Is a sample drawn from a model that is known through its score?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kernscope._runtime.randomness import Stream
from kernscope._runtime.threads import working
from kernscope.api.options import KernelLike, Options, Seed, as_kernels, make_runner, seed_of
from kernscope.api.stated_design import StatedDesign
from kernscope.errors import require_one_of
from kernscope.inference.driver import run
from kernscope.inputs.annotated import represented
from kernscope.inputs.blind import Blind
from kernscope.inputs.detect import opened
from kernscope.inputs.model_scores import ScoreFunction, points_and_scores
from kernscope.inputs.samples import pool
from kernscope.resampling.detection import across_sides
from kernscope.resampling.signs import FlipSigns
from kernscope.results.fit import FitResult
from kernscope.statistics.score_check import require_density
from kernscope.statistics.stein import on_common_scale, require_smooth, stein_views


def goodness_of_fit(
    x: Any,
    score: Any,
    *,
    kernel: KernelLike | Sequence[KernelLike] | None = None,
    null: str = "bootstrap",
    n_resamples: int = 1999,
    alpha: float = 0.05,
    groups: Any = None,
    series: bool | None = None,
    missing: str = "raise",
    types: Mapping[str, str] | None = None,
    use_rep: str | None = None,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> FitResult:
    """Test whether x is drawn from a smooth density, by kernel Stein discrepancy.

    x: an array or a table of numbers; a row is an observation.
    score: the gradient of the log density, which need not be normalised: its values at x, or a
        function that takes all the rows at once and returns an array of the same shape.
    kernel: None adapts over bandwidths; one smooth radial kernel gives the unbiased KSD^2; a list
        adapts over the list.
    null: "bootstrap", a wild bootstrap.
    groups: each row's subject, or chain; or the names of the columns that hold it.
    series: whether the rows are in time order, as the draws of a Markov chain are.
    missing: "raise" or "drop".
    """
    runner, seed = make_runner(workers, progress), seed_of(rng)
    options = Options(
        n_resamples, alpha, runner, seed, unbiased=True, null=null, method="exact", missing=missing
    ).checked(["bootstrap"])
    require_one_of("missing", missing, ("raise", "drop"))
    kernels, stated = as_kernels(kernel), StatedDesign(groups, series=series)
    for each in kernels:
        require_smooth(each)
    stated, named = stated.from_columns(represented({"x": opened(x)}, use_rep), sides=True)
    x = named["x"]
    pooled = pool(named, kind="vectors", adaptive=False, missing=missing, types=types)
    given = points_and_scores(x, score, pooled)
    points, scores, rescaled = (*given, []) if kernels else on_common_scale(*given)
    notes = [*(note for note in pooled.notes if note.kind != "constant"), *rescaled]
    with working(runner.workers):
        bare = replace(pool({"x": points}), context=pooled.context)
        data, rng = Blind(bare, options.rng(Stream.ROW_ORDER)), options.rng(Stream.RESAMPLES)
        design = across_sides(stated.design([pooled]), [data], stated.series)
        scheme = FlipSigns.deal(pooled.size, design, rng)
        family = stein_views(data, np.hstack([points, scores]), kernels, scheme.bins, runner)
        outcome = run([family], scheme, options, rng)
    if outcome.verdict.pvalue <= alpha:
        function = ScoreFunction(score, x, pooled.row_shape) if callable(score) else None
        require_density(*given, function)
    verdict, notes = replace(outcome.verdict, null=null), [*notes, *design.notes, *scheme.notes]
    fields = options.fields(outcome.views, verdict, design, notes)
    return FitResult(**fields, method="exact", names=("x",), sizes=pooled.sizes)
