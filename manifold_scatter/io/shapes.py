"""A mesh or a point cloud, whichever a file holds."""

import os

from ..domains.mesh import Mesh
from ..domains.point_cloud import PointCloud
from .clouds import cloud_from, read_points
from .formats.contents import reading
from .meshes import mesh_from


def load_shape(path: str | os.PathLike[str], *, decimal: str | None = None) -> Mesh | PointCloud:
    """A :class:`Mesh` if the file has faces, and a :class:`PointCloud` otherwise."""
    with reading(path) as file:
        contents = read_points(file, decimal, None)
        return (mesh_from if contents.faces.size else cloud_from)(contents, os.fspath(path))
