"""The one pass behind the default test of whether samples differ: a blind fit, then sums by bin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernscope._runtime.arrays import Array, to_dense
from kernscope.engine.bins import UNUSED, Bins
from kernscope.engine.row_sums import over_blocks, sum_rows
from kernscope.engine.runner import Runner, Task
from kernscope.features.cells import CellKind, Counts, add_counts, count_marks
from kernscope.features.conditions import Rules, surprising_pairs
from kernscope.features.feature_map import FeatureMap, FeatureSet, Seen
from kernscope.features.landmarks import searched_rows
from kernscope.features.probes import Probe, ProbeFit
from kernscope.features.scores import NormalScores
from kernscope.inputs.blind import Blind
from kernscope.statistics.cell_views import CellScan, CellSums, RuleSums
from kernscope.statistics.ladder_views import ExactLadder, SharedWords
from kernscope.statistics.near_linear import NearLinearLadder, Sketch, Sketched
from kernscope.statistics.repeats import Copies

_NANOSECONDS_TO_A_ROW = 3e3


@dataclass(frozen=True, eq=False)
class Summed:
    """What the pass leaves."""

    map: FeatureMap
    probes: Mapping[str, Probe]
    sums: dict[str, np.ndarray]
    """By feature set or probe, (bins, features)."""
    ladder: ExactLadder | NearLinearLadder | SharedWords
    cells: CellSums
    rules: RuleSums
    copies: Copies


class SamplePass:
    """Fitted once. It can then sum the rows by any bins."""

    def __init__(
        self,
        data: Blind,
        sets: Sequence[FeatureSet],
        probes: Mapping[str, ProbeFit],
        exact: bool,
        single: bool,
        runner: Runner,
    ) -> None:
        self._data, self._exact, self._runner = data, exact, runner
        pooled, local, rows = data.pooled, runner.local(), searched_rows(data)
        self._map, seen = FeatureMap.fit(data, sets, local, single)
        self._whole = seen if exact and seen.rows.shape[0] == pooled.size else None
        """The fit's view of the rows, if it has seen them all."""
        searches: list[Task] = [Task(CellScan, pooled, self._map.scores, rows)]
        if isinstance(self._map.scores, NormalScores):
            if rows.shape[0] > seen.rows.shape[0]:
                seen = Seen(self._map, rows, self._map.scores.of(rows))
            searches += [Task(fit, pooled, seen) for fit in (surprising_pairs, *probes.values())]
        self._scan, *found = local.keep(searches, _NANOSECONDS_TO_A_ROW * rows.shape[0])
        self._rules = found[0] if found and found[0] and len(found[0][0]) else None
        self._probes = {name: own for name, own in zip(probes, found[1:], strict=False) if own}
        self._sets = self._map.applicable(sets)
        self._sets += [FeatureSet(name, probe) for name, probe in self._probes.items()]

    def sum(self, bins: Bins, is_copy: np.ndarray | None) -> Summed:
        pooled, ladder = self._data.pooled, self._ladder(bins)
        sketch = ladder.sketch if isinstance(ladder, NearLinearLadder) else None
        rules = self._rules[0] if self._rules else None
        summer = _Summer(self._map, self._sets, self._scan.kinds, rules, sketch, bins.count)
        if self._whole is None:
            blocks = over_blocks(summer, pooled, bins, self._runner)
        else:
            tasks = [Task(self._whole.computed, each) for each in self._sets]
            self._runner.local().keep(tasks, _NANOSECONDS_TO_A_ROW * pooled.size)
            order = self._data.order
            blocks = iter([summer.of(self._whole, bins.of_row[order], bins.weights_of(order))])
        sums: dict[str, np.ndarray] = {}
        counts: Counts = []
        ruled = np.zeros((len(rules or ()), bins.count))
        for block in blocks:
            sums = {name: values + sums.get(name, 0) for name, values in block.sums.items()}
            counts = add_counts(counts, block.counts)
            if block.ruled is not None:
                ruled += block.ruled
            if block.sketched is not None and isinstance(ladder, NearLinearLadder):
                ladder.add(block.sketched)
        for each in self._sets:
            if each.fit is not None:
                sums[each.name] = self._map.axes(each).project_sums(sums[each.name], bins.sizes)
        cells, copies = CellSums(self._scan, counts, bins), Copies(pooled, is_copy, bins)
        ruled_sums = RuleSums(self._rules, ruled, bins)
        return Summed(self._map, self._probes, sums, ladder, cells, ruled_sums, copies)

    def _ladder(self, bins: Bins) -> ExactLadder | NearLinearLadder | SharedWords:
        data, runner = self._data, self._runner
        if self._exact:
            return ExactLadder.sum(self._map.landmarks, data.pooled, bins, runner)
        if data.original.kind == "text":
            return SharedWords(data, bins, runner.local())
        return NearLinearLadder(data, self._map, bins, runner.local())


class _Kept(NamedTuple):
    sums: dict[str, np.ndarray]
    counts: Counts
    ruled: np.ndarray | None
    sketched: Sketched | None


@dataclass(frozen=True, eq=False)
class _Summer:
    """All that is kept of a block of rows."""

    map: FeatureMap
    sets: Sequence[FeatureSet]
    kinds: Sequence[CellKind]
    rules: Rules | None
    sketch: Sketch | None
    bins: int

    def __call__(self, rows: Array, members: np.ndarray, weights: np.ndarray | None) -> _Kept:
        return self.of(self.map.transform(rows), members, weights)

    def of(self, seen: Seen, members: np.ndarray, weights: np.ndarray | None) -> _Kept:
        places = np.where(members == UNUSED, self.bins, members)
        sums = {
            each.name: to_dense(sum_rows(seen.computed(each), places, self.bins + 1, weights))[:-1]
            for each in self.sets
        }
        return _Kept(
            sums,
            count_marks(self.kinds, self.bins, seen.rows, members, weights),
            self.rules.count(self.bins, seen.rows, members, weights) if self.rules else None,
            self.sketch(seen, members, weights) if self.sketch else None,
        )
