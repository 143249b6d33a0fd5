"""Point sources, whose wavelets are the filters themselves."""

import numbers
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..errors import InputError
from .camera import prominent_point
from .geometry import as_drawing

if TYPE_CHECKING:
    from ..operators.base import Operator


def point_source(op: "Operator", point: int) -> np.ndarray:
    """The ``(n,)`` signal that is zero but at ``point``, and whose integral is one."""
    if not isinstance(point, numbers.Integral) or not 0 <= point < op.n_points:
        raise InputError(f"the source must be a point from 0 to {op.n_points - 1}, got {point!r}")
    if (weight := float(op.measure.weights[point])) == 0:
        raise InputError(f"the source {point} is masked or unused; choose a point of the domain")
    signal = np.zeros(op.n_points)
    signal[point] = 1 / weight
    return signal


def default_source(domain: Any, op: "Operator", up: Any = None) -> int:
    """A point in plain sight on the largest component, or a graph's node of highest degree."""
    if hasattr(domain, "degrees"):
        return int(domain.degrees.argmax())
    weights = op.measure.weights.cpu().numpy()
    allowed = weights > 0
    if hasattr(op, "stiffness"):
        labels = connected_components(op.stiffness, directed=False)[1]
        allowed &= labels == np.bincount(labels, weights).argmax()
    # A point of tiny mass, as at a sliver, would make a source of huge norm.
    allowed &= weights >= 0.1 * np.median(weights[allowed])
    return prominent_point(as_drawing(domain), allowed, up)
