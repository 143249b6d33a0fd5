import json
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from spheres import healpy, real_harmonics, relative_error

import manifold_scatter as ms

SPHERE = ms.Sphere(8)
GAP = SPHERE.points[:, 0] > 0.7


@pytest.fixture
def x(rng):
    return rng.standard_normal(SPHERE.n_points)


def test_nested_maps_give_the_same_results(x):
    nested, y = ms.Sphere(8, "NEST").laplacian(), healpy.reorder(x, r2n=True)
    expected = healpy.reorder(ms.Wavelets()(SPHERE.laplacian(), x), r2n=True)
    assert_allclose(ms.Wavelets()(nested, y), expected, atol=1e-10)
    assert_allclose(ms.Scattering()(nested, y), ms.Scattering()(SPHERE.laplacian(), x), rtol=1e-8)


def test_masked_pixels_are_zeroed_before_each_layer_and_left_out(x):
    whole, wavelets = SPHERE.laplacian(), ms.Wavelets([0.01, 0.1])
    masked = ms.Sphere(8, mask=~GAP).laplacian()
    first = abs(wavelets(whole, x * ~GAP))
    second = abs(wavelets(whole, first[0] * ~GAP)[1])
    paths = ms.Scattering(wavelets, readout="vertex")(masked, np.where(GAP, 1e9, x))[..., 0]
    assert np.isnan(paths[:, GAP]).all()
    assert_allclose(paths[:, ~GAP], np.stack([x, *first[:2], second])[:, ~GAP], atol=1e-12)
    mean = whole.integrate(second * ~GAP) / whole.integrate(~GAP)
    assert ms.Scattering(wavelets)(masked, x)[-1, 0, 0] == pytest.approx(mean)


@pytest.mark.parametrize(
    "mark",
    [
        lambda x: np.where(GAP, healpy.UNSEEN, x),
        lambda x: np.where(GAP, healpy.UNSEEN, x).astype(np.float32),
        lambda x: torch.tensor(np.where(GAP, healpy.UNSEEN, x)),
        lambda x: np.ma.masked_array(x, GAP),
        lambda x: healpy.ma(np.where(GAP, healpy.UNSEEN, x)),
    ],
    ids=["unseen", "float32", "tensor", "masked array", "healpy.ma"],
)
def test_every_way_to_mark_gaps_gives_the_masked_result(x, mark):
    masked, marked = ms.Sphere(8, mask=~GAP).laplacian(), mark(x)
    sphere = ms.Sphere.from_map(marked)
    assert (sphere.mask == ~GAP).all()
    for job in [
        ms.Scattering(),
        ms.Wavelets(),
        lambda op, values: op.diffuse(values, 0.1),
        lambda op, values: op.integrate(values),
        lambda op, values: op.inner(values, values),
    ]:
        expected = job(masked, x)
        for op, values in [
            (SPHERE.laplacian(), marked),
            (sphere.laplacian(), sphere.signals["map"]),
        ]:
            assert_allclose(job(op, values), expected, rtol=1e-4, atol=1e-5)


def test_a_list_of_masked_maps_keeps_its_masks(x):
    maps, scattering = [np.ma.masked_array(x, GAP)[:, None]] * 2, ms.Scattering()
    expected = scattering(ms.Sphere(8, mask=~GAP).laplacian(), x[:, None])
    assert_allclose(scattering(ms.Sphere(8).laplacian(), maps), [expected] * 2, atol=1e-12)


@pytest.mark.parametrize("count", [3, 12])
def test_a_stack_of_maps_is_not_taken_for_the_channels_of_a_tiny_sphere(x, count):
    with pytest.raises(ms.InputError, match=f"stack of {count} maps; transpose"):
        ms.Sphere.from_map(np.stack([x] * count))


def test_huge_negative_values_are_not_taken_for_gaps(x):
    op = SPHERE.laplacian()
    assert_allclose(op.diffuse(1e28 * x - 1e31, 0.1), 1e28 * op.diffuse(x, 0.1) - 1e31, rtol=1e-6)


def test_maps_with_different_gaps(x):
    maps = np.stack([np.where(GAP, healpy.UNSEEN, x), x], axis=1)
    with pytest.raises(ms.InputError, match="some of the maps only"):
        SPHERE.laplacian().diffuse(maps, 0.1)
    with pytest.warns(ms.RepairWarning, match="different gaps"):
        assert (ms.Sphere.from_map(maps).mask == ~GAP).all()


@pytest.mark.parametrize("ordering", ["ring", "nested"])
def test_rotation_is_exact_within_the_band_limit(ordering, rng):
    sphere, rotations = ms.Sphere(8, ordering), Rotation.random(2, 1)
    coefficients = rng.standard_normal((17**2, 3))
    x = real_harmonics(sphere.points, 16) @ coefficients
    turned = sphere.rotate(np.stack([x, x]), rotations)
    for result, matrix in zip(turned, rotations.as_matrix(), strict=True):
        assert (
            relative_error(result, real_harmonics(sphere.points @ matrix, 16) @ coefficients) < 1e-7
        )


@pytest.mark.parametrize("degrees", [[0, 0, 0], [0, 0, 90], [180, 0, 0], [0, 180, 0]])
def test_a_symmetry_of_the_grid_permutes_any_map(x, degrees):
    matrix = Rotation.from_rotvec(degrees, degrees=True).as_matrix()
    sources = healpy.vec2pix(8, *(SPHERE.points @ matrix).T)
    assert_allclose(SPHERE.rotate(x, matrix), x[sources], atol=1e-6)
    with_gap = np.where(GAP, np.nan, x)
    assert_allclose(
        SPHERE.rotate(np.ma.masked_invalid(with_gap), matrix), with_gap[sources], atol=1e-6
    )


def test_rotation_has_a_gradient(rng):
    x = torch.tensor(rng.standard_normal(48), requires_grad=True)
    turn = Rotation.random(None, 0)
    assert torch.autograd.gradcheck(lambda v: ms.Sphere(2).rotate(v, turn), x, fast_mode=True)


def test_description_and_fingerprint_tell_grids_apart():
    spheres = [SPHERE, ms.Sphere(4), ms.Sphere(8, "nested"), ms.Sphere(8, mask=~GAP)]
    assert len({b"".join(a.tobytes() for a in s.fingerprint_arrays()) for s in spheres}) == 4
    assert json.loads(json.dumps(spheres[3].describe()))["masked pixels"] == GAP.sum()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ms.Sphere.from_map(np.ones(1000)), "1000 pixels is no HEALPix size.*972 or 1200"),
        (lambda: ms.Sphere.from_map(np.ones((3, 768))), "first axis"),
        (lambda: ms.Sphere.from_map(np.where(GAP, np.nan, 1)), f"NaN.*pixel {GAP.argmax()}"),
        (lambda: ms.Sphere.from_map(np.full(48, healpy.UNSEEN)), "every pixel"),
        (lambda: SPHERE.laplacian().diffuse(np.where(GAP, np.nan, 1), 1), "NaN"),
        (lambda: SPHERE.laplacian().diffuse(np.full(768, healpy.UNSEEN), 1), "every pixel"),
        (lambda: SPHERE.laplacian(17), "cannot carry the band limit 17"),
        (lambda: SPHERE.laplacian(2.5), "whole number"),
        (lambda: SPHERE.laplacian(tolerance=1e-15), "tolerance"),
        (lambda: ms.Sphere(0), "nside"),
        (lambda: ms.Sphere(2**20), "nside"),
        (lambda: ms.Sphere(6, "nested"), "power of two"),
        (lambda: ms.Sphere(8, "zigzag"), "ordering"),
        (lambda: ms.Sphere(8, mask=np.full(768, 0.5)), "tapered"),
        (lambda: ms.Sphere(8, mask=np.zeros(768)), "every pixel"),
        (lambda: SPHERE.rotate(np.ones(768), -np.eye(3)), "determinant"),
        (lambda: SPHERE.rotate(np.ones(768), Rotation.random(2, 0)), "2 rotations"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ms.InputError, match=cause):
        call()


def test_a_missing_healpy_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "healpy", None)
    with pytest.raises(ms.InputError, match=r"need healpy.*Windows"):
        ms.Sphere(4)


@pytest.mark.cuda
def test_cuda_rotation_spectrum_inverse_and_inner_match_the_cpu(x):
    op, turn, wavelets = (
        SPHERE.laplacian(device="cuda"),
        Rotation.random(None, 0),
        ms.Wavelets(kind="spectral"),
    )
    y, vectors = torch.tensor(x, device="cuda"), op.spectrum(9).vectors
    for found, expected in [
        (SPHERE.rotate(y, turn), SPHERE.rotate(x, turn)),
        (vectors, real_harmonics(SPHERE.points, 2)),
        (wavelets.inverse(op, wavelets(op, y)), x),
        (op.inner(y, y), SPHERE.laplacian().inner(x, x)),
        (op.integrate(y.where(y < 1, healpy.UNSEEN)), SPHERE.laplacian().integrate(x * (x < 1))),
    ]:
        assert found.is_cuda
        assert_allclose(found.cpu(), expected, atol=1e-6)
