"""Graph scattering, node signals and LEGS against their peers.

Arguments choose among the parts: scattering, plain, gsxform, signals, legs, memory, large.
The TU sets come from MANIFOLD_SCATTER_DATA; without it, generated graphs stand in.
"""

import functools
import sys
import time

import numpy as np
import torch
from harness import Table, data_folder, in_fresh_process, median_time

import manifold_scatter as ms
from manifold_scatter import descriptors
from manifold_scatter.graphs import LEGS, Graph, geometric_scattering

SETS = ["MUTAG", "ENZYMES", "PROTEINS", "NCI1", "IMDB-B", "IMDB-M", "REDDIT-B", "COLLAB"]
SETS = SETS if data_folder() else ["generated"]


@functools.cache
def load(name):
    dataset = ms.datasets.load_tu(name) if data_folder() else ms.datasets.generate_graphs(300)
    return dataset.graphs


def sample(name, count):
    graphs = load(name)
    return [graphs[i] for i in np.random.default_rng(0).permutation(len(graphs))[:count]]


def edge_lists(batch):
    """A batch as PyTorch Geometric holds it: the edge index, and each node's graph."""
    edge_index = torch.from_numpy(np.stack(batch.adjacency.tocoo().coords[::-1], dtype=np.int64))
    return edge_index, torch.repeat_interleave(torch.from_numpy(np.diff(batch.offsets)))


def per_call(job, budget=1.0):
    """Median milliseconds per call, in a loop long enough to time, and the result."""
    first, result = median_time(job, repeats=1)
    if first > budget:
        return 1e3 * first, result
    calls = max(1, int(0.05 / first))
    return 1e3 * median_time(lambda: [job() is None for _ in range(calls)], 3, budget)[
        0
    ] / calls, result


def error(result, reference):
    """The largest error of any feature, relative to that feature's largest value."""
    return float(((result - reference).abs().amax(0) / reference.abs().amax(0)).max())


def scattering_of(name):
    import graph_peers as peers

    graphs, transform = load(name), ms.Scattering(ms.Wavelets(n_scales=5))
    batch = Graph.batch(graphs)
    x = torch.rand(batch.n_nodes, 4, generator=torch.Generator().manual_seed(0))
    transform(batch.random_walk(), x)
    ours, features = per_call(lambda: transform(batch.random_walk(), x))
    members = torch.repeat_interleave(torch.from_numpy(np.diff(batch.offsets)))
    sparse, expected = per_call(lambda: peers.moments(peers.sparse_step(batch), x, members))

    def by_messages(size):
        parts = [Graph.batch(graphs[i : i + size]) for i in range(0, len(graphs), size)]
        inputs = list(zip(map(edge_lists, parts), x.split([p.n_nodes for p in parts]), strict=True))
        return per_call(
            lambda: [peers.moments(peers.MessageStep(e, len(v)), v, m) for (e, m), v in inputs]
        )[0]

    # Large sets pass messages faster a few graphs at a time; the peer gets its better way.
    messages = min(map(by_messages, [32] if batch.n_edges > 500_000 else [256, len(graphs)]))
    assert error(features, expected) < 1e-2
    exact = transform(batch.random_walk(), x.double())
    return (
        ours,
        messages,
        messages / ours,
        sparse,
        sparse / ours,
        error(features, exact),
        error(expected, exact),
    )


def scattering():
    table = Table(
        "set", "ours, ms", "messages, ms", "ratio", "CSR, ms", "ratio", "our error", "CSR's"
    )
    for name in SETS:
        table.row(name, *scattering_of(name))


def plain_of(batch):
    import graph_peers as peers

    transform, x = ms.Scattering(ms.Wavelets(n_scales=5)), torch.rand(batch.n_nodes, 4)
    edge_index, members = edge_lists(batch)
    transform(batch.random_walk(), x)
    ours, features = per_call(lambda: transform(batch.random_walk(), x))
    theirs, expected = per_call(
        lambda: peers.moments(peers.WeightedMessageStep(edge_index, len(x)), x, members), 0.5
    )
    assert error(features, expected) < 1e-2
    return ours, theirs, theirs / ours


def plain():
    """Message passing as it is usually written. On COLLAB each step would hold 3 GB of messages."""
    table = Table("set", "ours, ms", "weighted messages, one batch, ms", "ratio")
    for name in SETS:
        if name != "COLLAB":
            table.row(name, *plain_of(Graph.batch(load(name))))


def gsxform_on(graphs):
    """Its transform: the symmetric walk, all 21 paths of four bands, and their plain means."""
    from gsxform.scattering import Diffusion

    options = {"paths": "all", "readout": ms.transforms.Moments([1])}
    transform, batch = ms.Scattering(ms.Wavelets(n_scales=4), **options), Graph.batch(graphs)
    x = torch.rand(batch.n_nodes, 4) * torch.from_numpy(batch.degrees > 0)[:, None]
    signals = x.split([graph.n_nodes for graph in graphs])
    pairs = list(zip(graphs, signals, strict=True))
    dense = [torch.tensor(graph.adjacency.toarray(), dtype=torch.float32) for graph in graphs]
    inputs = list(zip(dense, signals, strict=True))
    transform(batch.random_walk(0), x)
    theirs, expected = per_call(
        lambda: torch.cat([Diffusion(a[None], 4, 3)(v.T[None]) for a, v in inputs])
    )
    alone, _ = per_call(lambda: [transform(graph.random_walk(0), v) for graph, v in pairs])
    together, _ = per_call(lambda: transform(batch.random_walk(0), x))
    # Our means weigh the nodes by the measure of this walk, so the check takes plain ones.
    values = ms.Scattering(transform.wavelets, paths="all", readout="vertex")(
        batch.random_walk(0), x
    )
    means = [part.mean(dim=1).T for part in values.split(list(map(len, signals)), dim=1)]
    assert error(torch.stack(means), expected) < 1e-3
    return theirs, alone, theirs / alone, together, theirs / together


def gsxform():
    table = Table(
        "100 graphs of", "gsxform, ms", "one at a time, ms", "ratio", "batch, ms", "ratio"
    )
    for name in SETS:
        table.row(name, *gsxform_on(sample(name, 100)))


def signals_of(graphs):
    import networkx as nx

    def by_networkx(graph):
        farthest = [max(hops.values()) for _, hops in nx.all_pairs_shortest_path_length(graph)]
        return np.column_stack(
            [[d for _, d in graph.degree], [*nx.clustering(graph).values()], farthest]
        )

    def by_us():
        batch = Graph.batch(graphs)
        functions = descriptors.degree, descriptors.clustering, descriptors.eccentricity
        return np.column_stack([function(batch) for function in functions])

    by_us()
    converted = [graph.to_networkx() for graph in graphs]
    theirs, expected = per_call(lambda: np.vstack([*map(by_networkx, converted)]), 0.3)
    ours, values = per_call(by_us)
    np.testing.assert_allclose(values, expected)
    return ours, theirs, theirs / ours


def signals():
    table = Table("set", "graphs", "ours, ms", "NetworkX, ms", "ratio")
    for name in SETS:
        graphs = sample(name, {"REDDIT-B": 20, "COLLAB": 50}.get(name, 500))
        table.row(name, len(graphs), *signals_of(graphs))


def legs_on(batch):
    import graph_peers as peers

    torch.manual_seed(0)
    model, x = LEGS(2, 2), torch.rand(batch.n_nodes, 2)
    classes, (edge_index, members) = torch.arange(batch.n_graphs) % 2, edge_lists(batch)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)

    def by_us():
        return model.features(batch.random_walk(), x)

    def by_messages():
        selection = model.scattering.wavelets.selection().float()
        return peers.legs_features(peers.MessageStep(edge_index, len(x)), x, members, selection)

    def step(features):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model.classify(features()), classes).backward()
        optimizer.step()

    with torch.no_grad():  # the means; the peer's higher moments of constant paths are noise
        assert error(by_us()[:, ::4], by_messages()[:, ::4]) < 1e-3
    step(by_us)
    ours, theirs = (per_call(functools.partial(step, way))[0] for way in (by_us, by_messages))
    return ours, theirs, theirs / ours


def legs():
    table = Table("128 graphs of", "ours, ms", "messages, ms", "ratio")
    for name in SETS:
        table.row(name, *legs_on(Graph.batch(sample(name, 128))))


def zip_to_features(name):
    start = time.perf_counter()
    names = ["degree", "clustering", "eccentricity"]
    ms.ScatteringFeatures(names, scattering=geometric_scattering()).fit_transform(load(name))
    return time.perf_counter() - start


def memory():
    seconds, peak = in_fresh_process(zip_to_features, SETS[-1])
    Table("from zip to features", "s", "peak, GB").row(SETS[-1], seconds, peak)


def one_graph(n_edges):
    n, transform = n_edges // 10, ms.Scattering(ms.Wavelets(n_scales=5))
    edges, x = np.random.default_rng(0).integers(n, size=(n_edges, 2)), torch.rand(n, 4)
    transform(Graph.from_edges([(0, 1)]).random_walk(), x[:2])
    building, graph = median_time(lambda: Graph.from_edges(edges, n_nodes=n), 1)
    return building, median_time(lambda: transform(graph.random_walk(), x), 1)[0]


def large():
    table = Table("edges", "building, s", "scattering, s", "peak, GB")
    for n_edges in (2_500_000, 5_000_000, 10_000_000):
        seconds, peak = in_fresh_process(one_graph, n_edges)
        table.row(f"{n_edges:,}", *seconds, peak)


if __name__ == "__main__":
    parts = [scattering, plain, gsxform, signals, legs, memory, large]
    for part in parts:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
