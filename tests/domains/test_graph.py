import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import manifold_scatter as ms
from manifold_scatter.domains.edges import EdgeError
from manifold_scatter.graphs import Graph

pytestmark = pytest.mark.filterwarnings("error::manifold_scatter.RepairWarning")

WEIGHTS = np.array([[0, 2, 0.5, 0], [2, 0, 0, 0], [0.5, 0, 0, 0], [0, 0, 0, 0]])


def dense(graph):
    return graph.adjacency.toarray()


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        np.ndarray.tolist,
        torch.tensor,
        scipy.sparse.coo_matrix,
        scipy.sparse.lil_array,
        lambda matrix: matrix.astype(np.float16),
        lambda matrix: torch.tensor(matrix).to_sparse(),
    ],
)
def test_any_matrix_will_do(form):
    assert_array_equal(dense(Graph(form(WEIGHTS))), WEIGHTS)


def test_round_trips_keep_weights_names_signals_and_isolated_nodes():
    graph = Graph(WEIGHTS, labels="abcd", signals={"x": np.arange(8.0).reshape(4, 2)})
    through_networkx = Graph.from_networkx(graph.to_networkx())
    assert through_networkx.labels == list("abcd")
    for copy in (through_networkx, Graph.from_pyg(graph.to_pyg())):
        assert_array_equal(dense(copy), WEIGHTS)
        assert_array_equal(copy.signals["x"], graph.signals["x"])
    assert_array_equal(dense(Graph.from_edges(*graph.to_edges(), n_nodes=4)), WEIGHTS)


def test_batches_come_apart_and_travel():
    members = [Graph(WEIGHTS), Graph([[0]]), Graph.from_networkx(nx.path_graph("xyz"))]
    batch = Graph.batch([Graph.batch(members[:2]), members[2]])
    assert (batch.n_graphs, batch.n_components, batch.n_edges) == (3, 4, 4)
    assert batch.unbatch()[2].labels == list("xyz")
    for copy in (batch, Graph.from_pyg(batch.to_pyg())):
        for member, original in zip(copy.unbatch(), members, strict=True):
            assert_array_equal(dense(member), dense(original))


def test_other_libraries_lose_nothing():
    from torch_geometric.utils import from_networkx

    source = nx.from_numpy_array(WEIGHTS)
    assert_array_equal(dense(Graph.from_pyg(from_networkx(source))), WEIGHTS)
    nx.set_node_attributes(source, dict(enumerate("CONC")), "element")
    assert Graph.batch([source, source]).signals["element"].tolist() == list("CONCCONC")
    table = Graph(pd.DataFrame(WEIGHTS, list("abcd"), list("abcd"))[list("dbac")])
    assert table.labels == list("abcd")
    assert_array_equal(dense(table), WEIGHTS)


def test_a_batch_vector_alone_makes_a_batch():
    data = Graph(WEIGHTS).to_pyg()
    data.batch = torch.tensor([0, 0, 0, 1])
    assert Graph.from_pyg(data).offsets.tolist() == [0, 3, 4]
    for owners, cause in [([0, 0, 1, 1], "joins two graphs"), ([1, 1, 1, 0], "ascending")]:
        data.batch = torch.tensor(owners)
        with pytest.raises(ms.InputError, match=cause):
            Graph.from_pyg(data)


def test_targets_do_not_become_signals():
    data = Graph(WEIGHTS).to_pyg()
    data.x, data.y = torch.ones(4, 2), torch.arange(4)
    assert list(Graph.from_pyg(data).signals) == ["x"]


def test_ids_are_names():
    assert Graph.from_edges([(7, 1), (1, 3)]).labels == [1, 3, 7]
    assert Graph.from_edges(np.array([[1.0, 2.0]])).labels == [1, 2]
    assert Graph.from_edges([("NA", (0, 1)), ((0, 1), 5)]).labels == ["NA", (0, 1), 5]
    named = Graph.from_edges([("b", "a", 2), ("c", "a", 0.5)], labels="abcd")
    assert_array_equal(dense(named), WEIGHTS)


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), max_size=40), st.booleans())
def test_any_edge_list_gives_the_simple_graph(edges, weighted):
    weights = [float(u * v) for u, v in edges] if weighted else None
    expected = np.zeros((8, 8))
    for u, v in edges:
        expected[u, v] = expected[v, u] = (u * v if weighted else 1) * (u != v)
    with warnings.catch_warnings(action="ignore"):
        graph = Graph.from_edges(edges, weights, n_nodes=8)
    assert_array_equal(dense(graph), expected)
    assert graph.adjacency.has_canonical_format
    assert graph.n_edges == np.count_nonzero(expected) // 2


def test_repairs_are_reported_once_and_conventions_are_not():
    with pytest.warns(ms.RepairWarning, match="2 duplicate.*1 self-loop") as caught:
        Graph.from_edges([(0, 1), (1, 0), (0, 1), (1, 2), (2, 2)])
    assert len(caught) == 1
    assert Graph.from_edges([(0, 1), (1, 0), (2, 1), (1, 2)]).n_edges == 2
    rounded = WEIGHTS * (1 + 1e-7 * np.tri(4))
    assert_allclose(dense(Graph(rounded)), WEIGHTS, rtol=2e-7)


@pytest.mark.parametrize(("how", "expected"), [("max", [3, 4]), ("mean", [2, 2]), ("sum", [4, 4])])
def test_directed_input_says_how_to_symmetrise(how, expected):
    matrix = np.array([[0, 1, 0], [3, 0, 4], [0, 0, 0]])
    directed = nx.from_numpy_array(matrix, create_using=nx.DiGraph)
    for build, source in [(Graph, matrix), (Graph.from_networkx, directed)]:
        with pytest.raises(ms.InputError, match=r"directed.*symmetrize="):
            build(source)
        assert build(source, symmetrize=how).to_edges()[1].tolist() == expected


@pytest.mark.parametrize(
    ("weights", "cause", "positions"),
    [
        ([1, 1, -2, 1], "c-c has the negative", (2,)),
        ([1, np.nan, 1, 1], "b-c has the weight nan", (1,)),
        ([1, 1, 1, 4], "a-b has conflicting weights 1 and 4", (0, 3)),
    ],
)
def test_bad_weights_name_their_edges(weights, cause, positions):
    with pytest.raises(EdgeError, match=cause) as caught:
        Graph.from_edges([("a", "b"), ("b", "c"), ("c", "c"), ("b", "a")], weights)
    assert caught.value.positions == positions


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Graph(np.ones((5, 2))), "from_edges"),
        (lambda: Graph(np.zeros((0, 0))), "nodes"),
        (lambda: Graph([[0, 1], [0, 0]]), "0-1 has no reverse"),
        (lambda: Graph([[0, 1j], [1j, 0]]), "real"),
        (lambda: Graph(torch.tensor([[0, 1j], [1j, 0]])), "real"),
        (lambda: Graph(nx.path_graph(3)), "from_networkx"),
        (lambda: Graph("edges.csv"), "matrix of numbers"),
        (lambda: Graph(WEIGHTS, labels="aabc"), "different labels"),
        (lambda: Graph(WEIGHTS, signals={"x": [1, 2]}), "'x' has shape"),
        (lambda: Graph(WEIGHTS, symmetrize=True), "symmetrize"),
        (lambda: Graph(1e308 * (1 - np.eye(3))).degrees, "overflow"),
        (lambda: Graph.from_edges([]), "nodes"),
        (lambda: Graph.from_edges(np.zeros((2, 5), int)), "transpose"),
        (lambda: Graph.from_edges([(0, 1), (1, 2, 3)]), "pairs"),
        (lambda: Graph.from_edges([(0, 1)], [1, 2]), "1 weights"),
        (lambda: Graph.from_edges([(0, 3)], n_nodes=3), "0 to 2"),
        (lambda: Graph.from_edges([("a", None)]), "missing"),
        (lambda: Graph.from_edges([("a", "z")], labels="ab"), "'z'"),
        (lambda: Graph.batch([]), "at least one"),
    ],
)
def test_bad_input_names_its_cause(build, cause):
    with pytest.raises(ms.InputError, match=cause):
        build()


def test_the_spectrum_of_a_graph_too_well_connected_to_factor():
    """The hypercube's eigenvalues are 2j/d, each as often as a binomial coefficient."""
    nodes, dimension = np.arange(2**12), 12
    edges = [np.column_stack([nodes, nodes ^ (1 << bit)]) for bit in range(dimension)]
    graph = Graph.from_edges(np.concatenate(edges))
    expected = np.repeat([0, 2, 4], [1, dimension, 3]) / dimension
    assert_allclose(graph.laplacian().spectrum(16).values, expected, atol=1e-8)
    wavelets, x = ms.Wavelets(n_scales=3, kind="spectral"), 1.0 - 2 * (nodes & 1)
    gains = wavelets.response(graph.random_walk(), [1 / dimension])
    assert_allclose(wavelets(graph.random_walk(), x), gains * x, atol=1e-6)
