"""A column's p-value allows for every column and every kind of evidence that was tried."""

import numpy as np
import pytest

import kernscope as ks
from kernscope.explain.column_scan import ColumnScan
from kernscope.kernels import Linear
from kernscope.statistics.link_views import link_families

QUICK = {"n_resamples": 199, "series": False, "rng": 0}


def test_a_change_is_judged_against_the_best_of_every_kind_on_each_labelling(rng):
    x, y = rng.standard_normal((2, 300, 4))
    evidence = ks.two_sample(x, y + np.array([0.2, 0.1, 0, 0]), kernel=Linear(), **QUICK)._evidence
    scan = ColumnScan(evidence, evidence.data)
    kinds = [(scan._kinds["scores"], 1.0), (scan._kinds["intervals"], 0.2)]
    bars = [np.quantile(own.largest, 0.9) - 2 * np.log(share) for own, share in kinds]
    largest = np.max([own.largest - bar for (own, _), bar in zip(kinds, bars, strict=True)], axis=0)
    assert len(scan.findings) == 4
    for finding in scan.findings:
        best = max(
            own.observed[own.entries.features == int(finding.name)].max() - bar
            for (own, _), bar in zip(kinds, bars, strict=True)
        )
        assert finding.pvalue == pytest.approx(np.mean(largest >= best - 1e-4), abs=0.006)


@pytest.mark.parametrize(("width", "tables"), [(3, 1), (100, 2)])
def test_a_link_is_judged_against_the_best_of_both_sides_on_each_pairing(width, tables, rng):
    result = ks.independence(*rng.standard_normal((2, 48, width)), **QUICK)
    links = result._links
    [family] = link_families(links.data, links.sides, links.runner)
    parts = [
        own for own in family.draws(links.pairings).parts if own.crossing.handicaps is not None
    ]
    assert len(parts) == tables
    largest = np.max([own.values[-1] for own in parts], axis=0)
    for side, own in zip("xy", (parts[0], parts[-1]), strict=True):
        best = min(row.pvalue for row in result.columns() if row.side == side)
        assert best == pytest.approx(np.mean(largest >= own.values[-1, 0]), abs=0.006)
