"""Numerical factorisation of ``A − σI`` by dense fronts, in float64 and without pivoting.

Each panel of pivots, with diagonal block ``F11`` and ``F21`` below it, is stored as the matrix
``[F11⁻¹; −F21 F11⁻¹]``, so that a solve is nothing but matrix products.
"""

import numpy as np
from numba import prange

from ..jit import inner_kernel, parallel_kernel
from ..memory import require_memory
from .blocks import aligned_empty
from .elimination import PANEL, Elimination, Fronts
from .products import as_matrix, multiply

# The Schur complement's triangle is updated in strips of this many rows.
_STRIP = 16
# Scratch for a panel, ahead of each front, is under _HEAD * (size + _HEAD) values.
_HEAD = 96


def factorize(elimination: Elimination, shift: float, keep: bool) -> tuple[np.ndarray, np.ndarray]:
    """The pivots of ``A − shift·I = L D Lᵀ``, and its panels if ``keep``.

    By Sylvester's law, as many pivots are negative as eigenvalues lie below ``shift``.
    """
    matrix, shares = elimination.matrix, elimination.shares
    n, stride = matrix.shape[0], int(elimination.sizes.max()) + _HEAD
    n_values, scratch_size = keep * elimination.n_values, 8 * (stride * (stride + 16) // 8)
    workers = len(shares) - 2
    require_memory(
        8 * (n_values + elimination.update_size + workers * scratch_size),
        f"factoring a matrix of {n:,} rows",
    )
    values, pivots = aligned_empty((n_values,), np.float64), np.empty(n)
    updates, scratch = (
        np.empty(elimination.update_size),
        aligned_empty((workers, scratch_size), np.float64),
    )
    positions = np.empty((workers, n + stride), np.int32)
    for nodes, stage in elimination.stages:
        _factor_shares(
            stage,
            nodes,
            *elimination.fronts,
            matrix.indptr,
            matrix.indices,
            matrix.data,
            float(shift),
            elimination.update_starts,
            updates,
            scratch,
            positions,
            values,
            pivots,
        )
    return pivots, values


@inner_kernel
def _padded(width: int) -> int:
    """Products run on whole vectors; the extra columns hold values that nothing reads."""
    return (width + 7) & -8


@parallel_kernel
def _factor_shares(
    shares: np.ndarray,
    nodes: np.ndarray,
    starts: np.ndarray,
    first_nodes: np.ndarray,
    row_starts: np.ndarray,
    rows: np.ndarray,
    value_starts: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    shift: float,
    update_starts: np.ndarray,
    updates: np.ndarray,
    scratch: np.ndarray,
    positions: np.ndarray,
    values: np.ndarray,
    pivots: np.ndarray,
) -> None:
    for share in prange(len(shares) - 1):
        fronts = Fronts(starts, first_nodes, row_starts, rows, value_starts)
        space, position = scratch[share], positions[share]
        for node in nodes[shares[share] : shares[share + 1]]:
            size, n_pivots = (
                row_starts[node + 1] - row_starts[node],
                starts[node + 1] - starts[node],
            )
            front = as_matrix(space[_HEAD * (size + _HEAD) :], size, _padded(size) + 8)
            _assemble(node, fronts, indptr, indices, data, shift, front, position)
            _add_children(node, fronts, front, update_starts, updates, position)
            own_pivots = pivots[starts[node] : starts[node + 1]]
            _eliminate(front, own_pivots, values[value_starts[node] :], space)
            _keep_update(updates[update_starts[node] :], front, n_pivots)


@inner_kernel
def _assemble(
    node: int,
    fronts: Fronts,
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    shift: float,
    front: np.ndarray,
    position: np.ndarray,
) -> None:
    """Start the upper triangle of a front from the matrix's own entries."""
    rows = fronts.rows[fronts.row_starts[node] : fronts.row_starts[node + 1]]
    for place in range(len(rows)):
        position[rows[place]] = place
        tail = front[place, max(place - _STRIP, 0) :]
        for column in range(len(tail)):
            tail[column] = 0.0
    for place in range(fronts.starts[node + 1] - fronts.starts[node]):
        pivot = rows[place]
        front[place, place] = -shift
        for entry in range(indptr[pivot], indptr[pivot + 1]):
            if indices[entry] >= pivot:
                front[place, position[indices[entry]]] += data[entry]


@inner_kernel
def _add_children(
    node: int,
    fronts: Fronts,
    front: np.ndarray,
    update_starts: np.ndarray,
    updates: np.ndarray,
    position: np.ndarray,
) -> None:
    child, targets = node - 1, position[fronts.starts[-1] :]
    while child >= fronts.first_nodes[node]:
        n_pivots = fronts.starts[child + 1] - fronts.starts[child]
        rows = fronts.rows[fronts.row_starts[child] + n_pivots : fronts.row_starts[child + 1]]
        for place in range(len(rows)):
            targets[place] = position[rows[place]]
        read = update_starts[child]
        for place in range(len(rows)):
            line, columns, source = (
                front[targets[place]],
                targets[place : len(rows)],
                updates[read:],
            )
            for column in range(len(columns)):
                line[np.uint32(columns[column])] += source[column]
            read += len(columns)
        child = fronts.first_nodes[child] - 1


@inner_kernel
def _keep_update(complement: np.ndarray, front: np.ndarray, first: int) -> None:
    """Pack the upper triangle of what is left of a front, for its parent."""
    written = 0
    for place in range(first, len(front)):
        source, target = front[place, place : len(front)], complement[written:]
        for column in range(len(source)):
            target[column] = source[column]
        written += len(source)


@inner_kernel
def _eliminate(
    front: np.ndarray,
    pivots: np.ndarray,
    values: np.ndarray,
    space: np.ndarray,
) -> None:
    """Eliminate a front's pivots, a panel at a time."""
    size, written = len(front), 0
    block = as_matrix(space, PANEL, 2 * PANEL + 8)
    solved = as_matrix(space[block.size :], PANEL, _padded(size) + 8)
    scaled = as_matrix(space[block.size + solved.size :], PANEL, _padded(size) + 8 + PANEL)
    for first in range(0, len(pivots), PANEL):
        width = min(PANEL, len(pivots) - first)
        last = first + width
        rest, padded = size - last, _padded(size - last)
        _invert_lower(front[first:last, first:last], block, pivots[first:last])
        inverse = block[:width, width : 2 * width]

        # With U = L11⁻¹ F12, the Schur complement is F22 − Uᵀ D⁻¹ U.
        multiply(solved[:, :padded], inverse, front[first:, last:], 1.0, False, None, None, 0)
        for row in range(width):
            factor, source, target = -1 / pivots[first + row], solved[row], scaled[row, PANEL:]
            for column in range(padded):
                target[column] = factor * source[column]
            for column in range(width):
                scaled[row, PANEL - width + column] = -factor * inverse[row, column]
        for top in range(0, rest, _STRIP):
            strip = front[last + top :, last + top : last + padded]
            left = solved[:width, top : min(top + _STRIP, rest)].T
            multiply(strip, left, scaled[:, PANEL + top :], 1.0, True, None, None, 0)

        if len(values):
            panel = as_matrix(values[written:], width + rest, width)
            left = scaled[:width, PANEL - width : PANEL + rest].T
            multiply(panel, left, inverse, 1.0, False, None, None, 0)
            written += panel.size


@inner_kernel
def _invert_lower(diagonal: np.ndarray, block: np.ndarray, pivots: np.ndarray) -> None:
    """Gaussian elimination on ``[F11 | I]``, which leaves ``L11⁻¹`` on the right."""
    width = len(pivots)
    for row in range(width):
        line = block[row]
        for column in range(2 * _padded(width) + 8):
            line[column] = 0.0
        for column in range(row, width):
            line[column] = diagonal[row, column]
        line[width + row] = 1.0
    for row in range(width):
        pivots[row] = block[row, row]
        below, own = (
            block[row + 1 :, row + 1 : row + 1 + _padded(width)],
            block[row : row + 1, row + 1 :],
        )
        multiply(below, own[:, : width - row - 1].T, own, -1 / pivots[row], True, None, None, 0)
