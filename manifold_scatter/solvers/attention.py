"""Additive attention over the entries of a sparse pattern, and its gradient, on the CPU.

Row ``i`` attends to its columns ``j``, separately in each head:

    ``e_ij = leaky(⟨z_i, a_own⟩ + ⟨z_j, a_other⟩)``, ``α_i = softmax(e_i)``, ``y_i = Σ_j α_ij z_j``.

``z`` is ``(columns, heads, width)``, and its first rows are also those that attend. Nothing of
the size ``entries × width`` is ever stored.
"""

from typing import Any

import numpy as np
from numba import prange
from numba.extending import intrinsic, register_jitable

from ..jit import inner_kernel, parallel_kernel, thread_count
from .aggregation import share
from .lanes import load_part, sign, store_part, total, zeros
from .recycling import recycled_empty

_LANES = 8

# Row starts, columns, and the order in which to visit the rows.
Pattern = tuple[np.ndarray, np.ndarray, np.ndarray]


def attention_weights(
    pattern: Pattern, z: np.ndarray, vectors: np.ndarray, slope: float
) -> tuple[np.ndarray, np.ndarray]:
    """``α`` as ``(entries, heads)``, and the scores ``(2, columns, heads)`` behind it.

    ``vectors`` is ``(2, heads, width)``: ``a_own``, then ``a_other``. No row is empty.
    """
    scores = recycled_empty((2, *z.shape[:2]), z.dtype)
    weights = recycled_empty((len(pattern[1]), z.shape[1]), z.dtype)
    _scores(z.reshape(-1), vectors.reshape(-1), z.shape[2], len(pattern[0]) - 1, scores, _like(z))
    flat, heads, like = weights.reshape(-1), z.shape[1], _like(z, _LANES)
    _logits(pattern, *scores.reshape(2, -1), z.dtype.type(slope), flat, heads, like)
    np.exp(weights, out=weights)  # NumPy's is vectorised
    _normalise(pattern, flat, heads, like)
    return weights, scores


def weighted_sums(pattern: Pattern, weights: np.ndarray, z: np.ndarray) -> np.ndarray:
    """``y``, of shape ``(rows, heads, width)``."""
    out = recycled_empty((len(pattern[0]) - 1, *z.shape[1:]), z.dtype)
    _sums(pattern, weights, z.reshape(-1), z.shape[2], out.reshape(-1), _like(z))
    return out


def attention_gradients(
    pattern: Pattern,
    transposed: tuple[np.ndarray, ...],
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
    to_logits, to_own = (
        recycled_empty(weights.shape, z.dtype),
        recycled_empty(gradient.shape[:2], z.dtype),
    )
    _agreements(pattern, outer, flat, width, to_logits, like)
    to_logits *= kept
    forward = (*scores.reshape(2, -1), weights.reshape(-1)), z.dtype.type(slope)
    results = to_logits.reshape(-1), to_own.reshape(-1)
    _to_logits(pattern, *forward, *results, z.shape[1], _like(z, _LANES))
    to_z, to_vectors = (
        recycled_empty(z.shape, z.dtype),
        np.zeros((thread_count(), vectors.size), z.dtype),
    )
    known = flat, vectors.reshape(-1), kept, outer, to_logits, to_own
    _column_gradients(transposed, known, width, to_z.reshape(-1), to_vectors, like)
    return to_z, to_vectors.sum(axis=0).reshape(vectors.shape)


def _like(z: np.ndarray, lanes: int = 0) -> tuple[Any, ...]:
    return (z.dtype.type(0),) * (lanes or (_LANES if z.shape[2] <= _LANES else 2 * _LANES))


@register_jitable(forceinline=True, _nrt=False)  # a call would cost more than the product
def _dot(left: Any, start: int, right: Any, other_start: int, width: int, like: Any) -> Any:
    sums = load_part(left, start, width, like) * load_part(right, other_start, width, like)
    for done in range(len(like), width, len(like)):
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


@intrinsic
def _larger(typing: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return left(left, right), generate


@intrinsic
def _ratio(typing: Any, left: Any, right: Any) -> Any:
    return left(left, right), lambda context, builder, _, arguments: builder.fdiv(*arguments)


@parallel_kernel
def _logits(
    pattern: Any, own: Any, other: Any, slope: Any, out: Any, heads: int, like: Any
) -> None:
    """``e_ij − max_j e_ij``, whose exponential cannot overflow. The lanes are heads."""
    starts, columns, order = pattern
    for visit in prange(len(order)):
        row = order[visit]
        first, last = starts[row], starts[row + 1]
        for head in range(0, heads, _LANES):
            count, largest = heads - head, zeros(like)
            here = load_part(own, row * heads + head, count, like)
            for entry in range(first, last):
                score = here + load_part(other, columns[entry] * heads + head, count, like)
                logit = _larger(score, score * slope)
                largest = _larger(largest, logit) if entry > first else logit
                store_part(out, entry * heads + head, count, logit)
            for entry in range(first, last):
                logit = load_part(out, entry * heads + head, count, like)
                store_part(out, entry * heads + head, count, logit - largest)


@parallel_kernel
def _normalise(pattern: Any, weights: Any, heads: int, like: Any) -> None:
    starts, _, order = pattern
    for visit in prange(len(order)):
        first, last = starts[order[visit]], starts[order[visit] + 1]
        for head in range(0, heads, _LANES):
            mass, count = zeros(like), heads - head
            for entry in range(first, last):
                mass += load_part(weights, entry * heads + head, count, like)
            for entry in range(first, last):
                weight = load_part(weights, entry * heads + head, count, like)
                store_part(weights, entry * heads + head, count, _ratio(weight, mass))


@parallel_kernel
def _sums(pattern: Any, weights: Any, z: Any, width: int, out: Any, like: Any) -> None:
    (starts, columns, order), heads = pattern, weights.shape[1]
    for visit in prange(len(order)):
        row = order[visit]
        for head in range(heads):
            for done in range(0, width, len(like)):
                sums, offset, count = zeros(like), head * width + done, width - done
                for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                    other = load_part(z, columns[entry] * heads * width + offset, count, like)
                    sums += other * weights[entry, head]
                store_part(out, row * heads * width + offset, count, sums)


@parallel_kernel
def _agreements(pattern: Any, outer: Any, z: Any, width: int, out: Any, like: Any) -> None:
    """``⟨outer_i, z_j⟩`` for each entry and head."""
    (starts, columns, order), heads = pattern, out.shape[1]
    for visit in prange(len(order)):
        row = order[visit]
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            for head in range(heads):
                here, there = (row * heads + head) * width, (columns[entry] * heads + head) * width
                out[entry, np.uint64(head)] = _dot(outer, here, z, there, width, like)


@parallel_kernel
def _to_logits(
    pattern: Any, known: Any, slope: Any, changes: Any, to_own: Any, heads: int, like: Any
) -> None:
    """Turn ``changes``, the gradient of ``log α`` before normalising, into that of the scores."""
    starts, columns, order = pattern
    own, other, weights = known
    for visit in prange(len(order)):
        row = order[visit]
        for head in range(0, heads, _LANES):
            mean, sums, count = zeros(like), zeros(like), heads - head
            here = load_part(own, row * heads + head, count, like)
            for entry in range(starts[row], starts[row + 1]):
                mean += load_part(changes, entry * heads + head, count, like)
            for entry in range(starts[row], starts[row + 1]):
                place = entry * heads + head
                score = here + load_part(other, columns[entry] * heads + head, count, like)
                change = load_part(changes, place, count, like)
                change = change - load_part(weights, place, count, like) * mean
                change = change * slope + change * _larger(sign(score), zeros(like)) * (1 - slope)
                store_part(changes, place, count, change)
                sums += change
            store_part(to_own, row * heads + head, count, sums)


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
    starts, rows, order, entries = transposed
    z, vectors, kept, outer, to_logits, to_own = known
    heads, to_vectors = kept.shape[1], all_sums[worker]
    for visit in range(*share(starts, worker, len(all_sums))):
        node = order[visit]
        for head in range(heads):
            own = to_own[node, head] if node < len(to_own) else z.dtype.type(0)
            for done in range(0, width, len(like)):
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
