from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from manifold_scatter import graphs
from manifold_scatter.graphs import Graph


def subtree_counts(graph, rounds):
    """Colours as the nested tuples that they stand for."""
    colors, counts = dict(graph.nodes(data="label")), Counter()
    for _ in range(rounds + 1):
        counts.update(colors.values())
        colors = {u: (colors[u], tuple(sorted(colors[v] for v in graph[u]))) for u in graph}
    return counts


@given(st.lists(st.integers(1, 12), min_size=1, max_size=20), st.integers(0, 3))
def test_the_subtree_kernel_follows_its_definition(sizes, rounds):
    members = [nx.gnp_random_graph(n, 0.3, seed=place) for place, n in enumerate(sizes)]
    for member in members:
        nx.set_node_attributes(member, {node: node % 2 for node in member}, "label")
    counts = [subtree_counts(member, rounds) for member in members]
    expected = [[sum(a[color] * b[color] for color in a) for b in counts] for a in counts]
    assert_array_equal(graphs.subtree_kernel(members, rounds, signal="label"), expected)


def test_refinement_stops_when_the_partition_is_stable():
    colors = graphs.refine_colors(nx.path_graph(7))
    assert [len(set(row)) for row in colors] == [1, 2, 3, 4]
    assert_array_equal(colors[-1], colors[-1][::-1])


def test_the_isomorphism_test_decides_trees_and_is_blind_to_regular_graphs():
    trees = list(nx.nonisomorphic_trees(7))
    shuffled = [nx.to_numpy_array(tree, nodelist=[3, 0, 6, 2, 5, 1, 4]) for tree in trees]
    verdicts = [[graphs.may_be_isomorphic(a, b) for a in trees] for b in shuffled]
    assert_array_equal(verdicts, np.eye(len(trees)))
    triangles = nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))
    assert graphs.may_be_isomorphic(nx.cycle_graph(6), triangles)
    assert not graphs.may_be_isomorphic(nx.cycle_graph(6), nx.cycle_graph(7))


def edgeless(*sizes):
    return Graph.batch(Graph.from_edges([], n_nodes=n) for n in sizes)


def test_matching_pairs_off_equal_nodes():
    values = 10.0 * np.array([[0, 0, 0, 1, 0, 0, 1, 1, 2]]).T
    kernel = graphs.matching_kernel(edgeless(4, 5), values)
    assert kernel[0, 1] == pytest.approx((2 + 1) / np.sqrt(4 * 5))


def test_quantile_distance_of_a_shift_is_the_shift(rng):
    values = rng.random((6, 2))
    distances = graphs.quantile_distances(edgeless(6, 6), np.vstack([values, values[::-1] + 0.5]))
    assert_allclose(distances, [[0, 0.5], [0.5, 0]])


@pytest.mark.parametrize("signal", [None, "label"])
def test_an_entry_depends_on_its_two_graphs_alone(signal, rng):
    values, labels = rng.random((30, 5)), np.repeat([3, 5, 3, 5, 0], 6)
    whole, part = edgeless(10, 12, 8), edgeless(10, 12)
    whole.signals["label"], part.signals["label"] = labels, labels[:22]
    kernel = graphs.matching_kernel(whole, values, signal=signal)
    assert_allclose(kernel[:2, :2], graphs.matching_kernel(part, values[:22], signal=signal))
    assert np.linalg.eigvalsh(kernel).min() > 0
