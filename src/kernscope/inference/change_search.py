"""All the changes in a log: test a stretch, cut it where it changed, and test both parts.

A part is tested at the level times its share of the log, and only if the whole that held it had
changed. The parts that hold no change never overlap, so the chance of any false cut is within the
level (Meinshausen, 2008).
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import ceil
from typing import NamedTuple

import numpy as np

from kernscope.features.course import Course
from kernscope.features.groups import Grouped
from kernscope.inference.drift import Moving, less, moving_columns, trend_of
from kernscope.inference.driver import Outcome, Settings
from kernscope.inference.gradual import Shape, Step, Trend, sorted_out
from kernscope.inference.log import Log
from kernscope.inference.placing import Place, Witness, place
from kernscope.inference.stretch import Stretch, clearest_view
from kernscope.resampling.reordering import Orders
from kernscope.resampling.serial.beneath import memory_left

LEAST_ROWS = 4
_GLANCE, _HOPELESS = 199, 0.06
"""A part is dropped if this many resamples put its p-value so far above twice its level."""
_TO_REACH, _MOST_RESAMPLES = 2, 50_000
"""A short part gets enough resamples for its level to allow so many of them to exceed it."""
_LEAST_GAIN = 10.0
"""Resamples mistake wandering for a change, so a step in it must have this squared z-score too."""
_OWN_MEMORY_FROM = 256
"""A part of fewer points cannot show its memory well, and is given at least the whole log's. What
wanders in the whole does so in every part."""


class Found(NamedTuple):
    whole: Stretch
    """The whole log, less its drift."""
    outcome: Outcome[Orders]
    steps: list[Step]
    trends: list[Trend]


class _Changed(NamedTuple):
    part: Stretch
    outcome: Outcome[Orders]
    pvalue: float
    """Family-wise."""


class _Cut(NamedTuple):
    place: int
    pvalue: float


@dataclass(frozen=True)
class Search:
    fit: Callable[[Log, int, int], Grouped]
    """The features of a stretch, fitted without sight of its order."""
    chance: float
    """Of allowing for memory that is not there."""
    has_columns: bool
    """Whether the rows' values mean something by themselves, as a Gram matrix's do not."""
    settings: Settings
    rng: np.random.Generator

    def run(self, given: Log) -> Found:
        """A column's own steps can pass for a slope until the other columns show where they lie."""
        moving = moving_columns(given, self.chance, self.settings.alpha) if self.has_columns else []
        found = self._without(given, moving)
        cuts = [step.place.best for step in found.steps if step.is_sharp]
        kept = [column.beside(cuts) for column in moving]
        if all(len(a.trends) == len(b.trends) for a, b in zip(moving, kept, strict=True)):
            return found
        return self._without(given, kept)

    def _without(self, given: Log, moving: list[Moving]) -> Found:
        log, trends = less(given, moving), [t for own in moving for t in own.trends.values()]
        tested = whole = self.stretch(log, 0, len(log), self.chance)
        if trends:  # they are changes, and are no memory
            tested = self.stretch(given, 0, len(log), 0).remembering(whole)
        outcome = tested.test(self.settings, self.rng)
        if (pvalue := outcome.verdict.pvalue) > self.settings.alpha:
            return Found(whole, outcome, [], [])
        cutting = _Cutting(self, whole, [replace(t, pvalue=max(t.pvalue, pvalue)) for t in trends])
        first = cutting.changed(whole, pvalue) if trends else _Changed(whole, outcome, pvalue)
        pending = [first] if first else []
        while pending:
            pending += cutting.cut(pending.pop())
        steps, trends = sorted_out(cutting.confirmed(), cutting.trends, whole)
        if not (steps or trends):  # the rows wander, and no place stands out
            trends = [Trend(Place(0, 0, 0), len(log), pvalue)]
        return Found(whole, outcome, steps, trends)

    def stretch(self, log: Log, start: int, stop: int, chance: float) -> Stretch:
        return Stretch.of(log, start, stop, self.fit(log, start, stop), chance)

    def test(self, part: Stretch, resamples: int) -> Outcome[Orders]:
        return part.test(replace(self.settings, n_resamples=resamples), self.rng)


@dataclass(frozen=True, eq=False)
class _Cutting:
    """One log's search, once the whole is known to have changed."""

    search: Search
    whole: Stretch
    trends: list[Trend]
    cuts: list[_Cut] = field(default_factory=list)

    def changed(self, part: Stretch, above: float) -> _Changed | None:
        """`above` is the p-value of the stretch that held this part."""
        settings, share = self.search.settings, (part.stop - part.start) / self.whole.stop
        level = settings.alpha * share
        if self.search.test(part, _GLANCE).verdict.pvalue > 2 * level + _HOPELESS:
            return None
        needed = min(ceil(_TO_REACH / level), _MOST_RESAMPLES)
        outcome = self.search.test(part, max(settings.n_resamples, needed))
        pvalue = max(above, outcome.verdict.pvalue / share)
        return _Changed(part, outcome, pvalue) if pvalue <= settings.alpha else None

    def cut(self, changed: _Changed) -> list[_Changed]:
        """Record the clearest change in a part, and return the pieces that hold more."""
        part, log = changed.part, self.whole.log
        if part.calm and (calm := self.changed(part.calm, changed.pvalue)):
            return [calm]
        if (window := self._window(changed)) is None:
            return []
        self.cuts.append(_Cut(cut := place(part, *window).best, changed.pvalue))
        halves = (own for own in ((part.start, cut), (cut, part.stop)) if can_change(log, *own))
        return [*filter(None, (self.changed(self._part(*own), changed.pvalue) for own in halves))]

    def _window(self, changed: _Changed) -> tuple[int, int, int] | None:
        """The first point, a cut and the last point, around the step that is to be placed."""
        part, count = changed.part, len(changed.part.points)
        first, last = part.strongest(changed.outcome)
        if part.restless.any():  # any cut would part unlike rows, so only a jump counts
            inside = (np.arange(count) >= first) & (np.arange(count) < last)
            course = Course.fit(Witness.fit(part, part.clipped, inside).values)
            memory = memory_left(course, self.search.chance)
            if jumps := course.steps(memory):
                return 0, max(jumps, key=lambda knot: abs(np.diff(course.fitted)[knot - 1])), count
            for slope in (slopes := course.slopes(memory)):
                trend = trend_of(course, slope, memory, part.log, part.edges, changed.pvalue)
                self.trends.append(trend)
            if slopes or memory > part.wandering:
                return None
        # Of an interval's two ends, the one with more rows beyond it is the better founded.
        return (0, first, last) if first > count - last else (first, last, count)

    def _part(self, start: int, stop: int) -> Stretch:
        part = self.search.stretch(self.whole.log, start, stop, self.search.chance)
        is_long = len(part.points) >= _OWN_MEMORY_FROM
        return part.remembering(self.whole, self.whole.wandering if is_long else 1)

    def confirmed(self) -> list[Step]:
        """Each step placed again between its neighbours. A cut that missed its change by a few
        rows leads to a second, beside which it is no longer needed.
        """
        cuts, steps = sorted(self.cuts), list[Step]()
        while (index := len(steps)) < len(cuts):
            bounds = [0, *(cut.place for cut in cuts), self.whole.stop]
            step = self._step(bounds[index], cuts[index], bounds[index + 2], len(cuts) == 1)
            if step is None:
                del cuts[index], steps[-1:]  # the one before has a new neighbour
            else:
                cuts[index] = _Cut(step.place.best, step.pvalue)
                steps.append(step)
        return steps

    def _step(self, start: int, cut: _Cut, stop: int, is_needed: bool) -> Step | None:
        whole = self.whole
        part = whole if stop - start == whole.stop else self._part(start, stop)
        for around in filter(None, [part.calm, part]):
            outcome = self.search.test(around, _GLANCE)
            is_clear = outcome.verdict.pvalue <= max(self.search.settings.alpha, 2 / _GLANCE)
            if not (is_clear or (is_needed and around is part)):
                continue
            count = len(around.points)
            first = int(np.clip(np.searchsorted(around.edges, cut.place), 1, count - 1))
            where = place(around, 0, first, count)
            shape = Shape.of(around, [where.best])
            if shape.gain >= _LEAST_GAIN or not around.restless.any():
                return Step.of(where, cut.pvalue, clearest_view(outcome), shape)
        return None


def can_change(log: Log, start: int, stop: int) -> bool:
    cuts = len(log.cuts_within(start, stop))
    return stop - start >= LEAST_ROWS and cuts >= (LEAST_ROWS - 1 if log.whole_times else 1)
