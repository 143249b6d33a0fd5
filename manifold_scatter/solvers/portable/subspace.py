"""A wide basis on a device, changed in place a few rows or columns at a time."""

from collections.abc import Iterator

import torch
from torch import Tensor

from .matrix import DeviceMatrix
from .tensors import require_room

# No temporary holds more values than this, so five million vertices fit beside their basis.
_CHUNK_VALUES = 1 << 27


def block_size(k: int) -> int:
    """The ``k`` wanted vectors, and guards that keep the last from converging slowly."""
    return k + max(16, k // 4)


class Subspace:
    """``n × capacity`` float64 storage, whose first ``size`` columns start out random."""

    def __init__(self, matrix: DeviceMatrix, size: int, capacity: int, k: int) -> None:
        n, device = matrix.n, matrix.device
        needed = 8 * (n * capacity + max(n * k, 8 * min(_CHUNK_VALUES, n * size)))
        require_room(device, needed, f"{k:,} eigenpairs of {n:,} points", "ask for fewer")
        self.matrix = matrix.rows
        self.basis = torch.empty(n, capacity, dtype=torch.float64, device=device)
        self.basis[:, :size].normal_(generator=torch.Generator(device).manual_seed(0))

    def chunks(self, start: int, stop: int) -> Iterator[slice]:
        """Runs of columns."""
        step = max(_CHUNK_VALUES // len(self.basis), 1)
        return (slice(first, min(first + step, stop)) for first in range(start, stop, step))

    def energies(self, start: int, stop: int) -> Tensor:
        """``V[:, :stop]ᵀ A V[:, start:stop]``."""
        images = (self.matrix @ self.basis[:, run].contiguous() for run in self.chunks(start, stop))
        return torch.cat([self.basis[:, :stop].T @ image for image in images], dim=1)

    def residuals(self, columns: slice | Tensor, values: Tensor) -> Tensor:
        """``A v − λ v`` for some columns, given the values of all."""
        vectors = self.basis[:, columns].contiguous()
        return (self.matrix @ vectors).addcmul_(vectors, -values[columns])

    def residual_norms(self, values: Tensor) -> Tensor:
        runs = self.chunks(0, len(values))
        return torch.cat([self.residuals(run, values).square_().sum(dim=0).sqrt() for run in runs])

    def combine(self, weights: Tensor, start: int = 0) -> None:
        """Overwrite the columns from ``start`` with ``V[:, :len(weights)] @ weights``."""
        for rows in self.basis.split(max(_CHUNK_VALUES // weights.shape[1], 1)):
            rows[:, start : start + weights.shape[1]] = rows[:, : len(weights)] @ weights

    def orthonormalise(self, start: int, stop: int) -> None:
        """Make these columns orthonormal, and orthogonal to the earlier ones, which already are.

        Directions that rounding has swallowed come back as noise, which does no harm.
        """
        for _ in range(6):
            products = self.basis[:, :stop].T @ self.basis[:, start:stop]
            overlap, gram = products[:start], products[start:]
            scale = gram.diagonal().clamp(min=1e-300).rsqrt()
            squares, axes = torch.linalg.eigh(scale[:, None] * (gram - overlap.T @ overlap) * scale)
            whiten = scale[:, None] * axes * squares.clamp(min=1e-14).rsqrt()
            self.combine(torch.cat([-overlap @ whiten, whiten]), start)
            if squares[0] > 1e-2:  # so little cancelled that one pass was enough
                return

    def rayleigh_ritz(self, size: int) -> Tensor:
        """Turn the first columns into Ritz vectors of their span, and return the values."""
        self.orthonormalise(0, size)
        values, weights = torch.linalg.eigh(self.energies(0, size))
        self.combine(weights)
        return values
