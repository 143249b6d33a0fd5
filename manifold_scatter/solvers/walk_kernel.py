"""The compiled loop behind :mod:`.walk_powers`.

A panel of up to 16 columns is one vector per node, held in a few *slots* of scratch memory. A
short program says what to do with the slots. Running all of it on one small graph before the next
keeps the slots in the first-level cache; running one instruction at a time on all rows lets
threads share one large graph. The products, their adjoint and their gradient differ only in
their programs.
"""

from typing import Any

import numpy as np
from numba import prange

from ..jit import inner_kernel, parallel_kernel
from .lanes import load, load_part, store, store_part, total, zeros

# An instruction is (operation, slot, first, last, row, start, count). `mixture` stands for
# Σ_s weights[row, s] · slot s over first ≤ s < last; `start` and `count` place a panel.
LOAD = 0  # slot ← inward · source panel
STEP = 1  # slot ← one step of the walk from slot `first`
MIX = 2  # slot ← mixture
ADD = 3  # slot ← slot + mixture
STORE = 4  # target panel ← outward · mixture
FLUSH = 5  # target panel ← outward · slot
DOT = 6  # sums[row, s] += ⟨outward · target panel, slot s⟩, using `slot` as scratch
SKIP = 7

# Longer sums are taken in runs, so that single precision holds at hubs.
_RUN = 1024


@parallel_kernel
def run_programs(
    programs: np.ndarray,
    blocks: np.ndarray,
    costs: np.ndarray,
    matrix: Any,
    rates: Any,
    source: Any,
    target: Any,
    weights: np.ndarray,
    slots: np.ndarray,
    sums: np.ndarray,
    like: Any,
) -> None:
    """Run every program on every block of rows, shared among ``len(sums)`` workers.

    ``costs`` are the blocks' cumulative shares of the work. ``slots`` is ``(workers, slots,
    rows · lanes)``; with one set for several workers, the blocks are parts of one graph.
    ``source`` and ``target`` are (flat array, row stride, scale of each row).
    """
    for worker in prange(len(sums)):
        is_shared = len(slots) == 1 and len(sums) > 1
        own = slots[0 if is_shared else np.int64(worker)]
        for block in range(len(blocks) - 1):
            rows = (blocks[block], blocks[block + 1], 0 if is_shared else blocks[block])
            share = (costs[block + 1] - costs[block]) / len(programs)
            for panel in range(len(programs)):
                if int((costs[block] + (panel + 0.5) * share) * len(sums)) == worker:
                    data = (source, target, weights, sums[worker])
                    _run(programs[panel], rows, matrix, rates, data, own, like)


@inner_kernel
def _run(
    program: np.ndarray, rows: Any, matrix: Any, rates: Any, data: Any, slots: Any, like: Any
) -> None:
    source, target, weights, sums = data
    top, bottom, base = rows
    for line in range(len(program)):
        operation, slot, first, last, row, start, count = program[line]
        into = slots[slot]
        if operation == STEP:
            _step(matrix, rates, rows, slots[first], into, like)
        elif operation in (LOAD, DOT):
            values, stride, scales = source if operation == LOAD else target
            for node in range(top, bottom):
                panel = load_part(values, start + node * stride, count, like)
                store(into, (node - base) * len(like), panel * scales[np.uint64(node)])
            for other in range(first, last):
                sums[row, other] += _dot(into, slots[other], top - base, bottom - base, like)
        elif operation != SKIP:
            values, stride, scales = target
            reads, writes = operation in (ADD, FLUSH), operation in (STORE, FLUSH)
            flat, size, factors = slots[0], slots.shape[1], weights[row]
            leading, trailing = factors[first], factors[last - 1]
            for node in range(top, bottom):
                place = (node - base) * len(like)
                mixture = load(into, place, like) if reads else zeros(like)
                if last - first == 2:  # a difference of two levels, the usual band
                    mixture += load(flat, first * size + place, like) * leading
                    mixture += load(flat, (first + 1) * size + place, like) * trailing
                else:
                    for other in range(first, last):
                        factor = factors[np.uint64(other)]
                        mixture += load(flat, other * size + place, like) * factor
                if writes:
                    scaled = mixture * scales[np.uint64(node)]
                    store_part(values, start + node * stride, count, scaled)
                else:
                    store(into, place, mixture)


@inner_kernel
def _step(matrix: Any, rates: Any, rows: Any, before: Any, after: Any, like: Any) -> None:
    """``y_i + Σ_j (y_j − y_i) w_ij / 2 d_i``: in this form constants stay exactly constant."""
    starts, neighbors, row_rates, first_node = matrix
    top, bottom, base = rows
    lanes, shift = len(like), (first_node + base) * len(like)

    def change(entry: Any, own: Any) -> Any:
        other = load(before, np.int64(neighbors[np.uint64(entry)]) * lanes - shift, like)
        return _weighted(other - own, rates, entry)

    entry = np.int64(starts[top])
    for node in range(top, bottom):
        end = np.int64(starts[np.uint64(node + 1)])
        own, flow = load(before, (node - base) * lanes, like), zeros(like)
        while end - entry >= 8:
            stop = min(end, entry + _RUN) - 3
            a = b = c = d = zeros(like)
            while entry < stop:
                a += change(entry, own)
                b += change(entry + 1, own)
                c += change(entry + 2, own)
                d += change(entry + 3, own)
                entry += 4
            flow += (a + b) + (c + d)
        # Most rows are short, and a loop would spend longer on its set-up than on their sums.
        left = end - entry
        if left & 1:
            flow += change(end - 1, own)
        if left & 2:
            flow += change(entry, own) + change(entry + 1, own)
            entry += 2
        if left & 4:
            flow += change(entry, own) + change(entry + 1, own)
            flow += change(entry + 2, own) + change(entry + 3, own)
        entry = end
        store(after, (node - base) * lanes, own + flow * row_rates[np.uint64(node)])


@inner_kernel
def _weighted(difference: Any, rates: Any, entry: Any) -> Any:
    if rates is None:  # decided when the kernel is compiled
        return difference
    return difference * rates[np.uint64(entry)]


@inner_kernel
def _dot(left: np.ndarray, right: np.ndarray, top: int, bottom: int, like: Any) -> float:
    lanes = len(like)

    def product(node: Any) -> Any:
        return load(left, node * lanes, like) * load(right, node * lanes, like)

    a = b = c = d = zeros(like)
    while top + 4 <= bottom:
        a += product(top)
        b += product(top + 1)
        c += product(top + 2)
        d += product(top + 3)
        top += 4
    for node in range(top, bottom):
        a += product(node)
    return total((a + b) + (c + d))
