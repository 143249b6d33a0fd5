import matrices
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import manifold_scatter as ms
from manifold_scatter.solvers.matrix import Semidefinite
from manifold_scatter.solvers.portable import eigensolvers, multigrid, subspace


def with_slivers(height):
    """A sphere in which many triangles have a corner pushed almost onto the opposite edge."""
    sphere = ms.datasets.icosphere(3)
    vertices, used = np.array(sphere.vertices), set()
    for tip, *base in sphere.faces[::17].tolist():
        if not used & {tip, *base}:
            used |= {tip, *base}
            foot = vertices[base].mean(axis=0)
            vertices[tip] = foot + height * (vertices[tip] - foot)
    return ms.Mesh(vertices, sphere.faces)


@pytest.mark.parametrize("height", [1, 1e-2, 1e-5])
def test_the_cycle_is_symmetric_and_close_to_the_inverse_even_with_slivers(height, monkeypatch):
    monkeypatch.setitem(multigrid._COARSEST_SIZE, "cpu", 30)
    matrix = with_slivers(height).laplacian()._matrix
    cycle = matrix.portable.preconditioner(-10.0)(torch.eye(matrix.n, dtype=torch.float64)).numpy()
    assert_allclose(cycle, cycle.T, atol=1e-5 * cycle.max())
    factor = np.linalg.cholesky(matrix.matrix.toarray() + 10 * np.eye(matrix.n))
    ratios = np.linalg.eigvalsh(factor.T @ cycle @ factor)
    assert 0.15 < ratios[0] <= ratios[-1] < 1.01


def test_a_dominant_shift_needs_no_coarse_level(rng):
    matrix = Semidefinite(matrices.torus(30, 30)[0], np.ones(900))
    x = rng.standard_normal((900, 2))
    solved = matrix.portable.preconditioner(-1e3)(torch.tensor(x)).numpy()
    assert np.linalg.norm(matrix.matrix @ solved + 1e3 * solved - x) < 0.15 * np.linalg.norm(x)


def test_lobpcg_converges_quickly_on_slivers_in_small_chunks(monkeypatch):
    monkeypatch.setattr(eigensolvers, "_MAX_ITERATIONS", 30)
    monkeypatch.setattr(subspace, "_CHUNK_VALUES", 5000)
    op = with_slivers(1e-5).laplacian()
    assert_allclose(op.spectrum(25, method="lobpcg").values, op.spectrum(25).values, atol=1e-7)


@pytest.mark.filterwarnings("ignore::manifold_scatter.RepairWarning")
@pytest.mark.parametrize("name", ["ADIS16480.STL", "human_neutral.obj", "plane_holes.obj"])
def test_lobpcg_on_real_meshes(data_dir, name):
    op = ms.load_mesh(data_dir / "meshes" / name).laplacian()
    expected = op.spectrum(20).values
    assert_allclose(op.spectrum(20, method="lobpcg").values, expected, atol=1e-8 * expected[-1])
