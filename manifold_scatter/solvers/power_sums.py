"""Weighted sums of powers over runs of rows, accumulated in float64."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from ..jit import parallel_kernel

_FUSED_POWERS = (1, 2, 3, 4)
_BLOCK_ROWS = 2048


def segment_sums(values: Tensor, offsets: Tensor) -> Tensor:
    """Sums of the rows ``offsets[g]:offsets[g + 1]``: ``(n, ...)`` to ``(G, ...)``."""
    if len(offsets) == 2:
        return values.sum(dim=0, keepdim=True)
    return torch.segment_reduce(values, "sum", offsets=offsets, unsafe=True)


def power_sums(
    columns: Tensor, weights: Tensor, offsets: Tensor, powers: Sequence[float], signed: bool
) -> Tensor:
    """``Σ_i w_i |x_ib|^q`` (``x_ib^q`` if ``signed``) per segment: ``(n, B)`` to ``(G, B, Q)``."""
    if columns.is_cpu and set(powers) <= set(_FUSED_POWERS):
        sums = _FirstFourPowers.apply(columns, weights, offsets, signed)
        return sums if tuple(powers) == _FUSED_POWERS else sums[..., [int(q) - 1 for q in powers]]
    values = columns.double() if signed else columns.double().abs()
    # Powers below one have an infinite slope at zero, so zeros stay out of the graph.
    nonzero = values != 0
    base, kept = values.where(nonzero, 1.0), weights[:, None] * nonzero
    return torch.stack([segment_sums(kept * base**q, offsets) for q in powers], dim=-1)


class _FirstFourPowers(torch.autograd.Function):
    """One pass over the signal, with no temporary of its size."""

    @staticmethod
    def forward(
        context: Any, columns: Tensor, weights: Tensor, offsets: Tensor, signed: bool
    ) -> Tensor:
        context.save_for_backward(columns, weights, offsets)
        context.signed = signed
        bounds = offsets.numpy()
        cuts = np.union1d(bounds, np.arange(0, len(columns), _BLOCK_ROWS))
        sums = np.zeros((len(cuts) - 1, 4, columns.shape[1]))
        _sum_blocks(columns.detach().contiguous().numpy(), weights.numpy(), cuts, signed, sums)
        if len(cuts) > len(bounds):
            sums = np.add.reduceat(sums, cuts.searchsorted(bounds[:-1]))
        return torch.from_numpy(sums).transpose(1, 2)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        columns, weights, offsets = context.saved_tensors
        members = torch.repeat_interleave(offsets.diff()) if len(offsets) > 2 else slice(None)
        values = columns.double() if context.signed else columns.double().abs()
        slope = (4 * gradient[..., 3])[members]
        for q in (3, 2, 1):
            slope = torch.addcmul((q * gradient[..., q - 1])[members], slope, values)
        slope = (slope * weights[:, None]).to(columns.dtype)
        return slope if context.signed else slope * columns.sign(), None, None, None


@parallel_kernel
def _sum_blocks(
    columns: np.ndarray, weights: np.ndarray, cuts: np.ndarray, signed: bool, sums: np.ndarray
) -> None:
    for block in prange(len(cuts) - 1):
        first, second, third, fourth = (
            sums[block, 0],
            sums[block, 1],
            sums[block, 2],
            sums[block, 3],
        )
        for point in range(cuts[block], cuts[block + 1]):
            weight, row = weights[point], columns[point]
            for column in range(len(row)):
                value = np.float64(row[column] if signed else abs(row[column]))
                term, square = weight * value, value * value
                first[column] += term
                second[column] += term * value
                third[column] += term * square
                fourth[column] += term * value * square
