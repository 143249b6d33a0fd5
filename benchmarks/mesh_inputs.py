"""The meshes that the solver benchmarks run on."""

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
import scipy.spatial
from harness import data_folder

import manifold_scatter as ms


def lumpy_ball(n, subdivisions=0):
    """About `n` vertices: jittered Fibonacci points, subdivided, on a ball with no symmetry."""
    count = round((n - 2) / 4**subdivisions) + 2
    height = 1 - (2 * np.arange(count) + 1) / count
    angle, radius = np.pi * (3 - 5**0.5) * np.arange(count), np.sqrt(1 - height**2)
    points = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])
    points += 0.4 / count**0.5 * np.random.default_rng(0).standard_normal(points.shape)
    points /= np.linalg.norm(points, axis=1)[:, None]
    mesh = ms.Mesh(points, scipy.spatial.ConvexHull(points).simplices)
    for _ in range(subdivisions):
        mesh = ms.datasets.subdivide(mesh)
    x, y, z = mesh.vertices.T
    bumps = 1 + 0.2 * np.sin(3 * x + 1) * np.cos(4 * y) + 0.15 * np.sin(5 * z + x)
    return np.array(mesh.vertices * bumps[:, None] * [1.4, 1, 0.8]), np.array(mesh.faces)


def surface(name):
    """Vertices and faces of `ball:N`, or of a file in the data folder; each `+` subdivides it.

    None if the file is not at hand.
    """
    if name.startswith("ball:"):
        n = int(name.removeprefix("ball:"))
        return lumpy_ball(n, 3 if n >= 100_000 else 0)
    folder = data_folder()
    if folder is None or not (path := folder / "meshes" / name.rstrip("+")).exists():
        return None
    mesh = ms.load_mesh(path)
    for _ in range(name.count("+")):
        mesh = ms.datasets.subdivide(mesh)
    return np.array(mesh.vertices), np.array(mesh.faces)


def peer_matrices(vertices, faces):
    """Cotangent stiffness and lumped mass, from potpourri3d."""
    import potpourri3d

    return potpourri3d.cotan_laplacian(vertices, faces), potpourri3d.vertex_areas(vertices, faces)


def eigsh_values(vertices, faces, k, tolerance):
    """Shift-invert `eigsh` at its quickest: on the symmetrised matrix, stopped at `tolerance`."""
    stiffness, mass = peer_matrices(vertices, faces)
    scale = scipy.sparse.diags_array(mass**-0.5)
    matrix = (scale @ stiffness @ scale).tocsc()
    values, _ = scipy.sparse.linalg.eigsh(matrix, k, sigma=-1 / mass.sum(), tol=tolerance)
    return np.sort(values)
