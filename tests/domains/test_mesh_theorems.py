import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from surfaces import lowest, lumpy, on_sphere

import manifold_scatter as ms
from manifold_scatter.datasets.shapes import icosphere

DEGREES = np.repeat(np.arange(6), 2 * np.arange(6) + 1)


def test_the_sphere_converges_to_its_spectrum_at_second_order():
    exact = DEGREES * (DEGREES + 1)
    errors = [abs(lowest(icosphere(level).laplacian(), 36) - exact) for level in (3, 4, 5)]
    assert (errors[-1] <= 3e-3 * exact + 1e-9).all()
    # Edges halve from one level to the next.
    assert_allclose(-np.diff(np.log2(np.max(errors, axis=1))), 2, atol=0.1)


def test_the_sphere_keeps_the_multiplicities_that_its_symmetry_protects():
    values = lowest(icosphere(4).laplacian(), 25)
    starts = np.flatnonzero(np.diff(values, prepend=-1, append=99) > 1e-7)
    # The icosahedral group splits degree 3 into 3 + 4, and degree 4 into 4 + 5.
    sizes = np.diff(starts).tolist()
    assert [sizes[:3], sorted(sizes[3:5]), sorted(sizes[5:])] == [[1, 3, 5], [3, 4], [4, 5]]


def test_a_harmonic_decays_at_its_own_rate():
    sphere = icosphere(4)
    x, y, _ = sphere.vertices.T
    assert_allclose(sphere.laplacian().diffuse(x * y, 0.1), np.exp(-0.6) * x * y, atol=1e-3)


@pytest.mark.parametrize("kind", ["spatial", "spectral"])
@pytest.mark.parametrize("mirror", [1, -1])
def test_filters_commute_with_isometries(kind, mirror, rng):
    sphere = icosphere(3)
    turn = Rotation.from_rotvec(2 * np.pi / 5 * sphere.vertices[0])
    distances, image = KDTree(sphere.vertices).query(mirror * turn.apply(sphere.vertices))
    assert distances.max() < 1e-12
    op, wavelets, x = sphere.laplacian(), ms.Wavelets(kind=kind), rng.standard_normal(642)
    assert_allclose(wavelets(op, x[image]), wavelets(op, x)[:, image], atol=1e-5)


@pytest.mark.parametrize("scale", [1e-6, 1e3])
@pytest.mark.parametrize("kind", ["cotangent", "delaunay", "tufted", "surface", "kernel"])
def test_default_features_ignore_motion_numbering_and_units(kind, scale, rng):
    vertices, faces = lumpy(3)
    is_cloud = kind in ("surface", "kernel")
    if is_cloud:
        vertices = on_sphere(642, rng) * [3, 2, 1.5] + 0.02 * rng.standard_normal((642, 3))
    x, order = rng.standard_normal((642, 2)), rng.permutation(642)
    moved = scale * (-Rotation.random(random_state=1).apply(vertices) + [300, -20, 7])[order]
    shapes = (
        (ms.PointCloud(vertices), ms.PointCloud(moved))
        if is_cloud
        else (ms.Mesh(vertices, faces), ms.Mesh(moved, np.argsort(order)[rng.permutation(faces)]))
    )
    scattering = ms.Scattering(ms.Wavelets(), order=2)
    before = scattering(shapes[0].laplacian(kind), x)
    assert_allclose(scattering(shapes[1].laplacian(kind), x[order]), before, rtol=1e-4, atol=1e-9)
