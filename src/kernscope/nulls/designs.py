"""From subjects, strata, pairs and series to the units that a null may exchange."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import special

from kernscope.engine.bins import UNUSED
from kernscope.errors import InputError
from kernscope.inputs.pooled import Pooled
from kernscope.nulls.dealing import Design, ranks_within

_LEAST_BLOCKS = 6
_MOST_BLOCKS = 64
_LIKE_SIZES = 1.15
_MEMORIES_TO_A_BLOCK = 12


def row_labels(option: str, labels: Any, pooled: Pooled) -> np.ndarray:
    """A number for each pooled row from one array of labels for each sample. Equal labels in
    different samples get the same number.
    """
    lengths = pooled.given_sizes or pooled.sizes
    if isinstance(labels, Mapping) and set(map(str, labels)) == set(pooled.names):
        by_name = {str(name): value for name, value in labels.items()}
        labels = [by_name[name] for name in pooled.names]
    if not isinstance(labels, list | tuple) or len(labels) != len(lengths):
        raise InputError(f"{option}= takes one array of labels for each of {len(lengths)} samples.")
    arrays = []
    for index, (name, given) in enumerate(zip(pooled.names, labels, strict=True)):
        array = np.asarray(given)
        if not array.ndim:
            raise InputError(f"{option}= takes labels for the rows, or the name of one column.")
        if array.shape != (lengths[index],):
            raise InputError(
                f"{option}= needs one label for each of the {lengths[index]} rows of {name}, "
                f"and has shape {array.shape}."
            )
        arrays.append(array if pooled.kept is None else array[pooled.kept[index]])
    numbers: dict[Any, int] = {}
    codes = [numbers.setdefault(label, len(numbers)) for a in arrays for label in a.tolist()]
    if any(map(_is_blank, numbers)):
        raise InputError(f"{option}= has a blank label. Give every row one, or leave the row out.")
    return np.array(codes)


def _is_blank(label: Any) -> bool:
    return label is None or (label == label) is not True


def sample_design(
    sizes: Sequence[int],
    groups: np.ndarray | None,
    strata: np.ndarray | None,
    paired: bool,
    memory: float | None,
    rng: np.random.Generator,
) -> Design:
    """The design of a comparison of samples. `memory` is a series' autocorrelation time."""
    if memory is not None:
        return series_design(sizes, paired, memory)
    if paired:
        pairs = np.tile(np.arange(sizes[0]), len(sizes))
        if groups is None:
            return Design(None, pairs, "paired rows")
        if np.any(groups != groups[pairs]):
            raise InputError("With paired=True, the rows of a pair must have the same group.")
    if groups is None:
        return Design() if strata is None else Design(None, strata, "rows within strata")
    return _subjects(np.repeat(np.arange(len(sizes)), sizes), groups, strata, rng)


def _subjects(
    sample: np.ndarray, groups: np.ndarray, strata: np.ndarray | None, rng: np.random.Generator
) -> Design:
    samples = int(sample.max()) + 1
    present = np.zeros((groups.max() + 1, samples), bool)
    present[groups, sample] = True
    crossed = present.sum(axis=1) > 1
    notes = [f"Whole subjects were exchanged: {np.count_nonzero(present.any(axis=1)):,} in all."]
    if strata is not None:
        require_one_stratum_each(groups[~crossed[groups]], strata[~crossed[groups]])
    surplus = np.zeros(len(groups), bool)
    if len(np.unique(sample[nested := ~crossed[groups]])) > 1:
        surplus[nested] = _surplus_rows(sample[nested], groups[nested], rng)
    if crossed.any():
        notes = [
            f"{crossed.sum():,} subjects occur in more than one sample, and were compared with "
            "themselves. If equal labels mean different subjects, make them distinct. To ask "
            "about these subjects only, not their population, give them as strata."
        ]
        # A subject in several samples is its own stratum; the others still form theirs.
        given = np.zeros_like(groups) if strata is None else strata
        cell = groups * (given.max() + 1) + given
        strata = np.where(crossed[groups], -1 - cell, given)
        strata -= strata.min()
        groups = np.where(crossed[groups], groups.max() + 1 + cell, groups)
    if surplus.any():
        notes.append(
            "Subjects are larger in one sample than in another, which alone would look like a "
            f"difference. To match their sizes, {surplus.sum():,} random rows were left out."
        )
    units = np.where(surplus, UNUSED, groups * samples + sample)
    return Design(units, strata, "subjects", tuple(notes))


def _surplus_rows(sample: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Subjects are exchangeable only if their sizes do not depend on the sample. If they do, by
    a rank test, each is thinned to the least of the samples' sizes at its own quantile.
    """
    _, first, subject, sizes = np.unique(groups, True, True, True)
    members = [np.flatnonzero(sample[first] == g) for g in np.unique(sample)]
    ordered = np.sort(sizes)
    ranks = np.searchsorted(ordered, sizes) + np.searchsorted(ordered, sizes, "right")
    between = sum(len(own) * (ranks[own].mean() - ranks.mean()) ** 2 for own in members)
    means = [sizes[own].mean() for own in members]
    alike = max(means) < _LIKE_SIZES * min(means)
    if alike or special.chdtrc(len(members) - 1, between / ranks.var(ddof=1)) > 0.05:
        return np.zeros(len(groups), bool)
    kept = sizes.copy()
    for own in members:
        own = own[np.lexsort((rng.random(len(own)), sizes[own]))]
        places = (np.arange(len(own)) + 0.5) / len(own)
        quantiles = [np.quantile(sizes[other], places, method="inverted_cdf") for other in members]
        kept[own] = np.min(quantiles, axis=0)
    return ranks_within(subject, rng) >= kept[subject]


def require_one_stratum_each(groups: np.ndarray, strata: np.ndarray) -> None:
    stratum_of = np.zeros(groups.max(initial=0) + 1, strata.dtype)
    stratum_of[groups] = strata
    if np.any(stratum_of[groups] != strata):
        raise InputError("A subject moves whole, so all its rows must lie in one stratum.")


def series_design(sizes: Sequence[int], paired: bool, memory: float) -> Design:
    least = _LEAST_BLOCKS + 2 if paired else _LEAST_BLOCKS
    wanted = min(sizes) / (_MEMORIES_TO_A_BLOCK * memory)
    count = min(int(np.clip(wanted, least, _MOST_BLOCKS)), *sizes)
    length = min(sizes) / count
    # Where blocks cannot be many memories long, a gap keeps each from leaning on the last.
    gap = 0 if length >= _MEMORIES_TO_A_BLOCK * memory else int(min(memory / 2, length / 4))
    blocks = [np.arange(size) * round(size / length) // size for size in sizes]
    units = np.concatenate([block * len(sizes) + g for g, block in enumerate(blocks)])
    units[(ranks_within(units, None) < gap) & (units >= len(sizes))] = UNUSED
    notes = [f"Rows were treated as a series, and moved in blocks of {length:.0f}."]
    if gap:
        notes.append(f"To keep the blocks apart, {gap:,} rows between each two were left out.")
    if length < 2.5 * memory:
        notes.append(
            f"The series remembers about {memory:.0f} rows, which is long for its length: "
            "the p-value may be too small."
        )
    return Design(units, np.concatenate(blocks) if paired else None, "series", tuple(notes))
