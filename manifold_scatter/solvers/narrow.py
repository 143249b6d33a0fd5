"""The product of a tall matrix with a few classes' weights, and its gradients.

With three or seven columns, BLAS spends several times the arithmetic on packing and edge cases.
"""

from typing import Any

import numpy as np
from numba import prange

from ..jit import inner_kernel, parallel_kernel, thread_count
from .lanes import load_part, store_part, zeros
from .recycling import recycled_empty

LANES = 16
_BLOCK = 64


def narrow_product(tall: np.ndarray, small: np.ndarray) -> np.ndarray:
    """``tall @ small``, for contiguous matrices."""
    out = recycled_empty((len(tall), small.shape[1]), tall.dtype)
    _product(tall, small.reshape(-1), small.shape[1], out.reshape(-1), _like(tall))
    return out


def narrow_gram(tall: np.ndarray, other: np.ndarray) -> np.ndarray:
    """``tallᵀ @ other``, for contiguous matrices."""
    parts = np.zeros((thread_count(), tall.shape[1] * other.shape[1]), tall.dtype)
    _gram(tall, other.reshape(-1), other.shape[1], parts, _like(tall))
    return parts.sum(axis=0).reshape(tall.shape[1], -1)


def _like(values: np.ndarray) -> tuple[Any, ...]:
    return (values.dtype.type(0),) * LANES


@parallel_kernel
def _product(tall: Any, small: Any, width: int, out: Any, like: Any) -> None:
    for block in prange((len(tall) + _BLOCK - 1) // _BLOCK):
        first = np.int64(block) * _BLOCK
        _tiles(tall[first : first + _BLOCK], small, width, out[first * width :], False, like)


@parallel_kernel
def _gram(tall: Any, other: Any, width: int, parts: Any, like: Any) -> None:
    for worker in prange(len(parts)):
        for first in range(np.int64(worker) * _BLOCK, len(tall), len(parts) * _BLOCK):
            block = tall[first : first + _BLOCK].T
            _tiles(block, other[first * width :], width, parts[worker], True, like)


@inner_kernel
def _tiles(left: Any, right: Any, width: int, out: Any, adds: bool, like: Any) -> None:
    """``out = left @ right``, or ``+=``, four rows at a time so that the sums overlap."""
    last = len(left) - 1

    def write(row: int, column: int, sums: Any) -> None:
        if row <= last:
            place, count = row * width + column, width - column
            before = load_part(out, place, count, like) if adds else zeros(like)
            store_part(out, place, count, before + sums)

    for row in range(0, len(left), 4):
        i, j = np.uint64(row), np.uint64(min(row + 1, last))
        k, m = np.uint64(min(row + 2, last)), np.uint64(min(row + 3, last))
        for column in range(0, width, LANES):
            a = b = c = d = zeros(like)
            for term in range(left.shape[1]):
                values = load_part(right, term * width + column, width - column, like)
                a += values * left[i, term]
                b += values * left[j, term]
                c += values * left[k, term]
                d += values * left[m, term]
            write(row, column, a)
            write(row + 1, column, b)
            write(row + 2, column, c)
            write(row + 3, column, d)
