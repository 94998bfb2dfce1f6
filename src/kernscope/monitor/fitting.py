"""From a reference to a monitor's first state.

A third of the reference fits the encoding and the lens. Only the rest is ranked with the stream, as
rows that anything was fitted to are no longer exchangeable with it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kernscope._runtime.memory import require_memory
from kernscope._runtime.randomness import Stream, generator
from kernscope.errors import InputError
from kernscope.features.embeddings import vector_data
from kernscope.inputs.batches import TableBatches
from kernscope.inputs.blind import Blind
from kernscope.inputs.detect import detect
from kernscope.inputs.pooled import Pooled
from kernscope.inputs.samples import pool
from kernscope.kernels.counts import row_frequencies
from kernscope.monitor.arrival import ArrayBatches
from kernscope.monitor.guards import EventGuard, SeriesGuard
from kernscope.monitor.history import History
from kernscope.monitor.intake import Intake
from kernscope.monitor.lens import Lens
from kernscope.monitor.novelty import Novelty
from kernscope.monitor.ruler import Ruler, moments
from kernscope.monitor.scout import Scout
from kernscope.monitor.state import Batches, State, arrived
from kernscope.monitor.texts import TextBatches
from kernscope.monitor.vocabulary import Vocabulary
from kernscope.monitor.watchers import WINDOWS, FixedWatcher, WitnessWatcher
from kernscope.notes import Note, Weight
from kernscope.resampling.design import Design
from kernscope.resampling.detection import across_sides

_LEAST_FITTED_ROWS, _MOST_FITTED_ROWS = 6, 1024
"""A third of the reference: two landmarks at the least, and at most all that the scores can use."""
_MOST_KEPT_ROWS, _MOST_KEPT_VALUES = 4096, 2**22
"""These bound the memory, and the time to start each window."""
_BATCH_VALUES, _BATCH_ROWS = 2**20, (2048, 32768)
"""The most that are ranked of one batch, which bounds the time for an update."""


def first_state(
    reference: Any,
    alpha: float,
    seed: int,
    series: bool | None,
    missing: str | None,
    types: Mapping[str, str] | None,
) -> State:
    samples, rng = {"reference": reference}, generator(seed, Stream.MONITOR)
    if (form := detect(samples, None)) not in ("vectors", "table", "text"):
        raise InputError(
            f"Monitor takes arrays, tables and texts. Embed the {form} as vectors first."
        )
    pooled = pool(samples, missing=missing, least_rows=3 * _LEAST_FITTED_ROWS, types=types)
    size = 8.0 * pooled.width * (pooled.size + 16 * _MOST_FITTED_ROWS)
    require_memory(size, "This reference", "Pass fewer rows or columns.")
    design, subjects = across_sides(Design(), [vector_data(Blind(pooled, rng))], series), None
    if design.subjects is not None:
        whole = TableBatches.fit(samples, True, missing, types=types)
        subjects = whole.subjects("reference", reference)
    intake, fitted, ranked = Intake.split(design, pooled.size, subjects, _MOST_FITTED_ROWS, rng)
    if len(fitted) < _LEAST_FITTED_ROWS or not len(ranked):
        raise InputError(f"The reference has too few independent rows. {' '.join(design.notes)}")
    given = fitted if pooled.kept is None else pooled.kept[0][fitted]
    encode: Batches = ArrayBatches(pooled.row_shape, missing)
    notes = tuple(note.of("In the reference") for note in design.notes)
    if pooled.kind == "text":
        encode = TextBatches.fit(pooled.parts[0][fitted], missing)
        notes = pooled.notes + notes
    elif form != "vectors" or missing == "keep" or types:
        encode = TableBatches.fit(samples, True, missing, given, types)
        notes = encode.notes + notes
    arrival = arrived(encode, "reference", reference)
    rows = arrival.rows
    if subjects is None and design.series is None and design.originals is not None:
        ranked = intake.distinct(rows, design.originals, ranked, rng)
    guard, remarks = _guard(design, intake, rows, fitted, alpha)
    intake.most = int(np.clip(_BATCH_VALUES // rows.shape[1], *_BATCH_ROWS))
    lens = Lens.fit(rows[fitted], rng)
    fixed = FixedWatcher.start(lens, given[: len(lens.map.landmarks.points)])
    step = int(np.clip(_MOST_KEPT_VALUES // len(lens.features), 256, _MOST_KEPT_ROWS))
    for start in reversed(range(0, len(ranked), step)):  # a full block comes last, and is kept
        views, kept = lens(rows[ranked[start : start + step]])
        fixed.gamblers.watch(views)
    witnesses = [WitnessWatcher.start(lens, window) for window in WINDOWS]
    described = alpha, seed, rng, len(rows), notes + remarks
    state = State(*described, encode, lens, kept, intake, fixed, witnesses, guard)
    unranked, encoding = rows[fitted[len(fixed.landmark_rows) :]], state.encoding
    state.scout = Scout.start(
        encoding,
        encoding.scored(unranked, lens.fitted),
        encoding.scored(rows[ranked[:step]], kept),
    )
    state.reference_counts, state.novelty = fixed.gamblers.counts.copy(), Novelty.start(arrival)
    independent = slice(None) if intake.takes_all else ranked
    counted = rows[independent] if intake.popular is None else rows
    measure_reference(state, encoding.pooled(rows), encoding.pooled(counted))
    if arrival.buckets is not None:
        texts = arrival.buckets[independent]
        state.vocabulary = Vocabulary.start(row_frequencies(texts), texts.shape[0])
    return state


def measure_reference(state: State, whole: Pooled, counted: Pooled) -> None:
    baseline = moments(whole)
    state.ruler = Ruler.fit(baseline, counted, state.column_numbers)
    state.history = History.start(baseline, len(state.columns))


def _guard(
    design: Design, intake: Intake, rows: np.ndarray, fitted: np.ndarray, alpha: float
) -> tuple[EventGuard | SeriesGuard, tuple[Note, ...]]:
    if (found := design.series) is None:
        return EventGuard.fit(rows, fitted), ()
    note = (
        f"{intake.run:,} of every {intake.stride:,} rows are ranked, so that they are "
        "nearly independent. Send the stream in time order."
    )
    in_time = rows if found.order is None else rows[found.order]
    return SeriesGuard.fit(in_time, found.strands, alpha), (Note(note, "design", Weight.NOTABLE),)
