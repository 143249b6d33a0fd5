"""Typed tables of edges, or of an adjacency matrix."""

import os
import re

import numpy as np

from ..errors import InputError, report_repair
from .edge_list import EdgeList, node_name
from .table_layout import is_counting, name_key
from .table_numbers import MISSING, parse_numbers, shorten
from .tables import Table, read_table

_NOUNS = ("node", "vertex", "id", "name", "gene", "protein", "user", "nodeid")
# The names of an edge's two ends, in the order in which they are looked for.
_END_NAMES = [
    *((f"{a}{noun}", f"{b}{noun}") for noun in ("", *_NOUNS) for a, b in
      (("source", "target"), ("from", "to"), ("src", "dst"), ("source", "destination"))),
    *((f"{noun}{a}", f"{noun}{b}") for noun in _NOUNS for a, b in ("12", "ab")),
    ("origin", "destination"), ("sender", "receiver"), ("parent", "child"), ("head", "tail"),
    ("start", "end"), ("u", "v"), ("i", "j"),
]  # fmt: skip
_WEIGHTS = ("weight", "weights", "edgeweight", "w", "strength", "value", "count")
_NOT_WEIGHTS = (
    "id",
    "edgeid",
    "key",
    "index",
    "type",
    "label",
    "time",
    "timestamp",
    "date",
    "year",
)
_LENGTHS = ("distance", "dist", "length", "cost")
EDGE_WORDS = frozenset({*(name for pair in _END_NAMES for name in pair), *_WEIGHTS, *_NOUNS})

_WEIGHT_REMEDY = "name the column of weights, or ignore weights (weight= or --weight, --unweighted)"
_UNIX_TIME = re.compile(r"[1-9]\d{8,12}(?:\.\d+)?")
_WHOLE = re.compile(r"-?\d{1,18}")


def read_edge_table(
    path: str | os.PathLike[str],
    weight: str | bool | None,
    header: bool | None,
    decimal: str | None,
) -> EdgeList:
    """The edges in a table; see :func:`~manifold_scatter.graphs.load_graph`."""
    table = read_table(path, header=header, decimal=decimal, header_words=EDGE_WORDS, min_columns=2)
    if is_adjacency(table):
        return _from_matrix(table)
    ends = named_ends(table) or _first_two(table)
    pairs, labels = _number_nodes(table, ends)
    if header is None and table.names and not named_ends(table):
        if table.names[0] and any(table.names[end] in labels for end in ends):
            return read_edge_table(path, weight, False, decimal)
    elif header is None and not table.names and _may_be_header(table, pairs):
        first = [labels[node] for node in pairs[0]]
        if any(name_key(name) in EDGE_WORDS for name in first):
            return read_edge_table(path, weight, True, decimal)
        raise InputError(
            f"{table.place(0)}: {shorten(', '.join(first))} is ambiguous: a header, or an edge "
            "between nodes that occur nowhere else; say which (header= or --header, --no-header)"
        )
    if len({label.casefold() for label in labels}) < len(labels):
        report_repair(f"{path}: some names differ only in letter case; they are different nodes")
    return EdgeList(pairs, _weights(table, ends, weight), labels, table.line_numbers)


def named_ends(table: Table) -> tuple[int, int] | None:
    """The columns that the header names as the two ends of an edge."""
    keys = [name_key(name) for name in table.names or []]
    found = ((keys.index(a), keys.index(b)) for a, b in _END_NAMES if a in keys and b in keys)
    return next(found, None)


def is_adjacency(table: Table) -> bool:
    """Whether the table is a square matrix, bare or with the nodes' names on both sides."""
    if table.names and table.n_columns == table.n_rows + 1:
        across, down = table.names[1:], table.text(0)
        # A data frame may name only the columns, and number the rows.
        is_numbered = not table.names[0] and (is_counting(down) or is_counting(down, 1))
        if across == down or (is_numbered and table.n_rows > 4 and set(across).isdisjoint(down)):
            return not named_ends(table) or across == down
    if table.n_columns != table.n_rows or named_ends(table):
        return False
    if not all(map(table.is_numeric, range(table.n_columns))):
        return False
    matrix = table.numbers(missing=True)
    return table.n_rows > 4 or (not matrix.diagonal().any() and np.allclose(matrix, matrix.T))


def _from_matrix(table: Table) -> EdgeList:
    n, first = table.n_rows, table.n_columns - table.n_rows
    matrix = table.numbers(range(first, first + n))
    labels = list(map(node_name, table.names[first:] if table.names else map(str, range(n))))
    if len(set(labels)) < n:
        raise InputError(f"{table.path}: the header names a node twice")
    pairs = np.argwhere(matrix)
    lines = np.array(table.line_numbers)[pairs[:, 0]]
    return EdgeList(pairs, matrix[matrix != 0], labels, lines, is_matrix=True)


def _first_two(table: Table) -> tuple[int, int]:
    """The first two columns that are neither a data frame's index nor the weights."""
    keys = [name_key(name) for name in table.names or ["?"] * table.n_columns]
    skipped = ("", "index", "edgeid", *_WEIGHTS) if table.names else ()
    columns = [column for column, key in enumerate(keys) if key not in skipped]
    if len(columns) < 2:
        raise InputError(f"{table.path}: expected two columns of nodes, found {table.names}")
    return columns[0], columns[1]


def _number_nodes(table: Table, ends: tuple[int, int]) -> tuple[np.ndarray, list[str]]:
    import pandas as pd

    cells = np.empty((table.n_rows, 2), dtype=object)
    cells[:, 0], cells[:, 1] = map(table.text, ends)
    codes, spellings = pd.factorize(cells.ravel())
    merged, labels = pd.factorize(np.array(list(map(node_name, spellings)), dtype=object))
    pairs = merged[codes].reshape(-1, 2)
    # NA is a name among names, and a gap among numbers.
    is_numbered = all(_WHOLE.fullmatch(label) or label.lower() in MISSING for label in labels)
    gaps = MISSING if is_numbered else ("", "#n/a", "#ref!", "#div/0!", "#value!", "#name?")
    is_gap = np.array([label.lower() in gaps for label in labels])
    if is_gap.any():
        row = int(is_gap[pairs].any(axis=1).argmax())
        raise InputError(f"{table.place(row)}: the edge lacks one of its two nodes")
    if is_numbered:
        order = np.argsort(labels.astype(np.int64), kind="stable")
        pairs, labels = np.argsort(order)[pairs], labels[order]
    return pairs, labels.tolist()


def _may_be_header(table: Table, pairs: np.ndarray) -> bool:
    """With no numbers in the table, a header looks like an edge apart from all others."""
    has_numbers = any(map(table.is_numeric, range(table.n_columns)))
    return len(pairs) > 2 and not has_numbers and not np.isin(pairs[0], pairs[1:]).any()


def _weights(table: Table, ends: tuple[int, int], weight: str | bool | None) -> np.ndarray | None:
    others = [column for column in range(table.n_columns) if column not in ends]
    if weight is False:
        return None
    if others and not table.names and table.text(others[0])[0].startswith("{"):
        return _from_dictionaries(table, others, weight if isinstance(weight, str) else "weight")
    column = table.column(weight) if isinstance(weight, str) else _weight_column(table, others)
    return None if column is None else table.numbers([column])[:, 0]


def _weight_column(table: Table, others: list[int]) -> int | None:
    if table.names is None:
        if len(others) > 1 or not all(map(table.is_numeric, others)):
            raise InputError(
                f"{table.path}: without a header, the columns after the second are ambiguous; "
                + _WEIGHT_REMEDY
            )
        if others and all(map(_UNIX_TIME.fullmatch, table.text(others[0]))):
            raise InputError(
                f"{table.path}: the third column is ambiguous: times, or weights; {_WEIGHT_REMEDY}"
            )
        return others[0] if others else None
    if (named := table.find(*_WEIGHTS)) in others:
        return named
    keys = {column: name_key(table.names[column]) for column in others}
    numeric = [c for c in others if keys[c] not in ("", *_NOT_WEIGHTS) and table.is_numeric(c)]
    if not numeric:
        return None
    names = ", ".join(shorten(table.names[column]) for column in numeric[:5])
    # A large weight ties two nodes closely, and a large distance does the opposite.
    if len(numeric) > 1 or keys[numeric[0]] in _LENGTHS:
        raise InputError(f"{table.path}: the weights are ambiguous among {names}; {_WEIGHT_REMEDY}")
    report_repair(f"{table.path}: took the column {names} as the edges' weights")
    return numeric[0]


def _from_dictionaries(table: Table, columns: list[int], key: str) -> np.ndarray:
    """Weights from rows such as ``a b {'weight': 2.5}``, which NetworkX writes."""
    pattern = re.compile(rf"""['"]{re.escape(key)}['"]:\s*(?:np\.\w+\()?([^,}})\s]+)""")
    matches = (pattern.search(" ".join(row)) for row in zip(*map(table.text, columns), strict=True))
    return parse_numbers([match[1] if match else "1" for match in matches], " ", ".", table.place)
