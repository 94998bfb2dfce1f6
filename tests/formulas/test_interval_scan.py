"""The scan of a log, and the fit of its pieces, against naive float64 versions."""

from itertools import combinations, pairwise

import numpy as np
import pytest

from kernscope.features.groups import Group, Look
from kernscope.features.pieces import staircases
from kernscope.inference.stretch import _carried
from kernscope.resampling.reordering import Reorder
from kernscope.statistics.interval_scan import IntervalScan, brief_intervals, broad_intervals


@pytest.mark.parametrize(
    "intervals", [broad_intervals(9), broad_intervals(203), brief_intervals(203)]
)
def test_each_view_is_the_largest_mmd_of_an_interval_against_the_rest(rng, intervals):
    count = intervals.edges[-1]
    values = rng.normal(size=(count, 5)) + 3
    groups = [
        Group(slice(0, 3), Look("sum", 1), Look("largest", 1)),
        Group(slice(3, 5), Look("other sum", 1), None),
    ]
    scan, orders = IntervalScan.of(values, groups, intervals), Reorder(count).draw(66, rng)
    draws = scan.draws(orders).values
    assert np.array_equal(orders.parts[0], np.arange(count))
    for view, found in zip(scan.views, draws, strict=True):
        own = values[:, 3:] if view.name == "other sum" else values[:, :3]
        spans = intervals.spans[intervals.spans[:, 2] == [*intervals.kinds].index(view.scale)]
        for resample in (0, 1, 66):
            rows, scores = own[orders.parts[resample]], []
            for start, stop in intervals.edges[spans[:, :2]]:
                gap = rows[start:stop].mean(0) - np.delete(rows, np.s_[start:stop], 0).mean(0)
                squares = gap**2 / (1 / (stop - start) + 1 / (count - stop + start))
                scores.append(squares.max() if view.name == "largest" else squares.sum())
            expected = sum(scores) if view.scale == "many changes" else max(scores)
            assert found[resample] == pytest.approx(expected, rel=1e-4)


def test_a_staircase_is_the_best_of_all_with_so_many_steps(rng):
    trace, weights = rng.normal(size=14), rng.uniform(0.5, 2, 14)

    def left(cuts):
        pieces = [slice(*ends) for ends in pairwise([0, *cuts, 14])]
        if min(piece.stop - piece.start for piece in pieces) < 3:
            return np.inf
        means = [np.average(trace[piece], weights=weights[piece]) for piece in pieces]
        return sum(weights[p] @ (trace[p] - m) ** 2 for p, m in zip(pieces, means, strict=True))

    best = [min(map(left, combinations(range(1, 14), steps))) for steps in range(3)]
    found = staircases(trace, weights, np.arange(15), 2)
    assert found == pytest.approx(np.minimum.accumulate(best))


def test_what_neighbouring_sums_of_an_autoregression_share():
    covariance = 0.8 ** abs(np.arange(10) - np.arange(10)[:, None])
    expected = covariance[:5, 5:].sum() / covariance[:5, :5].sum()
    assert _carried(np.array([9.0]), 5) == pytest.approx(expected)
