import numpy as np
import pytest
import trimesh
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from shot_reference import reference_shot, vertex_normals

import manifold_scatter as ms
from manifold_scatter import descriptors
from manifold_scatter.datasets import icosphere


def lumpy(level=3):
    """A closed shape without any symmetry."""
    ball = icosphere(level)
    x, y, z = ball.vertices.T
    radii = 1 + 0.2 * np.sin(3 * x + 1) * np.cos(2 * y + 0.7) + 0.15 * z * x
    return ms.Mesh(ball.vertices * radii[:, None] * [1.5, 1, 0.7], ball.faces)


def sheet(n=12):
    index = np.arange(n * n).reshape(n, n)
    quads = np.stack([index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]], axis=-1)
    points = np.argwhere(index >= 0) + np.random.default_rng(0).uniform(-0.2, 0.2, (n * n, 2))
    return ms.Mesh(points, quads.reshape(-1, 4))


def everything(shape):
    op = shape.laplacian()
    found = descriptors.curvatures(shape, op, scale=1e-3)
    return np.column_stack(
        [
            descriptors.shot(shape, op, radius=0.2),
            descriptors.heat_kernel_signature(op, k=30),
            descriptors.wave_kernel_signature(op, k=30),
            found.mean * op.time_unit**0.5,
            found.gaussian * op.time_unit,
            *descriptors.extrinsic_signals(shape, op).values(),
        ]
    )


@pytest.mark.parametrize("radius", [0.12, 0.25, 5.0])
def test_shot_matches_the_numpy_reference(radius):
    mesh = lumpy()
    reach = radius * mesh.describe()["area"] ** 0.5
    expected = reference_shot(mesh.vertices, vertex_normals(mesh.vertices, mesh.faces), reach)
    assert_allclose(descriptors.shot(mesh, radius=radius), expected, atol=1e-8)
    assert_allclose(np.linalg.norm(expected, axis=1), 1)


def test_shot_of_a_flat_sheet_fills_only_the_bin_of_parallel_normals():
    flat = sheet()
    turned = ms.Mesh(Rotation.random(rng=1).apply(flat.vertices), flat.faces)
    values = descriptors.shot(flat, radius=0.3)
    assert_allclose(np.linalg.norm(values.reshape(-1, 32, 11)[..., 10], axis=1), 1)
    # Which face of a sheet is its outside is open, and mirrors the azimuths.
    totals = descriptors.shot(turned, radius=0.3).reshape(-1, 8, 44).sum(axis=1)
    assert_allclose(totals, values.reshape(-1, 8, 44).sum(axis=1), atol=1e-6)


def test_shot_is_zero_where_neighbours_are_too_few():
    with pytest.warns(ms.RepairWarning, match="SHOT is zero at 42 points"):
        assert not descriptors.shot(icosphere(1), radius=1e-9).any()


@settings(max_examples=10, phases=[Phase.generate])
@given(st.integers(0, 10**6), st.sampled_from([1e-6, 1.0, 1e4]), st.booleans())
def test_descriptors_ignore_motion_units_numbering_and_winding(seed, scale, as_cloud):
    rng, mesh = np.random.default_rng(seed), lumpy(2)
    order = rng.permutation(mesh.n_points)
    vertices = scale * (Rotation.random(rng=rng).apply(mesh.vertices[order]) + 100)
    faces = order.argsort()[mesh.faces]
    moved = ms.Mesh(vertices, np.where(rng.random((len(faces), 1)) < 0.5, faces, faces[:, ::-1]))
    if as_cloud:
        mesh, moved = ms.PointCloud(mesh), ms.PointCloud(moved)
    assert_allclose(everything(moved), everything(mesh)[order], rtol=1e-4, atol=1e-4)


@pytest.mark.filterwarnings("ignore::manifold_scatter.RepairWarning")
def test_unwelded_and_unused_vertices_change_nothing():
    mesh = lumpy(2)
    corners = mesh.faces.ravel()
    soup = ms.Mesh(
        np.vstack([mesh.vertices[corners], [1e6, 0, 0]]), np.arange(len(corners)).reshape(-1, 3)
    )
    assert_allclose(everything(soup)[:-1], everything(mesh)[corners], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("kind", [lambda mesh: mesh, ms.PointCloud])
def test_normals_and_curvatures_of_a_torus(kind):
    torus = trimesh.creation.torus(2, 1, 96, 48)
    shape, points = kind(ms.Mesh(torus)), np.asarray(torus.vertices)
    ring = np.hypot(*points.T[:2])
    outward = points - 2 * points * [1, 1, 0] / ring[:, None]
    assert (descriptors.normals(shape) * outward).sum(axis=1).min() > 0.99
    found, around = descriptors.curvatures(shape), (ring - 2) / ring
    assert abs(found.mean - (1 + around) / 2).mean() < 0.02
    assert abs(found.gaussian - around).mean() < 0.05
    assert abs(found.minimum - around).mean() < 0.06


def test_gauss_bonnet_holds_even_with_an_edge_of_no_length():
    mesh = lumpy(2)
    mesh.vertices[mesh.faces[0, 0]] = mesh.vertices[mesh.faces[0, 1]]
    with pytest.warns(ms.RepairWarning):
        op = mesh.laplacian()
    total = op.integrate(descriptors.curvatures(mesh, op).gaussian)
    assert total == pytest.approx(4 * np.pi)


def test_signatures_of_the_sphere_follow_from_its_harmonics():
    op, degrees = icosphere(4).laplacian(), np.arange(40)
    values = 4 * np.pi * degrees * (degrees + 1)
    expected = [((2 * degrees + 1) * np.exp(-t * values)).sum() for t in (0.01, 0.1)]
    # 95 modes would end inside degree 9.
    heat = descriptors.heat_kernel_signature(op, [0.01, 0.1], k=95)
    assert_allclose(heat, np.broadcast_to(expected, heat.shape), rtol=0.02)
    assert_allclose(descriptors.wave_kernel_signature(op, k=25), 1, rtol=0.02)
    assert_allclose(descriptors.shape_dna(op, 8), values[[1] * 3 + [2] * 5], rtol=0.01)


def test_densities_are_close_to_the_full_sum():
    mesh = lumpy(4)
    op = mesh.laplacian()
    squares = ((mesh.vertices[::50, None] - mesh.vertices) ** 2).sum(axis=-1) / op.time_unit
    signals = descriptors.extrinsic_signals(mesh, op)
    for place, width in enumerate([0.1, 0.2, 0.4]):
        exact = np.exp(-squares / (2 * width**2)) @ op.mass / op.mass.sum()
        assert_allclose(signals[f"density{place}"][::50], exact, rtol=0.01)


def test_aligned_signals_tell_a_shape_from_its_mirror_image():
    mesh = lumpy(2)
    mirrored = ms.Mesh(mesh.vertices * [-5, 5, 5] + 3, mesh.faces)
    ours, theirs = map(descriptors.aligned_signals, (mesh, mirrored))
    assert_allclose(theirs["x-"], ours["x+"], atol=1e-9)
    assert_allclose(theirs["bend_y+"], ours["bend_y+"], atol=1e-4)
    assert abs(theirs["x+"] - ours["x+"]).max() > 0.1


def test_curvature_that_is_only_rounding_gives_zero_features():
    flat = sheet()
    turned = ms.Mesh(Rotation.random(rng=1).apply(flat.vertices), flat.faces)
    assert not ms.ScatteringFeatures("curvature").fit_transform([turned]).any()


def test_bad_arguments_are_named():
    ball = icosphere(1)
    high = ms.PointCloud(np.c_[icosphere(2).vertices, np.zeros((162, 2))])
    for call, cause in [
        (lambda: descriptors.shot(ball, radius=0), "radius"),
        (lambda: descriptors.shot(high), "5 coordinates"),
        (lambda: descriptors.shot(ball, icosphere(2).laplacian()), "162 points"),
        (lambda: descriptors.curvatures(ball, scale=-1), "scale"),
        (lambda: descriptors.shape_dna(ball, 42), "lower k"),
        (lambda: descriptors.wave_kernel_signature(ball, k=1), "positive eigenvalue"),
    ]:
        with pytest.raises(ms.InputError, match=cause):
            call()


def test_windows_divide_the_area_evenly_from_the_middle_to_the_ends():
    mesh = lumpy()
    op, moved = mesh.laplacian(), ms.Mesh(3 * mesh.vertices[::-1, ::-1], 641 - mesh.faces)
    windows = np.array([*descriptors.intrinsic_windows(mesh, op).values()])
    assert_allclose(windows.reshape(2, 8, -1).sum(axis=1), 1)
    assert_allclose(
        windows @ op.mass / op.mass.sum(), 2 * [1 / 14, *6 * [1 / 7], 1 / 14], atol=1e-3
    )
    lengthwise = abs(mesh.vertices[:, 0])
    assert lengthwise[windows[15].argmax()] > 1 > lengthwise[windows[8].argmax()]
    others = np.array([*descriptors.intrinsic_windows(moved).values()])
    assert_allclose(others[:, ::-1], windows, atol=1e-6)
    regional = descriptors.regional_signals(mesh, op)
    total = sum(regional[f"fine{k}:y-"] for k in range(8))
    assert_allclose(total, descriptors.aligned_signals(mesh, op)["y-"])


def test_windows_treat_equivalent_points_alike_and_ignore_unused_ones():
    solid = icosphere(0)
    with pytest.warns(ms.RepairWarning):
        mesh = ms.Mesh(np.r_[solid.vertices, [[9, 9, 9]]], solid.faces)
    windows = descriptors.intrinsic_windows(mesh)
    assert_allclose([windows["fine3"][:12], windows["coarse4"][:12]], 0.5)
    assert np.isfinite([*windows.values()]).all()
