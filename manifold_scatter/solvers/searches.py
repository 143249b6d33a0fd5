"""Breadth-first searches and triangle counts on a symmetric pattern in compressed rows.

``cuts`` splits the nodes into runs that no edge leaves; each run gets a thread. Searches carry
64 sources at a time, one bit each, and touch only the nodes that they reach.
"""

from typing import Any

import numpy as np
from numba import prange

from ..jit import inner_kernel, parallel_kernel

_SOURCES = 64


def eccentricities(starts: np.ndarray, neighbors: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """The distance from each node to the farthest one that it reaches."""
    state = _search_state(len(starts) - 1)
    _search_all(starts, neighbors, cuts, state)
    return state[-1].astype(np.float64)


def node_triangles(starts: np.ndarray, neighbors: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """The triangles at each node."""
    counts, marks = np.zeros((2, len(starts) - 1), np.int64)
    _count_at_nodes(_upward(starts, neighbors, cuts), cuts, marks, counts)
    return counts.astype(np.float64)


def ball_triangles(
    starts: np.ndarray, neighbors: np.ndarray, cuts: np.ndarray, radius: int
) -> np.ndarray:
    """The triangles inside the ball of ``radius`` hops around each node."""
    counts, marks = np.zeros((2, len(starts) - 1), np.int64)
    upward, state = _upward(starts, neighbors, cuts), _search_state(len(counts))
    _count_in_balls(starts, neighbors, upward, cuts, radius, state, marks, counts)
    return counts.astype(np.float64)


def _search_state(n: int) -> tuple[np.ndarray, ...]:
    return tuple(np.zeros((7, n), np.int64))


def _upward(starts: np.ndarray, neighbors: np.ndarray, cuts: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each edge once, towards the higher degree, which leaves hubs with short lists."""
    ends, higher = np.empty_like(starts), np.empty(len(neighbors), np.uint32)
    _keep_upward(starts, neighbors, cuts, ends, higher)
    return starts, ends, higher


@parallel_kernel
def _keep_upward(
    starts: np.ndarray,
    neighbors: np.ndarray,
    cuts: np.ndarray,
    ends: np.ndarray,
    higher: np.ndarray,
) -> None:
    for run in prange(len(cuts) - 1):
        for node in range(cuts[run], cuts[run + 1]):
            end, rank = starts[node], (np.int64(starts[node + 1] - starts[node]) << 32) + node
            for entry in range(starts[node], starts[node + 1]):
                other = neighbors[entry]
                higher[end] = other
                end += (np.int64(starts[other + 1] - starts[other]) << 32) + other > rank
            ends[node] = end


@inner_kernel
def _search(
    starts: np.ndarray, neighbors: np.ndarray, run: Any, first: int, radius: int, state: Any
) -> int:
    """Set bit ``b`` of ``seen`` within ``radius`` of node ``first + b``. Count those nodes."""
    seen, fresh, arriving, frontier, following, reached, farthest = state
    base, stop = run  # the lists of this run start at its own first node
    n_reached = n_frontier = min(_SOURCES, stop - first)
    for bit in range(n_frontier):
        seen[first + bit] = fresh[first + bit] = 1 << bit
        frontier[base + bit] = reached[base + bit] = first + bit
    for distance in range(1, radius + 1):
        n_following = 0
        for node in frontier[base : base + n_frontier]:
            sources, fresh[node] = fresh[node], 0
            for neighbor in neighbors[starts[node] : starts[node + 1]]:
                other = np.uint64(neighbor)
                new = sources & ~seen[other]
                if new != 0:
                    if seen[other] == 0:
                        reached[base + n_reached] = neighbor
                        n_reached += 1
                    if arriving[other] == 0:
                        following[base + n_following] = neighbor
                        n_following += 1
                    seen[other] |= new
                    arriving[other] |= new
                    farthest[other] = max(farthest[other], distance)
        fresh, arriving, frontier, following = arriving, fresh, following, frontier
        n_frontier = n_following
        if n_frontier == 0:
            break
    for node in frontier[base : base + n_frontier]:
        fresh[node] = 0
    return n_reached


@parallel_kernel
def _search_all(starts: np.ndarray, neighbors: np.ndarray, cuts: np.ndarray, state: Any) -> None:
    for run in prange(len(cuts) - 1):
        bounds, seen, listed = (cuts[run], cuts[run + 1]), state[0], state[5][cuts[run] :]
        for first in range(cuts[run], cuts[run + 1], _SOURCES):
            for node in listed[: _search(starts, neighbors, bounds, first, len(starts), state)]:
                seen[node] = 0


@parallel_kernel
def _count_at_nodes(upward: Any, cuts: np.ndarray, marks: np.ndarray, counts: np.ndarray) -> None:
    for run in prange(len(cuts) - 1):
        for node in range(cuts[run], cuts[run + 1]):
            _count_from(upward, node, marks, counts)


@inner_kernel
def _count_from(upward: Any, lowest: int, marks: np.ndarray, counts: np.ndarray) -> None:
    starts, ends, higher = upward
    above = higher[starts[lowest] : ends[lowest]]
    for middle in above:
        marks[middle] = 1
    for middle in above:
        found = 0
        for highest in higher[starts[middle] : ends[middle]]:
            found += marks[highest]
            counts[highest] += marks[highest]
        counts[lowest] += found
        counts[middle] += found
    for middle in above:
        marks[middle] = 0


@parallel_kernel
def _count_in_balls(
    starts: np.ndarray,
    neighbors: np.ndarray,
    upward: Any,
    cuts: np.ndarray,
    radius: int,
    state: Any,
    marks: np.ndarray,
    counts: np.ndarray,
) -> None:
    for run in prange(len(cuts) - 1):
        bounds, seen, listed = (cuts[run], cuts[run + 1]), state[0], state[5][cuts[run] :]
        for first in range(cuts[run], cuts[run + 1], _SOURCES):
            reached = listed[: _search(starts, neighbors, bounds, first, radius, state)]
            own = counts[first : min(first + _SOURCES, cuts[run + 1])]
            for node in reached:
                _count_inside(upward, node, seen, marks, own)
            for node in reached:
                seen[node] = 0


@inner_kernel
def _count_inside(
    upward: Any, lowest: int, seen: np.ndarray, marks: np.ndarray, counts: np.ndarray
) -> None:
    """Add the triangles that start at ``lowest`` to the balls that hold all three corners."""
    starts, ends, higher = upward
    above = higher[starts[lowest] : ends[lowest]]
    for middle in above:
        marks[middle] = seen[middle] & seen[lowest]
    for middle in above:
        balls = marks[middle]
        if balls != 0:
            in_all = 0  # the common case in a dense neighbourhood, added once
            for highest in higher[starts[middle] : ends[middle]]:
                common = balls & marks[highest]
                in_all += common == balls
                if common != balls and common != 0:
                    _add_to_balls(counts, common, 1)
            if in_all:
                _add_to_balls(counts, balls, in_all)
    for middle in above:
        marks[middle] = 0


@inner_kernel
def _add_to_balls(counts: np.ndarray, balls: int, amount: int) -> None:
    for bit in range(len(counts)):
        counts[bit] += amount & -((balls >> bit) & 1)
