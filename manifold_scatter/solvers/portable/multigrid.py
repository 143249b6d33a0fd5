"""A smoothed-aggregation V-cycle for ``A + sI``, built and run on the device."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ...errors import InputError
from .coarsening import Links, aggregate, smoother
from .tensors import compressed, from_entries, sparse_product

# The last level is inverted densely. A GPU does that quickly for a whole small mesh.
DIRECT_SIZE = {"cpu": 500, "cuda": 8000}
_COARSEST_SIZE = {"cpu": 500, "cuda": 2000}
# Two sweeps whose steps are the reciprocal Chebyshev roots of the upper 85% of the spectrum.
_STEPS = [1 / (0.575 + sign * 0.425 * math.sqrt(0.5)) for sign in (1, -1)]
# Float32 loses the soft directions of a matrix whose links differ more than this.
_SINGLE_PRECISION_CONTRAST = 1e3


@dataclass(frozen=True)
class _Level:
    matrix: Tensor
    smoother: Tensor
    prolong: Tensor
    restrict: Tensor


class Multigrid:
    """An approximate inverse of the coordinate tensor ``matrix``, itself symmetric and definite.

    ``smooth`` is the positive vector that the matrix nearly annihilates.
    """

    def __init__(self, matrix: Tensor, smooth: Tensor) -> None:
        self._levels: list[_Level] = []
        self._dtype, kind = torch.float64, smooth.device.type
        while len(smooth) > (_COARSEST_SIZE if self._levels else DIRECT_SIZE)[kind]:
            links = Links(matrix, smooth)
            if not self._levels:
                contrast = links.totals.max() / links.totals.median()
                self._dtype = (
                    torch.float32 if contrast < _SINGLE_PRECISION_CONTRAST else self._dtype
                )
            relax = smoother(links)
            tentative, smooth = _tentative(links)
            prolong = tentative
            if len(smooth):
                prolong = prolong - 4 / 3 * sparse_product(relax, sparse_product(matrix, tentative))
            restrict = prolong.t().coalesce()
            parts = matrix, relax, prolong, restrict
            self._levels.append(_Level(*(compressed(part, self._dtype) for part in parts)))
            if not len(smooth):
                self._inverse = None
                return
            matrix = sparse_product(restrict, sparse_product(matrix, prolong.coalesce()))
            matrix = ((matrix + matrix.t()) / 2).coalesce()
        factor, failed = torch.linalg.cholesky_ex(matrix.to_dense())
        if failed:
            raise InputError("the operator is not positive semidefinite in float64")
        self._inverse = torch.cholesky_inverse(factor)

    def __call__(self, columns: Tensor) -> Tensor:
        if self._dtype == columns.dtype:
            return self._cycle(columns, 0)
        # Residuals shrink without limit, and float32 would lose them.
        scale = torch.linalg.vector_norm(columns, dim=0).clamp(min=1e-300)
        return self._cycle((columns / scale).to(self._dtype), 0) * scale

    def _cycle(self, target: Tensor, depth: int) -> Tensor:
        if depth == len(self._levels):
            assert self._inverse is not None
            return (self._inverse @ target.double()).to(target.dtype)
        level = self._levels[depth]

        def residual(x: Tensor) -> Tensor:
            return torch.addmm(target, level.matrix, x, alpha=-1)

        x = (level.smoother @ target).mul_(_STEPS[0])
        for step in _STEPS[1:]:
            x = torch.addmm(x, level.smoother, residual(x), alpha=step)
        if level.restrict.shape[0]:
            x = torch.addmm(x, level.prolong, self._cycle(level.restrict @ residual(x), depth + 1))
        for step in reversed(_STEPS):
            x = torch.addmm(x, level.smoother, residual(x), alpha=step)
        return x


def _tentative(links: Links) -> tuple[Tensor, Tensor]:
    """Unit pieces of the smooth vector, one per aggregate, and its coefficients on them."""
    labels = aggregate(links, every_link=False)
    if labels.max() > 0.6 * links.n:
        labels = aggregate(links, every_link=True)
    rows = (labels >= 0).nonzero()[:, 0]
    columns, values, count = labels[rows], links.smooth[rows], int(labels.max()) + 1
    norms = values.new_zeros(count).index_add_(0, columns, values**2).sqrt()
    return from_entries(rows, columns, values / norms[columns], (links.n, count)), norms
