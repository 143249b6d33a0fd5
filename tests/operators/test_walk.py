import networkx as nx
import numpy as np
import pytest
import scipy.sparse
import torch
from contract import OperatorContract, Reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import manifold_scatter as ms
from manifold_scatter.domains.graph import Graph
from manifold_scatter.operators import walk


def random_graph(n, degree=3.0, seed=0, weighted=True):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.random((n, n)) < degree / n, 1)
    upper = upper * rng.uniform(0.2, 3, (n, n)) if weighted else upper.astype(float)
    return Graph(upper + upper.T)


def dense_walk(graph, alpha=0.5):
    adjacency = graph.adjacency.toarray()
    adjacency += np.diag(adjacency.sum(axis=1) == 0)
    degrees = adjacency.sum(axis=1)
    symmetric = (np.eye(len(degrees)) + adjacency / np.sqrt(np.outer(degrees, degrees))) / 2
    return degrees[:, None] ** alpha * symmetric * degrees**-alpha, degrees ** (-2 * alpha)


GRAPHS = {
    "weighted": lambda: random_graph(70, 5),
    "bipartite": lambda: Graph.from_networkx(nx.grid_2d_graph(5, 6)),
    "batch": lambda: Graph.batch(
        [random_graph(n, 4, seed=n, weighted=False) for n in (30, 1, 2, 45, 7)]
    ),
}


class TestWalkContract(OperatorContract):
    @pytest.fixture(
        scope="class",
        params=[("weighted", 0.5), ("weighted", -0.25), ("bipartite", 0.0), ("batch", 0.5)],
        ids=str,
    )
    @classmethod
    def case(cls, request):
        return GRAPHS[request.param[0]](), request.param[1]

    @pytest.fixture(scope="class")
    @classmethod
    def op(cls, case):
        return case[0].random_walk(case[1])

    @pytest.fixture(scope="class")
    @classmethod
    def reference(cls, case):
        matrix, weights = dense_walk(*case)
        return Reference.from_dense(np.eye(len(matrix)) - matrix, weights, is_walk=True)


class TestLaplacianContract(OperatorContract):
    @pytest.fixture(
        scope="class",
        params=[
            ("batch", "normalized"),
            ("weighted", "combinatorial"),
            ("weighted", "random_walk"),
        ],
        ids=str,
    )
    @classmethod
    def case(cls, request):
        return GRAPHS[request.param[0]](), request.param[1]

    @pytest.fixture(scope="class")
    @classmethod
    def op(cls, case):
        return case[0].laplacian(case[1])

    @pytest.fixture(scope="class")
    @classmethod
    def reference(cls, case):
        graph, kind = case
        if kind == "combinatorial":
            adjacency = graph.adjacency.toarray()
            laplacian = np.diag(adjacency.sum(axis=1)) - adjacency
            return Reference.from_dense(laplacian, np.ones(len(adjacency)))
        matrix, weights = dense_walk(graph, 0.0 if kind == "normalized" else 0.5)
        return Reference.from_dense(2 * (np.eye(len(matrix)) - matrix), weights)


@pytest.fixture(params=[1, 2], ids=["one thread", "two threads"])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


def test_worked_example():
    op = Graph.from_edges([(0, 1), (1, 2), (0, 2), (2, 3), (3, 4), (4, 5)]).random_walk()
    wavelets = ms.Wavelets([1, 2, 4, 8])
    norms = abs(wavelets(op, np.eye(6)[0])).sum(axis=1)
    assert_allclose(norms[:4], [1, 0.291667, 0.190104, 0.208776], atol=1e-6)
    assert_allclose(wavelets.frame_bounds(op, op.spectrum(6).values), [0.2824, 1], atol=1e-4)


@given(
    steps=st.lists(st.integers(0, 9), min_size=1, max_size=4),
    widths=st.lists(st.integers(0, 37), min_size=1, max_size=4).filter(any),
    weighted=st.booleans(),
)
def test_mixtures_and_their_gradients_equal_dense_powers(steps, widths, weighted):
    graph = Graph.batch([random_graph(n, 12, n, weighted) for n in (9, 70, 1, 20)])
    op, matrix = graph.random_walk(0.25), torch.tensor(dense_walk(graph, 0.25)[0])
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(100, 40, dtype=torch.float64, generator=generator, requires_grad=True)
    weights = torch.randn(len(widths), len(steps), dtype=torch.float64, generator=generator)
    weights = (weights * (weights > -0.5)).requires_grad_()
    powers = torch.stack([matrix.matrix_power(step) for step in steps])
    expected = [
        (torch.tensordot(w, powers, 1) @ x)[:, :k] for w, k in zip(weights, widths, strict=True)
    ]
    mixed = op.mix_diffusions(x, torch.tensor(steps), weights, widths)
    results = []
    for bands in (mixed, expected):
        joint = torch.cat(list(bands), dim=1)
        results.append((joint, *torch.autograd.grad(joint.sin().sum(), (x, weights))))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("widths", [None, [3, 0, 1]])
def test_the_route_for_other_devices_agrees(widths, rng):
    op, steps = GRAPHS["weighted"]().random_walk(), [0, 1, 4]
    x = torch.tensor(rng.standard_normal((70, 3)), requires_grad=True)
    weights = torch.tensor(rng.standard_normal((3, 3)), requires_grad=True)
    results = []
    for bands in (
        op.mix_with_torch(x, steps, weights, widths),
        op.mix_diffusions(x, torch.tensor(steps), weights, widths),
    ):
        joint = torch.cat(list(bands), dim=1)
        results.append((joint, *torch.autograd.grad(joint.sin().sum(), (x, weights))))
    torch.testing.assert_close(*results)


@pytest.mark.usefixtures("threads")
def test_a_large_graph_shared_among_threads(rng):
    n = 20_000
    half = scipy.sparse.random_array((n, n), density=4 / n, rng=0)
    graph = Graph(scipy.sparse.triu(half, 1) + scipy.sparse.eye_array(n, k=1), symmetrize="sum")
    step = (scipy.sparse.eye_array(n) + graph.adjacency / graph.degrees) / 2
    x, y = rng.standard_normal((2, n, 18))
    signal = torch.tensor(x, requires_grad=True)
    smooth = graph.random_walk().diffuse(signal, 3)
    assert_allclose(smooth.detach(), step @ (step @ (step @ x)), atol=1e-12)
    smooth.backward(torch.tensor(y))
    assert_allclose(signal.grad, step.T @ (step.T @ (step.T @ y)), atol=1e-12)


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("readout", ["moments", "normalized", "vertex"])
@pytest.mark.parametrize("kind", ["spatial", "spectral"])
def test_each_graph_of_a_batch_gets_its_own_result(readout, kind, rng, monkeypatch):
    monkeypatch.setattr(walk, "_CHUNK_VALUES", 700)
    graphs = [random_graph(n, 4, n, weighted=n % 2) for n in (1, 2, 150, 3, 40, 41, 1, 300, 12)]
    graphs.append(Graph.from_networkx(nx.complete_graph(6)))
    signals = [np.column_stack([g.degrees, rng.random((g.n_nodes, 2))]) for g in graphs]
    scattering = ms.Scattering(ms.Wavelets(n_scales=4, kind=kind), readout=readout)
    op = Graph.batch(graphs).random_walk()
    assert len(op.chunks(3)) > 1
    alone = [scattering(g.random_walk(), x) for g, x in zip(graphs, signals, strict=True)]
    expected = np.concatenate(alone, axis=1) if readout == "vertex" else np.stack(alone)
    assert_allclose(scattering(op, np.concatenate(signals)), expected, rtol=1e-4, atol=1e-5)


def test_isolated_nodes_keep_their_values():
    graph = Graph.from_edges([(0, 1)], n_nodes=3)
    for op in (graph.random_walk(), graph.laplacian(), graph.laplacian("combinatorial")):
        assert op.diffuse([1.0, 0.0, 7.0], 5)[2] == pytest.approx(7)
        assert_allclose(op.spectrum(2).values, 0, atol=1e-12)


def test_very_long_walks_reach_the_stationary_signal(rng):
    graph, x = Graph.from_networkx(nx.wheel_graph(12)), rng.random(12)
    limit = x.sum() * graph.degrees / graph.degrees.sum()
    assert_allclose(graph.random_walk().diffuse(x, 2**40), limit, rtol=1e-6)


def test_single_precision_holds_at_a_hub():
    n = 300_000
    op = Graph.from_edges(np.column_stack([np.zeros(n, int), np.arange(1, n + 1)])).random_walk()
    x = np.full(n + 1, 0.1)
    assert_allclose(op.diffuse(x.astype(np.float32), 3), op.diffuse(x, 3), rtol=2e-5)


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_the_unit_of_the_weights_does_not_matter(scale, rng):
    graph, x = GRAPHS["weighted"](), rng.random(70).astype(np.float32)
    scaled = Graph(scale * graph.adjacency).random_walk().diffuse(x, 4)
    assert_allclose(scaled, graph.random_walk().diffuse(x, 4), rtol=1e-5)


def test_a_walk_refuses_what_it_cannot_do():
    graph, x = GRAPHS["bipartite"](), torch.ones(30)
    for call, cause in [
        (lambda: graph.random_walk().diffuse(x, 0.5), "whole steps"),
        (lambda: ms.Wavelets(learnable=True)(graph.random_walk(), x), "LearnedScales"),
        (lambda: graph.random_walk(alpha=3), "alpha"),
        (lambda: graph.laplacian("signless"), "kind"),
    ]:
        with pytest.raises(ms.InputError, match=cause):
            call()
