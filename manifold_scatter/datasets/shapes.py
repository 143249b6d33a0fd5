"""Meshes made by formula."""

import itertools
import numbers
from typing import Any

import numpy as np

from ..domains.mesh import Mesh, as_mesh
from ..errors import InputError
from ..memory import require_memory

_BYTES_PER_NEW_FACE = 100


def icosphere(level: int = 3) -> Mesh:
    """The unit sphere with ``10 · 4^level + 2`` vertices: an icosahedron, split ``level`` times."""
    if not isinstance(level, numbers.Integral) or not 0 <= level <= 12:
        raise InputError(f"level must be a whole number from 0 to 12, got {level!r}")
    require_memory(_BYTES_PER_NEW_FACE * 20 * 4**level, f"an icosphere of level {level}")
    vertices, faces = _icosahedron()
    for _ in range(level):
        ends, faces = _split(faces, len(vertices))
        midpoints = vertices[ends[0]] + vertices[ends[1]]
        vertices = np.vstack([vertices, midpoints / np.linalg.norm(midpoints, axis=1)[:, None]])
    return Mesh(vertices, faces)


def subdivide(mesh: Any) -> Mesh:
    """Split every triangle in four at its edges' midpoints, leaving the surface as it is.

    The old vertices keep their numbers. Signals are interpolated linearly.
    """
    mesh = as_mesh(mesh)
    require_memory(_BYTES_PER_NEW_FACE * 4 * len(mesh.faces), "the subdivided mesh")
    ends, faces = _split(mesh.faces, mesh.n_points)

    def refined(values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, values[ends[0]] / 2 + values[ends[1]] / 2])

    signals = {name: refined(values) for name, values in mesh.signals.items()}
    return Mesh(refined(mesh.vertices), faces, signals)


def _icosahedron() -> tuple[np.ndarray, np.ndarray]:
    golden = (1 + 5**0.5) / 2
    rectangle = np.array([(0, a, b * golden) for a in (-1, 1) for b in (-1, 1)])
    vertices = np.vstack([np.roll(rectangle, shift, axis=1) for shift in range(3)])
    adjacent = np.isclose(np.linalg.norm(vertices[:, None] - vertices, axis=-1), 2)
    faces = [
        (a, b, c) if np.linalg.det(vertices[[a, b, c]]) > 0 else (a, c, b)
        for a, b, c in itertools.combinations(range(12), 3)
        if adjacent[a, b] and adjacent[b, c] and adjacent[c, a]
    ]
    return vertices / np.hypot(1, golden), np.array(faces)


def _split(faces: np.ndarray, n: int) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """Both ends of each edge, and the finer faces, whose vertex ``n + e`` lies on edge ``e``."""
    ahead = np.roll(faces, -1, axis=1)
    keys = np.minimum(faces, ahead) * n + np.maximum(faces, ahead)
    edges, edge_of = np.unique(keys.ravel(), return_inverse=True)
    corners = np.hstack([faces, n + edge_of.reshape(-1, 3)])
    return np.divmod(edges, n), corners[:, [0, 3, 5, 1, 4, 3, 2, 5, 4, 3, 4, 5]].reshape(-1, 3)
