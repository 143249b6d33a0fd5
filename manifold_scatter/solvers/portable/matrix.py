"""A sparse matrix on a device: its products, and solves with its shifts."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from .conjugate_gradients import ConjugateGradients
from .multigrid import DIRECT_SIZE, Multigrid
from .tensors import csr_tensor, from_entries


class TensorMap:
    """A :class:`~manifold_scatter.solvers.blocks.BlockMap` on tensors."""

    spare_rows = 0

    def __init__(self, write: Callable[[Tensor, Tensor], object]) -> None:
        self._write = write

    def __call__(self, source: Tensor, out: Tensor) -> None:
        self._write(source, out)


class DeviceMatrix:
    """``A`` in float64 on a device. ``smooth`` is positive and spans the null space, if any."""

    def __init__(
        self, matrix: scipy.sparse.csr_array, smooth: np.ndarray, device: torch.device
    ) -> None:
        self.n, self.device = len(smooth), device
        self.rows = csr_tensor(matrix, torch.float64, device)
        self._smooth = torch.from_numpy(smooth / np.linalg.norm(smooth)).to(device)

    def product(self) -> TensorMap:
        return TensorMap(lambda source, out: out.copy_(self.rows @ source))

    def preconditioner(self, shift: float) -> Multigrid:
        """About ``|A − shift·I|⁻¹``, for a shift outside the spectrum."""
        return Multigrid(self._definite(shift), self._smooth)

    def resolvent(self, shift: float, accuracy: float, is_manifold: bool) -> TensorMap:
        """``(A − shift·I)⁻¹``, with a relative residual of at most ``accuracy``.

        Multigrid needs smooth errors to be the slow ones, and coarse levels that stay sparse:
        the low end of a manifold's spectrum. Elsewhere the preconditioner is the diagonal.
        """
        sign = 1 if shift < 0 else -1
        if self.n <= DIRECT_SIZE[self.device.type]:
            inverse = self.preconditioner(shift)
            return TensorMap(lambda source, out: torch.mul(inverse(source), sign, out=out))
        rows, columns, values = self._entries
        diagonal = values.new_zeros(self.n).index_add_(0, rows, values * (rows == columns))
        jacobi = 1 / (diagonal[:, None] - shift)
        return TensorMap(
            ConjugateGradients(
                lambda x: torch.addmm(x, self.rows, x, beta=-shift),
                self.preconditioner(shift) if is_manifold and shift < 0 else jacobi.mul,
                accuracy,
            )
        )

    @cached_property
    def _entries(self) -> tuple[Tensor, Tensor, Tensor]:
        counts = self.rows.crow_indices().diff().long()
        return torch.repeat_interleave(counts), self.rows.col_indices().long(), self.rows.values()

    def _definite(self, shift: float) -> Tensor:
        (rows, columns, values), every = self._entries, torch.arange(self.n, device=self.device)
        values = torch.cat([values, values.new_full((self.n,), -shift)]) * (1 if shift < 0 else -1)
        return from_entries(
            torch.cat([rows, every]), torch.cat([columns, every]), values, (self.n, self.n)
        )
