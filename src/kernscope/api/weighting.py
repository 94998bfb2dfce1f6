"""What `weights=` asks of the other options, and what it adds to a verdict."""

from dataclasses import replace

import numpy as np

from kernscope.api.options import Options
from kernscope.engine.bins import Bins
from kernscope.errors import InputError
from kernscope.inference.verdict import Verdict
from kernscope.inputs.pooled import Pooled
from kernscope.notes import Note, Weight
from kernscope.resampling.design import Design
from kernscope.resampling.weighing import weighed_bins
from kernscope.wording import listed

_LEAST_EFFECTIVE = 50
"""With fewer, a few heavy rows decide a sum, and their signs cannot show how it varies."""


def require_weighable(options: Options, given: object) -> None:
    if given is not None:
        raise InputError(
            "Give weights= or given=, not both. If the weights follow from some columns, adding "
            "those to given= allows for them."
        )
    if options.null != "permutation" or options.method == "linear":
        raise InputError('weights= has a null of its own: leave out null= and method="linear".')


def weighted_sets(
    pooled: Pooled, design: Design, weights: np.ndarray, rng: np.random.Generator
) -> tuple[Bins, Note]:
    """With too little information all the rows are one set, and so every p-value is 1."""
    bins = weighed_bins(pooled.sizes, design, weights, rng)
    if len(np.unique(bins.sample)) < len(pooled.sizes):
        raise InputError(
            "No stratum has rows of some weight in every sample, so none can be compared."
        )
    sizes = np.bincount(bins.sample, bins.sizes)
    worth = listed(
        [f"{size:,.0f}" if size >= _LEAST_EFFECTIVE else f"{size:.1f}" for size in sizes]
    )
    note = f"The rows are weighted, and worth about {worth} rows of equal weight."
    if sizes.min() >= _LEAST_EFFECTIVE - 1e-9:
        return bins, Note(note, "design", Weight.NOTABLE)
    note += f" A test needs {_LEAST_EFFECTIVE}: add rows, or trim the largest weights."
    return weighed_bins(pooled.sizes, design, weights, rng, 1), Note(
        note, "design", Weight.LIMITING
    )


def as_weighted(verdict: Verdict, note: Note) -> Verdict:
    return replace(verdict, null="bootstrap", notes=(note,))
