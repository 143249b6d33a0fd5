"""A planned bank of filters on a matrix, applied to tensors with gradients."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from ..jit import parallel_kernel
from ..memory import require_memory
from .blocks import aligned_empty
from .products import LANES
from .recurrence import Recurrence


class PlannedFilter:
    """The filters ``Σ_k weights[f, k] φ_k(A)``, on ``(n, B)`` CPU tensors, 16 columns at a time.

    The recurrence works on rows in the given ``order``, and in float64 whatever the signal's
    dtype: it can magnify rounding errors a million times.
    """

    def __init__(self, recurrence: Recurrence, order: np.ndarray) -> None:
        self._recurrence, self._order = recurrence, order
        self._position = np.empty_like(order)
        self._position[order] = np.arange(len(order))

    def expand(self, signal: Tensor, coefficients: Tensor, widths: Sequence[int]) -> Tensor:
        """Filter ``f`` of ``signal[:, :widths[f]]``, flattened and joined."""
        n, columns, weights = len(signal), _array(signal), _array(coefficients)
        working = (len(weights) + 10) * _padded_width(min(max(widths), LANES)) * 8
        require_memory(
            n * (sum(widths) * columns.itemsize + working),
            f"{len(weights)} filters of {max(widths):,} signals on {n:,} points",
            "pass fewer signals at once",
        )
        flat = np.empty(n * sum(widths), columns.dtype)
        bands = split_bands(flat, n, widths)
        for first, active in self._batches(widths):
            filtered = self._recurrence.expand(self._gather([columns], first)[0], weights[active])
            for f, block in zip(active, filtered, strict=True):
                self._scatter(block, bands[f], first)
        return torch.from_numpy(flat)

    def collapse(self, flat: Tensor, coefficients: Tensor, widths: Sequence[int]) -> Tensor:
        """The adjoint of :meth:`expand`: ``(n, max(widths))``."""
        bands, weights = split_bands(_array(flat), len(self._order), widths), _array(coefficients)
        columns = np.empty((len(self._order), max(widths)), bands[0].dtype)
        for first, active in self._batches(widths):
            blocks = self._gather([bands[f] for f in active], first)
            self._scatter(self._recurrence.collapse(blocks, weights[active]), columns, first)
        return torch.from_numpy(columns)

    def correlate(
        self, signal: Tensor, flat: Tensor, coefficients: Tensor, widths: Sequence[int]
    ) -> Tensor:
        """The gradient of ``⟨flat, expand(signal)⟩`` for the weights."""
        columns, gradient = _array(signal), torch.zeros_like(coefficients)
        bands = split_bands(_array(flat), len(columns), widths)
        for first, active in self._batches(widths):
            blocks = self._gather([columns, *(bands[f] for f in active)], first)
            gradient[active] += self._recurrence.correlate(blocks[0], blocks[1:])
        return gradient

    @staticmethod
    def _batches(widths: Sequence[int]) -> Iterator[tuple[int, list[int]]]:
        for first in range(0, max(widths), LANES):
            yield first, [f for f, width in enumerate(widths) if width > first]

    def _gather(self, arrays: Sequence[np.ndarray], first: int) -> np.ndarray:
        counts = [min(array.shape[1] - first, LANES) for array in arrays]
        blocks = aligned_empty(
            (len(arrays), len(self._order), _padded_width(max(counts))), np.float64
        )
        for block, array, count in zip(blocks, arrays, counts, strict=True):
            block[:, count:] = 0
            _copy_rows(block, 0, array, first, count, self._order)
        return blocks

    def _scatter(self, block: np.ndarray, array: np.ndarray, first: int) -> None:
        _copy_rows(array, first, block, 0, min(array.shape[1] - first, LANES), self._position)


def split_bands(flat: Any, n: int, widths: Sequence[int]) -> list[Any]:
    """The ``(n, widths[f])`` views of a flat array or tensor."""
    sizes = [n * width for width in widths]
    is_tensor = isinstance(flat, Tensor)
    parts = flat.split(sizes) if is_tensor else np.split(flat, np.cumsum(sizes)[:-1])
    return [part.reshape(n, width) for part, width in zip(parts, widths, strict=True)]


class ApplyFilter(torch.autograd.Function):
    """:meth:`PlannedFilter.expand`, or its adjoint, for autograd. Only the input is saved."""

    @staticmethod
    def forward(
        context: Any,
        signal: Tensor,
        weights: Tensor,
        planned: Any,
        widths: Sequence[int],
        adjoint: bool,
    ) -> Tensor:
        context.save_for_backward(signal if weights.requires_grad else None, weights)
        context.arguments = planned, widths, adjoint
        run = planned.collapse if adjoint else planned.expand
        return run(signal.detach(), weights.detach(), widths)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (signal, weights), (planned, widths, adjoint) = context.saved_tensors, context.arguments
        for_signal = for_weights = None
        if context.needs_input_grad[0]:
            for_signal = ApplyFilter.apply(gradient, weights, planned, widths, not adjoint)
        if context.needs_input_grad[1]:
            if torch.is_grad_enabled():
                raise NotImplementedError(
                    "second derivatives reach signals, but not times or weights"
                )
            pair = (gradient, signal) if adjoint else (signal, gradient)
            for_weights = planned.correlate(*(t.detach() for t in (*pair, weights)), widths)
        return for_signal, for_weights, None, None, None


def _padded_width(width: int) -> int:
    """The narrowest block that holds ``width ≤ 16`` columns and that products run well on."""
    return next(lanes for lanes in (1, 4, 8, LANES) if lanes >= width)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.contiguous().numpy()


@parallel_kernel
def _copy_rows(
    out: np.ndarray,
    out_column: int,
    source: np.ndarray,
    source_column: int,
    width: int,
    rows: np.ndarray,
) -> None:
    """``out[i, out_column:][:width] = source[rows[i], source_column:][:width]``."""
    for row in prange(len(rows)):
        origin = rows[row]
        for column in range(width):
            out[row, np.uint64(out_column + column)] = source[
                origin, np.uint64(source_column + column)
            ]
