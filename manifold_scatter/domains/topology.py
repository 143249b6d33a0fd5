"""Connectivity of triangle lists, in time linear in their length whatever the valences.

Side ``c`` of face ``f``, also called half-edge ``3 f + c``, runs from corner ``c`` to the next.
"""

from typing import NamedTuple

import numpy as np

from ..jit import kernel


class Edges(NamedTuple):
    """The undirected edges of a triangle list."""

    ends: np.ndarray  # (E, 2), lower index first, and ordered by it
    of_side: np.ndarray  # (3 F,), the edge under each half-edge
    n_faces: np.ndarray  # (E,), one on the boundary, above two where the mesh is not a manifold


def find_edges(faces: np.ndarray, n_vertices: int) -> Edges:
    """Number the edges of ``faces``, ``(F, 3)``."""
    sides = faces.size
    edges = Edges(np.empty((sides, 2), np.int32), *np.empty((2, sides), np.int32))
    scratch = np.full((2, n_vertices), -1, np.int32), np.empty((sides, 2), np.int32)
    count = _number_edges(faces, *scratch, *edges)
    return Edges(edges.ends[:count], edges.of_side, edges.n_faces[:count])


def first_equal_row(rows: np.ndarray) -> np.ndarray:
    """For each row of an int64 or float64 matrix, the index of the first row equal to it."""
    bits = np.ascontiguousarray(rows + 0.0 if rows.dtype.kind == "f" else rows)  # −0 becomes 0
    first = np.empty(len(rows), np.int64)
    table = np.full(1 << (2 * len(rows)).bit_length(), -1, np.int32)
    _hash_rows(bits.view(np.uint64), table, first)
    return first


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row first appears, and each row's number among the distinct ones."""
    first = first_equal_row(rows)
    is_first = first == np.arange(len(rows))
    return np.flatnonzero(is_first), np.cumsum(is_first)[first] - 1


def clean_faces(faces: np.ndarray) -> tuple[np.ndarray, int, int]:
    """The faces that remain, how many repeated a vertex, and how many repeated a face."""
    ordered = np.empty_like(faces)
    _sort_corners(faces, ordered)
    is_proper = (ordered[:, 0] != ordered[:, 1]) & (ordered[:, 1] != ordered[:, 2])
    keep = is_proper & (first_equal_row(ordered) == np.arange(len(faces)))
    n_proper, n_kept = int(np.count_nonzero(is_proper)), int(np.count_nonzero(keep))
    return faces if n_kept == len(faces) else faces[keep], len(faces) - n_proper, n_proper - n_kept


def lowest_connected(pairs: np.ndarray, n: int) -> np.ndarray:
    """For each of ``n`` items, the lowest one linked to it by ``pairs``, ``(m, 2)``."""
    labels = np.arange(n)
    _unite(np.ascontiguousarray(pairs, np.int32), labels)
    return labels


@kernel
def _number_edges(
    faces: np.ndarray,
    per_vertex: np.ndarray,
    chain: np.ndarray,
    ends: np.ndarray,
    of_side: np.ndarray,
    n_faces: np.ndarray,
) -> int:
    last_side, last_edge = per_vertex[0], per_vertex[1]
    for face in range(len(faces)):
        for corner in range(3):
            a, b = faces[face, corner], faces[face, corner + 1 if corner < 2 else 0]
            side, low = 3 * face + corner, min(a, b)
            chain[side, 0], chain[side, 1] = last_side[low], max(a, b)
            last_side[low] = side
    count = 0
    for low in range(len(last_side)):
        side, first_edge = last_side[low], count
        while side >= 0:
            high = chain[side, 1]
            if last_edge[high] < first_edge:
                last_edge[high] = count
                ends[count, 0], ends[count, 1], n_faces[count] = low, high, 0
                count += 1
            of_side[side] = last_edge[high]
            n_faces[last_edge[high]] += 1
            side = chain[side, 0]
    return count


@kernel
def _hash_rows(rows: np.ndarray, table: np.ndarray, first: np.ndarray) -> None:
    wrap, width = len(table) - 1, rows.shape[1]
    for row in range(len(rows)):
        code = np.uint64(0)
        for column in range(width):
            # Round floats differ in their high bits only, which a product alone would lose.
            code ^= rows[row, column]
            code = (code ^ (code >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(code >> np.uint64(32)) & wrap
        while table[slot] >= 0:
            column = 0
            while column < width and rows[table[slot], column] == rows[row, column]:
                column += 1
            if column == width:
                break
            slot = (slot + 1) & wrap
        if table[slot] < 0:
            table[slot] = row
        first[row] = table[slot]


@kernel
def _sort_corners(faces: np.ndarray, ordered: np.ndarray) -> None:
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        low, high = min(a, b, c), max(a, b, c)
        ordered[face, 0], ordered[face, 1], ordered[face, 2] = low, a + b + c - low - high, high


@kernel
def _unite(pairs: np.ndarray, parent: np.ndarray) -> None:
    for pair in range(len(pairs)):
        a, b = np.int64(pairs[pair, 0]), np.int64(pairs[pair, 1])
        while parent[a] != a:
            parent[a] = parent[parent[a]]
            a = parent[a]
        while parent[b] != b:
            parent[b] = parent[parent[b]]
            b = parent[b]
        parent[max(a, b)] = min(a, b)
    for item in range(len(parent)):
        parent[item] = parent[parent[item]]
