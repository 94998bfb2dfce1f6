"""Samples that arrive in pieces give what the whole gives."""

import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from kernscope import InputError
from kernscope.inputs.detect import opened
from kernscope.inputs.samples import pool

rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"v": rng.normal(size=90), "kind": rng.choice(["a", "b", "c"], 90)})
PIECES = [TABLE[:40], TABLE[40:40], TABLE[40:80], TABLE[80:]]
MATRIX = rng.normal(size=(90, 3))


def assert_pools_alike(data, whole):
    np.testing.assert_array_equal(pool({"x": data}).parts[0], pool({"x": whole}).parts[0])


@pytest.mark.parametrize(
    "form",
    [
        lambda piece: piece,
        pl.from_pandas,
        lambda piece: pa.RecordBatch.from_pandas(piece, preserve_index=False),
        lambda piece: piece.to_dict("list"),
        lambda piece: piece.to_dict("records"),
        lambda piece: piece.to_records(index=False),
    ],
)
def test_tables_from_an_iterator_are_batches(form):
    assert_pools_alike(map(form, PIECES), TABLE)


def test_readers(tmp_path):
    TABLE.to_csv(tmp_path / "a.csv", index=False)
    whole = pd.read_csv(tmp_path / "a.csv")
    assert_pools_alike(pd.read_csv(tmp_path / "a.csv", chunksize=25), whole)
    assert_pools_alike(pa.table(TABLE).to_reader(25), TABLE)
    assert_pools_alike(iter([tmp_path / "a.csv"] * 2), pd.concat([TABLE] * 2))


def test_arrays_from_an_iterator_are_batches_even_in_one_reused_buffer():
    def refilled(buffer):
        for batch in np.split(MATRIX, 3):
            buffer[:] = batch
            yield buffer

    assert_pools_alike(refilled(np.empty((30, 3))), MATRIX)
    assert_pools_alike(iter(np.split(MATRIX[:, 0], 3)), MATRIX[:, 0])
    assert_pools_alike(iter(np.array_split(MATRIX[:, 0], 40)), MATRIX[:, 0])
    assert opened(map(sparse.csr_array, np.split(MATRIX, 3))).shape == (90, 3)
    with pytest.raises(InputError, match="batches do not fit together"):
        opened(iter([MATRIX, MATRIX[:, :2]]))


def test_other_items_are_rows():
    assert_pools_alike(iter(MATRIX), MATRIX)
    assert_pools_alike(iter(TABLE.to_dict("records")), TABLE)
    assert opened(iter(["one text", "another"])) == ["one text", "another"]


@pytest.mark.parametrize("gap", [slice(0, 30), slice(30, 60)])
def test_a_dask_frame_keeps_its_time_index_across_an_empty_partition(gap):
    dd = pytest.importorskip("dask.dataframe")
    table = TABLE.assign(wanted=True).set_axis(pd.date_range("2024", periods=90, freq="h"))
    table.iloc[gap, -1] = False
    lazy = dd.from_pandas(table, npartitions=3)
    pooled = pool({"x": lazy[lazy.wanted]})
    assert pooled.context.timed
    np.testing.assert_array_equal(pooled.parts[0], pool({"x": table[table.wanted]}).parts[0])


def test_an_encoded_dask_frame_can_be_pickled():
    lazy = pytest.importorskip("dask.dataframe").from_pandas(TABLE, npartitions=3)
    restored = pickle.loads(pickle.dumps(pool({"x": lazy})))
    np.testing.assert_array_equal(restored.parts[0], pool({"x": TABLE}).parts[0])


@pytest.mark.parametrize("width", [1, 70])
@pytest.mark.parametrize("form", [lambda frame: frame, pl.from_pandas, pa.table])
def test_arrow_backed_columns_with_blanks_give_what_their_values_give(form, width):
    cells = {
        "day": [dt.date(1950 + 7 * i % 60, 1, 5) for i in range(9)],
        "flag": [i % 3 == 0 for i in range(9)],
        "price": [Decimal(i * i) / 10 for i in range(9)],
        **{f"long{j}": [2**60 + (i * i + j) % 5 for i in range(9)] for j in range(width)},
    }
    cells = {name: [*values, None] for name, values in cells.items()}
    frame = pa.table(cells).to_pandas(types_mapper=pd.ArrowDtype)
    assert_pools_alike(form(frame), cells)
