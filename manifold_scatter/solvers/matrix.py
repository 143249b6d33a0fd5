"""A sparse positive semidefinite matrix, and what the solvers learn about it."""

from functools import cached_property

import numpy as np
import scipy.sparse
import torch
from scipy.sparse.csgraph import connected_components

from ..errors import ToleranceError
from .blocks import BlockMap, SparseProduct
from .elimination import Elimination
from .multifrontal import factorize
from .ordering import dissect
from .portable.matrix import DeviceMatrix
from .resolvent import FactoredResolvent, IterativeResolvent

# Factoring is worth it up to this many operations per entry, plus the allowance. A surface of
# five million vertices takes a tenth of that; an expander graph is far beyond it.
_FLOPS_PER_ENTRY = 1e5
_FLOPS_ALLOWANCE = 2e9
# Pivots this small against their diagonal entry make a count unreliable.
_SMALLEST_PIVOT = 1e-13


class Semidefinite:
    """A symmetric matrix ``A ≥ 0`` whose null space is known.

    Parameters
    ----------
    matrix : sparse (n, n)
    null_vector : (n,)
        Positive. Its restriction to a connected component spans that component's null space.
    grounded : (n,) bool, optional
        A component with a grounded unknown has no null space.
    device : optional
        Where signals and eigenvectors live.
    is_manifold : bool
        Whether it discretises a manifold. That guides the choice of method, never the result.
    """

    def __init__(
        self,
        matrix: scipy.sparse.csr_array,
        null_vector: np.ndarray,
        grounded: np.ndarray | None = None,
        *,
        device: torch.device | None = None,
        is_manifold: bool = False,
    ) -> None:
        self.device, self.is_manifold = device or torch.device("cpu"), is_manifold
        self.on_host = self.device.type == "cpu"
        self.n: int = matrix.shape[0]
        # The kernels rely on a pattern that is exactly symmetric and has no repeats.
        matrix = matrix + matrix.T
        matrix.data *= 0.5
        matrix.indices, matrix.indptr = scipy.sparse.safely_cast_index_arrays(matrix)
        self.matrix = matrix
        # For a symmetric matrix these are its components, found without a transpose.
        self.n_components, self.labels = connected_components(matrix, connection="strong")
        self.sizes = np.bincount(self.labels)
        self.grounded = np.zeros(self.n, bool) if grounded is None else grounded
        self.is_singular = np.bincount(self.labels, self.grounded) == 0
        self.nullity = int(self.is_singular.sum())
        self._positive = null_vector
        norms = np.sqrt(np.bincount(self.labels, null_vector**2))
        #: Unit null vectors of all components, side by side; zero where there is none.
        self.null_vector = null_vector * (self.is_singular / norms)[self.labels]

    def restricted(self, rows: np.ndarray) -> "Semidefinite":
        """The matrix of some whole components."""
        if len(rows) == self.n:
            return self
        return Semidefinite(
            self.matrix[rows][:, rows],
            self._positive[rows],
            self.grounded[rows],
            device=self.device,
            is_manifold=self.is_manifold,
        )

    @cached_property
    def diagonal(self) -> np.ndarray:
        return self.matrix.diagonal()

    @cached_property
    def typical_entry(self) -> float:
        """The median positive diagonal entry, which slivers and hubs do not move."""
        positive = self.diagonal[self.diagonal > 0]
        return float(np.median(positive)) if len(positive) else 1.0

    def weyl_estimate(self, count: float) -> float:
        """About the ``count``-th eigenvalue, if the matrix comes from a surface."""
        return float(2.9 * count / (1 / self.diagonal).sum())

    @cached_property
    def upper_bound(self) -> float:
        """Gershgorin's bound on the spectrum, plain or weighted by the null vector."""
        magnitudes = abs(self.matrix)
        weighted = (magnitudes @ self._positive / self._positive).max()
        return float(min(magnitudes.sum(axis=1).max(), weighted)) or 1.0

    @cached_property
    def elimination(self) -> Elimination | None:
        """The plan for factoring this matrix, or None if its factors fill in too much."""
        affordable = _FLOPS_PER_ENTRY * self.matrix.nnz + _FLOPS_ALLOWANCE
        dissection = dissect(self.matrix, largest_cut=(3 * affordable) ** (1 / 3))
        if dissection is None:
            return None
        elimination = Elimination(self.matrix, dissection)
        return elimination if elimination.flops <= affordable else None

    @cached_property
    def portable(self) -> DeviceMatrix:
        """The matrix on its device, for the solvers written in torch."""
        return DeviceMatrix(self.matrix, self._positive, self.device)

    def product(self) -> BlockMap:
        """``A`` on float64 blocks: NumPy arrays on the host, and tensors elsewhere."""
        return SparseProduct(self.matrix) if self.on_host else self.portable.product()

    def resolvent(self, shift: float, accuracy: float = 1e-13) -> BlockMap:
        """``(A − shift·I)⁻¹``: by factors in elimination order, or iterated to ``accuracy``."""
        if not self.on_host:
            return self.portable.resolvent(shift, accuracy, self.is_manifold)
        if self.elimination is None:
            return IterativeResolvent(self.matrix, shift, accuracy)
        return FactoredResolvent(self.elimination, shift, np.float64)

    def count_below(self, threshold: float, slack: float) -> int:
        """How many eigenvalues lie below ``threshold``, which may be moved by up to ``slack``."""
        assert self.elimination is not None
        scale = (self.diagonal + threshold)[self.elimination.order]
        for nudge in (0, 0.618, -0.382, 0.236):
            pivots, _ = factorize(self.elimination, threshold + nudge * slack, keep=False)
            # No elimination divides by the last pivot, so it may be as small as it likes.
            if (np.abs(pivots) > _SMALLEST_PIVOT * scale)[:-1].all():
                return int((pivots < 0).sum())
        raise ToleranceError(
            "the operator is too ill-conditioned for its eigenvalues to be counted in float64: "
            "its weights span too many orders of magnitude"
        )
