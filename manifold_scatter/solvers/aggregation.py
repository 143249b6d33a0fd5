"""Products of compressed rows with dense matrices of any width, for graph networks.

A sparse matrix is ``(starts, columns, values)``. A dense one is ``(flat array, row stride)``, so
that a slice of columns needs no copy. Rows hold a handful of entries and widths are arbitrary, so
sums are kept in masked vectors rather than in the tiles of :mod:`.products`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import prange, types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from ..jit import inner_kernel, parallel_kernel, thread_count
from .lanes import load, load_part, store, store_part, zeros
from .recycling import recycled_empty

_LANES = 16
_SCANNED = 64
_SORTED_ROWS = 1024

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]
Dense = tuple[np.ndarray, int]


def visiting_order(starts: np.ndarray) -> np.ndarray:
    """The rows by length, within blocks that fit the cache.

    On short rows of random lengths, most of the time goes to mispredicting where each one ends.
    """
    blocks = np.arange(len(starts) - 1) // _SORTED_ROWS
    return np.argsort(64 * blocks + np.diff(starts).clip(max=63), kind="stable").astype(np.uint32)


def product(matrix: Rows, order: np.ndarray, source: Dense, width: int) -> np.ndarray:
    """``matrix @ source``, of shape ``(rows, width)``, computed row by row in that ``order``."""
    dtype = source[0].dtype.type
    out = recycled_empty((len(matrix[0]) - 1, width), dtype)
    _product(matrix, order, *source, out.reshape(-1), width, thread_count(), (dtype(0),) * _LANES)
    return out


def transposed_product(matrix: Rows, n_columns: int, source: Dense, width: int) -> np.ndarray:
    """``matrixᵀ @ source``, by scattering: the result, a weight's gradient, stays in the cache."""
    dtype = source[0].dtype.type
    workers = thread_count() if len(matrix[1]) > 8 * n_columns else 1
    step = -(-width // _LANES) * _LANES  # whole cache lines, which are updated fastest
    parts = recycled_empty((workers, n_columns * step), dtype)
    _scatter(*matrix, *source, parts, width, (dtype(0),) * _LANES)
    for part in parts[1:]:
        parts[0] += part
    return np.ascontiguousarray(parts[0].reshape(n_columns, step)[:, :width])


def compress(dense: np.ndarray, most_entries: int) -> Rows | None:
    """The nonzero entries of a contiguous matrix, or None if there are more than so many."""
    n, width = dense.shape
    marks = np.empty((n, -(-width // _SCANNED)), np.uint64)
    _mark(dense.reshape(-1), width, marks, (dense.dtype.type(0),) * _SCANNED)
    starts = np.zeros(n + 1, np.int64)
    np.cumsum(np.bitwise_count(marks).sum(axis=1, dtype=np.int64), out=starts[1:])
    if starts[-1] > most_entries:
        return None
    columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], dense.dtype)
    _collect(dense, marks, starts, columns, values)
    return starts, columns, values


def without_zeros(matrix: Rows) -> Rows:
    """The same matrix without its stored zeros."""
    starts, columns, values = (recycled_empty(part.shape, part.dtype) for part in matrix)
    _prune(*matrix, starts, columns, values)
    return starts, columns[: starts[-1]], values[: starts[-1]]


@inner_kernel
def share(starts: np.ndarray, worker: int, workers: int) -> tuple[int, int]:
    """The run of rows of one worker, with an even share of the entries and rows."""
    n = len(starts) - 1

    def cut(part: Any) -> int:
        wanted, low, high = (starts[n] + 2 * n) * part // workers, 0, n
        while low < high:
            middle = (low + high) // 2
            if starts[middle] + 2 * middle < wanted:
                low = middle + 1
            else:
                high = middle
        return low

    return cut(np.int64(worker)), cut(np.int64(worker) + 1)


@parallel_kernel
def _product(
    matrix: Any,
    order: Any,
    source: Any,
    stride: int,
    out: Any,
    width: int,
    workers: int,
    like: Any,
) -> None:
    for worker in prange(workers):
        first, last = share(matrix[0], worker, workers)
        _product_rows(matrix, order[first:last], source, stride, out, width, like)


@inner_kernel
def _product_rows(
    matrix: Any, rows: Any, source: Any, stride: int, out: Any, width: int, like: Any
) -> None:
    starts, columns, values = matrix

    def term(entry: Any, column: int, count: int) -> Any:
        place = columns[np.uint64(entry)] * stride + column
        return load_part(source, place, count, like) * values[np.uint64(entry)]

    for row in rows:
        first, last, column = starts[row], starts[np.uint64(row + 1)], 0
        while width - column > _LANES:
            left, place = width - column, row * width + column
            a = b = c = d = zeros(like)
            if left > 2 * _LANES:
                for entry in range(first, last):
                    a += term(entry, column, _LANES)
                    b += term(entry, column + _LANES, _LANES)
                    c += term(entry, column + 2 * _LANES, left - 2 * _LANES)
                    d += term(entry, column + 3 * _LANES, left - 3 * _LANES)
                store_part(out, place + 2 * _LANES, left - 2 * _LANES, c)
                store_part(out, place + 3 * _LANES, left - 3 * _LANES, d)
            else:
                for entry in range(first, last):
                    a += term(entry, column, _LANES)
                    b += term(entry, column + _LANES, left - _LANES)
            store_part(out, place, _LANES, a)
            store_part(out, place + _LANES, left - _LANES, b)
            column += 4 * _LANES
        if column < width:
            a = zeros(like)
            for entry in range(first, last):
                a += term(entry, column, width - column)
            store_part(out, row * width + column, width - column, a)


@parallel_kernel
def _scatter(
    starts: Any,
    columns: Any,
    values: Any,
    source: Any,
    stride: int,
    parts: Any,
    width: int,
    like: Any,
) -> None:
    for worker in prange(len(parts)):
        rows = share(starts, worker, len(parts))
        _scatter_rows(starts, columns, values, source, stride, parts[worker], width, rows, like)


@inner_kernel
def _scatter_rows(
    starts: Any,
    columns: Any,
    values: Any,
    source: Any,
    stride: int,
    out: Any,
    width: int,
    rows: Any,
    like: Any,
) -> None:
    step = -(-width // _LANES) * _LANES
    for place in range(len(out)):
        out[place] = 0
    for row in range(*rows):
        for column in range(0, width, _LANES):
            own = load_part(source, row * stride + column, width - column, like)
            if not _nonzero_bits(own):  # far from every label, the gradient is zero
                continue
            for entry in range(starts[np.uint64(row)], starts[np.uint64(row + 1)]):
                place = columns[np.uint64(entry)] * step + column
                store(out, place, load(out, place, like) + own * values[np.uint64(entry)])


@intrinsic
def _nonzero_bits(typing: Any, values: Any) -> Any:
    """One bit for each of up to 64 lanes, set unless the lane is zero. NaN is not zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        differs = builder.fcmp_unordered("!=", arguments[0], arguments[0].type(None))
        return builder.zext(builder.bitcast(differs, ir.IntType(values.count)), ir.IntType(64))

    return types.uint64(values), generate


@parallel_kernel
def _mark(dense: np.ndarray, width: int, marks: np.ndarray, like: Any) -> None:
    for row in prange(len(marks)):
        for block in range(marks.shape[1]):
            column = block * _SCANNED
            values = load_part(dense, np.int64(row) * width + column, width - column, like)
            marks[row, block] = _nonzero_bits(values)


@parallel_kernel
def _collect(dense: Any, marks: Any, starts: Any, columns: Any, values: Any) -> None:
    for row in prange(len(marks)):
        entry = np.uint64(starts[row])
        for block in range(marks.shape[1]):
            bits = marks[row, block]
            while bits:
                column = np.uint64(block * _SCANNED) + trailing_zeros(bits)
                columns[entry], values[entry] = column, dense[row, column]
                entry += np.uint64(1)
                bits &= bits - np.uint64(1)


@inner_kernel
def _prune(
    starts: Any, columns: Any, values: Any, new_starts: Any, new_columns: Any, new_values: Any
) -> None:
    kept = np.uint64(0)
    new_starts[0] = 0
    for row in range(len(starts) - 1):
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            new_columns[kept], new_values[kept] = columns[entry], values[entry]
            kept += np.uint64(values[entry] != 0)  # a branch here would be a coin toss
        new_starts[row + 1] = kept
