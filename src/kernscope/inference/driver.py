"""Every resampled test: draw resamples, score each view on them, and judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from kernscope.engine.runner import Runner, Task
from kernscope.inference.verdict import Verdict, judge, strongest_first
from kernscope.resampling.scheme import Resamples, Scheme
from kernscope.statistics.views import Draws, Family, View

R = TypeVar("R", bound=Resamples)
D = TypeVar("D", bound=Draws)

_IN_DOUBT = 0.2
"""Bins seldom carry a p-value from under 0.05 to beyond this."""
_LEAST_TO_SETTLE = 999
"""With fewer resamples, their own noise is as large as that of the bins."""
_TO_FIT_TAILS = 3999
"""These fit a view's p-value of 0.002 about as closely as the usual 1,999 count one of 0.02."""


@dataclass(frozen=True)
class Settings:
    n_resamples: int
    alpha: float
    runner: Runner


@dataclass(frozen=True, eq=False)
class Outcome(Generic[R]):
    views: list[View]
    resamples: R
    draws: list[Draws]
    """One for each family."""
    verdict: Verdict

    def strongest(self, kind: type[D]) -> D:
        """Of the families' draws of this kind, those with the view that saw the most."""
        of_view = [draws for draws in self.draws for _ in draws.values]
        ranked = (of_view[index] for index in strongest_first(self.views, self.verdict))
        return next(draws for draws in ranked if isinstance(draws, kind))


def run(
    families: Sequence[Family[R]], scheme: Scheme[R], settings: Settings, rng: np.random.Generator
) -> Outcome[R]:
    return _judged(families, scheme.draw(settings.n_resamples, rng), settings)


def is_unsettled(outcome: Outcome[R], settings: Settings) -> bool:
    """Whether the p-value lies where the luck of the bins could change what the user concludes."""
    verdict = outcome.verdict
    if outcome.resamples.enumerated or verdict.null != "permutation":
        return False
    in_doubt = verdict.smallest_pvalue < verdict.pvalue <= _IN_DOUBT
    return in_doubt and settings.n_resamples >= _LEAST_TO_SETTLE


def settle(
    families: Sequence[Family[R]], scheme: Scheme[R], settings: Settings, rng: np.random.Generator
) -> Outcome[R]:
    """A second look at an unsettled test, with a finer scheme, whose verdict replaces the first.

    That keeps the level. Below `_IN_DOUBT`, a p-value of at most a comes either from the first
    look's floor, which has a chance of one labelling, or from this look, which adds that much.
    """
    count, several = settings.n_resamples, sum(len(family.views) for family in families) > 1
    resamples = scheme.draw(max(count, _TO_FIT_TAILS) if several else count, rng)
    return _judged(families, resamples, settings, None if resamples.enumerated else count + 1, 1)


def _judged(
    families: Sequence[Family[R]],
    resamples: R,
    settings: Settings,
    ranked: int | None = None,
    spent: int = 0,
) -> Outcome[R]:
    tasks = [Task(family.draws, resamples) for family in families]
    draws = settings.runner.local().keep(tasks, resamples.work)
    views = [view for family in families for view in family.views]
    weights, enumerated = [view.weight for view in views], resamples.enumerated
    verdict = judge(Draws.stack(draws), weights, settings.alpha, enumerated, ranked, spent)
    return Outcome(views, resamples, draws, verdict)
