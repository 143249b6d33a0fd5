"""Solves with ``A − σI`` for a block of right-hand sides: by factors, or by conjugate gradients."""

from typing import Any

import numpy as np
import scipy.sparse
import torch
from numba import prange

from ..errors import InputError
from ..jit import inner_kernel, parallel_kernel
from .blocks import SparseProduct, aligned_empty
from .elimination import PANEL, Elimination, Fronts
from .multifrontal import factorize
from .portable.conjugate_gradients import ConjugateGradients
from .products import AHEAD, as_matrix, multiply, prefetch


class FactoredResolvent:
    """``(A − shift·I)⁻¹`` in elimination order, for a shift outside the spectrum."""

    def __init__(self, elimination: Elimination, shift: float, dtype: Any) -> None:
        pivots, values = factorize(elimination, shift, keep=True)
        if not (pivots * shift < 0).all():
            raise InputError(
                "the operator is not positive semidefinite in float64: its stiffness matrix is "
                "indefinite, or its weights span too many orders of magnitude"
            )
        self._elimination, self._values = elimination, values.astype(dtype, copy=False)
        self.spare_rows = elimination.spare_rows

    def __call__(self, source: np.ndarray, out: np.ndarray) -> None:
        plan = self._elimination
        _solve(
            plan.shares,
            plan.nodes,
            *plan.fronts,
            plan.private_rows,
            plan.top_rows,
            self._values,
            source,
            out,
        )


class IterativeResolvent:
    """The same in float64 by Jacobi-preconditioned conjugate gradients, where factors fill in."""

    spare_rows = 0

    def __init__(self, matrix: scipy.sparse.csr_array, shift: float, accuracy: float) -> None:
        shifted = matrix - shift * scipy.sparse.eye_array(matrix.shape[0], format="csr")
        product = SparseProduct(shifted)

        def multiply_by(block: torch.Tensor) -> torch.Tensor:
            image = aligned_empty(block.shape, np.float64)
            product(block.numpy(), image)
            return torch.from_numpy(image)

        jacobi = torch.from_numpy(1 / shifted.diagonal())[:, None]
        self._solve = ConjugateGradients(multiply_by, jacobi.mul, accuracy)

    def __call__(self, source: np.ndarray, out: np.ndarray) -> None:
        self._solve(torch.from_numpy(source), torch.from_numpy(out))


@parallel_kernel
def _solve(
    shares: np.ndarray,
    nodes: np.ndarray,
    starts: np.ndarray,
    first_nodes: np.ndarray,
    row_starts: np.ndarray,
    rows: np.ndarray,
    value_starts: np.ndarray,
    private_rows: np.ndarray,
    top_rows: np.ndarray,
    values: np.ndarray,
    source: np.ndarray,
    out: np.ndarray,
) -> None:
    n, top = len(out), nodes[shares[-2] :]
    for row in range(n, n + (len(shares) - 2) * len(top_rows)):
        for column in range(out.shape[1]):
            source[row, column] = 0
    for share in prange(len(shares) - 2):
        private = Fronts(starts, first_nodes, row_starts, private_rows, value_starts)
        _forward(nodes[shares[share] : shares[share + 1]], private, values, source, out)
    for row in range((len(shares) - 2) * len(top_rows)):
        target = top_rows[row % len(top_rows)]
        for column in range(out.shape[1]):
            source[target, column] += source[n + row, column]
    whole = Fronts(starts, first_nodes, row_starts, rows, value_starts)
    _forward(top, whole, values, source, out)
    _backward(top, whole, values, out)
    for share in prange(len(shares) - 2):
        shared = Fronts(starts, first_nodes, row_starts, rows, value_starts)
        _backward(nodes[shares[share] : shares[share + 1]], shared, values, out)


@inner_kernel
def _forward(
    nodes: np.ndarray, fronts: Fronts, values: np.ndarray, source: np.ndarray, out: np.ndarray
) -> None:
    for node in nodes:
        rows = fronts.rows[fronts.row_starts[node] : fronts.row_starts[node + 1]]
        read, end = fronts.value_starts[node], fronts.starts[node + 1]
        for first in range(fronts.starts[node], end, PANEL):
            width = min(PANEL, end - first)
            panel, own = as_matrix(values[read:], len(rows), width), source[first:]
            rows = rows[width:]
            prefetch(own[:width], 2 * AHEAD)
            prefetch(out[first : first + width], AHEAD)
            multiply(out[first:], panel[:width], own, 1.0, False, None, None, AHEAD)
            multiply(source, panel[width:], own, 1.0, True, rows, None, AHEAD)
            read += panel.size


@inner_kernel
def _backward(nodes: np.ndarray, fronts: Fronts, values: np.ndarray, out: np.ndarray) -> None:
    for node in nodes[::-1]:
        rows = fronts.rows[fronts.row_starts[node] : fronts.row_starts[node + 1]]
        read, start = fronts.value_starts[node + 1], fronts.starts[node]
        last = fronts.starts[node + 1] - start
        while last > 0:
            first = (last - 1) // PANEL * PANEL
            below = as_matrix(
                values[read - (len(rows) - last) * (last - first) :], len(rows) - last, last - first
            )
            read -= (len(rows) - first) * (last - first)
            prefetch(out[start + first : start + last], -AHEAD)
            prefetch(values[read : read + (last - first) ** 2], -AHEAD)
            behind = -max(AHEAD, below.size * values.itemsize)
            multiply(out[start + first :], below.T, out, 1.0, True, None, rows[last:], behind)
            last = first
