"""Panels as one glTF scene of coloured copies side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import trimesh
from trimesh.exchange.gltf import export_glb, export_gltf

from .colours import Panel
from .scene import Scene


def gltf_bytes(scene: Scene, panels: Sequence[Panel], columns: int, *, binary: bool) -> bytes:
    """A self-contained ``.glb`` or ``.gltf`` file, with a node named after each panel."""
    drawing, model = scene.drawing, trimesh.Scene()
    for index, panel in enumerate(panels):
        row, column = divmod(index, columns)
        points = scene.points + np.array([*(1.1 * scene.extent * [column, -row]), 0])
        # glTF's vertex colours are linear in light, and a colour map's are not.
        colours = np.round(255 * panel.colormap(panel.fractions) ** 2.2).astype(np.uint8)
        if drawing.is_surface:
            shape: Any = trimesh.Trimesh(
                points, drawing.faces, vertex_colors=colours, process=False
            )
        else:
            shape = trimesh.PointCloud(points, colours)
        shape.metadata["limits"] = panel.limits
        model.add_geometry(shape, geom_name=panel.title)
        if len(drawing.edges):
            segments = trimesh.path.entities.Line
            lines = trimesh.path.Path3D(list(map(segments, drawing.edges)), points, process=False)
            model.add_geometry(lines, geom_name=f"{panel.title}, edges")
    if binary:
        return export_glb(model, tree_postprocessor=_make_matte)
    files = export_gltf(
        model, merge_buffers=True, embed_buffers=True, tree_postprocessor=_make_matte
    )
    return files["model.gltf"]


def _make_matte(tree: dict[str, Any]) -> None:
    """The default material is metallic and one-sided."""
    tree["materials"] = [{"pbrMetallicRoughness": {"metallicFactor": 0}, "doubleSided": True}]
    for mesh in tree["meshes"]:
        for primitive in mesh["primitives"]:
            primitive["material"] = 0
