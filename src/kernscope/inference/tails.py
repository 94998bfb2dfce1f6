"""Small p-values for many hypotheses at once: more resamples where they matter, then a fitted tail.

A hypothesis is resampled until chance has matched it often, or the resamples run out. Stopping on
that count keeps its p-value exact. Only one that chance never matches gets a fitted p-value.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from kernscope._runtime.arrays import slices
from kernscope.inference.verdict import LEAST_PVALUE
from kernscope.resampling.scheme import Resamples

R = TypeVar("R", bound=Resamples)

_OFTEN = 10
"""So many matches give a p-value to about a third of itself."""
_FURTHER = ((8000,), (10_000,) * 4)
"""The batches of each further stage. 50,000 resamples in all count p-values down to 2e-5."""
_PLAINLY_SMALL, _LEAST_TO_JUDGE = 1e-8, 1999
"""More resamples would not match a value whose fitted p-value is below the first. Fewer than the
second can miss a rare row altogether, and so cannot tell."""
_TOP, _VALUES_AT_ONCE = 40, 2**22
_TIE = 1e-4
"""Of a squared z-score that was summed in float32."""


class Raw(NamedTuple):
    pvalues: np.ndarray
    counted: np.ndarray
    """False where a p-value comes from a fitted tail."""


def raw_pvalues(
    score: Callable[[np.ndarray, R], np.ndarray],
    hypotheses: np.ndarray,
    first: R,
    draw: Callable[[int, int], R],
    count: int,
    arrangements: float,
    affordable: np.ndarray | bool = True,
    further: Sequence[Sequence[int]] = _FURTHER,
) -> Raw:
    """Each is the same whichever others are asked for.

    score: (hypotheses, resamples) -> their statistics, the observed ones first, on about the scale
        of a squared z-score.
    draw: (how many, the batch's number from 1) -> further resamples, after the `count` of `first`.
    arrangements: how many the design allows, which no p-value can outdo.
    affordable: whether each may have further resamples.
    """
    tally = _Tally(len(hypotheses), min(2 / arrangements, 1))
    pending, stages = np.arange(len(hypotheses)), _stages(first, draw, count, further)
    while len(pending) and (stage := next(stages, None)):
        for size, resamples in stage:
            for some in slices(len(pending), max(_VALUES_AT_ONCE // size, 1)):
                values = score(hypotheses[pending[some]], resamples)
                tally.add(pending[some], values, resamples.enumerated)
            if resamples.enumerated:
                return tally.result()
        is_plain = tally.fitted() <= max(_PLAINLY_SMALL, tally.floor)
        is_open = (tally.matched < _OFTEN) & ~(is_plain & (tally.drawn >= _LEAST_TO_JUDGE))
        pending = pending[(is_open & affordable)[pending]]
    return tally.result()


def _stages(
    first: R, draw: Callable[[int, int], R], count: int, further: Sequence[Sequence[int]]
) -> Iterator[Iterator[tuple[int, R]]]:
    yield iter([(count, first)])
    batch = 1
    for sizes in further:
        yield ((size, draw(size, number)) for number, size in enumerate(sizes, batch))
        batch += len(sizes)


class _Tally:
    def __init__(self, count: int, floor: float) -> None:
        self.floor = floor
        self.matched, self.drawn, self._observed = np.zeros((3, count))
        self._is_whole, self._top = np.zeros(count, bool), np.zeros((count, _TOP))

    def add(self, places: np.ndarray, values: np.ndarray, enumerated: bool) -> None:
        observed, others = values[:, :1], values[:, 1:]
        if enumerated:
            self.matched[places] = self.drawn[places] = 0
        self.matched[places] += (others >= observed - _TIE * (abs(observed) + 1)).sum(axis=1)
        self.drawn[places] += others.shape[1]
        self._observed[places], self._is_whole[places] = observed[:, 0], enumerated
        if len(rare := np.flatnonzero(self.matched[places] == 0)):
            both = np.hstack([self._top[places[rare]], others[rare]])
            self._top[places[rare]] = np.partition(both, -_TOP, axis=1)[:, -_TOP:]

    def fitted(self) -> np.ndarray:
        """Beyond the largest resample, the tail of |z| is taken to fall no faster than it did on
        the way there. That overstates the p-value if the tail steepens, as a bounded sum's does.
        """
        top, drawn = np.sqrt(self._top), np.maximum(self.drawn, 2)
        largest = top.max(axis=1)
        # Ties can make the top look steep, so its scale is at least a normal tail's.
        scale = np.maximum(top.mean(axis=1) - top.min(axis=1), largest / (2 * np.log(drawn)))
        lead = (np.sqrt(self._observed.clip(0)) - largest).clip(0) / scale.clip(1e-9)
        is_fitted = (self.matched == 0) & ~self._is_whole & (largest > 0)
        return (self.matched + 1) / (self.drawn + 1) * np.exp(-lead * is_fitted)

    def result(self) -> Raw:
        counted = (self.matched + 1) / (self.drawn + 1)
        pvalues = np.minimum(np.maximum(self.fitted(), max(self.floor, LEAST_PVALUE)), counted)
        return Raw(pvalues, pvalues == counted)
