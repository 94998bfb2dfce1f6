"""Which columns are tested, and what the others say about the rows."""

import numpy as np
import pandas as pd
import pytest

from kernscope import InputError, Monitor, two_sample
from kernscope.inputs.batches import TableBatches
from kernscope.inputs.samples import pool, pool_sides
from kernscope.inputs.tables import pooling, rare, sources

N = 240


def draw(seed):
    return np.random.default_rng(seed)


def beside(name, *columns):
    return {
        f"s{i}": pd.DataFrame({name: values, "v": draw(i).normal(size=len(values))})
        for i, values in enumerate(columns)
    }


def used(pooled):
    return {feature.column for feature in pooled.features}


def days(start, span, seed=0):
    return np.datetime64(start, "D") + draw(seed).integers(span, size=N)


def visits(first, count=24, form=None):
    numbers = draw(first).permutation(np.arange(N) % count) + first
    return numbers if form is None else list(map(form.format, numbers))


def same_groups(found, labels):
    pairs = set(zip(found, labels, strict=True))
    return len(pairs) == len(set(found)) == len(set(labels))


COUNTS = [draw(0).poisson(30, N), draw(1).poisson(300, N)]
WAITS = [np.sort(draw(0).gamma(2, 5, N)), np.sort(draw(1).gamma(2, 50, N))]
NAMES = ["no", "Index", "row", "created", "timestamp", "timestamp_diff", "time", "user", "ID", "t"]


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        *((name, COUNTS) for name in NAMES),
        *((name, WAITS) for name in ("time", "period", "day", "id")),
        ("pipe_id", COUNTS),
        ("index", [draw(i).normal(1e7 * (5 + i), 1e7, N).round() for i in (0, 1)]),
        ("time", [np.sort(draw(i).uniform(0, 10**i, N)) for i in (0, 1)]),
        ("fault code", [visits(0, form="E{:03}"), visits(24, form="E{:03}")]),
        ("timestamp", [["early"] * N, ["late", "early"] * (N // 2)]),
        ("dob", [days("2023-01-01", 200), days("2024-01-01", 200)]),
        ("birthDate", [np.sort(days("1950-01-01", 9000)), np.sort(days("1990-01-01", 9000))]),
        ("built", [days("1950-01-01", 9000), days("1990-01-01", 9000)]),
        ("due", [days("2024-01-01", 300), days("2024-02-01", 300)]),
        ("store", [visits(0, 3, "s{}"), visits(3, 3, "s{}")]),
        ("subject", [["art", "law"] * 50, ["maths", "music"] * 50]),
        ("store_id", [visits(0, 40), visits(2, 40)]),
        ("user_id", [visits(0, 40), np.full(N, -1)]),
        ("user_id", [visits(0, 100), np.where(np.arange(N) % 3, visits(100, 100), 0)]),
        ("patient_id", [visits(0), visits(0)[::-1]]),
        *((f"{name}_id", [visits(0, 3), visits(10, 3)]) for name in ("status", "batch", "device")),
        ("error_id", [visits(0), visits(24)]),
        ("plan", [visits(0, form="P{}"), visits(24, form="P{}")]),
        ("revenue", [np.sort(draw(0).normal(mean, 5e6, N)) for mean in (1.1e9, 2e9)]),
        ("bytes", [np.sort(draw(0).uniform(low, low + 3e8, N)) for low in (1e9, 2e9)]),
        ("hire_date", [np.sort(days("2023-01-01", 300)), np.sort(days("2024-01-01", 300))]),
        ("licensed", [np.sort(days("1970-01-01", 9000)), np.sort(days("1995-01-01", 9000))]),
        ("month", [["May", "June"] * 50, ["June", "July"] * 50]),
    ],
)
def test_measurements_and_categories_are_compared_whatever_their_names(name, columns):
    pooled = pool(beside(name, *columns))
    assert name in used(pooled)
    assert pooled.context.subjects is None


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("sold", [days("2024-03-01", 30), days("2024-04-01", 30)]),
        ("sold", [days("2020-01-01", 1500), days("2024-04-01", 7)]),
        ("sold", [days("2024-03-01", 1), days("2024-03-02", 1)]),
        ("ShipDate", [days("2024-03-01", 30).astype(str), days("2024-03-08", 30).astype(str)]),
        ("date_key", [20240301 + np.arange(N) % 28, 20240401 + np.arange(N) % 28]),
        ("month", [np.full(N, 3), np.full(N, 4)]),
        ("report_month", [np.full(N, 202403), np.full(N, 202404)]),
        *((name, [np.full(N, 20240301), np.full(N, 20240401)]) for name in ("load_dt", "stand")),
        ("Datum", np.split(np.arange("1980-01", "2020-01", dtype="M8[M]").astype("M8[D]"), 2)),
        ("seen", np.split(1.7e9 + draw(0).exponential(60, 2 * N).cumsum(), 2)),
        ("time", [np.arange(N) / 8, 30 + np.arange(N) / 8]),
        ("t", [np.tile(np.arange(60), 4), np.tile(np.arange(60, 120), 4)]),
        ("time", np.split(draw(0).exponential(size=2 * N).cumsum(), 2)),
    ],
)
def test_the_rows_time_is_left_out_and_given(name, columns):
    pooled = pool(beside(name, *columns))
    assert used(pooled) == {"v"}
    assert same_groups(pooled.context.times, np.concatenate(columns))


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("month", [["March"] * N, ["April"] * N]),
        ("month", [["Jan", "Feb"] * N, ["Mar", "Apr"] * N]),
        ("Quarter", [["Q1"] * N, ["Q2"] * N]),
    ],
)
def test_the_name_of_a_batchs_month_is_left_out(name, columns):
    assert used(pool(beside(name, *columns))) == {"v"}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("customer_id", draw(0).permutation(10**5)[: 2 * N]),
        ("patient_id", np.arange(2 * N) // 4),
        ("date", np.datetime64("2024-01-01") + np.arange(2 * N)),
        ("email", [f"u{i}@example.org" for i in range(2 * N)]),
    ],
)
def test_a_column_that_is_left_out_keeps_its_blanks(name, values):
    whole = beside(name, values)["s0"]
    x, y = whole[:N], whole[N:]
    lost = y.assign(**{name: y[name].mask(draw(1).random(N) < 0.6)})
    pooled = pool({"x": x, "y": lost})
    (place,) = [j for j, feature in enumerate(pooled.features) if feature.column == name]
    assert pooled.features[place].kind == "blank"
    np.testing.assert_array_equal(pooled.parts[1][:, place] > 0, lost[name].isna())
    assert used(pool({"x": x, "y": lost}, missing="raise")) == {"v"}
    result = two_sample(x, lost, n_resamples=199, rng=0)
    assert result.reject
    assert f"  {name}: " in str(result)
    assert not Monitor(x, rng=0).update(y).alarm
    status = Monitor(x, rng=0).update(lost)
    assert status.alarm
    assert name in str(status).partition("Note")[0]


def test_a_batch_may_lack_a_column_that_is_left_out():
    table = beside("order_id", draw(0).permutation(10**5)[:N])["s0"]
    batches = TableBatches.fit({"reference": table}, True, None)
    np.testing.assert_array_equal(batches("batch", table[["v"]]), batches("batch", table))


@pytest.mark.parametrize("name", ["", "Unnamed: 0", "index", "level_0"])
@pytest.mark.parametrize("stacked", [False, True])
def test_a_written_index_is_left_out(name, stacked):
    rows = np.sort(draw(0).choice(50_000, 2 * N, replace=False)).reshape(2, N)
    columns = [np.arange(N) % 60, np.arange(N) % 80] if stacked else draw(1).permuted(rows, axis=1)
    assert used(pool(beside(name, *columns))) == {"v"}


@pytest.mark.parametrize("adaptive", [True, False])
@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("patient_id", [visits(0), visits(100)]),
        ("Mouse", [visits(0, 3), visits(3, 3)]),
        ("donor", [visits(0, 4, "D{}"), visits(4, 4, "D{}")]),
        ("plot_id", [visits(0, form="p{}"), visits(24, form="p{}")]),
        ("customerId", [visits(0, 60), visits(10, 60)]),
        ("who", [visits(0, form="P{:03}"), visits(24, form="P{:03}")]),
        ("who", [visits(0, form="sub-{}"), visits(24, form="sub-{}")]),
        ("who", [visits(0, form="9f{:014x}"), visits(24, form="9f{:014x}")]),
        ("mouse_id", [[f"{k // 2}{'AB'[k % 2]}" for k in visits(first)] for first in (0, 24)]),
        ("user_id", [visits(0, form="9{:019}"), visits(24, form="9{:019}")]),
        ("session", [visits(0)]),
        ("patient_id", [visits(0, 3), visits(10, 3)]),
        ("ptid", [visits(0), visits(24)]),
        ("machine", [visits(0, 20, "M{}"), visits(20, 20, "M{}")]),
    ],
)
def test_a_repeated_identifier_marks_subjects(name, columns, adaptive):
    pooled = pool(beside(name, *columns), adaptive=adaptive)
    assert used(pooled) == {"v"}
    assert pooled.context.subject_column == name
    assert same_groups(pooled.context.subjects, np.concatenate(columns))


def test_the_coarsest_identifier_marks_subjects_and_a_blank_stands_alone():
    patients = np.where(np.arange(N) < 2, np.nan, np.arange(N) // 12)
    table = beside("patient_id", patients)["s0"].assign(encounter_id=np.arange(N) // 3)
    pooled = pool({"x": table})
    assert [f.column for f in pooled.features if f.kind != "blank"] == ["v"]
    assert same_groups(pooled.context.subjects, [-1, -2, *patients[2:]])


@pytest.mark.parametrize("stored", [False, True])
def test_an_index_gives_subjects_times_and_keys(stored, tmp_path):
    def log(first):
        levels = [pd.date_range("2024", periods=10), range(first, first + 6)]
        index = pd.MultiIndex.from_product(levels, names=["day", "patient"])
        return pd.DataFrame({"v": draw(first).normal(size=60), "ward": list("ab") * 30}, index)

    samples = {"x": log(0), "y": log(6)}
    if stored:
        for name, table in samples.items():
            samples[name] = tmp_path / f"{name}.parquet"
            table.to_parquet(samples[name])
    context = pool(samples).context
    assert context.timed
    assert same_groups(context.times, np.arange(120) % 60 // 6)
    assert same_groups(context.subjects, np.arange(120) % 6 + 6 * (np.arange(120) >= 60))
    assert set(context.keys) == {"patient", "ward"}


@pytest.mark.parametrize("holder", ["memory", "parquet", "dask"])
def test_subjects_and_rare_items_cover_every_row_of_a_large_table(holder, monkeypatch, tmp_path):
    monkeypatch.setattr(pooling, "FITTED_CELLS", 0)
    monkeypatch.setattr(sources, "BLOCK_CELLS", 0)
    rng, n = draw(0), 6000
    both = pd.DataFrame({"user_id": np.arange(n) // 3, "code": rng.zipf(1.3, n) % 900})
    both["code"] = "c" + both.code.astype(str)
    both["note"] = [" ".join(f"w{i}" for i in rng.integers(3000, size=4)) for _ in range(n)]
    x = both[:3600]
    if holder == "parquet":
        x.to_parquet(x := tmp_path / "x.parquet")
    elif holder == "dask":
        x = pytest.importorskip("dask.dataframe").from_pandas(x, npartitions=3)
    pooled = pool({"x": x, "y": both[3600:]})
    assert same_groups(pooled.context.subjects, both.user_id)
    held = {}
    for column in ("code", "note"):
        for row, cell in enumerate(both[column]):
            for item in cell.split():
                held.setdefault((column, item), set()).add(row)
    encoded = {(feature.column, feature.level) for feature in pooled.features}
    expected = {item: rows for item, rows in held.items() if len(rows) > 1 and item not in encoded}
    items = [(feature.column, feature.level) for feature in pooled.rare.features]
    assert items == sorted(expected)
    assert list(map(set, pooled.rare.present.T.tolil().rows)) == [expected[item] for item in items]


def test_too_many_rare_items_are_thinned_whole(monkeypatch):
    table = {"code": [f"c{i % 1000}" for i in range(4000)]}
    monkeypatch.setattr(rare, "MOST_ENTRIES", 1000)
    pooled = pool({"x": table})
    assert 700 < pooled.rare.present.nnz < 1300
    assert set(pooled.rare.present.sum(axis=0)) == {4}
    assert "rarer items" in " ".join(pooled.notes)


def test_types_override_every_guess():
    table = pd.DataFrame(
        {
            "Zip": visits(10_000, 3),
            "id": np.arange(N),
            "grade": visits(0, 4, "{}"),
            "title": ["red fox", "red hen", "old hen"] * (N // 3),
            "step": draw(0).random(N),
            "cage": visits(0, 5),
        }
    )
    types = {" zip": "category", "id": "number", "grade": "number", "title": "text"}
    types |= {"step": "time", "cage": "subject", "extra": "ignore"}
    pooled = pool({"x": table, "y": table.assign(extra=1, lost=2)}, types=types)
    kinds = {feature.column: feature.kind for feature in pooled.features}
    assert kinds == {"Zip": "level", "id": "number", "grade": "number", "title": "term"}
    np.testing.assert_array_equal(pooled.context.times, np.tile(table.step, 2))
    assert same_groups(pooled.context.subjects, np.tile(table.cage, 2))
    assert pooled.unshared == ("lost",)


def test_types_name_an_arrays_columns_by_number_and_either_sides_by_name():
    array = np.c_[visits(0, 3), draw(0).normal(size=(N, 2))]
    x, y = pool_sides(
        array, {"k": visits(0, 2)}, types={0: "category", 2: "ignore", "k": "category"}
    )
    assert [(f.column, f.kind) for f in x.features] == [*[("0", "level")] * 3, ("1", "number")]
    assert y.features[0].kind == "level"


@pytest.mark.parametrize(
    ("types", "said"),
    [
        ({"colour": "category"}, "'colour', which the data lack. Did you mean 'color'"),
        ({"v": "float"}, "column 'v' must be one of 'number'"),
        (["v"], "must be a dict"),
        ({"color": "number"}, "'color' cannot be read as 'number'.*'red'"),
        ({"color": "ignore", "v": "ignore"}, "No column is left"),
        ({"color": "subject", "v": "time"}, "No column is left"),
    ],
)
def test_types_that_cannot_be_used(types, said):
    with pytest.raises(InputError, match=said):
        pool(beside("color", ["red", "tan"] * 5), types=types)


def test_batches_leave_out_what_later_rows_cannot_share_and_name_their_subjects():
    table = beside("user", visits(0))["s0"].assign(
        sold=days("2024-01-01", 90), store_id=visits(0, 6)
    )
    batches = TableBatches.fit({"reference": table}, True, "drop")
    assert used(batches.encoder) == {"v", "store_id"}
    batch = table[:3].assign(user=[7.0, 8.0, 9.0], v=[0, np.nan, 1])
    assert batches.subjects("batch", batch).tolist() == ["7", "9"]
    assert len(batches("batch", batch)) == 2
    plain = TableBatches.fit({"reference": table}, True, None, types={"user": "ignore"})
    assert plain.subjects("batch", batch) is None


def test_rows_are_paired_by_index_and_lead_back_to_their_own_places():
    x = pd.Series([1.0, 2, np.nan, 4, 5], list("abcde"))
    y = (10 * x.fillna(3))[list("ecabd")]
    sides = pool_sides(x, y, adaptive=(False, False), missing="drop")
    assert [side.parts[0][:, 0].tolist() for side in sides] == [[1, 2, 4, 5], [10, 20, 40, 50]]
    assert [side.kept[0].tolist() for side in sides] == [[0, 1, 3, 4], [2, 3, 4, 0]]
    paired = pool({"x": x.fillna(3), "y": y}, adaptive=False, aligned=True)
    np.testing.assert_array_equal(10 * paired.parts[0], paired.parts[1])
    np.testing.assert_array_equal(y.iloc[paired.kept[1]], paired.parts[1][:, 0])


def test_other_indexes_are_paired_by_position_or_refused():
    x = pd.Series([1.0, 2, 4, 8])
    for y in (x.set_axis(range(1, 5)), x.set_axis(list("abcd"))):
        assert pool_sides(x, y)[1].kept is None
    assert pool_sides(x.set_axis(list("aabb")), x.set_axis(list("aabb")))[1].kept is None
    for first, second in (("aabb", "abab"), ("abcd", "bcde")):
        with pytest.raises(InputError, match="index of y"):
            pool_sides(x.set_axis(list(first)), x.set_axis(list(second)))
