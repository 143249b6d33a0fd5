"""Blocks: row-major ``(n, width)`` arrays, whose columns are processed together.

NumPy blocks go to compiled kernels, and tensors to torch on their own device.
"""

import math
from typing import Any, Protocol

import numpy as np
import scipy.sparse
import torch
from numba import prange
from torch import Tensor

from ..jit import inner_kernel, parallel_kernel
from .products import AHEAD, multiply

Block = Any

_RUN = 1 << 14
_COMBINED_RUN = 2048
_ROWS = 512


class BlockMap(Protocol):
    """A symmetric linear map on blocks: a matrix, or the inverse of a shifted one."""

    #: Rows of scratch that ``source`` must have after its first ``n``.
    spare_rows: int

    def __call__(self, source: Block, out: Block) -> None:
        """Write the image of ``source[:n]`` to ``out``. May overwrite ``source``."""


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An uninitialised array that starts on a cache line, so that no vector load spans two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    offset = -raw.ctypes.data % 64
    return raw[offset : offset + size].view(dtype).reshape(shape)


def empty_like(block: Block, shape: tuple[int, ...]) -> Block:
    """Uninitialised blocks of the same kind."""
    return (
        block.new_empty(shape) if isinstance(block, Tensor) else aligned_empty(shape, block.dtype)
    )


def combine(out: Block, weights: Block, terms: Block, add: bool) -> None:
    """``out[f] = Σ_k weights[f, k] terms[k]``, or ``+=`` if ``add``, for stacks of blocks."""
    out, terms = out.reshape(len(out), -1), terms.reshape(len(terms), -1)
    if isinstance(out, Tensor):
        out.addmm_(weights, terms, beta=int(add))
    else:
        _combine(out, np.ascontiguousarray(weights, out.dtype), terms, add)


def blend(out: Block, a: float, x: Block, b: float = 0, y: Block = None, add: bool = False) -> None:
    """``out[:n] = a x + b y``, or ``+=`` if ``add``, for ``x`` and ``y`` of ``n`` rows."""
    if isinstance(out, Tensor):
        total = out.add_(x, alpha=a) if add else torch.mul(x, a, out=out)
        if b:
            total.add_(y, alpha=b)
        return
    y = x if b == 0 else y
    scalar = out.dtype.type
    _blend(out.reshape(-1), scalar(a), x.reshape(-1), scalar(b), y.reshape(-1), add)


class SparseProduct:
    """Multiplication by a float64 sparse matrix, as a :class:`BlockMap`."""

    spare_rows = 0

    def __init__(self, matrix: scipy.sparse.csr_array) -> None:
        self._arrays = matrix.indptr, matrix.indices, matrix.data[None]

    def __call__(self, source: np.ndarray, out: np.ndarray) -> None:
        _sparse_product(*self._arrays, source, out)


@parallel_kernel
def _blend(out: np.ndarray, a: float, x: np.ndarray, b: float, y: np.ndarray, add: bool) -> None:
    for run in prange((len(x) + _RUN - 1) // _RUN):
        start, end = run * _RUN, min((run + 1) * _RUN, len(x))
        _blend_run(out[start:end], a, x[start:end], b, y[start:end], add)


@inner_kernel
def _blend_run(
    out: np.ndarray, a: float, x: np.ndarray, b: float, y: np.ndarray, add: bool
) -> None:
    if add:
        for place in range(len(x)):
            out[place] += a * x[place] + b * y[place]
    else:
        for place in range(len(x)):
            out[place] = a * x[place] + b * y[place]


@parallel_kernel
def _combine(out: np.ndarray, weights: np.ndarray, terms: np.ndarray, add: bool) -> None:
    for run in prange((out.shape[1] + _COMBINED_RUN - 1) // _COMBINED_RUN):
        _combine_run(out, weights, terms, add, run * _COMBINED_RUN)


@inner_kernel
def _combine_run(
    out: np.ndarray, weights: np.ndarray, terms: np.ndarray, add: bool, start: int
) -> None:
    multiply(
        out[:, start : start + _COMBINED_RUN], weights, terms[:, start:], 1.0, add, None, None, 0
    )


@parallel_kernel
def _sparse_product(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, source: np.ndarray, out: np.ndarray
) -> None:
    for run in prange((len(out) + _ROWS - 1) // _ROWS):
        _sparse_rows(
            indptr[run * _ROWS :], indices, data, source, out[run * _ROWS : (run + 1) * _ROWS]
        )


@inner_kernel
def _sparse_rows(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, source: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(out)):
        start, end = indptr[row], indptr[row + 1]
        multiply(out[row:], data[:, start:end], source, 1.0, False, None, indices[start:end], AHEAD)
