"""The built-in shape."""

import numbers

import numpy as np

from ..domains.mesh import Mesh
from ..errors import InputError
from ..memory import require_memory

_RINGS_PER_SIDE = 7
_FLUTES = 5
# Flutes that pass a fixed side of the tube in one circuit; a whole number closes the seam.
_TWIST = 18


def demo_shape(resolution: int = 60) -> Mesh:
    """A fluted trefoil knot with ``resolution`` vertices around its tube and 7 times that along it.

    Its strands almost touch where they cross, yet are far apart along the surface, so a wavelet
    on one leaves the other cold. It is closed, has genus one, and carries the signal ``height``.
    """
    if not isinstance(resolution, numbers.Integral) or resolution < 10:
        raise InputError(f"resolution must be a whole number, 10 or more, got {resolution!r}")
    sides, rings = int(resolution), _RINGS_PER_SIDE * int(resolution)
    require_memory(300 * sides * rings, f"a knot of {sides * rings:,} vertices")
    along = np.linspace(0, 2 * np.pi, rings, endpoint=False)[:, None]
    around = np.linspace(0, 2 * np.pi, sides, endpoint=False)

    def centre_line(t: np.ndarray) -> np.ndarray:
        x, y = np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t)
        return np.stack([x, y, -1.4 * np.sin(3 * t)], axis=-1)

    tangent = _unit(centre_line(along + 1e-4) - centre_line(along - 1e-4))
    # The curve never runs vertically, so this frame is smooth and closes up.
    sideways = _unit(np.cross(tangent, [0, 0, 1]))
    upwards = np.cross(sideways, tangent)
    # Undo the frame's own spin about the curve, and spread what is left evenly.
    spin = (np.roll(sideways, 1, axis=0) * upwards).sum(axis=-1)
    angle = around + np.cumsum(spin - spin.mean(), axis=0)
    radius = 0.6 * (1 + 0.12 * np.cos(_FLUTES * around + _TWIST * along))
    section = np.cos(angle)[..., None] * sideways + np.sin(angle)[..., None] * upwards
    vertices = (centre_line(along) + radius[..., None] * section).reshape(-1, 3)

    here = np.arange(rings * sides).reshape(rings, sides)
    ahead = np.roll(here, -1, axis=0)
    a, b, c, d = (
        ring.ravel() for ring in (here, ahead, np.roll(ahead, -1, 1), np.roll(here, -1, 1))
    )
    # Splitting each cell along its shorter diagonal keeps the triangles well shaped.
    diagonals = [np.linalg.norm(vertices[p] - vertices[q], axis=1) for p, q in ((a, c), (b, d))]
    faces = np.where(diagonals[0] < diagonals[1], [a, b, c, a, c, d], [a, b, d, b, c, d])
    return Mesh(vertices, faces.T.reshape(-1, 3), {"height": vertices[:, 2].copy()})


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
