"""Graphs from files."""

import os

import numpy as np

from ..domains.edges import EdgeError, simple_adjacency
from ..domains.graph import Graph
from ..domains.repairs import naming
from ..errors import InputError
from .edge_list import EdgeList
from .edge_tables import read_edge_table
from .graphml import read_graphml
from .matrix_market import read_matrix_market
from .npy import read_npy
from .packed import plain_suffix

GRAPH_SUFFIXES = (".mtx", ".graphml", ".edges", ".edgelist", ".el", ".ncol")


def load_graph(
    path: str | os.PathLike[str],
    *,
    weight: str | bool | None = None,
    symmetrize: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
) -> Graph:
    """Read Matrix Market, GraphML, a typed table of edges, or an adjacency matrix (table or NPY).

    Ids are names, and ``labels`` holds them as text. An edge list's nodes are sorted if all are
    whole numbers, and otherwise come in order of first appearance. Other formats keep their order.

    Parameters
    ----------
    weight : str or False, optional
        The column (by name, or by number from ``"1"``) or the GraphML attribute that holds the
        weights; ``False`` ignores them.
    symmetrize : ``"max"``, ``"mean"`` or ``"sum"``, optional
        How to combine the two directions of an edge. Without it they must agree.
    header, decimal
        For tables that leave them open; see :func:`~manifold_scatter.io.tables.read_table`.
    """
    suffix = plain_suffix(path)
    if suffix == ".npy":
        with naming(os.fspath(path)):
            matrix = read_npy(path)
            matrix = matrix != 0 if weight is False else matrix
            labels = list(map(str, range(len(np.atleast_1d(matrix)))))
            return Graph(matrix, labels=labels, symmetrize=symmetrize)
    if suffix == ".mtx":
        edges = read_matrix_market(path)
    elif suffix == ".graphml":
        edges = read_graphml(path, weight)
    else:
        edges = read_edge_table(path, weight, header, decimal)
    if weight is False and edges.weights is not None:
        edges.weights = (edges.weights != 0).astype(np.float64) if edges.is_matrix else None
    try:
        return _build(edges, symmetrize)
    except EdgeError as error:
        lines = sorted({edges.lines[position] for position in error.positions})
        place = f"line{'s' * (len(lines) > 1)} {' and '.join(map(str, lines))}"
        raise InputError(f"{path}, {place}: {error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _build(edges: EdgeList, symmetrize: str | None) -> Graph:
    ends = edges.pairs[:, 0], edges.pairs[:, 1]
    adjacency = simple_adjacency(
        ends, edges.weights, edges.labels, directed=edges.is_matrix, symmetrize=symmetrize
    )
    return Graph.from_valid(adjacency, edges.labels, edges.signals)
