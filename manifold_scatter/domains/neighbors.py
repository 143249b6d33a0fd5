"""Nearest neighbours, and what they tell about a set of points."""

import numpy as np

from ..jit import thread_count
from ..memory import require_memory
from .topology import lowest_connected

# Beyond this many coordinates, matrix products beat a k-d tree.
_MAX_TREE_COORDINATES = 16
_QUERIES_PER_THREAD = 2000


def nearest(
    points: np.ndarray, k: int, rows: np.ndarray | None = None, within: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Distances and indices, ``(m, k)``, of the nearest other points to ``points[rows]``.

    The points are distinct. ``k`` is capped by their number. Neighbours beyond ``within`` may be
    left out, at distance infinity.
    """
    queries, k = points if rows is None else points[rows], min(k, len(points) - 1)
    require_memory(48 * len(queries) * k, f"{k} neighbours of {len(queries):,} points")
    if points.shape[1] > _MAX_TREE_COORDINATES:
        from sklearn.neighbors import NearestNeighbors

        center = np.median(points, axis=0)
        search = NearestNeighbors(n_neighbors=k + 1, algorithm="brute").fit(points - center)
        distances, indices = search.kneighbors(queries - center)
    else:
        from scipy.spatial import KDTree

        workers = min(thread_count(), 1 + len(queries) // _QUERIES_PER_THREAD)
        distances, indices = KDTree(points, balanced_tree=False).query(
            queries, range(1, k + 2), distance_upper_bound=within, workers=workers
        )
    return distances[:, 1:], indices[:, 1:]


def nearly_equal(points: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """For each distinct point, the lowest one linked to it by steps within both ends' ``reach``."""
    if len(points) < 2:
        return np.arange(len(points))
    distances, indices = nearest(points, 8, within=reach.max())
    row, column = np.nonzero(distances <= reach[:, None])
    pairs = np.c_[row, indices[row, column]]
    return lowest_connected(pairs[distances[row, column] <= reach[pairs[:, 1]]], len(points))
