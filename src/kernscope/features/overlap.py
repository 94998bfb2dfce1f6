"""Which rows have counterparts, in their covariates, in another sample."""

import numpy as np

from kernscope.features.regression import Covariates
from kernscope.features.span import Span

_ROWS_TO_A_FUNCTION = 3
_BY_CHANCE = 1e-3
"""How often samples with the same covariates may lose any rows."""


def overlapping(samples: np.ndarray, covariates: Covariates, span: Span) -> np.ndarray:
    """A mask of rows. It leaves out those that lie beyond all the other samples' rows, in one
    covariate or in the chance of being in their sample, if they are too many for chance.

    That looks at the samples and the covariates alone, so it cannot make the rest seem to differ.
    """
    units = np.arange(len(samples)) if covariates.units is None else covariates.units.of_row
    kept, present = np.ones(len(samples), bool), np.unique(samples)
    values = np.reshape([own.values for own in covariates.variables], (-1, len(samples)))
    needed = np.log(_BY_CHANCE / (2 * len(present) * (len(values) + 1)))
    if span.size > np.bincount(samples)[present].min() / _ROWS_TO_A_FUNCTION:
        span = covariates.linear  # a finer fit could enclose a small sample's rows one by one
    for sample in present:
        own = samples == sample
        left = span.residuals(own[None].astype(np.float64))
        # Restored twice, a residual is about that of a fit without its row or unit.
        chance = own - span.restored(span.restored(left, covariates.units), covariates.units)
        places = np.vstack([values, -values, chance.round(9)])
        for beyond in places > places[:, ~own].max(axis=1, keepdims=True):
            if len(np.unique(units[beyond])) * np.log(own.mean()) < needed:
                kept &= ~beyond
    return kept
