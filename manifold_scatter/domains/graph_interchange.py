"""Graphs from and to NetworkX and PyTorch Geometric, neither of which we depend on."""

from contextlib import suppress
from typing import Any

import numpy as np

from ..errors import InputError
from .edges import simple_adjacency
from .graph import Graph, checked_indices


def as_graph(graph: Any) -> Graph:
    """A :class:`Graph` from itself, a NetworkX or PyTorch Geometric graph, or an adjacency."""
    if isinstance(graph, Graph):
        return graph
    if hasattr(graph, "edge_index"):
        return Graph.from_pyg(graph)
    return Graph.from_networkx(graph) if hasattr(graph, "is_multigraph") else Graph(graph)


def from_networkx(graph: Any, weight: str | None, symmetrize: str | None) -> Graph:
    if not hasattr(graph, "is_multigraph"):
        raise InputError(f"expected a NetworkX graph, got a {type(graph).__name__}")
    labels = list(graph)
    if not labels:
        raise InputError("the NetworkX graph has no nodes")
    rows = {label: row for row, label in enumerate(labels)}
    edges = list(graph.edges(data=True))
    pairs = np.array([(rows[u], rows[v]) for u, v, _ in edges], np.int64).reshape(-1, 2)
    weights = None if weight is None else [data.get(weight, 1.0) for _, _, data in edges]
    adjacency = simple_adjacency(
        (pairs[:, 0], pairs[:, 1]),
        weights,
        labels,
        directed=graph.is_directed(),
        symmetrize=symmetrize,
    )
    signals = {}
    for name in graph.nodes[labels[0]]:
        with suppress(KeyError, ValueError):  # some node lacks it, or its shape varies
            values = np.array([data[name] for _, data in graph.nodes(data=True)])
            if values.dtype.kind in "biufU":
                signals[str(name)] = values
    return Graph.from_valid(adjacency, labels, signals)


def to_networkx(graph: Graph) -> Any:
    import networkx

    result, labels = networkx.Graph(), graph.labels
    result.add_nodes_from(labels)
    for name, values in graph.signals.items():
        networkx.set_node_attributes(result, dict(zip(labels, values.tolist(), strict=True)), name)
    pairs, weights = graph.to_edges()
    result.add_weighted_edges_from(
        (labels[u], labels[v], weight)
        for (u, v), weight in zip(pairs.tolist(), weights.tolist(), strict=True)
    )
    return result


def from_pyg(data: Any, weight: str | None, symmetrize: str | None) -> Graph:
    import torch

    if getattr(data, "edge_index", None) is None:
        raise InputError(f"expected graph data with an edge_index, got a {type(data).__name__}")
    n = data.num_nodes
    if not n:
        raise InputError("the PyTorch Geometric graph has no nodes")
    if weight not in (None, "edge_weight") and weight not in data:
        raise InputError(f"the graph has no edge attribute {weight!r}")
    if data.edge_index.ndim != 2 or len(data.edge_index) != 2:
        raise InputError(f"edge_index must have shape (2, m), got {tuple(data.edge_index.shape)}")
    pairs = checked_indices(data.edge_index.cpu().numpy().T, n)
    if weight == "edge_weight" and weight not in data and "weight" in data:
        # This is where PyTorch Geometric puts the weights of a NetworkX graph.
        weight = "weight" if getattr(data.weight, "shape", None) == (len(pairs),) else weight
    weights = data[weight].detach().cpu().numpy() if weight and weight in data else None
    adjacency = simple_adjacency(
        (pairs[:, 0], pairs[:, 1]), weights, range(n), directed=True, symmetrize=symmetrize
    )
    offsets = _batch_offsets(data, pairs)
    # y is what is to be predicted, so it must not slip into the features.
    signals = {
        name: values.detach().cpu().to_dense().numpy()
        for name, values in data.items()
        if name not in ("y", "batch", "ptr", weight)
        and not name.startswith("edge_")
        and isinstance(values, torch.Tensor)
        and values.shape[:1] == (n,)
    }
    return Graph.from_valid(adjacency, None, signals, offsets)


def _batch_offsets(data: Any, pairs: np.ndarray) -> np.ndarray | None:
    """Where each graph starts, from a ``Batch`` or from a hand-made ``batch`` vector."""
    if "ptr" in data:
        offsets = data.ptr.cpu().numpy()
    elif "batch" in data:
        owners = data.batch.cpu().numpy()
        if owners.shape != (data.num_nodes,) or (np.diff(owners, prepend=0) < 0).any():
            raise InputError("batch must give each node's graph, in ascending order from 0")
        offsets = owners.searchsorted(np.arange(owners[-1] + 2))
    else:
        return None
    if (is_empty := np.diff(offsets) == 0).any():
        raise InputError(f"graph {int(is_empty.argmax())} of the batch has no nodes")
    owners = np.arange(len(offsets) - 1).repeat(np.diff(offsets))
    if (crosses := owners[pairs[:, 0]] != owners[pairs[:, 1]]).any():
        raise InputError(f"edge {int(crosses.argmax())} joins two graphs of the batch")
    return offsets


def to_pyg(graph: Graph) -> Any:
    import torch
    from torch_geometric.data import Batch, Data

    if graph.is_batch:
        return Batch.from_data_list(list(map(to_pyg, graph.unbatch())))
    entries = graph.adjacency.tocoo()
    return Data(
        edge_index=torch.from_numpy(np.stack(entries.coords, dtype=np.int64)),
        edge_weight=torch.tensor(entries.data, dtype=torch.get_default_dtype()),
        num_nodes=graph.n_nodes,
        **{
            name: torch.tensor(values)
            for name, values in graph.signals.items()
            if values.dtype.kind in "biuf"
        },
    )
