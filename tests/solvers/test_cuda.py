"""The sparse operator on CUDA, against its float64 results on the CPU."""

import matrices
import numpy as np
import pytest
import scipy.sparse
import torch
from numpy.testing import assert_allclose

import manifold_scatter as ms
from manifold_scatter.operators.sparse import SparseOperator
from manifold_scatter.solvers.portable import eigensolvers, multigrid

pytestmark = pytest.mark.cuda


def pencil(name):
    if name == "graph":
        stiffness = matrices.random_graph(600, 6)
        return (stiffness, stiffness.diagonal()), {"gauge": np.sqrt(stiffness.diagonal())}
    sizes = {"small": [300], "large": [1200], "pieces": [700, 600, 30, 30, 9]}[name]
    stiffness, mass = zip(*map(matrices.random_surface, sizes), strict=True)
    fixed = (np.arange(sum(sizes)) < 3) & (name == "pieces")
    return (scipy.sparse.block_diag(stiffness), np.concatenate(mass)), {
        "dimension": 2,
        "fixed": fixed,
    }


@pytest.fixture(autouse=True)
def small_direct_solves(monkeypatch):
    """So that test-sized meshes go through multigrid."""
    monkeypatch.setitem(multigrid.DIRECT_SIZE, "cuda", 500)
    monkeypatch.setitem(multigrid._COARSEST_SIZE, "cuda", 60)


def operators(name, **options):
    arrays, settings = pencil(name)
    return (
        SparseOperator(*arrays, **settings, **extra)
        for extra in ({}, {"device": "cuda", **options})
    )


@pytest.mark.parametrize(("dtype", "accuracy"), [("float64", 1e-8), ("float32", 1e-6)])
@pytest.mark.parametrize("name", ["small", "large", "pieces", "graph"])
def test_spectrum(name, dtype, accuracy):
    host, op = operators(name, dtype=dtype)
    expected, spectrum = host.spectrum(30), op.spectrum(30)
    assert spectrum.values.is_cuda
    assert spectrum.vectors.is_cuda
    assert_allclose(spectrum.values.cpu(), expected.values, atol=accuracy * expected.values[-1])
    if dtype == "float64" and name != "pieces":
        assert_allclose(spectrum.vectors.cpu(), expected.vectors, atol=1e-4)


def test_a_miss_of_the_tolerance_raises(monkeypatch):
    monkeypatch.setattr(eigensolvers, "_MAX_ITERATIONS", 2)
    _, op = operators("large")
    for method in ("lobpcg", "chebyshev"):
        with pytest.raises(ms.ToleranceError, match="stalled"):
            op.spectrum(10, method=method)
    assert op.spectrum(10, method="shift-invert").vectors.is_cuda


@pytest.mark.parametrize(
    ("name", "kind", "dtype"),
    [
        ("small", "spectral", torch.float32),
        ("large", "spatial", torch.float64),
        ("pieces", "spectral", torch.float64),
        ("graph", "spatial", torch.float32),
        ("graph", "spectral", torch.float64),
    ],
)
def test_wavelets_their_inverse_and_their_gradients(name, kind, dtype, rng):
    results, (host, op) = [], operators(name)
    values = rng.standard_normal((host.n_points, 2))
    for each, precision in ((host, torch.float64), (op, dtype)):
        x = torch.tensor(values, dtype=precision, device=each.device, requires_grad=True)
        wavelets = ms.Wavelets(n_scales=2, kind=kind, learnable=True).to(each.device)
        bands = wavelets(each, x)
        assert bands.device == x.device
        bands.square()[1:].sum().backward()
        results.append(
            [bands, wavelets.inverse(each, bands.detach()), x.grad, wavelets.log_stretch.grad]
        )
    for expected, found in zip(*results, strict=True):
        error = (found.detach().cpu() - expected.detach()).norm() / expected.detach().norm()
        assert error < 20 * op.tolerance_for(dtype)


@pytest.mark.parametrize("readout", ["moments", "normalized", "windowed"])
def test_scattering_and_truncation(readout, rng):
    (host, op), x = operators("small"), rng.standard_normal((2, 300, 2))
    scattering = ms.Scattering(ms.Wavelets(n_scales=3), readout=readout)
    assert_allclose(scattering(op, x), scattering(host, x), rtol=1e-3, atol=1e-5)
    assert_allclose(scattering(op.truncated(40), x), scattering(host.truncated(40), x), atol=1e-6)


def test_work_is_chunked_to_fit_and_refused_if_it_cannot(monkeypatch, rng):
    (host, op), x = operators("small"), rng.standard_normal((300, 20))
    monkeypatch.setattr("manifold_scatter.solvers.portable.filters.free_bytes", lambda _: 800_000)
    assert_allclose(op.diffuse(x, [0.01]), host.diffuse(x, [0.01]), atol=1e-5)
    monkeypatch.setattr("manifold_scatter.solvers.portable.tensors.free_bytes", lambda _: 1000)
    with pytest.raises(ms.InputError, match="not enough memory on 'cuda"):
        op.spectrum(20)


@pytest.mark.parametrize(("name", "most"), [("small", 4), ("graph", 4), ("large", 60)])
def test_the_host_rarely_waits_inside_a_filter(card, name, most, rng):
    if card is None:
        pytest.skip("only the simulated device counts waits")
    _, op = operators(name)
    x = torch.tensor(rng.standard_normal((op.n_points, 1)), device="cuda")
    wavelets = ms.Wavelets(n_scales=4)
    wavelets(op, x)
    card.waits = 0
    wavelets(op, x)
    assert 0 < card.waits <= most


def test_the_device_refuses_what_cuda_refuses():
    x = torch.ones(3, device="cuda")
    with pytest.raises(RuntimeError, match="same device"):
        x[1:].exp() + torch.ones(2)
    with pytest.raises(TypeError, match="cuda"):
        x.numpy()
    assert (2 * x).cpu().numpy().sum() == 6


def test_backward_passes_run_on_the_device_too():
    class ThroughNumpy(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x.clone())
        backward = staticmethod(lambda context, gradient: torch.from_numpy(gradient.numpy()))

    x = torch.ones(3, device="cuda", requires_grad=True)
    with pytest.raises(TypeError, match="cuda"):
        ThroughNumpy.apply(x).sum().backward()
