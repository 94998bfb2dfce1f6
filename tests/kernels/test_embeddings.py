import pickle

import networkx as nx
import numpy as np
import pytest

from kernscope._runtime.arrays import to_dense
from kernscope.features.embeddings import as_vectors
from kernscope.inputs.blind import Blind
from kernscope.inputs.samples import pool

RNG = np.random.default_rng(0)
SAMPLES = {
    "text": ["the cat", "The the dog!", "", "🙂", "?", "東京は"],
    "series": [RNG.normal(size=(length, 2)) * [1, 1e6] for length in (1, 5, 20, 20, 700, 33)],
    "graphs": [nx.Graph(), *map(nx.cycle_graph, (5, 9)), *map(nx.star_graph, (2, 3, 40))],
}


def embed(kind, x, y):
    return as_vectors(Blind(pool({"x": x, "y": y}, kind=kind), np.random.default_rng(1)))


def matrix(pooled):
    return to_dense(pooled.take(np.arange(pooled.size)))


def named(pooled, row):
    pairs = zip(pooled.features, matrix(pooled)[row], strict=True)
    return {feature.column: feature.offset + feature.scale * value for feature, value in pairs}


@pytest.mark.parametrize("kind", SAMPLES)
class TestEveryKind:
    def test_distinct_objects_get_distinct_described_vectors(self, kind):
        pooled = embed(kind, SAMPLES[kind][:2], SAMPLES[kind][2:])
        vectors = matrix(pooled)
        assert (pooled.kind, pooled.sizes) == ("vectors", (2, 4))
        assert len(np.unique(vectors.round(6), axis=0)) == 6
        assert len({feature.column for feature in pooled.features}) == pooled.width
        np.testing.assert_array_equal([pooled.low, pooled.high], [vectors.min(0), vectors.max(0)])

    def test_the_split_into_samples_is_not_seen(self, kind):
        rows = SAMPLES[kind]
        first, second = (matrix(embed(kind, rows[:cut], rows[cut:])) for cut in (2, 4))
        np.testing.assert_array_equal(first, second)

    def test_new_objects_are_encoded_as_pooled_ones_after_pickling(self, kind):
        rows = SAMPLES[kind]
        pooled = pickle.loads(pickle.dumps(embed(kind, rows[:3], rows[3:])))
        np.testing.assert_allclose(to_dense(pooled.encode(rows[1:3])), matrix(pooled)[1:3])

    @pytest.mark.parametrize("row", [0, 2])
    def test_equal_objects_get_equal_finite_vectors(self, kind, row):
        copies = [SAMPLES[kind][row]] * 3
        assert np.ptp(matrix(embed(kind, copies, copies)), axis=0).max() == 0


def test_texts_are_unit_vectors_of_terms():
    pooled = embed("text", ["b a", "a"], ["a!", ""])
    assert [feature.column for feature in pooled.features] == ["(empty text)", "!", "a", "b"]
    np.testing.assert_allclose(np.linalg.norm(matrix(pooled), axis=1), 1)
    assert named(pooled, 0)["b"] > named(pooled, 0)["a"]
    np.testing.assert_array_equal(to_dense(pooled.encode(["unseen A"])), [[0, 0, 1, 0]])


def test_series_features_are_in_the_users_units():
    rows = SAMPLES["series"]
    values, channel = named(embed("series", rows[:3], rows[3:]), 5), rows[5][:, 1]
    assert values["channel 1: mean"] == pytest.approx(channel.mean())
    assert values["channel 1: standard deviation"] == pytest.approx(channel.std())
    assert values["channel 1: mean absolute step"] == pytest.approx(np.abs(np.diff(channel)).mean())
    assert values["channel 1: mean of part 1 of 16"] == pytest.approx(channel[:2].mean())
    assert values["log length"] == pytest.approx(np.log(33))


def test_warped_shapes_follow_dtw_distances():
    levels = [0.0, 1.0, 3.0, 7.0]
    series = [np.full(4, level) for level in levels]
    pooled = embed("series", series[:2], series[2:])
    shapes = np.array([named(pooled, row)["warped shape 1"] for row in range(4)])
    np.testing.assert_allclose((shapes - shapes[0]) / (shapes[1] - shapes[0]), levels)


def test_graph_features_name_sizes_and_neighbourhoods():
    rows = SAMPLES["graphs"]
    star = named(embed("graphs", rows[:3], rows[3:]), 4)
    assert star["log(1 + number of nodes)"] == pytest.approx(np.log(5))
    assert star["mean degree"] == pytest.approx(1.5)
    assert (star["share of degree 1"], star["share of node(3 x degree 1)"]) == (0.75, 0.25)
    water = [(nx.to_numpy_array(nx.path_graph(3)), "HOH")] * 2
    assert named(embed("graphs", water, water), 0)["share of 'O'(2 x 'H')"] == pytest.approx(1 / 3)
