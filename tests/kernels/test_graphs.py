import pickle
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from kernscope import InputError
from kernscope.inputs.blind import Blind
from kernscope.inputs.samples import pool
from kernscope.kernels.base import Use
from kernscope.kernels.graphs import WeisfeilerLehman


def random_graphs(seed, labels=None, directed=False):
    rng = np.random.default_rng(seed)
    graphs = [nx.gnp_random_graph(n, 0.3, seed + n, directed) for n in (7, 0, 1, 4, 9, 6)]
    for graph in graphs if labels else []:
        nx.set_node_attributes(graph, {v: str(rng.choice(labels)) for v in graph}, "label")
    return graphs


def subtrees(graph, depth):
    def tree(node, radius):
        if radius == 0:
            return graph.nodes[node].get("label", "")
        sides = (graph.adj[node], graph.pred[node] if graph.is_directed() else ())
        around = (tuple(sorted(tree(other, radius - 1) for other in side)) for side in sides)
        return (tree(node, radius - 1), *around)

    return Counter((r, tree(node, r)) for node in graph for r in range(depth + 1))


def oracle(a, b, depth=3):
    a, b = ([subtrees(graph, depth) for graph in side] for side in (a, b))
    return np.array([[sum(s[tree] * t[tree] for tree in s) for t in b] for s in a])


@pytest.mark.parametrize("depth", [0, 1, 3])
@pytest.mark.parametrize("labels", [None, ["C", "N"]])
@pytest.mark.parametrize("directed", [False, True])
def test_counts_matching_subtrees(depth, labels, directed):
    a = random_graphs(0, labels, directed)
    b = random_graphs(1, labels, directed) + a
    np.testing.assert_array_equal(WeisfeilerLehman(depth)(a, b), oracle(a, b, depth))


def test_normalised_is_a_cosine_and_empty_graphs_match():
    gram = WeisfeilerLehman(normalize=True)([nx.Graph(), nx.Graph(), *map(nx.path_graph, (3, 4))])
    raw = oracle(*[[nx.path_graph(3), nx.path_graph(4)]] * 2)
    np.testing.assert_allclose(gram[0], [1, 1, 0, 0])
    assert gram[2, 3] == pytest.approx(raw[0, 1] / np.sqrt(raw[0, 0] * raw[1, 1]))
    np.testing.assert_array_equal(WeisfeilerLehman()([nx.Graph(), nx.Graph()]), 0)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.coo_matrix])
def test_matrices_equal_networkx_graphs(form):
    graphs, plain = random_graphs(2, ["C", "N"]), random_graphs(2)
    matrices = [form(2.5 * nx.to_numpy_array(graph)) for graph in graphs]
    labels = [[label for _, label in graph.nodes(data="label")] for graph in graphs]
    labelled = list(zip(matrices, labels, strict=True))
    np.testing.assert_array_equal(WeisfeilerLehman()(matrices, plain), oracle(plain, plain))
    np.testing.assert_array_equal(WeisfeilerLehman()(labelled, graphs), oracle(graphs, graphs))


def test_stored_zeros_and_repeated_entries_are_not_extra_edges():
    matrix = sparse.csr_array(([1, 1, 0, 1], [1, 1, 2, 0], [0, 3, 4, 4]), (3, 3))
    gram = WeisfeilerLehman()([matrix, matrix.toarray()])
    assert np.ptp(gram) == 0
    assert matrix.nnz == 4


def test_node_names_and_the_types_of_equal_labels_do_not_matter():
    edge = np.array([[0, 1], [1, 0]])
    named = nx.Graph([("b", (0, 1))])
    nx.set_node_attributes(named, {"b": np.int64(2), (0, 1): 1.0}, "atom")
    gram = WeisfeilerLehman(label="atom")([named, (edge, [1, 2]), (edge, ["1", "2"])])
    np.testing.assert_array_equal(gram[0], [8, 8, 0])


def test_unseen_graphs_are_exact_against_the_pooled_ones_after_pickling():
    a, b = random_graphs(3, ["C", "N"]), random_graphs(4, ["C", "O"])
    pooled = pool({"a": a}, kind="graphs")
    bound = WeisfeilerLehman().bind(Blind(pooled, np.random.default_rng(0)), Use())
    bound = pickle.loads(pickle.dumps(bound))
    points = bound.pooled_points(pooled, np.arange(len(a)))
    np.testing.assert_array_equal(
        bound.block(points, bound.prepare(pooled.encode(b))), oracle(a, b)
    )


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (np.ones((2, 3)), "square"),
        (np.full((2, 2), np.nan), "NaN"),
        ((np.eye(3), ["C"]), "3 node labels"),
        ((np.eye(1), [["C"]]), "node label must be"),
        ({"a": "b"}, "networkx graph"),
        ("text", "networkx graph"),
    ],
)
def test_bad_graphs_are_refused(graph, cause):
    with pytest.raises(InputError, match=cause):
        WeisfeilerLehman()([nx.path_graph(3), graph])


def test_bad_options_are_refused():
    with pytest.raises(InputError, match="depth"):
        WeisfeilerLehman(-1)
    with pytest.raises(InputError, match="attribute 'atom'"):
        WeisfeilerLehman(label="atom")([nx.path_graph(3)])
