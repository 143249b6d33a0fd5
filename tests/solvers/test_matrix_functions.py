import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import matrices
import numpy as np
import pytest
import torch
from contract import TOLERANCE, Reference
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import manifold_scatter as ms
from manifold_scatter.operators.sparse import SparseOperator
from manifold_scatter.solvers.matrix import Semidefinite


@pytest.fixture(scope="module")
def pencil():
    stiffness, mass = matrices.random_surface(700)
    mass[::90] *= 1e-3
    return stiffness, mass


@pytest.fixture(scope="module")
def reference(pencil):
    stiffness, mass = pencil
    return Reference.from_dense(stiffness.toarray() / mass[:, None], mass)


@pytest.fixture
def recurrences_only(monkeypatch):
    monkeypatch.setattr("manifold_scatter.solvers.dense.MAX_DENSE_SIZE", 0)


def hard_signals(reference):
    """Single modes from both ends of the spectrum, a spike and noise."""
    n = len(reference.values)
    extra = [np.eye(n)[0], np.random.default_rng(0).standard_normal(n), np.ones(n)]
    return np.column_stack([reference.vectors[:, [0, 1, 2, 9, 40, n // 2, -2, -1]], *extra])


def worst_error(reference, result, x, gains):
    return (reference.norm(result - reference.filter(x, gains)) / reference.norm(x)).max()


@given(
    exponents=st.lists(st.integers(-90, 40), min_size=1, max_size=12, unique=True),
    kind=st.sampled_from(["spatial", "spectral"]),
    dtype=st.sampled_from([np.float64, np.float32]),
)
def test_any_increasing_times_meet_the_tolerance(pencil, reference, exponents, kind, dtype):
    times, x = 10 ** (np.sort(exponents) / 10), hard_signals(reference)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("manifold_scatter.solvers.dense.MAX_DENSE_SIZE", 0)
        bands = ms.Wavelets(times, kind)(SparseOperator(*pencil, dimension=2), x.astype(dtype))
    assert worst_error(reference, bands, x, reference.bank(times, kind)) < TOLERANCE[dtype]


@pytest.mark.parametrize(
    "response",
    [
        lambda v: np.exp(-((np.log(v + 1e-300) - 5) ** 2) / 0.05),
        lambda v: np.cos(0.5 * np.sqrt(v)) * np.exp(-v / 2000),
        lambda v: (v / (1 + v)) ** 0.3,
        lambda v: 50 / (1 + (v / 300) ** 8),
        lambda v: np.where(v > 0, 1 / np.maximum(v, 1e-300), 0),
        lambda v: 0.25,
        lambda v: 0 * v,
    ],
    ids=["wave-kernel", "wave", "fractional", "butterworth", "pseudo-inverse", "constant", "zero"],
)
def test_users_responses_need_no_dense_solve(pencil, reference, response, recurrences_only):
    x = hard_signals(reference)
    result = SparseOperator(*pencil, dimension=2).filter(x, response)
    gains = response(reference.values) + np.zeros(700)
    assert worst_error(reference, result, x, gains) < 1e-6


def test_the_operator_itself_is_a_filter(pencil, rng, recurrences_only):
    (stiffness, mass), x = pencil, rng.standard_normal(700)
    result = SparseOperator(*pencil, dimension=2).filter(x, lambda v: v)
    assert_allclose(result, stiffness @ x / mass, atol=1e-6)


@pytest.mark.parametrize("tolerance", [1e-2, 1e-10])
def test_a_chosen_tolerance_is_met(pencil, reference, tolerance, recurrences_only):
    op, x = SparseOperator(*pencil, dimension=2, tolerance=tolerance), hard_signals(reference)
    gains = reference.bank([1e-3, 1e-2], "spectral")
    assert (
        worst_error(reference, ms.Wavelets([1e-3, 1e-2], "spectral")(op, x), x, gains) < tolerance
    )


def test_a_tolerance_below_rounding_is_refused(pencil):
    op = SparseOperator(*pencil, dimension=2, tolerance=1e-9)
    with pytest.raises(ms.ToleranceError, match="float32"):
        op.diffuse(np.ones(700, np.float32), [1e-2])


def test_a_discontinuous_response_is_exact_or_refused(pencil, reference, monkeypatch):
    x = hard_signals(reference)
    result = SparseOperator(*pencil, dimension=2).filter(x, lambda v: v < 300)
    assert worst_error(reference, result, x, reference.values < 300) < 1e-9
    monkeypatch.setattr("manifold_scatter.solvers.dense.MAX_DENSE_SIZE", 500)
    with pytest.raises(ms.ToleranceError, match="discontinuous"):
        SparseOperator(*pencil, dimension=2).filter(x, lambda v: v < 300)


@pytest.mark.parametrize("factors", [True, False])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("bipartite", [True, False])
def test_roots_that_are_singular_at_both_ends(
    factors, dtype, bipartite, monkeypatch, recurrences_only
):
    """The lazy walk's spectral bank, with and without an eigenvalue at the very top."""
    stiffness = matrices.torus(16, 18)[0] if bipartite else matrices.random_graph(300, 6)
    degrees = stiffness.diagonal()
    reference = Reference.from_dense(stiffness.toarray() / degrees / 2, 1 / degrees, is_walk=True)
    if not factors:
        monkeypatch.setattr(Semidefinite, "elimination", None)

    def bank(v):
        levels = np.vstack([(1 - v).clip(0) ** np.array([[0], [1], [4]]), 0 * v])
        return np.sqrt(-np.diff(levels, axis=0).clip(max=0))

    x = hard_signals(reference)
    bands = SparseOperator(stiffness / 2, degrees, gauge=degrees).filter(x.astype(dtype), bank)
    assert worst_error(reference, bands, x, reference.bank([1, 4], "spectral")) < TOLERANCE[dtype]


@pytest.mark.parametrize("kind", ["spatial", "spectral"])
def test_gradients_of_the_inverse_and_second_derivatives(pencil, kind, rng):
    op = SparseOperator(*pencil, dimension=2, tolerance=1e-10)
    bands = torch.tensor(rng.standard_normal((3, 700, 1)), requires_grad=True)
    logs = torch.tensor([-6.0, -4.0], dtype=torch.float64, requires_grad=True)
    check = {"fast_mode": True, "eps": 1e-4, "atol": 1e-5}
    assert torch.autograd.gradcheck(
        lambda b, t: ms.Wavelets(t.exp(), kind).inverse(op, b), (bands, logs), **check
    )
    wavelets = ms.Wavelets([1e-3, 1e-2], kind)
    assert torch.autograd.gradgradcheck(lambda x: wavelets(op, x) ** 2, bands[0], **check)


def test_more_columns_than_one_block(pencil, reference, rng):
    x, times = rng.standard_normal((700, 37)), [1e-3, 1e-2]
    smooth = SparseOperator(*pencil, dimension=2).diffuse(x, times)
    assert worst_error(reference, smooth, x, reference.heat(times)) < 1e-6


def test_an_indefinite_matrix_is_refused(pencil):
    stiffness, mass = pencil
    spoilt = stiffness + matrices.laplacian_of([0], [1], [-50.0], 700)
    with pytest.raises(ms.InputError, match="positive semidefinite"):
        SparseOperator(spoilt, mass, dimension=2).diffuse(np.ones(700), [1e-2])


def test_threads_share_an_operator(pencil, reference):
    op, x = SparseOperator(*pencil, dimension=2), hard_signals(reference)
    times = np.geomspace(1e-4, 1, 8)
    with ThreadPoolExecutor(4) as pool:
        smooth = np.stack(list(pool.map(lambda time: op.diffuse(x, time), times)))
    assert worst_error(reference, smooth, x, reference.heat(times)) < 1e-6


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
def test_data_loader_workers_can_filter_after_their_parent(pencil):
    op, x = SparseOperator(*pencil, dimension=2), torch.arange(700.0, dtype=torch.float64)
    expected = op.diffuse(x, 1e-2)
    loader = torch.utils.data.DataLoader(
        [x],
        num_workers=1,
        multiprocessing_context="fork",
        collate_fn=lambda xs: op.diffuse(xs[0], 1e-2),
    )
    assert_allclose(next(iter(loader)), expected, atol=1e-9)


def test_float32_on_a_fan_whose_rounding_errors_all_point_one_way():
    n = 2000
    angles, rim = 2 * np.pi * np.arange(n) / n, np.arange(n)
    vertices = np.vstack([np.column_stack([np.cos(angles), np.sin(angles), 0 * rim]), [0, 0, 0]])
    mesh = ms.Mesh(vertices, np.column_stack([np.full(n, n), rim, np.roll(rim, 1)]))
    assert_allclose(ms.Wavelets()(mesh.laplacian(), np.ones(n + 1, np.float32))[-1], 1, atol=1e-4)
    single, double = (mesh.laplacian(dtype=t).spectrum(9).values for t in ("float32", "float64"))
    assert_allclose(single, double, atol=1e-5 * double[-1])


@pytest.mark.parametrize("kind", ["spatial", "spectral"])
def test_float32_with_times_ten_decades_apart(pencil, reference, kind):
    x, times = hard_signals(reference), [1e-6, 1, 1e4]
    bands = ms.Wavelets(times, kind)(SparseOperator(*pencil, dimension=2), x.astype(np.float32))
    assert worst_error(reference, bands, x, reference.bank(times, kind)) < 1e-4
