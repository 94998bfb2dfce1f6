"""A conditional test, from two sides and their covariates as plain arrays to the verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kernscope._runtime.memory import require_memory
from kernscope.engine.runner import Task
from kernscope.errors import InputError
from kernscope.features.overlap import overlapping
from kernscope.features.regression import Covariates
from kernscope.features.residuals import Adjusted, Functions, joint_span
from kernscope.features.span import Units
from kernscope.inference.driver import Outcome, Settings, run
from kernscope.notes import Note, Weight
from kernscope.resampling.design import Design
from kernscope.resampling.signs import FlipSigns, Signs
from kernscope.statistics.conditional_views import Conditioned
from kernscope.statistics.residual_products import SquaredNorm, Terms
from kernscope.statistics.shared_error import Widened
from kernscope.statistics.views import Family, View

LEAST_ROWS, _LEAST_OF_A_SAMPLE = 20, 3
"""Fewer leave a regression no residuals to judge by."""
_BYTES_TO_A_ROW, _BYTES_TO_A_VALUE, _NANOSECONDS_TO_A_ROW = 4000, 200, 5e3
_UNFINISHED = Note(
    "Both sides depend on the covariates in more detail than these rows let a regression follow, "
    "so a small p-value may come from what it missed.",
    "method",
    Weight.LIMITING,
)
_REDUCED = Note(
    "The covariates are too many for these rows to allow for each, so a small p-value may come "
    "from those that were passed over.",
    "method",
    Weight.LIMITING,
)


class TooFewRows(InputError):
    pass


@dataclass(frozen=True, eq=False)
class Observed:
    """One side, with a value for every pooled row."""

    columns: Functions
    components: Sequence[np.ndarray] = ()
    """For each named kernel, functions whose products sum to it."""

    def fit(self, rows: np.ndarray, covariates: Covariates) -> Adjusted:
        further = [own[:, rows] for own in self.components]
        return Adjusted.fit(self.columns.at(rows), covariates, further)


@dataclass(frozen=True, eq=False)
class Answer:
    rows: np.ndarray
    """The pooled rows that were tested. Functions in `conditioned` run over these."""
    conditioned: Conditioned
    design: Design
    outcome: Outcome[Signs]
    notes: tuple[Note, ...]

    @property
    def signs(self) -> Signs:
        return self.outcome.resamples


@dataclass(frozen=True, eq=False)
class Question:
    """Is x independent of y, given the covariates? x may be each row's sample."""

    x: Observed | np.ndarray
    y: Observed
    covariates: np.ndarray
    """(covariates, pooled rows)"""
    design: Design
    """Without any series."""
    with_memory: Callable[[Sequence[np.ndarray]], Design]
    """The design, from each side's residuals: what the covariates explain is no memory."""
    named: Sequence[View] = ()
    """One for each of the sides' `components`; none for the default."""

    def answer(self, rows: np.ndarray, settings: Settings, rng: np.random.Generator) -> Answer:
        if len(rows) < LEAST_ROWS:
            raise TooFewRows(f"given= needs at least {LEAST_ROWS} rows, and has {len(rows)}.")
        values = len(self.covariates) + len(self.y.columns.values)
        require_memory(
            len(rows) * (_BYTES_TO_A_ROW + _BYTES_TO_A_VALUE * values),
            f"given= on {len(rows):,} rows",
            "Test a random subset of them.",
        )
        if isinstance(self.x, Observed):
            covariates = self._covariates(rows)
            tasks = [Task(side.fit, rows, covariates) for side in (self.x, self.y)]
            sides = settings.runner.local().keep(tasks, _NANOSECONDS_TO_A_ROW * len(rows))
        else:
            rows, covariates, labels = self._overlap(self.x, rows)
            sides = [labels, self.y.fit(rows, covariates)]
        size = self.covariates.shape[1]
        design = self.with_memory([_spread_out(side.residuals, rows, size) for side in sides])
        scheme = FlipSigns.deal(size, design, rng).among(rows)
        units = covariates.units if design.series is None else _units(scheme.units)
        conditioned = Conditioned(sides, joint_span(sides), covariates, scheme.bins, units)
        families: Sequence[Family[Signs]] = [
            SquaredNorm(view, self._kernel_terms(index, rows, conditioned))
            for index, view in enumerate(self.named)
        ] or conditioned.families()
        widened = Widened.of(scheme, conditioned, rng)
        outcome = run(families, widened, settings, rng)
        notes = [*design.notes, *widened.notes]
        if all(side.unfinished for side in sides):
            notes.append(_UNFINISHED)
        if covariates.are_reduced:
            notes.append(_REDUCED)
        return Answer(rows, conditioned, design, outcome, tuple(notes))

    def _covariates(self, rows: np.ndarray) -> Covariates:
        design = self.design
        labels = design.originals if design.subjects is None else design.subjects
        return Covariates.of(
            self.covariates[:, rows], None if labels is None else _units(labels[rows])
        )

    def _overlap(
        self, samples: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, Covariates, Adjusted]:
        """The rows to compare, their covariates, and the regression of their samples on those."""
        for is_final in (False, True):
            if (
                len(rows) < LEAST_ROWS
                or np.sum(np.bincount(samples[rows]) >= _LEAST_OF_A_SAMPLE) < 2
            ):
                raise TooFewRows(
                    f"The samples overlap in their covariates in only {len(rows):,} rows, so like "
                    "cannot be compared with like. Leave out of given= what tells them apart, such "
                    "as a date or a batch."
                )
            covariates = self._covariates(rows)
            labels = Adjusted.of_labels(samples[rows], covariates)
            if is_final or (kept := overlapping(samples[rows], covariates, labels.span)).all():
                break
            rows = rows[kept]
        return rows, covariates, labels

    def _kernel_terms(self, index: int, rows: np.ndarray, conditioned: Conditioned) -> Terms:
        """Their squares sum to the HSIC of the residuals, or to the MMD^2 at a common mix."""
        y = conditioned.residuals(self.y.components[index][:, rows])
        if isinstance(self.x, Observed):
            x = conditioned.residuals(self.x.components[index][:, rows])
            scale = float(conditioned.span.free)
        else:
            x = conditioned.by_kind[0]["location"]
            scale = float(np.vdot(x.values, x.values)) / len(x) ** 0.5 or 1.0
        terms = Terms.of_products(x, y, conditioned.bins)
        return terms.scaled(np.full(len(terms), 1 / scale))


def _units(labels: np.ndarray) -> Units:
    """Rows that the design leaves out each stand alone."""
    labels = np.where(labels < 0, -1 - np.arange(len(labels)), labels)
    return Units(np.unique(labels, return_inverse=True)[1])


def _spread_out(functions: np.ndarray, rows: np.ndarray, size: int) -> np.ndarray:
    """(pooled rows, functions), with zeros for the rows that are not tested."""
    values = np.zeros((size, len(functions)))
    values[rows] = functions.T
    return values
