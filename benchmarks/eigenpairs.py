"""Lowest eigenpairs of meshes, from arrays to vectors, against `eigsh` and LaPy.

Targets: 5x in float64 and 10x in float32 for 200 pairs; 2.5x and 5x for 128 pairs on small meshes.
"""

import argparse
import warnings

import lapy
from harness import Table, median_time
from mesh_inputs import eigsh_values, surface

import manifold_scatter as ms

MESHES = [
    "skull_low_resolution.obj",
    "ball:7000",
    "plane_holes.obj",
    "ball:30000",
    "koala.obj",
    "koala.obj+",
]
ACCURACY = {"float64": 1e-8, "float32": 1e-5}


def compare(table, name, vertices, faces):
    k = 128 if len(vertices) <= 10_000 else 200

    def by_lapy():
        return lapy.Solver(lapy.TriaMesh(vertices, faces), lump=True).eigs(k)[0]

    lapy_time, _ = median_time(by_lapy, budget=4)
    for dtype, accuracy in ACCURACY.items():

        def ours(dtype=dtype):
            return ms.Mesh(vertices, faces).laplacian(dtype=dtype).spectrum(k).values

        peer_time, expected = median_time(
            lambda accuracy=accuracy: eigsh_values(vertices, faces, k, accuracy), budget=4
        )
        ours()  # loads the compiled kernels
        seconds, values = median_time(ours, budget=4)
        error = float(abs(values - expected).max() / expected[-1])
        assert error < accuracy, f"{name}: eigenvalues are off by {error:.1e}"
        ratios = f"{peer_time / seconds:.1f}x", f"{lapy_time / seconds:.1f}x"
        table.row(name, f"{len(vertices):,}", k, dtype, seconds, *ratios, f"{error:.0e}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meshes", nargs="*", default=MESHES)
    warnings.simplefilter("ignore", ms.RepairWarning)
    results = Table("Mesh", "Vertices", "k", "dtype", "Seconds", "`eigsh`", "LaPy", "Error")
    for mesh in parser.parse_args().meshes:
        if arrays := surface(mesh):
            compare(results, mesh, *arrays)
