"""The monitor: a reference split in two, and a stream fed to the watchers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from kernscope._runtime.memory import require_memory
from kernscope._runtime.threads import single_threaded_blas
from kernscope.api.options import Seed, seed_of
from kernscope.api.stated_design import StatedDesign
from kernscope.engine.row_sums import sum_rows
from kernscope.errors import InputError, require_share
from kernscope.inputs.batches import TableBatches, array_batch
from kernscope.inputs.blind import Blind
from kernscope.inputs.detect import detect, opened
from kernscope.inputs.pooled import Feature
from kernscope.inputs.ranges import finite_rows
from kernscope.inputs.samples import pool
from kernscope.inputs.vectors import require_finite
from kernscope.monitor.intake import Intake
from kernscope.monitor.repeats import RepeatWatcher
from kernscope.monitor.status import Status, column_drifts, pvalue_of
from kernscope.monitor.timeline import LARGE_BATCH, STRETCHES, Timeline
from kernscope.monitor.views import Views
from kernscope.monitor.watchers import WINDOWS, Finding, FixedWatcher, WitnessWatcher

_LEAST_ROWS = 18
_MOST_FITTED_ROWS = 1024
_MOST_KEPT_ROWS = 4096
_MOST_KEPT_VALUES = 2**22
_LEAST_FITTED_ROWS = 6
_REPEATS_SHARE = 0.05
_OUTGROWN = (
    "The stream has outgrown the reference. A change is still found against the stream's own "
    "past, but a small difference that was there from the first row may never be."
)


class Monitor:
    """Tests whether arriving rows share the distribution of `reference`, an array or a table.

    If the reference and the stream share a distribution, the chance that there is ever an alarm
    is at most `alpha`. Memory and the time for a row do not grow.

    series, types: as for `two_sample`, and judged from the reference.
    missing: "keep", "raise" or "drop". Tables keep blanks and arrays raise, unless told.
    """

    def __init__(
        self,
        reference: Any,
        *,
        alpha: float = 0.05,
        series: bool | None = None,
        missing: str | None = None,
        types: Mapping[str, str] | None = None,
        rng: Seed = None,
    ) -> None:
        require_share("alpha", alpha)
        self._alpha, self._seed = float(alpha), seed_of(rng)
        # A stream apart from default_rng(seed), with which the data may have been drawn.
        self._rng = np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=(7907,)))
        self._batches, self._size = 0, 0
        self._alarm_batch: int | None = None
        self._since: int | None = None
        self._timeline = Timeline()
        with single_threaded_blas():
            self._fit(opened(reference), series, missing, types)
        self.status = self._status()
        """The latest status."""

    def update(self, batch: Any) -> Status:
        """Take the next rows, or one row. A batch that is refused changes nothing."""
        batch = opened([batch] if np.isscalar(batch) else batch)
        rows = self._encode("The batch", batch)
        subjects, before = self._subjects("The batch", batch), self._intake.rows
        if self._repeats is not None and len(rows):
            self._repeats.play(rows, before)
        order, first = self._intake.admit(rows, subjects, self._rng), self._fixed.gamblers.rows
        stretches, done = order * STRETCHES // max(len(rows), 1), 0
        sums = np.zeros((STRETCHES, len(self._fixed.gamblers.peak)))
        while done < len(order):
            piece = slice(done, done + WINDOWS[0] - (first + done) % WINDOWS[0])
            fixed, features = self._views(rows[order[piece]])
            chance = self._rng.random(len(fixed))
            self._fixed.gamblers.play(fixed, chance)
            for watcher in self._witnesses:
                watcher.play(features, chance)
            if len(order) >= LARGE_BATCH:
                sums += sum_rows(fixed, stretches[piece], STRETCHES)
            done = piece.stop
        if len(order) >= LARGE_BATCH:
            counts = np.bincount(stretches, minlength=STRETCHES)
            self._timeline.add(first, sums, counts, len(self._views.fitted))
        self._batches += 1
        self.status = self._status()
        return self.status

    def __repr__(self) -> str:
        return f"Monitor of {self._size:,} reference rows. {self.status!r}"

    def _fit(
        self,
        reference: Any,
        series: bool | None,
        missing: str | None,
        types: Mapping[str, str] | None,
    ) -> None:
        """A third of the reference fits the encoding and the views. Only the rest is ranked with
        the stream, as rows that anything was fitted to are no longer exchangeable with it.
        """
        samples = {"reference": reference}
        form = detect(samples, None)
        if form not in ("vectors", "table"):
            raise InputError(f"Monitor takes arrays and tables. Embed the {form} as vectors first.")
        pooled = pool(samples, missing=missing, least_rows=_LEAST_ROWS, types=types)
        size = 8.0 * pooled.width * (pooled.size + 16 * _MOST_FITTED_ROWS)
        require_memory(size, "This reference", "Pass fewer rows or columns.")
        design = StatedDesign(series=series).across_sides([Blind(pooled, self._rng)])
        self._encode: Callable[[str, Any], np.ndarray] = partial(
            _array_rows, pooled.row_shape, missing
        )
        fit_table = partial(TableBatches.fit, samples, True, missing, types=types)
        is_table = form == "table" or missing == "keep" or bool(types)
        if is_table and design.subjects is not None:
            self._encode = fit_table()
        subjects = self._subjects("reference", reference)
        self._intake, fitted, ranked = Intake.split(
            design, pooled.size, subjects, _MOST_FITTED_ROWS, self._rng
        )
        if len(fitted) < _LEAST_FITTED_ROWS or not len(ranked):
            raise InputError(
                f"The reference has too few independent rows. {' '.join(design.notes)}"
            )
        given = fitted if pooled.kept is None else pooled.kept[0][fitted]
        self._features: Sequence[Feature] = [Feature(str(j)) for j in range(pooled.width)]
        self._notes = design.notes
        if is_table:
            self._encode = tables = fit_table(given)
            self._features, self._notes = tables.encoder.features, tables.notes + design.notes
        if self._intake.stride > 1:
            self._notes += (
                f"{self._intake.run:,} of every {self._intake.stride:,} rows are tested, so that "
                "they are nearly independent. Send the stream in time order.",
            )
        rows = self._encode("reference", reference)
        self._size, self._views = len(rows), Views(rows[fitted], self._rng)
        # A series that stays where it is repeats its rows in earnest.
        self._repeats = RepeatWatcher.fit(rows, fitted) if design.series is None else None
        columns = [feature.column for feature in self._features]
        self._fixed = FixedWatcher(self._views, columns, given[: self._views.landmarks].tolist())
        step = int(np.clip(_MOST_KEPT_VALUES // len(self._views.blocks), 256, _MOST_KEPT_ROWS))
        for start in reversed(range(0, len(ranked), step)):  # a full block comes last, and is kept
            fixed, kept = self._views(rows[ranked[start : start + step]])
            self._fixed.gamblers.watch(fixed)
        self._witnesses = [WitnessWatcher(self._views, kept, window) for window in WINDOWS]

    def _subjects(self, name: str, batch: Any) -> np.ndarray | None:
        encode = self._encode
        return encode.subjects(name, batch) if isinstance(encode, TableBatches) else None

    def _stream_row(self, ranked: float) -> int | None:
        if (place := self._timeline.place(ranked)) is None:
            return None
        return round(place * self._intake.rows / max(self._fixed.gamblers.rows, 1))

    def _status(self) -> Status:
        fixed, gamblers = self._fixed.finding(), self._fixed.gamblers
        best = max(fixed, *(watcher.finding for watcher in self._witnesses))
        since = self._stream_row(best.since)
        if (repeats := self._repeats) is not None:
            best = best._replace(evidence=best.evidence + np.log1p(-_REPEATS_SHARE))
            if (evidence := repeats.peak + np.log(_REPEATS_SHARE)) > best.evidence:
                scale = f"{repeats.seen:.1%} of a batch, against {repeats.share:.1%}"
                best, since = Finding(evidence, "repeated rows", scale, 0), repeats.since
        pvalue = pvalue_of(best.evidence)
        alarm = pvalue <= self._alpha
        if alarm and self._alarm_batch is None:
            self._alarm_batch, self._since = self._batches, since
        if alarm and pvalue_of(fixed.evidence) <= self._alpha:  # a witness knows only its window
            self._since = self._stream_row(fixed.since)
        columns = column_drifts(
            self._features, gamblers, self._alpha if alarm else 0, self._stream_row
        )
        outgrown = not alarm and self._intake.rows > 2 * self._size
        return Status(
            pvalue=pvalue,
            alpha=self._alpha,
            rows=self._intake.rows,
            batches=self._batches,
            alarm_batch=self._alarm_batch,
            view=best.view if alarm else None,
            scale=best.scale if alarm else None,
            since=self._since,
            columns=columns,
            seed=self._seed,
            notes=(*self._notes, _OUTGROWN) if outgrown else self._notes,
        )


def _array_rows(
    row_shape: tuple[int, ...], missing: str | None, name: str, batch: Any
) -> np.ndarray:
    rows = array_batch(name, batch, row_shape)
    if missing == "drop":
        return rows[finite_rows(rows)]
    require_finite(name, rows)
    return rows
