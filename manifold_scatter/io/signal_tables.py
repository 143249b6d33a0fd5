"""Signals in typed tables, whose rows may be keyed by node name or by vertex number."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import InputError, report_repair
from .edge_list import node_name
from .table_numbers import shorten
from .tables import Table, read_table

_KEYS = (
    *(noun + kind for noun in ("node", "vertex", "pixel", "point")
      for kind in ("", "id", "index", "idx", "number", "no")),
    "id", "index", "idx",
)  # fmt: skip
_NAME_KEYS = ("name", "label")


def read_signal_table(
    path: str | os.PathLike[str],
    domain: Any,
    columns: Sequence[str] | None,
    header: bool | None,
    decimal: str | None,
) -> tuple[np.ndarray, list[str]]:
    """The ``(n, C)`` values in the domain's order, and the channels' names."""
    table = read_table(path, header=header, decimal=decimal, header_words={*_KEYS, "value"})
    if header is None and _has_numbered_header(table, domain):
        return read_signal_table(path, domain, columns, True, decimal)
    labels = getattr(domain, "labels", None)
    names = None if labels is None else [node_name(str(label)) for label in labels]
    if table.n_rows == 1 and domain is not None and table.n_columns == domain.n_points > 1:
        values = table.numbers(missing=True).T
        if names and table.names:
            return values[_rows_by_name(table, table.names, [0] * len(values), names)], [""]
        return values, [""]
    key = _key_column(table, names)
    if columns is None:
        others = [column for column in range(table.n_columns) if column != key]
        named = [column for column in others if not table.names or table.names[column]]
        chosen = [column for column in named if table.is_numeric(column)] or named[-1:] or others
    else:
        chosen = list(map(table.column, columns))
    values = table.numbers(chosen, missing=True)
    channels = [table.names[column] if table.names else "" for column in chosen]
    if names is not None and key is not None:
        return values[_rows_by_name(table, table.text(key), range(table.n_rows), names)], channels
    if names is not None and not all(name.lstrip("-").isdecimal() for name in names):
        raise InputError(
            f"{path}: it is ambiguous which row belongs to which node; add a column of node names"
        )
    return (values if key is None else values[_rows_by_number(table, key)]), channels


def _has_numbered_header(table: Table, domain: Any) -> bool:
    """Whether one row too many is the ``0`` that pandas writes above an unnamed column."""
    if domain is None or table.names or (table.n_rows, table.n_columns) != (domain.n_points + 1, 1):
        return False
    first, *others = table.text(0)
    return first == "0" and not any(cell.lstrip("-").isdecimal() for cell in others)


def _key_column(table: Table, names: list[str] | None) -> int | None:
    """The column that says which point a row belongs to."""
    if table.n_columns == 1:
        return None
    if names is not None:
        known = set(names)

        def matches(column: int) -> int:
            return len(known.intersection(map(node_name, table.text(column))))

        texts = [column for column in range(table.n_columns) if not table.is_numeric(column)]
        named = table.find(*_KEYS, *_NAME_KEYS)
        best = max([*([] if named is None else [named]), *texts, 0], key=matches)
        is_declared = best == named or best in texts
        if not is_declared and (own := ids_beside_index(table, known)) is not None:
            return own
        return best if is_declared or matches(best) >= min(len(known), table.n_rows) else None
    if (named := table.find(*_KEYS)) is not None and table.is_numeric(named):
        return named
    if not table.is_numeric(0) or not _is_numbering(first := table.numbers([0], missing=True)):
        return None
    # Under a name of its own, a shuffled numbering may be data, such as ranks.
    return None if table.names and table.names[0] and (np.diff(first, axis=0) < 0).any() else 0


def ids_beside_index(table: Table, known: set[str], skip: int | None = None) -> int | None:
    """A named column of node numbers beside pandas' unnamed index, if the two agree."""
    if not table.names or table.names[0] or not table.is_numeric(0):
        return None
    for column in range(1, table.n_columns):
        if column == skip or not table.is_numeric(column):
            continue
        cells = list(map(node_name, table.text(column)))
        if len(known.intersection(cells)) < len(cells):
            continue
        index = list(map(node_name, table.text(0)))
        if cells == index or not known.issuperset(index):
            return column
        raise InputError(
            f"{table.path}: it is ambiguous whether the unnamed first column or "
            f"{shorten(table.names[column])} names the nodes; call that one 'node'"
        )
    return None


def _is_numbering(keys: np.ndarray) -> bool:
    """Whether these are the numbers from zero, or from one, in any order."""
    first = keys.min()
    return first in (0, 1) and np.array_equal(np.sort(keys, None), first + np.arange(keys.size))


def _rows_by_number(table: Table, key: int) -> np.ndarray:
    keys = table.numbers([key])[:, 0]
    order = keys.argsort(kind="stable")
    if not _is_numbering(keys):
        expected = (keys.min() == 1) + np.arange(len(keys))
        wrong = int((keys[order] != expected).argmax())
        raise InputError(
            f"{table.place(order[wrong])}: column {key + 1} must number every point once, but "
            f"{keys[order[wrong]]:g} comes where {expected[wrong]} should"
        )
    return order


def _rows_by_name(
    table: Table, cells: Sequence[str], places: Sequence[int], names: list[str]
) -> list[int]:
    rows: dict[str, int] = {}
    for row, name in enumerate(map(node_name, cells)):
        if rows.setdefault(name, row) != row:
            raise InputError(f"{table.place(places[row])}: node {shorten(name)} is listed twice")
    if not all(name in rows for name in names):
        folded_rows = {name.casefold(): row for name, row in rows.items()}
        folded_names = [name.casefold() for name in names]
        is_distinct = len(folded_rows) == len(rows) and len(set(folded_names)) == len(names)
        if is_distinct and folded_rows.keys() >= set(folded_names):
            rows, names = folded_rows, folded_names
    if absent := [name for name in names if name not in rows]:
        raise InputError(
            f"{table.path}: {len(absent)} of the graph's nodes have no row, such as "
            f"{shorten(absent[0])}"
        )
    if extra := rows.keys() - set(names):
        report_repair(
            f"{table.path}: left out {len(extra)} row(s) of nodes that are not in the graph, "
            f"such as {shorten(min(extra))}"
        )
    return [rows[name] for name in names]
