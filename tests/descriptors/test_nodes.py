import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import manifold_scatter as ms
from manifold_scatter import descriptors
from manifold_scatter.graphs import Graph

random_graphs = st.builds(
    lambda n, degree, seed: nx.gnp_random_graph(n, degree / n, seed=seed),
    st.sampled_from([1, 2, 9, 30, 70]),
    st.sampled_from([1, 3, 7]),
    st.integers(0, 99),
)


def farthest(graph, node):
    return max(nx.single_source_shortest_path_length(graph, node).values())


@given(st.lists(random_graphs, min_size=1, max_size=3))
def test_a_batch_agrees_with_networkx(graphs):
    batch = Graph.batch(map(Graph.from_networkx, graphs))
    for signal, reference in [
        (descriptors.degree, lambda graph, node: graph.degree[node]),
        (descriptors.clustering, nx.clustering),
        (descriptors.eccentricity, farthest),
        (lambda graph: descriptors.triangles(graph, 0), nx.triangles),
    ]:
        assert_allclose(signal(batch), [reference(g, node) for g in graphs for node in g])


@given(random_graphs, st.integers(1, 3))
def test_triangles_within_some_steps(graph, steps):
    cube = np.linalg.matrix_power
    adjacency = nx.to_numpy_array(graph)
    balls = cube(adjacency + np.eye(len(adjacency)), steps) > 0
    expected = [np.trace(cube(adjacency[np.ix_(ball, ball)], 3)) / 6 for ball in balls]
    assert_array_equal(descriptors.triangles(graph, steps), expected)


def test_only_the_degree_sees_weights():
    graph = Graph.from_edges([(0, 1, 2.0), (1, 2, 0.5), (0, 2, 3.0), (2, 3, 9.0)])
    assert_allclose(descriptors.degree(graph), [5, 2.5, 12.5, 9])
    assert_allclose(descriptors.clustering(graph), [1, 1, 1 / 3, 0])
    assert_allclose(descriptors.eccentricity(graph), [2, 2, 1, 2])


def test_one_hot_follows_the_given_categories():
    assert_array_equal(descriptors.one_hot(["O", "C"]), [[0, 1], [1, 0]])
    assert_array_equal(descriptors.one_hot([[5], [7]], categories=[6, 5]), [[0, 1], [0, 0]])


def test_a_hub_is_cheap_and_a_hopeless_search_is_refused():
    leaves = np.arange(1, 400_000)
    star = Graph.from_edges(np.column_stack([0 * leaves, leaves]))
    assert not descriptors.clustering(star).any()
    with pytest.raises(ms.InputError, match="400,000 nodes"):
        descriptors.eccentricity(star)
