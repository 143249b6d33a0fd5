"""The TU collection of graph classification data sets (Morris et al., 2020)."""

import lzma
import os
import re
import zipfile
import zlib
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..domains.edges import simple_adjacency
from ..domains.graph import Graph
from ..errors import InputError
from ..memory import require_memory
from .download import find_data

TU_URL = "https://www.chrsmrrs.com/graphkerneldatasets/"

_NAMES = {
    name.lower(): name
    for name in [
        *("COLLAB", "DD", "ENZYMES", "IMDB-BINARY", "IMDB-MULTI", "MUTAG", "NCI1", "NCI109"),
        *("PROTEINS", "PTC_MR", "REDDIT-BINARY", "REDDIT-MULTI-5K", "REDDIT-MULTI-12K"),
    ]
} | {
    "imdb-b": "IMDB-BINARY",
    "imdb-m": "IMDB-MULTI",
    "reddit-b": "REDDIT-BINARY",
    "reddit-5k": "REDDIT-MULTI-5K",
    "reddit-12k": "REDDIT-MULTI-12K",
}
# Peak memory per byte of text, measured on COLLAB.
_MEMORY_PER_BYTE = 5


@dataclass(frozen=True)
class GraphDataset:
    """Graphs with one class each.

    ``labels`` is ``(G,)``: text, or numbers from zero. Then ``classes[label]`` is the source's own
    number, which may be negative.
    """

    name: str
    graphs: list[Graph]
    labels: np.ndarray
    classes: np.ndarray | None = None

    def __repr__(self) -> str:
        return f"GraphDataset({self.name}, {len(self.graphs)} graphs)"


def load_tu(
    name: str, data: str | os.PathLike[str] | None = None, *, download: bool = False
) -> GraphDataset:
    """A TU data set, from ``tu/NAME.zip`` or the unpacked ``tu/NAME/`` under the data folder.

    Node labels become the signal ``"label"``, and node attributes the signal ``"attributes"``.
    Edge labels are left out. Self-loops and repeated edges, which several sets have, are dropped
    without a warning. See :func:`find_data` for ``data`` and ``download``.
    """
    name = _NAMES.get(name.lower(), name)
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"{name!r} is not the name of a TU data set; a folder goes in data=")
    path = find_data(
        f"tu/{name}.zip",
        data,
        url=f"{TU_URL}{name}.zip",
        download=download,
        alternatives=[f"tu/{name}", f"tu/{name}_A.txt"],
    )
    try:
        with ExitStack() as stack:
            if path.suffix == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(path))
                files = {
                    Path(member.filename).name: (member.file_size, lambda m=member: archive.open(m))
                    for member in archive.infolist()
                }
            else:
                found = path.rglob("*.txt") if path.is_dir() else path.parent.glob("*.txt")
                files = {f.name: (f.stat().st_size, lambda f=f: f.open("rb")) for f in found}
            return _read(name, files)
    except (InputError, OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path}: {error}") from error


def _read(name: str, files: dict[str, Any]) -> GraphDataset:
    def table(part: str, dtype: Any, rows: int | None = None, width: int | None = None) -> Any:
        return _table(f"{name}_{part}.txt", files, dtype, rows, width)

    owners = table("graph_indicator", np.int64, width=1)[:, 0]
    steps = np.diff(owners, prepend=0)
    if len(owners) == 0 or steps[0] != 1 or steps.min() < 0 or steps.max() > 1:
        raise InputError(f"{name}_graph_indicator.txt must count up from 1 without gaps")
    n, offsets = len(owners), np.append(np.flatnonzero(steps), len(owners))
    labels = table("graph_labels", np.int64, len(offsets) - 1, 1)[:, 0]
    signals = {}
    if f"{name}_node_labels.txt" in files:
        values = table("node_labels", np.int64, n)
        signals["label"] = values[:, 0] if values.shape[1] == 1 else values
    if f"{name}_node_attributes.txt" in files:
        signals["attributes"] = table("node_attributes", np.float64, n)

    edges = table("A", np.int64, width=2) - 1
    is_bad = ((edges < 0) | (edges >= n)).any(axis=1)
    if not is_bad.any():
        edges = edges.astype(np.int32)
        is_bad = owners[edges[:, 0]] != owners[edges[:, 1]]
    if is_bad.any():
        raise InputError(
            f"{name}_A.txt, edge {is_bad.argmax() + 1}: its ends are not two nodes of one graph"
        )
    adjacency = simple_adjacency(
        (edges[:, 0], edges[:, 1]), None, range(n), directed=False, symmetrize=None, report=False
    )
    classes, numbers = np.unique(labels, return_inverse=True)
    members = Graph.from_valid(adjacency, None, signals, offsets).unbatch()
    return GraphDataset(name, members, numbers, classes)


def _table(
    file: str, files: dict[str, Any], dtype: Any, rows: int | None, width: int | None
) -> np.ndarray:
    import pandas as pd

    if file not in files:
        raise InputError(f"{file} is missing")
    size, opener = files[file]
    require_memory(_MEMORY_PER_BYTE * size, f"reading {file}")
    with opener() as stream:
        try:
            values = pd.read_csv(stream, header=None, dtype=dtype, skipinitialspace=True).to_numpy()
        except pd.errors.EmptyDataError:
            values = np.zeros((0, width or 1), dtype)
        except (ValueError, OverflowError) as error:
            raise InputError(f"{file}: {' '.join(str(error).split())}") from error
    if rows not in (None, len(values)) or width not in (None, values.shape[1]):
        expected = (len(values) if rows is None else rows, width or values.shape[1])
        raise InputError(f"{file} holds a table of shape {values.shape}; expected {expected}")
    return values
