"""A user's own node classification problem, from typed tables of edges, features and labels."""

import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from ..domains.graph import Graph
from ..errors import InputError, report_repair
from ..graphs.labels import class_numbers
from ..io.edge_list import node_name
from ..io.graphs import load_graph
from ..io.labels import UNLABELLED
from ..io.signal_tables import ids_beside_index
from ..io.signals import load_named_signal
from ..io.table_layout import name_key
from ..io.table_numbers import MISSING, is_number, shorten
from ..io.tables import Table, read_table
from .nodes import NodeDataset, Split, random_split

Source = str | os.PathLike[str]

_NODE_WORDS = ("node", "nodeid", "nodename", "vertex", "vertexid", "id", "name")
_CLASS_WORDS = ("label", "class", "category", "target")
_SPLIT_WORDS = ("split", "set", "subset", "role")
_PARTS = {
    **dict.fromkeys(("train", "training"), 0),
    **dict.fromkeys(("val", "valid", "validation", "dev"), 1),
    **dict.fromkeys(("test", "testing"), 2),
}
_SUMMARY_ROWS = {"", "total", "totals", "sum", "mean", "average"}
_UNKNOWN = {*MISSING, *UNLABELLED}


def load_node_tables(
    edges: Source,
    features: Source,
    labels: Source,
    *,
    label_column: str | None = None,
    decimal: str | None = None,
    **edge_options: Any,
) -> NodeDataset:
    """Join three tables by the nodes' names. ``features`` and ``labels`` may be one file.

    Parameters
    ----------
    edges
        Anything that :func:`~manifold_scatter.graphs.load_graph` reads, with its ``edge_options``.
    features
        A row of numbers for every node. Nodes that have a row and no edge are added to the graph.
    labels
        A node and its class, for some nodes or all. An optional column ``split`` holds ``train``,
        ``validation`` or ``test``; without it there are ten seeded 60/20/20 splits.
    label_column : optional
        The column of classes, by name or by number from ``"1"``, if its header does not say.
    """
    graph = _with_isolated(load_graph(edges, decimal=decimal, **edge_options), features, decimal)
    table = _read(labels, graph, decimal, min_columns=2)
    key = _node_column(table, graph, is_required=True) or 0
    split_column = table.find(*_SPLIT_WORDS)
    column = _class_column(table, {key, split_column}, label_column)
    rows = _rows(table, key, graph)
    texts = np.full(graph.n_nodes, "", object)
    texts[rows] = _classes(table, column)
    numbers, classes = class_numbers(texts, graph.n_nodes)
    if len(classes or ()) < 2:
        raise InputError(f"{labels}: column {column + 1} must hold two or more classes")
    if split_column in (None, column):
        splits = [random_split(numbers, 0.6, 0.2, seed=seed) for seed in range(10)]
    else:
        parts = np.full(graph.n_nodes, -1)
        parts[rows] = _parts(table, split_column)
        splits = [Split(*((parts == part) & (numbers >= 0) for part in range(3)))]
    is_shared = Path(features).resolve() == Path(labels).resolve()
    if is_shared and not table.names:
        raise InputError(f"{labels}: a table of both features and labels needs a header")
    answers = {name_key(table.names[column])} if table.names else set()
    values = _features(features, graph, answers, numbers, decimal, is_shared)
    return NodeDataset(Path(edges).stem, graph, values, numbers, splits, classes)


def _read(path: Source, graph: Graph, decimal: str | None, min_columns: int = 1) -> Table:
    words = {*_NODE_WORDS, *_CLASS_WORDS, *_SPLIT_WORDS}
    options: dict[str, Any] = {
        "decimal": decimal,
        "header_words": words,
        "min_columns": min_columns,
    }
    table = read_table(path, **options)
    if table.names or table.n_columns > 3 or table.n_rows < 2:
        return table
    # With no numbers below it, a header shows only by naming no node and no class.
    columns = list(map(table.text, range(table.n_columns)))
    known = {str(label).casefold() for label in graph.labels}
    if any(is_number(top) or top.casefold() in known or top in rest for top, *rest in columns):
        return table
    if words.isdisjoint(name_key(cells[0]) for cells in columns):
        report_repair(f"{table.place(0)}: took this row for the header")
    return read_table(path, header=True, **options)


def _node_column(table: Table, graph: Graph, is_required: bool = False) -> int | None:
    """The column that names most nodes, among the first, a declared one and those of text."""
    known, declared = {str(label).casefold() for label in graph.labels}, table.find(*_NODE_WORDS)
    texts = [column for column in range(table.n_columns) if not table.is_numeric(column)]
    classes = table.find(*_CLASS_WORDS)
    if is_required and classes == 0 and table.n_columns == 2:
        return 1
    counts = {
        column: len(known & {node_name(cell).casefold() for cell in table.text(column)})
        for column in ([] if declared is None else [declared]) + [0, *texts]
    }
    best = max(counts, key=counts.__getitem__)
    if best == 0 != declared and (own := ids_beside_index(table, known, classes)) is not None:
        return own
    return best if 2 * counts[best] > min(table.n_rows, len(known)) or best == declared else None


def _with_isolated(graph: Graph, features: Source, decimal: str | None) -> Graph:
    """A list of edges cannot name a node that has none."""
    if Path(features).suffix.lower() == ".npy" or features in graph.signals:
        return graph
    table = _read(features, graph, decimal)
    if table.n_rows <= graph.n_nodes or (key := _node_column(table, graph)) is None:
        return graph
    known = {str(label).casefold() for label in graph.labels} | _SUMMARY_ROWS
    names = dict.fromkeys(map(node_name, table.text(key)))
    extra = [name for name in names if name.casefold() not in known]
    if not extra:
        return graph
    report_repair(f"{features}: added {len(extra)} node(s) without edges: {shorten(extra[0])}, ...")
    blocks = graph.adjacency, scipy.sparse.csr_array((len(extra), len(extra)))
    return Graph(scipy.sparse.block_diag(blocks), labels=[*graph.labels, *extra])


def _class_column(table: Table, taken: set[int | None], wanted: str | None) -> int:
    if wanted is not None:
        return table.column(str(wanted))
    columns = [c for c in range(table.n_columns) if not table.names or table.names[c]]
    free = [column for column in columns if column not in taken]
    if (named := table.find(*_CLASS_WORDS)) in free:
        return named
    if len(free) != 1:
        raise InputError(
            f"{table.path}: it is ambiguous which column holds the classes; "
            "call it 'label', or name it (label_column= or --label-column)"
        )
    return free[0]


def _rows(table: Table, key: int, graph: Graph) -> list[int]:
    """The node of each row. Letter case matters only where it tells two nodes apart."""
    exact = {str(label): node for node, label in enumerate(graph.labels)}
    folded = {name.casefold(): node for name, node in exact.items()}
    folded = folded if len(folded) == len(exact) else {}
    nodes: dict[int, None] = {}
    for row, name in enumerate(map(node_name, table.text(key))):
        node = exact.get(name, folded.get(name.casefold()))
        if node is None or node in nodes:
            cause = "is not in the graph" if node is None else "is listed twice"
            raise InputError(f"{table.place(row)}: node {shorten(name)} {cause}")
        nodes[node] = None
    return list(nodes)


def _classes(table: Table, column: int) -> list[str]:
    """Each class in its commonest spelling; letter case and a final full stop make no new one."""
    cells = [" ".join(node_name(cell).split()) for cell in table.text(column)]
    keys = {
        cell: unicodedata.normalize("NFKC", cell).casefold().removesuffix(".")
        for cell, _ in Counter(cells).most_common()
    }
    spellings = {key: cell for cell, key in reversed(keys.items()) if key not in _UNKNOWN}
    # −1 marks a gap beside classes that count from zero, and is a class beside +1.
    if {"-1", "0"} <= spellings.keys():
        del spellings["-1"]
        report_repair(f"{table.path}: took the label -1 to mean unknown")
    if merged := [cell for cell, key in keys.items() if spellings.get(key, cell) != cell]:
        usual = spellings[keys[merged[0]]]
        report_repair(f"{table.path}: took {shorten(merged[0])} for the class {shorten(usual)}")
    return [spellings.get(keys[cell], "") for cell in cells]


def _parts(table: Table, column: int) -> Sequence[int]:
    words = [cell.lower() for cell in table.text(column)]
    for row, word in enumerate(words):
        if word not in _PARTS and word not in _UNKNOWN:
            raise InputError(
                f"{table.place(row)}: {shorten(word)} is not train, validation or test"
            )
    return [_PARTS.get(word, -1) for word in words]


def _features(
    source: Source,
    graph: Graph,
    answers: set[str],
    numbers: np.ndarray,
    decimal: str | None,
    is_shared: bool,
) -> np.ndarray:
    """The numeric columns, less any that holds the labels."""
    values, names = load_named_signal(source, graph, decimal=decimal)
    is_known = numbers >= 0

    def gives_away(column: np.ndarray, name: str) -> bool:
        if name in {*answers, "label", "class"} or name.removesuffix("mask") in _PARTS:
            return True
        # These words may also name a measurement, so the values decide.
        if name not in (*_CLASS_WORDS, "y"):
            return False
        pairs = set(zip(column[is_known], numbers[is_known], strict=True))
        return len(pairs) == len(set(column[is_known])) == len(set(numbers[is_known]))

    kept = [c for c, name in enumerate(names) if not gives_away(values[:, c], name_key(name))]
    if not kept:
        raise InputError(f"{source}: there is no column of features")
    if len(kept) < len(names) and not is_shared:
        report_repair(f"{source}: left the column of labels out of the features")
    values = values[:, kept]
    if len(gaps := np.argwhere(~np.isfinite(values))):
        node, name = str(graph.labels[gaps[0, 0]]), names[kept[gaps[0, 1]]]
        raise InputError(f"{source}: node {shorten(node)} has no finite value for {shorten(name)}")
    return values
