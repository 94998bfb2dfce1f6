"""The monitor on faults in a few rows: what it finds, what it says, and its level."""

import re

import numpy as np
import pandas as pd
import pytest

import kernscope as ks
from kernscope.monitor.betting import RISING


def loans(rng, n):
    income = rng.lognormal(8, 0.4, n).round(2)
    country = rng.choice(["NO", "PE", "JP"], n)
    return pd.DataFrame(
        {
            "income": income,
            "term": rng.integers(6, 90, n),
            "score": rng.normal(size=n),
            "visits": rng.normal(size=n),
            "country": country,
            "currency": pd.Series(country).map({"NO": "krone", "PE": "sol", "JP": "yen"}),
            "branch": rng.choice(list("abcdefgh"), n),
        }
    )


def filled(rows, rng):
    rows.loc[::25, "term"] = 47


def rounded(rows, rng):
    rows.loc[::8, "income"] = rows.income.round(-2)


def new_level(rows, rng):
    rows.loc[::50, "branch"] = "z"


def broken_join(rows, rng):
    rows.loc[::25, "currency"] = rng.permutation(rows.currency[::25])


def segment(rows, rng):
    moved = rng.random(len(rows)) < 0.7
    rows.loc[moved & (rows.branch == "a"), "score"] = abs(rows.score)


def linked(rows, rng):
    rows.loc[::2, "visits"] = np.sign(rows.visits) * abs(rows.score)


def two_modes(rows, rng):
    rows["score"] = 0.88 * rng.choice([-1, 1], len(rows)) + 0.47 * rows.score


def watched(reference, stream, batch=500):
    monitor = ks.Monitor(reference, rng=0)
    return [monitor.update(stream[i : i + batch]) for i in range(0, len(stream), batch)][-1]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (filled, r"Column 'term' is exactly 47 in [45]\.\d% of rows, against [01]\.\d% in the ref"),
        (rounded, r"Column 'income' is a multiple of 100 in 12\.\d% of rows, against 0\.0%"),
        (new_level, r"Column 'branch' is a new or rare value in [12]\.\d% of rows, against 0\.0%"),
        (broken_join, r"Column '(country|currency)' .* chiefly '(currency|country)', in [23]\.\d%"),
        (segment, r"Column 'branch' is 'a' and 'score' is (under|at most|over|at least) "),
        (linked, r"The relation of columns 'score' and 'visits' has changed\."),
        (two_modes, r"The distribution of column 'score' has changed\."),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_fault_is_found_and_leads_the_status(fault, words):
    rng = np.random.default_rng(0)
    reference, stream = loans(rng, 3000), loans(rng, 3000)
    fault(stream, rng)
    status = watched(reference, stream)
    assert re.match(words, status.finding)
    assert str(status).splitlines()[1] == status.finding == status.to_dict()["finding"]


def test_a_broken_tie_among_many_columns(rng):
    parts = rng.normal(size=(3000, 12))
    total = parts.sum(axis=1) + np.repeat([0.2, 0.3], 1500) * rng.normal(size=3000)
    status = watched(*np.split(np.c_[parts, total], 2))
    assert status.finding == "Rows stray further from the linear ties among the columns."


def test_a_late_fault_is_dated_and_its_column_listed(rng):
    reference, stream = rng.normal(size=(2000, 3)), rng.normal(size=(7000, 3))
    stream[3300::30, 1] = 0.25
    status = watched(reference, stream)
    assert [(row.name, row.level) for row in status.columns] == [("1", "exactly 0.25")]
    assert status.since == pytest.approx(3300, abs=300)


def test_a_shift_in_every_column_is_not_told_as_one_segment(rng):
    status = watched(rng.normal(size=(2000, 3)), rng.normal(0.5, size=(1500, 3)))
    assert re.fullmatch(r"Columns '\d', '\d', '\d' have changed\.", status.finding)


def test_a_change_of_precision_makes_no_heap(rng):
    reference, stream = rng.normal(size=(2, 3000, 2)).round(2)
    reference[::15, 0] = stream[::15, 0] = 0.3
    monitor = ks.Monitor(reference.astype(np.float32), series=False, rng=0)
    monitor.update(stream)
    proof = monitor._state.scout.proof
    assert proof.claim.view != "heaped values" or proof.finding.evidence < 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("centre", "spread"), [(0, 1e-300), (1, 1e-10), (0, 1e307)])
def test_values_that_float32_cannot_hold_are_searched(centre, spread, rng):
    assert not watched(*(centre + spread * rng.normal(size=(2, 400, 4)))).alarm


@pytest.mark.parametrize("width", [2, 1500])
def test_each_later_row_is_ranked_once_among_rows_that_no_search_saw(width, rng):
    """With many columns the ring of latest rows is short, and a batch outruns it."""
    monitor = ks.Monitor(rng.normal(size=(90, width)), series=False, rng=0)
    for count in (1, 200, 700, 3, 300):
        monitor.update(rng.normal(0.5, size=(count, width)))
    scout = monitor._state.scout
    assert not np.isin(scout.kept.rows[:, 0], scout.unranked.rows[:, 0]).any()
    assert [own.start for own in scout.inquiries] == [256, 512, 1024]
    for inquiry in scout.inquiries:
        assert set(inquiry.gamblers.counts.sum(axis=1)) == {60 + 1204 - inquiry.start}


def test_suspects_picked_from_noise_keep_villes_bound():
    assert np.allclose(RISING.mean(axis=0), 1)
    peaks = []
    for rng in map(np.random.default_rng, range(25)):
        rows = rng.standard_t(4, (1300, 4)).round(1)
        monitor = ks.Monitor(rows[:300], series=False, rng=rng)
        monitor.update(rows[300:])
        peaks += [peak for own in monitor._state.scout.inquiries for peak in own.gamblers.peak]
    assert len(peaks) > 300
    assert 0.01 < np.mean(np.array(peaks) >= np.log(10)) < 0.1


@pytest.mark.parametrize(("is_table", "value"), [(True, 23456.789), (False, 0.7)])
def test_a_value_that_was_filled_in_is_given_with_every_digit(is_table, value, rng):
    reference, stream = value * rng.lognormal(0, 0.5, (2, 1500, 2))
    stream[rng.random(1500) < 0.08, 1] = value
    if is_table:
        reference, stream = ({"a": own[:, 0], "b": own[:, 1]} for own in (reference, stream))
    assert f"is exactly {value} in" in str(ks.Monitor(reference, rng=0).update(stream))
