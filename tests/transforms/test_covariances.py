import numpy as np
import pytest
import scipy.sparse
import torch
from numpy.testing import assert_allclose

import manifold_scatter as ms
from manifold_scatter.graphs import Graph
from manifold_scatter.transforms import Covariances

WAVELETS = ms.Wavelets(n_scales=3)


def random_graph(n):
    upper = scipy.sparse.triu(np.random.default_rng(n).random((n, n)) < 0.2, k=1).astype(float)
    return Graph(upper + upper.T)


def masked_sphere():
    pytest.importorskip("healpy")
    return ms.Sphere(12, mask=np.arange(1728) % 5 > 0).laplacian()


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(
    "build",
    [ms.datasets.icosphere(2).laplacian, random_graph(40).random_walk, masked_sphere],
    ids=["mesh", "graph", "sphere"],
)
def test_covariances_are_numpys(build, normalize, rng):
    op = build()
    x = rng.standard_normal((op.n_points, 2))
    paths = np.nan_to_num(ms.Scattering(WAVELETS, readout="vertex")(op, x)[..., 1])
    expected = np.cov(paths, aweights=op.measure.weights, bias=True)
    if normalize:
        deviations = np.sqrt(expected.diagonal())
        expected /= np.outer(deviations, deviations)
        np.fill_diagonal(expected, deviations)
    scattering = ms.Scattering(WAVELETS, readout=Covariances(normalize=normalize))
    assert_allclose(scattering(op, x)[:, 1, 0], expected[np.triu_indices(7)], atol=1e-8)
    assert scattering.feature_names()[1].startswith("x*psi0/c0/")


def test_signed_covariances_take_the_bands_before_the_modulus(rng):
    op = ms.datasets.icosphere(2).laplacian()
    x = rng.standard_normal(op.n_points)
    expected = np.cov([x, *WAVELETS(op, x)[:3]], aweights=op.measure.weights, bias=True)
    found = ms.Scattering(WAVELETS, 1, readout=Covariances(signed=True))(op, x)
    assert_allclose(found.ravel(), expected[np.triu_indices(4)], atol=1e-7)


def test_each_member_of_a_batch_gets_its_own(rng):
    graphs = [random_graph(n) for n in (5, 90, 1, 33)]
    signals = [rng.standard_normal((graph.n_points, 2)) for graph in graphs]
    scattering = ms.Scattering(WAVELETS, readout=Covariances())
    alone = [scattering(g.random_walk(), x) for g, x in zip(graphs, signals, strict=True)]
    assert_allclose(
        scattering(Graph.batch(graphs).random_walk(), np.vstack(signals)), alone, atol=1e-12
    )


def test_constant_paths_have_no_correlation_and_finite_gradients():
    op = ms.datasets.icosphere(1).laplacian()
    for value in (0.0, 7.3):
        x = torch.full((42,), value, requires_grad=True)
        features = ms.Scattering(WAVELETS, readout=Covariances(normalize=True))(op, x)
        features.sum().backward()
        assert not features.any()
        assert x.grad.isfinite().all()


def test_gradients_match_finite_differences(rng):
    op, x = random_graph(12).random_walk(), torch.tensor(rng.random(12), requires_grad=True)
    scattering = ms.Scattering(WAVELETS, readout=Covariances(normalize=True))
    assert torch.autograd.gradcheck(lambda values: scattering(op, values), x, fast_mode=True)
