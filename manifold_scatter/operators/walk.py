"""The lazy random walk on a graph or a batch of graphs."""

import numbers
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from ..errors import InputError
from ..solvers.portable.tensors import csr_tensor
from ..solvers.walk_powers import WalkMatrix
from .base import Bands, Operator, Widths
from .measure import Measure
from .packed import PackedBands
from .responses import Response
from .signals import resolve_device
from .sparse import SparseOperator

# Longer walks are functions of the spectrum, which the solvers reach in fewer products.
_MOST_STEPS = 1024
# Values of the signal in a chunk of a batch: its cascade then stays in the processor's cache.
_CHUNK_VALUES = 1 << 17
_FASTEST_RATE = 700.0  # exp(−700) is the last normal number


class RandomWalk(Operator):
    """``P = D^α T D^-α`` with ``T = (I + D^-1/2 A D^-1/2) / 2``; see ``Graph.random_walk``.

    Diffusion takes whole steps, ``P_t = P^t``, by sparse products. :meth:`spectrum` and
    :meth:`filter` see ``L = I − P``, whose eigenvalues lie in ``[0, 1]``. :meth:`inner` weighs by
    ``D^-2α`` and :meth:`integrate` by ``D^(1/2 − α)``.
    """

    def __init__(
        self,
        adjacency: scipy.sparse.csr_array,
        degrees: np.ndarray,
        alpha: float,
        *,
        is_weighted: bool = True,
        offsets: np.ndarray | None = None,
        device: torch.device | str | None = None,
        dtype: Any = None,
        tolerance: float | None = None,
    ) -> None:
        if not (isinstance(alpha, numbers.Real) and -1 <= alpha <= 1):
            raise InputError(f"alpha must lie between -1 and 1, got {alpha!r}")
        mass = np.where(degrees > 0, degrees, 1.0)
        matrix = WalkMatrix(
            adjacency.indptr,
            adjacency.indices,
            adjacency.data if is_weighted else None,
            mass,
            mass if alpha == 0.5 else mass ** (alpha + 0.5),
            np.array([0, len(mass)]) if offsets is None else offsets,
        )
        self._set(matrix, offsets, device=device, dtype=dtype, tolerance=tolerance)

    def _set(self, matrix: WalkMatrix, offsets: np.ndarray | None, **options: Any) -> None:
        self._matrix, self._offsets, self._options = matrix, offsets, options
        weights = matrix.degrees / matrix.gauge
        measure = Measure(
            weights,
            inner_weights=weights / matrix.gauge,
            offsets=offsets,
            device=resolve_device(options["device"]),
        )
        super().__init__(measure, 1.0, **options)
        self._chunks: dict[int, list[Operator]] = {}
        self._tensors: dict[torch.dtype, tuple[Tensor, Tensor]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_chunks": {}, "_tensors": {}}

    @property
    def n_modes(self) -> int:
        return self.n_points

    @property
    def spectral_bound(self) -> float:
        return 1.0

    def eigenpairs(self, k: int, method: str) -> tuple[Tensor, Tensor, Tensor]:
        return self._laplacian.eigenpairs(k, method)

    def apply(self, columns: Tensor, response: Response, widths: Widths = None) -> Bands:
        return self._laplacian.apply(columns, response, widths)

    def apply_sum(self, bands: Tensor, response: Response) -> Tensor:
        return self._laplacian.apply_sum(bands, response)

    def decay_rates(self, eigenvalues: Tensor) -> Tensor:
        return (-torch.log1p(-eigenvalues.clamp(max=1))).clamp(max=_FASTEST_RATE)

    def check_times(self, times: Tensor) -> None:
        if times.requires_grad:
            raise InputError(
                "a walk takes whole steps, which have no gradient; learn them with "
                "graphs.LearnedScales, or learn continuous times on graph.laplacian()"
            )
        if any(time % 1 for time in times.tolist()):
            raise InputError(
                f"a walk takes whole steps, got {times.tolist()}; "
                "graph.laplacian() diffuses for any time"
            )

    def default_scales(self, count: int) -> Tensor:
        return 2.0 ** torch.arange(count, dtype=torch.float64)

    def mix_diffusions(
        self, columns: Tensor, times: Tensor, weights: Tensor, widths: Widths = None
    ) -> Bands:
        steps = [int(time) for time in times.tolist()]
        if max(steps) > _MOST_STEPS:
            return super().mix_diffusions(columns, times, weights, widths)
        if steps != (distinct := sorted({0, *steps})):
            is_step = torch.tensor(steps)[:, None] == torch.tensor(distinct)
            steps, weights = distinct, weights @ is_step.to(weights)
        if not columns.is_cpu:
            return self.mix_with_torch(columns, steps, weights, widths)
        mixed = self._matrix.mix(columns, steps, weights.cpu(), widths)
        return mixed if widths is None else PackedBands(mixed, widths)

    def mix_with_torch(
        self, columns: Tensor, steps: Sequence[int], weights: Tensor, widths: Widths = None
    ) -> Bands:
        """:meth:`mix_diffusions` on any device, for ``steps`` that increase from zero."""
        if columns.dtype not in self._tensors:
            self._tensors[columns.dtype] = self._as_tensors(columns)
        symmetric, scale = self._tensors[columns.dtype]
        levels = [columns[:, : max(widths) if widths else None] / scale]
        for before, after in pairwise(steps):
            level = levels[-1]
            for _ in range(after - before):
                level = _SymmetricProduct.apply(symmetric, level)
            levels.append(level)
        bands = torch.tensordot(weights.to(columns), torch.stack(levels), dims=1) * scale
        if widths is None:
            return bands
        parts = [band[:, :width] for band, width in zip(bands, widths, strict=True)]
        return PackedBands(torch.cat(parts, dim=1), widths)

    def chunks(self, n_columns: int) -> Sequence[Operator]:
        """Runs of whole graphs, each small enough for the processor's cache."""
        count = round(self.n_points * min(n_columns, 16) / _CHUNK_VALUES)
        if self._offsets is None or count < 2 or self.device.type != "cpu":
            return [self]
        if count not in self._chunks:
            cuts = np.unique(self._offsets.searchsorted(np.linspace(0, self.n_points, count + 1)))
            self._chunks[count] = [self._part(self._offsets[a : b + 1]) for a, b in pairwise(cuts)]
        return self._chunks[count]

    def _part(self, bounds: np.ndarray) -> "RandomWalk":
        whole, rows, offsets = self._matrix, slice(bounds[0], bounds[-1]), bounds - bounds[0]
        matrix = WalkMatrix(
            whole.starts[rows.start : rows.stop + 1],
            whole.neighbors,
            whole.weights,
            whole.degrees[rows],
            whole.gauge[rows],
            offsets,
            whole.first_node + int(rows.start),
        )
        part = RandomWalk.__new__(RandomWalk)
        part._set(matrix, offsets, **self._options)
        return part

    def adjacency(self) -> scipy.sparse.csr_array:
        """The weighted edges, for graph layers. It shares this operator's arrays."""
        matrix, n = self._matrix, self.n_points
        weights = np.ones(len(matrix.neighbors)) if matrix.weights is None else matrix.weights
        neighbors = matrix.neighbors - matrix.first_node if matrix.first_node else matrix.neighbors
        return scipy.sparse.csr_array((weights, neighbors, matrix.starts), shape=(n, n))

    def _stiffness(self) -> scipy.sparse.csr_array:
        """``(D − A) / 2``."""
        half, n = self.adjacency() / 2, self.n_points
        return scipy.sparse.diags_array(half @ np.ones(n), format="csr") - half

    @cached_property
    def _laplacian(self) -> SparseOperator:
        """Assembled only when a function of the spectrum is asked for."""
        return SparseOperator(
            self._stiffness(),
            self._matrix.degrees,
            gauge=self._matrix.gauge,
            offsets=self._offsets,
            **self._options,
        )

    def _as_tensors(self, like: Tensor) -> tuple[Tensor, Tensor]:
        """``T`` in compressed rows, and the column ``D^α``."""
        root = np.sqrt(self._matrix.degrees)
        inverse = scipy.sparse.diags_array(1 / root)
        walk = scipy.sparse.eye_array(self.n_points) - inverse @ self._stiffness() @ inverse
        scale = torch.from_numpy(self._matrix.gauge / root)[:, None]
        return csr_tensor(walk.tocsr(), like.dtype, like.device), scale.to(like)


class _SymmetricProduct(torch.autograd.Function):
    """torch would transpose the sparse matrix for every gradient."""

    @staticmethod
    def forward(context: Any, matrix: Tensor, columns: Tensor) -> Tensor:
        context.matrix = matrix
        return matrix @ columns

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, _SymmetricProduct.apply(context.matrix, gradient)
