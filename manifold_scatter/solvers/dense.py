"""Full eigendecompositions of small components, and filters by them."""

import numpy as np
import torch
from torch import Tensor

from ..errors import ToleranceError
from ..jit import one_thread_if_crowded
from ..memory import require_memory
from .matrix import Semidefinite

MAX_DENSE_SIZE = 20_000
# Beyond this ratio of largest to typical entry, a direct solve blurs the lowest eigenvalues.
_GRADED = 1e4


def dense_blocks(matrix: Semidefinite) -> list[tuple[Tensor, Tensor, Tensor]]:
    """For the ``c`` components of each size ``s``: rows and eigenvalues ``(c, s)``, and vectors.

    Components of one size are solved as a batch. Only the vectors stay on the matrix's device.
    """
    largest = int(matrix.sizes.max())
    if largest > MAX_DENSE_SIZE:
        raise ToleranceError(
            f"this needs all eigenvectors of {largest:,} connected points, and the limit for that "
            f"is {MAX_DENSE_SIZE:,}"
        )
    require_memory(40.0 * (matrix.sizes**2.0).sum(), f"a dense solve on {matrix.n:,} points")
    size_of = matrix.sizes[matrix.labels]
    order = np.lexsort((matrix.labels, size_of))
    position = np.argsort(order)
    entries = matrix.matrix[order].tocoo()
    sizes, firsts, counts = np.unique(size_of[order], return_index=True, return_counts=True)
    blocks = []
    for size, first, count in zip(sizes, firsts, counts, strict=True):
        own = slice(*entries.row.searchsorted([first, first + count]))
        flat = (entries.row[own] - first) * size + (position[entries.col[own]] - first) % size
        stack = np.bincount(flat, entries.data[own], count * size).astype(float, copy=False)
        values, vectors = _eigh(torch.from_numpy(stack).view(-1, size, size).to(matrix.device))
        rows = order[first : first + count].reshape(-1, size)
        values = values.cpu()
        values[matrix.is_singular[matrix.labels[rows[:, 0]]], 0] = 0
        blocks.append((torch.from_numpy(rows), values.clamp(0, matrix.upper_bound), vectors))
    return blocks


@one_thread_if_crowded()
def _eigh(stack: Tensor) -> tuple[Tensor, Tensor]:
    """Eigenpairs whose error is relative to the typical entry, not the largest."""
    diagonal = stack.diagonal(dim1=1, dim2=2)
    typical, largest = diagonal.median(dim=1).values[:, None], diagonal.amax(dim=1)[:, None]
    if not (largest > _GRADED * typical).any():
        return torch.linalg.eigh(stack)
    shifted = stack + torch.diag_embed(typical.expand_as(diagonal))
    negated, vectors = torch.linalg.eigh(-torch.linalg.inv(shifted))
    direct = torch.linalg.eigvalsh(stack)
    return torch.where(direct**2 > typical * largest, direct, -1 / negated - typical), vectors


class DenseFunctions:
    """Exact functions of a matrix, by the eigenvectors of each component."""

    def __init__(self, matrix: Semidefinite) -> None:
        rows, values, self._vectors = zip(*dense_blocks(matrix), strict=True)
        self._order = torch.cat([block.flatten() for block in rows]).to(matrix.device)
        self._position = self._order.argsort()
        self._counts = [block.numel() for block in rows]
        self.values = torch.cat([block.flatten() for block in values])

    def analyse(self, columns: Tensor) -> Tensor:
        """Coefficients of ``(n, B)`` columns, in the order of :attr:`values`."""
        return self._transform(columns[self._order], transpose=True)

    def synthesise(self, coefficients: Tensor) -> Tensor:
        """The inverse of :meth:`analyse`."""
        return self._transform(coefficients, transpose=False)[self._position]

    def _transform(self, columns: Tensor, transpose: bool) -> Tensor:
        parts = []
        for vectors, part in zip(self._vectors, columns.split(self._counts), strict=True):
            # A GPU may be set to round float32 products to ten bits.
            dtype = part.dtype if part.is_cpu else torch.float64
            basis = (vectors.mT if transpose else vectors).to(dtype)
            parts.append((basis @ part.unflatten(0, vectors.shape[:2]).to(dtype)).flatten(0, 1))
        return torch.cat(parts).to(columns.dtype)
