import numpy as np
import pytest
import scipy.sparse
from contract import OperatorContract, Reference
from matrices import random_surface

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
