"""The monitor: a reference, and a stream that is tested against it batch by batch."""

import os
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from kernscope._runtime.threads import single_threaded_blas
from kernscope.api.options import Seed, seed_of
from kernscope.api.stated_design import StatedDesign
from kernscope.errors import require_share
from kernscope.inputs.detect import opened
from kernscope.monitor import storage
from kernscope.monitor.state import State
from kernscope.monitor.status import Status, settled_status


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
        series = StatedDesign(series=series).series
        with single_threaded_blas():
            state = State.fit(opened(reference), float(alpha), seed_of(rng), series, missing, types)
        self._state, self.status = state, settled_status(state)
        """The latest status."""

    def update(self, batch: Any) -> Status:
        """Take the next rows, or one row. A batch that is refused changes nothing."""
        self._state.add(opened([batch] if np.isscalar(batch) else batch))
        self.status = settled_status(self._state)
        return self.status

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
