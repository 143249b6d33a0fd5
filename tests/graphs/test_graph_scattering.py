import networkx as nx
import numpy as np
import pytest
import scipy.stats
import torch
from numpy.testing import assert_allclose

import manifold_scatter as ms
from manifold_scatter import graphs
from manifold_scatter.graphs import Graph


@pytest.fixture(scope="module")
def karate():
    return Graph.from_networkx(nx.karate_club_graph(), weight=None)


@pytest.mark.parametrize("normalized", [True, False])
def test_the_preset_is_the_published_formula(karate, normalized, rng):
    walk = (np.eye(34) + karate.adjacency.toarray() / karate.degrees) / 2
    powers = [np.linalg.matrix_power(walk, 2**j) for j in range(6)]
    wavelets = -np.diff(powers, axis=0)
    x = rng.random((34, 2))
    first = abs(wavelets @ x)
    second = [abs(wavelets[k] @ first[j]) for j in range(5) for k in range(j + 1, 5)]
    paths = np.stack([x, *first, *second])
    if normalized:
        skew, kurtosis = scipy.stats.skew(paths, 1, bias=False), scipy.stats.kurtosis(paths, 1)
        expected = [paths.mean(axis=1), paths.var(axis=1), skew, kurtosis]
    else:
        expected = [(paths**q).sum(axis=1) for q in (1, 2, 3, 4)]
    features = graphs.geometric_scattering(normalized=normalized)(karate.random_walk(), x)
    assert_allclose(features, np.stack(expected, axis=-1), rtol=1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("alpha", [0.5, 0.0])
def test_a_stationary_signal_gives_exact_zeros(dtype, alpha):
    graph = Graph.from_networkx(nx.karate_club_graph())
    x, op = (0.37 * graph.degrees ** (alpha + 0.5)).astype(dtype), graph.random_walk(alpha)
    assert not ms.Scattering()(op, x)[1:].any()
    assert (ms.Scattering(readout="normalized")(op, x)[1:] == [0, 0, 0, -3]).all()


def test_small_values_behind_another_nonlinearity_are_kept(karate, rng):
    x, scattering = rng.random(34), ms.Scattering(order=1, nonlinearity=torch.square)
    large, small = (scattering(karate.random_walk(), c * x)[1:5, 0, 0] for c in (1, 1e-14))
    assert_allclose(small, 1e-28 * large)


def test_blis_keeps_the_energy_and_the_sign(karate, rng):
    op, x = karate.random_walk(), rng.standard_normal((34, 1))
    options = {"readout": "vertex", "paths": "all", "bands": range(4), "nonlinearity": "blis"}
    for kind in ("spectral", "spatial"):
        deepest = ms.Scattering(ms.Wavelets(n_scales=3, kind=kind), 2, **options)(op, x)[-64:]
        if kind == "spectral":
            assert_allclose(op.inner(deepest, deepest).sum(), op.inner(x, x), rtol=1e-5)
    signs = np.tile([1, -1], 4)
    assert_allclose(np.tensordot(np.outer(signs, signs).ravel(), deepest, 1), x, atol=1e-12)
    preset = graphs.blis(n_scales=3, order=2)
    assert preset(op, x).shape == (1 + 8 + 64, 1, 4)
    assert not np.allclose(preset(op, x), preset(op, -x))


def test_times_are_learned_on_a_mesh():
    mesh = ms.datasets.icosphere(1)
    op, x = mesh.laplacian(), torch.tensor(mesh.vertices[:, 0] ** 3)
    target = ms.Wavelets([0.1, 0.4])(op, x)
    wavelets = ms.Wavelets([0.05, 0.8], learnable=True)
    optimizer = torch.optim.LBFGS(wavelets.parameters(), line_search_fn="strong_wolfe")

    def loss():
        optimizer.zero_grad()
        value = (wavelets(op, x) - target).square().sum()
        value.backward()
        return value

    optimizer.step(loss)
    assert_allclose(wavelets.times(op).detach(), [0.1, 0.4], rtol=1e-2)


@pytest.mark.parametrize("readout", ["moments", "integrals", "normalized"])
@pytest.mark.parametrize("nonlinearity", ["modulus", "blis"])
def test_gradients_through_a_batch(readout, nonlinearity, rng):
    op = Graph.batch(map(Graph.from_networkx, [nx.path_graph(5), nx.wheel_graph(6)])).random_walk()
    scattering = ms.Scattering(ms.Wavelets([1, 3]), readout=readout, nonlinearity=nonlinearity)
    x = torch.tensor(rng.standard_normal((11, 2)), requires_grad=True)
    assert torch.autograd.gradcheck(lambda signal: scattering(op, signal), x, fast_mode=True)


@pytest.mark.cuda
@pytest.mark.parametrize("readout", ["moments", "normalized"])
def test_cuda_agrees_in_values_and_gradients(karate, readout, rng):
    batch, results = Graph.batch([karate, Graph([[0]]), karate]), []
    values = np.column_stack([rng.random(69), batch.degrees])
    for device in ("cpu", "cuda"):
        scattering = ms.Scattering(graphs.LearnedScales(3, 4), readout=readout).to(device)
        x = torch.tensor(values, device=device, requires_grad=True)
        features = scattering(batch.random_walk(device=device), x)
        features[:, :, 0].sum().backward()
        results.append([part.cpu() for part in (features, x.grad, scattering.wavelets.logits.grad)])
    torch.testing.assert_close(*results)
