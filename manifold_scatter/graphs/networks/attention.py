"""Additive attention along the entries of a sparse matrix: over neighbours, or over channels."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ...solvers.attention import attention_gradients, attention_weights, weighted_sums
from ...solvers.dropout import rectify_and_drop
from .dropout import as_array, draw_key, has_kernels
from .matrix import SparseMatrix


def attend(
    pattern: SparseMatrix, z: Tensor, vectors: Tensor, slope: float, dropout: float = 0.0
) -> tuple[Tensor, Tensor]:
    """``y_i = Σ_j α_ij z_j``, where ``α_i = softmax_j leaky(⟨z_i, a_own⟩ + ⟨z_j, a_other⟩)``.

    ``j`` runs over the entries of row ``i`` of ``pattern``, which has no empty row. ``z`` is
    ``(columns, heads, width)`` and ``vectors`` is ``(2, heads, width)``. Returns ``y``, and ``α``
    before dropout as ``(entries, heads)``, without a gradient.
    """
    if has_kernels(z):
        return _Attend.apply(z, vectors.to(z.dtype), pattern, slope, dropout)
    rows, columns, _ = pattern.entries(z)
    own, other = torch.einsum("nhf,shf->snh", z, vectors)
    logits = torch.nn.functional.leaky_relu(own[rows] + other[columns], slope)
    empty, owners = logits.new_zeros(pattern.shape[0], z.shape[1]), rows[:, None].expand_as(logits)
    largest = empty.scatter_reduce(0, owners, logits.detach(), "amax", include_self=False)
    weights = (logits - largest[rows]).exp()
    weights = weights / empty.to(weights).index_add(0, rows, weights)[rows]
    terms = torch.nn.functional.dropout(weights, dropout)[..., None] * z[columns]
    return terms.new_zeros(len(empty), *z.shape[1:]).index_add_(0, rows, terms), weights.detach()


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, z: Tensor, vectors: Tensor, pattern: SparseMatrix, slope: float, rate: float
    ) -> tuple[Tensor, Tensor]:
        rows = pattern.starts, pattern.columns, pattern.order
        values, directions = as_array(z), as_array(vectors)
        weights, scores = attention_weights(rows, values, directions, slope)
        kept = rectify_and_drop(weights, rate, draw_key()) if rate else weights
        shown = torch.from_numpy(weights)
        context.save_for_backward(z, vectors, shown)
        context.state = pattern, slope, scores, kept
        context.mark_non_differentiable(shown)
        context.set_materialize_grads(False)
        return torch.from_numpy(weighted_sums(rows, kept, values)), shown

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
        if gradient is None:
            return (None,) * 5
        pattern, slope, scores, kept = context.state
        z, vectors, weights, outer = map(as_array, (*context.saved_tensors, gradient))
        rows = pattern.starts, pattern.columns, pattern.order
        state = z, vectors, scores, weights, kept
        gradients = attention_gradients(rows, pattern.by_columns, state, slope, outer)
        return *map(torch.from_numpy, gradients), None, None, None
