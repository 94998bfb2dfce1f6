"""The columns behind a conditional test's products, with family-wise p-values."""

from dataclasses import dataclass

import numpy as np

from kernscope.inference.conditional import Answer
from kernscope.inference.multiplicity import handicap_of, share_at_least
from kernscope.inputs.pooled import Pooled
from kernscope.statistics.conditional_views import Block
from kernscope.statistics.residual_products import ROUNDING

_LEAST_TREND = 0.7
"""A column's finding is told as a plain trend if that has this share of its z-score."""


@dataclass(frozen=True)
class Product:
    """A column's clearest product."""

    block: Block
    place: int
    pvalue: float

    @property
    def z(self) -> float:
        return float(self.block.terms.observed[self.place])

    @property
    def columns(self) -> list[int]:
        """The encoded column of x and of y, or -1 for a function of several."""
        return self.block.columns[:, self.place].tolist()

    @property
    def is_trend(self) -> bool:
        return self.block.kinds == ("location", "location") and not self.block.entry.modified


class ProductScan:
    def __init__(self, answer: Answer) -> None:
        self._blocks = [b for b in answer.conditioned.blocks if (b.columns >= 0).any()]
        self._merits, nulls = [], []
        for block in self._blocks:
            largest, _ = block.terms.largest_and_total(answer.signs)
            handicap = handicap_of(largest, (block.entry.share / len(block.entry.crossed)))
            self._merits.append(block.terms.reached**2 - handicap)
            nulls.append(largest - handicap)
        self._largest = np.max(nulls, axis=0) if nulls else np.full(1, np.inf)

    def by_column(self, side: int, pooled: Pooled) -> dict[str, Product]:
        """Each of one side's columns, the most significant first."""
        found = [
            (merits[place], block, place)
            for block, merits in zip(self._blocks, self._merits, strict=True)
            for place in _best_places(block.columns[side], merits)
        ]
        products: dict[str, Product] = {}
        for merit, block, place in sorted(found, key=lambda each: -each[0]):
            name = pooled.feature(int(block.columns[side, place])).column
            if (best := products.get(name)) is None:
                pvalue = float(share_at_least(self._largest, merit - ROUNDING * (1 + abs(merit))))
                products[name] = Product(block, place, pvalue)
            elif not best.is_trend and (own := Product(block, place, best.pvalue)).is_trend:
                products[name] = own if abs(own.z) >= _LEAST_TREND * abs(best.z) else best
        return products


def _best_places(columns: np.ndarray, merits: np.ndarray) -> list[int]:
    order = np.argsort(-merits, kind="stable")
    distinct, first = np.unique(columns[order], return_index=True)
    return order[first[distinct >= 0]].tolist()
