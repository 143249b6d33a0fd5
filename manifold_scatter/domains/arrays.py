"""Checks that turn users' coordinates, faces and signals into plain arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import InputError
from ..memory import require_memory

MAX_POINTS = 50_000_000
MAX_FACES = 100_000_000
# Fourth powers of lengths must stay within float64.
MAX_COORDINATE = 1e60


def as_numbers(values: Any, what: str) -> np.ndarray:
    """A real NumPy array, of any shape, from an array, a tensor or nested lists."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
    try:
        array = np.asarray(values)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be a rectangular array of numbers") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must be real numbers, got {array.dtype}")
    return array


def as_coordinates(values: Any, item: str) -> np.ndarray:
    """A finite float64 copy, ``(n, D)``; ``item`` is what messages call a row."""
    array = as_numbers(values, f"{item} coordinates")
    if array.size == 0:
        raise InputError(f"the {item} list is empty")
    if array.ndim != 2:
        raise InputError(f"expected one row of coordinates per {item}, got shape {array.shape}")
    check_count(len(array), MAX_POINTS, "points")
    require_memory(8 * array.size, f"{len(array):,} points")
    with np.errstate(invalid="ignore"):  # signalling NaN
        array = np.array(array, dtype=np.float64, order="C")
    if not (array.min() >= -MAX_COORDINATE and array.max() <= MAX_COORDINATE):
        row = np.flatnonzero(~(abs(array) <= MAX_COORDINATE).all(axis=1))[0]
        cause = (
            f"a coordinate beyond the limit of {MAX_COORDINATE:g}"
            if np.isfinite(array[row]).all()
            else "a NaN or infinite coordinate"
        )
        raise InputError(f"{item} {row} (counting from 0) has {cause}")
    return array


def in_space(coordinates: np.ndarray) -> np.ndarray:
    """``(n, 3)`` from coordinates in the plane or in space."""
    if coordinates.shape[1] not in (2, 3):
        raise InputError(f"expected coordinates of shape (n, 3) or (n, 2), got {coordinates.shape}")
    return coordinates if coordinates.shape[1] == 3 else np.pad(coordinates, [(0, 0), (0, 1)])


def as_triangles(faces: Any, n_vertices: int) -> np.ndarray:
    """An int64 copy, ``(F, 3)``, of rows of vertex indices. Polygons are fanned."""
    if isinstance(faces, list | tuple) and len({np.size(face) for face in faces}) > 1:
        sizes = np.array([np.size(face) for face in faces])
        faces = fan(as_numbers(np.concatenate([np.ravel(face) for face in faces]), "faces"), sizes)
    array = as_numbers(faces, "faces")
    if array.size == 0:
        raise InputError("there are no faces; bare points make a PointCloud")
    if array.ndim != 2 or array.shape[1] < 3:
        raise InputError(f"expected faces of shape (F, 3), one per row, got {array.shape}")
    if len(array) == 3 and array.shape[1] > 12 and np.unique(array[0]).size < array.shape[1]:
        raise InputError(f"faces of shape {array.shape} list one face per column; transpose them")
    check_count(len(array) * (array.shape[1] - 2), MAX_FACES, "triangles")
    if array.dtype.kind == "f" and (fractional := array != np.floor(array)).any():
        raise InputError(f"face {fractional.any(axis=1).argmax()} has an index that is not whole")
    if array.min() < 0 or array.max() >= n_vertices:
        face, corner = np.argwhere((array < 0) | (array >= n_vertices))[0]
        one_based = array.min() == 1 and array.max() == n_vertices
        raise InputError(
            f"face {face} has index {array[face, corner]:.0f}, out of range for {n_vertices} "
            "vertices" + ("; indices must start at 0, not 1" if one_based else "")
        )
    if array.shape[1] > 3:
        array = fan(array.ravel(), np.full(len(array), array.shape[1]))
    return np.array(array, dtype=np.int64, order="C")


def fan(corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Triangles from each polygon's first corner. ``corners`` lists the polygons end to end."""
    if (sizes == 3).all():
        return corners.reshape(-1, 3)
    if (sizes < 3).any():
        face = (sizes < 3).argmax()
        raise InputError(f"face {face} has {sizes[face]} corners, and needs at least 3")
    first = np.cumsum(sizes) - sizes
    second = runs(first + 1, sizes - 2)
    return np.stack([corners[np.repeat(first, sizes - 2)], corners[second], corners[second + 1]], 1)


def unstrip(corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Triangles of strips, wound alike, without the empty ones that turn a strip round."""
    counts = np.maximum(sizes - 2, 0)
    first, odd = runs(np.cumsum(sizes) - sizes, counts), runs(np.zeros_like(sizes), counts) % 2
    a, b, c = corners[first + odd], corners[first + 1 - odd], corners[first + 2]
    return np.stack([a, b, c], axis=1)[(a != b) & (b != c) & (c != a)]


def runs(starts: np.ndarray, lengths: np.ndarray, step: int = 1) -> np.ndarray:
    """``start, start + step, ...`` for each start, ``length`` numbers each, end to end."""
    result = np.repeat(starts - step * (np.cumsum(lengths) - lengths), lengths)
    result += np.arange(0, step * len(result), step)
    return result


def as_signals(signals: Mapping[str, Any] | None, n_points: int) -> dict[str, np.ndarray]:
    """Float64 copies, each ``(n,)`` or ``(n, C)``."""
    if signals is not None and not hasattr(signals, "items"):
        raise InputError(f"signals must map names to arrays, got {type(signals).__name__}")
    checked = {}
    for name, values in () if signals is None else signals.items():
        array = as_numbers(values, f"signal {name!r}")
        if array.ndim not in (1, 2) or len(array) != n_points:
            raise InputError(
                f"signal {name!r} has shape {array.shape}, but there are {n_points} points"
            )
        with np.errstate(invalid="ignore"):
            checked[str(name)] = np.array(array, dtype=np.float64)
    return checked


def attributes_of(shape: Any) -> Any:
    """The named arrays on the points of this library's, PyVista's or trimesh's object, if any."""
    names = ("signals", "point_data", "vertex_attributes")
    return next((getattr(shape, name) for name in names if hasattr(shape, name)), {})


def usable_signals(attributes: Any, n_points: int) -> dict[str, np.ndarray]:
    """Those of another library's attributes that hold numbers for each point."""
    arrays = {name: np.asarray(attributes[name]) for name in attributes}
    return {
        name: array[:, 0] if array.shape[1:] == (1,) else array
        for name, array in arrays.items()
        if array.dtype.kind in "biuf" and array.ndim in (1, 2) and len(array) == n_points
    }


def as_mask(mask: Any, n_points: int) -> np.ndarray:
    """``(n,)`` bool, true at the points to keep."""
    array = as_numbers(mask, "the mask")
    if array.shape not in [(n_points,), (n_points, 1)] or not np.isin(array, (0, 1)).all():
        raise InputError(
            f"the mask must hold True (keep) or False for each of {n_points} points, "
            f"got {array.dtype} values of shape {array.shape}"
        )
    return array.ravel().astype(bool)


def check_count(count: float, limit: int, what: str) -> None:
    """Refuse a count above its documented limit."""
    if count > limit:
        raise InputError(f"{count:,} {what} exceed the limit of {limit:,}")


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    """Refuse an option that is none of ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
