import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from surfaces import finite_elements, heat_by_superlu, lumpy

import manifold_scatter as ms
from manifold_scatter.io.neuro import read_vertex_data
from manifold_scatter.io.shapes import load_shape

pytestmark = pytest.mark.filterwarnings("ignore::manifold_scatter.RepairWarning")

N_POINTS = {
    "meshes/spot.obj": 11_533,
    "meshes/koala.obj": 49_999,
    "meshes/skull_low_resolution.obj": 5_154,
    "meshes/plane_holes.obj": 8_519,
    "meshes/demosthenes-low-res.obj": 8_394,
    "meshes/human_neutral.obj": 10_475,
    "meshes/Vase.stl": 5_457,
    "meshes/ADIS16480.STL": 3_672,
    "meshes/featuretype.ply": 5_096,
    "meshes/Wuson.off": 3_205,
    "cortex/pial_left.ply": 10_242,
    "cortex/pial_left.gii.gz": 10_242,
    "cortex/sphere_left.gii.gz": 10_242,
    "pointclouds/min_cut_segmentation_tutorial.pcd": 9_311,
    "pointclouds/pond.0.ply": 70_051,
}


def test_the_reference_is_the_matrix_exponential(rng):
    stiffness, mass = finite_elements(*lumpy())
    x = rng.standard_normal(len(mass))
    expected = scipy.linalg.expm(-3 * stiffness / mass[:, None]) @ x
    assert_allclose(
        heat_by_superlu(scipy.sparse.csr_array(stiffness), mass, x, 3), expected, atol=1e-8
    )


@pytest.mark.parametrize("name", N_POINTS)
def test_diffusion_agrees_with_an_independent_solver(name, data_dir, rng):
    op = load_shape(data_dir / name).laplacian()
    n = N_POINTS[name]
    assert op.n_points == n
    group = np.arange(n) if op.joined is None else op.joined
    lift = scipy.sparse.csr_array((np.ones(n), (np.arange(n), group)), shape=(n, n))
    lift = lift[:, np.flatnonzero(lift.T @ op.mass)]
    stiffness, mass = lift.T @ op.stiffness @ lift, lift.T @ op.mass
    x = rng.standard_normal(len(mass))
    times = ms.Wavelets().times(op).numpy()
    smooth = op.diffuse(lift @ x, times)
    for index in (0, -1):
        error = smooth[index] - lift @ heat_by_superlu(stiffness, mass, x, times[index])
        assert op.mass @ error**2 < 1e-12 * (mass @ x**2)


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("skull_low_resolution.obj", "genus", 2),
        ("human_neutral.obj", "components", 3),
        ("featuretype.ply", "components", 1),
        ("featuretype.ply", "boundary_edges", 0),
    ],
)
def test_known_topology(name, key, value, data_dir):
    assert ms.load_mesh(data_dir / "meshes" / name).describe()[key] == value


def test_cortical_thickness_is_smoothed_within_the_cortex(data_dir):
    mesh = ms.load_mesh(data_dir / "cortex/pial_left.gii.gz")
    assert_array_equal(mesh.faces, ms.load_mesh(data_dir / "cortex/pial_left.ply").faces)
    thickness = read_vertex_data(data_dir / "cortex/thick_left.gii.gz")
    op = mesh.laplacian("tufted", mask=thickness > 0)
    smooth = op.diffuse(thickness, 20.0)
    assert_array_equal(np.isnan(smooth), thickness <= 0)
    assert 0 < np.nanmin(smooth) < np.nanmax(smooth) < thickness.max()
    assert op.integrate(smooth) == pytest.approx(op.integrate(thickness), rel=1e-5)
