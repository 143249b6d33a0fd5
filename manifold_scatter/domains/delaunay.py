"""Intrinsic Delaunay Laplacians, of a mesh or of its tufted cover.

Edges are flipped within the surface, which keeps its shape, until the two angles that face each
edge sum to at most π (Bobenko and Springborn 2007). The tufted cover (Sharp and Crane 2020) has a
front and a back of every face, glued so that boundary and non-manifold edges can be flipped too.
"""

import numpy as np
import scipy.sparse

from ..jit import kernel
from .cotangent import barycentric_mass, stiffness_matrix
from .topology import Edges, find_edges

# Every triangle inequality is made to hold by this share of the mean edge length.
_MOLLIFICATION = 1e-5
# Cocircular corners must not be flipped back and forth by rounding.
_FLIP_MARGIN = 1e-10
_MAX_FLIPS_PER_SIDE = 1000


def delaunay_matrices(
    vertices: np.ndarray, faces: np.ndarray, edges: Edges, glued: np.ndarray
) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """Stiffness and mass once the edges marked in ``glued``, ``(E,)``, are flipped to Delaunay."""
    spans = vertices[edges.ends[:, 0]] - vertices[edges.ends[:, 1]]
    edge_lengths = np.sqrt(np.einsum("ij,ij->i", spans, spans))
    lengths = edge_lengths[edges.of_side].reshape(-1, 3)
    a, b, c = lengths.T
    slack = (a + b + c - 2 * np.maximum(np.maximum(a, b), c)).min()
    lengths += max(0.0, _MOLLIFICATION * edge_lengths.mean() - slack)

    twins = double_cover(vertices, faces, edges, glued)
    if (
        twins[: faces.size].max() < faces.size
    ):  # the backs are a mirror image, apart from the fronts
        corners, twins, share = faces.copy(), twins[: faces.size], 1.0
    else:
        corners, share = np.vstack([faces, faces[:, ::-1]]), 0.5
        lengths = np.vstack([lengths, lengths[:, [1, 0, 2]]])
    pending = np.arange(len(twins))
    _flip(corners.reshape(-1), lengths.reshape(-1), twins, pending, np.ones(len(twins), bool))

    weights, areas = np.empty(lengths.shape), np.empty(len(lengths))
    _measure(lengths, weights, areas)
    n = len(vertices)
    stiffness = stiffness_matrix(find_edges(corners, n), share * weights, n)
    return stiffness, barycentric_mass(corners, share * areas, n)


def double_cover(
    vertices: np.ndarray, faces: np.ndarray, edges: Edges, glued: np.ndarray
) -> np.ndarray:
    """The opposite of each half-edge of ``[faces; faces reversed]``, or −1 off the glued edges.

    Each face is glued to the next one around the edge, whatever their windings.
    """
    sides = np.arange(faces.size)
    valence = edges.n_faces[edges.of_side]
    both = np.bincount(edges.of_side, sides).astype(np.int64)[edges.of_side]
    following = np.where(valence == 2, both - sides, sides)
    if (crowded := np.flatnonzero(valence > 2)).size:
        edge = edges.of_side[crowded]
        order = np.lexsort((_angles_around(vertices, faces, edges, crowded), edge))
        crowded, edge = crowded[order], edge[order]
        start = np.searchsorted(edge, edge)
        following[crowded] = crowded[start + (np.arange(len(edge)) + 1 - start) % valence[crowded]]

    mirrored = faces.size + sides.reshape(-1, 3)[:, [1, 0, 2]].ravel()
    ascends = (faces < np.roll(faces, -1, axis=1)).ravel()
    is_glued = glued[edges.of_side]
    up = np.where(ascends, sides, mirrored)[is_glued]
    down = np.where(ascends, mirrored, sides)[following[is_glued]]
    twins = np.full(2 * faces.size, -1)
    twins[up], twins[down] = down, up
    return twins


def _angles_around(
    vertices: np.ndarray, faces: np.ndarray, edges: Edges, sides: np.ndarray
) -> np.ndarray:
    """The angle at which each side's face leaves its edge."""
    low, high = vertices[edges.ends[edges.of_side[sides]].T]
    axis, wing = high - low, vertices[faces[sides // 3, (sides + 2) % 3]] - low
    across = np.cross(axis, np.eye(3)[abs(axis).argmin(axis=1)])
    sine = (wing * np.cross(axis, across)).sum(axis=1)
    return np.arctan2(sine, (wing * across).sum(axis=1) * np.linalg.norm(axis, axis=1))


@kernel
def _area(a: float, b: float, c: float) -> float:
    """Heron's formula in Kahan's order, which is accurate for needles."""
    a, b, c = max(a, b, c), max(min(a, b), min(max(a, b), c)), min(a, b, c)
    return np.sqrt(max((a + (b + c)) * (c - (a - b)) * (c + (a - b)) * (a + (b - c)), 0.0)) / 4


@kernel
def _measure(lengths: np.ndarray, weights: np.ndarray, areas: np.ndarray) -> None:
    for face in range(len(lengths)):
        areas[face] = _area(lengths[face, 0], lengths[face, 1], lengths[face, 2])
        for side in range(3):
            a, b, c = lengths[face, side], lengths[face, side - 1], lengths[face, side - 2]
            weights[face, side] = (b * b + c * c - a * a) / (8 * areas[face])


@kernel
def _flip(
    corners: np.ndarray,
    lengths: np.ndarray,
    twins: np.ndarray,
    pending: np.ndarray,
    is_pending: np.ndarray,
) -> None:
    n_pending, flips_left = len(pending), _MAX_FLIPS_PER_SIDE * len(pending)
    while n_pending and flips_left:
        n_pending -= 1
        ij = pending[n_pending]
        is_pending[ij] = False
        ji = twins[ij]
        if ji < 0 or is_pending[ji] or ij // 3 == ji // 3:
            continue
        # The faces are (i, j, k) and (j, i, m); each half-edge is named by its ends.
        jk, ki = ij - ij % 3 + (ij + 1) % 3, ij - ij % 3 + (ij + 2) % 3
        im, mj = ji - ji % 3 + (ji + 1) % 3, ji - ji % 3 + (ji + 2) % 3
        base, a, b, c, d = lengths[ij], lengths[jk], lengths[ki], lengths[im], lengths[mj]
        cosines = (a * a + b * b - base * base) / (a * b) + (c * c + d * d - base * base) / (c * d)
        if not cosines < -_FLIP_MARGIN:
            continue
        along = ((b - a) * (b + a) - (c - d) * (c + d)) / (2 * base)
        across = 2 * (_area(base, a, b) + _area(base, c, d)) / base
        diagonal = np.sqrt(along * along + across * across)
        if not (_area(diagonal, b, c) > 0 and _area(diagonal, d, a) > 0):
            continue
        flips_left -= 1

        # They become (m, k, i) and (k, m, j): each outer side moves one place round the quad.
        i, j, k, m = corners[ij], corners[ji], corners[ki], corners[mj]
        corners[ij], corners[jk], corners[ki] = m, k, i
        corners[ji], corners[im], corners[mj] = k, m, j
        lengths[ij], lengths[jk], lengths[ki] = diagonal, b, c
        lengths[ji], lengths[im], lengths[mj] = diagonal, d, a
        old, new = (ki, im, mj, jk), (jk, ki, im, mj)
        outside = (twins[ki], twins[im], twins[mj], twins[jk])
        for place in range(4):
            side, twin = new[place], outside[place]
            for other in range(4):  # the quad may be glued to itself
                if outside[place] == old[other]:
                    twin = new[other]
            twins[side] = twin
            if twin >= 0:
                twins[twin] = side
            if not is_pending[side]:
                is_pending[side], pending[n_pending] = True, side
                n_pending += 1
