"""Meshes from files."""

import os

from ..domains.mesh import Mesh

MESH_SUFFIXES = (".obj", ".off", ".ply", ".stl")


def load_mesh(path: str | os.PathLike[str]) -> Mesh:
    """Read a triangle mesh."""
    import trimesh

    loaded = trimesh.load_mesh(path, process=False)
    loaded.merge_vertices(merge_tex=True, merge_norm=True)
    return Mesh(loaded)
