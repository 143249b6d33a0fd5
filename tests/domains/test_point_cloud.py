import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import Delaunay
from surfaces import finite_elements, lowest, on_sphere, square

import manifold_scatter as ms
from manifold_scatter.domains.principal_axes import principal_axes

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "ignore::manifold_scatter.RepairWarning"
)
SPHERE = [2, 2, 2, 6, 6, 6, 6, 6]


def spectrum(points, k=8, **options):
    return lowest(ms.PointCloud(points).laplacian(**options), k + 1)[1:]


def test_fifty_thousand_points_of_a_sphere_far_from_the_origin(rng):
    op = ms.PointCloud(on_sphere(50_000, rng) + np.array([5e5, 4e6, 100])).laplacian()
    assert_allclose(lowest(op, 9)[1:], SPHERE, rtol=2e-3)
    assert op.n_modes == 50_000
    assert op.mass.sum() == pytest.approx(4 * np.pi, rel=1e-3)


def test_inside_a_plane_the_weights_are_delaunay_cotangents(rng):
    points = square(15)[0][:, :2] + 0.04 * rng.random((225, 2))
    inner = (abs(points - 0.5) < 0.3).all(axis=1)
    stiffness, _ = finite_elements(points, Delaunay(points).simplices)
    op = ms.PointCloud(points).laplacian()
    assert_allclose(op.stiffness.toarray()[inner], stiffness[inner], atol=1e-9)


@pytest.mark.parametrize("spread", [[1, 1, 1], [1, 1e-3, 0], [0, 0, 1e-40]])
def test_principal_axes_diagonalise_the_covariance(spread, rng):
    offsets = spread * rng.standard_normal((300, 9, 3)) @ np.linalg.qr(rng.random((3, 3)))[0]
    covariances = np.array([np.cov([[0, 0, 0], *each], rowvar=False, ddof=3) for each in offsets])
    variances, axes = principal_axes(offsets)
    rounding = 1e-13 * covariances.max()
    assert_allclose(variances, np.linalg.eigvalsh(covariances), atol=rounding)
    assert_allclose(axes * variances[:, None] @ axes.mT, covariances, atol=rounding)


def test_a_flat_grid_has_its_own_area_and_spectrum():
    op = ms.PointCloud(square(30)[0]).laplacian()
    assert op.mass.sum() == pytest.approx(1)
    assert_allclose(lowest(op, 4) / np.pi**2, [0, 1, 1, 2], atol=0.005)


def test_scan_lines_make_a_surface(rng):
    x, y = np.meshgrid(np.linspace(0, 1, 200), np.linspace(0, 1, 10))
    points = np.c_[x.ravel(), y.ravel(), 1e-4 * rng.standard_normal(2000)]
    assert_allclose(spectrum(points, 3) / np.pi**2, [1, 1, 2], rtol=0.02)


def test_noise_does_not_add_area(rng):
    spacing = (4 * np.pi / 3000) ** 0.5
    points = on_sphere(3000, rng) + 0.4 * spacing * rng.standard_normal((3000, 3))
    assert_allclose(spectrum(points), SPHERE, rtol=0.03)


@pytest.mark.parametrize(("kind", "error"), [("surface", 0.02), ("kernel", 0.06)])
def test_sampling_density_does_not_matter(kind, error, rng):
    points = on_sphere(30_000, rng)
    points = points[rng.random(30_000) < 0.04 + 0.3 * points[:, 2] ** 2]
    assert_allclose(spectrum(points, kind=kind), SPHERE, rtol=error)


def test_a_sparse_half_is_neither_stray_nor_cut_off(rng):
    points = on_sphere(12_000, rng)
    points = points[(points[:, 2] > 0) | (rng.random(12_000) < 0.07)]
    assert_allclose(spectrum(points, 3), 2, rtol=0.04)


def test_a_sparse_wall_stays_on_its_dense_floor(rng):
    floor, wall = (
        np.c_[rng.random((6000, 2)), np.zeros(6000)],
        np.c_[np.zeros(400), rng.random((400, 2))],
    )
    assert_allclose(spectrum(np.vstack([floor, wall]), 1), np.pi**2 / 4, rtol=0.06)


@pytest.mark.parametrize("jitter", [0, 1e-10])
@pytest.mark.parametrize("kind", ["surface", "kernel"])
def test_duplicates_change_nothing(kind, jitter, rng):
    points = on_sphere(500, rng)
    copies = np.tile(points, (6, 1)) + jitter * rng.standard_normal((3000, 3))
    with pytest.warns(ms.RepairWarning, match="2,500 duplicate points"):
        op = ms.PointCloud(copies).laplacian(kind)
    single = ms.PointCloud(points).laplacian(kind)
    assert_allclose(op.mass, np.tile(single.mass / 6, 6), rtol=1e-6)
    assert_allclose(
        op.diffuse(copies, 0.1), np.tile(single.diffuse(points, 0.1), (6, 1)), atol=1e-5
    )


@pytest.mark.parametrize("kind", ["surface", "kernel"])
@pytest.mark.parametrize("strays", ["one", "clump", "near haze", "wide haze"])
def test_outliers_do_not_spoil_the_spectrum(kind, strays, rng):
    points = on_sphere(4000, rng)
    extra = {
        "one": [[1e6, 0, 0]],
        "clump": 5 + 0.01 * rng.standard_normal((20, 3)),
        "near haze": rng.uniform(-2, 2, (80, 3)),
        "wide haze": rng.uniform(-10, 10, (300, 3)),
    }[strays]
    with pytest.warns(ms.RepairWarning, match="stray outlier"):
        op = ms.PointCloud(np.vstack([extra, points])).laplacian(kind)
    assert_allclose(lowest(op, 4)[1:], spectrum(points, 3, kind=kind), rtol=0.03)
    assert op.mass[len(extra) :].min() > 0


def test_outliers_can_be_kept(rng):
    points = np.vstack([on_sphere(500, rng), [[9, 0, 0]]])
    assert ms.PointCloud(points).laplacian(drop_outliers=False).mass.min() > 0


@pytest.mark.parametrize(("dimension", "coordinates"), [(1, 4), (2, 40), (3, 4)])
def test_spheres_of_any_dimension(dimension, coordinates, rng):
    frame = np.linalg.qr(rng.standard_normal((coordinates, dimension + 1)))[0]
    op = ms.PointCloud(1e3 * on_sphere(2500, rng, dimension + 1) @ frame.T).laplacian()
    assert op.dimension == dimension
    assert_allclose(1e6 * lowest(op, dimension + 2)[1:], dimension, rtol=0.05)


def test_curves_and_solids_are_not_taken_for_surfaces(rng):
    with pytest.warns(ms.RepairWarning, match="curve"):
        assert_allclose(spectrum(rng.random((800, 1)) * [1, 2, 2] / 3, 1), np.pi**2, rtol=0.05)
    assert ms.PointCloud(rng.random((1500, 3))).describe()["dimension"] == 3


@pytest.mark.parametrize("sides", [(15, 15, 15), (8, 10, 14)])
def test_a_small_block_of_voxels_is_a_solid(sides):
    assert ms.PointCloud(np.argwhere(np.ones(sides))).laplacian().dimension == 3


def test_heavy_noise_does_not_make_a_solid(rng):
    points = on_sphere(4000, rng) * (1 + 0.1 * rng.standard_normal((4000, 1)))
    assert ms.PointCloud(points).laplacian().dimension == 2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_copies_may_outnumber_the_neighbours(dtype):
    """A grid of angles puts 160 points within rounding of each pole."""
    down, around = np.meshgrid(*(np.linspace(0, end, n, dtype=dtype) for end, n in
                                 [(np.pi, 40), (2 * np.pi, 160)]))  # fmt: skip
    points = np.stack([np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down)])
    assert_allclose(spectrum(points.reshape(3, -1).T), SPHERE, rtol=0.02)


@pytest.mark.parametrize(("scans", "jitter"), [(2, 1e-6), (2, 1e-4), (2, 1e-3), (6, 1e-3)])
def test_repeated_scans_count_once(scans, jitter, rng):
    points = np.tile(on_sphere(2000, rng), (scans, 1))
    assert_allclose(
        spectrum(points + jitter * rng.standard_normal(points.shape)), SPHERE, rtol=0.015
    )


def test_components_and_masks(rng):
    ball = on_sphere(400, rng)
    cloud = ms.PointCloud(np.vstack([ball, ball + 9]), {"x": np.arange(800)})
    with pytest.warns(ms.RepairWarning, match="2 components"):
        assert_allclose(lowest(cloud.laplacian(), 3), [0, 0, 2], atol=0.03)
    masked = cloud.laplacian(mask=np.arange(800) >= 400)
    assert_allclose(lowest(masked, 4)[1:], spectrum(ball, 3))
    assert_array_equal(np.isnan(masked.diffuse(cloud.signals["x"], 0.1)), np.arange(800) < 400)
    found = cloud.describe()
    assert (found["components"], found["signals"], len(found["repairs"])) == (2, ["x"], 1)


@given(
    st.integers(0, 10**6), st.integers(2, 4), st.integers(2, 6), st.sampled_from(["auto", "kernel"])
)
def test_lattice_points_give_a_valid_operator_or_an_error(seed, coordinates, side, kind):
    points = np.random.default_rng(seed).integers(side, size=(60, coordinates))
    if len(np.unique(points, axis=0)) < 10:
        with pytest.raises(ms.InputError, match="distinct points"):
            ms.PointCloud(points).laplacian(kind)
        return
    op = ms.PointCloud(points).laplacian(kind, drop_outliers=False)
    stiffness = op.stiffness.toarray()
    assert_allclose(stiffness, stiffness.T)
    assert (stiffness - np.diag(stiffness.diagonal())).max() <= 0
    assert op.mass.min() > 0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ms.PointCloud([[0, 1], [np.inf, 2]]), "point 1 .* infinite"),
        (lambda: ms.PointCloud(np.arange(30)), "one row"),
        (lambda: ms.PointCloud(np.ones((30, 3))).laplacian(), "distinct points, got 1"),
        (lambda: ms.PointCloud(np.eye(30)).laplacian("surface"), "use 'kernel'"),
        (lambda: ms.PointCloud(np.eye(30)).laplacian(n_neighbors=2), "n_neighbors"),
        (lambda: ms.PointCloud(np.eye(30)).laplacian(dimension=31), "dimension"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ms.InputError, match=cause):
        call()
