"""What every test returns."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from kernscope._version import __version__
from kernscope.explain.table import SHOWN_ROWS, Table, cut, plain, printable, render
from kernscope.inference.verdict import Verdict, strongest_first
from kernscope.kernels.base import Kernel
from kernscope.results.report import write_report
from kernscope.results.view_row import ViewRow
from kernscope.statistics.views import View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from kernscope.results.plots.style import Panel

_LEAST_LISTED_LEVEL = 0.01
"""Explanations come from resamples, which cannot reach an analytic null's tiny alpha."""


class Statement(NamedTuple):
    text: str
    details: Sequence[str] = ()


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
    kernel: Kernel | tuple[Kernel, Kernel] | None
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

    def to_dict(self) -> dict[str, object]:
        """The result in plain JSON types, with its explanation if the test rejects."""
        names = (
            *("test", "reject", "pvalue", "alpha", "statistic", "threshold", "smallest_pvalue"),
            *("n_resamples", "method", "null", "design", "kernel", "seed", "names", "sizes"),
            *("notes", "unshared_columns"),
        )
        record = {name: plain(getattr(self, name)) for name in names}
        return record | {"views": self.views.to_dicts()} | self._explanation()

    def plot(self) -> Figure:
        """A matplotlib figure of the evidence and its explanation."""
        from kernscope.results.plots.canvas import figure

        # Long names must not push the verdict out of sight.
        names = [cut(name, 30) for name in self.names]
        return figure(f"{self._conclusion(names)} ({self._pvalue_text()}).", self._panels())

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        sizes = zip(self.names, self.sizes, strict=False)
        rows = listed([f"{size:,} in {name}" for name, size in sizes], SHOWN_ROWS)
        versions = f"kernscope {__version__}, NumPy {np.__version__}"
        write_report(path, self.test, self._panels, result=self, rows=rows, versions=versions)

    def headline(self) -> str:
        """The verdict and its p-value in one sentence."""
        return f"{self._conclusion(self.names)} ({self._pvalue_text()})."

    def summary(self) -> list[str]:
        """The printed lines, verdict first. They hold users' text as it is."""
        lines = [self.headline()]
        for statement in self._statements():
            lines += [statement.text, *(f"  {detail}" for detail in statement.details)]
        return [*lines, self._method_line(), *(f"Note: {note}" for note in self.notes)]

    def __repr__(self) -> str:
        return "\n".join(map(printable, self.summary()))

    def _repr_html_(self) -> str:
        return render("result.html", lines=self.summary(), grid=self.views.grid())

    @property
    def _listed_level(self) -> float:
        return self.alpha if self.n_resamples else max(self.alpha, _LEAST_LISTED_LEVEL)

    def _conclusion(self, names: Sequence[str]) -> str:
        verdict = self.verdicts[self.reject].format(names=listed(names))
        if self.smallest_pvalue > self.alpha:
            verdict = f"Too little information to test {listed(names)}"
        if lacking := [*map(repr, self.unshared_columns)]:
            noun, verb = ("columns", "are") if len(lacking) > 1 else ("column", "is")
            verdict += f", {'and' if self.reject else 'but'} {noun} {listed(lacking)} {verb} "
            verdict += "missing from a sample"
        return verdict

    def _pvalue_text(self) -> str:
        at_floor = self.n_resamples > 0 and self.pvalue <= self.smallest_pvalue < 1
        floor = ", the smallest that the resamples allow" if at_floor else ""
        return f"p = {self.pvalue:.2g}{floor}; alpha = {self.alpha:g}"

    def _statements(self) -> list[Statement]:
        findings = self._findings() if self.reject else []
        if len(self.views) == 1:
            estimate = f"{self.estimate_name} = {self.statistic:.4g} with {self.kernel!r}."
            return [*findings, Statement(estimate)]
        best = ", ".join(filter(None, [self.views[0].name, self.views[0].scale]))
        return [Statement(f"Seen best by: {best}."), *findings] if self.reject else []

    def _method_line(self) -> str:
        rows = listed([f"{size:,}" for size in self.sizes])
        null = f"{self.n_resamples:,} resamples of {self.design}"
        null = null if self.n_resamples else f"{self.null} null"
        views = f"{len(self.views)} views, " if len(self.views) > 1 else ""
        return f"{rows} rows; {self.method} method, {views}{null}; seed {self.seed}."

    # Each kind of result adds its own to the following.

    def _findings(self) -> list[Statement]:
        """What to say of a rejection."""
        return []

    def _explanation(self) -> dict[str, object]:
        return {}

    def _panels(self) -> list[Panel]:
        from kernscope.results.plots.significance import Observed, significance_panels

        name = self.estimate_name if len(self.views) == 1 else "combined evidence"
        observed = Observed(name.replace("^2", "²"), self.statistic, self.threshold, self.alpha)
        return significance_panels(observed, self.null, self.null_distribution, self.views)


def listed(words: Sequence[str], most: int = 6) -> str:
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
