"""The cotangent stiffness matrix and the barycentric mass."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from ..jit import kernel
from .topology import Edges


class Triangles(NamedTuple):
    """What a Laplacian needs to know of each triangle."""

    weights: np.ndarray  # (F, 3), half the cotangent of the angle that faces each side
    areas: np.ndarray  # (F,)
    heights: np.ndarray  # (F,), above the longest side and relative to it


def measure_triangles(vertices: np.ndarray, faces: np.ndarray) -> Triangles:
    """Measure ``faces``. A triangle without area has height zero and no finite weights."""
    triangles = Triangles(np.empty(faces.shape), *np.empty((2, len(faces))))
    _measure(vertices, faces, *triangles)
    return triangles


def barycentric_mass(faces: np.ndarray, areas: np.ndarray, n_vertices: int) -> np.ndarray:
    """A third of the area around each vertex."""
    return np.bincount(faces.ravel(), np.repeat(areas / 3, 3), n_vertices)


def stiffness_matrix(edges: Edges, weights: np.ndarray, n_vertices: int) -> scipy.sparse.csr_array:
    """``Σ w (e_i − e_j)(e_i − e_j)ᵀ`` over all sides ``ij``, with sorted indices."""
    size = 2 * len(edges.ends) + n_vertices
    data, indices = np.empty(size), np.empty(size, np.int32)
    indptr, cursor = np.zeros((2, n_vertices + 1), np.int32)
    totals, diagonal = np.zeros(len(edges.ends)), np.zeros(n_vertices)
    _assemble(
        edges.ends, edges.of_side, weights.ravel(), totals, diagonal, cursor, data, indices, indptr
    )
    return scipy.sparse.csr_array((data, indices, indptr), shape=(n_vertices, n_vertices))


@kernel
def _measure(
    vertices: np.ndarray,
    faces: np.ndarray,
    weights: np.ndarray,
    areas: np.ndarray,
    heights: np.ndarray,
) -> None:
    x = vertices
    for face in range(len(faces)):
        i, j, k = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay, az = x[j, 0] - x[i, 0], x[j, 1] - x[i, 1], x[j, 2] - x[i, 2]
        bx, by, bz = x[k, 0] - x[j, 0], x[k, 1] - x[j, 1], x[k, 2] - x[j, 2]
        cx, cy, cz = x[i, 0] - x[k, 0], x[i, 1] - x[k, 1], x[i, 2] - x[k, 2]
        nx, ny, nz = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
        twice_area = np.sqrt(nx * nx + ny * ny + nz * nz)
        ab, bc = ax * bx + ay * by + az * bz, bx * cx + by * cy + bz * cz
        ca = cx * ax + cy * ay + cz * az
        scale = -0.5 / twice_area
        weights[face, 0], weights[face, 1], weights[face, 2] = scale * bc, scale * ca, scale * ab
        areas[face] = twice_area / 2
        longest_squared = -min(ab + ca, ab + bc, bc + ca)
        heights[face] = twice_area / longest_squared if twice_area > 0 else 0.0


@kernel
def _assemble(
    ends: np.ndarray,
    of_side: np.ndarray,
    weights: np.ndarray,
    totals: np.ndarray,
    diagonal: np.ndarray,
    cursor: np.ndarray,
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
) -> None:
    for side in range(len(of_side)):
        totals[of_side[side]] += weights[side]
    for edge in range(len(ends)):
        if ends[edge, 0] != ends[edge, 1]:  # intrinsic triangulations have loops
            for end in range(2):
                indptr[ends[edge, end] + 1] += 1
                diagonal[ends[edge, end]] += totals[edge]
    for row in range(len(diagonal)):
        cursor[row] = indptr[row]
        indptr[row + 1] += indptr[row] + 1
    # Edges come ordered by their lower end, which sorts the lower triangle; mirroring that row by
    # row sorts the upper one.
    for edge in range(len(ends)):
        low, high = ends[edge, 0], ends[edge, 1]
        if low != high:
            indices[cursor[high]], data[cursor[high]] = low, -totals[edge]
            cursor[high] += 1
    for row in range(len(diagonal)):
        for entry in range(indptr[row], cursor[row]):
            low = indices[entry]
            indices[cursor[low]], data[cursor[low]] = row, data[entry]
            cursor[low] += 1
        indices[cursor[row]], data[cursor[row]] = row, diagonal[row]
        cursor[row] += 1
