"""How the monitor divides its level among views, windows and looks."""

import numpy as np
import pytest

import kernscope as ks
from kernscope.monitor import guards
from kernscope.monitor.betting import unspent
from kernscope.monitor.guards import GUARD_SHARE, EventGuard, SeriesGuard
from kernscope.monitor.scout import SCOUT_SHARE
from kernscope.monitor.verdict import settled_status
from kernscope.monitor.watchers import NOTHING, WINDOWS

WEALTH = 50.0
"""The log of a wealth that makes one gambler the richest, whatever its share."""


@pytest.fixture
def state(rng):
    return ks.Monitor(rng.standard_normal((90, 3)), series=False, rng=0)._state


def fixed_shares(state):
    peaks = state.fixed.gamblers.peak
    for richest in np.eye(len(peaks)):
        peaks[:] = WEALTH * richest
        yield np.exp(state.fixed.finding(state.lens, state.features).evidence - WEALTH)


def witness_shares(state, windows):
    watcher = state.witnesses[0]
    for number in range(1, windows + 1):
        for richest in np.eye(len(state.lens.block_names) + 2):
            watcher.finding = NOTHING
            watcher._note(state.lens, WEALTH * richest, number)
            yield np.exp(watcher.finding.evidence - WEALTH)


def test_the_gamblers_shares_and_what_is_kept_for_later_windows_add_up_to_one(state):
    windows = 20
    witnesses = len(WINDOWS) * sum(witness_shares(state, windows)) / (1 - unspent(windows))
    assert sum(fixed_shares(state)) + witnesses == pytest.approx(1)


def test_the_pvalues_allow_for_the_guard_and_for_the_other_columns(state):
    state.fixed.gamblers.peak[1] = WEALTH
    share = np.exp(state.fixed.finding(state.lens, state.features).evidence - WEALTH)
    share *= 1 - SCOUT_SHARE
    status = settled_status(state)
    assert status.pvalue * np.exp(WEALTH) == pytest.approx(1 / share / (1 - GUARD_SHARE))
    assert [row.pvalue * np.exp(WEALTH) for row in status.columns] == pytest.approx(
        [3 / (1 - SCOUT_SHARE)]
    )


def test_the_suspects_shares_and_what_is_kept_for_later_searches_add_up_to_the_scouts(rng):
    monitor, shares = ks.Monitor(rng.standard_normal((300, 2)), series=False, rng=0), {}
    for _ in range(24):
        monitor.update(rng.normal(1, size=(256, 2)))
        inquiries = monitor._state.scout.inquiries
        shares |= {own.start: np.exp(own.log_shares).sum() for own in inquiries}
    assert list(shares) == [256, 512, 1024, 2048, 4096, 6144]
    assert sum(shares.values()) == pytest.approx(SCOUT_SHARE * (1 - unspent(6 / 4)))


def test_the_event_guard_bets_its_share_on_a_binomial_likelihood_ratio(rng):
    reference, batch = rng.random((300, 1)), rng.random((40, 1))
    batch[:15] += 100
    guard = EventGuard.fit(reference, np.arange(100))
    guard.play(batch, 0)
    ratios = [
        odds**count / (1 + allowed * (odds - 1)) ** 40
        for count, allowed in ((15, 3 / 300), (0, 0.03))
        for odds in (2, 8)
    ]
    expected = GUARD_SHARE * (1 - unspent(1)) * np.mean(ratios)
    assert guard.finding.evidence == pytest.approx(np.log(expected))


def test_the_series_guard_spreads_its_share_over_its_looks(monkeypatch, rng):
    chances = []
    monkeypatch.setattr(guards, "find_break", lambda runs, chance: chances.append(chance))
    guard = SeriesGuard.fit(rng.random((100, 1)), 1, 0.01)
    for look in range(30):
        guard.play(rng.random((32, 1)), 32 * look)
    assert sum(chances) == pytest.approx(0.01 * GUARD_SHARE * (1 - unspent(30)))
