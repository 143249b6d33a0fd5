"""Ten heat wavelets of 16 signals to 1e-6, set-up included, against PyGSP's Chebyshev filters.

Target: 10x on koala.obj.
"""

import argparse
import types
import warnings

import numpy as np
import scipy.fft
import scipy.sparse
import scipy.sparse.linalg
from harness import Table, median_time
from mesh_inputs import peer_matrices, surface
from pygsp.filters.approximations import cheby_op

import manifold_scatter as ms

SCALES = 2.0 ** np.arange(-14, -4)
TOLERANCE = 1e-6


def chebyshev_series(times, largest):
    """The shortest series whose error is within the tolerance on the whole spectrum."""
    count = 1 << 16
    nodes = largest / 2 * (1 + np.cos(np.pi * (np.arange(count) + 0.5) / count))
    levels = np.vstack([np.exp(-np.outer([0, *times], nodes)), 0 * nodes])
    series = scipy.fft.dct(-np.diff(levels, axis=0)) / count
    tails = abs(series[:, ::-1]).cumsum(axis=1).max(axis=0)
    return series[:, : (tails > TOLERANCE).sum()]


def by_pygsp(vertices, faces, x):
    """PyGSP's recurrence on the mass-symmetrised Laplacian, which its graphs cannot express."""
    stiffness, mass = peer_matrices(vertices, faces)
    root = np.sqrt(mass)[:, None]
    scale = scipy.sparse.diags(mass**-0.5)
    matrix = (scale @ stiffness @ scale).tocsr()
    largest = 1.01 * scipy.sparse.linalg.eigsh(matrix, 1, tol=5e-3)[0][0]  # as PyGSP estimates it
    series = chebyshev_series(SCALES * mass.sum(), largest)
    graph = types.SimpleNamespace(L=matrix, N=len(mass), lmax=largest)
    bands = cheby_op(graph, series, root * x).reshape(-1, *x.shape) / root
    return bands, series.shape[1] - 1, root


def compare(table, name, vertices, faces):
    x = np.random.default_rng(0).standard_normal((len(vertices), 16))

    def ours(kind="spatial"):
        return ms.Wavelets(scales=SCALES, kind=kind)(ms.Mesh(vertices, faces).laplacian(), x)

    peer_time, (expected, order, root) = median_time(lambda: by_pygsp(vertices, faces, x), budget=4)
    ours("spectral")  # loads the compiled kernels
    seconds, bands = median_time(ours)
    spectral_time, _ = median_time(lambda: ours("spectral"))
    error = (
        np.linalg.norm(root * (bands - expected), axis=1) / np.linalg.norm(root * x, axis=0)
    ).max()
    assert error < TOLERANCE, f"{name}: the bands differ by {error:.1e}"
    ratio = f"{peer_time / seconds:.0f}x"
    table.row(name, f"{len(vertices):,}", seconds, order, ratio, f"{error:.0e}", spectral_time)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "meshes", nargs="*", default=["ball:1000", "ball:7000", "spot.obj", "koala.obj"]
    )
    warnings.simplefilter("ignore", ms.RepairWarning)
    results = Table(
        "Mesh",
        "Vertices",
        "Seconds",
        "Chebyshev order",
        "PyGSP",
        "Difference",
        "Spectral bank, seconds",
    )
    for mesh in parser.parse_args().meshes:
        if arrays := surface(mesh):
            compare(results, mesh, *arrays)
