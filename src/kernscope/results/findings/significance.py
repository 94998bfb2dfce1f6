"""How strong the evidence is, and which views saw it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from kernscope.explain.table import Table
from kernscope.results.findings.finding import Exhibit, Finding, Panel
from kernscope.results.view_row import ViewRow

_VIEWS = (
    "A view is one way to look at the data, and its score is in standard deviations of its null. "
    "Those that add most to the verdict come first. Each p-value allows for all the views having "
    "been tested."
)


@dataclass(frozen=True)
class Significance(Finding):
    name: str
    statistic: float
    threshold: float
    alpha: float
    resampled: np.ndarray
    views: Table[ViewRow]

    def panels(self) -> list[Panel]:
        from kernscope.results.plots import significance as plots

        observed = plots.Observed(self.name, self.statistic, self.threshold, self.alpha)
        draw = partial(plots.threshold, observed)
        if len(self.resampled):
            draw = partial(plots.null, observed, self.resampled)
        panels = [Panel("null", "The statistic against what chance gives", draw, False)]
        if len(self.views) > 1:
            draw = partial(plots.views, self.views, self.alpha)
            panels.append(Panel("views", "Evidence by view", draw, False))
        if rungs := plots.rungs_among(self.views):
            draw = partial(plots.ladder, rungs, self.alpha)
            panels.append(Panel("bandwidths", "Evidence by bandwidth", draw, False))
        return panels

    def exhibits(self) -> list[Exhibit]:
        if len(self.views) == 1:
            return []
        return [Exhibit("Views", _VIEWS, self.views.grid(), folded=True)]
