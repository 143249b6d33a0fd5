"""What every operator promises. A domain's tests subclass `OperatorContract`."""

import copy
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import manifold_scatter as ms

TOLERANCE = {np.float64: 1e-6, np.float32: 1e-4}


@dataclass(repr=False)
class Reference:
    """An operator's whole spectrum, computed without the library."""

    values: np.ndarray  # (m,), ascending, with exact zeros
    vectors: np.ndarray  # (n, m), orthonormal for `weights`
    weights: np.ndarray  # (n,), of the inner product
    is_walk: bool = False  # P_t is (1 - λ)^t, for whole t

    @classmethod
    def from_dense(cls, laplacian, weights, is_walk=False):
        root = np.sqrt(weights)
        symmetric = root[:, None] * laplacian / root
        assert_allclose(symmetric, symmetric.T, atol=1e-12 * abs(symmetric).max())
        values, vectors = np.linalg.eigh(symmetric)
        values[values < 1e-12 * values[-1]] = 0
        return cls(values, vectors / root[:, None], weights, is_walk)

    def heat(self, times):
        times = np.asarray(times)[:, None]
        return (1 - self.values).clip(0) ** times if self.is_walk else np.exp(-times * self.values)

    def bank(self, times, kind):
        levels = np.vstack([self.heat([0, *times]), np.zeros(len(self.values))])
        spatial = (levels[:-1] - levels[1:]).clip(0)
        return spatial if kind == "spatial" else np.sqrt(spatial)

    def weigh(self, x):
        return self.weights[:, None] * x

    def filter(self, x, gains):
        return self.vectors @ (gains[..., None] * (self.vectors.T @ self.weigh(x)))

    def norm(self, x):
        return np.sqrt((self.weigh(x) * x).sum(axis=-2))


class OperatorContract:
    """Subclasses provide the class-scoped fixtures `op` and `reference`."""

    @pytest.fixture
    def x(self, reference, rng):
        """Three channels with energy in every mode."""
        return reference.vectors @ rng.standard_normal((len(reference.values), 3))

    @pytest.fixture
    def times(self, op):
        return ms.Wavelets(n_scales=5).times(op).numpy() * [1, 1, 1, 3, 4]

    @staticmethod
    def energy(op, x):
        """Squared norm per channel, summed over leading axes and the members of a batch."""
        return op.inner(x, x).reshape(-1, x.shape[-1]).sum(axis=0)

    @pytest.mark.parametrize("k", [1, 13, None])
    def test_spectrum_is_the_lowest_k(self, op, reference, k):
        k = min(k or op.n_modes, op.n_modes)
        spectrum = op.spectrum(k)
        scale = max(reference.values[k - 1], 1e-3 / op.time_unit)
        assert_allclose(spectrum.values, reference.values[:k], rtol=0, atol=1e-8 * scale)
        vectors = spectrum.vectors
        assert_allclose(vectors.T @ reference.weigh(vectors), np.eye(k), atol=1e-8)
        residuals = reference.filter(vectors, reference.values) - vectors * spectrum.values
        assert reference.norm(residuals).max() < 1e-6 * scale
        assert spectrum.residuals.shape == (k,)
        assert spectrum.residuals.max() < 1e-6

    def test_spectrum_is_repeatable(self, op):
        k = min(6, op.n_modes)
        assert_allclose(op.spectrum(k).vectors, copy.deepcopy(op).spectrum(k).vectors, atol=1e-9)

    @pytest.mark.parametrize("dtype", [np.float64, np.float32])
    def test_diffusion_matches_the_reference(self, op, reference, x, times, dtype):
        smooth = op.diffuse(x.astype(dtype), [0, *times])
        assert smooth.dtype == dtype
        error = reference.norm(smooth - reference.filter(x, reference.heat([0, *times])))
        assert (error < TOLERANCE[dtype] * reference.norm(x)).all()

    def test_semigroup_law(self, op, reference, x, times):
        twice = op.diffuse(op.diffuse(x, times[1]), times[3])
        once = op.diffuse(x, times[1] + times[3])
        assert (reference.norm(twice - once) < 3e-6 * reference.norm(x)).all()

    def test_diffusion_conserves_the_integral(self, op, reference, x, times):
        if reference.values[0] > 0:
            pytest.skip("heat leaves through a Dirichlet boundary")
        drift = op.integrate(op.diffuse(x, times[-1])) - op.integrate(x)
        assert (abs(drift) <= 1e-5 * op.integrate(abs(x))).all()

    def test_filter_takes_one_response_or_a_bank(self, op, reference, x, times):
        responses = [lambda v: 1 / (1 + times[2] * v), lambda v: np.exp(-((times[2] * v - 1) ** 2))]
        expected = reference.filter(x, np.stack([h(reference.values) for h in responses]))
        for result, wanted in [
            (op.filter(x, responses[1]), expected[1]),
            (op.filter(x, responses), expected),
            (op.filter(x, lambda v: np.stack([h(v) for h in responses])), expected),
        ]:
            assert result.shape == wanted.shape
            assert (reference.norm(result - wanted) < 1e-6 * reference.norm(x)).all()

    def test_inner_is_the_reference_product(self, op, reference, x):
        assert_allclose(self.energy(op, x), reference.norm(x) ** 2, rtol=1e-6)

    @pytest.mark.parametrize("kind", ["spatial", "spectral"])
    @pytest.mark.parametrize("dtype", [np.float64, np.float32])
    def test_banks_match_the_reference_and_invert(self, op, reference, x, times, kind, dtype):
        wavelets = ms.Wavelets(times, kind=kind)
        bands = wavelets(op, x.astype(dtype))
        allowed = TOLERANCE[dtype] * reference.norm(x)
        expected = reference.filter(x, reference.bank(times, kind))
        assert (reference.norm(bands - expected) < allowed).all()
        assert (reference.norm(wavelets.inverse(op, bands) - x) < 3 * allowed).all()

    def test_spectral_bank_is_an_isometry(self, op, x):
        wavelets = ms.Wavelets(kind="spectral")
        assert_allclose(self.energy(op, wavelets(op, x)), self.energy(op, x), rtol=3e-6)
        assert_allclose(wavelets.frame_bounds(op), 1, rtol=1e-12)

    def test_spatial_bank_keeps_its_frame_bounds(self, op, reference, times):
        wavelets = ms.Wavelets(times)
        lower, upper = wavelets.frame_bounds(op)
        kept = self.energy(op, wavelets(op, reference.vectors[:, :100]))
        assert 1 / (len(times) + 1) <= lower <= kept.min() + 1e-5
        assert kept.max() - 1e-5 <= upper <= 1 + 1e-12

    def test_windowed_scattering_is_nonexpansive(self, op, x, rng):
        scattering = ms.Scattering(ms.Wavelets(n_scales=3, kind="spectral"), readout="windowed")
        y = x + 0.3 * x.std() * rng.standard_normal(x.shape)
        distance = self.energy(op, scattering(op, x) - scattering(op, y))
        assert (distance > 0).all()
        assert (distance <= self.energy(op, x - y) * (1 + 1e-5)).all()

    def test_scattering_equals_nested_wavelets(self, op, x, times):
        wavelets = ms.Wavelets(times[:3])
        first = abs(wavelets(op, x))
        second = [abs(wavelets(op, first[j]))[k] for j, k in [(0, 1), (0, 2), (1, 2)]]
        signals = abs(np.stack([x, *first[:3], *second]))
        expected = np.stack([op.integrate(signals**q) for q in (1, 2, 3, 4)], axis=-1)
        features = ms.Scattering(wavelets, readout="integrals")(op, x)
        assert (abs(features - expected) < 1e-5 * expected.max(axis=-3, keepdims=True)).all()

    def test_signals_keep_their_shape_and_kind(self, op, x, times):
        n, stack = len(x), np.stack([x, 2 * x])
        smooth = op.diffuse(stack, times)
        assert smooth.shape == (5, 2, n, 3)
        assert_allclose(smooth[:, 1, :, 2], 2 * op.diffuse(x[:, 2], times), atol=1e-6 * x.std())
        tensor = op.diffuse(torch.tensor(stack, dtype=torch.float32), times)
        assert (tensor.dtype, tensor.shape) == (torch.float32, smooth.shape)
        assert op.diffuse(x > 0, times).dtype == np.float64

    def test_input_is_left_alone(self, op, x):
        before = x.copy()
        for kind in ("spatial", "spectral"):
            ms.Scattering(ms.Wavelets(n_scales=2, kind=kind))(op, x)
        assert (x == before).all()

    @pytest.mark.parametrize("kind", ["spatial", "spectral"])
    def test_gradients_match_finite_differences(self, op, reference, x, times, kind, rng):
        scattering = ms.Scattering(ms.Wavelets(times[:3], kind), nonlinearity=torch.tanh)
        signal = torch.tensor(x / x.std(), requires_grad=True)
        direction = torch.tensor(rng.standard_normal(x.shape))

        def loss(values):
            return scattering(op, values)[..., 1:, :, 1].sum()

        loss(signal).backward()
        slope = (loss(signal + 1e-5 * direction) - loss(signal - 1e-5 * direction)) / 2e-5
        assert float((signal.grad * direction).sum()) == pytest.approx(slope.item(), rel=1e-5)

    @pytest.mark.parametrize("kind", ["spatial", "spectral"])
    def test_gradients_reach_continuous_times(self, op, reference, x, times, kind):
        if reference.is_walk:
            pytest.skip("a walk takes whole steps")
        leaf = torch.tensor(times, requires_grad=True)
        target = reference.weights[:, None] * x * np.arange(1.0, 7)[:, None, None] ** 2
        (ms.Wavelets(leaf, kind)(op, torch.tensor(x)) * torch.tensor(target)).sum().backward()

        def loss(values):
            return (reference.filter(x, reference.bank(values, kind)) * target).sum()

        slopes = [
            (loss(times + step) - loss(times - step)) / 2e-4 for step in np.diag(1e-4 * times)
        ]
        assert_allclose(leaf.grad.numpy() * times, slopes, atol=1e-4 * abs(np.array(slopes)).max())

    @pytest.mark.parametrize("readout", ["moments", "normalized"])
    def test_gradients_are_finite_at_zero(self, op, readout):
        zero = torch.zeros(op.n_points, 1, dtype=torch.float64, requires_grad=True)
        wavelets = ms.Wavelets(n_scales=2, kind="spectral")
        ms.Scattering(wavelets, readout=readout)(op, zero).sum().backward()
        assert zero.grad.isfinite().all()

    def test_truncation_sends_the_rest_to_the_finest_band(self, op, reference, x, times):
        truncated = op.truncated(min(10, op.n_modes))
        k = truncated.n_modes
        assert k == op.n_modes or reference.values[k] > reference.values[k - 1] * (1 + 1e-7)
        gains = reference.bank(times, "spatial")
        gains[:, k:] = np.eye(len(gains), 1)
        error = reference.norm(ms.Wavelets(times)(truncated, x) - reference.filter(x, gains))
        assert (error < 1e-5 * reference.norm(x)).all()

    def test_a_used_operator_pickles(self, op, x, times):
        smooth = op.diffuse(x, times)
        restored = pickle.loads(pickle.dumps(op))
        assert_allclose(restored.diffuse(x, times), smooth, atol=1e-5 * x.std())

    def test_bad_input_names_its_cause(self, op, x, times):
        spoilt = x.copy()
        spoilt[2, 1] = np.nan
        for call, cause in [
            (lambda: op.diffuse(x[1:], times), f"{len(x)} points"),
            (lambda: op.diffuse(spoilt, times), "NaN.*2"),
            (lambda: op.diffuse(x, [-1.0]), "negative"),
            (lambda: op.diffuse(x, []), "non-empty"),
            (lambda: op.filter(x, lambda v: np.nan * v), "response is NaN"),
            (lambda: op.spectrum(0), "k must"),
            (lambda: op.spectrum(2.5), "k must"),
            (lambda: op.spectrum(op.n_modes + 1), f"to {op.n_modes}"),
            (lambda: op.spectrum(1, method="guess"), "method"),
        ]:
            with pytest.raises(ms.InputError, match=cause):
                call()

    @pytest.mark.cuda
    def test_cuda_signals_stay_on_their_device(self, op, x, times):
        scattering = ms.Scattering(ms.Wavelets(times))
        features = scattering(op, torch.tensor(x, device="cuda"))
        assert features.is_cuda
        assert_allclose(features.cpu(), scattering(op, x), rtol=1e-5)
