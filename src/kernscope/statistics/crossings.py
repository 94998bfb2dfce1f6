"""The default independence test's views: cross-covariances between the sides' features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernscope.engine.runner import Runner, Task
from kernscope.inputs.blind import Blind
from kernscope.statistics.side import Side, column_count
from kernscope.statistics.views import View

SHARES = {
    "Gaussian": 0.12,
    "linear": 0.25,
    "spread": 0.10,
    "one column": 0.15,
    "kernel components": 0.33,
    "cells": 0.05,
    "rare items": 0.10,  # on top of the rest, for a side that has any
}
_MOST_ENTRIES = 8192
_MOST_DEGREES = 6
_KINDS = {"leading": "wide", "components": "local"}
_CUTS = {
    ("leading", "leading"): ((2, 2), (4, 4)),
    ("components", "components"): ((6, 6), (16, 16), (32, 32)),
    ("components", "leading"): ((32, 2),),
    ("leading", "components"): ((2, 32),),
}


@dataclass(frozen=True)
class CrossViews:
    names: tuple[str, str]
    views: Sequence[View]
    weights: np.ndarray
    """(entries, views that are weighted sums of the squared z-scores)"""
    penalties: np.ndarray | None = None
    """For a last view that takes the largest entry: each one's handicap."""

    def score(self, squares: np.ndarray) -> np.ndarray:
        sums = (squares @ self.weights).T
        if self.penalties is None:
            return sums
        return np.vstack([sums, (squares - self.penalties.ravel()).max(axis=1)])


def fit_sides(sides: Sequence[Blind], cells: bool, runner: Runner) -> list[Side]:
    """The more rows to a pair of columns, the more functions of each are worth trying."""
    pairs = column_count(sides[0]) * column_count(sides[1])
    entries = min(4 * sides[0].pooled.size, _MOST_ENTRIES // 4)
    degrees = int(np.clip(np.sqrt(entries / pairs), 2, _MOST_DEGREES))
    tasks = [Task(Side, data, degrees, cells, runner) for data in sides]
    return runner.keep(tasks, 3e3 * sides[0].pooled.size)


def _blocks(x: int, y: int, ranges: Sequence[tuple[slice, slice]]) -> np.ndarray:
    weights = np.zeros((x, y, len(ranges)), np.float32)
    for index, (rows, columns) in enumerate(ranges):
        weights[rows, columns, index] = 1
    return weights.reshape(x * y, len(ranges))


def _handicaps(side: Side, name: str) -> np.ndarray:
    """Twice minus the log of a prior that favours the smoothest functions."""
    ranks = np.arange(side.size(name)) // (len(side.columns) if name == "columns" else 1) + 1
    return (3 * np.log(ranks)).astype(np.float32)


def column_crossings(x: Side, y: Side) -> list[CrossViews]:
    """Every column against every other; if those are too many, against the other side's summary."""
    every = x.size("columns") * y.size("columns") <= 4 * _MOST_ENTRIES
    named = [("columns", "columns")] if every else [("columns", "leading"), ("leading", "columns")]
    crossings = []
    for names in named:
        a, b = len(x.columns), len(y.columns)
        ranges = {}
        if every:
            ranges["linear"] = (slice(a), slice(b))
            if min(x.degrees, y.degrees) > 1:
                ranges["spread"] = (slice(a, 2 * a), slice(b, 2 * b))
        views = [View(name, "", SHARES[name]) for name in ranges]
        of = "" if every else f"of {'xy'[names.index('columns')]}"
        views.append(View("one column", of, SHARES["one column"] / len(named)))
        weights = _blocks(x.size(names[0]), y.size(names[1]), list(ranges.values()))
        penalties = np.add.outer(_handicaps(x, names[0]), _handicaps(y, names[1]))
        crossings.append(CrossViews(names, views, weights, penalties))
    return crossings


def component_cuts(x: Side, y: Side) -> dict[tuple[str, str], list[tuple[int, int]]]:
    """For each pair of kinds of components, how many of each side's make up a view."""
    return {
        (a, b): sorted({(min(i, x.size(a)), min(j, y.size(b))) for i, j in cuts})
        for (a, b), cuts in _CUTS.items()
    }


def default_crossings(x: Side, y: Side) -> list[CrossViews]:
    crossings, every_cut = column_crossings(x, y), component_cuts(x, y)
    share = SHARES["kernel components"] / sum(map(len, every_cut.values()))
    for (a, b), cuts in every_cut.items():
        scales = (f"{i} {_KINDS[a]} of x, {j} {_KINDS[b]} of y" for i, j in cuts)
        weights = _blocks(x.size(a), y.size(b), [(slice(i), slice(j)) for i, j in cuts])
        views = [View("kernel components", scale, share) for scale in scales]
        crossings.append(CrossViews((a, b), views, weights))
    if x.tree is not None:
        for names, side, label in ((("cells", "leading"), x, "x"), (("leading", "cells"), y, "y")):
            view = View("cells", f"{side.size('cells')} of {label}", SHARES["cells"] / 2)
            weights = np.ones((x.size(names[0]) * y.size(names[1]), 1), np.float32)
            crossings.append(CrossViews(names, [view], weights))
    return crossings
