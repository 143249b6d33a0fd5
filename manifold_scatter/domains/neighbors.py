"""Nearest neighbours, and what they tell about a set of points."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse

from ..jit import thread_count
from ..memory import require_memory
from .topology import lowest_connected

# Beyond this many coordinates, matrix products beat a k-d tree.
_MAX_TREE_COORDINATES = 16
_FEW_QUERIES = 2000
_VALUES_PER_CHUNK = 1 << 18
_DIMENSION_SAMPLE = 500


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

        workers = thread_count() if len(queries) > _FEW_QUERIES else 1
        distances, indices = KDTree(points, balanced_tree=False).query(
            queries, range(1, k + 2), distance_upper_bound=within, workers=workers
        )
    return distances[:, 1:].copy(), indices[:, 1:].copy()


def linked(distances: np.ndarray, indices: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """For each point, the lowest one linked to it by steps within both ends' reach."""
    shorter = np.minimum(reach[:, None], reach.take(indices, mode="clip"))
    steps = np.flatnonzero(distances <= shorter)
    pairs = np.empty((len(steps), 2), np.int32)
    pairs[:, 0], pairs[:, 1] = steps // max(indices.shape[1], 1), indices.take(steps)
    return lowest_connected(pairs, len(reach))


def neighborhoods(
    points: np.ndarray, rows: np.ndarray, indices: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Some ``rows`` at a time, with their ``indices`` and the offsets to those, ``(m, k, D)``."""
    step = max(_VALUES_PER_CHUNK // (indices.shape[1] * points.shape[1]), 1)
    for start in range(0, len(rows), step):
        centers, around = rows[start : start + step], indices[start : start + step]
        yield centers, around, points.take(around, axis=0) - points[centers, None]


def estimate_dimension(points: np.ndarray, k: int) -> float:
    """The dimension at the scale of ``k`` neighbours (Levina and Bickel 2004), as a median."""
    distances, _ = nearest(points, k, _sample(points))
    # The nearest quarter is left out: it shows noise and repeated measurements, not the manifold.
    ranks = np.arange(k // 4, k)
    expected = np.cumsum(1 / ranks[::-1]).mean()  # of d · log(r_k / r_rank)
    with np.errstate(divide="ignore", invalid="ignore"):
        observed = np.log(distances[:, -1:] / distances[:, ranks - 1]).mean(axis=1)
        return float(expected / np.median(observed))


def estimate_thickness(points: np.ndarray, k: int) -> float:
    """The least spread of ``k`` neighbours over their largest, as a median."""
    around = points[nearest(points, k, _sample(points))[1]]
    spreads = np.linalg.svd(around - around.mean(axis=1, keepdims=True), compute_uv=False)
    return float(np.median(spreads[:, -1] / spreads[:, 0]))


def _sample(points: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).permutation(len(points))[:_DIMENSION_SAMPLE]


def laplacian_of(weights: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
    """``diag(W 1) − W`` for symmetric weights."""
    return (scipy.sparse.diags_array(weights.sum(axis=1)) - weights).tocsr()
