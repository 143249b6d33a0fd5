"""Mean, Gaussian and principal curvatures of meshes and clouds."""

import numbers
from typing import Any, NamedTuple

import numpy as np

from ..domains.surface import Surface
from ..errors import InputError
from ..operators.base import Operator
from .geometry import lengths, shares, spatial_points, with_operator
from .orientation import outward_normals


class Curvatures(NamedTuple):
    """Each is ``(n,)``, in the file's units. A ball of radius ``r`` has ``1/r`` and ``1/r²``."""

    mean: np.ndarray
    gaussian: np.ndarray
    maximum: np.ndarray
    minimum: np.ndarray


def curvatures(shape: Any, op: Operator | None = None, *, scale: float = 0.0) -> Curvatures:
    """Curvatures at each point, smoothed by diffusion for ``scale`` times the area.

    The mean curvature is ``H = n · Lx / 2``. The Gaussian curvature ``K`` of a mesh is the angle
    defect per unit of mass, and zero on its boundary; that of a cloud is ``2H² − n · Ln / 2``.
    The principal curvatures are ``H ± √max(H² − K, 0)``. Unsmoothed values depend on the
    triangles' shapes; a ``scale`` such as 0.001 gives values that converge under refinement.
    """
    if not (isinstance(scale, numbers.Real) and 0 <= scale < np.inf):
        raise InputError(f"scale must be zero or a positive number, got {scale!r}")
    shape, op = with_operator(shape, op)
    points = spatial_points(shape, op, "curvatures")
    directions = outward_normals(shape, points, shares(op))

    def along_normal(vectors: np.ndarray) -> np.ndarray:
        return (op.filter(vectors, lambda values: values * op.time_unit) * directions).sum(axis=1)

    mean = along_normal(points) / 2
    if hasattr(shape, "faces"):
        gaussian = _angle_defects(shape, op)
    else:
        gaussian = 2 * mean**2 - along_normal(directions) / 2
    if scale:
        mean, gaussian = op.diffuse(np.c_[mean, gaussian], float(scale * op.time_unit)).T
    mean, gaussian = mean / op.time_unit**0.5, gaussian / op.time_unit
    spread = np.sqrt(np.maximum(mean**2 - gaussian, 0))
    return Curvatures(mean, gaussian, mean + spread, mean - spread)


def _angle_defects(mesh: Any, op: Operator) -> np.ndarray:
    """``2π`` less the angles around each vertex, over its share of the area."""
    surface, n = Surface(mesh.vertices, mesh.faces, join=True), mesh.n_points
    corners = mesh.vertices[surface.faces]
    ahead, behind = (np.roll(corners, step, axis=1) - corners for step in (-1, 1))
    angles = np.arctan2(lengths(np.cross(ahead, behind)), (ahead * behind).sum(axis=-1))
    # A face with a side of no length still has angles that sum to π.
    is_loose = (lengths(ahead) == 0) | (lengths(behind) == 0)
    missing = (np.pi - (angles * ~is_loose).sum(axis=1)) / np.maximum(is_loose.sum(axis=1), 1)
    angles = np.where(is_loose, missing[:, None], angles)
    defects = 2 * np.pi - np.bincount(surface.faces.ravel(), angles.ravel(), n)
    joined = np.arange(n) if surface.joined is None else surface.joined
    areas = np.bincount(joined, shares(op), n)
    is_inner = (areas > 0) & ~surface.on_boundary
    return np.divide(defects, areas, out=np.zeros(n), where=is_inner)[joined]
