"""Additive attention over the entries of a sparse pattern, and its gradient, on the CPU.

Row ``i`` attends to its columns ``j``, separately in each head:

    ``e_ij = leaky(⟨z_i, a_own⟩ + ⟨z_j, a_other⟩)``, ``α_i = softmax(e_i)``, ``y_i = Σ_j α_ij z_j``.

``z`` is ``(columns, heads, width)``, and its first rows are also those that attend. Nothing of
the size ``entries × width`` is ever stored.
"""

from typing import Any

import numpy as np
from numba import prange

from ..jit import inner_kernel, parallel_kernel, thread_count
from .aggregation import share
from .lanes import load_part, store_part, total, zeros

_LANES = 8

Pattern = tuple[np.ndarray, np.ndarray]


def attention_weights(
    pattern: Pattern, z: np.ndarray, vectors: np.ndarray, slope: float
) -> tuple[np.ndarray, np.ndarray]:
    """``α`` as ``(entries, heads)``, and the scores ``(2, columns, heads)`` behind it.

    ``vectors`` is ``(2, heads, width)``: ``a_own``, then ``a_other``. No row is empty.
    """
    scores = np.empty((2, *z.shape[:2]), z.dtype)
    weights = np.empty((len(pattern[1]), z.shape[1]), z.dtype)
    _scores(z.reshape(-1), vectors.reshape(-1), z.shape[2], len(pattern[0]) - 1, scores, _like(z))
    _logits(*pattern, scores, z.dtype.type(slope), weights)
    np.exp(weights, out=weights)  # NumPy's is vectorised
    _normalise(pattern[0], weights)
    return weights, scores


def weighted_sums(pattern: Pattern, weights: np.ndarray, z: np.ndarray) -> np.ndarray:
    """``y``, of shape ``(rows, heads, width)``."""
    out = np.empty((len(pattern[0]) - 1, *z.shape[1:]), z.dtype)
    _sums(*pattern, weights, z.reshape(-1), z.shape[2], out.reshape(-1), _like(z))
    return out


def attention_gradients(
    pattern: Pattern,
    transposed: tuple[np.ndarray, np.ndarray, np.ndarray],
    state: tuple[np.ndarray, ...],
    slope: float,
    gradient: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The gradients of ``z`` and ``vectors``, given that of ``y``.

    ``transposed`` is the pattern by columns, and each of its entries' place in ``pattern``.
    ``state`` is ``z``, ``vectors``, the scores, ``α``, and ``α`` after dropout.
    """
    z, vectors, scores, weights, kept = state
    flat, outer, width, like = z.reshape(-1), gradient.reshape(-1), z.shape[2], _like(z)
    to_logits, to_own = np.empty_like(weights), np.empty(gradient.shape[:2], z.dtype)
    forward = flat, scores, weights, kept, z.dtype.type(slope)
    _row_gradients(*pattern, *forward, outer, width, to_logits, to_own, like)
    to_z, to_vectors = np.empty_like(z), np.zeros((thread_count(), vectors.size), z.dtype)
    known = flat, vectors.reshape(-1), kept, outer, to_logits, to_own
    _column_gradients(transposed, known, width, to_z.reshape(-1), to_vectors, like)
    return to_z, to_vectors.sum(axis=0).reshape(vectors.shape)


def _like(z: np.ndarray) -> tuple[Any, ...]:
    return (z.dtype.type(0),) * _LANES


@inner_kernel
def _dot(left: Any, start: int, right: Any, other_start: int, width: int, like: Any) -> Any:
    sums = load_part(left, start, width, like) * load_part(right, other_start, width, like)
    for done in range(_LANES, width, _LANES):
        factor = load_part(right, other_start + done, width - done, like)
        sums += load_part(left, start + done, width - done, like) * factor
    return total(sums)


@parallel_kernel
def _scores(z: Any, vectors: Any, width: int, n_rows: int, scores: Any, like: Any) -> None:
    heads = scores.shape[2]
    for node in prange(scores.shape[1]):
        for head in range(heads):
            place = (np.int64(node) * heads + head) * width
            if node < n_rows:
                scores[0, node, head] = _dot(z, place, vectors, head * width, width, like)
            scores[1, node, head] = _dot(z, place, vectors, (heads + head) * width, width, like)


@parallel_kernel
def _logits(starts: Any, columns: Any, scores: Any, slope: Any, out: Any) -> None:
    """``e_ij − max_j e_ij``, whose exponential cannot overflow."""
    for row in prange(len(starts) - 1):
        first, last = np.uint64(starts[row]), np.uint64(starts[row + 1])
        for head in range(out.shape[1]):
            own, largest = scores[0, row, head], out.dtype.type(-np.inf)
            for entry in range(first, last):
                score = own + scores[1, np.uint64(columns[entry]), head]
                out[entry, head] = logit = max(score, slope * score)
                largest = max(largest, logit)
            for entry in range(first, last):
                out[entry, head] -= largest


@parallel_kernel
def _normalise(starts: Any, weights: Any) -> None:
    for row in prange(len(starts) - 1):
        first, last = np.uint64(starts[row]), np.uint64(starts[row + 1])
        for head in range(weights.shape[1]):
            mass = weights.dtype.type(0)
            for entry in range(first, last):
                mass += weights[entry, head]
            inverse = weights.dtype.type(1) / mass
            for entry in range(first, last):
                weights[entry, head] *= inverse


@parallel_kernel
def _sums(starts: Any, columns: Any, weights: Any, z: Any, width: int, out: Any, like: Any) -> None:
    heads = weights.shape[1]
    for row in prange(len(starts) - 1):
        for head in range(heads):
            for done in range(0, width, _LANES):
                sums, offset = zeros(like), head * width + done
                for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                    other = load_part(
                        z, columns[entry] * heads * width + offset, width - done, like
                    )
                    sums += other * weights[entry, head]
                store_part(out, np.int64(row) * heads * width + offset, width - done, sums)


@parallel_kernel
def _row_gradients(
    starts: Any,
    columns: Any,
    z: Any,
    scores: Any,
    weights: Any,
    kept: Any,
    slope: Any,
    outer: Any,
    width: int,
    to_logits: Any,
    to_own: Any,
    like: Any,
) -> None:
    heads = weights.shape[1]
    for row in prange(len(starts) - 1):
        first, last = np.uint64(starts[row]), np.uint64(starts[row + 1])
        for head in range(heads):
            place = (np.int64(row) * heads + head) * width
            mean = own = weights.dtype.type(0)
            for entry in range(first, last):
                other = (columns[entry] * heads + head) * width
                to_logits[entry, head] = kept[entry, head] * _dot(
                    outer, place, z, other, width, like
                )
                mean += to_logits[entry, head]
            for entry in range(first, last):
                score = scores[0, row, head] + scores[1, np.uint64(columns[entry]), head]
                change = to_logits[entry, head] - weights[entry, head] * mean
                change *= weights.dtype.type(1) if score > 0 else slope
                to_logits[entry, head] = change
                own += change
            to_own[row, head] = own


@parallel_kernel
def _column_gradients(
    transposed: Any, known: Any, width: int, to_z: Any, to_vectors: Any, like: Any
) -> None:
    for worker in prange(len(to_vectors)):
        _column_run(transposed, known, width, to_z, to_vectors, worker, like)


@inner_kernel
def _column_run(
    transposed: Any, known: Any, width: int, to_z: Any, all_sums: Any, worker: int, like: Any
) -> None:
    starts, rows, entries = transposed
    z, vectors, kept, outer, to_logits, to_own = known
    heads, to_vectors = kept.shape[1], all_sums[worker]
    for node in range(*share(starts, worker, len(all_sums))):
        for head in range(heads):
            own = to_own[node, head] if node < len(to_own) else z.dtype.type(0)
            for done in range(0, width, _LANES):
                sums, other = zeros(like), z.dtype.type(0)
                offset, count = head * width + done, width - done
                for place in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                    entry = np.uint64(entries[place])
                    above = load_part(outer, rows[place] * heads * width + offset, count, like)
                    sums += above * kept[entry, head]
                    other += to_logits[entry, head]
                values = load_part(z, node * heads * width + offset, count, like)
                for start, factor in ((offset, own), (heads * width + offset, other)):
                    sums += load_part(vectors, start, count, like) * factor
                    before = load_part(to_vectors, start, count, like)
                    store_part(to_vectors, start, count, before + values * factor)
                store_part(to_z, node * heads * width + offset, count, sums)
