"""Products with a tall basis, stored as ``(blocks, n, 16)`` so that each block is contiguous."""

import numpy as np
from numba import prange

from ..jit import inner_kernel, parallel_kernel, thread_count
from .blocks import aligned_empty
from .products import AHEAD, LANES, multiply

# Rows of the other operand that stay in the second-level cache, and in the first.
_CHUNK = 2048
_TILE = 128
_PACKED = 64


def project(basis: np.ndarray, block: np.ndarray) -> np.ndarray:
    """``Vᵀ W``: ``(16 · blocks, 16)`` in float64."""
    threads = thread_count()
    totals = np.zeros((threads, len(basis) * LANES, LANES))
    _project(basis, block, aligned_empty((threads, LANES, LANES), block.dtype), totals)
    return totals.sum(axis=0)


def add_product(out: np.ndarray, basis: np.ndarray, weights: np.ndarray, add: bool = True) -> None:
    """``out += V H``, or ``out = V H`` unless ``add``, for ``H`` of shape ``(16 · blocks, 16)``."""
    _add_product(out, basis, np.ascontiguousarray(weights, out.dtype), add, thread_count())


def rotate(basis: np.ndarray, weights: np.ndarray, out: np.ndarray, rows: np.ndarray) -> None:
    """``out[c, rows] = V S[c]`` for ``S`` of shape ``(c, 16 · blocks, width)``.

    ``out`` may be the start of ``basis``, if ``rows`` is the identity.
    """
    packed = aligned_empty((thread_count(), _PACKED, weights.shape[1]), out.dtype)
    _rotate(basis, np.ascontiguousarray(weights, out.dtype), out, rows, packed)


@parallel_kernel
def _project(basis: np.ndarray, block: np.ndarray, sums: np.ndarray, totals: np.ndarray) -> None:
    n, threads = len(block), len(totals)
    for thread in prange(threads):
        last = n * (thread + 1) // threads
        for start in range(n * thread // threads, last, _CHUNK):
            _project_rows(
                basis, block, start, min(start + _CHUNK, last), sums[thread], totals[thread]
            )


@inner_kernel
def _project_rows(
    basis: np.ndarray, block: np.ndarray, start: int, end: int, sums: np.ndarray, totals: np.ndarray
) -> None:
    for j in range(len(basis)):
        for first in range(start, end, _TILE):
            left = basis[j, first : min(first + _TILE, end)].T
            multiply(sums, left, block[first:], 1.0, first > start, None, None, AHEAD + 4096)
        for row in range(LANES):
            for column in range(LANES):
                totals[j * LANES + row, column] += sums[row, column]


@parallel_kernel
def _add_product(
    out: np.ndarray, basis: np.ndarray, weights: np.ndarray, add: bool, threads: int
) -> None:
    n = len(out)
    for thread in prange(threads):
        last = n * (thread + 1) // threads
        for start in range(n * thread // threads, last, _CHUNK):
            _add_rows(out, basis, weights, add, start, min(start + _CHUNK, last))


@inner_kernel
def _add_rows(
    out: np.ndarray, basis: np.ndarray, weights: np.ndarray, add: bool, start: int, end: int
) -> None:
    for j in range(len(basis)):
        right = weights[j * LANES :]
        multiply(out[start:], basis[j, start:end], right, 1.0, add or j > 0, None, None, AHEAD)


@parallel_kernel
def _rotate(
    basis: np.ndarray, weights: np.ndarray, out: np.ndarray, rows: np.ndarray, packed: np.ndarray
) -> None:
    n, threads = len(rows), len(packed)
    for thread in prange(threads):
        last = n * (thread + 1) // threads
        for start in range(n * thread // threads, last, _PACKED):
            own = rows[start : min(start + _PACKED, last)]
            _rotate_rows(basis, weights, out, own, start, packed[thread])


@inner_kernel
def _rotate_rows(
    basis: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
    rows: np.ndarray,
    start: int,
    packed: np.ndarray,
) -> None:
    for j in range(len(basis)):
        for row in range(len(rows)):
            source, target = basis[j, start + row], packed[row, j * LANES :]
            for column in range(LANES):
                target[column] = source[column]
    for part in range(len(out)):
        multiply(out[part], packed[: len(rows)], weights[part], 1.0, False, rows, None, 0)
