"""Small meshes and clouds with known spectra, and references that do not use the library."""

import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg

from manifold_scatter.datasets.shapes import icosphere


def lumpy(level=2):
    """A closed surface without symmetries, whose coordinates are exact in float32."""
    sphere = icosphere(level)
    x, y, z = sphere.vertices.T
    radius = 1 + 0.2 * np.sin(3 * x + 1) * np.cos(2 * y) + 0.1 * z * x
    return np.round(4096 * sphere.vertices * radius[:, None] * [9, 7, 5]) / 4096, sphere.faces


def square(n):
    """The unit square with `n` vertices a side."""
    x, y = np.meshgrid(*2 * [np.linspace(0, 1, n)])
    a = np.arange(n * n).reshape(n, n)[:-1, :-1].ravel()
    faces = np.r_[np.c_[a, a + 1, a + n + 1], np.c_[a, a + n + 1, a + n]]
    return np.c_[x.ravel(), y.ravel(), np.zeros(n * n)], faces


def soup(vertices, faces):
    return vertices[faces.ravel()], np.arange(faces.size).reshape(-1, 3)


def on_sphere(n, rng, coordinates=3):
    points = rng.standard_normal((n, coordinates))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def finite_elements(vertices, faces):
    """Dense stiffness and lumped mass, from the gradients of the hat functions."""
    stiffness, mass = np.zeros((len(vertices), len(vertices))), np.zeros(len(vertices))
    differences = np.array([[-1.0, 1, 0], [-1, 0, 1]])
    for face in faces:
        sides = differences @ vertices[face]
        metric = sides @ sides.T
        area = np.sqrt(np.linalg.det(metric)) / 2
        stiffness[np.ix_(face, face)] += area * differences.T @ np.linalg.solve(metric, differences)
        mass[face] += area / 3
    return stiffness, mass


def lowest(op, k):
    return op.spectrum(k).values


def heat_by_superlu(stiffness, mass, x, time):
    """`exp(−t M⁻¹K) x` by Lanczos on `(M + tK/10)⁻¹ M`, run until it has settled to 1e-9."""
    root = np.sqrt(mass)
    shifted = (scipy.sparse.diags_array(mass) + time / 10 * stiffness).tocsc()
    solve = scipy.sparse.linalg.splu(
        shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
    ).solve
    size = np.linalg.norm(root * x)
    basis, projected, previous = [root * x / size], np.zeros((61, 61)), np.inf
    for step in range(1, 61):
        vector, known = root * solve(root * basis[-1]), np.array(basis)
        for _ in range(2):
            overlaps = known @ vector
            projected[step - 1, :step] += overlaps
            vector -= overlaps @ known
        values, vectors = scipy.linalg.eigh(projected[:step, :step])
        result = vectors @ (np.exp(10 - 10 / values.clip(1e-9)) * vectors[0]) @ known
        if step > 20 and np.linalg.norm(result - previous) < 1e-9:
            return size * result / root
        previous = result
        basis.append(vector / np.linalg.norm(vector))
    raise AssertionError("the reference did not converge")
