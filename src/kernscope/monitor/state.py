"""All that a monitor knows, as records of plain values, and how rows change it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from kernscope.engine.row_sums import sum_rows
from kernscope.inputs.batches import TableBatches
from kernscope.inputs.pooled import Feature
from kernscope.monitor.arrival import ArrayBatches, Arrival, table_arrival
from kernscope.monitor.betting import Gamblers
from kernscope.monitor.guards import EventGuard, SeriesGuard
from kernscope.monitor.history import History
from kernscope.monitor.intake import Intake
from kernscope.monitor.job import Job
from kernscope.monitor.lens import Lens
from kernscope.monitor.novelty import Novelty
from kernscope.monitor.patterns import Encoding
from kernscope.monitor.ruler import Ruler, moments
from kernscope.monitor.scout import Scout
from kernscope.monitor.status import Description
from kernscope.monitor.texts import OTHER_WORDS, TextBatches
from kernscope.monitor.timeline import LARGE_BATCH, STRETCHES, Timeline
from kernscope.monitor.tolerance import Tolerance
from kernscope.monitor.vocabulary import Vocabulary
from kernscope.monitor.watchers import WINDOWS, FixedWatcher, WitnessWatcher
from kernscope.notes import Note

Batches = TableBatches | ArrayBatches | TextBatches


def arrived(encode: Batches, name: str, batch: Any) -> Arrival:
    if isinstance(encode, TableBatches):
        return table_arrival(encode, name, batch)
    return encode(name, batch)


@dataclass
class State:
    """The gamblers and the scout count the ranked rows since the last reset."""

    alpha: float
    seed: int
    rng: np.random.Generator
    size: int
    """The reference's rows."""
    notes: tuple[Note, ...]
    encode: Batches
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
    ruler: Ruler | None = None
    """None in those too, as they kept no reference rows."""
    novelty: Novelty | None = None
    """None in a monitor from before format 3."""
    vocabulary: Vocabulary | None = None
    """For texts."""
    tolerance: Tolerance | None = None
    history: History = field(default_factory=lambda: History.start(np.empty((2, 1)), 0))
    reference_counts: np.ndarray = field(default_factory=lambda: np.empty(0))
    """The fixed gamblers' counts before the stream began."""
    descriptions: dict[str, Description] = field(default_factory=dict)
    resets: list[int] = field(default_factory=list)
    """The batches that had arrived at each."""
    rows_earlier: int = 0
    """The rows that had arrived at the last."""
    job: Job = field(default_factory=Job)

    @cached_property
    def encoding(self) -> Encoding:
        is_array = isinstance(self.encode, ArrayBatches)
        return Encoding(self.lens.map, None if is_array else self.features)

    @cached_property
    def features(self) -> Sequence[Feature]:
        if isinstance(self.encode, ArrayBatches):
            return [Feature(str(column)) for column in range(self.lens.width)]
        if isinstance(self.encode, TableBatches):
            return self.encode.encoder.features
        return self.encode.features

    @cached_property
    def columns(self) -> list[str]:
        return list(self._numbers)

    @cached_property
    def column_numbers(self) -> np.ndarray:
        """For each encoded column, which of the user's it belongs to."""
        return np.array([self._numbers[feature.column] for feature in self.features])

    @cached_property
    def _numbers(self) -> dict[str, int]:
        names = dict.fromkeys(feature.column for feature in self.features)
        return {name: number for number, name in enumerate(names)}

    def column_of(self, name: str) -> int:
        """The number of a column, or of the one that holds a word."""
        return self._numbers[name if name in self._numbers else OTHER_WORDS]

    def add(self, batch: Any, name: str = "", time: str = "") -> np.ndarray:
        """Returns the rows that were ranked. A batch is refused, if at all, before anything
        changes.
        """
        arrival = arrived(self.encode, name or "The batch", batch)
        rows, before = arrival.rows, self.fixed.gamblers.rows
        if self.guard is not None and len(rows):
            self.guard.play(rows, self.intake.rows)
        order = self.intake.admit(rows, arrival.subjects, self.rng)
        self._play(ranked := rows[order], order * STRETCHES // max(len(rows), 1))
        if self.novelty is not None:
            self.novelty.add(arrival, self.intake.rows)
        if self.vocabulary is not None and arrival.buckets is not None:
            self.vocabulary.add(arrival.buckets[order], self._word_in)
        self.batches += 1
        total = self.history.ranked + self.fixed.gamblers.rows - before
        self.history.add(
            batch=self.batches, rows=self.intake.rows, ranked=total, name=name, time=time
        )
        # Of rows that depend on one another few are ranked, but all can be drawn.
        self._measure(
            len(rows), ranked, ranked if self.intake.takes_all else self.intake.some(rows, self.rng)
        )
        return ranked

    def _word_in(self, bucket: int) -> str:
        assert isinstance(self.encode, TextBatches)
        assert self.novelty is not None
        return self.encode.word_in(bucket, self.novelty.commonest(OTHER_WORDS))

    def _play(self, rows: np.ndarray, stretches: np.ndarray) -> None:
        gamblers, first = self.fixed.gamblers, self.fixed.gamblers.rows
        sums = np.zeros((STRETCHES, len(gamblers.peak)))
        ends = range(-first % WINDOWS[0], len(rows), WINDOWS[0])  # of the shortest windows
        for piece in filter(len, np.split(np.arange(len(rows)), ends)):
            views, features = self.lens(rows[piece])
            chance = self.rng.random(len(piece))
            gamblers.play(views, chance)
            for watcher in self.witnesses:
                watcher.play(self.lens, self.kept, features, chance)
            if self.scout is not None:
                self.scout.add(self.encoding.scored(rows[piece], features))
                if self.scout.is_due(is_last=piece[-1] == len(rows) - 1):
                    played = self.scout.play(self.encoding, self.rng)
                    if self.tolerance is not None:
                        self.tolerance.trials.play(self.lens, *played, self.tolerance.size)
            sums += sum_rows(views, stretches[piece], STRETCHES)
        if len(rows) >= LARGE_BATCH:
            counts = np.bincount(stretches, minlength=STRETCHES)
            self.timeline.add(first, sums, counts, len(self.lens.fitted))

    def _measure(self, size: int, ranked: np.ndarray, drawn: np.ndarray) -> None:
        shown = self.encoding.pooled(drawn)
        self.history.note(moments=moments(shown))
        if (ruler := self.ruler) is None:
            return
        counts = ruler.count(shown)
        self.history.note(distances=ruler.by_column(counts))
        if (tolerance := self.tolerance) is None:
            return
        # Copies are counted, or a stream that is stuck on one row would be within any tolerance.
        if (popular := self.intake.popular) is None and drawn is not ranked:
            counts = ruler.count(self.encoding.pooled(ranked))
        worth = 1.0 if popular is None or popular.do_return else 1 / popular.alike
        tolerance.gauges.add(ruler, counts, size, tolerance.size, worth)

    def reset(self) -> None:
        """Forget the stream's rows, and all the evidence that they gave."""
        self.fixed.gamblers = Gamblers.start(len(self.reference_counts))
        self.fixed.gamblers.counts += self.reference_counts
        self.witnesses = [WitnessWatcher.start(self.lens, window) for window in WINDOWS]
        self.intake = replace(self.intake, recent=0 * self.intake.recent)
        self.guard = self.guard and self.guard.afresh()
        self.scout = self.scout and self.scout.afresh()
        self.novelty = self.novelty and Novelty(self.novelty.reference)
        if (words := self.vocabulary) is not None:
            self.vocabulary = Vocabulary.start(words.reference, words.size)
        if self.tolerance is not None and self.ruler is not None:
            self.tolerance = Tolerance.start(self.tolerance.size, self.ruler)
        self.timeline, self.descriptions = Timeline(), {}
        self.alarm_batch = self.since = None
        if self.batches and self.batches not in self.resets:
            self.resets.append(self.batches)
        self.rows_earlier = self.intake.rows
        self.history.note(reset=1)

    def stream_row(self, ranked: float) -> int | None:
        """From a place among the ranked rows to a row of the stream, if that can be told."""
        place = self.timeline.place(ranked)
        return None if place is None else self.rows_before(place)

    def rows_before(self, ranked: float) -> int:
        row = self.history.converted(self._ranked_earlier + ranked, "ranked", "rows")
        return max(row, self.rows_earlier)

    def ranked_before(self, row: int) -> int:
        return self.history.converted(row, "rows", "ranked") - self._ranked_earlier

    def batch_start(self, ranked: float) -> int:
        """The place among the ranked rows, nearest to this one, at which a batch began."""
        return self.history.batch_start(self._ranked_earlier + ranked) - self._ranked_earlier

    @property
    def _ranked_earlier(self) -> int:
        """Before the last reset."""
        return self.history.ranked - self.fixed.gamblers.rows
