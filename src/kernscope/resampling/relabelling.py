"""Giving the bins to the samples anew, to test whether the samples differ."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse

from kernscope.engine.bins import Bins
from kernscope.notes import Note
from kernscope.resampling.dealing import Units, deal
from kernscope.resampling.design import Design
from kernscope.resampling.permutation import rearrange
from kernscope.resampling.units import exchanged_units

_WITHIN_STRATA = Note(
    "The strata are unbalanced, so the statistic compares rows within strata only.", "design"
)


class Relabellings:
    """Each row of `labels` gives every bin a sample. The first row is the observed labelling.

    `bins` may be a subset of those that were summed over; `chosen` says which.
    """

    def __init__(
        self, labels: np.ndarray, bins: Bins, chosen: np.ndarray | slice, enumerated: bool = False
    ) -> None:
        self.labels, self.bins, self.chosen, self.enumerated = labels, bins, chosen, enumerated
        self.work = 10.0 * labels.size
        self._rows: np.ndarray | None = None
        self._contrasts: list[np.ndarray] = []
        self._memberships: list[tuple[np.ndarray, np.ndarray]] = []

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def rows(self) -> np.ndarray:
        """(samples, labellings): how many rows each sample gets. One column if that is fixed."""
        if self._rows is None:
            bins = self.bins
            # Within strata the sums are residuals, whose spread does not follow these counts.
            varies = bins.uneven and not bins.stratified
            labels = self.labels if varies else self.labels[:1]
            self._rows = np.array([(labels == g) @ bins.sizes for g in range(bins.samples)])
        return self._rows

    def contrasts(self) -> Iterable[np.ndarray]:
        """(labellings, bins) weights, whose squared products with centred sums add up to the
        sum over samples of rows x (mean - pooled mean)^2. Two samples need only one.
        """
        if self.bins.samples > 2:
            return (self._weights(g, rows**-0.5) for g, rows in enumerate(self.rows))
        if not self._contrasts:
            self._contrasts = [self._weights(0, np.sqrt((1 / self.rows).sum(axis=0)))]
        return self._contrasts

    def memberships(self) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        """For each sample, or the first of two: (bins, labellings) weights, whose products with
        sums give its excess over its classes' means; and its rows. Only bins that move count.
        """
        if self.bins.samples > 2:
            return map(self._membership, range(self.bins.samples))
        if not self._memberships:
            self._memberships = [self._membership(0)]
        return self._memberships

    def _membership(self, sample: int) -> tuple[np.ndarray, np.ndarray]:
        bins, members = self.bins, np.ascontiguousarray(sample == self.labels.T, np.float32)
        rows = np.einsum("b,bl->l", bins.sizes * bins.movable, members)
        shares = bins.sizes / np.bincount(bins.classes, bins.sizes)[bins.classes]
        means = sparse.csr_array((shares, (bins.classes, np.arange(bins.count))), dtype=np.float32)
        members -= (means @ members)[bins.classes if bins.stratified else 0]
        members[~bins.movable] = 0
        return members, rows

    def by_own_sample(self, values: np.ndarray) -> np.ndarray:
        """(views, labellings): the sum over bins of `values`, each over its sample's rows."""
        if np.ptp(self.rows) == 0:
            return values.sum(axis=1, keepdims=True) / self.rows[0, 0]
        if self.bins.samples == 2:
            first, second = 1 / self.rows
            in_first = values @ next(iter(self.contrasts())).T / np.sqrt(first + second)
            return in_first * (first - second) + values.sum(axis=1, keepdims=True) * second
        pieces = zip(self.contrasts(), self.rows, strict=True)
        return np.sum([values @ weights.T * rows**-0.5 for weights, rows in pieces], axis=0)

    def _weights(self, sample: int, scale: np.ndarray) -> np.ndarray:
        weights = (self.labels == sample).astype(np.float32)
        weights *= scale.astype(np.float32)[:, None]
        return weights


@dataclass(frozen=True, eq=False)
class Relabel:
    """Exchanging bins among the samples: all the bins, or the chosen ones alone."""

    bins: Bins
    chosen: np.ndarray | None = None
    notes: tuple[Note, ...] = ()
    units: Units = field(default_factory=Units)

    @classmethod
    def deal(cls, sizes: Sequence[int], design: Design, rng: np.random.Generator) -> Self:
        units = exchanged_units(sizes, design, rng)
        bins, notes = deal(sizes, units, rng), units.notes
        if design.strata is not None and bins.unevenly_stratified:
            notes += (_WITHIN_STRATA,)
        return cls(bins, None, notes, units)

    @property
    def unjudged(self) -> tuple[str, ...]:
        return self.units.unjudged

    def finer(self, sizes: Sequence[int], bins: int, rng: np.random.Generator) -> Self:
        """The same units, in about this many bins."""
        return replace(self, bins=deal(sizes, self.units, rng, bins))

    def draw(self, count: int, rng: np.random.Generator) -> Relabellings:
        bins = self.bins if self.chosen is None else self.bins.subset(self.chosen)
        first, lot = bins.lots
        labels, enumerated = rearrange(bins.sample[first], bins.stratum[first], count, rng)
        labels = labels if bins.lot is None else np.ascontiguousarray(labels[:, lot])
        chosen = slice(None) if self.chosen is None else self.chosen
        return Relabellings(labels, bins, chosen, enumerated)
