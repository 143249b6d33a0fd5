"""Point clouds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse

from ..errors import InputError, check_whole
from .arrays import (
    MAX_COORDINATE,
    as_coordinates,
    as_mask,
    as_signals,
    attributes_of,
    check_choice,
    in_space,
    usable_signals,
)
from .kernel_laplacian import kernel_matrices
from .neighbors import estimate_dimension, estimate_thickness, linked, nearest
from .outliers import without_strays
from .repairs import Repairs, counted, naming
from .topology import distinct_rows, lowest_connected
from .voronoi import voronoi_matrices

if TYPE_CHECKING:
    from ..operators.sparse import SparseOperator

MIN_POINTS = 10
MAX_DIMENSION = 32

_SURFACE_NEIGHBORS = 30
# Points are copies of each other if they are this close, relative to the last neighbour.
_ROUNDING = 1e-5
# Repeated scans leave most points this close to another. By chance 1% are, and 45% along lines.
_REPEAT, _MOST_POINTS, _FEW_POINTS = 0.02, 0.6, 0.03
_JOINING_ROUNDS = 6
# Solids of a few hundred points measure over 0.6, and noise of twice the spacing 0.45.
_SOLID_THICKNESS = 0.55


@dataclass
class _Assembly:
    kind: str
    dimension: int
    stiffness: scipy.sparse.csr_array
    mass: np.ndarray
    joined: np.ndarray | None
    n_duplicates: int
    n_outliers: int
    n_components: int
    findings: list[str]


class PointCloud:
    """Points on a manifold, with named signals, in the user's own numbering.

    Parameters
    ----------
    points : (n, D)
        Coordinates in any unit, with ``D ≥ 2``. Or a mesh or cloud of this library, trimesh or
        PyVista, whose vertices are taken.
    signals : dict of (n,) or (n, C), optional
    source : str, optional
        What errors and warnings call the cloud.

    Attributes
    ----------
    points : (n, D) float64
    signals : dict of float64 arrays
    stored_index : (m,) int, or None
        If the file had gaps or was welded, the row of ``points`` that each stored point became,
        or −1.
    """

    def __init__(
        self, points: Any, signals: Mapping[str, Any] | None = None, *, source: str = ""
    ) -> None:
        self.repairs = Repairs(source)
        self.stored_index: np.ndarray | None = None
        with naming(source):
            coordinates = getattr(points, "points", getattr(points, "vertices", points))
            self.points = as_coordinates(coordinates, "point")
            if self.points.shape[1] < 2:
                raise InputError("points need two or more coordinates; add a column of zeros")
            n = self.n_points
            self.signals = as_signals(usable_signals(attributes_of(points), n), n) | as_signals(
                signals, n
            )

    def __repr__(self) -> str:
        shape = f"{self.n_points} points, {self.points.shape[1]} coordinates"
        return f"PointCloud({shape}, signals={[*self.signals]})"

    @property
    def n_points(self) -> int:
        return len(self.points)

    def laplacian(
        self,
        kind: str = "auto",
        *,
        n_neighbors: int | None = None,
        dimension: int | None = None,
        mask: Any = None,
        drop_outliers: bool = True,
        device: Any = None,
        dtype: Any = None,
        tolerance: float | None = None,
    ) -> "SparseOperator":
        """The Laplace–Beltrami operator of the manifold, whatever the density of its samples.

        No weight is negative, and boundaries are natural. Copies of a point act as one point.

        Parameters
        ----------
        kind : {"auto", "surface", "kernel"}
            ``"surface"`` uses Voronoi cells in tangent planes, for surfaces with two or three
            coordinates. ``"kernel"`` uses a density-normalised kernel, for any dimension.
            ``"auto"`` is ``"surface"`` unless the points have more coordinates, or form a curve
            or a solid.
        n_neighbors : int, optional
            By default 30 for a surface, and ``16 (dimension + 1)`` for the kernel.
        dimension : int, optional
            Of the manifold; estimated by default.
        mask : (n,) bool, optional
            True at the points to keep. Results are NaN at the others.
        drop_outliers : bool
            Whether stray points are left out. They then keep their values and have no mass.
        device, dtype, tolerance
            As for :class:`~manifold_scatter.Operator`.
        """
        from ..operators.sparse import SparseOperator  # imports torch

        check_choice("kind", kind, ("auto", "surface", "kernel"))
        check_whole("n_neighbors", n_neighbors, MIN_POINTS - 1, 1000)
        check_whole("dimension", dimension, 1, min(self.points.shape[1], MAX_DIMENSION))
        with naming(self.repairs.source):
            keep = None if mask is None else as_mask(mask, self.n_points)
            built = self._assemble(kind, n_neighbors, dimension, keep, drop_outliers)
        self.repairs.report(built.findings)
        return SparseOperator(
            built.stiffness,
            built.mass,
            dimension=built.dimension,
            joined=built.joined,
            masked=None if keep is None else ~keep,
            device=device,
            dtype=dtype,
            tolerance=tolerance,
        )

    def describe(self) -> dict[str, Any]:
        """Counts and repairs of the manifold that :meth:`laplacian` uses by default."""
        with naming(self.repairs.source):
            built = self._assemble("auto", None, None, None, True)
        return {
            "kind": "point cloud",
            "points": self.n_points,
            "coordinates": self.points.shape[1],
            "dimension": built.dimension,
            "laplacian": built.kind,
            {1: "length", 2: "area"}.get(built.dimension, "volume"): float(built.mass.sum()),
            "components": built.n_components,
            "duplicates": built.n_duplicates,
            "outliers": built.n_outliers,
            "signals": list(self.signals),
            "repairs": list(dict.fromkeys(self.repairs.reported + built.findings)),
        }

    def fingerprint_arrays(self) -> tuple[np.ndarray, ...]:
        """The arrays that identify the geometry."""
        return (self.points,)

    def _assemble(
        self,
        kind: str,
        n_neighbors: int | None,
        dimension: int | None,
        keep: np.ndarray | None,
        drop_outliers: bool,
    ) -> _Assembly:
        points, n, findings = as_coordinates(self.points, "point"), self.n_points, []
        rows = np.arange(n) if keep is None else np.flatnonzero(keep)
        first, copy_of = distinct_rows(points[rows])
        joined = np.arange(n)
        joined[rows], used = rows[first][copy_of], rows[first]
        _check_enough(len(used))

        is_guessed = kind == "auto" and dimension is None and points.shape[1] <= 3
        kind, dimension = _choose(points[used], kind, dimension)
        if is_guessed and kind == "kernel":
            form = "curve" if dimension == 1 else "solid"
            findings.append(f"the points form a {form}, not a surface; using the kernel Laplacian")
        k = n_neighbors or (_SURFACE_NEIGHBORS if kind == "surface" else 16 * (dimension + 1))
        k = n_neighbors or min(k, max(len(used) // 4, MIN_POINTS - 1))
        distances, indices = nearest(points[used], k)
        if not distances[:, -1].max() > 1 / MAX_COORDINATE:
            raise InputError("the points all but coincide; rescale them")
        is_rescanned = dimension > 1 and _share_repeated(distances) > _MOST_POINTS
        for _ in range(_JOINING_ROUNDS):
            copy_of = _near_copies(distances, indices, dimension, is_rescanned)
            if (copy_of == np.arange(len(used))).all():
                break
            target = np.arange(n)
            target[used] = used[copy_of]
            joined, used = target[joined], np.unique(used[copy_of])
            _check_enough(len(used))
            distances, indices = nearest(points[used], k)
        n_distinct = len(used)
        if drop_outliers:
            kept, distances, indices = without_strays(points[used], distances, indices, dimension)
            used = used[kept]

        if kind == "surface":
            stiffness, mass = voronoi_matrices(in_space(points[used]), indices)
        else:
            stiffness, mass = kernel_matrices(distances, indices, dimension)
        entries = stiffness.tocoo()
        n_components = len(np.unique(lowest_connected(np.c_[entries.row, entries.col], len(used))))
        if len(used) < n:
            stiffness = scipy.sparse.csr_array(
                (entries.data, (used[entries.row], used[entries.col])), shape=(n, n)
            )
            mass = np.bincount(used, mass, n)[joined] / np.bincount(joined)[joined]
        n_duplicates, n_outliers = len(rows) - n_distinct, n_distinct - len(used)
        findings += _findings(n_duplicates, n_outliers, n_components)
        return _Assembly(
            kind, dimension, stiffness, mass, joined if n_duplicates else None,
            n_duplicates, n_outliers, n_components, findings,
        )  # fmt: skip


def _near_copies(
    distances: np.ndarray, indices: np.ndarray, dimension: int, is_rescanned: bool
) -> np.ndarray:
    """For each point, the first one that differs from it only by rounding or remeasuring."""
    # A clump of copies, as at the pole of a grid of angles, may fill a whole neighbourhood.
    reach = np.maximum(distances[:, -1], np.median(distances[:, -1]))
    # On a curve, neighbours come this close by chance.
    copy_of = linked(distances, indices, _ROUNDING ** (2 / min(dimension, 2)) * reach)
    is_settled = (copy_of == np.arange(len(reach))).all()
    if is_settled and is_rescanned and _share_repeated(distances) > _FEW_POINTS:
        return linked(distances, indices, _repeat_radius(distances))
    return copy_of


def _repeat_radius(distances: np.ndarray) -> np.ndarray:
    return _REPEAT * distances[:, :_SURFACE_NEIGHBORS][:, -1]


def _share_repeated(distances: np.ndarray) -> float:
    return float((distances[:, 0] < _repeat_radius(distances)).mean())


def _choose(points: np.ndarray, kind: str, dimension: int | None) -> tuple[str, int]:
    """The kind of Laplacian, and the manifold's dimension."""
    n, n_coordinates = points.shape

    near, far = (min(k, max(n // 4, MIN_POINTS - 1)) for k in (32, 256))

    def estimate(k: int) -> int:
        found = np.nan_to_num(estimate_dimension(points, k))
        return round(float(np.clip(found, 1, min(n_coordinates, MAX_DIMENSION))))

    if kind == "surface":
        if n_coordinates > 3 or dimension not in (None, 2):
            raise InputError(
                "kind='surface' is for dimension 2 in a plane or in space; use 'kernel'"
            )
        dimension = 2
    if dimension is None:
        dimension = estimate(near)
        # Up close, scan lines look like curves and noise like a solid; so look from further off.
        if kind == "auto" and n_coordinates <= 3 and dimension != 2 and estimate(far) != dimension:
            # A small solid grows like a surface too, because of its boundary, but it is not thin.
            is_solid = dimension == 3 and estimate_thickness(points, far) > _SOLID_THICKNESS
            dimension = 3 if is_solid else 2
    if kind == "auto":
        kind = "surface" if dimension == 2 and n_coordinates <= 3 else "kernel"
    return kind, dimension


def _findings(n_duplicates: int, n_outliers: int, n_components: int) -> list[str]:
    messages = [
        (n_duplicates, f"joined {counted(n_duplicates, 'duplicate point')} to their originals"),
        (
            n_outliers,
            f"left out {counted(n_outliers, 'stray outlier')}; outliers keep their rows and "
            "values, and have no mass",
        ),
        (n_components - 1, f"the cloud has {n_components} components; no heat passes between them"),
    ]
    return [message for count, message in messages if count]


def _check_enough(count: int) -> None:
    if count < MIN_POINTS:
        raise InputError(f"a Laplacian needs at least {MIN_POINTS} distinct points, got {count}")
