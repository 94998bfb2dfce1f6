"""A frame, written in many ways, is read back as it was."""

import csv
import datetime as dt
import json
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernscope import InputError, read
from kernscope.inputs.samples import pool
from kernscope.inputs.tables.picking import Named
from kernscope.inputs.tables.sources import Source
from kernscope.io import files

WORDS = ["Köln", "a, b", "x;y", 'say "hi"', "two\nlines", "°C", "€", "tab\there", "p|q", "#1", "ok"]
seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@st.composite
def frames(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows = draw(st.integers(8, 90))
    makers = {
        "whole": lambda: pd.array(rng.integers(-50, 5000, rows), "Int64"),
        "real": lambda: rng.normal(size=rows) * 10.0 ** rng.integers(-12, 12),
        "price": lambda: rng.integers(1, 10**6, rows) / 100,
        "word": lambda: rng.choice(WORDS, rows),
    }
    kinds = ["price", *draw(st.lists(st.sampled_from(sorted(makers)), min_size=1, max_size=4))]
    frame = pd.DataFrame({f"{kind} é{j}": makers[kind]() for j, kind in enumerate(kinds)})
    gaps = rng.random(frame.shape) < draw(st.sampled_from([0, 0.2]))
    gaps[:, 0] = False
    return frame.mask(gaps)


def cells(values):
    return [None if pd.isna(cell) else cell for cell in values.tolist()]


def assert_holds(table, frame, rel=0):
    assert list(table) == list(frame)
    for name in frame:
        expected = cells(frame[name])
        expected = [pytest.approx(c, rel, 0) if isinstance(c, float) else c for c in expected]
        assert cells(table[name]) == expected


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("written")


@seeded
@given(
    frames(),
    st.fixed_dictionaries(
        {
            "sep": st.sampled_from(",;\t|"),
            "decimal": st.sampled_from(".,"),
            "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
            "lineterminator": st.sampled_from(["\n", "\r\n"]),
            "na_rep": st.sampled_from(["", "NA", "NULL"]),
            "index": st.booleans(),
        }
    ),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["", "Report\n\n", "# made in 2024\n# by us\n"]),
)
def test_delimited_text(folder, frame, dialect, encoding, title):
    (folder / "a.csv").write_bytes((title + frame.to_csv(**dialect)).encode(encoding))
    assert_holds(read(folder / "a.csv"), frame)


WRITERS = {
    "a.parquet": lambda frame, path: frame.to_parquet(path, index=True),
    "a.feather": pd.DataFrame.to_feather,
    "a.csv.zip": pd.DataFrame.to_csv,
    "a.xlsx": pd.DataFrame.to_excel,
    "polars.csv": lambda frame, path: pl.from_pandas(frame).write_csv(path),
    "polars.arrow": lambda frame, path: pl.from_pandas(frame).write_ipc(path),
    "polars.arrows": lambda frame, path: pl.from_pandas(frame).write_ipc_stream(path),
    "polars.parquet": lambda frame, path: pl.from_pandas(frame).write_parquet(path),
    "polars.ndjson": lambda frame, path: pl.from_pandas(frame).write_ndjson(path),
    "polars.json": lambda frame, path: pl.from_pandas(frame).write_json(path),
    "no ending": pd.DataFrame.to_parquet,
}


@settings(seeded, max_examples=12)
@given(frame=frames())
@pytest.mark.parametrize("name", WRITERS)
def test_other_writers(folder, name, frame):
    WRITERS[name](frame, folder / name)
    assert_holds(read(folder / name), frame, rel=1e-15 if name == "a.xlsx" else 0)


@pytest.mark.parametrize("orient", ["columns", "index", "records", "split", "table"])
def test_pandas_layouts_of_json(orient, tmp_path):
    frame = pd.DataFrame({"a": [0.5, None, 2.5], "b": ["x", "y", None], "c": [1, 2, 3]})
    frame.to_json(tmp_path / "a.json", orient=orient, indent=1)
    assert_holds(read(tmp_path / "a.json"), frame)


def test_a_json_field_may_change_its_type(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"a": 1.5, "u": {"v": 1}}\n{"a": "n.d."}\n{"a": null}\n')
    table = read(tmp_path / "a.jsonl")
    assert (cells(table["a"]), cells(table["u.v"])) == ([1.5, "n.d.", None], [1, None, None])


def typed_frame(rows=40):
    rng = np.random.default_rng(0)
    whole = rng.integers(1, 500, rows)
    frame = pd.DataFrame(
        {
            "wait": pd.to_timedelta(whole, "s").astype("m8[ms]"),
            "born": pd.to_datetime(whole, unit="D").tz_localize("Asia/Tokyo"),
            "day": [dt.date(1990, 1, 1) + dt.timedelta(int(n)) for n in whole],
            "month": pd.PeriodIndex.from_ordinals(whole, freq="M"),
            "week": pd.PeriodIndex.from_ordinals(whole, freq="W"),
            "at": [dt.time(n % 24, n % 60) for n in whole],
            "cost": [Decimal(int(n)) / 100 for n in whole],
            "code": pd.Categorical(whole % 30),
            "grade": pd.Categorical((whole % 25 / 2).astype(str)),
            "raw": [b"ab", b"cd"] * (rows // 2),
            "flag": pd.array([True, False, None, True] * (rows // 4), "boolean"),
            "small": pd.array(np.where(whole % 7, whole % 5, None), "UInt8"),
            "vector": list(rng.normal(size=(rows, 2))),
        }
    )
    return frame.set_axis(pd.date_range("2024-03-30", periods=rows, freq="h", tz="Europe/Paris"))


def assert_pools_alike(data, frame):
    found, expected = pool({"x": data}), pool({"x": frame})
    assert (found.features, found.context.timed) == (expected.features, expected.context.timed)
    np.testing.assert_array_equal(found.parts[0], expected.parts[0])


@pytest.mark.parametrize("way", ["feather", "parquet", "parquet on disk"])
def test_every_type_and_a_stored_index(way, tmp_path, monkeypatch):
    frame, path = typed_frame(), tmp_path / "a"
    if way == "feather":
        frame.to_feather(path, chunksize=7)
    else:
        frame.to_parquet(path, row_group_size=7)
    if way == "parquet on disk":
        monkeypatch.setattr(files, "_CELLS_IN_MEMORY", 0)
    assert list(read(path)) == list(frame)
    assert_pools_alike(path, frame)


@pytest.mark.parametrize("ending", ["csv", "xlsx", "json"])
def test_a_written_index_of_times_keeps_the_rows_order(ending, tmp_path):
    hours = pd.date_range("2024-10-26", periods=60, freq="30min", tz="Europe/Paris")
    frame = pd.DataFrame({"v": np.arange(60) % 7 / 2}, hours)
    path = tmp_path / f"a.{ending}"
    match ending:
        case "csv":
            frame.to_csv(path)
        case "xlsx":
            frame.tz_convert(None).to_excel(path)
        case "json":
            frame.to_json(path, date_format="iso")
    assert list(read(path)) == ["v"]
    assert set(np.diff(Source("x", read(path)).times)) == {30 * 60}


def test_a_stored_index_can_label_the_rows(tmp_path):
    frame = pd.DataFrame({"v": [0.5, 1.5, 2.5]}, pd.Index(["p", "p", "q"], name="Patient"))
    frame.to_parquet(tmp_path / "a.parquet")
    for data in (frame, read(tmp_path / "a.parquet"), read(tmp_path)):
        assert Named("x", data).labels("patient").tolist() == ["p", "p", "q"]


def test_a_folder_has_its_partitions_columns_and_its_files_in_order(tmp_path):
    frame = pd.DataFrame({"v": np.arange(24) / 2, "month": np.arange(24) // 2, "to": "a/b c"})
    frame.to_parquet(tmp_path / "year=2024", partition_cols=["month", "to"], index=False)
    assert_holds(read(tmp_path / "year=2024"), frame)


def test_a_folder_leaves_out_drafts_and_widens_its_columns(tmp_path):
    (tmp_path / "_temporary").mkdir()
    pieces = {
        "part.9.parquet": {"a": pa.array([1, 2], pa.int32()), "r": [{"p": 1}, {"p": 2}]},
        "part.10.parquet": {"a": [2.5], "late": ["x"], "r": [{"p": 3, "q": 4}]},
        "_temporary/part.11.parquet": {"a": [9.0]},
    }
    for name, columns in pieces.items():
        pq.write_table(pa.table(columns), tmp_path / name)
    assert {name: cells(values) for name, values in read(tmp_path).items()} == {
        "a": [1, 2, 2.5],
        "r.p": [1, 2, 3],
        "r.q": [None, None, 4],
        "late": [None, None, "x"],
    }


@seeded
@given(st.integers(1, 40), st.integers(1, 25), st.data())
def test_any_rows_of_a_filtered_folder(folder, group, step, data):
    (folder / "parts").mkdir(exist_ok=True)
    for i, values in enumerate(np.split(np.arange(50), [20, 20])):
        pq.write_table(pa.table({"v": values}), folder / f"parts/{i}.parquet", row_group_size=group)
    mask = np.random.default_rng(group).random(50) < 0.7
    rows = np.array(sorted(data.draw(st.sets(st.integers(0, int(mask.sum()) - 1)))), int)
    blocks = [block["v"] for block in read(folder / "parts").filter(mask).blocks(step, rows)]
    assert all(len(block) <= step for block in blocks)
    assert [v for block in blocks for v in block] == np.flatnonzero(mask)[rows].tolist()


def test_the_parts_that_spark_writes(tmp_path):
    for name, text in [("part-0.csv", "a,b\n1,x\n2,y\n"), ("part-1.csv", "a,b\n2.5,x\n")]:
        (tmp_path / name).write_text(text)
    (tmp_path / "_SUCCESS").touch()
    assert_holds(read(tmp_path), pd.DataFrame({"a": [1, 2, 2.5], "b": [*"xyx"]}))


def test_a_null_in_a_list_stays_blank(tmp_path):
    records = [{"e": [None if i % 2 else 5.0, i / 3]} for i in range(12)]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert_pools_alike(tmp_path / "a.jsonl", records)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;b\n1,234;x\n2,500;y\n", ["1,234", "2,500"]),
        ("a;b\n1.234;x\n980;y\n", ["1.234", "980"]),
        ('a,b\n"1,234",x\n980,y\n', ["1,234", "980"]),
        ("a,b\n01/02/2024,1\n03/04/2024,2\n", ["01/02/2024", "03/04/2024"]),
        ("a,b\n1.234,x\n980,y\n", [1.234, 980]),
        ('a,b\n"1,234",5.125\n980,4.375\n', [1234, 980]),
        ("a;b\n1.234;0,5\n980;1\n", [1234, 980]),
        ("a;b\n1,234;0,5\n980;1\n", [1.234, 980]),
        ("a;b\n1,234;0.5\n980;1\n", [1234, 980]),
        ('a,b\n"$1,234",0.5\n$980,1\n', ["$1234", "$980"]),
        ("a;b\n1,234;1\n1.234.567;1\n", [1.234, 1234567]),
        ("a\n1,5\n2,25\n3\n", [1.5, 2.25, 3]),
        (f"a,b\n{10**22},1\n{10**22 + 1},2\n", [str(10**22), str(10**22 + 1)]),
        ("a,b\n0x10,1\n0x11,2\n", ["0x10", "0x11"]),
    ],
)
def test_a_spelling_is_read_only_if_the_file_settles_it(text, expected, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    assert read(tmp_path / "a.csv")["a"].tolist() == expected


@pytest.mark.parametrize("names", ["400,450,500", "2020,2010", "400.5,401.25,402.5"])
def test_numbers_may_name_columns(names, tmp_path):
    rows = np.random.default_rng(0).normal(5, 1, (30, names.count(",") + 1))
    np.savetxt(tmp_path / "a.csv", rows, "%.3f", ",", header=names, comments="")
    assert list(read(tmp_path / "a.csv")) == names.split(",")


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv.zip", "polars.csv"])
@pytest.mark.parametrize("width", [1, 2])
def test_many_rows_with_every_value_missing_are_kept(name, width, tmp_path):
    frame = pd.DataFrame({f"c{j}": np.where(np.arange(21) % 2, np.nan, 0.5) for j in range(width)})
    if name == "polars.csv":
        pl.from_pandas(frame).write_csv(tmp_path / name)
    else:
        WRITERS[name](frame, tmp_path / name, index=False)
    assert_holds(read(tmp_path / name), frame)


def test_a_workbook_is_read_as_it_is_seen(tmp_path):
    book = openpyxl.Workbook()
    rows = [[1.234567e-11, dt.timedelta(hours=30)], ["n.d.", dt.timedelta(minutes=1)]]
    for row in [["kd", "wait"], *rows]:
        book.active.append(row)
    lists = book.create_sheet("lists")
    lists.sheet_state = "hidden"
    for i in range(9):
        lists.append([i, i])
    book.save(tmp_path / "a.xlsx")
    table = read(tmp_path / "a.xlsx")
    assert [table["kd"].tolist(), table["wait"].tolist()] == [*map(list, zip(*rows, strict=True))]
    assert len(read(tmp_path / "a.xlsx", sheet="lists", header=False)["column0"]) == 9
    with pytest.raises(InputError, match="no sheet 'List'"):
        read(tmp_path / "a.xlsx", sheet="List")


@seeded
@given(st.binary(max_size=60) | st.text('a1,;."\n\t {}[]:', max_size=40).map(str.encode))
@pytest.mark.parametrize("ending", ["csv", "json"])
def test_any_bytes_are_read_or_refused(folder, ending, content):
    (folder / f"junk.{ending}").write_bytes(content)
    try:
        table = read(folder / f"junk.{ending}")
    except InputError as error:
        assert "junk" in str(error)  # noqa: PT017
    else:
        assert isinstance(table, list) or len({len(values) for values in table.values()}) <= 1
