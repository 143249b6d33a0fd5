import numpy as np
import pytest
import scipy.ndimage
import torch
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from spheres import real_harmonics, relative_error

import manifold_scatter as ms
from manifold_scatter.datasets import icosphere, project_images

SPHERE = ms.Sphere(16)


@pytest.fixture(scope="module")
def digits():
    return ms.datasets.load_small_digits().train_images[:8]


@pytest.mark.parametrize("domain", [SPHERE, icosphere(3)], ids=["healpix", "mesh"])
def test_projection_follows_the_recipe(domain, rng):
    images, rotations = rng.random((2, 28, 28)), Rotation.random(2, 0)
    points = getattr(domain, "vertices", SPHERE.points)
    signals = project_images(images, domain, rotations)
    for image, signal, matrix in zip(images, signals, rotations.as_matrix(), strict=True):
        x, y, z = (points @ matrix).T
        places = 28 * (2.001 * np.stack([y, x]) / (1.001 - z) + 1.5) / 3
        expected = scipy.ndimage.map_coordinates(image, places, order=1, mode="grid-constant")
        assert_allclose(signal[:, 0], 255 * expected / expected.max(), atol=1e-3)


def test_an_image_is_not_mirrored_when_seen_from_outside():
    images = np.zeros((2, 20, 30))
    images[0, 10, 20] = images[1, 5, 15] = 1
    right, up = project_images(images, SPHERE)[..., 0] @ SPHERE.points
    assert np.cross(right, up) @ (right + up + [0, 0, -1e6]) > 0


def test_projecting_with_a_rotation_is_rotating_the_projection(digits):
    turn = Rotation.random(None, 3)
    turned = SPHERE.rotate(project_images(digits, SPHERE, peak=None), turn)
    assert relative_error(project_images(digits, SPHERE, turn, peak=None), turned) < 0.04


def test_random_rotations_are_independent_uniform_and_seeded(digits):
    copies, sphere = np.broadcast_to(digits[0], (2000, 28, 28)), ms.Sphere(4)
    signals = project_images(copies, sphere, "random", seed=1)[..., 0]
    assert (signals == project_images(copies, sphere, "random", seed=1)[..., 0]).all()
    centres = signals @ sphere.points
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    assert abs(real_harmonics(centres, 2)[:, 1:].mean(axis=0)).max() < 4 / np.sqrt(4 * np.pi * 2000)


def test_shapes_and_kinds(digits):
    colour = torch.tensor(np.stack([digits, 0 * digits, digits // 2], axis=-1))
    signals = project_images(colour, SPHERE)
    assert (signals.shape, signals.dtype) == ((8, SPHERE.n_points, 3), torch.float32)
    assert_allclose(signals[0, :, :1], project_images(digits[0], SPHERE), atol=1e-4)
    assert not project_images(np.zeros((5, 5)), SPHERE).any()


def test_colours_may_come_first_or_belong_to_one_image(digits):
    colour = np.stack([digits, 0 * digits, digits // 2], axis=-1)
    expected = project_images(colour, SPHERE)
    assert_allclose(project_images(np.moveaxis(colour, -1, 1), SPHERE), expected)
    assert_allclose(project_images(colour[0], SPHERE), expected[0])
    assert_allclose(project_images(digits[:, None], SPHERE), project_images(digits, SPHERE))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.ones(784), SPHERE), "shape"),
        ((np.full((2, 4, 4), np.nan), SPHERE), "image 0 has NaN"),
        ((np.ones((2, 4, 4)), SPHERE, Rotation.random(3, 0)), "3 rotations for 2 images"),
        ((np.ones((4, 4)), SPHERE, "any"), "'random'"),
        ((np.ones((4, 4)), ms.Mesh(icosphere(1).vertices + 1, icosphere(1).faces)), "origin"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(ms.InputError, match=cause):
        project_images(*arguments)


def test_rotation_invariance_improves_with_the_windows_scale(digits):
    op, turn = SPHERE.laplacian(), Rotation.random(None, 0)
    x = np.stack([project_images(digits, SPHERE), project_images(digits, SPHERE, turn)])
    changes = []
    for window in (0.1, 0.4, 1.0, 2.0, 4.0):
        wavelets = ms.Wavelets([0.01, 0.04, window])
        upright, turned = ms.Scattering(wavelets, readout="windowed", bands=[0, 1])(op, x)
        changes.append(relative_error(turned, upright))
    assert (np.diff(changes) < 0).all()
    assert changes[0] > 0.5 > 0.02 > changes[-1]


def test_mesh_and_harmonic_spheres_converge_to_the_same_features(rng):
    coefficients = rng.standard_normal(36)
    scattering = ms.Scattering(ms.Wavelets(n_scales=4))

    def features(domain, points):
        return scattering(domain.laplacian(), real_harmonics(points, 5) @ coefficients)

    gaps = []
    for level in (2, 3, 4):
        mesh, sphere = icosphere(level), ms.Sphere(2**level)
        ratios = features(mesh, mesh.vertices) / features(sphere, sphere.points)
        gaps.append(abs(ratios ** (1 / np.arange(1, 5)) - 1).max())
    # Linear elements converge at second order: by four for each level.
    assert gaps[0] > 2.5 * gaps[1] > 2.5**2 * gaps[2]
    assert gaps[2] < 0.02


def test_flattened_images_are_not_taken_for_one_wide_image():
    with pytest.raises(ms.InputError, match=r"reshape\(-1, 28, 28\)"):
        project_images(np.ones((10, 784)), SPHERE)
    assert project_images(np.ones((64, 64)), SPHERE).shape == (SPHERE.n_points, 1)
