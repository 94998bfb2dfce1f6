"""A table of columns with their p-values adjusted one way or the other."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, TypeVar, cast

import numpy as np

from kernscope._runtime.threads import single_threaded_blas
from kernscope.explain.table import NEAR_MISS, Row, Table
from kernscope.inference.multiplicity import adjusted, require_adjustment
from kernscope.inference.tails import Raw

K = TypeVar("K", bound=Hashable)
R = TypeVar("R", bound=Row)


def _always(_: object) -> bool:
    return True


@dataclass(frozen=True, eq=False)
class Listing(Generic[K, R]):
    """Each column has a key, and its row has `pvalue`, `raw_pvalue` and `exact`."""

    pvalues: Mapping[K, float]
    """Family-wise, the most significant first."""
    floor: float
    is_exact: bool
    raw: Callable[[Sequence[K]], Raw]
    rows: Callable[[Mapping[K, float]], list[R]]
    """Words each column by the p-value that it is given."""
    is_listed: Callable[[K], bool] = _always
    is_common: Callable[[K], bool] = _always
    """Whether a table, and whether a verdict, has a column even if it shows nothing."""
    _tables: dict[tuple[str, int | None], Table[R]] = field(default_factory=dict)
    _known: dict[K, tuple[float, bool]] = field(default_factory=dict)

    @cached_property
    def brief(self) -> Table[R]:
        """For a verdict, which takes no further resamples and so has no raw p-values."""
        each = self.pvalues.items()
        with single_threaded_blas():
            return Table(self.rows({k: p for k, p in each if p <= NEAR_MISS or self.is_common(k)}))

    def table(self, adjust: str, most: int | None = None) -> Table[R]:
        """All the columns; or under "fwer", the first few."""
        require_adjustment(adjust)
        if (adjust, most) not in self._tables:
            with single_threaded_blas():
                self._tables[adjust, most] = Table(self._adjusted(adjust, most))
        return self._tables[adjust, most]

    def _adjusted(self, adjust: str, most: int | None) -> list[R]:
        keys = list(self.pvalues)
        if adjust == "fwer":
            keys = [k for k in keys if self.pvalues[k] <= NEAR_MISS or self.is_listed(k)][:most]
        if new := [key for key in keys if key not in self._known]:
            found = zip(*(own.tolist() for own in self.raw(new)), strict=True)
            self._known.update(zip(new, found, strict=True))
        raw = np.array([self._known[key][0] for key in keys])
        family_wise = np.array([self.pvalues[key] for key in keys])
        pvalues = adjusted(adjust, raw, family_wise, self.floor, len(self.pvalues)).tolist()
        order = np.lexsort((raw, pvalues)).tolist() if adjust == "fdr" else range(len(keys))
        listed = {
            keys[i]: pvalues[i] for i in order if pvalues[i] <= NEAR_MISS or self.is_listed(keys[i])
        }
        known = (self._known[key] for key in listed)
        return [
            replace(cast(Any, row), raw_pvalue=own, exact=is_counted and self.is_exact)
            for row, (own, is_counted) in zip(self.rows(listed), known, strict=True)
        ]
