"""Panels as one glTF scene of coloured copies side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import trimesh
from trimesh.exchange.gltf import export_glb, export_gltf

from .colours import Panel
from .scene import Scene

_EDGES = "edges of the graph"
_MAX_BALLS = 5000


def gltf_bytes(scene: Scene, panels: Sequence[Panel], columns: int, *, binary: bool) -> bytes:
    """A self-contained ``.glb`` or ``.gltf`` file, with a node named after each panel."""
    model, edges = trimesh.Scene(), scene.drawing.edges
    if len(edges):
        segments = list(map(trimesh.path.entities.Line, edges))
        grey = np.full((len(edges), 3), 70, np.uint8)
        model.geometry[_EDGES] = trimesh.path.Path3D(
            segments, scene.points, colors=grey, process=False
        )
    for index, panel in enumerate(panels):
        row, column = divmod(index, columns)
        place = trimesh.transformations.translation_matrix(
            [*(1.1 * scene.extent * [column, -row]), 0]
        )
        # glTF's vertex colours are linear in light, and a colour map's are not.
        shape = _coloured(
            scene, np.round(255 * panel.colormap(panel.fractions) ** 2.2).astype(np.uint8)
        )
        shape.metadata["limits"] = panel.limits
        model.add_geometry(shape, geom_name=panel.title, transform=place)
        if len(edges):
            model.graph.update(f"{_EDGES} {index}", matrix=place, geometry=_EDGES)
    if binary:
        return export_glb(model, tree_postprocessor=_make_matte)
    files = export_gltf(
        model, merge_buffers=True, embed_buffers=True, tree_postprocessor=_make_matte
    )
    return files["model.gltf"]


def _coloured(scene: Scene, colours: np.ndarray) -> Any:
    points, faces = scene.points, scene.drawing.faces
    if not scene.drawing.is_surface:
        if len(points) > _MAX_BALLS:
            return trimesh.PointCloud(points, colours)
        # Viewers draw a point as one pixel, so a few points become balls.
        ball, radius = trimesh.creation.icosahedron(), min(scene.spacing / 2, 0.04)
        faces = (ball.faces + len(ball.vertices) * np.arange(len(points))[:, None, None]).reshape(
            -1, 3
        )
        points = (points[:, None] + radius * ball.vertices).reshape(-1, 3)
        colours = colours.repeat(len(ball.vertices), axis=0)
    return trimesh.Trimesh(points, faces, vertex_colors=colours, process=False)


def _make_matte(tree: dict[str, Any]) -> None:
    """The default material is metallic and one-sided."""
    tree["materials"] = [{"pbrMetallicRoughness": {"metallicFactor": 0}, "doubleSided": True}]
    for mesh in tree["meshes"]:
        for primitive in mesh["primitives"]:
            primitive["material"] = 0
