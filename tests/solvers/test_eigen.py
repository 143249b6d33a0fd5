import matrices
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import manifold_scatter as ms
from manifold_scatter.operators.sparse import SparseOperator
from manifold_scatter.solvers import krylov
from manifold_scatter.solvers.matrix import Semidefinite

ACCURACY = {"float64": 1e-8, "float32": 1e-5}


def check(stiffness, mass, expected, k, dtype="float64", method="auto", **options):
    op = SparseOperator(stiffness, mass, dimension=2, dtype=dtype, **options)
    spectrum = op.spectrum(k, method=method)
    assert spectrum.values.dtype == spectrum.vectors.dtype == dtype
    assert (np.diff(spectrum.values) >= 0).all()
    assert_allclose(
        spectrum.values, expected[:k], rtol=0, atol=ACCURACY[dtype] * expected[k - 1] + 1e-12
    )
    vectors = spectrum.vectors.astype(float)
    assert_allclose(vectors.T @ (mass[:, None] * vectors), np.eye(k), atol=3 * ACCURACY[dtype])
    return spectrum


def dense_values(stiffness, mass):
    return scipy.linalg.eigvalsh(stiffness.toarray(), np.diag(mass)).clip(0)


@pytest.mark.parametrize(
    ("dtype", "method"),
    [
        ("float64", "auto"),
        ("float32", "auto"),
        ("float64", "lanczos"),
        ("float64", "lobpcg"),
        ("float64", "chebyshev"),
    ],
)
@pytest.mark.parametrize(
    ("family", "size", "k"),
    [
        (matrices.torus, (40, 40), 23),
        (matrices.torus, (11, 11, 11), 110),
        (matrices.hypercube, (10,), 30),
        (matrices.hypercube, (10,), 70),
        (matrices.star, (900,), 50),
        (matrices.binary_tree, (10,), 80),
        (matrices.complete, (450,), 20),
        (matrices.path, (2000,), 2),
    ],
)
def test_no_copy_of_a_repeated_eigenvalue_is_skipped(family, size, k, dtype, method):
    stiffness, values = family(*size)
    check(stiffness, np.ones(len(values)), values, k, dtype, method)


def test_the_certificate_notices_a_skipped_copy():
    stiffness, values = matrices.torus(30, 30)
    matrix = Semidefinite(stiffness, np.ones(900))
    assert krylov._count_missing(matrix, values[:11], 5e-9) == 0
    assert krylov._count_missing(matrix, np.delete(values, 3)[:11], 5e-9) == 1


@pytest.fixture(scope="module")
def surface():
    stiffness, mass = matrices.random_surface(800)
    return stiffness, mass, dense_values(stiffness, mass)


@given(k=st.integers(2, 200), exponent=st.integers(-18, 12), dtype=st.sampled_from(list(ACCURACY)))
def test_any_k_in_any_units(surface, k, exponent, dtype):
    stiffness, mass, values = surface
    unit = 10.0**exponent
    op = SparseOperator(stiffness, mass * unit, dimension=2, dtype=dtype)
    found = op.spectrum(k).values.astype(float) * unit
    assert_allclose(found, values[:k], rtol=0, atol=ACCURACY[dtype] * values[k - 1])


@pytest.mark.parametrize("method", ["dense", "shift-invert", "lanczos", "lobpcg", "chebyshev"])
def test_methods_agree_on_vectors_and_signs(surface, method):
    spectrum = check(*surface, 20, method=method)
    assert_allclose(spectrum.vectors, check(*surface, 20).vectors, atol=1e-5)


def test_residuals_are_the_true_ones(surface):
    stiffness, mass, _ = surface
    spectrum = check(*surface, 40, "float32")
    vectors = spectrum.vectors.astype(float)
    error = stiffness @ vectors / mass[:, None] - vectors * spectrum.values
    expected = np.sqrt(mass @ error**2) / spectrum.values[-1]
    assert_allclose(spectrum.residuals, expected, atol=3e-5, rtol=0.1)


@pytest.mark.parametrize("method", ["auto", "lobpcg"])
@pytest.mark.parametrize("k", [3, 45, 46, 130, 1620])
def test_many_components_some_of_them_identical(k, method):
    sizes = [450, 450, 520, *[5] * 40]
    stiffness, mass = zip(*map(matrices.random_surface, sizes), strict=True)
    values = np.sort(np.concatenate(list(map(dense_values, stiffness, mass))))
    values[: len(sizes)] = 0
    check(scipy.sparse.block_diag(stiffness), np.concatenate(mass), values, k, method=method)


@pytest.mark.parametrize("dtype", list(ACCURACY))
@pytest.mark.parametrize(("n", "method"), [(150, "auto"), (900, "auto"), (900, "lobpcg")])
def test_vanishing_masses_do_not_blur_the_low_end(n, method, dtype):
    stiffness, mass = matrices.random_surface(n)
    mass[::50] *= 1e-14
    # The pencil inverted has bounded entries, so its largest eigenvalues are accurate.
    inverse = scipy.linalg.eigvalsh(np.diag(mass), stiffness.toarray() + np.diag(mass))
    check(stiffness, mass, 1 / inverse[::-1] - 1, 30, dtype, method)


def test_a_thin_dirichlet_strip_has_a_cluster_far_from_zero():
    across, along = matrices.path(5)[0], matrices.torus(400)
    fixed = np.tile([True, False, False, False, True], 400)
    values = np.sort(np.add.outer(along[1], 2 - 2 * np.cos(np.pi * np.arange(1, 4) / 4)).ravel())
    check(scipy.sparse.kronsum(across, along[0]), np.ones(2000), values, 12, fixed=fixed)


def test_a_graph_too_well_connected_to_factor():
    # The spectrum of a Cartesian product is the sums of its factors' eigenvalues.
    first, second = matrices.random_graph(110, 8), matrices.random_graph(120, 8, seed=1)
    sums = np.add.outer(*(np.linalg.eigvalsh(factor.toarray()) for factor in (first, second)))
    stiffness, mass = scipy.sparse.kronsum(first, second), np.ones(sums.size)
    assert check(stiffness, mass, np.sort(sums.ravel()), 24).residuals.max() < 1e-6
    with pytest.raises(ms.InputError, match="too well connected"):
        SparseOperator(stiffness, mass).spectrum(4, method="shift-invert")


def test_a_spectrum_that_cannot_fit_is_refused():
    stiffness, _ = matrices.path(400_000)
    with pytest.raises(ms.InputError, match="not enough memory"):
        SparseOperator(stiffness, np.ones(400_000)).spectrum(400_000)


@pytest.mark.parametrize("unit", [1e-50, 1e50])
def test_eigenvalues_outside_float32_are_refused(surface, unit):
    stiffness, mass, _ = surface
    with pytest.raises(ms.InputError, match="use float64"):
        SparseOperator(stiffness, mass * unit, dimension=2, dtype="float32").spectrum(2)
