"""The structure of a sparse factorisation, shared by all shifts of one matrix."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse

from ..jit import inner_kernel, kernel, thread_count
from .ordering import Dissection, permuted

# Pivots are eliminated this many at a time.
PANEL = 32


class Fronts(NamedTuple):
    """Per node of the dissection tree, its dense front and where its results are stored.

    The front of node ``j`` has the unknowns ``rows[row_starts[j]:row_starts[j + 1]]``: its own
    pivots ``starts[j]:starts[j + 1]``, then the later unknowns that they touch, ascending. Its
    subtree is the nodes ``first_nodes[j]`` to ``j``, so its children are found from ``j − 1`` back.
    """

    starts: np.ndarray
    first_nodes: np.ndarray
    row_starts: np.ndarray
    rows: np.ndarray
    value_starts: np.ndarray


class Elimination:
    """A matrix in elimination order, its fronts, and their division among threads.

    ``nodes[shares[t]:shares[t + 1]]`` are whole subtrees, independent of the other shares. The
    last share is the top of the tree, which waits for all the others.
    """

    def __init__(self, matrix: scipy.sparse.csr_array, dissection: Dissection) -> None:
        self.order, starts, subtree_starts = dissection
        self.matrix = permuted(matrix, self.order)
        first_nodes = starts.searchsorted(subtree_starts)
        row_starts, rows = _find_rows(self.matrix.indptr, self.matrix.indices, starts, first_nodes)
        pivots, self.sizes = np.diff(starts), np.diff(row_starts)
        whole, last = np.divmod(pivots, PANEL)
        values = pivots * self.sizes - PANEL**2 * whole * (whole - 1) // 2 - last * whole * PANEL
        self.fronts = Fronts(starts, first_nodes, row_starts, rows, np.append(0, values.cumsum()))
        self.n_values = int(values.sum())
        self.flops = float((self.sizes**3.0 - (self.sizes - pivots) ** 3.0).sum() / 3)

        owners, n_shares = _share_out(first_nodes, values + 16 * self.sizes, thread_count())
        self.nodes = np.argsort(owners, kind="stable")
        self.shares = owners[self.nodes].searchsorted(np.arange(n_shares + 2))
        top = self.nodes[self.shares[-2] :]
        #: Pairs of nodes and shares, to be factored one after the other.
        self.stages = [(self.nodes, self.shares[:-1]), *_by_height(top, first_nodes, n_shares)]
        stacks, rest = owners.copy(), self.sizes - pivots
        stacks[top] += np.arange(len(top))
        self.update_starts, self.update_size = _stack_updates(
            first_nodes, rest * (rest + 1) // 2, stacks, n_shares + len(top)
        )

        # In a solve, each share adds to the top's unknowns in spare rows of its own.
        is_top = np.repeat(owners == n_shares, pivots)
        self.top_rows = np.flatnonzero(is_top)
        self.spare_rows = n_shares * len(self.top_rows)
        self.private_rows = rows.copy()
        entries = np.flatnonzero(is_top[rows])
        writers = owners[row_starts.searchsorted(entries, side="right") - 1]
        entries, writers = entries[writers < n_shares], writers[writers < n_shares]
        self.private_rows[entries] = (
            len(is_top) + writers * len(self.top_rows) + self.top_rows.searchsorted(rows[entries])
        )


def _by_height(
    top: np.ndarray, first_nodes: np.ndarray, threads: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Nodes of equal height in the top of the tree are independent, so threads share them."""
    heights = np.zeros(len(top), int)
    for place, first in enumerate(top.searchsorted(first_nodes[top])):
        heights[place] = heights[first:place].max(initial=0) + 1
    for height in np.unique(heights):
        nodes = top[heights == height]
        shares = min(threads, len(nodes))
        yield nodes, np.arange(shares + 1) * len(nodes) // shares


def _share_out(first_nodes: np.ndarray, work: np.ndarray, threads: int) -> tuple[np.ndarray, int]:
    """Move the heaviest subtrees' roots to the top while that shortens the slowest thread."""
    if threads == 1:
        return np.zeros(len(work), np.int64), 1
    before = np.append(0, work.cumsum())

    def subtrees(first: int, node: int) -> list[tuple[int, int]]:
        found = []
        while node >= first:
            found.append((int(before[first_nodes[node]] - before[node + 1]), node))
            node = first_nodes[node] - 1
        return found

    roots, serial = subtrees(0, len(work) - 1), 0
    best_time, best = np.inf, {}
    for _ in range(6 * threads):
        roots.sort()
        loads, assigned = [(0, thread) for thread in range(threads)], {}
        for negated, root in roots:
            load, assigned[root] = loads[0]
            heapq.heapreplace(loads, (load - negated, assigned[root]))
        if serial + max(loads)[0] < best_time:
            best_time, best = serial + max(loads)[0], assigned
        if not roots or max(loads)[0] < 1.02 * min(loads)[0]:
            break
        heaviest = roots.pop(0)[1]
        serial += work[heaviest]
        roots += subtrees(first_nodes[heaviest], heaviest - 1)
    owners = np.full(len(work), threads)
    for root, thread in best.items():
        owners[first_nodes[root] : root + 1] = thread
    return owners, threads


@kernel
def _find_rows(
    indptr: np.ndarray, indices: np.ndarray, starts: np.ndarray, first_nodes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    n = starts[-1]
    row_starts, rows = np.zeros(len(starts), np.int64), np.empty(8 * n, np.int32)
    seen_by = np.zeros(n, np.int32)
    for node in range(len(first_nodes)):
        filled = row_starts[node]
        if filled + n > len(rows):
            rows = np.concatenate((rows, rows))
        start, end = starts[node], starts[node + 1]
        for pivot in range(start, end):
            rows[filled] = pivot
            filled += 1
        later = filled
        filled = _add_later(indices[indptr[start] : indptr[end]], end, seen_by, rows, filled)
        child = node - 1
        while child >= first_nodes[node]:
            inherited = rows[row_starts[child] : row_starts[child + 1]]
            filled = _add_later(inherited, end, seen_by, rows, filled)
            child = first_nodes[child] - 1
        _sort(rows[later:filled])
        row_starts[node + 1] = filled
    return row_starts, rows[: row_starts[-1]]


@inner_kernel
def _add_later(
    candidates: np.ndarray, end: int, seen_by: np.ndarray, rows: np.ndarray, filled: int
) -> int:
    for row in candidates:
        if row >= end and seen_by[row] != end:
            seen_by[row], rows[filled] = end, row
            filled += 1
    return filled


@inner_kernel
def _sort(values: np.ndarray) -> None:
    """Shell sort: numba's own sort allocates on every call, and these lists are short."""
    gap = 1
    while gap < len(values) // 9:
        gap = 3 * gap + 1
    while gap:
        for place in range(gap, len(values)):
            value = values[place]
            while place >= gap and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value
        gap //= 3


@kernel
def _stack_updates(
    first_nodes: np.ndarray, sizes: np.ndarray, owners: np.ndarray, n_owners: int
) -> tuple[np.ndarray, int]:
    """Places for the Schur complements, on one stack per owner: each overwrites its children's."""
    places = np.zeros(len(sizes), np.int64)
    tops, bases = np.zeros(n_owners, np.int64), np.zeros(n_owners + 1, np.int64)
    for node in range(len(sizes)):
        owner, child = owners[node], node - 1
        while child >= first_nodes[node]:
            if owners[child] == owner:
                tops[owner] = places[child]
            child = first_nodes[child] - 1
        places[node] = tops[owner]
        tops[owner] += sizes[node]
        bases[owner + 1] = max(bases[owner + 1], tops[owner])
    for owner in range(n_owners):
        bases[owner + 1] += bases[owner]
    for node in range(len(sizes)):
        places[node] += bases[owners[node]]
    return places, bases[-1]
