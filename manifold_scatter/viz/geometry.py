"""Any domain as points, triangles and lines. Nothing else in ``viz`` asks for a domain's kind."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError

if TYPE_CHECKING:
    import pyvista

_SAMPLE_SIZE = 20_000


@dataclass(frozen=True)
class Drawing:
    """``(n, 3)`` points, one per row of a signal, with ``(m, 3)`` faces or ``(m, 2)`` edges."""

    points: np.ndarray
    faces: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.int64))
    edges: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), np.int64))

    @property
    def is_surface(self) -> bool:
        return len(self.faces) > 0

    @cached_property
    def is_flat(self) -> bool:
        """Whether everything lies in a plane of constant ``z``."""
        return bool(np.ptp(self.points[:, 2]) == 0)

    @cached_property
    def outline(self) -> np.ndarray:
        """The points that a picture must hold: all but unused vertices and far strays."""
        if self.is_surface:
            return self.points[np.bincount(self.faces.ravel(), minlength=len(self.points)) > 0]
        if len(self.edges):
            return self.points
        distances = np.linalg.norm(self.points - np.median(self.points, axis=0), axis=1)
        return self.points[distances <= 3 * np.quantile(distances, 0.95)]

    @cached_property
    def samples(self) -> np.ndarray:
        """Some thousands of points spread evenly over what is drawn."""
        rng = np.random.default_rng(0)
        if not self.is_surface:
            return rng.permutation(self.outline)[:_SAMPLE_SIZE]
        a, b, c = ((self.points[corner] - self.centre) / self.radius for corner in self.faces.T)
        areas = np.linalg.norm(np.cross(b - a, c - a), axis=1) + 1e-300
        chosen = self.faces[rng.choice(len(areas), _SAMPLE_SIZE, p=areas / areas.sum())]
        return np.einsum("sc,scd->sd", rng.dirichlet([1, 1, 1], _SAMPLE_SIZE), self.points[chosen])

    @cached_property
    def centre(self) -> np.ndarray:
        return (self.outline.min(axis=0) + self.outline.max(axis=0)) / 2

    @cached_property
    def radius(self) -> float:
        return float(np.linalg.norm(self.outline - self.centre, axis=1).max()) or 1.0

    def to_polydata(self, points: np.ndarray | None = None) -> "pyvista.PolyData":
        """The drawing for VTK, with its own points or with others in their place."""
        import pyvista

        points = self.points if points is None else points
        if self.is_surface:
            return pyvista.PolyData.from_regular_faces(points, self.faces)
        data = pyvista.PolyData(points)
        if len(self.edges):
            data.lines = pyvista.CellArray.from_regular_cells(self.edges)
        return data


def as_drawing(domain: Any, positions: Any = None) -> Drawing:
    """A mesh, cloud, sphere or graph, or a trimesh or PyVista object, as something to draw.

    ``positions``, ``(n, 2)`` or ``(n, 3)``, replace its own coordinates or a graph's layout.
    """
    if isinstance(domain, Drawing) and positions is None:
        return domain
    cells: dict[str, np.ndarray] = {}
    if hasattr(domain, "nside"):
        from .globe import sphere_surface

        domain = sphere_surface(domain)
    if hasattr(domain, "adjacency"):
        from .layout import graph_layout

        cells["edges"] = domain.to_edges()[0]
        points = graph_layout(domain.adjacency) if positions is None else np.zeros(domain.n_points)
    elif hasattr(domain, "regular_faces"):
        points, triangles = domain.points, domain.triangulate()
        if len(triangles.faces):
            cells["faces"] = triangles.regular_faces
    elif hasattr(domain, "vertices"):
        points, cells["faces"] = domain.vertices, getattr(domain, "faces", np.zeros((0, 3)))
    elif hasattr(domain, "points"):
        points = domain.points
    else:
        raise InputError(
            f"cannot draw a {type(domain).__name__}; pass the mesh, point cloud, sphere or graph"
        )
    coordinates = np.array(points if positions is None else positions, dtype=np.float64)
    if coordinates.ndim != 2 or len(coordinates) != len(points):
        raise InputError(f"positions must have shape ({len(points)}, 3), got {coordinates.shape}")
    if not (coordinates.size and np.isfinite(coordinates).all()):
        raise InputError("the positions to draw must be finite, and there must be some")
    indices = {name: np.array(cell, dtype=np.int64) for name, cell in cells.items()}
    # VTK reads out of bounds, and crashes, on a wrong index.
    if any(((cell < 0) | (cell >= len(points))).any() for cell in indices.values()):
        raise InputError(f"a face refers to a vertex outside 0 to {len(points) - 1}")
    return Drawing(_in_three_dimensions(coordinates), **indices)


def _in_three_dimensions(points: np.ndarray) -> np.ndarray:
    """Fewer coordinates are padded, and more give way to the three principal components."""
    if points.shape[1] <= 3:
        return np.pad(points, ((0, 0), (0, 3 - points.shape[1])))
    centred = points - points.mean(axis=0)
    axes = np.linalg.svd(centred[:: len(points) // 2000 + 1], full_matrices=False)[2][:3]
    return _in_three_dimensions(centred @ axes.T)
