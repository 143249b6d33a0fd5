"""The choice of a view: the one that shows most of the shape, and of the place that matters."""

from typing import Any

import numpy as np

from ..errors import InputError
from .geometry import Drawing

_DIRECTIONS = 150
_CELLS = 48
# Around the focus, as fractions of the shape's radius.
_NEIGHBOURHOODS = np.array([0.05, 0.25])


def choose_view(
    drawing: Drawing, focus: int | None = None, view: Any = None, up: Any = None
) -> np.ndarray:
    """The rotation whose rows point right, up and towards the viewer.

    ``view`` (towards the viewer) and ``up`` are vectors, or axes such as ``"-x"``.
    """
    upward = None if up is None else as_direction(up, "up")
    if view is not None:
        return _frame(as_direction(view, "view"), upward)
    if drawing.is_flat:
        return np.eye(3)
    samples = (drawing.samples - drawing.centre) / drawing.radius
    weights = np.ones((len(samples), 1))
    if focus is not None:
        distances = np.linalg.norm(drawing.samples - drawing.points[focus], axis=1)
        nearness = (distances - distances.min())[:, None] / drawing.radius / _NEIGHBOURHOODS
        weights = np.hstack([weights, np.exp(-(nearness**2))])
    frames = [_frame(direction, upward) for direction in _spiral(_DIRECTIONS)]
    # Each sum is an area on the screen, so it falls with occlusion and with foreshortening.
    seen = np.array([weights[_nearest_per_cell(samples @ f.T)].sum(axis=0) for f in frames])
    scores = (seen ** np.array([1.5, 0.5, 0.5])[: seen.shape[1]]).prod(axis=1)
    if upward is not None:
        # Things are best known from the side and a little above.
        scores *= np.exp(-1.5 * (np.array(frames)[:, 2] @ upward - 0.3) ** 2)
    return frames[int(scores.argmax())]


def prominent_point(drawing: Drawing, allowed: np.ndarray, up: Any = None) -> int:
    """One of the ``allowed`` points, by mask, that is in plain sight in the middle of the shape."""
    frame = choose_view(drawing, up=up)
    projected = (drawing.samples - drawing.centre) / drawing.radius @ frame.T
    front = projected[_nearest_per_cell(projected)]
    # A broad patch that faces the viewer has many visible neighbours.
    closeness = np.exp(-((front[:, None] - front) ** 2).sum(axis=2) / 0.15**2).sum(axis=1)
    off_centre = ((front[:, :2] - front[:, :2].mean(axis=0)) ** 2).sum(axis=1)
    middle = front[(closeness * np.exp(-off_centre)).argmax()]
    candidates = np.flatnonzero(allowed)
    offsets = (drawing.points[candidates] - drawing.centre) / drawing.radius @ frame.T - middle
    # A point behind the front is probably hidden by it.
    offsets[:, 2] *= 3
    return int(candidates[np.linalg.norm(offsets, axis=1).argmin()])


def as_direction(direction: Any, what: str) -> np.ndarray:
    """A unit vector from three numbers, from ``"1,0,2"``, or from an axis such as ``"-x"``."""
    parts = direction
    if isinstance(direction, str):
        axis, sign = direction.lower().lstrip("+-"), -1 if direction.startswith("-") else 1
        is_axis = axis in ("x", "y", "z")
        parts = sign * np.eye(3)["xyz".index(axis)] if is_axis else direction.split(",")
    try:
        vector = np.array(parts, dtype=np.float64).reshape(3)
    except (TypeError, ValueError):
        vector = np.zeros(3)
    if not 0 < (length := np.linalg.norm(vector)) < np.inf:
        raise InputError(f"{what} must be an axis such as z or -x, or 3 numbers; got {direction!r}")
    return vector / length


def _frame(towards: np.ndarray, up: np.ndarray | None) -> np.ndarray:
    if up is None or abs(up @ towards) > 0.999:
        up = np.eye(3)[1 if abs(towards[2]) > 0.7 else 2]
    right = np.cross(up, towards)
    right /= np.linalg.norm(right)
    return np.array([right, np.cross(towards, right), towards])


def _spiral(count: int) -> np.ndarray:
    """Directions spread evenly over the sphere."""
    heights = 1 - (2 * np.arange(count) + 1) / count
    around = np.sqrt(1 - heights**2) * np.exp(1j * np.pi * (3 - 5**0.5) * np.arange(count))
    return np.column_stack([around.real, around.imag, heights])


def _nearest_per_cell(projected: np.ndarray) -> np.ndarray:
    """A coarse depth buffer: which of these points of the unit ball are seen from ``+z``."""
    column, row = ((projected[:, :2] + 1) * (_CELLS / 2)).astype(int).clip(0, _CELLS - 1).T
    cells, depths = row * _CELLS + column, np.full(_CELLS**2, -np.inf)
    np.maximum.at(depths, cells, projected[:, 2])
    return np.flatnonzero(projected[:, 2] == depths[cells])
