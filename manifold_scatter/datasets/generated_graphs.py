"""A generated classification task, for when no real graphs are at hand."""

import numpy as np

from ..domains.graph import Graph
from .tu import GraphDataset

_FAMILIES = ("random", "communities", "geometric")


def generate_graphs(n_graphs: int = 180, seed: int = 0) -> GraphDataset:
    """Graphs of 20 to 40 nodes and mean degree five, from three families.

    Edges join random pairs, pairs mostly within one of three communities, or pairs that lie close
    together, up to noise, in a square. Only the structure tells the families apart.
    """
    rng, graphs = np.random.default_rng(seed), []
    labels = np.resize(_FAMILIES, n_graphs)
    for family in labels:
        n = int(rng.integers(20, 41))
        first, second = np.triu_indices(n, 1)
        costs = rng.exponential(size=len(first))
        if family == "communities":
            costs *= np.where(first % 3 == second % 3, 1, 12)
        elif family == "geometric":
            points = rng.random((n, 2))
            costs *= np.square(points[first] - points[second]).sum(axis=1) ** 1.5
        kept = costs.argsort()[: 5 * n // 2]
        graphs.append(Graph.from_edges(np.column_stack([first, second])[kept], n_nodes=n))
    return GraphDataset("synthetic", graphs, labels)
