"""The surface that a mesh stands for: its cuts closed, and cut down to a mask."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from ..errors import InputError
from .arrays import MAX_COORDINATE
from .cotangent import Triangles, barycentric_mass, measure_triangles, stiffness_matrix
from .delaunay import delaunay_matrices, double_cover
from .neighbors import linked, nearest
from .repairs import counted
from .topology import clean_faces, find_edges, first_equal_row, lowest_connected

# Heights relative to the longest side. Cotangents grow as their inverse.
SLIVER_HEIGHT = 1e-6
_UNUSABLE_HEIGHT = 1e-10
# Copies of a vertex may differ by rounding: this share of √area, and of their longest edge.
_SEAM_WIDTH, _SEAM_WIDTH_PER_EDGE = 1e-6, 1e-3


class Surface:
    """Clean faces on which one vertex stands for all copies of a point.

    Attributes
    ----------
    faces : (F, 3)
    edges : Edges
    joined : (n,) int, or None
        The vertex that stands for each vertex, if any were joined.
    """

    def __init__(
        self, vertices: np.ndarray, faces: np.ndarray, join: bool, keep: np.ndarray | None = None
    ) -> None:
        self.vertices, self.faces, self._given_faces = vertices, faces, faces
        self.edges = find_edges(faces, len(vertices))
        self.joined: np.ndarray | None = None
        self._n_merged_faces = 0
        if join:
            self._close_cuts()
        if keep is not None:
            self._cut_down(keep)
        if len(self.faces) == 0 or not self.area > MAX_COORDINATE**-2:
            raise InputError("the mesh has no area: its faces are all degenerate")

    @cached_property
    def triangles(self) -> Triangles:
        return measure_triangles(self.vertices, self.faces)

    @property
    def area(self) -> float:
        return float(self.triangles.areas.sum())

    @property
    def boundary_edges(self) -> np.ndarray:
        """Both ends of each edge with one face, ``(B, 2)``."""
        return self.edges.ends[np.flatnonzero(self.edges.n_faces == 1)]

    @property
    def on_boundary(self) -> np.ndarray:
        return self._marks(self.boundary_edges)

    @property
    def n_slivers(self) -> int:
        return int(np.count_nonzero(self.triangles.heights < SLIVER_HEIGHT))

    @property
    def n_nonmanifold_edges(self) -> int:
        return int(np.count_nonzero(self.edges.n_faces > 2))

    @property
    def n_joined(self) -> int:
        """How many vertices another one stands for."""
        return 0 if self.joined is None else len(self.joined) - _count_roots(self.joined)

    @cached_property
    def n_components(self) -> int:
        labels = lowest_connected(self.edges.ends, len(self.vertices))
        return _count_roots(labels) - int(np.count_nonzero(~self._marks(self.faces)))

    def matrices(self, kind: str, dirichlet: bool) -> tuple[scipy.sparse.csr_array, np.ndarray]:
        """Stiffness and mass. The copies of a point share its mass by their own faces' areas."""
        n = len(self.vertices)
        if kind == "cotangent" or (kind == "auto" and not self.n_slivers):
            if self.triangles.heights.min() < _UNUSABLE_HEIGHT:
                corners = self.faces[self.triangles.heights.argmin()].tolist()
                raise InputError(
                    f"the face on vertices {corners} is degenerate and has no usable cotangents; "
                    "use kind='auto' or 'delaunay'"
                )
            stiffness = stiffness_matrix(self.edges, self.triangles.weights, n)
            mass = barycentric_mass(self.faces, self.triangles.areas, n)
        else:
            valence = self.edges.n_faces
            # A flip across the boundary would let heat past the vertices that should absorb it.
            glued = valence == 2 if kind == "delaunay" else valence > int(dirichlet)
            stiffness, mass = delaunay_matrices(self.vertices, self.faces, self.edges, glued)
        if self.joined is None:
            return stiffness, mass
        areas = measure_triangles(self.vertices, self._given_faces).areas
        own = barycentric_mass(self._given_faces, areas + 1e-30 * self.area, n)
        total = np.bincount(self.joined, own, n)[self.joined]
        return stiffness, mass[self.joined] * (own / np.where(total > 0, total, 1))

    def findings(self, kind: str) -> list[str]:
        """What the user should be told about this surface and its Laplacian of that kind."""
        found = []
        if self.n_joined:
            copies = counted(
                self.n_joined, "duplicate boundary vertex", "duplicate boundary vertices"
            )
            found.append(f"joined {copies} to close the cuts of an unwelded surface")
        if self._n_merged_faces:
            faces = counted(self._n_merged_faces, "face")
            found.append(f"left out {faces} that joining made duplicate or degenerate")
        if self.n_nonmanifold_edges:
            edges = counted(self.n_nonmanifold_edges, "non-manifold edge")
            found.append(f"found {edges}; heat flows between all the faces that meet there")
        if kind == "auto" and self.n_slivers:
            found.append(
                f"found degenerate faces ({counted(self.n_slivers, 'sliver')} with a height below "
                f"{SLIVER_HEIGHT:g} of the longest edge); using the mollified intrinsic Delaunay "
                "Laplacian"
            )
        if self.n_components > 1:
            found.append(
                f"the surface has {self.n_components} components; no heat passes between them"
            )
        return found

    def shape_of_surface(self) -> dict[str, Any]:
        """Boundary loops, orientability and total genus; None where they are not defined.

        Faces that meet only at a vertex count as apart.
        """
        if self.n_nonmanifold_edges:
            return {"boundary_loops": None, "orientable": None, "genus": None}
        twins = double_cover(self.vertices, self.faces, self.edges, self.edges.n_faces == 2)
        sides = np.arange(len(twins))
        following, inner = np.roll(sides.reshape(-1, 3), -1, axis=1).ravel(), twins >= 0
        # On the cover, a vertex is a set of half-edges that start at it.
        vertex = lowest_connected(np.c_[sides[inner], following[twins[inner]]], len(twins))
        rim = lowest_connected(np.c_[vertex[~inner], vertex[following[~inner]]], len(twins))
        loops = len(np.unique(rim[vertex[~inner]])) // 2
        sheet = lowest_connected(np.c_[sides[inner], twins[inner]] // 3, 2 * len(self.faces))
        orientable = bool((sheet[: len(self.faces)] != sheet[len(self.faces) :]).all())
        euler = _count_roots(vertex) // 2 - len(self.edges.ends) + len(self.faces)
        genus = (_count_roots(sheet) - euler - loops) // 2 if orientable else None
        return {"boundary_loops": loops, "orientable": orientable, "genus": genus}

    def _marks(self, indices: np.ndarray) -> np.ndarray:
        marks = np.zeros(len(self.vertices), bool)
        marks[indices.ravel()] = True
        return marks

    def _close_cuts(self) -> None:
        """Join boundary vertices that are equal, which is quick, then any that nearly are."""
        rim = np.flatnonzero(self.on_boundary)
        if rim.size:
            self._join(rim, first_equal_row(self.vertices[rim]))
        on_rim, ends = self.on_boundary, self.edges.ends
        if (rim := np.flatnonzero(on_rim)).size and self.area > 0:
            ends = ends[np.flatnonzero(on_rim.take(ends[:, 0]) | on_rim.take(ends[:, 1]))]
            lengths = np.linalg.norm(self.vertices[ends[:, 0]] - self.vertices[ends[:, 1]], axis=1)
            longest = np.zeros(len(self.vertices))
            np.maximum.at(longest, ends.ravel(), np.repeat(lengths, 2))
            reach = np.minimum(_SEAM_WIDTH * self.area**0.5, _SEAM_WIDTH_PER_EDGE * longest[rim])
            self._join(rim, linked(*nearest(self.vertices[rim], 8, within=reach.max()), reach))

    def _join(self, rim: np.ndarray, labels: np.ndarray) -> None:
        if _count_roots(labels) < len(rim):
            target = np.arange(len(self.vertices))
            target[rim] = rim[labels]
            self.joined = target if self.joined is None else target[self.joined]
            self._rebuild()

    def _cut_down(self, keep: np.ndarray) -> None:
        self._given_faces = self._given_faces[keep[self._given_faces].all(axis=1)]
        if len(self._given_faces) == 0:
            raise InputError("the mask keeps no whole face; True marks the vertices to keep")
        if self.joined is not None:
            kept, stand_in = np.flatnonzero(keep), np.arange(len(keep))
            stand_in[self.joined[kept]] = kept
            self.joined = np.where(keep, stand_in[self.joined], np.arange(len(keep)))
        self._rebuild()

    def _rebuild(self) -> None:
        given = self._given_faces
        self.faces = given if self.joined is None else clean_faces(self.joined[given])[0]
        self._n_merged_faces = len(given) - len(self.faces)
        self.edges = find_edges(self.faces, len(self.vertices))
        vars(self).pop("triangles", None)


def _count_roots(labels: np.ndarray) -> int:
    return int(np.count_nonzero(labels == np.arange(len(labels))))
