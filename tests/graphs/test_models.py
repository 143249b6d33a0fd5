"""What whole networks can and cannot see, and the domains that they run on."""

import copy
import gc
import weakref

import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import manifold_scatter as ms
from manifold_scatter import datasets, graphs
from manifold_scatter.graphs import Graph
from manifold_scatter.graphs.recipes import MODELS


def build(name, *sizes, **settings):
    with graphs.seeded(0):
        return MODELS[name](*sizes, **settings).double().eval()


def random_graph(n, rng):
    upper = np.triu(rng.uniform(0.5, 2, (n, n)) * (rng.random((n, n)) < 0.2), 1)
    return Graph(upper + upper.T)


@pytest.mark.parametrize("name", MODELS)
@given(n=st.integers(1, 30), seed=st.integers(0, 99))
def test_nodes_are_equivariant_and_graphs_invariant(name, n, seed):
    rng = np.random.default_rng(seed)
    graph, x, order = random_graph(n, rng), rng.normal(size=(n, 4)), rng.permutation(n)
    shuffled, model = Graph(graph.adjacency[order][:, order]), build(name, 4, 3)
    assert_close(model(shuffled, x[order]), model(graph, x)[order])
    pooled = graphs.GraphClassifier(model, 2, pooling=("sum", "mean", "max")[seed % 3]).double()
    both = pooled(Graph.batch([graph, shuffled]), np.concatenate([x, x[order]]))
    assert_close(both, pooled(graph, x).expand(2, 2))


@pytest.mark.parametrize("n_layers", [1, 2, 3, 4])
def test_scattering_separates_nodes_that_gcn_provably_cannot(n_layers):
    """On a path, the nodes L + 1 and L + 10 steps from an end have isomorphic L-hop
    neighbourhoods, degrees included. Ψ_3 takes eight steps, and reaches the end from the first."""
    path = Graph.from_edges([(node, node + 1) for node in range(40)])
    intrinsic, near, far = np.column_stack([np.ones(41), path.degrees]), n_layers + 1, n_layers + 10
    gcn = build("gcn", 2, 8, n_layers=n_layers, activation="tanh")(path, intrinsic)
    assert_close(gcn[near], gcn[far], atol=1e-14, rtol=0)
    assert (gcn[near - 1] - gcn[far]).abs().max() > 1e-6  # one step nearer, it does see the end
    with graphs.seeded(0):
        channel = graphs.ScatteringChannel(2, 8, path=3).double()(path, intrinsic)
    assert (channel[near] - channel[far]).abs().max() > 1e-4


def test_band_ratio_is_the_ratio_of_channel_counts_under_even_attention(rng):
    model = build("gsan", 4, 3, powers=[1, 2, 3, 4], paths=[1])
    torch.nn.init.zeros_(model.layers[0].vectors)
    ratio = model.band_ratio(random_graph(9, rng), rng.normal(size=(9, 4)))
    assert_close(ratio, torch.full_like(ratio, 0.25))


def test_pyg_data_gives_the_same_output_and_changes_in_place_are_seen(rng):
    geometric = pytest.importorskip("torch_geometric.data")
    graph, x, model = random_graph(12, rng), torch.rand(12, 80).double(), build("sc-gcn", 80, 3)
    data = Graph(graph.adjacency > 0).to_pyg()
    data.x = x * (x > 0.9)
    assert_close(model(data), model(Graph(graph.adjacency > 0), data.x.numpy()))
    data.edge_weight.numpy()[:] = graph.adjacency.tocoo().data
    data.x.numpy()[0] = 1
    assert_close(model(data), model(graph, data.x.numpy()), atol=1e-6, rtol=0)
    pooled = graphs.GraphClassifier(model, 2).double()
    assert_close(pooled(geometric.Batch.from_data_list([data, data])), pooled(data).expand(2, 2))
    data.edge_index, data.edge_weight = data.edge_index[:, :1], None
    with pytest.raises(ms.InputError, match=r"directed.*symmetrize"):
        model(data)


def test_models_keep_no_graph_alive_and_can_be_copied(rng):
    graph, x, model = random_graph(9, rng), rng.normal(size=(9, 4)), build("gsan", 4, 3)
    assert_close(copy.deepcopy(model)(graph, x), model(graph, x))
    reference = weakref.ref(graph)
    del graph
    gc.collect()
    assert reference() is None


def test_a_meshs_layers_use_its_edges_and_its_own_wavelets():
    mesh = datasets.icosphere(2)
    skeleton = Graph.from_edges(
        np.unique(np.sort(mesh.faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0)
    )
    for name in ("gcn", "gat"):
        model = build(name, 3, 2)
        assert_close(model(mesh, mesh.vertices), model(skeleton, mesh.vertices))
    channel = graphs.ScatteringChannel(3, 2, path=1).double()
    bands = ms.Wavelets(n_scales=2)(
        mesh.laplacian(), torch.tensor(mesh.vertices) @ channel.linear.weight
    )
    assert_close(channel(mesh, mesh.vertices), bands[1].abs(), atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", ["gcn", "gat", "sc-gcn", "gsan"])
def test_networks_segment_a_mesh_from_noisy_features(name, rng):
    mesh = datasets.icosphere(2)
    parts, train = (mesh.vertices[:, 2] > 0.1).astype(int), rng.random(mesh.n_points) < 0.4
    x, model = mesh.vertices + rng.normal(0, 0.6, mesh.vertices.shape), build(name, 3, 2)
    graphs.train_nodes(model, mesh, x, parts, train, epochs=40)
    best_pointwise = np.mean((x[:, 2] > 0.1) == parts)
    assert np.mean((graphs.predict_nodes(model, mesh, x) == parts)[~train]) > best_pointwise


@pytest.mark.cuda
@pytest.mark.parametrize("name", MODELS)
def test_the_torch_route_equals_the_kernels(name, rng):
    graph, x = random_graph(20, rng), scipy.sparse.random_array((20, 70), density=0.2, rng=rng)
    results = []
    for device in ("cpu", "cuda"):
        model = graphs.GraphClassifier(build(name, 70, 3), 2).double().eval()
        model.head, model = torch.nn.Identity(), model.to(device)
        output = model(graph, x)
        gradients = torch.autograd.grad(output.square().sum(), list(model.parameters()))
        assert output.device.type == device
        results.append([part.cpu() for part in (output, *gradients)])
    assert_close(*results)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: graphs.GCN(3, 2)(g, np.ones((5, 3))), "4 nodes with 3 features"),
        (lambda g: graphs.GCN(3, 2)(g, np.ones((4, 2))), "4 nodes with 3 features"),
        (lambda g: graphs.GCN(3, 2)(g), "features are missing"),
        (lambda g: graphs.GCN(3, 2)(torch.ones(4, 3), torch.ones(2, 3)), "first argument"),
        (lambda g: graphs.GCN(1, 2)(ms.Sphere(2), np.ones(48)), "no edges"),
        (lambda g: graphs.GCN(3, 0), "width"),
        (lambda g: graphs.GCN(10**9, 2, hidden=10**6), "memory"),
        (lambda g: graphs.GAT(3, 2, dropout=1.0), "dropout"),
        (lambda g: graphs.ScGCN(3, 2, hidden=[1, 2]), "5 channels"),
        (lambda g: graphs.GSAN(3, 2, powers=(), paths=()), "a power or a path"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ms.InputError, match=message):
        call(Graph.from_edges([(0, 1), (1, 2), (2, 3)]))
