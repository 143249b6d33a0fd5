"""Loading a mesh and assembling its Laplacian, against trimesh with potpourri3d.

python benchmarks/loading.py [files] [assembly] [clouds]
"""

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import potpourri3d
import robust_laplacian
import trimesh
from harness import Table, in_fresh_process, median_time

import manifold_scatter as ms


def torus(n_vertices):
    """A bumpy torus with about that many vertices, on a jittered grid."""
    side = round(n_vertices**0.5)
    row, column = np.divmod(np.arange(side**2), side)
    jitter = 0.6 * np.random.default_rng(0).random((2, side**2))
    u, v = 2 * np.pi * (np.stack([row, column]) + jitter) / side
    tube = 1 + 0.2 * np.sin(5 * u) * np.cos(3 * v)
    ring = 2 + tube * np.cos(v)
    a, b, c, d = (
        (row + i) % side * side + (column + j) % side for i, j in [(0, 0), (1, 0), (1, 1), (0, 1)]
    )
    vertices = np.c_[ring * np.cos(u), ring * np.sin(u), tube * np.sin(v)]
    return vertices, np.c_[a, b, c, a, c, d].reshape(-1, 3)


def peer_matrices(vertices, faces):
    return potpourri3d.cotan_laplacian(vertices, faces), potpourri3d.vertex_areas(vertices, faces)


def peer_from_file(path):
    mesh = trimesh.load(path, process=False)
    return peer_matrices(np.asarray(mesh.vertices), np.asarray(mesh.faces))


def ours_from_file(path):
    return ms.load_mesh(path).laplacian()


def ours_from_arrays(vertices, faces, kind):
    return ms.Mesh(vertices, faces).laplacian(kind)


def just_load(path):
    ours_from_file(path)


def race(ours, peer, budget):
    """Both median times, after checking that the stiffness matrices agree."""
    ours()  # loads the compiled kernels
    (seconds, op), (peer_seconds, (stiffness, _)) = (
        median_time(job, budget=budget) for job in (ours, peer)
    )
    # trimesh rounds the coordinates in a text PLY to float32.
    assert abs(op.stiffness - stiffness).sum() < 1e-4 * abs(stiffness).sum()
    return seconds, peer_seconds


def files():
    table = Table("File", "Vertices", "Ours (s)", "Peer (s)", "Ratio", "Our peak (GB)")
    in_fresh_process(int)  # starts the fork server while this process is still small
    with tempfile.TemporaryDirectory() as folder:
        for n in (100_000, 1_000_000):
            mesh = trimesh.Trimesh(*torus(n), process=False)
            for name, options in [
                ("text.obj", {}),
                ("binary.ply", {}),
                ("text.ply", {"encoding": "ascii"}),
            ]:
                mesh.export(path := Path(folder) / name, **options)
                ours, peer = race(partial(ours_from_file, path), partial(peer_from_file, path), 3)
                peak = in_fresh_process(just_load, path)[1] if n > 100_000 else ""
                table.row(name, len(mesh.vertices), ours, peer, peer / ours, peak)


def assembly():
    table = Table("Laplacian", "Vertices", "Ours (ms)", "Peer (ms)", "Ratio")
    for kind, peer_job, sizes in [
        ("auto", peer_matrices, (8_000, 50_000, 200_000, 1_000_000)),
        ("tufted", robust_laplacian.mesh_laplacian, (8_000, 50_000)),
    ]:
        for arrays in map(torus, sizes):
            ours, peer = race(
                partial(ours_from_arrays, *arrays, kind), partial(peer_job, *arrays), 1
            )
            table.row(kind, len(arrays[0]), 1e3 * ours, 1e3 * peer, peer / ours)


def clouds():
    from manifold_scatter.operators.sparse import SparseOperator

    table = Table("Points", "Ours (s)", "Peer (s)", "Ratio", "Our λ₁", "Peer's λ₁")
    for n in (5_000, 50_000):
        points = np.random.default_rng(0).standard_normal((n, 3))
        points /= np.linalg.norm(points, axis=1, keepdims=True)
        ours, op = median_time(ms.PointCloud(points).laplacian, budget=2)
        peer, (stiffness, mass) = median_time(
            partial(robust_laplacian.point_cloud_laplacian, points), budget=2
        )
        values = [
            each.spectrum(2).values[1]
            for each in (op, SparseOperator(stiffness, mass.diagonal(), dimension=2))
        ]
        table.row(n, ours, peer, peer / ours, *(f"{value:.4f}" for value in values))


if __name__ == "__main__":
    warnings.simplefilter("ignore", ms.RepairWarning)
    parts = {part.__name__: part for part in (files, assembly, clouds)}
    for name in sys.argv[1:] or parts:
        parts[name]()
