import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from matrices import laplacian_of, random_graph, random_surface, torus
from numpy.testing import assert_allclose

from manifold_scatter.jit import kernel
from manifold_scatter.solvers import elimination
from manifold_scatter.solvers.matrix import Semidefinite
from manifold_scatter.solvers.products import multiply
from manifold_scatter.solvers.resolvent import IterativeResolvent


def solve(resolvent, block):
    source = np.vstack([block, np.full((resolvent.spare_rows, block.shape[1]), np.nan)])
    out = np.empty_like(block)
    resolvent(source.astype(block.dtype), out)
    return out


@kernel
def gathered_product(out, left, right, rows):
    multiply(out, left, right, -2.0, True, None, rows, 0)


@given(st.integers(0, 19), st.integers(0, 19), st.integers(1, 47))
def test_products_of_any_shape_stay_inside_their_output(m, k, n):
    rng = np.random.default_rng(m + k + n)
    left, right = rng.standard_normal((k + 2, m + 2))[1:-1, 1:-1].T, rng.standard_normal((30, n))
    rows, frame = rng.integers(30, size=k, dtype=np.int32), np.ones((m + 2, n + 2))
    expected = frame.copy()
    expected[1:-1, 1:-1] -= 2 * left @ right[rows]
    gathered_product(frame[1:-1, 1:-1], left, right, rows)
    assert_allclose(frame, expected, atol=1e-12)


@given(st.integers(1, 300), st.floats(0, 12), st.integers(1, 16), st.integers(1, 7), st.data())
def test_any_graph_is_solved_and_counted(n, degree, width, threads, data):
    rng = np.random.default_rng(n)
    ends = rng.integers(n, size=(2, int(n * degree / 2)))
    stiffness = laplacian_of(*ends, rng.uniform(0.1, 2, ends.shape[1]), n)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(elimination, "thread_count", lambda: threads)
        matrix = Semidefinite(stiffness, np.ones(n))
        order = matrix.elimination.order
    dense, block = stiffness.toarray()[np.ix_(order, order)], rng.standard_normal((n, width))
    for shift in (-0.1, matrix.upper_bound + 0.1):
        expected = np.linalg.solve(dense - shift * np.eye(n), block)
        assert_allclose(solve(matrix.resolvent(shift), block), expected, atol=1e-10)
    threshold = np.pi * data.draw(st.floats(0.01, 3))
    values = np.linalg.eigvalsh(dense)
    assert matrix.count_below(threshold, 1e-9) == (values < threshold).sum()
    assert values[-1] <= matrix.upper_bound * (1 + 1e-12)
    assert matrix.nullity == (values < 1e-10).sum()


def test_a_count_survives_an_exactly_zero_pivot():
    stiffness, values = torus(21, 23)
    assert Semidefinite(stiffness, np.ones(483)).count_below(4.0, 1e-5) == (values < 4).sum()


def test_fill_grows_like_n_log_n_on_surfaces():
    stiffness, _ = random_surface(20_000)
    assert Semidefinite(stiffness, np.ones(20_000)).elimination.n_values < 60 * 20_000


def test_expanders_are_not_factored():
    assert Semidefinite(random_graph(20_000, 10), np.ones(20_000)).elimination is None


@pytest.mark.parametrize("shift", [-1e-3, 50.0])
def test_conjugate_gradients_solve_each_column(shift, rng):
    stiffness = Semidefinite(random_graph(300, 6), np.ones(300)).matrix
    block = rng.standard_normal((300, 4)) * [1, 0, 1e-20, 1e20]
    solution = solve(IterativeResolvent(stiffness, shift, 1e-10), block)
    residual = (stiffness - shift * scipy.sparse.eye_array(300)) @ solution - block
    assert (np.linalg.norm(residual, axis=0) <= 1e-9 * np.linalg.norm(block, axis=0)).all()
