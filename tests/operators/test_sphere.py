import numpy as np
import pytest
import torch
from contract import TOLERANCE, OperatorContract, Reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from spheres import degrees_up_to, healpy, random_alm, real_harmonics, relative_error

import manifold_scatter as ms
from manifold_scatter.operators.sphere.kernels import fill_legendre
from manifold_scatter.operators.sphere.rings import order_starts
from manifold_scatter.operators.sphere.transform import SphericalTransform


class HarmonicReference(Reference):
    """Dense least squares. The product is exact on the fit, and by pixel area on the rest."""

    @classmethod
    def of(cls, sphere, lmax):
        degrees, area = degrees_up_to(lmax), 4 * np.pi / sphere.n_points
        harmonics = real_harmonics(sphere.points, lmax)
        self = cls(degrees * (degrees + 1.0), harmonics, np.full(sphere.n_points, area))
        self.fit = np.linalg.pinv(harmonics)
        return self

    def weigh(self, x):
        fitted = self.fit @ x
        return self.fit.T @ fitted + self.weights[:, None] * (x - self.vectors @ fitted)


class TestSphereContract(OperatorContract):
    @pytest.fixture(
        scope="class", params=[(8, "ring", 16), (4, "nested", 8), (7, "ring", 9)], ids=str
    )
    @classmethod
    def grid(cls, request):
        nside, ordering, lmax = request.param
        return ms.Sphere(nside, ordering), lmax

    @pytest.fixture(scope="class")
    @classmethod
    def op(cls, grid):
        return grid[0].laplacian(grid[1])

    @pytest.fixture(scope="class")
    @classmethod
    def reference(cls, grid):
        return HarmonicReference.of(*grid)

    def test_inner_and_self_adjointness_hold_above_the_band_limit_too(self, op, reference, rng):
        x, y = rng.standard_normal((2, op.n_points, 3))
        assert_allclose(op.inner(x, y), (x * reference.weigh(y)).sum(axis=0), atol=1e-8)
        assert_allclose(op.inner(x, np.ones(op.n_points)), op.integrate(x), atol=1e-8)
        wavelets = ms.Wavelets(kind="spectral")
        assert_allclose(op.inner(wavelets(op, x), y), op.inner(x, wavelets(op, y)), atol=1e-7)
        assert_allclose(self.energy(op, wavelets(op, x)), self.energy(op, x), rtol=1e-6)

    @pytest.mark.parametrize("kind", ["spatial", "spectral"])
    def test_what_lies_above_the_band_limit_goes_to_the_finest_band(self, op, reference, rng, kind):
        noise = rng.standard_normal(op.n_points)
        rest = noise - reference.vectors @ (reference.fit @ noise)
        wavelets = ms.Wavelets(kind=kind)
        bands = wavelets(op, rest)
        assert_allclose(bands[0], rest, atol=1e-7)
        assert abs(bands[1:]).max() < 1e-7
        assert_allclose(wavelets.inverse(op, wavelets(op, noise)), noise, atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("nside", [1, 2, 3, 16, 50, 128])
def test_diffusion_matches_healpy(nside, dtype, rng):
    lmax = 2 * nside
    alm, degrees = random_alm(lmax, rng), np.arange(lmax + 1)
    times = np.array([0.3, 30]) / lmax**2
    x = healpy.alm2map(alm, nside, lmax=lmax)
    smooth = ms.Sphere(nside).laplacian().diffuse(x.astype(dtype), times)
    for result, time in zip(smooth, times, strict=True):
        damped = healpy.almxfl(alm, np.exp(-time * degrees * (degrees + 1)))
        error = np.linalg.norm(result - healpy.alm2map(damped, nside, lmax=lmax))
        assert error < TOLERANCE[dtype] * np.linalg.norm(x)


@pytest.mark.parametrize(("nside", "tolerance"), [(24, 1e-6), (96, 1e-6), (48, 1e-11)])
def test_the_worst_signal_meets_the_tolerance(nside, tolerance, rng):
    """Power iteration on the error of a round trip finds the signal that aliases most."""
    op = ms.Sphere(nside).laplacian(tolerance=tolerance)
    error = op.analyse(torch.tensor(rng.standard_normal((op.n_points, 1))), op.lmax + 1)
    for _ in range(5):
        unit = error / error.norm()
        error = op.analyse(op.synthesise(unit), op.lmax + 1) - unit
    assert error.norm() < tolerance / 5


def test_coefficients_of_any_map_are_healpys_converged_ones(rng):
    x, lmax = rng.standard_normal(12 * 16**2), 32
    alm = healpy.map2alm(x, lmax=lmax, iter=20)
    found = ms.Sphere(16).laplacian().harmonic_coefficients(torch.tensor(x)[:, None], 20)[:, 0]
    for degree, order in [(0, 0), (7, 0), (1, 1), (20, 13)]:
        expected = alm[healpy.Alm.getidx(lmax, degree, order)] * np.sqrt(1 + (order > 0))
        middle = degree * (degree + 1)
        assert found[middle + order] == pytest.approx(expected.real, abs=1e-9)
        assert order == 0 or found[middle - order] == pytest.approx(-expected.imag, abs=1e-9)


@given(st.integers(1, 12), st.integers(1, 35), st.data())
def test_kernels_and_the_route_for_cuda_agree_and_are_adjoint(nside, width, data):
    degree = data.draw(st.integers(0, 2 * nside))
    shape = degree, data.draw(st.integers(1, degree + 1))
    transform, generator = SphericalTransform(nside, False), torch.Generator().manual_seed(width)
    a = torch.randn(order_starts(degree)[shape[1]], 2, width, generator=generator).double()
    x = torch.randn(12 * nside**2, width, generator=generator).double()
    maps, sums = transform.synthesise(a, *shape), transform.transpose(x, *shape)
    assert_allclose((maps * x).sum(dim=0), (a * sums).sum(dim=(0, 1)), atol=1e-9)
    assert_allclose(transform.tables.synthesise(a, *shape), maps, atol=1e-11)
    assert_allclose(transform.tables.transpose(x, *shape), sums, atol=1e-11)


def test_legendre_functions_survive_underflow_at_their_start():
    """sin(θ)^1500 is 1e-650 here, and the function is of order one by degree 4,096."""
    radius, order, degree = np.array([0.37]), 1500, 4096
    table = np.empty((degree + 1 - order, 1))
    fill_legendre(table, order, np.sqrt(1 - radius**2), radius)
    # From Jacobi polynomials in exact arithmetic.
    mpmath = pytest.importorskip("mpmath")
    with mpmath.workdps(60):
        z, factorial = mpmath.sqrt(1 - mpmath.mpf(0.37) ** 2), mpmath.factorial
        norm = (2 * degree + 1) / (2 * mpmath.pi) * factorial(degree + order)
        norm = mpmath.sqrt(norm * factorial(degree - order)) / factorial(degree)
        jacobi = mpmath.jacobi(degree - order, order, order, z, maxterms=10**5, maxprec=10**5)
        expected = float(norm * (mpmath.mpf(0.37) / 2) ** order * jacobi)
    assert abs(expected) > 0.1
    assert table[-1, 0] == pytest.approx(expected, rel=1e-8)


def test_first_and_second_derivatives_are_right_for_any_map(rng):
    op = ms.Sphere(2).laplacian()
    x = torch.tensor(rng.standard_normal(48), requires_grad=True)

    def cubes(values):
        return ms.Wavelets([0.1], "spectral")(op, values) ** 3

    assert torch.autograd.gradcheck(cubes, x, fast_mode=True)
    assert torch.autograd.gradgradcheck(cubes, x, fast_mode=True)


def test_a_gain_that_starts_at_zero_still_gets_a_gradient():
    sphere = ms.Sphere(4)
    x = torch.tensor(real_harmonics(sphere.points, 5)[:, 30])
    gain = torch.zeros((), dtype=torch.float64, requires_grad=True)
    op = sphere.laplacian()
    op.inner(op.filter(x, lambda values: gain * values), x).backward()
    assert gain.grad == pytest.approx(30)


def test_set_up_in_inference_mode_does_not_spoil_later_gradients():
    op, x = ms.Sphere(5).laplacian(), torch.ones(300, dtype=torch.float32)
    with torch.inference_mode():
        op.diffuse(x, 0.1)
    op.integrate(op.diffuse(x.requires_grad_(), 0.1)).backward()
    assert x.grad.sum() == pytest.approx(4 * np.pi, rel=1e-5)


def test_integration_is_exact_within_the_band_limit():
    sphere = ms.Sphere(8)
    op = sphere.laplacian()
    assert op.integrate(sphere.points[:, 2] ** 16) == pytest.approx(4 * np.pi / 17, rel=1e-8)
    assert abs(op.measure.weights / op.measure.weights.mean() - 1).max() < 0.25


def test_scattering_matches_a_healpy_loop(rng):
    nside, lmax, times = 8, 16, [0.01, 0.05, 0.2]
    x, degrees = healpy.alm2map(random_alm(lmax, rng), nside, lmax=lmax), np.arange(lmax + 1)

    def bands(values):
        alm = healpy.map2alm(values, lmax=lmax, iter=15)
        heat = [healpy.almxfl(alm, np.exp(-time * degrees * (degrees + 1))) for time in times]
        return -np.diff([values, *(healpy.alm2map(a, nside, lmax=lmax) for a in heat)], axis=0)

    first = abs(bands(x))
    second = [abs(bands(first[j])[k]) for j, k in [(0, 1), (0, 2), (1, 2)]]
    paths = ms.Scattering(ms.Wavelets(times), readout="vertex")(ms.Sphere(nside).laplacian(), x)
    assert relative_error(paths[..., 0], np.stack([x, *first, *second])) < 1e-7


def test_gauss_grid_gives_gradients_and_inverts_at_any_spin(rng):
    grid = ms.Sphere(4).laplacian().quadrature(6)
    a = torch.tensor(rng.standard_normal((3, 49)))
    for spin in range(4):
        modes = grid.analyse(grid.synthesise(a, spin), 6, spin)
        assert_allclose(modes[0, :, spin**2 :], a[:, spin**2 :], atol=1e-12)
        assert modes[1:].abs().sum() < 1e-10
    degrees = degrees_up_to(6)
    dirichlet_energy = grid.gradient(a).square().sum(dim=0) @ grid.weights
    assert_allclose(dirichlet_energy, a.numpy() ** 2 @ (degrees * (degrees + 1)))
    height = torch.tensor([0, 0, (4 * np.pi / 3) ** 0.5, 0], dtype=torch.float64)
    assert_allclose(grid.gradient(height)[0], -(1 - grid.synthesise(height)[0] ** 2).sqrt())
