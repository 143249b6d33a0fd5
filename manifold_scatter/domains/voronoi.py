"""The Laplacian of points on a surface, from their Voronoi cells in their tangent planes.

A point's mass is its cell's area. A neighbour weighs the length of the side that it shares with the
cell, over its distance. In a plane these are the cotangent weights of the Delaunay triangulation.
Cells end at the convex hull of the neighbours, which gives an open surface its boundary.
"""

import numba
import numpy as np
import scipy.sparse

from ..jit import kernel, parallel_kernel
from .neighbors import laplacian_of, nearest, neighborhoods
from .principal_axes import principal_axes

_POINTS_PER_TASK = 256
_MAX_CLAIMANTS = 6
# Neighbours form a line if their variance across it is below this share of that along it.
_LINE = 0.05
# They form clumps if the third is nearer than this share of the distance to the last.
_CLUMP = 0.05
# Cells along a wire get this width, relative to their reach.
_THINNEST = 1e-3
# The variance off the plane among five neighbours, over that among all, is about 0.03 where it
# comes from curvature and 0.2 to 1 where it comes from noise.
_CURVED, _NOISY = 0.08, 0.2


def voronoi_matrices(
    points: np.ndarray, indices: np.ndarray
) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """Stiffness and mass of distinct ``points``, ``(n, 3)``, given their neighbours ``(n, k)``."""
    n, smoothness = len(points), _smoothness(points, indices)
    weights, mass = scipy.sparse.csr_array((n, n)), np.empty(n)

    def rebuild(rows: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
        """Replace the cells of ``rows``; return those that need more neighbours."""
        nonlocal weights
        links, poor = [], []
        for centers, around, offsets in neighborhoods(points, rows, neighbors):
            values, mass[centers], is_poor = _cell_weights(offsets, smoothness[centers])
            row, column = np.nonzero(values)
            links.append((values[row, column], centers[row], around[row, column]))
            poor.append(centers[is_poor])
        values, row, column = map(np.concatenate, zip(*links, strict=True))
        weights.data *= np.repeat(np.bincount(rows, minlength=n) == 0, np.diff(weights.indptr))
        weights += scipy.sparse.csr_array((values, (row, column)), shape=(n, n))
        return np.concatenate(poor)

    poor = rebuild(np.arange(n), indices)
    rows, neighbors = _with_claimants(points, indices, weights, poor)
    if len(rows):
        rebuild(rows, neighbors)
    # Along a scan line, the nearest points say nothing about the lines beside it.
    for widening in (4, 16):
        if len(poor):
            poor = rebuild(poor, nearest(points, widening * indices.shape[1], poor)[1])
    return laplacian_of((weights + weights.T) / 2), mass


def _with_claimants(
    points: np.ndarray, indices: np.ndarray, weights: scipy.sparse.csr_array, skipped: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Points that border on a cell whose owner they overlooked, and their longer neighbour lists.

    Where the density jumps, all the nearest points lie on the dense side.
    """
    claimant, row = weights.nonzero()
    reach = np.linalg.norm(points[indices[:, -1]] - points, axis=1)
    reach[skipped] = np.inf
    distance = np.linalg.norm(points.take(claimant, axis=0) - points.take(row, axis=0), axis=1)
    overlooked = np.flatnonzero(distance > reach[row] * (1 + 1e-9))
    overlooked = overlooked[np.lexsort((distance[overlooked], row[overlooked]))]
    rows, first, counts = np.unique(row[overlooked], return_index=True, return_counts=True)
    places = first[:, None] + np.minimum(np.arange(_MAX_CLAIMANTS), counts[:, None] - 1)
    extra = claimant[overlooked][places]
    # The point itself, at offset zero, fills the places that are left.
    extra = np.where(np.arange(_MAX_CLAIMANTS) < counts[:, None], extra, rows[:, None])
    return rows, np.hstack([extra, indices[rows]])


def _smoothness(points: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """One where neighbours leave the tangent plane by curvature, zero where they do by noise."""
    log_ratios = np.empty(len(points))
    for centers, _, offsets in neighborhoods(points, np.arange(len(points)), indices):
        near, wide = (principal_axes(offsets, k)[0] for k in (5, None))
        rounding = 1e-12 * wide[:, 2]
        log_ratios[centers] = np.log(
            (abs(near[:, 0]) + _CURVED * rounding) / (abs(wide[:, 0]) + rounding)
        )
    excess = log_ratios[indices].mean(axis=1) - np.log(_CURVED)
    return np.clip(1 - excess / np.log(_NOISY / _CURVED), 0, 1)


def _cell_weights(
    offsets: np.ndarray, smoothness: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each neighbour's weight, each cell's area, and whether it needs more neighbours."""
    spreads, axes = principal_axes(offsets)
    sites = offsets @ axes[:, :, :0:-1].copy()
    true, projected = (np.sqrt(np.einsum("ijk,ijk->ij", x, x)) for x in (offsets, sites))
    # Projection removes noise but shrinks a curved surface, where distances are therefore restored.
    # A neighbour straight above the point has no direction, and stays out of its cell.
    is_beside = projected > 1e-6 * true
    stretch = np.divide(true, projected, out=np.ones(true.shape), where=is_beside)
    stretch = is_beside * stretch ** smoothness[:, None]
    sites *= stretch[..., None]
    is_line = spreads[:, 1] < _LINE * spreads[:, 2]
    sides, areas = np.zeros(true.shape), np.empty(len(true))
    _cells(sites, _THINNEST * true[:, -1] * is_line, sides, areas)
    sides[sides < 1e-9 * true] = 0  # cells that meet at a corner, as on a grid
    weights = np.divide(
        sides, np.maximum(stretch * projected, 0.01 * true), out=sides, where=is_beside
    )
    return weights, areas, is_line | (true[:, 2] < _CLUMP * true[:, -1])


@parallel_kernel
def _cells(sites: np.ndarray, widths: np.ndarray, sides: np.ndarray, areas: np.ndarray) -> None:
    m, k = sides.shape
    for task in numba.prange((m + _POINTS_PER_TASK - 1) // _POINTS_PER_TASK):
        # A polygon's row is a corner, and the neighbour beyond the side that starts there.
        polygon, spare = np.empty((4 * k + 16, 3)), np.empty((4 * k + 16, 3))
        for point in range(task * _POINTS_PER_TASK, min((task + 1) * _POINTS_PER_TASK, m)):
            size = _hull(sites[point], widths[point], spare, polygon)
            for neighbor in range(k):
                x, y = sites[point, neighbor, 0], sites[point, neighbor, 1]
                size = _clip(polygon, size, x, y, neighbor, spare)
            area = 0.0
            for corner in range(size):
                x, y, neighbor = polygon[corner, 0], polygon[corner, 1], int(polygon[corner, 2])
                next_x, next_y = polygon[(corner + 1) % size, 0], polygon[(corner + 1) % size, 1]
                area += (x * next_y - y * next_x) / 2
                if neighbor >= 0:
                    sides[point, neighbor] += np.sqrt((next_x - x) ** 2 + (next_y - y) ** 2)
            areas[point] = area


@kernel
def _hull(sites: np.ndarray, width: float, ordered: np.ndarray, hull: np.ndarray) -> int:
    """The convex hull of the sites and ``(0, ±width)``, anticlockwise, by a monotone chain."""
    k = len(sites)
    for count in range(k + 2):
        x, y = (
            (sites[count, 0], sites[count, 1])
            if count < k
            else (0.0, width * (2 * (count - k) - 1))
        )
        at = count
        while at and (
            ordered[at - 1, 0] > x or (ordered[at - 1, 0] == x and ordered[at - 1, 1] > y)
        ):
            ordered[at, 0], ordered[at, 1] = ordered[at - 1, 0], ordered[at - 1, 1]
            at -= 1
        ordered[at, 0], ordered[at, 1] = x, y
    size = 0
    for upper in range(2):
        floor = size + 2
        for count in range(k + 2):
            at = k + 1 - count if upper else count
            x, y = ordered[at, 0], ordered[at, 1]
            while size >= floor:
                from_x, from_y = hull[size - 2, 0], hull[size - 2, 1]
                if (hull[size - 1, 0] - from_x) * (y - from_y) > (hull[size - 1, 1] - from_y) * (
                    x - from_x
                ):
                    break
                size -= 1
            hull[size, 0], hull[size, 1], hull[size, 2] = x, y, -1.0
            size += 1
        size -= 1
    return size


@kernel
def _clip(
    polygon: np.ndarray, size: int, x: float, y: float, neighbor: int, spare: np.ndarray
) -> int:
    """Keep the part of the polygon that is nearer to the origin than to ``(x, y)``."""
    limit, is_cut = (x * x + y * y) / 2, False
    for corner in range(size):
        is_cut |= polygon[corner, 0] * x + polygon[corner, 1] * y > limit
    if not is_cut or 2 * size > len(spare):
        return size
    count = 0
    for corner in range(size):
        after = (corner + 1) % size
        here = polygon[corner, 0] * x + polygon[corner, 1] * y - limit
        there = polygon[after, 0] * x + polygon[after, 1] * y - limit
        if here <= 0:
            for column in range(3):
                spare[count, column] = polygon[corner, column]
            count += 1
        if (here <= 0) != (there <= 0):
            share = here / (here - there)
            for axis in range(2):
                spare[count, axis] = polygon[corner, axis] + share * (
                    polygon[after, axis] - polygon[corner, axis]
                )
            spare[count, 2] = neighbor if here <= 0 else polygon[corner, 2]
            count += 1
    for corner in range(count):
        for column in range(3):
            polygon[corner, column] = spare[corner, column]
    return count
