"""A planned bank of filters on a device, in float64 and in chunks that fit."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from ..planned_filter import split_bands
from ..recurrence import Recurrence
from .tensors import free_bytes, require_room

# Copies of a chunk that the recurrence, conjugate gradients and a V-cycle hold at once.
_WORKING_COPIES = 20


class DeviceFilter:
    """The methods of :class:`~manifold_scatter.solvers.planned_filter.PlannedFilter`."""

    def __init__(self, recurrence: Recurrence, n: int) -> None:
        self._recurrence, self._n = recurrence, n

    def expand(self, columns: Tensor, weights: Tensor, widths: Sequence[int]) -> Tensor:
        job = f"{len(widths)} filters of {max(widths):,} signals on {self._n:,} points"
        size = self._n * sum(widths)
        require_room(columns.device, size * columns.itemsize, job, "pass fewer signals at once")
        flat = columns.new_empty(size)
        bands = split_bands(flat, self._n, widths)
        for run, active in self._chunks(widths, columns.device):
            own = weights[active].to(columns.device)
            filtered = self._recurrence.expand(_stack([columns], run)[0], own)
            for f, block in zip(active, filtered, strict=True):
                bands[f][:, run] = block[:, : widths[f] - run.start]
        return flat

    def collapse(self, flat: Tensor, weights: Tensor, widths: Sequence[int]) -> Tensor:
        bands, columns = split_bands(flat, self._n, widths), flat.new_empty(self._n, max(widths))
        for run, active in self._chunks(widths, flat.device):
            blocks = _stack([bands[f] for f in active], run)
            columns[:, run] = self._recurrence.collapse(blocks, weights[active].to(flat.device))
        return columns

    def correlate(
        self, columns: Tensor, flat: Tensor, weights: Tensor, widths: Sequence[int]
    ) -> Tensor:
        bands, gradient = split_bands(flat, self._n, widths), torch.zeros_like(weights)
        for run, active in self._chunks(widths, flat.device):
            blocks = _stack([columns, *(bands[f] for f in active)], run)
            gradient[active] += self._recurrence.correlate(blocks[0], blocks[1:]).cpu()
        return gradient

    def _chunks(
        self, widths: Sequence[int], device: torch.device
    ) -> Iterator[tuple[slice, list[int]]]:
        per_column = 8 * self._n * (len(widths) + _WORKING_COPIES)
        step = max(free_bytes(device) // (2 * per_column), 1)
        for first in range(0, max(widths), step):
            run = slice(first, min(first + step, max(widths)))
            yield run, [f for f, width in enumerate(widths) if width > first]


def _stack(arrays: Sequence[Tensor], run: slice) -> Tensor:
    """Those columns of each array, padded with zeros."""
    shape = len(arrays), len(arrays[0]), run.stop - run.start
    blocks = arrays[0].new_zeros(shape, dtype=torch.float64)
    for block, array in zip(blocks, arrays, strict=True):
        block[:, : array.shape[1] - run.start] = array[:, run]
    return blocks
