"""All that a monitor knows, as records of plain values, and how rows change it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from kernscope._runtime.memory import require_memory
from kernscope._runtime.randomness import Stream, generator
from kernscope.engine.row_sums import sum_rows
from kernscope.errors import InputError
from kernscope.inputs.batches import TableBatches, array_batch
from kernscope.inputs.blind import Blind
from kernscope.inputs.detect import detect
from kernscope.inputs.pooled import Feature
from kernscope.inputs.ranges import finite_rows
from kernscope.inputs.samples import pool
from kernscope.inputs.vectors import require_finite
from kernscope.monitor.guards import EventGuard, SeriesGuard
from kernscope.monitor.intake import Intake
from kernscope.monitor.lens import Lens
from kernscope.monitor.patterns import Encoding
from kernscope.monitor.scout import Scout
from kernscope.monitor.timeline import LARGE_BATCH, STRETCHES, Timeline
from kernscope.monitor.watchers import WINDOWS, FixedWatcher, WitnessWatcher
from kernscope.notes import Note, Weight
from kernscope.resampling.design import Design
from kernscope.resampling.detection import across_sides

_LEAST_FITTED_ROWS, _MOST_FITTED_ROWS = 6, 1024
"""A third of the reference: two landmarks at the least, and at most all that the scores can use."""
_MOST_KEPT_ROWS, _MOST_KEPT_VALUES = 4096, 2**22
"""These bound the memory, and the time to start each window."""


@dataclass(frozen=True)
class ArrayBatches:
    row_shape: tuple[int, ...]
    missing: str | None

    def __call__(self, name: str, batch: Any) -> np.ndarray:
        rows = array_batch(name, batch, self.row_shape)
        if self.missing == "drop":
            return rows[finite_rows(rows)]
        require_finite(name, rows)
        return rows

    def subjects(self, name: str, batch: Any) -> None:
        return None


@dataclass
class State:
    alpha: float
    seed: int
    rng: np.random.Generator
    size: int
    """The reference's rows."""
    notes: tuple[Note, ...]
    encode: TableBatches | ArrayBatches
    lens: Lens
    kept: np.ndarray
    """The features of reference rows that are ranked with each window of the stream."""
    intake: Intake
    fixed: FixedWatcher
    witnesses: list[WitnessWatcher]
    guard: EventGuard | SeriesGuard | None
    timeline: Timeline = field(default_factory=Timeline)
    batches: int = 0
    alarm_batch: int | None = None
    since: int | None = None
    scout: Scout | None = None
    """None in a monitor from before format 2, whose other views hold the whole level."""

    @classmethod
    def fit(
        cls,
        reference: Any,
        alpha: float,
        seed: int,
        series: bool | None,
        missing: str | None,
        types: Mapping[str, str] | None,
    ) -> Self:
        """A third of the reference fits the encoding and the lens. Only the rest is ranked with
        the stream, as rows that anything was fitted to are no longer exchangeable with it.
        """
        samples, rng = {"reference": reference}, generator(seed, Stream.MONITOR)
        if (form := detect(samples, None)) not in ("vectors", "table"):
            raise InputError(f"Monitor takes arrays and tables. Embed the {form} as vectors first.")
        pooled = pool(samples, missing=missing, least_rows=3 * _LEAST_FITTED_ROWS, types=types)
        size = 8.0 * pooled.width * (pooled.size + 16 * _MOST_FITTED_ROWS)
        require_memory(size, "This reference", "Pass fewer rows or columns.")
        design, subjects = across_sides(Design(), [Blind(pooled, rng)], series), None
        if design.subjects is not None:
            whole = TableBatches.fit(samples, True, missing, types=types)
            subjects = whole.subjects("reference", reference)
        intake, fitted, ranked = Intake.split(design, pooled.size, subjects, _MOST_FITTED_ROWS, rng)
        if len(fitted) < _LEAST_FITTED_ROWS or not len(ranked):
            raise InputError(
                f"The reference has too few independent rows. {' '.join(design.notes)}"
            )
        given = fitted if pooled.kept is None else pooled.kept[0][fitted]
        encode: TableBatches | ArrayBatches = ArrayBatches(pooled.row_shape, missing)
        notes = design.notes
        if form == "table" or missing == "keep" or types:
            encode = TableBatches.fit(samples, True, missing, given, types)
            notes = encode.notes + notes
        rows = encode("reference", reference)
        guard: EventGuard | SeriesGuard
        if (found := design.series) is None:
            guard = EventGuard.fit(rows, fitted)
        else:
            note = (
                f"{intake.run:,} of every {intake.stride:,} rows are ranked, so that they are "
                "nearly independent. Send the stream in time order."
            )
            notes += (Note(note, "design", Weight.NOTABLE),)
            in_time = rows if found.order is None else rows[found.order]
            guard = SeriesGuard.fit(in_time, found.strands, alpha)
        lens = Lens.fit(rows[fitted], rng)
        fixed = FixedWatcher.start(lens, given[: len(lens.map.landmarks.points)])
        step = int(np.clip(_MOST_KEPT_VALUES // len(lens.features), 256, _MOST_KEPT_ROWS))
        for start in reversed(range(0, len(ranked), step)):  # a full block comes last, and is kept
            views, kept = lens(rows[ranked[start : start + step]])
            fixed.gamblers.watch(views)
        witnesses = [WitnessWatcher.start(lens, window) for window in WINDOWS]
        state = cls(
            alpha, seed, rng, len(rows), notes, encode, lens, kept, intake, fixed, witnesses, guard
        )
        unranked, encoding = rows[fitted[len(fixed.landmark_rows) :]], state.encoding
        state.scout = Scout.start(
            encoding,
            encoding.scored(unranked, lens.fitted),
            encoding.scored(rows[ranked[:step]], kept),
        )
        return state

    @property
    def encoding(self) -> Encoding:
        is_table = isinstance(self.encode, TableBatches)
        return Encoding(self.lens.map, self.features if is_table else None)

    @property
    def features(self) -> Sequence[Feature]:
        if isinstance(self.encode, TableBatches):
            return self.encode.encoder.features
        return [Feature(str(column)) for column in range(self.lens.width)]

    def add(self, batch: Any) -> None:
        """A batch is refused, if at all, before anything changes."""
        rows, subjects = self.encode("The batch", batch), self.encode.subjects("The batch", batch)
        if self.guard is not None and len(rows):
            self.guard.play(rows, self.intake.rows)
        order, gamblers = self.intake.admit(rows, subjects, self.rng), self.fixed.gamblers
        first, stretches = gamblers.rows, order * STRETCHES // max(len(rows), 1)
        sums, encoding = np.zeros((STRETCHES, len(gamblers.peak))), self.encoding
        ends = range(-first % WINDOWS[0], len(order), WINDOWS[0])  # of the shortest windows
        for piece in filter(len, np.split(np.arange(len(order)), ends)):
            views, features = self.lens(ranked := rows[order[piece]])
            chance = self.rng.random(len(piece))
            gamblers.play(views, chance)
            for watcher in self.witnesses:
                watcher.play(self.lens, self.kept, features, chance)
            if self.scout is not None:
                self.scout.add(encoding.scored(ranked, features))
                if self.scout.is_due(is_last=piece[-1] == len(order) - 1):
                    self.scout.play(encoding, self.rng)
            sums += sum_rows(views, stretches[piece], STRETCHES)
        if len(order) >= LARGE_BATCH:
            counts = np.bincount(stretches, minlength=STRETCHES)
            self.timeline.add(first, sums, counts, len(self.lens.fitted))
        self.batches += 1

    def stream_row(self, ranked: float) -> int | None:
        """From a place among the ranked rows to a row of the stream, if that can be told."""
        if (place := self.timeline.place(ranked)) is None:
            return None
        return round(place * self.intake.rows / max(self.fixed.gamblers.rows, 1))
