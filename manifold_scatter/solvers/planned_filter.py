"""A planned bank of filters on a matrix, applied to tensors with gradients."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..memory import require_memory
from .blocks import aligned_empty
from .products import LANES
from .recurrence import Recurrence, copy_rows, padded_width


class PlannedFilter:
    """The filters ``Σ_k weights[f, k] φ_k(A)``, on ``(n, B)`` arrays in the matrix's own order.

    The recurrence works in ``dtype``, on rows in the given ``order``.
    """

    def __init__(self, recurrence: Recurrence, order: np.ndarray, dtype: Any) -> None:
        self._recurrence, self._order, self._dtype = recurrence, order, dtype
        self._position = np.empty_like(order)
        self._position[order] = np.arange(len(order))

    def expand(self, columns: np.ndarray, weights: np.ndarray, widths: Sequence[int]) -> np.ndarray:
        """Filter ``f`` of ``columns[:, :widths[f]]``, flattened and joined."""
        n = len(columns)
        working = (len(weights) + 10) * padded_width(min(max(widths), LANES)) * 8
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
        return flat

    def collapse(self, flat: np.ndarray, weights: np.ndarray, widths: Sequence[int]) -> np.ndarray:
        """The adjoint of :meth:`expand`: ``(n, max(widths))``."""
        bands = split_bands(flat, len(self._order), widths)
        columns = np.empty((len(self._order), max(widths)), flat.dtype)
        for first, active in self._batches(widths):
            blocks = self._gather([bands[f] for f in active], first)
            self._scatter(self._recurrence.collapse(blocks, weights[active]), columns, first)
        return columns

    def correlate(
        self, columns: np.ndarray, flat: np.ndarray, weights: np.ndarray, widths: Sequence[int]
    ) -> np.ndarray:
        """The gradient of ``⟨flat, expand(columns)⟩`` for the weights."""
        bands, gradient = split_bands(flat, len(columns), widths), np.zeros(weights.shape)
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
            (len(arrays), len(self._order), padded_width(max(counts))), self._dtype
        )
        for block, array, count in zip(blocks, arrays, counts, strict=True):
            block[:, count:] = 0
            copy_rows(block, 0, array, first, count, self._order)
        return blocks

    def _scatter(self, block: np.ndarray, array: np.ndarray, first: int) -> None:
        copy_rows(array, first, block, 0, min(array.shape[1] - first, LANES), self._position)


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
        planned: PlannedFilter,
        widths: Sequence[int],
        adjoint: bool,
    ) -> Tensor:
        context.save_for_backward(signal if weights.requires_grad else None, weights)
        context.arguments = planned, widths, adjoint
        run = planned.collapse if adjoint else planned.expand
        return torch.from_numpy(run(_array(signal), _array(weights), widths))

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
            for_weights = torch.from_numpy(
                planned.correlate(*map(_array, (*pair, weights)), widths)
            )
        return for_signal, for_weights, None, None, None


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()
