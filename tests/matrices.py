"""Stiffness matrices and masses for testing the solvers without any domain."""

import numpy as np
import scipy.sparse
import scipy.spatial


def laplacian_of(rows, columns, weights, n):
    adjacency = scipy.sparse.csr_array((weights, (rows, columns)), shape=(n, n))
    adjacency = adjacency + adjacency.T
    return (scipy.sparse.diags_array(adjacency.sum(axis=1)) - adjacency).tocsr()


def random_surface(n, seed=0):
    """A triangulated sphere with uneven weights, and uneven masses that sum to about one."""
    rng = np.random.default_rng(seed)
    points = rng.standard_normal((n, 3))
    faces = scipy.spatial.ConvexHull(points / np.linalg.norm(points, axis=1)[:, None]).simplices
    weights = rng.uniform(0.05, 0.5, faces.size)
    stiffness = laplacian_of(faces.ravel(), np.roll(faces, 1, axis=1).ravel(), weights, n)
    return stiffness, rng.uniform(0.2, 1.8, n) / n


def torus(*sides):
    """The periodic grid's Laplacian and its sorted eigenvalues, which repeat many times."""
    index = np.arange(np.prod(sides)).reshape(sides)
    rows = np.tile(index.ravel(), len(sides))
    columns = np.concatenate([np.roll(index, 1, axis).ravel() for axis in range(len(sides))])
    values = sum(np.ix_(*(4 * np.sin(np.pi * np.arange(side) / side) ** 2 for side in sides)))
    return laplacian_of(rows, columns, np.ones(len(rows)), index.size), np.sort(values.ravel())


def random_graph(n, degree, seed=0):
    """A ring with random chords: connected, and an expander that fills in when factored."""
    rng = np.random.default_rng(seed)
    rows = np.concatenate([np.arange(n), rng.integers(n, size=n * (degree - 2) // 2)])
    columns = np.concatenate([np.roll(np.arange(n), 1), rng.integers(n, size=len(rows) - n)])
    return laplacian_of(rows, columns, np.ones(len(rows)), n)


def hypercube(dimension):
    """Eigenvalue 2j has multiplicity `dimension` choose j."""
    stiffness, values = torus(*[2] * dimension)
    return stiffness / 2, values / 2


def star(n):
    """Eigenvalue 1 has multiplicity n - 2."""
    stiffness = laplacian_of(np.zeros(n - 1, int), np.arange(1, n), np.ones(n - 1), n)
    return stiffness, np.array([0, *[1.0] * (n - 2), n])


def path(n):
    stiffness = laplacian_of(np.arange(n - 1), np.arange(1, n), np.ones(n - 1), n)
    return stiffness, 4 * np.sin(np.pi * np.arange(n) / (2 * n)) ** 2


def binary_tree(depth):
    n = 2**depth - 1
    stiffness = laplacian_of(np.arange(1, n), np.arange(n - 1) // 2, np.ones(n - 1), n)
    return stiffness, np.linalg.eigvalsh(stiffness.toarray())


def complete(n):
    stiffness = scipy.sparse.csr_array(n * np.eye(n) - 1)
    return stiffness, np.array([0, *[float(n)] * (n - 1)])
