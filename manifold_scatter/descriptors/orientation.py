"""Unit normals that point outwards, however the faces are wound."""

from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from ..domains.neighbors import nearest, neighborhoods
from ..domains.surface import Surface
from ..domains.topology import distinct_rows, lowest_connected
from ..jit import kernel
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
    return outward_normals(shape, spatial_points(shape, op, "normals"), shares(op))


def outward_normals(shape: Any, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """:func:`normals`, given the shape's :func:`spatial_points` and :func:`shares`."""
    vectors = _of_mesh(shape, points) if hasattr(shape, "faces") else _of_cloud(points, weights)
    sizes = lengths(vectors)
    return vectors * ((weights > 0) / np.where(sizes > 0, sizes, 1))[:, None]


def _of_mesh(mesh: Any, points: np.ndarray) -> np.ndarray:
    surface = Surface(mesh.vertices, mesh.faces, join=True)
    faces, edges = surface.faces, surface.edges
    places, vectors = np.empty((2, len(faces), 3))
    _measure_faces(points, faces, places, vectors)
    pairs, disagree = np.empty((len(edges.ends), 2), np.int32), np.empty(len(edges.ends), bool)
    count = _pair_faces(
        faces, edges.of_side, edges.n_faces, np.full(len(pairs), -1), pairs, disagree
    )
    signs = _outward_signs(pairs[:count], disagree[:count], places, vectors)
    totals = np.zeros(points.shape)
    _add_to_corners(faces, signs, vectors, totals)
    return totals if surface.joined is None else totals[surface.joined]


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
    if disagree.any():
        links = pairs + np.c_[np.zeros(len(pairs), np.int64), n * disagree]
        lowest = lowest_connected(np.vstack([links, (links + n) % (2 * n)]), 2 * n)
        upright, turned = lowest.reshape(2, n)
        signs, pieces = np.where(upright <= turned, 1.0, -1.0), np.minimum(upright, turned)
    else:
        signs, pieces = np.ones(n), lowest_connected(pairs, n)
    _turn_outwards(pieces, places, vectors, np.zeros((pieces.max() + 1, 5)), signs)
    return signs


@kernel
def _turn_outwards(
    pieces: np.ndarray, places: np.ndarray, vectors: np.ndarray, sums: np.ndarray, signs: np.ndarray
) -> None:
    """Each piece's ``sums`` are its first moments, its area and its volume."""
    for i in range(len(pieces)):
        area = np.sqrt(vectors[i, 0] ** 2 + vectors[i, 1] ** 2 + vectors[i, 2] ** 2)
        sums[pieces[i], 3] += area
        for d in range(3):
            sums[pieces[i], d] += area * places[i, d]
    for i in range(len(pieces)):
        piece, flux = pieces[i], 0.0
        for d in range(3):
            flux += (places[i, d] - sums[piece, d] / sums[piece, 3]) * vectors[i, d]
        sums[piece, 4] += signs[i] * flux
    for i in range(len(pieces)):
        signs[i] = -signs[i] if sums[pieces[i], 4] < 0 else signs[i]


@kernel
def _measure_faces(
    points: np.ndarray, faces: np.ndarray, centers: np.ndarray, vectors: np.ndarray
) -> None:
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for d in range(3):
            p, q = (d + 1) % 3, (d + 2) % 3
            centers[face, d] = (points[a, d] + points[b, d] + points[c, d]) / 3
            forward = (points[b, p] - points[a, p]) * (points[c, q] - points[a, q])
            backward = (points[b, q] - points[a, q]) * (points[c, p] - points[a, p])
            vectors[face, d] = forward - backward


@kernel
def _pair_faces(
    faces: np.ndarray,
    edge_of_side: np.ndarray,
    n_faces: np.ndarray,
    last_side: np.ndarray,
    pairs: np.ndarray,
    disagree: np.ndarray,
) -> int:
    """Two faces agree if they run along their common edge in opposite directions."""
    count = 0
    for side in range(len(edge_of_side)):
        edge = edge_of_side[side]
        twin, last_side[edge] = last_side[edge], side
        if twin >= 0 and n_faces[edge] == 2:
            pairs[count, 0], pairs[count, 1] = twin // 3, side // 3
            disagree[count] = faces[twin // 3, twin % 3] == faces[side // 3, side % 3]
            count += 1
    return count


@kernel
def _add_to_corners(
    faces: np.ndarray, signs: np.ndarray, vectors: np.ndarray, totals: np.ndarray
) -> None:
    for face in range(len(faces)):
        for corner in range(3):
            for d in range(3):
                totals[faces[face, corner], d] += signs[face] * vectors[face, d]
