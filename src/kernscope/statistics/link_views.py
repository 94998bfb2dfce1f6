"""The default independence test's table of views."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kernscope.engine.runner import Runner
from kernscope.features.side import Side
from kernscope.inputs.blind import Blind
from kernscope.statistics.cross_covariance import Crossing, CrossViews, Names
from kernscope.statistics.rare_crossing import rare_item_views
from kernscope.statistics.views import View

_MOST_ENTRIES = 2**15
"""Products of a function of one column of x and one of y, beyond which time grows too long."""
_SMOOTHNESS = 3
"""A function of degree d gets a prior of d^-1.5, and so a handicap of 3 log d."""


class Reduction(NamedTuple):
    """One view: of which features, and the block of their squared z-scores that it sums."""

    names: Names
    scale: str = ""
    block: tuple[slice, slice] | None = None
    """None takes the largest instead."""


Reducer = Callable[[Side, Side], list[Reduction]]


class Entry(NamedTuple):
    name: str
    reducer: Reducer
    share: float
    """Of the level, divided evenly among the reducer's views."""


def pairs_every_column(x: Side, y: Side) -> bool:
    return x.size("columns") * y.size("columns") <= _MOST_ENTRIES


def of_degree(degree: int) -> Reducer:
    def reductions(x: Side, y: Side) -> list[Reduction]:
        if not pairs_every_column(x, y) or min(x.degrees, y.degrees) < degree:
            return []
        a, b = (slice((degree - 1) * len(s.columns), degree * len(s.columns)) for s in (x, y))
        return [Reduction(("columns", "columns"), "", (a, b))]

    return reductions


def one_column(x: Side, y: Side) -> list[Reduction]:
    """Every column against every other; if those are too many, against the other side's summary."""
    if pairs_every_column(x, y):
        return [Reduction(("columns", "columns"))]
    return [Reduction(("columns", "wide"), "of x"), Reduction(("wide", "columns"), "of y")]


def components(x: Side, y: Side) -> list[Reduction]:
    cuts = {
        ("wide", "wide"): ((2, 2), (4, 4)),
        ("local", "local"): ((6, 6), (16, 16), (32, 32)),
        ("local", "wide"): ((32, 2),),
        ("wide", "local"): ((2, 32),),
    }
    return [
        Reduction((a, b), f"{i} {a} of x, {j} {b} of y", (slice(i), slice(j)))
        for (a, b), counts in cuts.items()
        for i, j in sorted({(min(i, x.size(a)), min(j, y.size(b))) for i, j in counts})
    ]


def cells(x: Side, y: Side) -> list[Reduction]:
    if x.tree is None:
        return []
    whole = slice(None), slice(None)
    return [
        Reduction(("cells", "wide"), f"{x.size('cells')} of x", whole),
        Reduction(("wide", "cells"), f"{y.size('cells')} of y", whole),
    ]


# The shares were chosen by power on the benchmarks' problems. With HSIC's they add up to 1.
VIEWS = (
    Entry("linear", of_degree(1), 0.25),
    Entry("spread", of_degree(2), 0.10),
    Entry("one column", one_column, 0.15),
    Entry("kernel components", components, 0.33),
    Entry("cells", cells, 0.05),
)
HSIC_SHARE = 0.12
_RARE_ITEMS_SHARE = 0.10
"""On top of the rest, for each side that has any."""


def link_families(data: Sequence[Blind], sides: Sequence[Side], runner: Runner) -> list[CrossViews]:
    x, y = sides
    by_names: dict[Names, list[tuple[View, Reduction]]] = defaultdict(list)
    for entry in VIEWS:
        for reduction in (reductions := entry.reducer(x, y)):
            view = View(entry.name, reduction.scale, entry.share / len(reductions))
            by_names[reduction.names].append((view, reduction))
    crossings = [_crossing(x, y, names, parts) for names, parts in by_names.items()]
    families = [CrossViews(sides, [side.pooled for side in data], crossings, runner)]
    for side, own in enumerate(data):
        if own.pooled.rare is not None and own.pooled.rare.features:
            families.append(rare_item_views(side, data, sides[1 - side], _RARE_ITEMS_SHARE, runner))
    return families


def _crossing(x: Side, y: Side, names: Names, parts: list[tuple[View, Reduction]]) -> Crossing:
    summed = [(view, own.block) for view, own in parts if own.block is not None]
    weights = np.zeros((x.size(names[0]), y.size(names[1]), len(summed)), np.float32)
    for index, (_, block) in enumerate(summed):
        weights[*block, index] = 1
    entries = weights.shape[0] * weights.shape[1]
    crossing = Crossing(names, [view for view, _ in summed], weights.reshape(entries, len(summed)))
    if not (largest := [view for view, own in parts if own.block is None]):
        return crossing
    handicaps = np.add.outer(_handicaps(x, names[0]), _handicaps(y, names[1]))
    return replace(crossing, views=[*crossing.views, *largest], handicaps=handicaps)


def _handicaps(side: Side, name: str) -> np.ndarray:
    width = len(side.columns) if name == "columns" else 1
    return degree_handicaps(side.size(name) // width, width)


def degree_handicaps(degrees: int, columns: int) -> np.ndarray:
    return (_SMOOTHNESS * np.log(np.arange(1, degrees + 1))).repeat(columns).astype(np.float32)
