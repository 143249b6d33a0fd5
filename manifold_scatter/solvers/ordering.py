"""Nested dissection: an elimination order that keeps the factors of a sparse matrix sparse.

Each connected piece is cut along the best level set of three breadth-first searches, and the cut
is then shortened by local moves. No coordinates are needed.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse
from numba import prange
from scipy.sparse.csgraph import reverse_cuthill_mckee

from ..jit import inner_kernel, parallel_kernel, thread_count

# Pieces this small are eliminated as one dense block.
LEAF_SIZE = 16
_FITS_IN_CACHE = 200_000

_LEFT, _RIGHT, _CUT = 0, 1, 2
_UNSEEN, _DONE = -1, 1 << 30


class Dissection(NamedTuple):
    """Nodes of the dissection tree in post-order, as runs of the new numbering.

    Unknown ``order[i]`` is eliminated ``i``-th. Node ``j`` owns ``starts[j]:starts[j + 1]``, and
    its descendants own ``subtree_starts[j]:starts[j]``.
    """

    order: np.ndarray
    starts: np.ndarray
    subtree_starts: np.ndarray


def dissect(matrix: scipy.sparse.csr_array, largest_cut: float) -> Dissection | None:
    """Order a symmetric matrix, or give up once a separator exceeds ``largest_cut``."""
    if matrix.shape[0] < _FITS_IN_CACHE:
        return _dissect(matrix, largest_cut)
    # Files often number neighbours far apart, and every search would then miss the cache.
    nearby = reverse_cuthill_mckee(matrix, symmetric_mode=True)
    dissection = _dissect(permuted(matrix, nearby), largest_cut)
    return dissection and dissection._replace(order=nearby[dissection.order])


def permuted(matrix: scipy.sparse.csr_array, order: np.ndarray) -> scipy.sparse.csr_array:
    """``matrix[order][:, order]`` for a permutation, without sorting each row."""
    position = np.empty(len(order), np.int32)
    position[order] = np.arange(len(order), dtype=np.int32)
    result = matrix[order]
    return scipy.sparse.csr_array(
        (result.data, position[result.indices], result.indptr), matrix.shape
    )


def _dissect(matrix: scipy.sparse.csr_array, largest_cut: float) -> Dissection | None:
    n = matrix.shape[0]
    order = np.arange(n, dtype=np.int32)
    # A run that starts at position p ends at ends[p]; it is a separator if it has descendants.
    ends, subtree_starts = np.zeros(n, np.int32), order.copy()
    ends[0] = n
    levels = np.full((3, n), _UNSEEN, np.int32)
    queue, counts = np.empty(2 * n, np.int32), np.empty(n, np.int32)
    graph = matrix.indptr, matrix.indices
    threads = thread_count()
    # The first rounds make enough pieces for all threads; the last finishes each piece in cache.
    for size in (n - 1, n // 3, n // 16, 0):
        starts = np.flatnonzero(ends)
        shares = np.append(starts, n)[starts.searchsorted(np.arange(threads + 1) * n // threads)]
        arrays = order, ends, subtree_starts, levels, queue, counts
        _dissect_shares(shares, max(size, LEAF_SIZE), *graph, *arrays)
        starts = np.flatnonzero(ends)
        separators = starts[subtree_starts[starts] < starts]
        if (ends[separators] - separators).max(initial=0) > largest_cut:
            return None
    return Dissection(order, np.append(starts, n), subtree_starts[starts])


@parallel_kernel
def _dissect_shares(
    shares: np.ndarray,
    size: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    order: np.ndarray,
    ends: np.ndarray,
    subtree_starts: np.ndarray,
    levels: np.ndarray,
    queue: np.ndarray,
    counts: np.ndarray,
) -> None:
    for share in prange(len(shares) - 1):
        start = shares[share]
        while start < shares[share + 1]:
            end = ends[start]
            if end - start <= size or subtree_starts[start] < start:
                start = end
            else:
                scratch = queue[2 * start : 2 * end], counts[start:end]
                _split(indptr, indices, order, start, ends, subtree_starts, levels, *scratch)


@inner_kernel
def _split(
    indptr: np.ndarray,
    indices: np.ndarray,
    order: np.ndarray,
    start: int,
    ends: np.ndarray,
    subtree_starts: np.ndarray,
    levels: np.ndarray,
    queue: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Replace the run at ``start`` by its components, or by two sides and their separator."""
    piece = order[start : ends[start]]
    size = len(piece)
    reached = _search(indptr, indices, piece[0], levels[0], queue)
    if reached < size:
        ends[start] = start + reached
        for vertex in piece:
            if levels[0, vertex] == _UNSEEN:
                found = _search(indptr, indices, vertex, levels[0], queue[reached:])
                ends[start + reached] = start + reached + found
                reached += found
        for place in range(size):
            piece[place] = queue[place]
            levels[0, queue[place]] = _UNSEEN
        return

    best_score, side, cut_level = np.inf, levels[0], 1
    for search in range(3):
        if search:
            _search(indptr, indices, queue[size - 1], levels[search], queue)
        score, level = _best_level(queue[:size], levels[search], counts)
        if score < best_score:
            best_score, side, cut_level = score, levels[search], level

    n_cut = 0
    for vertex in piece:
        level = side[vertex]
        counts[n_cut] = vertex
        n_cut += level == cut_level
        side[vertex] = _CUT if level == cut_level else (_LEFT if level < cut_level else _RIGHT)
    if best_score < np.inf:
        _shorten(indptr, indices, side, counts, n_cut, size)

    filled = 0
    for part in range(3):
        first = filled
        for place in range(size):
            if side[queue[place]] == part:
                counts[filled] = queue[place]
                filled += 1
        if filled > first:
            ends[start + first] = start + filled
            if part == _CUT:
                subtree_starts[start + first] = start
    for place in range(size):
        vertex = piece[place] = counts[place]
        state = _DONE if side[vertex] == _CUT else _UNSEEN
        levels[0, vertex] = levels[1, vertex] = levels[2, vertex] = state


@inner_kernel
def _search(
    indptr: np.ndarray, indices: np.ndarray, source: int, level: np.ndarray, queue: np.ndarray
) -> int:
    """Breadth-first search over unseen vertices. ``queue`` needs one spare place."""
    queue[0], level[source] = source, 0
    head, tail = np.uint64(0), np.uint64(1)
    while head < tail:
        vertex = np.uint32(queue[head])
        head += np.uint64(1)
        further = np.uint32(level[vertex] + 1)
        # No branch here: whether a neighbour is new cannot be predicted.
        for entry in range(np.uint64(indptr[vertex]), np.uint64(indptr[vertex + 1])):
            neighbour = np.uint32(indices[entry])
            seen = level[neighbour]
            queue[tail] = neighbour
            tail += np.uint64(seen == _UNSEEN)
            level[neighbour] = further if seen == _UNSEEN else seen
    return np.int64(tail)  # type: ignore[return-value]


@inner_kernel
def _best_level(visited: np.ndarray, level: np.ndarray, counts: np.ndarray) -> tuple[float, int]:
    """The level with the fewest vertices for the sizes of the two sides that it leaves."""
    size, depth = len(visited), level[visited[-1]]
    for place in range(size):
        counts[level[visited[place]]] = place + 1
    best_score, best_level = np.inf, 1
    for candidate in range(1, depth):
        before, after = counts[candidate - 1], size - counts[candidate]
        score = (size - before - after) / (float(before) * after)
        # Lopsided cuts would peel an expander vertex by vertex, in quadratic time. One that
        # touches half of the piece, as a hub does, is still worth making.
        touched = counts[candidate + 1] - counts[candidate]
        if score < best_score and (max(before, after) <= 0.85 * size or 2 * touched >= size - 2):
            best_score, best_level = score, candidate
    return best_score, best_level


@inner_kernel
def _shorten(
    indptr: np.ndarray,
    indices: np.ndarray,
    side: np.ndarray,
    cut: np.ndarray,
    n_cut: int,
    size: int,
) -> None:
    """Push the cut to and fro by moves that never lengthen it, which pulls it straight."""
    reach = min(1 + size // (8 * n_cut), 6)
    for sweep in range(3 * reach):
        target = _RIGHT if reach <= sweep < 2 * reach + reach // 2 else _LEFT
        kept = 0
        for place in range(n_cut):
            vertex = cut[place]
            across, other = 0, vertex
            for neighbour in indices[indptr[vertex] : indptr[vertex + 1]]:
                if side[neighbour] == 1 - target:
                    across, other = across + 1, neighbour
            # The last vertex of a cut stays, so that every split makes progress.
            if across == 0 and kept + n_cut - place > 1:
                side[vertex] = target
                continue
            if across == 1:
                side[vertex], side[other], vertex = target, _CUT, other
            cut[kept] = vertex
            kept += 1
        n_cut = kept
