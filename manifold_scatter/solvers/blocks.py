"""Blocks: row-major ``(n, width)`` arrays, whose few columns are processed together."""

import math
from typing import Any, Protocol

import numpy as np
import scipy.sparse
from numba import prange

from ..jit import inner_kernel, parallel_kernel
from .products import AHEAD, multiply

_RUN = 1 << 14
_ROWS = 512


class BlockMap(Protocol):
    """A symmetric linear map on blocks: a matrix, or the inverse of a shifted one."""

    #: Rows of scratch that ``source`` must have after its first ``n``.
    spare_rows: int

    def __call__(self, source: np.ndarray, out: np.ndarray) -> None:
        """Write the image of ``source[:n]`` to ``out``. May overwrite ``source``."""


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An uninitialised array that starts on a cache line, so that no vector load spans two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    offset = -raw.ctypes.data % 64
    return raw[offset : offset + size].view(dtype).reshape(shape)


def blend(
    out: np.ndarray, a: float, x: np.ndarray, b: float = 0, y: Any = None, add: bool = False
) -> None:
    """``out[:n] = a x + b y``, or ``+=`` if ``add``, for ``x`` and ``y`` of ``n`` rows."""
    y = x if y is None or b == 0 else y
    scalar = out.dtype.type
    _blend(out.reshape(-1), scalar(a), x.reshape(-1), scalar(b), y.reshape(-1), add)


class SparseProduct:
    """Multiplication by a sparse matrix, as a :class:`BlockMap`."""

    spare_rows = 0

    def __init__(self, matrix: scipy.sparse.csr_array, dtype: Any) -> None:
        self._arrays = matrix.indptr, matrix.indices, matrix.data.astype(dtype, copy=False)[None]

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
