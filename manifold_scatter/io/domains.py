"""Any domain from a file, by its extension and its content."""

import importlib
import inspect
import os
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .packed import plain_suffix
from .tables import TEXT_SUFFIXES, Table, read_table

KINDS = ("mesh", "cloud", "graph", "sphere")

# No point cloud is this small.
_FEW_ROWS = 20


def load(path: str | os.PathLike[str], kind: str | None = None, **options: Any) -> Any:
    """A ``Mesh``, ``PointCloud``, ``Graph`` or ``Sphere``, whichever the file holds.

    ``kind`` is ``"mesh"``, ``"cloud"``, ``"graph"`` or ``"sphere"``. It is needed only for an
    unusual extension, or for a table that could list either points or edges. ``options`` go to
    the reader, such as :func:`~manifold_scatter.graphs.load_graph`.
    """
    if kind not in (None, *KINDS):
        raise InputError(f"kind must be one of {', '.join(KINDS)}; got {kind!r}")
    if not Path(path).is_file():
        cause = "it is a folder" if Path(path).is_dir() else "no such file"
        raise InputError(f"{path}: cannot read: {cause}")
    reader = _reader(kind or _kind_of(path, options))
    accepted = inspect.signature(reader).parameters
    if foreign := [name for name in options if name not in accepted and name != "decimal"]:
        raise InputError(f"{path}: the option {foreign[0]!r} does not apply to this kind of file")
    return reader(path, **{name: value for name, value in options.items() if name in accepted})


def _reader(kind: str) -> Any:
    module, name = {
        "mesh": ("meshes", "load_mesh"),
        "cloud": ("clouds", "load_point_cloud"),
        "shape": ("shapes", "load_shape"),
        "graph": ("graphs", "load_graph"),
        "sphere": ("healpix", "load_healpix"),
    }[kind]
    return getattr(importlib.import_module(f".{module}", __package__), name)


def _kind_of(path: str | os.PathLike[str], options: dict[str, Any]) -> str:
    # Each family of readers is imported only once the cheaper ones are ruled out.
    from .graphs import GRAPH_SUFFIXES

    name, suffix = Path(path).name.lower(), plain_suffix(path)
    if suffix in GRAPH_SUFFIXES:
        return "graph"
    if suffix in (*TEXT_SUFFIXES, ".npy"):
        if "weight" in options or "symmetrize" in options:
            return "graph"
        if "coordinates" in options:
            return "cloud"
        return _kind_of_array(path) if suffix == ".npy" else _kind_of_table(path, options)
    from .clouds import CLOUD_SUFFIXES
    from .meshes import MESH_SUFFIXES

    if name.endswith(MESH_SUFFIXES):
        return "shape"
    if suffix in CLOUD_SUFFIXES:
        return "cloud"
    from .healpix import HEALPIX_SUFFIXES

    if name.endswith(HEALPIX_SUFFIXES):
        return "sphere"
    from .neuro import is_freesurfer_surface

    if is_freesurfer_surface(path):
        return "mesh"
    raise InputError(
        f"{path}: unknown extension; expected a mesh (OBJ, OFF, PLY, STL, glTF, VTK, GIFTI), a "
        "cloud (XYZ, PCD, NPY, CSV), a graph (CSV, MTX, GraphML) or a HEALPix map (FITS)"
    )


def _kind_of_array(path: str | os.PathLike[str]) -> str:
    from .npy import read_npy

    array = read_npy(path)
    return "graph" if array.ndim == 2 and np.array_equal(array, array.T) else "cloud"


def _kind_of_table(path: str | os.PathLike[str], options: dict[str, Any]) -> str:
    from .edge_tables import EDGE_WORDS, is_adjacency, named_ends

    table = read_table(
        path,
        header=options.get("header"),
        decimal=options.get("decimal"),
        header_words=EDGE_WORDS | {"x", "y", "z"},
        min_columns=2,
    )
    has_axes = table.find("x") is not None and table.find("y") is not None
    if has_axes != bool(named_ends(table)):
        return "cloud" if has_axes else "graph"
    if is_adjacency(table):
        return "graph"
    first = int(bool(table.names) and table.n_columns > 2 and not (table.names or [])[0])
    is_numeric = [table.is_numeric(first), table.is_numeric(first + 1)]
    if not any(is_numeric):
        return "graph"
    if all(is_numeric):
        ends = table.numbers([first, first + 1])
        if (ends % 1).any():
            return "cloud"
        if _reads_as_edges(table, ends, range(first + 2, table.n_columns)):
            return "graph"
    raise InputError(
        f"{path}: the rows are ambiguous: points, or edges; add a header (x,y,z or source,target), "
        "or say which (kind= or --as, with cloud or graph)"
    )


def _reads_as_edges(table: Table, ends: np.ndarray, rest: range) -> bool:
    """Whether two columns of whole numbers cannot well be the coordinates of pixels or voxels."""
    if len(ends) <= _FEW_ROWS or not all(map(table.is_numeric, rest)):
        return True
    if len(rest) > 1 or not np.isin(ends[:, 0], ends[:, 1]).any():
        return False
    cells, ids = ends[:, 0] + 1j * ends[:, 1], np.unique(ends)
    is_simple = (ends[:, 0] != ends[:, 1]).all() and len(np.unique(cells)) == len(cells)
    if is_simple and ids[0] in (0, 1) and ids[-1] - ids[0] == len(ids) - 1:
        return True
    if rest and not (table.numbers(rest, missing=True) % 1).any():
        return False
    # Most points of a raster have a neighbour in the next row and one in the next column.
    return min(np.isin(cells + step, cells).mean() for step in (1, 1j)) < 0.3
