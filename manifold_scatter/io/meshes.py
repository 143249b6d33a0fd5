"""Meshes from files."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..domains.arrays import as_coordinates, as_signals
from ..domains.mesh import Mesh
from ..domains.topology import distinct_rows
from ..errors import InputError
from . import neuro
from .formats import gltf, obj, off, ply, stl, vtk
from .formats.contents import Contents, checked_size, reading

_READERS: dict[tuple[str, ...], Callable[[Path], Contents]] = {
    (".obj",): obj.read,
    (".off",): off.read,
    (".ply",): ply.read,
    (".stl",): stl.read,
    (".glb", ".gltf"): gltf.read,
    (".vtk", ".vtp", ".vtu"): vtk.read,
    neuro.GIFTI_SUFFIXES: neuro.read_gifti,
    neuro.FREESURFER_SUFFIXES: neuro.read_freesurfer,
}
MESH_SUFFIXES = tuple(suffix for suffixes in _READERS for suffix in suffixes)


def load_mesh(path: str | os.PathLike[str]) -> Mesh:
    """Read an OBJ, OFF, PLY, STL, glTF, GLB, VTK, VTP, VTU, GIFTI or FreeSurfer surface.

    Vertices keep the file's order and number, and their properties become ``mesh.signals``.
    STL and glTF have no such order: equal positions are welded, in order of first appearance, and
    ``mesh.stored_index`` maps the stored vertices to the welded ones.
    """
    with reading(path) as file:
        return mesh_from(read_contents(file), os.fspath(path))


def read_contents(path: Path) -> Contents:
    """What a file in one of the mesh formats holds, with or without faces."""
    checked_size(path)
    for suffixes, reader in _READERS.items():
        if path.name.lower().endswith(suffixes):
            return reader(path)
    if neuro.is_freesurfer_surface(path):
        return neuro.read_freesurfer(path)
    raise InputError(
        f"unknown extension {path.suffix!r}; meshes are OBJ, OFF, PLY, STL, GLB, glTF, VTK, VTP, "
        "VTU, GIFTI or FreeSurfer, and point clouds also XYZ, PCD, CSV or NPY"
    )


def mesh_from(contents: Contents, source: str) -> Mesh:
    if not contents.needs_welding:
        return Mesh(contents.points, contents.faces, contents.signals, source=source)
    points = as_coordinates(contents.points, "vertex")
    first, stored_index = distinct_rows(points)
    signals = {}
    for name, values in as_signals(contents.signals, len(points)).items():
        totals = np.zeros((len(first), *values.shape[1:]))
        np.add.at(totals, stored_index, values)
        signals[name] = (totals.T / np.bincount(stored_index)).T
    mesh = Mesh(points[first], stored_index[contents.faces], signals, source=source)
    mesh.stored_index = stored_index
    return mesh
