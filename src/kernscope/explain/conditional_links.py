"""Which columns carry a dependence that the covariates do not explain."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kernscope.explain.conditional_columns import Product, ProductScan
from kernscope.explain.link_scan import Key
from kernscope.explain.links import FOLDS, ColumnLink, SideLinks
from kernscope.explain.listing import Listing
from kernscope.features.covariates import standardised
from kernscope.inference.conditional import Answer

_MOST_ROWS = 4096


@dataclass(frozen=True, eq=False)
class ConditionalLinks(SideLinks):
    answer: Answer
    proviso: str

    @property
    def within(self) -> str:
        return self.proviso

    def _list(self) -> Listing[Key, ColumnLink]:
        scan, sides = ProductScan(self.answer), dict(enumerate(self.data))
        products = {
            (side, name): product
            for side, data in sides.items()
            for name, product in scan.by_column(side, data.pooled).items()
        }
        ranked = sorted(products.items(), key=lambda each: (each[1].pvalue, -abs(each[1].z)))
        pvalues = {key: product.pvalue for key, product in ranked}
        rows = partial(self._rows, products)
        return Listing(pvalues, scan.floor, False, partial(scan.raw, sides=sides), rows)

    def _rows(
        self, products: Mapping[Key, Product], pvalues: Mapping[Key, float]
    ) -> list[ColumnLink]:
        return [self._link(*key, replace(products[key], pvalue=p)) for key, p in pvalues.items()]

    def _link(self, side: int, name: str, product: Product) -> ColumnLink:
        index, other = product.columns[side], product.columns[1 - side]
        pvalue, score = product.pvalue, abs(product.z)
        if other < 0:
            return ColumnLink(self.names[side], name, pvalue, None, "", score, index, None)
        partner = self.data[1 - side].pooled.feature(other)
        shape = "changing" if product.block.entry.modified else "not monotone"
        if {self.data[side].pooled.feature(index).kind, partner.kind} & {"level", "blank"}:
            shape = "by level"
        elif product.is_trend:
            shape = "rising" if product.z > 0 else "falling"
        return ColumnLink(
            self.names[side], name, pvalue, partner.column, shape, score, index, other
        )

    def _project(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the residuals. Cubing their correlations lets a few strong ones lead many weak."""
        conditioned = self.answer.conditioned
        step = -(-conditioned.span.rows // _MOST_ROWS)
        x, y = (
            standardised(np.vstack([own.values[:, ::step] for own in side.values()]))
            for side in conditioned.by_kind
        )
        folds = conditioned.bins.of_row[::step] % FOLDS
        u, v = np.zeros((2, len(folds)))
        for held in (folds == fold for fold in np.unique(folds)):
            left, _, right = np.linalg.svd((x[:, ~held] @ y[:, ~held].T) ** 3, full_matrices=False)
            sign = np.sign(left[abs(left[:, 0]).argmax(), 0])
            u[held], v[held] = sign * left[:, 0] @ x[:, held], sign * right[0] @ y[:, held]
        return u, v
