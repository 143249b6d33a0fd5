"""Stray points, which lie off the manifold that the others sample.

Sparse sampling alone does not make a point stray: scans are dense here and thin there.
"""

import numpy as np

from .neighbors import linked, nearest, neighborhoods

_ROUNDS = 8
# A point hovers if it reaches this much further for its neighbours than they do for theirs, and
# stands above their plane by this share of its reach.
_LOOSE, _HEIGHT = 1.4, 0.6
# Thickness is the spread off the manifold's plane over the largest spread within it.
_FLAT, _THICK = 0.1, 0.35
_N_PEERS = 8
# Points are in one group if a step of at most this many reaches, of both ends, links them.
_GAP = 2.0
_SPARSE = 2.0
# If more than this share would go, the points are not strays but the data.
_MOST = 0.25


def without_strays(
    points: np.ndarray, distances: np.ndarray, indices: np.ndarray, dimension: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows to keep, and their neighbours among each other, given those among all points."""
    kept, k, fewest = np.arange(len(points)), indices.shape[1], (1 - _MOST) * len(points)
    for _ in range(_ROUNDS):
        is_stray = _hovers(points, distances, indices, dimension)
        is_stray |= _in_stray_group(points, distances, indices, dimension)
        if not is_stray.any() or len(kept) - is_stray.sum() <= max(fewest, k):
            break
        keep = ~is_stray
        stale = np.flatnonzero(is_stray[indices].any(axis=1)[keep])
        kept, points, distances = kept[keep], points[keep], distances[keep]
        indices = (np.cumsum(keep) - 1)[indices[keep]]
        if len(stale):
            distances[stale], indices[stale] = nearest(points, k, stale)
    return kept, distances, indices


def _hovers(
    points: np.ndarray, distances: np.ndarray, indices: np.ndarray, dimension: int
) -> np.ndarray:
    reach, hovers = distances[:, -1].copy(), np.zeros(len(points), bool)
    if dimension >= min(points.shape[1], _N_PEERS):
        return hovers
    is_tight = reach[:, None] > _LOOSE * reach[indices]
    rows = np.flatnonzero(2 * is_tight.sum(axis=1) > indices.shape[1])
    # Other strays must not tilt the plane: the tight neighbours are repeated in their place.
    order = np.argsort(~is_tight[rows], axis=1, kind="stable")
    repeated = np.arange(indices.shape[1]) % is_tight[rows].sum(axis=1, keepdims=True)
    below = np.take_along_axis(indices[rows], np.take_along_axis(order, repeated, 1), 1)
    hovers[rows] = _fit_planes(points, rows, below, dimension)[0] > _HEIGHT * reach[rows]
    if hovers.any() and len(rows) > _N_PEERS:
        # A sparse wall hovers over a dense floor, but is flat itself.
        _, peers = nearest(points[rows], _N_PEERS)
        heights, thickness = _fit_planes(points, rows, rows[peers], dimension)
        hovers[rows] &= (thickness > _FLAT) | (heights > _FLAT * reach[rows])
    return hovers


def _in_stray_group(
    points: np.ndarray, distances: np.ndarray, indices: np.ndarray, dimension: int
) -> np.ndarray:
    """Groups too small to fill a neighbourhood, and hazes: sparse groups that fill a volume."""
    reach = distances[:, -1].copy()
    group = linked(distances, indices, _GAP * reach)
    sizes = np.bincount(group)
    is_stray = sizes[group] <= indices.shape[1]
    is_sparse = np.bincount(group, reach > _SPARSE * np.median(reach)) > 0.9 * sizes
    rows = np.flatnonzero(is_sparse[group] & ~is_stray)
    if len(rows) and dimension < min(points.shape[1], _N_PEERS):
        is_thick = _fit_planes(points, rows, indices[rows, : 6 * dimension], dimension)[1] > _THICK
        is_stray |= (np.bincount(group[rows], is_thick, len(sizes)) > sizes / 2)[group]
    return is_stray


def _fit_planes(
    points: np.ndarray, rows: np.ndarray, indices: np.ndarray, dimension: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's height above the plane of its neighbours, and their thickness."""
    heights, thickness = [np.empty(0)], [np.empty(0)]
    for _, _, offsets in neighborhoods(points, rows, indices):
        middle = offsets.mean(axis=1, keepdims=True)
        _, spreads, axes = np.linalg.svd(offsets - middle, full_matrices=False)
        plane = axes[:, :dimension]
        heights.append(np.linalg.norm(middle - middle @ plane.mT @ plane, axis=(1, 2)))
        thickness.append(spreads[:, dimension] / np.maximum(spreads[:, 0], 1e-300))
    return np.concatenate(heights), np.concatenate(thickness)
