"""The result of an independence test, and its explanation."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from kernscope.errors import InputError
from kernscope.explain.links import ColumnLink, Links
from kernscope.explain.table import NEAR_MISS, NO_COLUMNS, SHOWN_ROWS, Table
from kernscope.results.result import Result, Statement

if TYPE_CHECKING:
    from kernscope.results.plots.style import Panel


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IndependenceResult(Result):
    _links: Links
    _normalised: float | None
    """For one pair of kernels, HSIC over the geometric mean of each side's with itself."""

    test: ClassVar[str] = "independence"
    estimate_name: ClassVar[str] = "HSIC"
    verdicts: ClassVar = ("No dependence found between {names}", "{names} are dependent")

    @cached_property
    def strength(self) -> float:
        """From 0 to 1, on the scale of a correlation.

        For one pair of kernels it is the root of the normalised HSIC. For `Energy` that is the
        bias-corrected distance correlation, or with `unbiased=False` the plain one. Otherwise it
        is the correlation of `projections()`.
        """
        if self._normalised is not None:
            return float(np.sqrt(np.clip(self._normalised, 0, 1)))
        u, v = self.projections()
        scale = np.sqrt((u @ u) * (v @ v))
        return float(np.clip(u @ v / scale, 0, 1)) if scale else 0.0

    @property
    def has_columns(self) -> bool:
        return self._links.has_columns

    def columns(self) -> Table[ColumnLink]:
        """The columns of both sides that carry the dependence, the most significant first."""
        if not self.has_columns:
            raise InputError(NO_COLUMNS)
        return self._links.columns()

    def projections(self) -> tuple[np.ndarray, np.ndarray]:
        """The most correlated functions of x and of y that were found, on a bounded number of
        rows. Each row's values come from functions that were fitted to other rows.
        """
        return self._links.projections()

    def _findings(self) -> list[Statement]:
        strength = Statement(f"Strength: {self.strength:.2f}, where 0 is none and 1 is complete.")
        return [*(self._carriers() if self.has_columns else []), strength]

    def _carriers(self) -> list[Statement]:
        rows = self.columns()
        carriers = [row for row in rows if row.pvalue <= self._listed_level]
        if len(rows) <= 2:
            return [Statement(f"Shape: {rows[0].shape}.")] if carriers else []
        if carriers:
            links: dict[frozenset[tuple[str, str | None]], str] = {}
            for row in carriers:  # a link between two columns is listed from both its sides
                other = self.names[row.side == self.names[0]]
                ends = frozenset([(row.side, row.name), (other, row.partner)])
                links.setdefault(ends, f"{row.describe()} (p = {row.pvalue:.2g})")
            heading = f"Carried by {len(carriers):,} of {len(rows):,} columns:"
            return [Statement(heading, [*links.values()][:4])]
        if rows[0].pvalue <= NEAR_MISS:
            closest = f"perhaps {rows[0].describe()} (p = {rows[0].pvalue:.2g})"
            return [Statement("The column that comes closest to carrying it:", [closest])]
        return [Statement("No single column stands out: the link may be slight in many, or joint.")]

    def _explanation(self) -> dict[str, object]:
        columns = self.columns()[:SHOWN_ROWS].to_dicts() if self.reject and self.has_columns else []
        return {"strength": self.strength, "columns": columns}

    def _panels(self) -> list[Panel]:
        from kernscope.results.plots.dependence import dependence_panels

        own = dependence_panels(self._links, self.alpha, self.reject) if self.has_columns else []
        return super()._panels() + own
