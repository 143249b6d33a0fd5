"""Adjacency matrices in Matrix Market files, read with the line of every entry."""

import os
import re

import numpy as np

from ..errors import InputError
from ..memory import require_memory
from .edge_list import EdgeList
from .table_layout import WHITESPACE
from .table_lines import decode_lines, read_limited
from .tables import Table

MAX_NODES = 50_000_000

_BANNER = re.compile(
    r"%+matrixmarket\s+matrix\s+(coordinate|array)\s+(real|double|integer|pattern)\s+(general|symmetric)"
)
_BYTES_PER_NODE = 120


def read_matrix_market(path: str | os.PathLike[str]) -> EdgeList:
    """The entries of a real, square matrix, whose nodes are named ``"1"`` to ``"n"``."""
    lines = decode_lines(path, read_limited(path))
    numbers = [number for number, line in enumerate(lines, 1) if line.lstrip()[:1] not in "%"]
    first = next((line.strip() for line in lines if line.strip()), "")
    if not first:
        raise InputError(f"{path}: the file is empty")
    if not (banner := _BANNER.fullmatch(first.lower())):
        raise InputError(
            f"{path}, line 1: expected '%%MatrixMarket matrix', then coordinate or array; real, "
            "integer or pattern; and general or symmetric"
        )
    if not numbers:
        raise InputError(f"{path}: truncated: the file ends before the matrix's size")
    is_sparse, is_symmetric = banner[1] == "coordinate", banner[3] == "symmetric"
    n, count = _size(f"{path}, line {numbers[0]}", lines[numbers[0] - 1], is_sparse, is_symmetric)
    del numbers[0]
    if len(numbers) != count:
        cause = "truncated" if len(numbers) < count else "too many entries"
        raise InputError(f"{path}: {cause}: {count:,} are declared and {len(numbers):,} present")
    require_memory(_BYTES_PER_NODE * n, f"the {n:,} nodes of {path}")
    width = (2 if banner[2] == "pattern" else 3) if is_sparse else 1
    values = np.zeros((0, width))
    if numbers:
        rows = [lines[number - 1] for number in numbers]
        values = Table(path, rows, numbers, WHITESPACE, width, None, None).numbers()
    if is_sparse:
        pairs = values[:, :2] - 1
        if (is_bad := ((pairs < 0) | (pairs >= n) | (pairs % 1 != 0)).any(axis=1)).any():
            line = numbers[is_bad.argmax()]
            raise InputError(f"{path}, line {line}: indices must be whole numbers from 1 to {n}")
    else:  # column by column, and only the lower triangle of a symmetric matrix
        pairs = np.transpose(np.triu_indices(n) if is_symmetric else np.divmod(np.arange(count), n))
    weights = None if width == 2 else values[:, -1]
    labels = list(map(str, range(1, n + 1)))
    return EdgeList(pairs.astype(np.int64), weights, labels, numbers, is_matrix=not is_symmetric)


def _size(place: str, line: str, is_sparse: bool, is_symmetric: bool) -> tuple[int, int]:
    """The number of nodes, and of entries that must follow."""
    words = line.split()
    if len(words) != 2 + is_sparse or not all(re.fullmatch(r"\d{1,30}", word) for word in words):
        raise InputError(
            f"{place}: expected the numbers of rows, columns{' and entries' * is_sparse}"
        )
    n, n_columns, *count = map(int, words)
    if n != n_columns:
        raise InputError(f"{place}: an adjacency matrix must be square, got {n} by {n_columns}")
    if not 0 < n <= MAX_NODES:
        raise InputError(f"{place}: a graph may have 1 to {MAX_NODES:,} nodes, got {n:,}")
    return n, count[0] if is_sparse else n * (n + 1) // 2 if is_symmetric else n * n
