"""Rows dealt into bins, which a null moves whole."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

UNUSED = -1


@dataclass(frozen=True, eq=False)
class Bins:
    """Under the null, bins of one stratum are exchangeable. A bin alone in its own never moves."""

    of_row: np.ndarray
    """Each pooled row's bin, as int16, or UNUSED."""
    sample: np.ndarray
    """The sample that each bin's rows come from."""
    stratum: np.ndarray
    """Each bin's stratum, ascending."""
    sizes: np.ndarray
    """Each bin's rows, as float64."""
    stratified: bool = False
    """Whether strata differ in kind, so that only rows of one stratum may be compared."""
    clustered: bool = False
    """Whether rows of one bin may depend on each other."""

    @property
    def count(self) -> int:
        return len(self.sample)

    @cached_property
    def samples(self) -> int:
        return int(self.sample.max()) + 1

    @cached_property
    def movable(self) -> np.ndarray:
        return np.bincount(self.stratum)[self.stratum] > 1

    @property
    def uneven(self) -> bool:
        """Whether bins that change places can differ in size."""
        return bool(np.any(np.diff(self.sizes)[np.diff(self.stratum) == 0]))

    def sorted_rows(self) -> np.ndarray:
        """The rows in use, bin by bin. Bins are numbered at random, so this order hides labels."""
        order = np.argsort(self.of_row, kind="stable")
        return order[len(order) - int(self.sizes.sum()) :]

    @cached_property
    def classes(self) -> np.ndarray:
        """Numbers for the sets of bins whose rows may be compared with one another."""
        if not self.stratified:
            return np.zeros(self.count, np.intp)
        return np.unique(self.stratum, return_inverse=True)[1]

    @cached_property
    def shares(self) -> np.ndarray:
        """(bins, samples): the share of each sample among the rows of that bin's class."""
        rows = np.zeros((self.count, self.samples))
        np.add.at(rows, (self.classes, self.sample), self.sizes)
        return rows[self.classes] / rows.sum(axis=1)[self.classes, None]

    def centred(self, sums: np.ndarray) -> np.ndarray:
        """Sums by bin (the first axis), less what each bin would hold at its class's mean."""
        if not self.stratified:
            return sums - np.multiply.outer(self.sizes / self.sizes.sum(), sums.sum(axis=0))
        starts = np.flatnonzero(np.diff(self.stratum, prepend=-1))
        shares = self.sizes / np.add.reduceat(self.sizes, starts)[self.classes]
        return sums - (np.add.reduceat(sums, starts)[self.classes].T * shares).T

    def contrast(self) -> np.ndarray:
        """A weight for each bin's rows that gives the second sample's mean less the first's."""
        weights = self.sample - self.shares[:, 1]
        return weights / (np.sum(weights**2 * self.sizes) or 1.0)

    def subset(self, chosen: np.ndarray) -> Bins:
        """These bins (ascending) as a design of their own, with the samples numbered afresh."""
        sample = np.unique(self.sample[chosen], return_inverse=True)[1].astype(np.int16)
        stratum, sizes = self.stratum[chosen], self.sizes[chosen]
        return replace(self, of_row=self.of_row[:0], sample=sample, stratum=stratum, sizes=sizes)

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Each pooled row's bin's value, and zero for rows that are not in use."""
        return np.append(values, 0)[self.of_row]
