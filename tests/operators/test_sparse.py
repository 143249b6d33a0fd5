import numpy as np
import pytest
import scipy.sparse
import torch
from contract import OperatorContract, Reference
from matrices import path, random_surface
from numpy.testing import assert_allclose

import manifold_scatter as ms
from manifold_scatter.operators.sparse import SparseOperator


class TestSparseContract(OperatorContract):
    @pytest.fixture(
        scope="class",
        params=[(60,), (900,), (700, 5, 5, 90)],
        ids=["small", "factored", "components"],
    )
    @classmethod
    def pencil(cls, request):
        stiffness, mass = zip(*map(random_surface, request.param), strict=True)
        return scipy.sparse.block_diag(stiffness), 1e4 * np.concatenate(mass)

    @pytest.fixture(scope="class")
    @classmethod
    def op(cls, pencil):
        return SparseOperator(*pencil, dimension=2)

    @pytest.fixture(scope="class")
    @classmethod
    def reference(cls, pencil):
        stiffness, mass = pencil
        return Reference.from_dense(stiffness.toarray() / mass[:, None], mass)


@pytest.fixture(params=[20, 300], ids=["small", "factored"])
def chain(request):
    """A Dirichlet point, a chain, two joined points, then one unused and one masked."""
    n = request.param
    stiffness = scipy.sparse.block_diag([path(n)[0], np.zeros((3, 3))])
    mass, joined, index = np.ones(n + 3), np.arange(n + 3), np.arange(n + 3)
    mass[n - 1 : n + 2], joined[n] = [0.25, 0.75, 0], n - 1
    return SparseOperator(stiffness, mass, joined=joined, fixed=index == 0, masked=index == n + 2)


def test_special_points_diffuse_as_documented(chain, rng):
    n, x = chain.n_points - 3, rng.standard_normal(chain.n_points)
    x[-1] = np.nan
    reference = Reference.from_dense(path(n)[0].toarray()[1:, 1:], np.ones(n - 1))
    merged = np.append(x[1 : n - 1], 0.25 * x[n - 1] + 0.75 * x[n])
    inside = reference.filter(merged[:, None], reference.heat([2.0]))[0, :, 0]
    assert_allclose(chain.diffuse(x, 2.0), [0, *inside, inside[-1], x[-2], np.nan], atol=1e-5)
    assert_allclose(chain.diffuse(x, 0), x, atol=1e-12)
    assert_allclose(chain.spectrum(n - 1).values, reference.values, atol=1e-12)
    assert chain.integrate(x) == pytest.approx(x[0] + merged.sum())


@pytest.mark.parametrize("kind", ["spatial", "spectral"])
@pytest.mark.parametrize("truncate", [False, True])
def test_special_points_lose_nothing_in_a_bank(chain, rng, kind, truncate):
    op, x = chain.truncated(5) if truncate else chain, rng.standard_normal(chain.n_points)
    wavelets = ms.Wavelets([1, 4], kind)
    bands = wavelets(op, x)
    assert_allclose(bands[:, [0, -2]], [[x[0], 0], [0, 0], [0, x[-2]]], atol=1e-12)
    assert_allclose(wavelets.inverse(op, bands), [*x[:-1], np.nan], atol=1e-5)


def test_only_an_operator_given_a_device_returns_tensors():
    pencil = random_surface(30)
    assert isinstance(SparseOperator(*pencil).spectrum(3).vectors, np.ndarray)
    assert isinstance(SparseOperator(*pencil, device="cpu").spectrum(3).vectors, torch.Tensor)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"device": "cuda:99"}, "no such CUDA device"),
        ({"device": "abacus"}, "device"),
        ({"dtype": "int8"}, "dtype"),
        ({"tolerance": 0}, "tolerance"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(ms.InputError, match=cause):
        SparseOperator(*random_surface(30), **options)


@pytest.mark.parametrize(("spoil", "cause"), [((0, 0), "sum to zero"), ((0, 1), "symmetric")])
def test_a_matrix_that_is_no_laplacian_is_refused(spoil, cause):
    stiffness = path(5)[0].toarray()
    stiffness[spoil] += 0.5
    stiffness[0, 0] -= 0.5 * spoil[1]
    with pytest.raises(ms.InputError, match=cause):
        SparseOperator(stiffness, np.ones(5)).spectrum(2)


def test_an_unbounded_response_with_zero_weight_has_a_sound_gradient(chain):
    weight = torch.zeros((), dtype=torch.float64, requires_grad=True)
    x = torch.arange(float(chain.n_points), dtype=torch.float64) + 1
    chain.filter(x, lambda v: weight * v)[0].backward()  # the Dirichlet point
    assert weight.grad == 0
