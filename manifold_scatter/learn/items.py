"""The items of a collection: domains, other libraries' objects, or paths that are read in turn."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from ..domains.graph import Graph
from ..domains.graph_interchange import as_graph
from ..domains.mesh import as_mesh
from ..domains.point_cloud import PointCloud
from ..errors import InputError
from ..io.domains import load

# Of single things that have a length: NetworkX's and PyTorch Geometric's graphs, trimesh's clouds.
_MARKS_OF_ONE = ("is_multigraph", "edge_stores", "vertices")


def as_items(items: Any) -> list[Any]:
    """A list that is not empty. A batch of graphs is taken apart."""
    is_batch = hasattr(type(items), "edge_stores") and getattr(items, "batch", None) is not None
    if is_batch or isinstance(items, Graph) or hasattr(items, "ptr"):
        items = as_graph(items).unbatch()
    if isinstance(items, Iterator):
        raise InputError("expected a list, whose order the rows follow; pass sorted(…) or list(…)")
    is_single = any(hasattr(type(items), mark) for mark in _MARKS_OF_ONE)
    if is_single or isinstance(items, str | os.PathLike | Mapping) or not hasattr(items, "__len__"):
        raise InputError(f"expected a list of graphs or shapes, got one {type(items).__name__}")
    if len(items) == 0:
        raise InputError("the list of graphs or shapes is empty")
    return list(items)


def as_domain(item: Any, reading: Mapping[str, Any] | None = None) -> Any:
    """The item as a domain of this library. ``reading`` holds the arguments of ``load``."""
    if isinstance(item, str | os.PathLike):
        return load(item, **(reading or {}))
    if hasattr(item, "vertices") and not hasattr(item, "faces"):
        return PointCloud(item.vertices)
    if isinstance(item, Graph) or not (hasattr(item, "laplacian") or hasattr(item, "faces")):
        _refuse_bare_arrays(item)
        graph = as_graph(item)
        if graph.n_graphs > 1:
            raise InputError("it is a batch; pass the batch itself, or its unbatch()")
        return graph
    if hasattr(item, "n_cells") and item.n_cells == item.n_verts:  # PyVista's bare points
        return PointCloud(item)
    return item if hasattr(item, "laplacian") else as_mesh(item)


def about(item: Any, place: int, error: Exception) -> Exception:
    """The error, made to name the item's file or its place in the list."""
    name = os.fspath(item) if isinstance(item, str | os.PathLike) else f"item {place}"
    if not isinstance(error, InputError):
        error.add_note(f"while working on {name}")
        return error
    return error if str(error).startswith(name) else type(error)(f"{name}: {error}")


def _refuse_bare_arrays(item: Any) -> None:
    """Only a square matrix says by itself what it is: a graph."""
    if isinstance(item, tuple | list) and len(item) == 2 and getattr(item[0], "ndim", 0) == 2:
        raise InputError("it is a pair of arrays; wrap it as ms.Mesh(vertices, faces)")
    shape = tuple(getattr(item, "shape", ()))
    if shape and shape != 2 * shape[:1]:
        raise InputError(
            f"an array of shape {shape} is no adjacency matrix; wrap points in ms.PointCloud, "
            "and a HEALPix map in ms.Sphere.from_map"
        )
