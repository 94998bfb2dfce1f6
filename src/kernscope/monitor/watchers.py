"""Gamblers on fixed views and on learnt witnesses, and the share of the level that each gets.

Each gambler's wealth is a martingale given its own ranks only. So they are combined by a union
bound, in which the shares add up to 1, and not by adding their wealth.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from kernscope.features.axes import Standard
from kernscope.features.values import QUANTITIES
from kernscope.inputs.pooled import Feature
from kernscope.monitor.betting import BETS, Gamblers, unspent
from kernscope.monitor.lens import Lens, region, standard

WINDOWS = (128, 512, 2048)
_SPOT_SHARES = (1 / 20, 1 / 50)
_MOST_CANDIDATES = 128
_COLUMN_SHARE, _LANDMARK_SHARE, _OVERALL_SHARE, _WITNESS_SHARE = 0.3, 0.2, 0.15, 0.35
"""Any windows, spots and shares keep the level, and affect only how soon a change is found."""


class Finding(NamedTuple):
    evidence: float
    """Minus the log of the p-value that this view alone gives, with its share allowed for."""
    view: str
    scale: str
    since: int
    column: int | None = None
    """The encoded column, where no gambler would name it."""


NOTHING = Finding(-np.inf, "", "", 0)


@dataclass
class FixedWatcher:
    """Ranks each row among the reference and the whole stream before it."""

    gamblers: Gamblers
    landmark_rows: list[int]

    @classmethod
    def start(cls, lens: Lens, landmark_rows: np.ndarray) -> Self:
        return cls(Gamblers.start(len(lens.fixed)), landmark_rows.tolist())

    def finding(self, lens: Lens, features: Sequence[Feature]) -> Finding:
        counts = np.array([len(features), len(self.landmark_rows), len(lens.overall_names)])
        shares = [_COLUMN_SHARE, _LANDMARK_SHARE, _OVERALL_SHARE] / counts
        evidence = self.gamblers.peak + np.log(shares).repeat(counts)
        best = int(np.argmax(evidence))
        bet = BETS[self.gamblers.bet[best]]
        end = "highest" if bet.side > 0 else "lowest"
        scale = f"the {end} {100 * bet.share:.1g}% of its values" if bet.side else region(1)
        if (place := best - len(features)) < 0:
            view = f"column {features[best].column!r}"
            if features[best].kind in QUANTITIES:
                view += f", {bet.direction}"
            else:  # a level or a blank is neither higher nor lower
                scale = region(1)
        elif place >= len(self.landmark_rows):
            view = f"{lens.overall_names[place - len(self.landmark_rows)]}, {bet.direction}"
        elif bet.side < 0:
            how = "more" if bet.direction == "lower" else "fewer"
            view = f"{how} rows near reference row {self.landmark_rows[place]}"
            scale = f"its nearest {100 * bet.share:.1g}% of the rows"
        else:
            view = f"the distance to reference row {self.landmark_rows[place]}, {bet.direction}"
        return Finding(float(evidence[best]), view, scale, round(self.gamblers.since[best]))


@dataclass(frozen=True)
class Learnt:
    """From one window, to bet on in the next."""

    witnesses: np.ndarray
    spots: np.ndarray
    standard: Standard
    gamblers: Gamblers


@dataclass
class WitnessWatcher:
    """Learns from each window of the stream how it differs, and bets on that in the next: with
    the MMD witness of each block of features, and with the distances to its most crowded spots.

    Rows are ranked among the kept reference rows and their own window, none of which was learnt
    from. This finds a change that is too diffuse or too local for any fixed view.
    """

    total: np.ndarray
    """Of this window's features."""
    recent: np.ndarray
    """This window's scores."""
    rows: int = 0
    learnt: Learnt | None = None
    finding: Finding = NOTHING

    @classmethod
    def start(cls, lens: Lens, window: int) -> Self:
        return cls(np.zeros(len(lens.features)), np.zeros((window, lens.width), np.float32))

    def play(self, lens: Lens, kept: np.ndarray, features: np.ndarray, chance: np.ndarray) -> None:
        """The rows must lie within one window."""
        number, first = divmod(self.rows, len(self.recent))
        if (learnt := self.learnt) is not None:
            values = _values(features, learnt.witnesses, learnt.spots)
            learnt.gamblers.play(learnt.standard.project(values), chance)
            self._note(lens, learnt.gamblers.peak, number)
        self.recent[first : first + len(features)] = features[:, : lens.width]
        self.total += features.sum(axis=0)
        self.rows += len(features)
        if self.rows % len(self.recent) == 0:
            self._learn(lens, kept)

    def _learn(self, lens: Lens, kept: np.ndarray) -> None:
        witnesses = lens.blocks * self.total[:, None] / len(self.recent)
        spots = _crowded_spots(self.recent, lens.fitted[:, : lens.width])
        scale = standard(_values(lens.fitted, witnesses, spots))
        self.learnt = Learnt(witnesses, spots, scale, Gamblers.start(len(scale)))
        self.learnt.gamblers.watch(scale.project(_values(kept, witnesses, spots)))
        self.total[:] = 0

    def _note(self, lens: Lens, peaks: np.ndarray, number: int) -> None:
        share = _WITNESS_SHARE / len(WINDOWS) / len(peaks) * (unspent(number - 1) - unspent(number))
        best = int(np.argmax(peaks))
        if (evidence := float(peaks[best] + np.log(share))) > self.finding.evidence:
            spots = [("a spot where the stream crowds", region(each)) for each in _SPOT_SHARES]
            view, scale = [*lens.block_names, *spots][best]
            self.finding = Finding(evidence, view, scale, (number - 1) * len(self.recent))


def _values(features: np.ndarray, witnesses: np.ndarray, spots: np.ndarray) -> np.ndarray:
    return np.hstack([features @ witnesses, cdist(features[:, : spots.shape[1]], spots)])


def _crowded_spots(recent: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """For each share, the recent row whose ball of that many recent rows most lacks fitted ones."""
    spots = recent[-min(len(recent) // 4, _MOST_CANDIDATES) :].astype(np.float64)
    # Less each spot's own squared norm, which changes no comparison.
    near, far = ((rows**2).sum(axis=1) - 2 * spots @ rows.T for rows in (recent, fitted))
    ranks = [max(round(share * len(recent)), 3) for share in _SPOT_SHARES]
    chosen = []
    for radius in np.partition(near, ranks, axis=1)[:, ranks].T[:, :, None] + 1e-3:
        inside, expected = (np.mean(squares <= radius, axis=1) for squares in (near, far))
        chosen.append(np.argmax(np.sqrt(inside) - np.sqrt(expected)))
    return spots[chosen]
