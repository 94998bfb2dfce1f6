"""The monitor: a reference split in two, and a stream fed to the watchers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from kernscope._runtime.memory import require_memory
from kernscope._runtime.threads import single_threaded_blas
from kernscope.api.options import Seed, seed_of
from kernscope.errors import InputError, require_share
from kernscope.inputs.batches import TableBatches, array_batch
from kernscope.inputs.blind import Blind
from kernscope.inputs.detect import detect, opened
from kernscope.inputs.pooled import Feature, Pooled
from kernscope.inputs.samples import pool
from kernscope.inputs.scan import finite_rows
from kernscope.inputs.vectors import require_finite
from kernscope.monitor.status import Status, column_drifts, pvalue_of
from kernscope.monitor.views import Views
from kernscope.monitor.watchers import WINDOWS, FixedWatcher, WitnessWatcher
from kernscope.nulls.serial import SerialDependence
from kernscope.results.table import Table

_LEAST_ROWS = 18
_MOST_FITTED_ROWS = 1024
_MOST_KEPT_ROWS = 4096
_MOST_KEPT_VALUES = 2**22
_SERIAL_MARGIN = 2.0
_SERIAL = (
    "Neighbouring reference rows are far more alike than chance. If they are merely sorted, that "
    "is harmless. If they are a series, expect false alarms: thin the rows until they are not."
)
_OUTGROWN = (
    "The stream has outgrown the reference. A change is still found against the stream's own "
    "past, but a small difference that was there from the first row may never be."
)


class Monitor:
    """Tests whether arriving rows share the distribution of `reference`, an array or a table.

    If the reference and the stream are independent draws from one distribution, the chance that
    there is ever an alarm is at most `alpha`. Memory and the time for a row do not grow.

    missing: "keep", "raise" or "drop". Tables keep blanks and arrays raise, unless told.
    """

    def __init__(
        self, reference: Any, *, alpha: float = 0.05, missing: str | None = None, rng: Seed = None
    ) -> None:
        require_share("alpha", alpha)
        self._alpha, self._seed = float(alpha), seed_of(rng)
        # A stream apart from default_rng(seed), with which the data may have been drawn.
        self._rng = np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=(7907,)))
        self._batches, self._size = 0, 0
        self._alarm_batch: int | None = None
        self._since: int | None = None
        with single_threaded_blas():
            self._fit(opened(reference), missing)
        self.status = self._status()
        """The latest status."""

    def update(self, batch: Any) -> Status:
        """Take the next rows, or one row. A batch that is refused changes nothing."""
        rows = self._encode("The batch", [batch] if np.isscalar(batch) else batch)
        # A batch may be sorted, and only a random order makes its rows exchangeable one by one.
        order, done = self._rng.permutation(len(rows)), 0
        while done < len(rows):
            room = WINDOWS[0] - self._fixed.gamblers.rows % WINDOWS[0]
            fixed, features = self._views(rows[order[done : done + room]])
            chance = self._rng.random(len(fixed))
            self._fixed.gamblers.play(fixed, chance)
            for watcher in self._witnesses:
                watcher.play(features, chance)
            done += room
        self._batches += 1
        self.status = self._status()
        return self.status

    def __repr__(self) -> str:
        return f"Monitor of {self._size:,} reference rows. {self.status!r}"

    def _fit(self, reference: Any, missing: str | None) -> None:
        """A third of the reference fits the encoding and the views. Only the rest is ranked with
        the stream, as rows that anything was fitted to are no longer exchangeable with it.
        """
        samples = {"reference": reference}
        form = detect(samples, None)
        if form not in ("vectors", "table"):
            raise InputError(f"Monitor takes arrays and tables. Embed the {form} as vectors first.")
        pooled = pool(samples, missing=missing, least_rows=_LEAST_ROWS)
        size = 8.0 * pooled.width * (pooled.size + 16 * _MOST_FITTED_ROWS)
        require_memory(size, "This reference", "Pass fewer rows or columns.")
        fitted, ranked = np.split(
            self._rng.permutation(pooled.size), [min(pooled.size // 3, _MOST_FITTED_ROWS)]
        )
        given = fitted if pooled.kept is None else pooled.kept[0][fitted]
        self._encode: Callable[[str, Any], np.ndarray]
        self._features: Sequence[Feature]
        if form == "table" or missing == "keep":
            tables = TableBatches.fit(samples, True, missing, given)
            self._encode, self._features = tables, tables.encoder.features
            self._notes = tables.notes
        else:
            self._encode = partial(_array_rows, pooled.row_shape, missing)
            self._features, self._notes = [Feature(str(j)) for j in range(pooled.width)], ()
        self._notes += (_SERIAL,) * _looks_serial(pooled, self._rng)
        rows = self._encode("reference", reference)
        self._size, self._views = len(rows), Views(rows[fitted], self._rng)
        columns = [feature.column for feature in self._features]
        self._fixed = FixedWatcher(self._views, columns, given[: self._views.landmarks].tolist())
        step = int(np.clip(_MOST_KEPT_VALUES // len(self._views.blocks), 256, _MOST_KEPT_ROWS))
        for start in reversed(range(0, len(ranked), step)):  # a full block comes last, and is kept
            fixed, kept = self._views(rows[ranked[start : start + step]])
            self._fixed.gamblers.watch(fixed)
        self._witnesses = [WitnessWatcher(self._views, kept, window) for window in WINDOWS]

    def _status(self) -> Status:
        fixed, gamblers = self._fixed.finding(), self._fixed.gamblers
        best = max(fixed, *(watcher.finding for watcher in self._witnesses))
        pvalue = pvalue_of(best.evidence)
        alarm = pvalue <= self._alpha
        if alarm and self._alarm_batch is None:
            self._alarm_batch, self._since = self._batches, best.since
        if pvalue_of(fixed.evidence) <= self._alpha:  # a witness knows only its own window
            self._since = fixed.since
        return Status(
            pvalue=pvalue,
            alpha=self._alpha,
            rows=gamblers.rows,
            batches=self._batches,
            alarm_batch=self._alarm_batch,
            view=best.view if alarm else None,
            scale=best.scale if alarm else None,
            since=self._since,
            columns=column_drifts(self._features, gamblers, self._alpha) if alarm else Table([]),
            seed=self._seed,
            notes=self._notes + (_OUTGROWN,) * (not alarm and gamblers.rows > 2 * self._size),
        )


def _array_rows(
    row_shape: tuple[int, ...], missing: str | None, name: str, batch: Any
) -> np.ndarray:
    rows = array_batch(name, batch, row_shape)
    if missing == "drop":
        return rows[finite_rows(rows)]
    require_finite(name, rows)
    return rows


def _looks_serial(pooled: Pooled, rng: np.random.Generator) -> bool:
    return SerialDependence(Blind(pooled, rng)).evident(_SERIAL_MARGIN)
