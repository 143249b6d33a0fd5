"""The map between a user's points and the unknowns of a symmetric matrix."""

from functools import partial

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from ..errors import InputError
from ..solvers.matrix import Semidefinite


class Unknowns:
    """One unknown per group of joined points that has mass and is not fixed.

    Unknowns are scaled by the root of their mass, so that the operator's inner product becomes
    the plain one. :meth:`expand` is an isometry, and :meth:`reduce` is its adjoint. The arguments
    are those of :class:`~manifold_scatter.operators.sparse.SparseOperator`.
    """

    def __init__(
        self,
        mass: np.ndarray,
        gauge: np.ndarray | None,
        joined: np.ndarray | None,
        fixed: np.ndarray | None,
        device: torch.device,
    ) -> None:
        n = len(mass)
        group = np.arange(n) if joined is None else np.asarray(joined)
        group_mass = np.bincount(group, mass, n)
        is_fixed = np.zeros(n, bool) if fixed is None else np.bincount(group, fixed, n) > 0
        is_free = (group_mass > 0) & ~is_fixed
        self.count = int(is_free.sum())
        if self.count == 0:
            raise InputError("no point is free to diffuse: all lie on the Dirichlet boundary")
        self.is_complete = self.count == n and joined is None
        self.unused = torch.from_numpy(group_mass[group] == 0).to(device)
        self._fixed, self._free = is_fixed[group], is_free[group]
        self._root_mass = np.sqrt(group_mass[is_free])
        self._index = np.where(self._free, np.cumsum(is_free)[group] - 1, 0)
        self._inverse_root = self._free / self._root_mass[self._index]
        self._device, self._gather = device, torch.from_numpy(self._index).to(device)
        gauge = np.ones(n) if gauge is None else gauge
        self._outward = torch.from_numpy(self._inverse_root * gauge)[:, None].to(device)
        self._inward = torch.from_numpy(self._inverse_root * mass / gauge)[:, None].to(device)

    def symmetrise(
        self, stiffness: scipy.sparse.csr_array, factor: float, is_manifold: bool
    ) -> Semidefinite:
        """``factor · M^-1/2 K M^-1/2`` on the unknowns."""
        scale = np.sqrt(factor) * self._inverse_root
        semidefinite = partial(Semidefinite, device=self._device, is_manifold=is_manifold)
        if self.is_complete:
            matrix = stiffness.copy()
            matrix.data *= np.repeat(scale, np.diff(matrix.indptr)) * scale[matrix.indices]
            return semidefinite(matrix, self._root_mass)
        points = np.flatnonzero(self._free)
        lift = scipy.sparse.csr_array(
            (scale[points], (points, self._index[points])), shape=(len(scale), self.count)
        )
        beside_fixed = self._free & (abs(stiffness) @ self._fixed > 0)
        grounded = np.bincount(self._index, beside_fixed, self.count) > 0
        return semidefinite((lift.T @ stiffness @ lift).tocsr(), self._root_mass, grounded)

    def reduce(self, columns: Tensor) -> Tensor:
        """``(..., n, B)`` to ``(..., count, B)``; joined points are averaged by mass."""
        scaled = columns * self._inward.to(columns.dtype)
        if self.is_complete:
            return scaled
        reduced = scaled.new_zeros(*scaled.shape[:-2], self.count, scaled.shape[-1])
        return reduced.index_add_(-2, self._gather, scaled)

    def expand(self, reduced: Tensor) -> Tensor:
        """``(..., count, B)`` to ``(..., n, B)``, zero off the unknowns; may work in place."""
        if not self.is_complete:
            reduced = reduced.index_select(-2, self._gather)
        scale = self._outward.to(reduced.dtype)
        return reduced * scale if reduced.requires_grad else reduced.mul_(scale)
