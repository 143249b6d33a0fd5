"""One training step of GCN, GAT and Sc-GCN against PyTorch Geometric, and a million nodes.

Usage: python benchmarks/networks.py [cora pubmed dblp communities million]
"""

import functools
import statistics
import sys
import time
import warnings

import numpy as np
import torch
from harness import Table, data_folder, in_fresh_process
from torch.nn import functional

from manifold_scatter import datasets, graphs

# The published channels of Sc-GCN; DBLP's are those of Pubmed.
SC_GCN = {"cora": {"hidden": [10, 10, 10, 13, 25], "paths": [1, 3]}}
OTHER_SC_GCN = {"hidden": [15, 15, 15, 13, 14], "paths": [1, 2]}


def step_time(model, inputs, labels, train, budget=0.4):
    """Median milliseconds of the forward pass, the loss, the backward pass and Adam's update."""
    optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4, fused=True)
    seconds = []
    while len(seconds) < 5 or sum(seconds[2:]) < budget:
        start = time.perf_counter()
        optimizer.zero_grad()
        functional.cross_entropy(model(*inputs)[train], labels[train]).backward()
        optimizer.step()
        seconds.append(time.perf_counter() - start)
    return 1e3 * statistics.median(seconds[2:])


class Peer(torch.nn.Module):
    """The two-layer models of PyTorch Geometric's examples."""

    def __init__(self, kind, n_features, n_classes, drops_input, is_cached=False):
        from torch_geometric.nn import GATConv, GCNConv

        super().__init__()
        if kind == "gcn":
            self.first = GCNConv(n_features, 16, cached=is_cached)
            self.second = GCNConv(16, n_classes, cached=is_cached)
        else:
            options = {"dropout": 0.6, "add_self_loops": not is_cached}
            self.first = GATConv(n_features, 8, 8, **options)
            self.second = GATConv(64, n_classes, concat=False, **options)
        self.activation, self.rate = (torch.relu, 0.5) if kind == "gcn" else (functional.elu, 0.6)
        self.drops_input = drops_input

    def forward(self, x, edges):
        x = functional.dropout(x, self.rate, self.training) if self.drops_input else x
        hidden = self.activation(self.first(x, edges))
        return self.second(functional.dropout(hidden, self.rate, self.training), edges)


def check_agreement(ours, peer, our_inputs, peer_inputs):
    """With our weights, the peer must give our output."""
    with graphs.evaluating(ours), graphs.evaluating(peer):
        for mine, theirs in zip(ours.layers, (peer.first, peer.second), strict=True):
            theirs.lin.weight.copy_(mine.linear.weight.T)
            theirs.bias.copy_(getattr(mine, "bias", mine.linear.bias))
            if hasattr(mine, "vectors"):
                theirs.att_dst[0], theirs.att_src[0] = mine.vectors
        torch.testing.assert_close(ours(*our_inputs), peer(*peer_inputs), atol=1e-4, rtol=1e-3)


def compare(name, table):
    from torch_geometric.utils import add_self_loops, to_torch_csr_tensor

    data = (
        datasets.generate_communities(5000) if name == "communities" else datasets.load_nodes(name)
    )
    rows, pyg = graphs.normalize_rows(data.features), data.graph.to_pyg()
    pyg.x, edges = torch.tensor(rows.toarray()), pyg.edge_index
    sizes, ours = (data.n_features, data.n_classes), (data.graph, graphs.as_features(rows))
    train = torch.tensor(np.flatnonzero(data.splits[0].train))
    timed = functools.partial(step_time, labels=torch.tensor(data.labels), train=train)
    for kind, model in (("gcn", graphs.GCN), ("gat", graphs.GAT)):
        listed = edges if kind == "gcn" else add_self_loops(edges, num_nodes=len(pyg.x))[0]
        matrix = to_torch_csr_tensor(listed, size=len(pyg.x))
        forms = [(x, e) for x in (pyg.x, pyg.x.to_sparse_csr()) for e in (listed, matrix)]
        tuned = [Peer(kind, *sizes, False, True) for _ in forms]
        fastest = min(timed(*pair, budget=0.15) for pair in zip(tuned, forms, strict=True))
        check_agreement(model(*sizes), tuned[-1], ours, forms[-1])
        recipe = timed(Peer(kind, *sizes, True), (pyg.x, edges))
        full, bare = timed(model(*sizes), ours), timed(model(*sizes, input_dropout=0.0), ours)
        from_data = timed(model(*sizes), (pyg,))
        ratios = recipe / full, fastest, bare, fastest / bare
        table.row(name, kind, recipe, full, *ratios, from_data)
    hybrid = graphs.ScGCN(*sizes, **SC_GCN.get(name, OTHER_SC_GCN), power=4)
    return [timed(model, ours) for model in (graphs.GCN(*sizes), hybrid, graphs.GSAN(*sizes))]


def million():
    rng, n = np.random.default_rng(0), 1_000_000
    with warnings.catch_warnings(action="ignore"):  # a few random edges repeat
        graph = graphs.Graph.from_edges(rng.integers(n, size=(10 * n, 2)), n_nodes=n)
    x, labels = torch.from_numpy(rng.random((n, 128), np.float32)), torch.randint(40, (n,))
    return step_time(graphs.GCN(128, 40, hidden=64), (graph, x), labels, torch.arange(n // 10))


def main(names):
    warnings.simplefilter("ignore", UserWarning)  # torch's sparse tensors are "in beta"
    table = Table(
        *("data", "model", "PyG recipe, ms", "ours, ms", "ratio"),
        *("PyG fastest, ms", "ours without input dropout, ms", "ratio", "ours on PyG data, ms"),
    )
    hybrids = {name: compare(name, table) for name in names if name != "million"}
    table = Table("data", "GCN, ms", "Sc-GCN, ms", "Sc-GCN / GCN", "GSAN, ms")
    for name, (gcn, hybrid, gsan) in hybrids.items():
        table.row(name, gcn, hybrid, hybrid / gcn, gsan)
    if "million" in names:
        Table("nodes", "edges", "GCN step, ms", "peak, GB").row(
            "1e6", "1e7", *in_fresh_process(million)
        )


if __name__ == "__main__":
    real = ["cora", "pubmed", "dblp"] if data_folder() else []
    main(sys.argv[1:] or [*real, "communities", "million"])
