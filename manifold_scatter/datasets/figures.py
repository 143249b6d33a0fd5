"""Synthetic people in synthetic poses, laid out like FAUST."""

import numbers
from functools import lru_cache
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from ..domains.mesh import Mesh
from ..domains.topology import find_edges
from ..errors import InputError

# For each bone of the middle and the left: its parent, its start and end at rest, its radius, and
# how far a pose may turn it about x, y and z, in degrees. The figure looks along z, with y up.
_BONES = {
    "hips": ("", (0, 0.95, 0), (0, 1.1, 0), 0.13, (0, 0, 0)),
    "chest": ("hips", (0, 1.1, 0), (0, 1.36, 0), 0.14, (20, 25, 15)),
    "neck": ("chest", (0, 1.45, 0), (0, 1.6, 0), 0.05, (20, 20, 15)),
    "head": ("neck", (0, 1.65, 0.02), (0, 1.7, 0.01), 0.09, (10, 30, 10)),
    "collar": ("chest", (0.02, 1.41, 0), (0.17, 1.41, 0), 0.055, (0, 5, 5)),
    "arm": ("collar", (0.17, 1.41, 0), (0.47, 1.41, 0), 0.05, (20, 45, 65)),
    "forearm": ("arm", (0.47, 1.41, 0), (0.8, 1.41, 0), 0.04, (0, 50, 50)),
    "thigh": ("hips", (0.09, 0.9, 0), (0.2, 0.5, 0), 0.07, (45, 15, 15)),
    "shin": ("thigh", (0.2, 0.5, 0), (0.28, 0.08, 0), 0.05, (45, 0, 0)),
    "foot": ("shin", (0.28, 0.05, 0), (0.29, 0.04, 0.15), 0.04, (15, 15, 0)),
}
_BLEND = 0.02
_ATTEMPTS = 8
_SKIN = 0.025
# No two people strike a pose alike: each angle is off by this share of its range.
_SLOPPINESS = 0.07


def posed_figure(person: int = 0, pose: int = 0, *, spacing: float = 0.025) -> Mesh:
    """A closed mesh of a figure about 1.8 high, with edges about ``spacing`` long.

    ``person`` seeds the limbs' lengths and girths, and ``pose`` the joints' angles. The surface
    is a blend of capsules, posed by linear skinning, so a person's poses are nearly isometric.
    """
    if not all(isinstance(seed, numbers.Integral) and seed >= 0 for seed in (person, pose)):
        raise InputError(f"person and pose must be whole numbers from 0, got {person!r}, {pose!r}")
    if not (isinstance(spacing, numbers.Real) and 0.008 <= spacing <= 0.04):
        raise InputError(f"spacing must lie between 0.008 and 0.04, got {spacing!r}")
    parents, starts, _, _, ranges = _skeleton(person)
    vertices, faces, weights = _at_rest(person, spacing)
    angles = np.random.default_rng([1, pose]).uniform(-1, 1, ranges.shape)
    angles += _SLOPPINESS * np.random.default_rng([2, person, pose]).normal(size=ranges.shape)
    turns = Rotation.from_rotvec(angles * ranges, degrees=True).as_matrix()
    shifts, posed = np.zeros_like(starts), np.zeros_like(vertices)
    for bone, parent in enumerate(parents):
        if parent >= 0:
            joint = turns[parent] @ starts[bone] + shifts[parent]
            turns[bone] = turns[parent] @ turns[bone]
            shifts[bone] = joint - turns[bone] @ starts[bone]
        posed += weights[bone, :, None] * (vertices @ turns[bone].T + shifts[bone])
    return Mesh(posed, faces.copy())


def _skeleton(person: int) -> tuple[np.ndarray, ...]:
    """Each bone's parent, start, end, radius and range of angles."""
    rng = np.random.default_rng([0, person])
    # Heights are stretched apart from widths, and the legs apart from the trunk.
    width, legs, trunk = rng.uniform(0.9, 1.1, 3)
    girths = dict(zip(_BONES, rng.uniform(0.85, 1.15, len(_BONES)), strict=True))
    bones: list[tuple[object, ...]] = []
    places: dict[tuple[str, int], int] = {}
    for (name, (parent, *ends, radius, ranges)), side in product(_BONES.items(), (1, -1)):
        if side == 1 or ends[0][0]:
            x, y, z = np.array(ends).T
            y = legs * np.minimum(y, 0.9) + trunk * np.maximum(y - 0.9, 0)
            above = places.get((parent, side), places.get((parent, 1), -1))
            places[name, side] = len(bones)
            bones.append((above, *np.c_[side * width * x, y, z], radius * girths[name], ranges))
    return tuple(map(np.array, zip(*bones, strict=True)))


@lru_cache(maxsize=16)
def _at_rest(person: int, spacing: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Vertices, faces, and each bone's hold on each vertex."""
    _, starts, ends, radii, _ = _skeleton(person)

    def holds(points: np.ndarray, softness: float) -> np.ndarray:
        distances = []
        for start, along, radius in zip(starts, ends - starts, radii, strict=True):
            offsets = points - start
            offsets -= (offsets @ along / (along @ along)).clip(0, 1)[..., None] * along
            distances.append(np.linalg.norm(offsets, axis=-1) - radius)
        return np.exp(-np.array(distances) / softness)

    joints, margin = np.vstack([starts, ends]), radii.max() + 0.04 + spacing
    corner = joints.min(axis=0) - margin
    counts = np.ceil((joints.max(axis=0) + margin - corner) / spacing).astype(int)
    # Where the grid grazes a crease, two sheets share a cell. Another grid avoids that.
    for _ in range(_ATTEMPTS):
        corner = corner + spacing / _ATTEMPTS
        grid = corner + spacing * np.moveaxis(np.indices(counts), 0, -1)
        field = np.stack([-np.log(holds(layer, _BLEND).sum(axis=0)) for layer in grid])
        cells, faces = _surface_net(field)
        if find_edges(faces, len(cells)).n_faces.max() == 2:
            break
    vertices = corner + spacing * cells
    weights = holds(vertices, _SKIN)
    return vertices, faces, weights / weights.sum(axis=0)


def _surface_net(field: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The zero set of a sampled field: a vertex in each cell that it crosses (Gibson 1998)."""
    quads, crossings, steps = [], [], np.eye(3, dtype=np.int64)
    for axis in range(3):
        ahead = np.roll(field, -1, axis)
        where = np.argwhere((field < 0) != (ahead < 0))
        near, far = field[tuple(where.T)], ahead[tuple(where.T)]
        crossings.append(where + (near / (near - far))[:, None] * steps[axis])
        u, v = steps[(axis + 1) % 3], steps[(axis + 2) % 3]
        around = [np.ravel_multi_index((where - s).T, field.shape) for s in (0, u, u + v, v)]
        quads.append(np.where(near < 0, around, around[::-1]).T)
    corners = np.unique(np.concatenate(quads).ravel(), return_inverse=True)[1]
    sums = [np.bincount(corners, np.repeat(x, 4)) for x in np.concatenate(crossings).T]
    vertices = np.stack(sums, axis=1) / np.bincount(corners)[:, None]
    return vertices, corners.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
