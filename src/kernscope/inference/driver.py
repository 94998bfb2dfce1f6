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
    resamples = scheme.draw(settings.n_resamples, rng)
    tasks = [Task(family.draws, resamples) for family in families]
    draws = settings.runner.local().keep(tasks, resamples.work)
    views = [view for family in families for view in family.views]
    weights = [view.weight for view in views]
    verdict = judge(Draws.stack(draws), weights, settings.alpha, resamples.enumerated)
    return Outcome(views, resamples, draws, verdict)
