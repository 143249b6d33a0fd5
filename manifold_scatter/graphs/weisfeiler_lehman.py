"""Weisfeiler–Lehman colour refinement, its isomorphism test and its subtree kernel.

Weights are ignored. Multisets of colours are compared by 64-bit hashes; a collision, which is
about as likely as ``n² / 2^65``, could only merge two colours.
"""

import numbers
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import scipy.sparse

from ..domains.graph import Graph
from ..domains.graph_interchange import as_graph
from ..errors import InputError
from ..memory import require_memory
from .node_kernels import add_histogram_products, initial_colors, unit_diagonal


def refine_colors(
    graph: Any, rounds: int | None = None, *, signal: str | None = None
) -> np.ndarray:
    """The nodes' colours at the start and after each round, ``(rounds + 1, n)``.

    A round recolours each node by its colour and the multiset of its neighbours' colours. Without
    ``rounds``, refinement runs until the partition is stable. Colours start from the values of
    the named ``signal``, or all alike, and compare across the members of a batch.
    """
    history: list[np.ndarray] = []
    for colors in islice(_refinements(as_graph(graph), signal), _round_count(rounds)):
        if rounds is None and history and colors.max() == history[-1].max():
            break
        history.append(colors)
    return np.stack(history)


def may_be_isomorphic(first: Any, second: Any, *, signal: str | None = None) -> bool:
    """False proves that two graphs are not isomorphic. True proves nothing.

    Regular graphs of one size and degree, for example, always pass.
    """
    pair = as_graph(first), as_graph(second)
    n, n_colors = pair[0].n_nodes, 0
    for colors in _refinements(Graph.batch(pair), signal):
        if not np.array_equal(np.bincount(colors[:n]), np.bincount(colors[n:])):
            return False
        if colors.max() + 1 == n_colors:
            break
        n_colors = colors.max() + 1
    return True


def subtree_kernel(
    graphs: Graph | Iterable[Any],
    rounds: int = 3,
    *,
    signal: str | None = None,
    normalize: bool = False,
) -> np.ndarray:
    """Dot products of colour histograms, summed over rounds 0 to ``rounds``: ``(G, G)``.

    An entry depends on its two graphs alone, so the kernel of training and test graphs together
    leaks nothing. ``normalize`` scales the diagonal to one.
    """
    batch = Graph.batch([graphs] if isinstance(graphs, Graph) else map(as_graph, graphs))
    count = batch.n_graphs
    require_memory(32 * count**2, f"the kernel of {count:,} graphs")
    owners = np.repeat(np.arange(count), np.diff(batch.bounds))
    kernel = np.zeros((count, count))
    for colors in refine_colors(batch, rounds, signal=signal):
        add_histogram_products(kernel, owners, colors)
    return unit_diagonal(kernel) if normalize else kernel


def _round_count(rounds: int | None) -> int | None:
    if rounds is not None and not (isinstance(rounds, numbers.Integral) and rounds >= 0):
        raise InputError(f"rounds must be a whole number, zero or more, got {rounds!r}")
    return None if rounds is None else rounds + 1


def _refinements(graph: Graph, signal: str | None) -> Iterator[np.ndarray]:
    """Colours numbered from zero, round after round."""
    colors = initial_colors(graph, signal)
    matrix, rng = graph.adjacency, np.random.default_rng(0)
    ones = np.ones(matrix.nnz, np.uint64)
    pattern = scipy.sparse.csr_array((ones, matrix.indices, matrix.indptr), shape=matrix.shape)
    while True:
        yield colors
        own, heard = rng.integers(2**64, size=(2, colors.max() + 1), dtype=np.uint64)
        colors = np.unique(own[colors] + pattern @ heard[colors], return_inverse=True)[1]
