"""Layers against PyTorch Geometric and against their formulas, in output and gradient."""

import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import manifold_scatter as ms
from manifold_scatter import graphs
from manifold_scatter.graphs import Graph
from manifold_scatter.graphs.networks.dropout import activate
from manifold_scatter.graphs.networks.features import project
from manifold_scatter.graphs.networks.matrix import SparseMatrix
from manifold_scatter.solvers.recycling import recycled_empty

pyg = pytest.importorskip("torch_geometric.nn")

N = 40


@pytest.fixture
def graph(rng):
    """Weighted, with a hub and an isolated node."""
    upper = np.triu(rng.uniform(0.5, 2, (N, N)) * (rng.random((N, N)) < 0.1), 1)
    upper[0, 1:], upper[:, -1] = 1.5, 0
    return Graph(upper + upper.T)


def features(width=5):
    """Double precision, with a node that has none: its scores lie on LeakyReLU's kink."""
    x = torch.randn(N, width, dtype=torch.float64, generator=torch.Generator().manual_seed(1))
    x[3] = 0
    return x.requires_grad_()


def randomised(layer):
    with graphs.seeded(0):
        for parameter in layer.double().parameters():
            torch.nn.init.normal_(parameter, std=0.5)
    return layer


def assert_same_function(ours, theirs, inputs):
    assert_close(ours, theirs)
    probe = torch.randn(ours.shape, dtype=ours.dtype, generator=torch.Generator().manual_seed(2))
    for mine, other in zip(
        *(torch.autograd.grad(y, inputs, probe) for y in (ours, theirs)), strict=True
    ):
        assert_close(mine, other)


def assert_equals_peer(layer, peer, weights, graph, *arguments, **options):
    """The peer runs on views of our parameters, so both gradients arrive in the same tensors."""
    x, edge_index = features(), graph.to_pyg().edge_index
    assert weights.keys() == dict(peer.named_parameters()).keys()
    theirs = torch.func.functional_call(
        peer.double(), weights, (x, edge_index, *arguments), options
    )
    assert_same_function(layer(graph, x), theirs, [x, *layer.parameters()])


def edge_weights(graph):
    return torch.tensor(graph.adjacency.tocoo().data)


@pytest.mark.parametrize("self_loops", [True, False])
@pytest.mark.parametrize("width", [3, 20, 70])
def test_gcn_equals_pyg(graph, width, self_loops):
    layer = randomised(graphs.GCNConv(5, width, self_loops=self_loops))
    weights = {"lin.weight": layer.linear.weight.T, "bias": layer.linear.bias}
    peer = pyg.GCNConv(5, width, add_self_loops=self_loops)
    assert_equals_peer(layer, peer, weights, graph, edge_weights(graph))


@pytest.mark.parametrize(("degree", "bound"), [(0, 2.0), (1, 2.0), (4, 2.0), (3, 1.75)])
def test_chebnet_equals_pyg(graph, degree, bound):
    layer = randomised(graphs.ChebConv(5, 4, degree, lambda_max=bound))
    blocks = layer.linear.weight.chunk(degree + 1, dim=1)
    weights = {f"lins.{k}.weight": block.T for k, block in enumerate(blocks)} | {"bias": layer.bias}
    peer = pyg.ChebConv(5, 4, degree + 1)
    assert_equals_peer(layer, peer, weights, graph, edge_weights(graph), lambda_max=bound)


def test_gin_equals_pyg(graph):
    layer = randomised(graphs.GINConv(5, 4, hidden=6))
    mlp = torch.nn.Sequential(torch.nn.Linear(5, 6), torch.nn.ReLU(), torch.nn.Linear(6, 4))
    weights = {"eps": layer.epsilon[None], "nn.0.weight": layer.linear.weight.T}
    weights |= {"nn.0.bias": layer.linear.bias, "nn.2.bias": layer.rest[2].bias}
    weights |= {"nn.2.weight": layer.rest[2].weight}
    assert_equals_peer(layer, pyg.GINConv(mlp, train_eps=True), weights, Graph(graph.adjacency > 0))


@pytest.mark.parametrize(
    ("heads", "width", "joined"), [(1, 7, True), (11, 3, False), (2, 19, True)]
)
def test_gat_equals_pyg(graph, heads, width, joined):
    layer = randomised(graphs.GATConv(5, width, heads, concatenate=joined))
    weights = {"lin.weight": layer.linear.weight.T, "bias": layer.bias}
    weights |= {"att_dst": layer.vectors[:1], "att_src": layer.vectors[1:]}
    assert_equals_peer(layer, pyg.GATConv(5, width, heads, concat=joined), weights, graph)


def test_attention_is_a_distribution_even_for_huge_scores(graph):
    pairs, weights = randomised(graphs.GATConv(5, 4, 3)).attention(graph, 1e30 * features())
    sums = torch.zeros(N, 3, dtype=weights.dtype).index_add(0, pairs[0], weights)
    assert_close(sums, torch.ones_like(sums))
    assert len(weights) == N + 2 * graph.n_edges


@pytest.mark.parametrize("aggregation", ["sum", "mean", "max"])
def test_basic_layer_and_stored_messages_follow_the_formula(graph, aggregation):
    class Stored(graphs.MessagePassing):
        def message(self, own, other, weight):
            return weight * (other - own)

    x, dense = features(), torch.tensor(graph.adjacency.toarray())
    reduce = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax}[aggregation]

    def gathered(h, own_share):
        rows = [a[a > 0, None] * (h[a > 0] - own_share * h[i]) for i, a in enumerate(dense)]
        return torch.stack([reduce(row, 0) if len(row) else 0 * h[0] for row in rows])

    assert_close(Stored(aggregation=aggregation)(graph, x), gathered(x, 1))
    layer = randomised(graphs.BasicConv(5, 4, aggregation=aggregation))
    own, sent = (x @ layer.linear.weight).chunk(2, dim=1)
    assert_same_function(layer(graph, x), own + gathered(sent, 0) + layer.bias, [x])


def dense_filters(graph):
    """Â, the lazy walk, and its wavelets, from their definitions."""
    a, identity = torch.tensor(graph.adjacency.toarray()), torch.eye(N, dtype=torch.float64)
    scale = (a.sum(0) + 1) ** -0.5
    moves = torch.where(a.sum(0) > 0, a / a.sum(0), identity)
    levels = [((identity + moves) / 2).matrix_power(t) for t in (0, 1, 2, 4, 8)]
    return scale[:, None] * (a + identity) * scale, moves, -torch.stack(levels).diff(dim=0)


def test_sc_gcn_follows_its_formula(graph):
    options = {"hidden": [2, 3, 4, 5], "powers": [0, 3], "paths": [1, (2, 3)]}
    model = randomised(graphs.ScGCN(5, 3, **options, power=4, alpha=0.3, steps=2)).eval()
    (hybrid, output), x, (low, moves, psi) = model.layers, features(), dense_filters(graph)
    a, b, c, d = (x @ hybrid.linear.weight).split([2, 3, 4, 5], dim=1)
    channels = [a, low.matrix_power(3) @ b, psi[1] @ c, psi[3] @ (psi[2] @ d).abs()]
    hidden = (torch.cat(channels, dim=1) + hybrid.linear.bias).abs() ** 4
    residual = (torch.eye(N) + 0.3 * moves) / 1.3
    expected = residual @ residual @ hidden @ output.weight + output.bias
    assert_same_function(model(graph, x), expected, [x, *model.parameters()])


def test_scattering_channel_is_the_modulus_of_a_shared_wavelet(graph):
    wavelets = ms.Wavelets([1, 3], kind="spectral")
    layer, x = randomised(graphs.ScatteringChannel(5, 4, 1, wavelets=wavelets)), features()
    band = wavelets(graph.random_walk(), x @ layer.linear.weight)[1]
    assert_close(layer(graph, x), (band + layer.linear.bias).abs(), atol=1e-5, rtol=0)


@pytest.mark.parametrize("powers", [(0, 2), (3, 1), (2, 0)])
def test_scattering_attention_follows_its_formula(graph, powers):
    layer = randomised(graphs.ScatteringAttention(5, 3, 2, powers, [2, 0, (0, 1)]))
    x, (low, _, psi) = features(), dense_filters(graph)
    h = x @ layer.linear.weight
    bands = [psi[2] @ h, psi[0] @ h, psi[1] @ (psi[0] @ h).abs()]
    channels = [low.matrix_power(k) @ h for k in powers] + [band.abs() for band in bands]
    stacked = torch.stack(channels, dim=1).unflatten(2, (2, 3))
    scores = (h.view(N, 1, 2, 3) * layer.vectors[0] + stacked * layer.vectors[1]).sum(dim=3)
    weights = torch.nn.functional.leaky_relu(scores, 0.1).softmax(dim=1)
    assert_close(layer.attention(graph, x), weights)
    expected = (weights[..., None] * stacked).sum(dim=1).flatten(1)
    assert_same_function(layer(graph, x), expected, [x, *layer.parameters()])


@given(st.integers(1, 50), st.integers(1, 140), st.integers(1, 100), st.floats(0, 0.3))
def test_sparse_and_dense_features_project_alike(n, n_columns, width, density):
    rng = np.random.default_rng(n)
    x = scipy.sparse.random_array((n, n_columns), density=density, rng=rng)
    dense = torch.tensor(x.toarray())
    weight = torch.tensor(rng.normal(size=(n_columns, width)), requires_grad=True)
    for form in (x, dense, dense.to_sparse(), np.asfortranarray(x.toarray())):
        assert_same_function(project(graphs.as_features(form), weight), dense @ weight, [weight])


def test_mostly_zero_features_are_compressed_unless_they_need_a_gradient():
    assert isinstance(graphs.as_features(torch.eye(100)), SparseMatrix)
    assert graphs.as_features(torch.eye(100).requires_grad_()).requires_grad


def test_memory_is_recycled_only_after_its_last_view_is_gone():
    first = recycled_empty((1 << 10, 77), np.float64)
    address, view = first.ctypes.data, torch.from_numpy(first[5:].T)[3]
    del first
    assert (second := recycled_empty((1 << 10, 77), np.float64)).ctypes.data != address
    del view
    assert recycled_empty(second.shape, np.float64).ctypes.data == address


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_masks_are_unbiased_and_independent(rate):
    with graphs.seeded(0):
        first, second = (activate(torch.ones(400_000), rate=rate).numpy() for _ in range(2))
    error = 5 / len(first) ** 0.5  # five standard errors
    assert (first == 0).mean() == pytest.approx(rate, abs=error / 2)
    assert first.max() == pytest.approx(1 / (1 - rate))
    for other in (second, np.roll(first, 1), np.roll(first, 16), np.roll(first, 1 << 14)):
        assert abs(np.corrcoef(first, other)[0, 1]) < error


@pytest.mark.parametrize(
    "build",
    [
        lambda: graphs.GAT(80, 3, hidden=3, heads=2),
        lambda: graphs.GCN(80, 3, hidden=20),
        lambda: graphs.ScGCN(80, 3, hidden=2, power=3),
    ],
)
def test_gradients_use_the_masks_of_the_forward_pass(graph, build):
    model, x = randomised(build()), scipy.sparse.random_array((N, 80), density=0.2, rng=0)
    names, values = zip(*model.named_parameters(), strict=True)

    def run(*weights):
        with graphs.seeded(1):
            return torch.func.functional_call(
                model, dict(zip(names, weights, strict=True)), (graph, x)
            )

    assert not torch.allclose(run(*values), model(graph, x))
    assert torch.autograd.gradcheck(run, values, fast_mode=True)
