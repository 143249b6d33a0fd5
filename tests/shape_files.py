"""Small shapes of three kinds, and files of them."""

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

import manifold_scatter as ms

AXES = {"ball": (1, 1, 1.1), "disc": (1, 1, 0.4), "rod": (1, 1, 2.5)}


def blob(kind, seed, level=1):
    """An uneven ellipsoid, at a random place, angle and size."""
    rng, ball = np.random.default_rng(seed), ms.datasets.icosphere(level)
    vertices = ball.vertices * AXES[kind] * rng.uniform(0.95, 1.05, 3)
    vertices = Rotation.random(rng=rng).apply(vertices) + rng.normal(size=3)
    return ms.Mesh(vertices * 10 ** rng.uniform(-1, 2), ball.faces)


def write(path, mesh):
    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).export(path)
    return path


def write_classes(folder, count=4):
    return [
        write(folder / kind / f"s{index}.off", blob(kind, 100 * place + index))
        for place, kind in enumerate(AXES)
        for index in range(count)
    ]
