"""Positions in the plane for a graph's nodes, in time linear in its edges."""

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components, dijkstra

_MAX_PIVOTS = 200
_MIN_PIVOTS = 12
# Node-pivot pairs that one step may visit, and all steps together.
_PAIRS_PER_STEP = 400_000
_PAIRS = 30_000_000
_MAX_STEPS = 100


def graph_layout(adjacency: scipy.sparse.csr_array) -> np.ndarray:
    """``(n, 2)`` positions whose distances follow the hops, with the components side by side."""
    _, labels = connected_components(adjacency, directed=False)
    sizes = np.bincount(labels)
    order = np.lexsort((labels, -sizes[labels]))
    sorted_adjacency = adjacency[order][:, order]
    pieces, start = [], 0
    for size in np.sort(sizes)[::-1]:
        if size <= 3:
            piece = np.array([[0, 0], [1, 0], [0.5, 0.87]])[:size]
        else:
            piece = _stress_layout(sorted_adjacency[start : start + size, start : start + size])
            piece -= piece.min(axis=0)
            # Room in proportion to the nodes, however few hops they span.
            piece *= max(1.0, size**0.5 / piece.max())
        pieces.append(piece)
        start += size
    positions = np.empty((len(labels), 2))
    positions[order] = _shelve(pieces)
    return positions


def _stress_layout(adjacency: scipy.sparse.csr_array) -> np.ndarray:
    """Classical scaling on pivots, then majorisation of the stress to pivots and neighbours."""
    n, rng = adjacency.shape[0], np.random.default_rng(0)
    count = min(n, max(_MIN_PIVOTS, min(_MAX_PIVOTS, _PAIRS_PER_STEP // n)))
    pivots = rng.choice(n, count, replace=False)
    hops = dijkstra(adjacency, indices=pivots, unweighted=True).T
    centred = hops**2 - (hops**2).mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    axes = np.linalg.eigh(centred.T @ centred)[1]
    # Complex numbers stand for points of the plane.
    positions = centred @ axes[:, -1] + 1j * (centred @ axes[:, -2])
    positions *= hops.mean() / abs(positions[:, None] - positions[pivots]).mean()
    positions += 0.1 * (rng.normal(size=n) + 1j * rng.normal(size=n))

    # Each pivot stands for its share of the nodes, once it is far enough to do so.
    weights = np.minimum(n / count, hops) / np.maximum(hops, 1) ** 2
    degrees = np.diff(adjacency.indptr)
    tails, heads = np.repeat(np.arange(n), degrees), adjacency.indices
    totals = weights.sum(axis=1) + degrees
    for _ in range(min(_MAX_STEPS, 2 * n, _PAIRS // (hops.size + len(heads)))):
        to_pivots = positions[pivots] + hops * np.sign(positions[:, None] - positions[pivots])
        to_neighbours = positions[heads] + np.sign(positions[tails] - positions[heads])
        pulls = np.add.reduceat(to_neighbours, adjacency.indptr[:-1])
        positions += 0.8 * (((weights * to_pivots).sum(axis=1) + pulls) / totals - positions)
    return np.column_stack([positions.real, positions.imag])


def _shelve(pieces: list[np.ndarray]) -> np.ndarray:
    """The pieces in rows that fill a square, a unit and a half apart."""
    extents = np.array([piece.max(axis=0) for piece in pieces]) + 1.5
    row_width = max(extents[:, 0].max(), np.sqrt(extents.prod(axis=1).sum()))
    placed, left, top, row_height = [], 0.0, 0.0, 0.0
    for piece, (width, height) in zip(pieces, extents, strict=True):
        if left + width > row_width:
            left, top, row_height = 0.0, top - row_height, 0.0
        placed.append(piece + np.array([left, top - height]))
        left, row_height = left + width, max(row_height, height)
    return np.concatenate(placed)
