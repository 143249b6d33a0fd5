"""Triangle meshes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..memory import require_memory
from .arrays import (
    as_coordinates,
    as_mask,
    as_signals,
    as_triangles,
    attributes_of,
    check_choice,
    fan,
    in_space,
    unstrip,
    usable_signals,
)
from .repairs import Repairs, counted, naming
from .surface import Surface
from .topology import clean_faces

if TYPE_CHECKING:
    from ..operators.sparse import SparseOperator

_BYTES_PER_FACE = 250
_DELAUNAY_BYTES_PER_FACE = 650


class Mesh:
    """A triangle mesh with named signals on its vertices, in the user's own numbering.

    Parameters
    ----------
    vertices : (n, 3) or (n, 2)
        Coordinates, in any unit. Or, alone, a ``trimesh.Trimesh`` or a ``pyvista.PolyData``.
    faces : (F, 3) int
        Vertex indices from 0. Wider rows, or lists of several lengths, are polygons, and are
        fanned from their first corner.
    signals : dict of (n,) or (n, C), optional
    source : str, optional
        What errors and warnings call the mesh.

    Attributes
    ----------
    vertices : (n, 3) float64
    faces : (F, 3) int64
        Without those that repeat a vertex, or another face in either winding.
    signals : dict of float64 arrays
    stored_index : (m,) int, or None
        If the file's vertices were welded, the row of ``vertices`` that each of them became.
    """

    def __init__(
        self,
        vertices: Any,
        faces: Any = None,
        signals: Mapping[str, Any] | None = None,
        *,
        source: str = "",
    ) -> None:
        self.repairs = Repairs(source)
        self.stored_index: np.ndarray | None = None
        with naming(source):
            attributes = attributes_of(vertices)
            if faces is None:
                vertices, faces = _take_apart(vertices)
            self.vertices, given = _checked(vertices, faces)
            n = self.n_points
            self.signals = as_signals(usable_signals(attributes, n), n) | as_signals(signals, n)
            self.faces, n_collapsed, n_repeated = clean_faces(given)
            if len(self.faces) == 0:
                raise InputError("every face is degenerate: each repeats a vertex")
        self._cleaning = _cleaning_messages(n_collapsed, n_repeated, self._count_unused())
        self.repairs.report(self._cleaning)

    def __repr__(self) -> str:
        return f"Mesh({self.n_points} vertices, {len(self.faces)} faces, signals={[*self.signals]})"

    @property
    def n_points(self) -> int:
        return len(self.vertices)

    def laplacian(
        self,
        kind: str = "auto",
        *,
        boundary: str = "natural",
        mask: Any = None,
        join: bool = True,
        device: Any = None,
        dtype: Any = None,
        tolerance: float | None = None,
    ) -> "SparseOperator":
        """The Laplace–Beltrami operator ``M⁻¹K``, positive semidefinite.

        Edge ``ij`` weighs ``(cot α + cot β) / 2``, and a vertex's mass is a third of the area
        around it.

        Parameters
        ----------
        kind : {"auto", "cotangent", "delaunay", "tufted"}
            ``"cotangent"`` uses the faces as they are. ``"delaunay"`` first flips edges within the
            surface, so that no interior edge has a negative weight. ``"tufted"`` does that for
            boundary and non-manifold edges too. ``"auto"`` is ``"cotangent"``, or ``"tufted"`` if
            a triangle's height is below 1e-6 of its longest edge.
        boundary : {"natural", "dirichlet"}
            Whether heat stays on the surface, or vanishes at its boundary, a mask's included.
        mask : (n,) bool, optional
            True at the vertices to keep. Faces that touch any other are cut away, and results are
            NaN there.
        join : bool
            Whether boundary vertices at the same position are one point of the surface.
        device, dtype, tolerance
            As for :class:`~manifold_scatter.Operator`.
        """
        from ..operators.sparse import SparseOperator  # imports torch

        check_choice("kind", kind, ("auto", "cotangent", "delaunay", "tufted"))
        check_choice("boundary", boundary, ("natural", "dirichlet"))
        with naming(self.repairs.source):
            keep = None if mask is None else as_mask(mask, self.n_points)
            surface = self._surface(join, keep)
            if kind != "cotangent" and (kind != "auto" or surface.n_slivers):
                require_memory(_DELAUNAY_BYTES_PER_FACE * len(self.faces), "the Delaunay flips")
            stiffness, mass = surface.matrices(kind, boundary == "dirichlet")
        self.repairs.report(surface.findings(kind))
        if keep is not None:
            self._report_stranded(keep, mass, surface.joined)
        return SparseOperator(
            stiffness,
            mass,
            dimension=2,
            joined=surface.joined,
            fixed=surface.on_boundary if boundary == "dirichlet" else None,
            masked=None if keep is None else ~keep,
            device=device,
            dtype=dtype,
            tolerance=tolerance,
        )

    def describe(self) -> dict[str, Any]:
        """Counts, topology and repairs of the surface that :meth:`laplacian` uses by default."""
        with naming(self.repairs.source):
            surface = self._surface(join=True)
        return {
            "kind": "mesh",
            "vertices": self.n_points,
            "faces": len(surface.faces),
            "edges": len(surface.edges.ends),
            "area": surface.area,
            "components": surface.n_components,
            "boundary_edges": len(surface.boundary_edges),
            **surface.shape_of_surface(),
            "nonmanifold_edges": surface.n_nonmanifold_edges,
            "slivers": surface.n_slivers,
            "unreferenced_vertices": self._count_unused(),
            "joined_vertices": surface.n_joined,
            "signals": list(self.signals),
            "repairs": self._cleaning + surface.findings("auto"),
        }

    def fingerprint_arrays(self) -> tuple[np.ndarray, ...]:
        """The arrays that identify the geometry."""
        return self.vertices, self.faces

    def _surface(self, join: bool, keep: np.ndarray | None = None) -> Surface:
        # Nothing is cached and the arrays are checked again, since users may edit them.
        require_memory(_BYTES_PER_FACE * len(self.faces), f"a mesh of {len(self.faces):,} faces")
        return Surface(*_checked(self.vertices, self.faces), join, keep)

    def _count_unused(self) -> int:
        return int(np.count_nonzero(np.bincount(self.faces.ravel(), minlength=self.n_points) == 0))

    def _report_stranded(
        self, keep: np.ndarray, mass: np.ndarray, joined: np.ndarray | None
    ) -> None:
        if joined is not None:
            mass = np.bincount(joined, mass, len(mass))[joined]
        if count := len(np.intersect1d(np.flatnonzero(keep & (mass == 0)), self.faces)):
            stranded = counted(count, "kept vertex", "kept vertices")
            self.repairs.report([f"the mask leaves {stranded} without a face, and without mass"])


def as_mesh(mesh: Any) -> Mesh:
    """A :class:`Mesh` as it is, or one made from a ``trimesh.Trimesh`` or ``pyvista.PolyData``."""
    return mesh if isinstance(mesh, Mesh) else Mesh(mesh)


def _checked(vertices: Any, faces: Any) -> tuple[np.ndarray, np.ndarray]:
    coordinates = in_space(as_coordinates(vertices, "vertex"))
    return coordinates, as_triangles(faces, len(coordinates))


def _take_apart(mesh: Any) -> tuple[Any, Any]:
    """The vertices and faces of any library's mesh."""
    if hasattr(mesh, "GetPolys"):
        from vtkmodules.util.numpy_support import vtk_to_numpy

        polygons, strips = (
            (
                vtk_to_numpy(cells.GetConnectivityArray()),
                np.diff(vtk_to_numpy(cells.GetOffsetsArray())),
            )
            for cells in (mesh.GetPolys(), mesh.GetStrips())
        )
        return mesh.points, np.vstack([fan(*polygons), unstrip(*strips)])
    if hasattr(mesh, "vertices") and hasattr(mesh, "faces"):
        return mesh.vertices, mesh.faces
    raise InputError(
        "expected vertices and faces, a Mesh, a trimesh.Trimesh or a pyvista.PolyData, got one "
        f"{type(mesh).__name__}; load_mesh reads files, and PointCloud takes bare points"
    )


def _cleaning_messages(n_collapsed: int, n_repeated: int, n_unused: int) -> list[str]:
    unused = counted(n_unused, "unreferenced vertex", "unreferenced vertices")
    messages = [
        (n_collapsed, f"dropped {counted(n_collapsed, 'degenerate face')} with a repeated vertex"),
        (n_repeated, f"dropped {counted(n_repeated, 'duplicate face')}"),
        (n_unused, f"found {unused}; unused vertices keep their rows and values, and have no mass"),
    ]
    return [message for count, message in messages if count]
