"""What the descriptors of meshes and clouds share: a shape's points, operator and size."""

from typing import Any

import numpy as np

from ..domains.mesh import as_mesh
from ..errors import InputError
from ..operators.base import Operator


def with_operator(shape: Any, op: Operator | None) -> tuple[Any, Operator]:
    """The shape as one of this library's, and ``op`` or else its Laplacian."""
    shape = shape if hasattr(shape, "laplacian") else as_mesh(shape)
    if not (hasattr(shape, "vertices") or hasattr(shape, "points")):
        raise InputError(f"expected a mesh or a point cloud, got a {type(shape).__name__}")
    op = shape.laplacian() if op is None else op
    if op.n_points != shape.n_points:
        raise InputError(f"the operator has {op.n_points} points, and the shape {shape.n_points}")
    return shape, op


def shares(op: Operator) -> np.ndarray:
    """Each point's part of the whole measure, ``(n,)``."""
    weights = op.measure.weights.cpu().numpy()
    return weights / weights.sum()


def unit_points(shape: Any, op: Operator) -> np.ndarray:
    """Coordinates about the centroid, in units of the shape's size ``√area``: ``(n, D ≥ 3)``.

    Points without mass may lie anywhere, and are put at the centroid.
    """
    given, weights = (shape.vertices if hasattr(shape, "vertices") else shape.points), shares(op)
    points = (given - weights @ given) * ((weights > 0) / op.time_unit**0.5)[:, None]
    return np.pad(points, ((0, 0), (0, max(3 - points.shape[1], 0))))


def spatial_points(shape: Any, op: Operator, what: str) -> np.ndarray:
    """:func:`unit_points` of a shape in three dimensions."""
    points = unit_points(shape, op)
    if points.shape[1] > 3:
        raise InputError(f"{what} need points in space; these have {points.shape[1]} coordinates")
    return points


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Euclidean norms along the last axis."""
    return np.sqrt(np.einsum("...d,...d->...", vectors, vectors))


def as_array(values: Any) -> np.ndarray:
    """An array or a tensor as float64 NumPy."""
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values, np.float64)
