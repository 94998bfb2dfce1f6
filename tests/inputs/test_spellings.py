"""Cells as people write them: numbers, units, words, dates, times and tags."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernscope.errors import AmbiguousSpelling, InputError
from kernscope.inputs.batches import TableBatches
from kernscope.inputs.samples import pool
from kernscope.inputs.tables import moments, pooling
from kernscope.io.spellings import number, unit_apart

examples = settings(max_examples=150, deadline=None, derandomize=True, database=None)
MEASURED = [f"{value:.2f}" for value in np.random.default_rng(0).normal(50, 5, 40)]


def decoded(*samples, **options):
    """The features of one column in the user's terms, by level or else by kind."""
    pooled = pool({f"s{i}": {"a": cells} for i, cells in enumerate(samples)}, **options)
    rows = pooled.take(np.arange(pooled.size)).T
    return {
        f.level or f.kind: f.offset + f.scale * row
        for f, row in zip(pooled.features, rows, strict=True)
    }


@examples
@given(st.floats(allow_nan=False))
def test_any_float_is_read_back_with_either_mark(value):
    assert number(repr(value), ".") == value
    assert number(repr(value).replace(".", ","), ",") == value


@examples
@given(
    st.integers(1, 10**13),
    st.sampled_from([",.", ".,", " ,", " .", "'."]),
    st.sampled_from(["{}", "-{}", "({})", "{}-", "\N{MINUS SIGN}{}"]),
    st.sampled_from(["{}", "${}", "USD {}", "{} €", "{}%", "{} km/h", "{}kg", "{} m2"]),
)
def test_amounts_are_read_however_they_are_dressed(cents, marks, sign, dress):
    digits = f"{cents // 100:,}.{cents % 100:02}".translate(str.maketrans(",.", marks))
    text, unit = unit_apart(sign.format(dress.format(digits)))
    assert unit == dress.format("").strip()
    assert number(text, marks[1]) == pytest.approx(cents / (100 if sign == "{}" else -100), 1e-15)


@pytest.mark.parametrize(
    "text", ["5)", "(5", "-5-", "--5", "(5-", "1_000", "1,23", "1.2.3", "", "-", "()", "18-24"]
)
def test_what_is_no_number_is_not_read_as_one(text):
    with pytest.raises(ValueError):  # noqa: PT011
        number(unit_apart(text)[0], ".")


@examples
@given(st.lists(st.text("0123456789.,:-/()$ %ePTdhm", max_size=9), min_size=2, max_size=6))
def test_any_cells_are_encoded_or_refused_by_name(cells):
    try:
        pooled = pool({"x": {"a": cells}})
    except InputError as error:
        assert "'a'" in str(error)  # noqa: PT017
    else:
        np.testing.assert_array_equal(pooled.encode({"a": cells}), pooled.parts[0])


@examples
@given(
    st.lists(
        st.datetimes(dt.datetime(1970, 1, 1), dt.datetime(2060, 1, 1)), min_size=1, max_size=5
    ),
    st.sampled_from(["%Y-%m-%d", *moments.DAYS[:-2]]),
    st.sampled_from(["", " %H:%M:%S", " %I:%M:%S %p"]),
)
def test_dates_are_read_in_any_format_that_one_of_them_settles(dates, day, time):
    dates = [*dates, dt.datetime(2001, 1, 25), dt.datetime(2003, 2, 26)]
    dates = [d.replace(microsecond=0) if time else dt.datetime(*d.timetuple()[:3]) for d in dates]
    found = decoded([date.strftime(day + time) for date in dates])["date"]
    np.testing.assert_allclose(found, np.array(dates, "M8[s]").astype(float), rtol=0, atol=1e-3)


@examples
@given(st.timedeltas(dt.timedelta(-900), dt.timedelta(900)), st.times())
def test_durations_and_times_are_read_as_python_and_pandas_write_them(span, time):
    for text in (str(span), str(pd.Timedelta(span))):
        assert moments.duration(text) == pytest.approx(span.total_seconds(), abs=1e-6)
    since = dt.datetime.combine(dt.date.min, time) - dt.datetime.min
    for text in (str(time), time.strftime("%I:%M:%S.%f %p")):
        assert moments.clock(text) == pytest.approx(since.total_seconds())


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["26:00:00", "0:30:00"], [93_600, 1800]),
        (["1h 30m", "45s", "PT2H", "P1DT1S"], [5400, 45, 7200, 86_401]),
        (["90 s", "2 min", "500 ms"], [90, 120, 0.5]),
        ([dt.timedelta(hours=1), dt.timedelta(days=2)], [3600, 172_800]),
    ],
)
def test_durations_are_seconds(cells, values):
    np.testing.assert_allclose(decoded(cells)["number"], values)


@pytest.mark.parametrize("write", [lambda t: t, str, lambda t: t.strftime("%I:%M %p")])
def test_times_around_midnight_lie_together(write):
    times = [dt.time(23, 30), dt.time(0, 10), dt.time(23, 50), dt.time(1)]
    found = decoded(list(map(write, times[:2])), pl.Series(times[2:]))["clock"]
    np.testing.assert_allclose(found % 86_400, [84_600, 600, 85_800, 3600])
    assert np.ptp(found) == pytest.approx(5400)


def test_times_on_a_made_up_day_are_times_of_day():
    times = pd.to_datetime(pd.Series(["07:30", "09:00", "08:15"]), format="%H:%M")
    np.testing.assert_allclose(decoded(times)["clock"], [27_000, 32_400, 29_700])


@pytest.mark.parametrize("share", [2, 10, 400])
@pytest.mark.parametrize("word", ["ND", "-", "None", "#DIV/0!", "inf"])
def test_words_among_numbers_are_levels(word, share):
    found = decoded([*MEASURED, None], [word] * share)
    assert list(found) == ["number", "blank", word]
    np.testing.assert_allclose(found["number"][:40], np.array(MEASURED, float))
    np.testing.assert_allclose(found[word], np.arange(41 + share) > 40)
    np.testing.assert_allclose(found["blank"], np.arange(41 + share) == 40)


def test_infinities_keep_their_signs():
    found = decoded([1.5, np.inf, 2.5, -np.inf, np.inf])
    np.testing.assert_allclose([found["inf"], found["-inf"]], [[0, 1, 0, 0, 1], [0, 0, 0, 1, 0]])


@pytest.mark.parametrize(
    ("usual", "other", "level"),
    [("{} kg", "{} g", "in g"), ("${}", "EUR {}", "in EUR"), ("{}", "<{}", "< a bound")],
)
def test_another_unit_is_not_taken_for_the_usual_one(usual, other, level):
    found = decoded(list(map(usual.format, MEASURED)), list(map(other.format, MEASURED[:30])))
    np.testing.assert_allclose(found[level], np.arange(70) >= 40)
    np.testing.assert_allclose(found["number"], np.array(MEASURED + MEASURED[:30], float))


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "3+"] * 9,
        ["1st", "2nd", "3rd"] * 9,
        ["18-24", "25-34", "35-44"] * 9,
        [f"{row}{seat}" for row in range(1, 30) for seat in "ABCDEF"] * 3,
        [f"h{i}" for i in range(30)] * 3,
    ],
)
def test_labels_with_digits_stay_labels(cells):
    assert "number" not in decoded(cells)


def test_each_sample_may_have_its_own_spelling():
    found = decoded(["1.234", "0.5"], ["1,234", "0,5"])["number"]
    np.testing.assert_allclose(found, [1.234, 0.5] * 2)
    found = decoded(["02/01/1970", "13/01/1970"], ["01/02/1970", "01/13/1970"])["date"]
    np.testing.assert_allclose(found / 86_400, [1, 12] * 2)


@pytest.mark.parametrize(
    ("cells", "readings"),
    [
        (["1,234", "5,678"], {"decimal-point": [1234, 5678], "decimal-comma": [1.234, 5.678]}),
        (["2/1/1970", "1/1/1970"], {"day-first": [86_400, 0], "month-first": [31 * 86_400, 0]}),
    ],
)
def test_an_ambiguous_spelling_names_what_settles_it(cells, readings):
    with pytest.raises(AmbiguousSpelling, match=f"'{cells[0]}'.*types={{'a': ") as caught:
        decoded(cells)
    assert (caught.value.column, caught.value.readings) == ("a", tuple(readings))
    for way, values in readings.items():
        (found,) = decoded(cells, types={"a": way}).values()
        np.testing.assert_allclose(found, values, atol=1e-9)


def test_three_decimals_are_ambiguous_only_if_more_than_the_unit_is_at_stake():
    np.testing.assert_allclose(decoded(["9.868", "10.250"])["number"], [9.868, 10.25])
    for samples in ([["950", "1.250"]], [["9.868", "10.250"], [9868, 10_250]]):
        with pytest.raises(AmbiguousSpelling):
            decoded(*samples)


def test_later_batches_are_read_as_the_reference_was():
    fitted = TableBatches.fit({"x": {"a": ["0,5 kg", "1,25 kg", "2,125 kg"]}}, True, None)
    batches = pickle.loads(pickle.dumps(fitted))
    features = batches.encoder.features
    rows = batches("batch", {"a": ["1,500 kg", "1,500 g", "lost", None]})
    found = [f.offset + f.scale * row for f, row in zip(features, rows.T, strict=True)]
    assert [f.level or f.kind for f in features] == ["number", "blank", "(other)"]
    np.testing.assert_allclose(found, [[1.5, 1.5, 1.25, 1.25], [0, 0, 0, 1], [0, 1, 1, 0]])
    assert batches("batch", {"a": np.inf})[0, 2] > 0


def test_a_large_table_marks_an_infinity_that_its_subset_missed(monkeypatch):
    monkeypatch.setattr(pooling, "FITTED_CELLS", 0)
    values = np.random.default_rng(0).normal(size=200_000)
    values[[7, 11]] = np.inf, np.nan
    found = decoded(values)
    assert np.flatnonzero(found["(other)"]).tolist() == [7]
    assert np.flatnonzero(found["blank"]).tolist() == [11]


@pytest.mark.parametrize(
    "write",
    [
        list,
        lambda rows: [row and set(row) for row in rows],
        lambda rows: pd.Series([None if row is None else tuple(row) for row in rows]),
        lambda rows: [None if row is None else str(row) for row in rows],
        pl.Series,
    ],
)
def test_tags_are_compared_whatever_holds_them(write):
    pairs, ragged = [["red", "big top"], ["new", "red"]] * 3, [["new"], [], None] * 3
    found = decoded(write(pairs), write(ragged))
    rows = pairs + ragged
    assert set(found) == {"red", "big top", "new", "blank"}
    np.testing.assert_allclose(found.pop("blank"), [row is None for row in rows])
    for tag, held in found.items():
        np.testing.assert_allclose(held, [tag in (row or ()) for row in rows])


def test_a_lone_series_of_tags_is_a_table():
    tags = pd.Series([["a", "b"], ["b"], []] * 4)
    assert {feature.level for feature in pool({"x": tags, "y": tags}).features} == {"a", "b"}


@pytest.mark.parametrize("hold", [list, np.array, pd.Series, pl.Series])
def test_bytes_are_labels(hold):
    found = decoded(hold(["né".encode(), b"\xff", b"a"]), ["né", "a", "a"])
    np.testing.assert_allclose(found["né"], [1, 0, 0, 1, 0, 0])
    assert len(found) == 3


def test_ragged_measurements_are_refused_unless_they_are_ignored():
    table = {"a": [[0.5], [0.5, 1.5], []], "b": [1, 2, 4], "c": [{"k": 1}] * 3}
    with pytest.raises(InputError, match="'a' holds nested values"):
        pool({"x": table})
    assert pool({"x": table}, types={"a": "ignore", "c": "ignore"}).width == 1
