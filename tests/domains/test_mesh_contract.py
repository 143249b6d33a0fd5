import numpy as np
import pytest
import scipy.linalg
from contract import OperatorContract, Reference
from surfaces import finite_elements, lumpy, on_sphere, soup, square

import manifold_scatter as ms

pytestmark = pytest.mark.filterwarnings("ignore::manifold_scatter.RepairWarning")


def restricted(stiffness, mass, lift):
    """The reference on the signals `lift @ u`."""
    values, vectors = scipy.linalg.eigh(lift.T @ stiffness @ lift, lift.T @ (mass[:, None] * lift))
    return Reference(np.where(values < 1e-12 * values[-1], 0, values), lift @ vectors, mass)


def closed_mesh():
    vertices, faces = lumpy(3)
    reference = restricted(*finite_elements(vertices, faces), np.eye(len(vertices)))
    return ms.Mesh(vertices, faces).laplacian(), reference


def unwelded_mesh():
    vertices, faces = lumpy(1)
    pieces = soup(vertices, faces)
    lift = np.eye(len(vertices))[faces.ravel()]
    return ms.Mesh(*pieces).laplacian(), restricted(*finite_elements(*pieces), lift)


def dirichlet_mesh():
    vertices, faces = square(12)
    lift = np.eye(144)[:, (vertices[:, :2] % 1 != 0).all(axis=1)]
    vertices[:, 2] = vertices[:, 0] ** 2 * vertices[:, 1]
    reference = restricted(*finite_elements(vertices, faces), lift)
    return ms.Mesh(vertices, faces).laplacian(boundary="dirichlet"), reference


def surface_cloud():
    return cloud(on_sphere(300, np.random.default_rng(0)) * [3, 2, 1])


def kernel_cloud():
    return cloud(on_sphere(200, np.random.default_rng(0), coordinates=4))


def cloud(points):
    op = ms.PointCloud(points).laplacian()
    return op, restricted(op.stiffness.toarray(), op.mass, np.eye(len(points)))


class TestShapeContract(OperatorContract):
    @pytest.fixture(
        scope="class",
        params=[closed_mesh, unwelded_mesh, dirichlet_mesh, surface_cloud, kernel_cloud],
    )
    @classmethod
    def pair(cls, request):
        return request.param()

    @pytest.fixture(scope="class")
    @classmethod
    def op(cls, pair):
        return pair[0]

    @pytest.fixture(scope="class")
    @classmethod
    def reference(cls, pair):
        return pair[1]
