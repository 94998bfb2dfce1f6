"""Gamblers on fixed views and on learnt witnesses, and the share of the level that each gets.

Each gambler's wealth is a martingale given its own ranks only. So they are combined by a union
bound, in which the shares add up to 1, and not by adding their wealth.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from kernscope.monitor.betting import BETS, Gamblers, unspent
from kernscope.monitor.views import Standard, Views, region

WINDOWS = (128, 512, 2048)
_SPOT_SHARES = (1 / 20, 1 / 50)
_MOST_CANDIDATES = 128
_COLUMN_SHARE, _LANDMARK_SHARE, _OVERALL_SHARE, _WITNESS_SHARE = 0.3, 0.2, 0.15, 0.35


class Finding(NamedTuple):
    evidence: float
    """Minus the log of the p-value that this view alone gives, with its share allowed for."""
    view: str
    scale: str
    since: int


class FixedWatcher:
    """Ranks each row among the reference and the whole stream before it."""

    def __init__(self, views: Views, columns: list[str], landmark_rows: list[int]) -> None:
        self._names = [
            *(f"column {name!r}" for name in columns),
            *(f"reference row {row}" for row in landmark_rows),
            *views.overall_names,
        ]
        self._landmarks = range(len(columns), len(columns) + len(landmark_rows))
        counts = np.array([len(columns), len(landmark_rows), len(views.overall_names)])
        shares = [_COLUMN_SHARE, _LANDMARK_SHARE, _OVERALL_SHARE] / counts
        self._log_shares = np.log(shares).repeat(counts)
        self.gamblers = Gamblers(len(self._names))

    def finding(self) -> Finding:
        evidence = self.gamblers.peak + self._log_shares
        best = int(np.argmax(evidence))
        bet = BETS[self.gamblers.bet[best]]
        end = "highest" if bet.side > 0 else "lowest"
        scale = f"the {end} {100 * bet.share:.1g}% of its values" if bet.side else region(1)
        view = f"{self._names[best]}, {bet.direction}"
        if best in self._landmarks and bet.side < 0:
            view = (
                f"{'more' if bet.direction == 'lower' else 'fewer'} rows near {self._names[best]}"
            )
            scale = f"its nearest {100 * bet.share:.1g}% of the rows"
        elif best in self._landmarks:
            view = f"the distance to {view}"
        return Finding(float(evidence[best]), view, scale, round(self.gamblers.since[best]))


class WitnessWatcher:
    """Learns from each window of the stream how it differs, and bets on that in the next: with
    the MMD witness of each block of features, and with the distances to its most crowded spots.

    Rows are ranked among the kept reference rows and their own window, none of which was learnt
    from. This finds a change that is too diffuse or too local for any fixed view.
    """

    def __init__(self, views: Views, kept: np.ndarray, window: int) -> None:
        self._views, self._kept = views, kept
        self._rows = 0
        self._total = np.zeros(kept.shape[1])
        self._recent = np.zeros((window, views.width), np.float32)
        self._gamblers: Gamblers | None = None
        self.finding = Finding(-np.inf, "", "", 0)

    def play(self, features: np.ndarray, chance: np.ndarray) -> None:
        """The rows must lie within one window."""
        number, first = divmod(self._rows, len(self._recent))
        if self._gamblers is not None:
            self._gamblers.play(self._standard(self._values(features)), chance)
            self._note(self._gamblers.peak, number)
        self._recent[first : first + len(features)] = features[:, : self._views.width]
        self._total += features.sum(axis=0)
        self._rows += len(features)
        if self._rows % len(self._recent) == 0:
            self._learn()

    def _learn(self) -> None:
        views = self._views
        self._witnesses = views.blocks * self._total[:, None] / len(self._recent)
        self._spots = _crowded_spots(self._recent, views.fitted[:, : views.width])
        self._standard = Standard(self._values(views.fitted))
        kept = self._standard(self._values(self._kept))
        self._gamblers = Gamblers(kept.shape[1])
        self._gamblers.watch(kept)
        self._total[:] = 0

    def _values(self, features: np.ndarray) -> np.ndarray:
        distances = cdist(features[:, : self._views.width], self._spots)
        return np.hstack([features @ self._witnesses, distances])

    def _note(self, peaks: np.ndarray, number: int) -> None:
        share = _WITNESS_SHARE / len(WINDOWS) / len(peaks) * (unspent(number - 1) - unspent(number))
        best = int(np.argmax(peaks))
        if (evidence := float(peaks[best] + np.log(share))) > self.finding.evidence:
            spots = [("a spot where the stream crowds", region(each)) for each in _SPOT_SHARES]
            view, scale = [*self._views.block_names, *spots][best]
            self.finding = Finding(evidence, view, scale, (number - 1) * len(self._recent))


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
