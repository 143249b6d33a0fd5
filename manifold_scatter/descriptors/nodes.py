"""Signals on the nodes of a graph. Given a batch, they do a whole data set in one call.

Except for the degree they count edges and ignore weights.
"""

import numbers
from typing import Any

import numpy as np

from ..domains.graph import Graph
from ..domains.graph_interchange import as_graph
from ..errors import InputError
from ..jit import thread_count
from ..memory import require_memory
from ..solvers.searches import ball_triangles, eccentricities, node_triangles

# Nodes times matrix entries of one graph: minutes of searching.
_MOST_SEARCH_WORK = 2e11


def degree(graph: Any) -> np.ndarray:
    """The summed weight of each node's edges, ``(n,)``."""
    return as_graph(graph).degrees.copy()


def clustering(graph: Any) -> np.ndarray:
    """The share of pairs of neighbours that are joined, ``(n,)``; zero below two neighbours."""
    graph = as_graph(graph)
    counts = np.diff(graph.adjacency.indptr).astype(np.float64)
    return 2 * triangles(graph, steps=0) / np.maximum(counts * (counts - 1), 1)


def eccentricity(graph: Any) -> np.ndarray:
    """Hops to the farthest node of the same component, ``(n,)``; zero for an isolated node."""
    graph = as_graph(graph)
    _limit_search(graph, "the eccentricity")
    return eccentricities(*_runs(graph))


def triangles(graph: Any, steps: int = 1) -> np.ndarray:
    """The triangles whose three corners lie within ``steps`` hops of each node, ``(n,)``.

    With ``steps=0``, the triangles that have the node as a corner.
    """
    graph = as_graph(graph)
    if not isinstance(steps, numbers.Integral) or steps < 0:
        raise InputError(f"steps must be a whole number, zero or more, got {steps!r}")
    if steps == 0:
        return node_triangles(*_runs(graph))
    if steps > 1:
        _limit_search(graph, f"counting triangles within {steps} steps")
    return ball_triangles(*_runs(graph), min(int(steps), graph.n_nodes))


def one_hot(labels: Any, categories: Any = None) -> np.ndarray:
    """One column per category, ``(n, K)``; by default those of ``labels``, sorted.

    Pass the same ``categories`` for all graphs of a data set. Other labels give a row of zeros.
    """
    values = np.asarray(labels)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.ndim != 1:
        raise InputError(f"labels must have shape (n,), got {values.shape}")
    known = np.unique(values) if categories is None else np.asarray(categories)
    require_memory(9 * len(values) * len(known), f"one-hot labels of {len(known):,} categories")
    return (values[:, None] == known).astype(np.float64)


def _runs(graph: Graph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compressed rows, and the nodes that cut a batch into one run of whole graphs per thread."""
    starts, bounds = graph.adjacency.indptr, graph.bounds
    work = np.cumsum(np.diff(bounds) * (np.diff(starts[bounds]) + 1.0))
    ends = work.searchsorted(np.linspace(0, work[-1], thread_count() + 1)[1:]) + 1
    return starts, graph.adjacency.indices, bounds[np.unique([0, *ends])]


def _limit_search(graph: Graph, what: str) -> None:
    bounds = graph.bounds
    sizes, entries = np.diff(bounds), np.diff(graph.adjacency.indptr[bounds])
    worst = int((sizes * entries.astype(np.float64)).argmax())
    if float(sizes[worst]) * float(entries[worst]) > _MOST_SEARCH_WORK:
        raise InputError(
            f"{what} needs a search from every node, too slow for {sizes[worst]:,} nodes and "
            f"{entries[worst] // 2:,} edges (their product may reach {_MOST_SEARCH_WORK / 2:.0e}); "
            "use local signals such as the degree and the clustering coefficient"
        )
