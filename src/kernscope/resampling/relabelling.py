"""Giving the bins to the samples anew, to test whether the samples differ."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse

from kernscope._runtime.arrays import Array, to_dense
from kernscope.engine.bins import Bins
from kernscope.notes import Note
from kernscope.resampling.dealing import Units, deal
from kernscope.resampling.design import Design
from kernscope.resampling.permutation import count_arrangements, rearrange
from kernscope.resampling.signs import Signs, draw_signs, tempered
from kernscope.resampling.units import exchanged_units

_LEAST_LEFT = 1e-3
"""Signs that undo the contrast leave only rounding."""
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

    def temper(self, gaps: np.ndarray, sums: Array, sample: int) -> np.ndarray:
        """From (features, bins) sums, one sample's gaps on each labelling, ready to be ranked."""
        return gaps

    def _weights(self, sample: int, scale: np.ndarray) -> np.ndarray:
        weights = (self.labels == sample).astype(np.float32)
        weights *= scale.astype(np.float32)[:, None]
        return weights


class Flips(Relabellings):
    """For weighted rows, which are not exchangeable even under the null. Each bin keeps its sample,
    and each lot's part in the difference between the samples takes a sign.
    """

    def __init__(self, signs: Signs, bins: Bins, chosen: np.ndarray | slice) -> None:
        super().__init__(bins.sample[None], bins, chosen, signs.enumerated)
        self._signs, count = signs.single, bins.count
        self.work = 10.0 * len(self) * count
        self._lots = sparse.csr_array((np.ones(count), (bins.lots[1], np.arange(count))))
        self._signs = self._signs * self._restoring()[:, None].astype(np.float32)

    def __len__(self) -> int:
        return len(self._signs)

    def by_own_sample(self, values: np.ndarray) -> np.ndarray:
        return np.zeros((len(values), 1))  # no sign changes it

    def temper(self, gaps: np.ndarray, sums: Array, sample: int) -> np.ndarray:
        centred, contrast = self.bins.centred(to_dense(sums).T), self._contrast(sample)
        seen = np.square((self._lots * contrast) @ centred).sum(axis=0)
        square = (contrast @ centred) ** 2
        kept = tempered(square, seen, self._lacking(contrast**2, np.square(centred)))
        gaps[:, 0] *= np.sqrt(np.minimum(kept / (square + 1e-300), 1))
        return gaps

    def scatter(self, table: np.ndarray) -> np.ndarray:
        """From the products of the bins' centred sums, and for each choice of signs: the sum over
        samples of mass x |mean - pooled mean|^2.
        """
        sample, masses = self.bins.sample, self.rows[:, 0]
        contrasts = (sample[:, None] == sample) / masses[sample] - 1 / masses.sum()
        by_lot = self._lots @ (self._lots @ (table * contrasts)).T
        unit, seen = abs(by_lot).max() or 1.0, by_lot.trace()
        single = (by_lot / unit).astype(np.float32)
        values = unit * np.einsum("rs,rs->r", self._signs @ single, self._signs, dtype=np.float64)
        lacking = self._lacking(contrasts.diagonal(), table.diagonal())
        values[0] = min(values[0], tempered(values[0], seen, lacking))
        return values

    def _restoring(self) -> np.ndarray:
        """The sums are centred, which takes nothing from the observed contrast and a little from
        each flipped one. Over many features that would add up, so these factors put it back.
        """
        bins, squares = self.bins, self.bins.squares
        assert squares is not None
        contrasts = np.array([*map(self._contrast, range(bins.samples))]) / np.sqrt(self.rows)
        means, overlaps = (
            self._signs @ (self._lots @ (contrasts * own).T)
            for own in (bins.sizes / bins.sizes.sum(), squares)
        )
        whole = np.sum(contrasts**2 @ squares)
        left = whole + (means * (means * squares.sum() - 2 * overlaps)).sum(axis=1)
        return np.sqrt(whole / left.clip(_LEAST_LEFT * whole))

    def _lacking(self, factors: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """From the bins' squared sums: how much more a sum with these squared coefficients would
        vary if all the samples' subjects varied alike, or if all their rows did.
        """
        assert self.bins.squares is not None
        alike = max(factors @ own / own.sum() for own in (self.bins.squares, self.bins.sizes))
        return (alike - factors) @ squares

    def _contrast(self, sample: int) -> np.ndarray:
        return (self.bins.sample == sample) - self.bins.shares[0, sample]

    def _weights(self, sample: int, scale: np.ndarray) -> np.ndarray:
        return self._signs[:, self.bins.lots[1]] * (self._contrast(sample) * scale).astype(
            np.float32
        )

    def _membership(self, sample: int) -> tuple[np.ndarray, np.ndarray]:
        members, sizes = np.ascontiguousarray(self._weights(sample, np.ones(1)).T), self.bins.sizes
        members -= (sizes / sizes.sum()).astype(np.float32) @ members
        return members, np.full(len(self), self.rows[sample, 0])


@dataclass(frozen=True, eq=False)
class Relabel:
    """Exchanging bins among the samples, or flipping their signs if they are not exchangeable: all
    the bins, or the chosen ones alone.
    """

    bins: Bins
    chosen: np.ndarray | None = None
    notes: tuple[Note, ...] = ()
    units: Units = field(default_factory=Units)

    @classmethod
    def deal(
        cls,
        sizes: Sequence[int],
        design: Design,
        rng: np.random.Generator,
        wanted: int | None = None,
    ) -> Self:
        units = exchanged_units(sizes, design, rng)
        bins, notes = deal(sizes, units, rng, wanted), units.notes
        if design.strata is not None and bins.unevenly_stratified:
            notes += (_WITHIN_STRATA,)
        return cls(bins, None, notes, units)

    @property
    def unjudged(self) -> tuple[str, ...]:
        return self.units.unjudged

    @property
    def arrangements(self) -> float:
        first = self.bins.lots[0]
        if self.bins.squares is not None:
            return 2.0 ** len(first)
        return count_arrangements(self.bins.sample[first], self.bins.stratum[first])

    def finer(self, sizes: Sequence[int], bins: int, rng: np.random.Generator) -> Self:
        """The same units, in about this many bins."""
        return replace(self, bins=deal(sizes, self.units, rng, bins))

    def draw(self, count: int, rng: np.random.Generator) -> Relabellings:
        bins = self.bins if self.chosen is None else self.bins.subset(self.chosen)
        first, lot = bins.lots
        chosen = slice(None) if self.chosen is None else self.chosen
        if bins.squares is not None:
            return Flips(draw_signs(len(first), count, rng), bins, chosen)
        labels, enumerated = rearrange(bins.sample[first], bins.stratum[first], count, rng)
        labels = labels if bins.lot is None else np.ascontiguousarray(labels[:, lot])
        return Relabellings(labels, bins, chosen, enumerated)
