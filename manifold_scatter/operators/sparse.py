"""The operator ``M⁻¹K`` of a sparse stiffness matrix ``K`` and a diagonal mass ``M``."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from ..errors import InputError
from ..solvers.eigen import lowest_eigenpairs
from ..solvers.matrix import Semidefinite
from ..solvers.matrix_functions import MatrixFunctions
from .base import Bands, Operator, Widths
from .measure import Measure
from .responses import Response, gains_at, gains_at_infinity
from .signals import resolve_device
from .unknowns import Unknowns


class SparseOperator(Operator):
    """``L = G M⁻¹ K G⁻¹`` on a mesh, a point cloud or a graph.

    Nothing is factored until it is needed; factors and fitted filters are then kept.

    Parameters
    ----------
    stiffness : sparse (n, n)
        ``K``: symmetric, positive semidefinite, with rows that sum to zero.
    mass : (n,)
        The diagonal of ``M``. A point without mass is unused: it keeps its value under diffusion
        and adds no eigenvalue.
    dimension : float, optional
        The manifold's dimension ``d``, which sets ``time_unit = volume^(2/d)``. Without it the
        domain is a graph: the unit is one, and default times start there.
    gauge : (n,), optional
        The positive diagonal of ``G``; ones by default. ``inner`` weighs by ``M / G²`` and
        ``integrate`` by ``M / G``. With ``K = D − A`` and ``M = D``, ``G = √D`` gives the
        normalised Laplacian and ``G = D`` that of the random walk.
    joined : (n,) int, optional
        Points with equal labels, each in ``range(n)``, are one point of the domain.
    fixed : (n,) bool, optional
        Dirichlet points, which diffuse to zero.
    masked : (n,) bool, optional
        Points outside the domain, which ``stiffness`` must not touch.
    offsets : (G + 1,), optional
        For a batch, where each member's points start.
    device, dtype, tolerance
        As for :class:`~manifold_scatter.Operator`.
    """

    def __init__(
        self,
        stiffness: Any,
        mass: np.ndarray,
        *,
        dimension: float | None = None,
        gauge: np.ndarray | None = None,
        joined: np.ndarray | None = None,
        fixed: np.ndarray | None = None,
        masked: np.ndarray | None = None,
        offsets: np.ndarray | None = None,
        device: torch.device | str | None = None,
        dtype: Any = None,
        tolerance: float | None = None,
    ) -> None:
        self.stiffness = scipy.sparse.csr_array(stiffness, dtype=np.float64)
        self.mass = np.asarray(mass, dtype=np.float64)
        if self.stiffness.shape != 2 * self.mass.shape:
            raise InputError(
                f"a stiffness matrix of shape {self.stiffness.shape} does not go with a mass of "
                f"shape {self.mass.shape}; expected (n, n) and (n,)"
            )
        if masked is not None:
            self.mass = np.where(masked, 0.0, self.mass)
        volume = float(self.mass.sum())
        if not (0 < volume < np.inf and self.mass.min() >= 0):
            raise InputError("the mass must be finite, not negative, and somewhere positive")
        if not np.isfinite(self.stiffness.data).all():
            raise InputError("the stiffness matrix has NaN or infinite entries")
        self.dimension = dimension
        self._gauge, self.joined, self._fixed = gauge, joined, fixed
        measure = Measure(
            self.mass if gauge is None else self.mass / gauge,
            inner_weights=None if gauge is None else self.mass / gauge**2,
            offsets=offsets,
            masked=masked,
            device=resolve_device(device),
        )
        time_unit = 1.0 if dimension is None else volume ** (2 / dimension)
        super().__init__(measure, time_unit, device=device, dtype=dtype, tolerance=tolerance)

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles leave out the factors, which are large and quick to rebuild."""
        return {key: value for key, value in vars(self).items() if key not in _REBUILT}

    @cached_property
    def _unknowns(self) -> Unknowns:
        return Unknowns(self.mass, self._gauge, self.joined, self._fixed, self.device)

    @cached_property
    def _matrix(self) -> Semidefinite:
        """``time_unit · L`` in symmetric form: the solvers never see the file's units."""
        _check_laplacian(self.stiffness)
        return self._unknowns.symmetrise(self.stiffness, self.time_unit, self.dimension is not None)

    @cached_property
    def _functions(self) -> MatrixFunctions:
        return MatrixFunctions(self._matrix)

    @property
    def n_modes(self) -> int:
        return self._unknowns.count

    @property
    def spectral_bound(self) -> float:
        return self._matrix.upper_bound / self.time_unit

    def adjacency(self) -> scipy.sparse.csr_array:
        """The edges that graph layers use: a graph's weights, or ones between a shape's neighbours.

        Cotangent weights can be negative, which no normalised adjacency allows.
        """
        links = -self.stiffness
        if self.dimension is not None:
            links.data = np.ones_like(links.data)
        if self.joined is not None:
            n = self.n_points
            groups = scipy.sparse.csr_array((np.ones(n), (np.arange(n), self.joined)), (n, n))
            links = links.maximum(groups @ groups.T)
        upper = scipy.sparse.triu(links, 1, format="csr")
        return upper + upper.T

    def default_scales(self, count: int) -> Tensor:
        scales = super().default_scales(count)
        return scales / scales[0] if self.dimension is None else scales

    def eigenpairs(self, k: int, method: str) -> tuple[Tensor, Tensor, Tensor]:
        values, vectors, residuals = lowest_eigenpairs(self._matrix, k, self.dtype, method)
        return (
            torch.from_numpy(values / self.time_unit),
            self._unknowns.expand(vectors),
            torch.from_numpy(residuals),
        )

    def apply(self, columns: Tensor, response: Response, widths: Widths = None) -> Bands:
        unknowns = self._unknowns
        reduced = unknowns.reduce(columns)
        tolerance = self.tolerance_for(columns.dtype)
        filtered = self._functions.apply(reduced, self._unitless(response), widths, tolerance)
        if unknowns.is_complete and isinstance(filtered, Tensor):
            return unknowns.expand(filtered)
        bands = [unknowns.expand(band) for band in filtered]
        if not unknowns.is_complete:
            rest = columns - unknowns.expand(reduced.clone())
            bands = [
                torch.addcmul(band, gains, rest[:, : band.shape[1]])
                for band, gains in zip(bands, self._gains_on_rest(response, columns), strict=True)
            ]
        return bands

    def apply_sum(self, bands: Tensor, response: Response) -> Tensor:
        unknowns = self._unknowns
        reduced = unknowns.reduce(bands)
        tolerance = self.tolerance_for(bands.dtype)
        total = unknowns.expand(
            self._functions.apply_sum(reduced, self._unitless(response), tolerance)
        )
        if not unknowns.is_complete:
            rest = bands - unknowns.expand(reduced.clone())
            total = total + (self._gains_on_rest(response, bands) * rest).sum(dim=0)
        return total

    def _unitless(self, response: Response) -> Response:
        return lambda eigenvalues: gains_at(response, eigenvalues / self.time_unit)

    def _gains_on_rest(self, response: Response, like: Tensor) -> Tensor:
        """Gains ``(F, n, 1)`` on the part of a signal that the unknowns do not hold.

        Unused points stand still, as at eigenvalue zero. Values at Dirichlet points, and
        differences between joined points, vanish at once, as at an infinite eigenvalue.
        """
        still = gains_at(response, torch.zeros(1, dtype=torch.float64)).to(like)
        gone = gains_at_infinity(response)[:, None].to(like)
        return torch.where(self._unknowns.unused, still, gone)[..., None]


def _check_laplacian(stiffness: scipy.sparse.csr_array) -> None:
    """The solvers take the null space and the symmetry on trust, so probe both."""
    probe = np.random.default_rng(0).uniform(1, 2, stiffness.shape[0])
    rounding = 1e-9 * (abs(stiffness) @ probe)
    if (np.abs(stiffness.sum(axis=1)) > rounding).any():
        raise InputError("the rows of the stiffness matrix must sum to zero, in float64")
    if (np.abs(stiffness @ probe - probe @ stiffness) > rounding).any():
        raise InputError("the stiffness matrix must be symmetric")


_REBUILT = ("_unknowns", "_matrix", "_functions")
