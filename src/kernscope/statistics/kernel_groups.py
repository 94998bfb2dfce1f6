"""Named kernels as groups of features, for the scan of a log."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from kernscope._runtime.arrays import Array
from kernscope.features.groups import Group, Look, laid_out
from kernscope.inputs.blind import Blind
from kernscope.kernels.base import Kernel, Use
from kernscope.statistics.named import bind_all, kernel_views, with_candidates
from kernscope.statistics.nystrom import Components


@dataclass(frozen=True, eq=False)
class KernelGroups:
    """Each kernel's leading principal components, at their own sizes."""

    components: Sequence[Components]
    groups: Sequence[Group]

    @classmethod
    def fit(cls, kernels: Sequence[Kernel], data: Blind) -> Self:
        bounds = bind_all(with_candidates(kernels, data), data, Use())
        layers = [bound.layer(index) for bound in bounds for index in range(bound.depth)]
        components = [Components.fit(layer, data) for layer in layers]
        spans = laid_out([own.features(data.rows(1)).shape[1] for own in components])
        views = [view for bound in bounds for view in kernel_views(bound)]
        groups = [
            Group(
                span, Look(", ".join(filter(None, [view.name, view.scale])), 1), None, layer.kernel
            )
            for span, view, layer in zip(spans, views, layers, strict=True)
        ]
        return cls(components, groups)

    @property
    def sources(self) -> np.ndarray:
        return np.arange(self.groups[-1].span.stop)

    def __call__(self, rows: Array) -> np.ndarray:
        return np.hstack([own.features(rows) for own in self.components])
