import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from kernscope import InputError
from kernscope.inputs.samples import pool

TEXTS = [f"the {i}th sentence" for i in range(12)]
LABELS = ["male", "female"] * 6


@pytest.mark.parametrize(
    ("data", "asked", "found"),
    [
        (TEXTS, None, "text"),
        (np.array(TEXTS), None, "text"),
        (pd.Series(TEXTS), None, "text"),
        (pl.Series(TEXTS), None, "text"),
        (iter(TEXTS), None, "text"),
        (LABELS, None, "vectors"),
        (pd.Series(LABELS), None, "vectors"),
        (LABELS, "text", "text"),
        (LABELS, "objects", "text"),
        ([[1, 2], [3]], None, "series"),
        ([np.ones((3, 2)), np.ones((4, 2))], None, "series"),
        (pd.Series([np.ones(3), np.ones(4)]), None, "series"),
        (pd.Series([np.ones(3), np.ones(3)]), None, "vectors"),
        (np.ones((5, 9, 2)), "series", "series"),
        ([nx.path_graph(3), nx.Graph()], None, "graphs"),
        ([np.eye(2), np.eye(3)], None, "graphs"),
        ([sparse.eye_array(3)] * 2, None, "graphs"),
        ([np.eye(3)] * 2, None, "vectors"),
        ([{1, 2}, {3}], "objects", "objects"),
        ([[1, 2], [3, 4]], "objects", "vectors"),
    ],
)
def test_detection(data, asked, found):
    assert pool({"x": data}, kind=asked).kind == found


def test_one_ragged_sample_makes_series_of_all():
    pooled = pool({"x": np.arange(6).reshape(2, 3), "y": [[1], [2, 3]]})
    assert [series.shape for series in pooled.take(np.arange(4))] == [
        (3, 1),
        (3, 1),
        (1, 1),
        (2, 1),
    ]
    assert pooled.parts[0][1].dtype == np.float64


def test_missing_texts():
    texts = [*TEXTS, None]
    assert pool({"x": texts}).parts[0][-1] == ""
    assert pool({"x": texts}, missing="drop").size == 12
    with pytest.raises(InputError, match="row 12"):
        pool({"x": texts}, missing="raise")


@pytest.mark.parametrize(
    ("data", "kind", "message"),
    [
        ([[1, 2], [3, np.nan, 4]], None, "row 1, step 1, channel 0"),
        ([np.ones((3, 2)), np.ones((4, 3))], None, "2 channels"),
        ([[1, 2], []], None, "length of at least 1"),
        ([[1, 2], [3]], "vectors", "differing lengths"),
        ([1.0, 2.0], "series", "series of numbers"),
        (["a", 2], "text", "Row 1 of x must be a string"),
        (["a", nx.Graph()], None, "a mix"),
        ([{1}, {2}], None, "kernel=f"),
    ],
)
def test_refusals(data, kind, message):
    with pytest.raises(InputError, match=message):
        pool({"x": data}, kind=kind)
