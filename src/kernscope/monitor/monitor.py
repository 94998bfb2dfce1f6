"""The monitor: a reference, and a stream that is tested against it batch by batch."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from kernscope._runtime.threads import single_threaded_blas
from kernscope.api.options import Seed, seed_of
from kernscope.api.stated_design import StatedDesign
from kernscope.errors import require_positive, require_share
from kernscope.explain.table import Table
from kernscope.inputs.detect import opened
from kernscope.monitor import storage
from kernscope.monitor.fitting import first_state
from kernscope.monitor.history import HistoryRow
from kernscope.monitor.job import Job
from kernscope.monitor.showing import Course
from kernscope.monitor.status import Status
from kernscope.monitor.texts import TextBatches
from kernscope.monitor.tolerance import Tolerance
from kernscope.monitor.verdict import recorded_status, settled_status

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Monitor:
    """Tests whether arriving rows share the distribution of `reference`: an array, a table or a
    list of texts.

    If the reference and the stream share a distribution, the chance that there is ever an alarm
    is at most `alpha`. Memory and the time for a row do not grow.

    tolerance: alarm only at a difference that is shown to be larger than this, as for `two_sample`.
    series, types: as for `two_sample`, and judged from the reference.
    missing: "keep", "raise" or "drop". Tables keep blanks and arrays raise, unless told.
    """

    def __init__(
        self,
        reference: Any,
        *,
        alpha: float = 0.05,
        tolerance: float | None = None,
        series: bool | None = None,
        missing: str | None = None,
        types: Mapping[str, str] | None = None,
        rng: Seed = None,
    ) -> None:
        require_share("alpha", alpha)
        if tolerance is not None:
            require_positive("tolerance", tolerance)
        series, seed = StatedDesign(series=series).series, seed_of(rng)
        with single_threaded_blas():
            state = first_state(opened(reference), float(alpha), seed, series, missing, types)
        if tolerance is not None and state.ruler is not None:
            state.tolerance = Tolerance.start(float(tolerance), state.ruler)
        self._state, self.status = state, settled_status(state)
        """The latest status."""

    def update(self, batch: Any, *, name: str = "", time: object = "") -> Status:
        """Take the next rows, or one row. A batch that is refused changes nothing.

        name, time: what the history says of this batch.
        """
        state = self._state
        is_path = isinstance(batch, str) and len(state.columns) > 1
        if np.isscalar(batch) and (not is_path or isinstance(state.encode, TextBatches)):
            batch = [batch]
        self.status = recorded_status(state, state.add(opened(batch), str(name), str(time)))
        return self.status

    def reset(self) -> Status:
        """Clear the alarm and all the evidence, and go on against the same reference.

        The history stays. The stretch that begins here has its own chance `alpha` of a false alarm.
        """
        self._state.reset()
        self.status = settled_status(self._state)
        return self.status

    @property
    def history(self) -> Table[HistoryRow]:
        """A row for each batch. In a long stream, the oldest rows stand for several."""
        return self._state.history.table(self._state.columns, self._state.alpha)

    @property
    def job(self) -> Job:
        """What the command line remembers between runs."""
        return self._state.job

    def plot(
        self, panel: str | None = None, *, ax: Axes | None = None, column: str | int | None = None
    ) -> Figure:
        """A matplotlib figure of the evidence and the changed columns, batch by batch.

        panel: "evidence", "columns" or "column", to draw that alone.
        ax: your own axes for it.
        column: which column the panel "column" shows.
        """
        return Course(self._state, self.status).plot(panel, ax, column)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page. It replaces no file but an earlier report."""
        Course(self._state, self.status).report(path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the monitor to a file. A failure leaves any earlier one as it was."""
        storage.write(self._state, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The monitor in a file that `save` wrote, or in a pickle from version 0.1.0. No code in
        the file is run.
        """
        monitor = cls.__new__(cls)
        monitor._state = storage.read(path)
        monitor.status = settled_status(monitor._state)
        return monitor

    def __repr__(self) -> str:
        return f"Monitor of {self._state.size:,} reference rows. {self.status!r}"
