"""Unit normals that point outwards, however the faces are wound."""

from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from ..domains.neighbors import nearest, neighborhoods
from ..domains.surface import Surface
from ..domains.topology import distinct_rows, lowest_connected
from ..operators.base import Operator
from .geometry import lengths, shares, spatial_points, with_operator

_CLOUD_NEIGHBORS = 16


def normals(shape: Any, op: Operator | None = None) -> np.ndarray:
    """A unit normal at each point, ``(n, 3)``, and zero at unused ones.

    On a mesh it is the area-weighted mean of the faces' normals. On a cloud it is the direction
    in which the nearest points spread least, with signs passed along a spanning tree (Hoppe et
    al. 1992). Each connected piece is then turned to face away from its own centroid.
    """
    shape, op = with_operator(shape, op)
    points, weights = spatial_points(shape, op, "normals"), shares(op)
    vectors = _of_mesh(shape, points) if hasattr(shape, "faces") else _of_cloud(points, weights)
    sizes = lengths(vectors)
    return vectors * ((weights > 0) / np.where(sizes > 0, sizes, 1))[:, None]


def _of_mesh(mesh: Any, points: np.ndarray) -> np.ndarray:
    surface = Surface(mesh.vertices, mesh.faces, join=True)
    faces, edges = surface.faces, surface.edges
    a, b, c = (points.take(faces[:, corner], axis=0) for corner in range(3))
    vectors = np.cross(b - a, c - a)
    # Two faces agree if they run along their common edge in opposite directions.
    sides = np.arange(faces.size)
    last = np.empty(len(edges.ends), np.int64)
    last[edges.of_side] = sides
    twins = last[edges.of_side]
    sides = sides[(twins != sides) & (edges.n_faces[edges.of_side] == 2)]
    pairs, starts = np.c_[sides, twins[sides]], faces.ravel()
    disagree = starts[pairs[:, 0]] == starts[pairs[:, 1]]
    vectors *= _outward_signs(pairs // 3, disagree, (a + b + c) / 3, vectors)[:, None]
    totals = [np.bincount(starts, np.repeat(column, 3), len(points)) for column in vectors.T]
    return np.stack(totals, axis=1)[slice(None) if surface.joined is None else surface.joined]


def _of_cloud(all_points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    used = np.flatnonzero(weights)
    first, copy_of = distinct_rows(all_points[used])
    points, rows = all_points[used[first]], np.arange(len(first))
    indices = nearest(points, _CLOUD_NEIGHBORS)[1]
    vectors, doubts = np.empty_like(points), np.empty(indices.shape)
    for centers, _, offsets in neighborhoods(points, rows, indices):
        offsets -= offsets.mean(axis=1, keepdims=True)
        vectors[centers] = np.linalg.eigh(offsets.mT @ offsets)[1][..., 0]
    for centers, around, offsets in neighborhoods(points, rows, indices):
        # Facing sheets have parallel normals too, but the step between them leaves the plane.
        own = vectors[centers, :, None]
        doubts[centers] = 2 - abs(vectors[around] @ own)[..., 0]
        doubts[centers] += abs(offsets @ own)[..., 0] / lengths(offsets)
    links = doubts.ravel(), (np.repeat(rows, indices.shape[1]), indices.ravel())
    tree = minimum_spanning_tree(scipy.sparse.csr_matrix(links, shape=2 * rows.shape)).tocoo()
    disagree = (vectors[tree.row] * vectors[tree.col]).sum(axis=1) < 0
    vectors *= np.bincount(copy_of, weights[used])[:, None]
    vectors *= _outward_signs(np.c_[tree.row, tree.col], disagree, points, vectors)[:, None]
    result = np.zeros_like(all_points)
    result[used] = vectors[copy_of]
    return result


def _outward_signs(
    pairs: np.ndarray, disagree: np.ndarray, places: np.ndarray, vectors: np.ndarray
) -> np.ndarray:
    """Signs that make linked area ``vectors`` agree, and each piece's enclosed volume positive.

    Item ``i`` turned over is item ``n + i``. A one-sided piece, in which the two are connected,
    keeps its relative signs.
    """
    n = len(vectors)
    links = pairs + np.c_[np.zeros(len(pairs), np.int64), n * disagree]
    upright, turned = lowest_connected(np.vstack([links, (links + n) % (2 * n)]), 2 * n).reshape(
        2, n
    )
    signs, pieces = np.where(upright <= turned, 1.0, -1.0), np.minimum(upright, turned)
    areas = lengths(vectors)
    totals = np.maximum(np.bincount(pieces, areas), np.finfo(float).tiny)
    centers = np.stack([np.bincount(pieces, areas * x) / totals for x in places.T], axis=1)
    volumes = np.bincount(pieces, signs * np.einsum("nd,nd->n", places - centers[pieces], vectors))
    return np.where(volumes[pieces] < 0, -signs, signs)
