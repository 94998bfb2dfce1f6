"""Reading covariates and sides for `given=`, and the test behind `independence` with it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from kernscope._runtime.arrays import Array
from kernscope._runtime.randomness import Stream
from kernscope._runtime.threads import working
from kernscope.api.options import Fields, Options
from kernscope.api.stated_design import StatedDesign
from kernscope.errors import InputError
from kernscope.explain.conditional_links import ConditionalLinks
from kernscope.features.dense import dense_columns, on_every_row, rare_levels
from kernscope.features.embeddings import vector_data
from kernscope.features.residuals import Functions
from kernscope.inference.conditional import LEAST_ROWS, Answer, Observed, Question
from kernscope.inputs.blind import Blind
from kernscope.inputs.covariates import TITLE, Given, covariate_names, matching_rows
from kernscope.inputs.pooled import Pooled
from kernscope.inputs.samples import pool_sides
from kernscope.kernels.base import Bound, Kernel, Use, common_kind
from kernscope.notes import Note, Weight
from kernscope.resampling.detection import with_residual_memory, without_memory
from kernscope.results.independence import IndependenceResult
from kernscope.results.result import proviso
from kernscope.statistics.hsic import bind_sides, hsic_view
from kernscope.statistics.nystrom import Components
from kernscope.wording import counted


def require_conditional(options: Options, stated: StatedDesign) -> None:
    if options.null != "permutation" or options.method not in ("auto", "approximate"):
        raise InputError("given= has a method and a null of its own: leave out method= and null=.")
    if not options.unbiased:
        raise InputError("given= has no biased estimate.")
    if stated.strata is not None:
        raise InputError("Give strata= or given=, not both: a stratum is one more covariate.")


@dataclass(frozen=True, eq=False)
class CovariateColumns:
    """As the regression takes them, with a value for each of the data's pooled rows."""

    data: Blind
    values: np.ndarray
    rows: np.ndarray
    """Those that have any."""
    names: tuple[str, ...]
    notes: tuple[Note, ...]

    @classmethod
    def read(cls, given: Given, tested: Pooled, options: Options, types: Mapping[str, str]) -> Self:
        pooled = given.pooled(options.missing, types)
        data = vector_data(Blind(pooled, options.rng(Stream.ROW_ORDER, 2)))
        columns = dense_columns(data, options.runner.local())
        notes = [note for note in data.pooled.notes if note.weight > Weight.ROUTINE]
        notes = [note.of(TITLE) for note in (*notes, *_reduction(columns, data.pooled))]
        (rare, lacking), places = rare_levels(data.pooled, columns), matching_rows(pooled, tested)
        usable = places >= 0
        if count := int(np.count_nonzero(usable & lacking[places])):
            usable &= ~lacking[places]
            rarity = f"{counted(count, 'row')} with a level of a covariate too rare to allow for"
            if usable.sum() < LEAST_ROWS:
                raise InputError(f"There are {rarity}, and hardly any others. Is it an identifier?")
            notes.append(Note(f"Left out: {rarity}.", "design", Weight.NOTABLE))
        values = np.vstack([columns.values, rare])[:, places]
        return cls(data, values, np.flatnonzero(usable), covariate_names(pooled), tuple(notes))


def _reduction(columns: Functions, pooled: Pooled) -> list[Note]:
    if (single := np.count_nonzero(columns.columns >= 0)) == pooled.width:
        return []
    note = (
        f"Of {pooled.width:,} columns, {single:,} were used one by one, and the others through "
        "their principal components."
    )
    return [Note(note, "method", Weight.NOTABLE)]


def observe(
    data: Blind, features: Sequence[Callable[[Array], np.ndarray]], options: Options
) -> tuple[Observed, list[Note]]:
    """A side's columns, if it has any, and the features of its named kernels."""
    components = [on_every_row(own, data.pooled) for own in features]
    if data.pooled.kind == "objects" and components:
        return Observed(Functions(components[0], np.full(len(components[0]), -1)), components), []
    vectors = vector_data(data)
    columns = dense_columns(vectors, options.runner.local())
    return Observed(columns, components), _reduction(columns, vectors.pooled)


def kernel_features(bound: Bound, data: Blind) -> Callable[[Array], np.ndarray]:
    if not bound.kernel.positive_definite or bound.kernel.precomputed:
        raise InputError(
            f"given= needs a positive definite kernel on the rows themselves, and {bound.kernel!r} "
            "is not one."
        )
    return Components.fit(bound, data).features


def fields(answer: Answer, options: Options, notes: Sequence[Note]) -> Fields:
    verdict = replace(answer.outcome.verdict, null="bootstrap")
    return options.fields(answer.outcome.views, verdict, answer.design, [*notes, *answer.notes])


def associate_given(
    sides: Mapping[str, Any],
    given: Given,
    kernels: list[list[Kernel | None]],
    options: Options,
    stated: StatedDesign,
    types: Mapping[str, str],
) -> IndependenceResult:
    named = [[kernel for both in kernels if (kernel := both[side])] for side in (0, 1)]
    x_kind, y_kind = (common_kind(own) if own else None for own in named)
    own_types, types = given.split_types(types)
    with working(options.runner.workers):
        pooled = pool_sides(
            *sides.values(),
            kinds=(x_kind, y_kind),
            adaptive=(not named[0], not named[1]),
            missing=options.missing,
            types=types,
        )
        covariates = CovariateColumns.read(given, pooled[0], options, own_types)
        data = [Blind(own, options.rng(Stream.ROW_ORDER, side)) for side, own in enumerate(pooled)]
        data = [side if own else vector_data(side) for side, own in zip(data, named, strict=True)]
        bounds = [own for both in kernels for own in bind_sides(both, data, Use(centred=True))]
        (x, x_notes), (y, y_notes) = (
            observe(data[side], [kernel_features(b[side], data[side]) for b in bounds], options)
            for side in (0, 1)
        )
        design = without_memory(stated.design(pooled), data, covariates.values, stated.series)
        memory = partial(with_residual_memory, design, data, covariates.data, stated.series)
        question = Question(x, y, covariates.values, design, memory, [*map(hsic_view, bounds)])
        answer = question.answer(covariates.rows, options, options.rng(Stream.RESAMPLES))

    each = zip(sides, data, (x_notes, y_notes), strict=True)
    notes = [note.of(name) for name, side, own in each for note in (*side.pooled.notes, *own)]
    names, shown = tuple(sides), all(side.kind != "objects" for side in pooled)
    return IndependenceResult(
        **fields(answer, options, [*notes, *covariates.notes]),
        method="approximate",
        names=names,
        sizes=(len(answer.rows),),
        given=covariates.names,
        _links=ConditionalLinks(
            data, names, answer.design, shown, answer, proviso(covariates.names)
        ),
        _normalised=None,
    )
