"""Triangle meshes."""

from typing import Any

import numpy as np
import scipy.sparse

from ..operators.sparse import SparseOperator


class Mesh:
    """A triangle mesh with named signals on its vertices."""

    def __init__(self, vertices: Any, faces: Any = None, signals: Any = None) -> None:
        if faces is None:
            source = vertices
            if hasattr(source, "regular_faces"):
                vertices, faces = source.points, source.triangulate().regular_faces
            else:
                vertices, faces = source.vertices, source.faces
        self.vertices = np.array(vertices, dtype=np.float64)
        self.faces = np.array(faces, dtype=np.int64)
        self.signals = dict(signals or {})

    @property
    def n_points(self) -> int:
        return len(self.vertices)

    def fingerprint_arrays(self) -> tuple[np.ndarray, ...]:
        """The arrays that identify the geometry."""
        return self.vertices, self.faces

    def laplacian(
        self, *, device: Any = None, dtype: Any = None, tolerance: float | None = None
    ) -> SparseOperator:
        """The cotangent Laplacian with barycentric mass."""
        n, corners = self.n_points, self.vertices[self.faces]
        ahead, behind = np.roll(corners, -1, 1) - corners, np.roll(corners, 1, 1) - corners
        areas = np.linalg.norm(np.cross(ahead[:, 0], behind[:, 0]), axis=1) / 2
        weights = (ahead * behind).sum(axis=2) / (4 * areas[:, None])
        ends = np.roll(self.faces, -1, 1).ravel(), np.roll(self.faces, 1, 1).ravel()
        half = scipy.sparse.csr_array((weights.ravel(), ends), shape=(n, n))
        full = half + half.T
        stiffness = scipy.sparse.diags_array(full.sum(axis=1)) - full
        mass = np.bincount(self.faces.ravel(), np.repeat(areas / 3, 3), n)
        return SparseOperator(
            stiffness, mass, dimension=2, device=device, dtype=dtype, tolerance=tolerance
        )


def as_mesh(mesh: Any) -> Mesh:
    """A :class:`Mesh` as it is, or one made from a trimesh or PyVista mesh."""
    return mesh if isinstance(mesh, Mesh) else Mesh(mesh)
