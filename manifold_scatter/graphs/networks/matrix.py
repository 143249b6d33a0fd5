"""A constant sparse matrix that multiplies tensors, with gradients."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from ...errors import InputError
from ...solvers import aggregation
from ...solvers.dropout import rectify_and_drop
from ...solvers.lanes import flat_rows
from ...solvers.portable.tensors import csr_tensor
from .dropout import draw_key, has_kernels

# Up to this width, multiplying by dropped entries costs less than removing them.
_NARROW = 16


class SparseMatrix:
    """Compressed rows, kept in every precision and on every device where they have been used.

    Parameters
    ----------
    starts, columns, values
        Valid compressed rows; they are shared, not copied.
    n_columns : int
    mirrored : optional
        For a symmetric pattern, the values of the transpose.
    """

    def __init__(
        self,
        starts: np.ndarray,
        columns: np.ndarray,
        values: np.ndarray,
        n_columns: int,
        mirrored: np.ndarray | None = None,
    ) -> None:
        self.starts, self.columns = np.asarray(starts, np.int64), np.asarray(columns, np.int32)
        self.values, self.shape, self._mirrored = values, (len(starts) - 1, n_columns), mirrored
        self._copies: dict[Any, Any] = {}

    @classmethod
    def from_scipy(cls, matrix: Any) -> "SparseMatrix":
        return cls(matrix.indptr, matrix.indices, matrix.data, matrix.shape[1])

    def to_scipy(self) -> scipy.sparse.csr_array:
        return scipy.sparse.csr_array((self.values, self.columns, self.starts), shape=self.shape)

    def __repr__(self) -> str:
        return f"SparseMatrix({self.shape[0]} × {self.shape[1]}, {len(self.values)} entries)"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_copies": {}}

    def __matmul__(self, dense: Tensor) -> Tensor:
        return self.multiply(dense)

    def multiply(self, dense: Tensor, power: int = 1, *, dropout: float = 0.0) -> Tensor:
        """``M^power @ dense``. With ``dropout``, that share of the entries of ``M`` is dropped."""
        is_square = self.shape[0] == self.shape[1]
        if dense.ndim != 2 or len(dense) != self.shape[1] or (power != 1 and not is_square):
            raise InputError(f"{self} cannot multiply a tensor of shape {tuple(dense.shape)}")
        if power == 0:
            return dense
        if not dropout:
            return _Product.apply(dense, self, power, False)
        if not has_kernels(dense):
            rows, columns, values = self.entries(dense)
            terms = torch.nn.functional.dropout(values, dropout)[:, None] * dense[columns]
            return dense.new_zeros(self.shape[0], dense.shape[1]).index_add_(0, rows, terms)
        kept = rectify_and_drop(self._rounded(dense, False), dropout, draw_key())
        parts = self.starts, self.columns, kept
        parts = aggregation.without_zeros(parts) if dense.shape[1] > _NARROW else parts
        return _Product.apply(dense, SparseMatrix(*parts, self.shape[1]), power, False)

    def entries(self, like: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The row, column and value of each entry, on the device of ``like``."""
        key = "entries", like.device, like.dtype
        if key not in self._copies:
            rows = np.repeat(np.arange(self.shape[0]), np.diff(self.starts))
            with torch.inference_mode(False):  # the copies outlive the caller's mode
                places = (torch.tensor(p, device=like.device).long() for p in (rows, self.columns))
                self._copies[key] = *places, torch.tensor(self.values).to(like)
        return self._copies[key]

    @cached_property
    def order(self) -> np.ndarray:
        """The order in which kernels visit the rows. Sorting pays for a graph's, which last."""
        if self._mirrored is None:
            return np.arange(self.shape[0], dtype=np.uint32)
        return aggregation.visiting_order(self.starts)

    @cached_property
    def by_columns(self) -> tuple[np.ndarray, ...]:
        """The transposed pattern with its order, and where each of its entries lies in this one."""
        parts = np.arange(len(self.columns)), self.columns, self.starts
        places = scipy.sparse.csr_array(parts, shape=self.shape).tocsc()
        starts, rows = places.indptr.astype(np.int64), places.indices.astype(np.int32)
        return starts, rows, aggregation.visiting_order(starts), places.data

    def _apply(self, dense: Tensor, power: int, is_transposed: bool) -> Tensor:
        if not has_kernels(dense):
            for _ in range(power):
                dense = self._as_tensor(dense, is_transposed) @ dense
            return dense
        source, width = flat_rows(dense), dense.shape[1]
        is_scattered = is_transposed and self._mirrored is None
        rows = self.starts, self.columns, self._rounded(dense, is_transposed and not is_scattered)
        for _ in range(power):
            if is_scattered:
                result = aggregation.transposed_product(rows, self.shape[1], source, width)
            else:
                result = aggregation.product(rows, self.order, source, width)
            source = result.reshape(-1), width
        return torch.from_numpy(result)

    def _rounded(self, like: Tensor, is_mirrored: bool) -> np.ndarray:
        values = self._mirrored if is_mirrored and self._mirrored is not None else self.values
        key = values is self.values, like.dtype
        if key not in self._copies:
            dtype = np.float32 if like.dtype == torch.float32 else np.float64
            self._copies[key] = values.astype(dtype, copy=False)
        return self._copies[key]

    def _as_tensor(self, like: Tensor, is_transposed: bool) -> Tensor:
        key = is_transposed, like.device, like.dtype
        if key not in self._copies:
            rows = self.to_scipy().T.tocsr() if is_transposed else self.to_scipy()
            self._copies[key] = csr_tensor(rows, like.dtype, like.device)
        return self._copies[key]


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, dense: Tensor, matrix: SparseMatrix, power: int, is_transposed: bool
    ) -> Tensor:
        context.adjoint = matrix, power, not is_transposed
        return matrix._apply(dense, power, is_transposed)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return _Product.apply(gradient, *context.adjoint), None, None, None
