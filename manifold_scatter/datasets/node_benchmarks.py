"""The public benchmarks of node classification; see ``datasets/node-classification.md``."""

import gzip
import json
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from ..errors import InputError
from ..io.archives import read_arrays
from ..io.formats.contents import checked_size, reading
from .download import find_data
from .nodes import NodeDataset, Split, random_split, undirected
from .plain_pickles import checked_rows, read_plain_pickle

_PLANETOID = "https://github.com/kimiyoung/planetoid/raw/master/data/"
_GEOM_GCN = "https://raw.githubusercontent.com/graphdml-uiuc-jlu/geom-gcn/"
_GEOM_GCN_REVISIONS = {"texas": "master", "chameleon": "f1fc0d14b3b019c562737240d06ec83b07d16a8f"}
_GRAPH2GAUSS = "https://github.com/abojchevski/graph2gauss/raw/master/data/"
_FILTERED = "https://github.com/yandex-research/heterophilous-graphs/raw/main/data/"
_WIKI_CS = "https://github.com/pmernyei/wiki-cs-dataset/raw/master/dataset/data.json"
_CHECKSUMS = {
    "planetoid/ind.pubmed.allx": (
        "sha256:508e538e2abdccdd54c4d3e9f49d638b4af7107d85845f66ddea5a5152658b7e"
    )
}
_PLANETOID_VALIDATION = 500
_DBLP_VALIDATION = 125  # per class: as many in all as Planetoid has
_N_SPLITS = 10

Finder = Callable[..., Path]


def load_nodes(
    name: str, data: str | os.PathLike[str] | None = None, *, download: bool = False
) -> NodeDataset:
    """One of :data:`NODE_DATASETS`, as an undirected graph, with its public splits.

    DBLP and CoraFull have none, and get ten seeded ones from :func:`random_split`. See
    :func:`find_data` for ``data`` and ``download``.
    """
    spellings = {known.replace("-", ""): known for known in _READERS}
    known = spellings.get("".join(filter(str.isalnum, str(name).lower())))
    if known is None:
        raise InputError(f"{name!r} is not one of {', '.join(_READERS)}; a folder goes in data=")

    def find(place: str, url: str, *alternatives: str) -> Path:
        options = {"url": url, "checksum": _CHECKSUMS.get(place), "alternatives": alternatives}
        return find_data(place, data, download=download, **options)  # type: ignore[arg-type]

    return _READERS[known](known, find)


@contextmanager
def _parsing(path: Path) -> Iterator[Path]:
    """A file that is not in its format gives an error that names it."""
    with reading(path):
        if not path.is_dir():
            checked_size(path)
        try:
            yield path
        except InputError:
            raise
        except (ValueError, TypeError, LookupError, EOFError, OverflowError, zlib.error) as error:
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:150]
            raise InputError(f"not in the data set's format ({cause})") from None


def _planetoid(name: str, find: Finder) -> NodeDataset:
    parts: dict[str, Any] = {}
    for part in ("y", "allx", "ally", "tx", "ty", "graph", "test.index"):
        file = f"ind.{name}.{part}"
        with _parsing(find(f"planetoid/{file}", _PLANETOID + file)) as path:
            is_text = part == "test.index"
            parts[part] = np.loadtxt(path, int, ndmin=1) if is_text else read_plain_pickle(path)
    with _parsing(path.parent):
        n, n_train, tested = len(parts["graph"]), len(parts["y"]), parts["test.index"]
        # Citeseer has nodes that are in neither list: they have no features and no label.
        rows = np.concatenate([np.arange(len(parts["ally"])), tested])
        if len(np.unique(rows)) < len(rows):
            raise InputError(f"ind.{name}.test.index repeats a node, or names a training node")
        stacked = scipy.sparse.vstack([parts["allx"], parts["tx"]], format="coo")
        entries = stacked.data.astype(np.float32), (rows[stacked.row], stacked.col)
        features = scipy.sparse.csr_array(entries, shape=(n, stacked.shape[1]))
        labels, indicators = np.full(n, -1), np.vstack([parts["ally"], parts["ty"]])
        labels[rows] = np.where(indicators.any(axis=1), indicators.argmax(axis=1), -1)
        nodes, end = np.arange(n), min(n_train + _PLANETOID_VALIDATION, len(parts["ally"]))
        split = Split(nodes < n_train, (nodes >= n_train) & (nodes < end), np.isin(nodes, tested))
        return NodeDataset(name, _from_lists(parts["graph"].items(), n), features, labels, [split])


def _geom_gcn(name: str, find: Finder) -> NodeDataset:
    def locate(place: str, revision: str = _GEOM_GCN_REVISIONS[name]) -> Path:
        local = f"geom_gcn/{place}"
        return find(local, f"{_GEOM_GCN}{revision}/{place}", f"{local}.gz", place)

    with _parsing(locate(f"new_data/{name}/out1_node_feature_label.txt")) as path:
        numbers, rows, classes = zip(*(line.split("\t") for line in _body(path)), strict=True)
        order = np.argsort(np.array(numbers, int))
        if not np.array_equal(np.array(numbers, int)[order], np.arange(len(order))):
            raise InputError("the nodes must be numbered from 0, once each")
        features = scipy.sparse.csr_array(np.loadtxt(rows, np.float32, delimiter=",", ndmin=2))
        labels = np.array(classes, int)[order]
    with _parsing(locate(f"new_data/{name}/out1_graph_edges.txt")) as path:
        graph = undirected(np.loadtxt(_body(path), int, ndmin=2), len(labels))
    splits = []
    for number in range(_N_SPLITS):
        path = locate(f"splits/{name}_split_0.6_0.2_{number}.npz", "master")
        masks = read_arrays(path, ("train_mask", "val_mask", "test_mask")).values()
        splits.append(Split(*(mask != 0 for mask in masks)))
    with _parsing(path.parent):
        return NodeDataset(name, graph, features[order], labels, splits)


def _graph2gauss(name: str, find: Finder) -> NodeDataset:
    folder, file = ("dblp", "dblp.npz") if name == "dblp" else ("corafull", "cora.npz")
    path = find(f"{folder}/{file}", _GRAPH2GAUSS + file)
    parts = ("data", "indices", "indptr", "shape")
    keys = {matrix: [f"{matrix}_{part}" for part in parts] for matrix in ("adj", "attr")}
    arrays = read_arrays(path, [*keys["adj"], *keys["attr"], "labels"])
    with _parsing(path):
        links, features = (
            checked_rows(*map(arrays.__getitem__, names[:3]), shape=arrays[names[3]])
            for names in keys.values()
        )
        graph, labels = (
            undirected(np.column_stack(links.nonzero()), links.shape[0]),
            arrays["labels"],
        )
        held = _DBLP_VALIDATION if name == "dblp" else 30
        splits = [random_split(labels, 20, held, seed=seed) for seed in range(_N_SPLITS)]
        return NodeDataset(name, graph, features.astype(np.float32), labels.astype(int), splits)


def _filtered(name: str, find: Finder) -> NodeDataset:
    path = find("heterophilous/chameleon_filtered.npz", f"{_FILTERED}chameleon_filtered.npz")
    names = ("node_features", "node_labels", "edges", "train_masks", "val_masks", "test_masks")
    features, labels, edges, *masks = read_arrays(path, names).values()
    with _parsing(path):
        splits = [Split(*(mask != 0 for mask in triple)) for triple in zip(*masks, strict=True)]
        graph = undirected(edges, len(labels))
        return NodeDataset(name, graph, scipy.sparse.csr_array(features), labels, splits)


def _wiki_cs(name: str, find: Finder) -> NodeDataset:
    with _parsing(find("wiki-cs/data.json", _WIKI_CS, "wikics/data.json")) as path:
        content = json.loads(path.read_bytes())
        labels, test = np.array(content["labels"], int), np.array(content["test_mask"], bool)
        # The source sets two groups aside, for stopping and for tuning; here they do both.
        masks = (np.array(content[f"{part}_masks"], bool) for part in ("train", "val", "stopping"))
        splits = [Split(a, b | c, test) for a, b, c in zip(*masks, strict=True)]
        graph = _from_lists(enumerate(content["links"]), len(labels))
        return NodeDataset(name, graph, np.array(content["features"], np.float32), labels, splits)


def _from_lists(neighbors: Any, n_nodes: int) -> Any:
    pairs = [(node, other) for node, others in neighbors for other in others]
    return undirected(np.array(pairs).reshape(-1, 2), n_nodes)


def _body(path: Path) -> list[str]:
    """The lines below the header."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as stream:
        return [line for line in map(str.strip, stream) if line][1:]


_READERS = {
    "cora": _planetoid,
    "citeseer": _planetoid,
    "pubmed": _planetoid,
    "dblp": _graph2gauss,
    "corafull": _graph2gauss,
    "wiki-cs": _wiki_cs,
    "texas": _geom_gcn,
    "chameleon": _geom_gcn,
    "chameleon-filtered": _filtered,
}
NODE_DATASETS = tuple(_READERS)
