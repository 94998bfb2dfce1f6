"""How the rows depend on one another, which decides what a resample may move."""

from dataclasses import dataclass

import numpy as np

from kernscope.notes import Note
from kernscope.resampling.serial.series import Series


@dataclass(frozen=True, eq=False)
class Design:
    """Each array has a number from 0 for every pooled row."""

    subjects: np.ndarray | None = None
    strata: np.ndarray | None = None
    paired: bool = False
    series: Series | None = None
    originals: np.ndarray | None = None
    """The row that each is a copy of, or itself."""
    notes: tuple[Note, ...] = ()

    @property
    def name(self) -> str:
        if self.series is not None:
            return "series"
        if self.subjects is not None:
            return "subjects"
        if self.paired:
            return "paired rows"
        if self.strata is not None:
            return "rows within strata"
        return "rows" if self.originals is None else "distinct rows"

    @property
    def independent_rows(self) -> bool:
        return self.name == "rows"

    @property
    def is_copy(self) -> np.ndarray | None:
        return None if self.originals is None else self.originals != np.arange(len(self.originals))

    def folds(self, rows: int, count: int) -> np.ndarray | None:
        """Labels that keep dependent rows together when some are held out; None if none are."""
        if self.series is None:
            return self.originals if self.subjects is None else self.subjects
        order = self.series.order
        return (np.arange(rows) if order is None else np.argsort(order)) * count // rows
