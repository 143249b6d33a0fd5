"""Point clouds from files."""

import os
from pathlib import Path

import numpy as np

from ..domains.point_cloud import PointCloud
from ..domains.repairs import counted
from ..domains.topology import distinct_rows
from .formats import pcd, point_table
from .formats.contents import Contents, checked_size, reading
from .meshes import read_contents
from .packed import plain_suffix
from .tables import TEXT_SUFFIXES

_TABLE_SUFFIXES = (*point_table.SPATIAL_SUFFIXES, *TEXT_SUFFIXES)
CLOUD_SUFFIXES = (".ply", ".pcd", ".npy", *_TABLE_SUFFIXES)


def load_point_cloud(
    path: str | os.PathLike[str], *, decimal: str | None = None, coordinates: int | None = None
) -> PointCloud:
    """Read a PLY, XYZ, PCD, CSV or NPY cloud, or the vertices of any mesh file.

    Points keep the file's order, and their other properties become ``cloud.signals``. In a table,
    the columns named x, y and z are the coordinates. For a table or an array that leaves it open,
    ``coordinates`` says how many of the leading columns are, and ``decimal`` is ``"."`` or ``","``.
    """
    with reading(path) as file:
        return cloud_from(read_points(file, decimal, coordinates), os.fspath(path))


def read_points(path: Path, decimal: str | None, coordinates: int | None) -> Contents:
    """What a file in a cloud or a mesh format holds."""
    suffix = path.suffix.lower()
    if suffix == ".npy":
        return point_table.read_array(path, coordinates)
    if plain_suffix(path) in _TABLE_SUFFIXES:
        checked_size(path)
        return point_table.read(path, decimal, coordinates)
    return pcd.read(path) if suffix == ".pcd" else read_contents(path)


def cloud_from(contents: Contents, source: str) -> PointCloud:
    points, stored_index, repairs = contents.points, None, []
    kept: np.ndarray | slice = slice(None)
    if contents.needs_welding:
        kept, stored_index = distinct_rows(np.asarray(points, np.float64))
    elif contents.has_gaps and (is_gap := np.isnan(points).any(axis=1)).any():
        kept, stored_index = ~is_gap, np.where(is_gap, -1, np.cumsum(~is_gap) - 1)
        gaps = counted(int(is_gap.sum()), "point")
        repairs = [f"dropped {gaps} that the scanner marked as missing (NaN); see stored_index"]
    signals = {name: values[kept] for name, values in contents.signals.items()}
    cloud = PointCloud(points[kept], signals, source=source)
    cloud.stored_index = stored_index
    cloud.repairs.report(repairs)
    return cloud
