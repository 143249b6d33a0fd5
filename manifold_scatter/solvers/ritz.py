"""Eigenvalues and residuals of computed eigenvectors, measured in float64."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
import torch
from numba import prange
from torch import Tensor

from ..jit import inner_kernel, parallel_kernel, thread_count


class Eigenpairs(NamedTuple):
    """Ascending ``values (k,)``, orthonormal ``vectors (n, k)`` and ``‖A v − λ v‖`` for each."""

    values: np.ndarray
    vectors: Tensor
    residuals: np.ndarray


def measure_pairs(
    matrix: scipy.sparse.csr_array, vectors: np.ndarray, estimates: np.ndarray, rows: np.ndarray
) -> Eigenpairs:
    """The Rayleigh quotients and residuals of nearly sorted eigenvectors.

    ``estimates`` of the eigenvalues keep the one pass free of cancellation. ``rows`` lists all
    rows, in an order that keeps neighbours close.
    """
    sums = np.zeros((thread_count(), 4, vectors.shape[1]))
    _sum_residuals(matrix.indptr, matrix.indices, matrix.data, vectors, estimates, rows, sums)
    _, norms, along, squares = sums.sum(axis=0)
    corrections = along / norms
    residuals = np.sqrt(np.maximum(squares / norms - corrections**2, 0))
    # Any disorder is among values that agree to the solver's accuracy, so the vectors stay put.
    return Eigenpairs(
        np.sort(estimates + corrections).clip(0), torch.from_numpy(vectors), residuals
    )


@parallel_kernel
def _sum_residuals(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    vectors: np.ndarray,
    estimates: np.ndarray,
    rows: np.ndarray,
    sums: np.ndarray,
) -> None:
    n, threads = len(rows), len(sums)
    for thread in prange(threads):
        own = rows[n * thread // threads : n * (thread + 1) // threads]
        _sum_rows(indptr, indices, data, vectors, estimates, own, sums[thread])


@inner_kernel
def _sum_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    vectors: np.ndarray,
    estimates: np.ndarray,
    rows: np.ndarray,
    sums: np.ndarray,
) -> None:
    residual, norms, along, squares = sums[0], sums[1], sums[2], sums[3]
    for row in rows:
        own = vectors[row]
        for column in range(len(own)):
            residual[column] = -estimates[column] * own[column]
        for entry in range(indptr[row], indptr[row + 1]):
            weight, neighbour = data[entry], vectors[indices[entry]]
            for column in range(len(own)):
                residual[column] += weight * neighbour[column]
        for column in range(len(own)):
            value = np.float64(own[column])
            norms[column] += value * value
            along[column] += value * residual[column]
            squares[column] += residual[column] * residual[column]
