import itertools

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from spheres import degrees_up_to, healpy, real_harmonics, relative_error

import manifold_scatter as ms
from manifold_scatter.transforms import CrossSpectra, Fields, Joined, Moments, TripleProducts

SPHERE = ms.Sphere(16)
OP = SPHERE.laplacian()
WAVELETS = ms.Wavelets([0.02, 0.1])
ORIENTED = Fields(["x", "psi1"], orientations=(0, 2, 3))


def named(readout, x, order=1, op=OP):
    scattering = ms.Scattering(WAVELETS, order, readout=readout)
    names = [name.replace("/c0", "").removesuffix("/mean") for name in scattering.feature_names()]
    return dict(zip(names, scattering(op, x).ravel(), strict=True))


@pytest.fixture
def signal_at(rng):
    coefficients = rng.standard_normal(49)
    return lambda points: real_harmonics(points, 6) @ coefficients


def test_cross_spectra_are_healpys(signal_at):
    x = signal_at(SPHERE.points)
    paths = ms.Scattering(WAVELETS, readout="vertex")(OP, x)[..., 0]
    pairs = itertools.combinations_with_replacement(paths, 2)
    expected = np.array([healpy.anafast(a, b, lmax=32, iter=12)[:9] for a, b in pairs])
    assert_allclose(
        ms.Scattering(WAVELETS, readout=CrossSpectra(8))(OP, x)[:, 0], expected, atol=1e-7
    )
    found = named(CrossSpectra(8, normalize=True), x, order=2)
    assert found["x*x/l3"] == pytest.approx(expected[0, 3] ** 0.5)
    coherence = expected[1, 3] / np.sqrt(expected[0, 3] * expected[4, 3])
    assert found["x*psi0/l3"] == pytest.approx(coherence, abs=1e-4)


def test_triple_products_are_the_integrals_of_products_and_brackets(rng):
    coefficients, degrees = rng.standard_normal(49), degrees_up_to(6)

    def band(points, low, high):
        return real_harmonics(points, 6) @ (coefficients * (degrees >= low) * (degrees <= high))

    def gradient(low, high):
        moved = [SPHERE.points + step for step in 1e-5 * np.vstack([np.eye(3), -np.eye(3)])]
        values = [band(p / np.linalg.norm(p, axis=1)[:, None], low, high) for p in moved]
        return np.subtract(values[:3], values[3:]).T / 2e-5

    f, g, h = (band(SPHERE.points, low, low + 1) for low in (1, 3, 5))
    bracket = (np.cross(gradient(3, 4), gradient(5, 6)) * SPHERE.points).sum(axis=1)
    found = named(TripleProducts((1, 3, 5, 7)), f + g + h, order=0)
    for name, product in [
        ("x[1-2]*x[3-4]*x[5-6]", f * g * h),
        ("x[3-4]*x[3-4]*x[5-6]", g * g * h),
        ("x[1-2]*x[3-4]^x[5-6]", f * bracket),
    ]:
        assert found[name] == pytest.approx(OP.integrate(product) / (4 * np.pi), rel=1e-6)
    assert "x[1-2]*x[1-2]*x[5-6]" not in found


def test_no_triple_product_vanishes_for_every_signal(rng):
    readout = TripleProducts(range(6), ORIENTED, normalize=True)
    x = real_harmonics(SPHERE.points, 8) @ rng.standard_normal((81, 5))
    assert abs(ms.Scattering(WAVELETS, readout=readout)(OP, x)).max(axis=1).min() > 1e-3


@pytest.mark.parametrize(
    "readout",
    [
        CrossSpectra(6, ORIENTED, normalize=True),
        TripleProducts((1, 3, 5, 7), ORIENTED, normalize=True),
    ],
    ids=["spectra", "triples"],
)
def test_features_survive_rotations_and_tell_mirror_images_apart(readout, signal_at):
    upright, turned, mirrored = (
        named(readout, signal_at(SPHERE.points @ matrix))
        for matrix in (np.eye(3), Rotation.random(None, 0).as_matrix(), np.diag([-1, 1, 1]))
    )
    values = np.array(list(upright.values()))
    assert relative_error(list(turned.values()), values) < 0.04  # the modulus is sampled
    signs = np.array([(-1) ** (name.count("^") + name.count(":b")) for name in upright])
    assert relative_error(list(mirrored.values()), signs * values) < 0.04
    assert relative_error(signs * values, values) > 0.3


def test_orientation_field_of_a_zonal_signal_has_its_closed_form():
    """For x = z the gradient has length sin θ and points along the meridians."""
    fields = Fields([], orientations=(0, 2), blur=0.004)
    found = named(CrossSpectra(2, fields), SPHERE.points[:, 2], order=0)
    scale = np.sqrt(2 * 0.004) * np.exp(-2 * 0.004)
    # The integrals of sin θ against Y_00, and against the spin-2 harmonic √(15/32π) sin² θ.
    assert found["x:e0*x:e0/l0"] == pytest.approx((scale * np.pi**2) ** 2 / (4 * np.pi), rel=1e-3)
    e_mode = scale * np.sqrt(15 / (32 * np.pi)) * 3 * np.pi**2 / 4
    assert found["x:e2*x:e2/l2"] == pytest.approx(e_mode**2 / 5, rel=1e-3)
    assert found["x:b2*x:b2/l2"] == pytest.approx(0, abs=1e-12)


@pytest.fixture
def both():
    spectra = CrossSpectra(4, ORIENTED, normalize=True)
    triples = TripleProducts((1, 3, 5), ORIENTED, normalize=True)
    return ms.Scattering(WAVELETS, 1, readout=Joined(spectra, triples))


def test_rounding_error_is_not_normalised_into_features(both):
    features = both(OP, np.full(OP.n_points, 3, np.float32)).ravel()
    assert both.feature_names()[0] == "x*x@l0/c0"
    assert features[0] == pytest.approx(3 * np.sqrt(4 * np.pi))
    assert abs(features[1:]).max() < 0.01


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_normalised_triples_ignore_the_units(signal_at, scale):
    scattering = ms.Scattering(WAVELETS, readout=TripleProducts(fields=ORIENTED, normalize=True))
    x = signal_at(SPHERE.points).astype(np.float32) ** 3
    assert_allclose(scattering(OP, scale * x), scattering(OP, x), atol=2e-3)


def test_gradients_are_right_and_finite_at_zero(both, rng):
    op = ms.Sphere(4).laplacian()
    x = torch.tensor(rng.standard_normal(192), requires_grad=True)
    assert torch.autograd.gradcheck(lambda v: both(op, v), x, fast_mode=True, atol=1e-4)
    for dtype in (torch.float32, torch.float64):
        zero = torch.zeros(192, dtype=dtype, requires_grad=True)
        features = both(op, zero)
        features.sum().backward()
        assert features.abs().max() < 1e-6
        assert zero.grad.isfinite().all()


def test_joined_lays_features_end_to_end_for_any_batch(rng):
    parts, x = [Moments(), CrossSpectra(3)], rng.standard_normal((3, OP.n_points, 2))
    joined = ms.Scattering(WAVELETS, readout=Joined(*parts))(OP, x)
    alone = [ms.Scattering(WAVELETS, readout=part)(OP, x[2, :, 1]).ravel() for part in parts]
    assert_allclose(joined[2, :, 1, 0], np.concatenate(alone), atol=1e-12)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x: named(CrossSpectra(33), x), "above the band limit 32"),
        (
            lambda x: named(CrossSpectra(), x[:42], op=ms.datasets.icosphere(1).laplacian()),
            "sphere",
        ),
        (lambda x: named(CrossSpectra(2, Fields(["psi9"])), x), "no path 'psi9'"),
        (lambda x: named(CrossSpectra(2, Fields([])), x), "no field"),
        (lambda x: named(TripleProducts((1, 2)), x, order=0), "vanishes"),
        (lambda x: named(TripleProducts(range(30), ORIENTED), x), "too many"),
        (lambda x: TripleProducts((4, 2)), "increasing"),
        (lambda x: Fields(orientations=[1]), "gradient itself"),
        (lambda x: Joined(ms.transforms.PerVertex()), "pointwise"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ms.InputError, match=cause):
        call(SPHERE.points[:, 0])


@pytest.mark.cuda
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_cuda_gives_the_values_and_gradients_of_the_cpu(both, rng, dtype):
    sphere = ms.Sphere(4, "nested", mask=np.arange(192) > 9)
    everything = Joined(both.readout, ms.transforms.Covariances(normalize=True), Moments())
    scattering, values = ms.Scattering(WAVELETS, readout=everything), rng.random((2, 192, 1))
    results = []
    for device, precision in [("cpu", torch.float64), ("cuda", dtype)]:
        x = torch.tensor(values, dtype=precision, device=device, requires_grad=True)
        features = scattering(sphere.laplacian(device=device), x)
        features.sum().backward()
        assert features.device == x.device
        results.append([features.detach().cpu().numpy(), x.grad.cpu().numpy()])
    for expected, found in zip(*results, strict=True):
        assert relative_error(found, expected) < (1e-3 if dtype == torch.float32 else 1e-9)
