"""What every test returns."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, ClassVar

import numpy as np

from kernscope.explain.table import Row, Table, plain, printable
from kernscope.inference.verdict import Verdict, strongest_first
from kernscope.kernels.base import Kernel
from kernscope.statistics.views import View


@dataclass(frozen=True)
class ViewRow(Row):
    name: str
    scale: str
    kernel: Kernel | tuple[Kernel, Kernel] | None
    statistic: float
    score: float
    """The statistic in standard deviations of its null."""
    pvalue: float
    """Family-wise, over all the views."""
    headings: ClassVar = {"name": "view", "scale": "scale", "score": "score", "pvalue": "p-value"}

    @property
    def bandwidth(self) -> float | None:
        return getattr(self.kernel, "bandwidth", None)


def view_table(views: Sequence[View], verdict: Verdict) -> Table[ViewRow]:
    """A row for each view, with the one that saw the most first."""
    numbers = np.column_stack([verdict.view_statistics, verdict.view_scores, verdict.view_pvalues])
    order = strongest_first(views, verdict)
    return Table(
        ViewRow(views[i].name, views[i].scale, views[i].kernel, *numbers[i].tolist()) for i in order
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    statistic: float
    """With one kernel, its textbook estimate. With several views, their combined evidence."""
    pvalue: float
    threshold: float
    """The test rejects when the statistic exceeds this."""
    alpha: float
    null_distribution: np.ndarray
    """The statistic on each resample; empty under an analytic null."""
    smallest_pvalue: float
    method: str
    null: str
    design: str
    kernel: Any
    """With its bandwidth resolved. Among several, the one that saw the most."""
    seed: int
    notes: tuple[str, ...]
    views: Table[ViewRow]
    names: tuple[str, ...]
    sizes: tuple[int, ...]
    unshared_columns: tuple[str, ...] = ()
    """The columns that some sample lacks, and that could therefore not be tested."""

    test: ClassVar[str]
    estimate_name: ClassVar[str]
    verdicts: ClassVar[tuple[str, str]]
    """What to say when the test does not reject, and when it does."""

    def __post_init__(self) -> None:
        self.null_distribution.setflags(write=False)

    @property
    def reject(self) -> bool:
        return self.pvalue <= self.alpha

    @property
    def n_resamples(self) -> int:
        return len(self.null_distribution)

    def to_dict(self) -> dict[str, Any]:
        """The result in plain JSON types, with its explanation if the test rejects."""
        names = (
            *("test", "reject", "pvalue", "alpha", "statistic", "threshold", "smallest_pvalue"),
            *("n_resamples", "method", "null", "design", "kernel", "seed", "names", "sizes"),
            *("notes", "unshared_columns"),
        )
        record = {name: plain(getattr(self, name)) for name in names}
        return record | {"views": self.views.to_dicts()} | self._explanation()

    def plot(self) -> Any:
        """A matplotlib figure of the evidence and its explanation."""
        from kernscope.results.plots import figure

        return figure(self)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        from kernscope.results.report import write_report

        write_report(self, path)

    def headline(self) -> str:
        """The verdict and its p-value in one sentence."""
        floor = ", the smallest that the resamples allow" if self._at_floor() else ""
        verdict = self.verdicts[self.reject].format(names=listed(self.names))
        if self.smallest_pvalue > self.alpha:
            verdict = f"Too little information to test {listed(self.names)}"
        if lacking := [*map(repr, self.unshared_columns)]:
            noun, verb = ("columns", "are") if len(lacking) > 1 else ("column", "is")
            verdict += f", {'and' if self.reject else 'but'} {noun} {listed(lacking)} {verb} "
            verdict += "missing from a sample"
        return f"{verdict} (p = {self.pvalue:.2g}{floor}; alpha = {self.alpha:g})."

    def summary(self) -> list[str]:
        """The printed lines, verdict first. They hold users' text as it is."""
        lines = [self.headline()]
        if self.reject:
            best = self.views[0]
            if len(self.views) > 1:
                lines.append(f"Seen best by: {', '.join(filter(None, [best.name, best.scale]))}.")
            lines += self._findings()
        if len(self.views) == 1:
            lines.append(f"{self.estimate_name} = {self.statistic:.4g} with {self.kernel!r}.")
        return [*lines, self._method_line(), *(f"Note: {note}" for note in self.notes)]

    def __repr__(self) -> str:
        return "\n".join(map(printable, self.summary()))

    def _repr_html_(self) -> str:
        verdict, *lines = (escape(printable(line)) for line in self.summary())
        body = '<p style="white-space:pre-wrap">' + "\n".join(lines) + "</p>"
        views = f"<details><summary>Views</summary>{self.views.html()}</details>"
        return f"<div><p><strong>{verdict}</strong></p>{body}{views}</div>"

    @property
    def _listed_level(self) -> float:
        """Explanations come from resamples, which cannot reach an analytic null's tiny alpha."""
        return self.alpha if self.n_resamples else max(self.alpha, 0.01)

    def _at_floor(self) -> bool:
        return self.n_resamples > 0 and self.pvalue <= self.smallest_pvalue < 1

    def _method_line(self) -> str:
        rows = listed([f"{size:,}" for size in self.sizes])
        null = f"{self.n_resamples:,} resamples of {self.design}"
        null = null if self.n_resamples else f"{self.null} null"
        views = f"{len(self.views)} views, " if len(self.views) > 1 else ""
        return f"{rows} rows; {self.method} method, {views}{null}; seed {self.seed}."

    def _findings(self) -> list[str]:
        return []

    def _explanation(self) -> dict[str, Any]:
        return {}


def listed(words: Sequence[str], most: int = 6) -> str:
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
