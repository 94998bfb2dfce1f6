"""What `weights=` asks of the other options, and what it adds to a verdict."""

from dataclasses import replace

import numpy as np

from kernscope.api.options import Options
from kernscope.engine.bins import UNUSED, Bins
from kernscope.errors import InputError
from kernscope.inference.verdict import Verdict
from kernscope.inputs.pooled import Pooled
from kernscope.notes import Note, Weight
from kernscope.resampling.design import Design
from kernscope.resampling.weighing import weighed_bins
from kernscope.wording import listed

_LEAST_EFFECTIVE, _LEAST_SUBJECTS = 50, 5
"""With fewer, a few heavy terms decide a sum, and their signs cannot show how it varies."""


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
    sizes, subjects = _worth(bins)
    worth = listed(
        [f"{size:,.0f}" if size >= _LEAST_EFFECTIVE else f"{size:.1f}" for size in sizes]
    )
    note = f"The rows are weighted, and worth about {worth} rows of equal weight."
    if sizes.min() < _LEAST_EFFECTIVE:
        note += f" A test needs {_LEAST_EFFECTIVE}: add rows, or trim the largest weights."
    elif subjects.min() < _LEAST_SUBJECTS:
        note += (
            f" But they come from about {subjects.min():.1f} independent subjects or blocks of "
            f"equal weight, and a test needs {_LEAST_SUBJECTS}."
        )
    else:
        return bins, Note(note, "design", Weight.NOTABLE)
    bins = weighed_bins(pooled.sizes, design, weights, rng, 1)
    return bins, Note(note, "design", Weight.LIMITING)


def thinned(weights: np.ndarray, design: Design, dealt: Bins, pooled: Pooled) -> np.ndarray:
    """Features fit a large subject's own traits, so subjects are thinned to match as they are
    without weights. A subject's remaining rows take on the weight of the others.
    """
    if design.subjects is None:
        return weights
    part = design.subjects * len(pooled.sizes) + pooled.sample_of(np.arange(pooled.size))
    kept = dealt.of_row != UNUSED
    return kept * weights * (np.bincount(part) / np.bincount(part, kept).clip(1))[part]


def _worth(bins: Bins) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's effective rows, and its effective independent units."""
    sizes = np.bincount(bins.sample, bins.sizes)
    return sizes.round(6), (sizes**2 / np.bincount(bins.sample, bins.squares)).round(6)


def as_weighted(verdict: Verdict, note: Note) -> Verdict:
    return replace(verdict, null="bootstrap", notes=(note,))
