"""Weighted sums of powers over runs of rows, accumulated in float64."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..jit import inner_kernel, parallel_kernel, thread_count
from .lanes import flat_rows, load_part, sign, store_part, zeros

_FUSED_POWERS = {1, 2, 3, 4}
_LIKE = (0.0,) * 16
_TILE_ROWS = 128
# Fewer values than this are not worth a second thread.
_THREADED_VALUES = 20_000


def segment_sums(values: Tensor, offsets: Tensor) -> Tensor:
    """Sums of the rows ``offsets[g]:offsets[g + 1]``: ``(n, ...)`` to ``(G, ...)``."""
    if len(offsets) == 2:
        return values.sum(dim=0, keepdim=True)
    return torch.segment_reduce(values, "sum", offsets=offsets, unsafe=True)


def power_sums(
    columns: Tensor,
    weights: Tensor,
    offsets: Tensor,
    powers: Sequence[float],
    signed: bool,
    *,
    centres: Tensor | None = None,
    volumes: Tensor | None = None,
    floors: Tensor | None = None,
) -> Tensor:
    """``Σ_i w_i |x_ib|^q`` (``x_ib^q`` if ``signed``) per segment: ``(n, B)`` to ``(G, B, Q)``.

    The options are constants. ``centres`` ``(G, B)`` are subtracted just before the power is
    taken, and sums are divided by ``volumes`` ``(G,)``. Results of a magnitude below ``floors``
    ``(G, b, Q)``, which repeat every ``b`` columns, become zero but keep their gradient.
    """
    if columns.is_cpu and set(powers) <= _FUSED_POWERS:
        tracks = torch.is_grad_enabled() and columns.requires_grad
        compute = _FirstFourPowers.apply if tracks else _first_four_powers
        places = np.array(powers, np.int64) - 1
        return compute(columns, weights, offsets, signed, centres, volumes, places, floors)
    values = columns.double() if signed else columns.double().abs()
    if centres is not None:
        values = values - centres.repeat_interleave(offsets.diff(), 0, output_size=len(values))
    # Powers below one have an infinite slope at zero, so zeros stay out of the graph.
    nonzero = values != 0
    base, kept = values.where(nonzero, 1.0), weights[:, None] * nonzero
    terms = (weights[:, None] * values if q == 1 else kept * base**q for q in powers)
    sums = torch.stack([segment_sums(term, offsets) for term in terms], dim=-1)
    if volumes is not None:
        sums = sums / volumes[:, None, None]
    if floors is not None:
        is_noise = sums.abs() < floors.repeat(1, sums.shape[1] // floors.shape[1], 1)
        sums = sums - sums.detach().where(is_noise, 0.0)
    return sums


def _first_four_powers(
    columns: Tensor,
    weights: Tensor,
    offsets: Tensor,
    signed: bool,
    centres: Tensor | None,
    volumes: Tensor | None,
    places: np.ndarray,
    floors: Tensor | None,
) -> Tensor:
    """One pass over the signal, with no temporary of its size. ``places`` pick the powers."""
    count, width = len(offsets) - 1, columns.shape[1]
    cuts, members, shares = _pieces(offsets.numpy(), columns.numel())
    sums, result = np.empty((len(members), 4, width)), np.empty((count, width, len(places)))
    _sum_pieces(_rows(columns, weights, signed, centres), cuts, members, shares, sums)
    _finish(
        sums,
        members,
        places,
        np.ones(count) if volumes is None else volumes.numpy(),
        np.zeros((count, 1, 4)) if floors is None else floors.contiguous().numpy(),
        result,
    )
    return torch.from_numpy(result)


class _FirstFourPowers(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *arguments: Any) -> Tensor:
        context.save_for_backward(arguments[0])
        context.others = arguments[1:-1]
        return _first_four_powers(*arguments)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (columns,) = context.saved_tensors
        weights, offsets, signed, centres, volumes, places = context.others
        rows = _rows(columns, weights, signed, centres)
        slopes = np.empty(columns.shape, rows[0].dtype)
        factors = np.zeros((len(gradient), 4, columns.shape[1]))
        for place, part in zip(places, gradient.numpy().transpose(2, 0, 1), strict=True):
            factors[:, place] += part
        if volumes is not None:
            factors /= volumes.numpy()[:, None, None]
        _slope_pieces(rows, *_pieces(offsets.numpy(), columns.numel()), factors, slopes.reshape(-1))
        return torch.from_numpy(slopes), *[None] * 7


def _rows(columns: Tensor, weights: Tensor, signed: bool, centres: Tensor | None) -> Any:
    """The kernels' view of their input."""
    width = columns.shape[1]
    shifts = np.zeros(width) if centres is None else centres.contiguous().numpy().reshape(-1)
    return *flat_rows(columns), weights.numpy(), signed, shifts, 0 if centres is None else width


def _pieces(bounds: np.ndarray, n_values: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cuts between pieces of segments, each piece's segment, and each thread's first piece."""
    threads = thread_count() if n_values > _THREADED_VALUES else 1
    even = np.arange(threads + 1) * bounds[-1] // threads
    if threads == 1 or (bounds[1:] - bounds[:-1]).max() * 8 * threads < bounds[-1]:
        return bounds, np.arange(len(bounds) - 1), bounds.searchsorted(even)
    cuts = np.union1d(bounds, even)
    return cuts, bounds.searchsorted(cuts[:-1], "right") - 1, cuts.searchsorted(even)


@parallel_kernel
def _sum_pieces(
    rows: Any, cuts: np.ndarray, members: np.ndarray, shares: np.ndarray, sums: np.ndarray
) -> None:
    for thread in prange(len(shares) - 1):
        _sum_run(rows, cuts, members, shares[thread], shares[thread + 1], sums)


@inner_kernel
def _sum_run(
    rows: Any, cuts: np.ndarray, members: np.ndarray, start: int, stop: int, sums: np.ndarray
) -> None:
    values, stride, weights, signed, centres, centre_stride = rows
    width = sums.shape[2]
    for piece in range(start, stop):
        sums[piece] = 0
        for top in range(cuts[piece], cuts[piece + 1], _TILE_ROWS):
            for column in range(0, width, len(_LIKE)):
                count = width - column
                centre = load_part(centres, members[piece] * centre_stride + column, count, _LIKE)
                first = second = third = fourth = zeros(_LIKE)
                for point in range(top, min(top + _TILE_ROWS, cuts[piece + 1])):
                    value = load_part(values, point * stride + column, count, _LIKE)
                    value = (value if signed else abs(value)) - centre
                    term, square = value * weights[np.uint64(point)], value * value
                    first += term
                    second += term * value
                    third += term * square
                    fourth += term * value * square
                place = 4 * piece * width + column
                for power in (first, second, third, fourth):
                    store_part(sums, place, count, load_part(sums, place, count, _LIKE) + power)
                    place += width


@inner_kernel
def _finish(
    sums: np.ndarray,
    members: np.ndarray,
    places: np.ndarray,
    volumes: np.ndarray,
    floors: np.ndarray,
    result: np.ndarray,
) -> None:
    """Add up each segment's pieces, then divide, floor and transpose."""
    for piece in range(len(members)):
        member, own = members[piece], sums[piece]
        if piece + 1 < len(members) and members[piece + 1] == member:
            for power, column in np.ndindex(own.shape):
                sums[piece + 1, power, column] += own[power, column]
            continue
        scale = 1 / volumes[member]
        for power in range(len(places)):
            totals, limits, channel = own[places[power]], floors[member, :, power], 0
            for column in range(len(totals)):
                value = totals[column] * scale
                result[member, column, power] = 0 if abs(value) < limits[channel] else value
                channel = channel + 1 if channel + 1 < len(limits) else 0


@parallel_kernel
def _slope_pieces(
    rows: Any,
    cuts: np.ndarray,
    members: np.ndarray,
    shares: np.ndarray,
    factors: np.ndarray,
    slopes: np.ndarray,
) -> None:
    for thread in prange(len(shares) - 1):
        _slope_run(rows, cuts, members, shares[thread], shares[thread + 1], factors, slopes)


@inner_kernel
def _slope_run(
    rows: Any,
    cuts: np.ndarray,
    members: np.ndarray,
    start: int,
    stop: int,
    factors: np.ndarray,
    slopes: np.ndarray,
) -> None:
    values, stride, weights, signed, centres, centre_stride = rows
    width = factors.shape[2]
    for piece in range(start, stop):
        for top in range(cuts[piece], cuts[piece + 1], _TILE_ROWS):
            for column in range(0, width, len(_LIKE)):
                count, place = width - column, 4 * members[piece] * width + column
                centre = load_part(centres, members[piece] * centre_stride + column, count, _LIKE)
                first = load_part(factors, place, count, _LIKE)
                second = load_part(factors, place + width, count, _LIKE) * 2
                third = load_part(factors, place + 2 * width, count, _LIKE) * 3
                fourth = load_part(factors, place + 3 * width, count, _LIKE) * 4
                for point in range(top, min(top + _TILE_ROWS, cuts[piece + 1])):
                    given = load_part(values, point * stride + column, count, _LIKE)
                    value = (given if signed else abs(given)) - centre
                    slope = ((fourth * value + third) * value + second) * value + first
                    slope = (slope if signed else slope * sign(given)) * weights[np.uint64(point)]
                    store_part(slopes, point * width + column, count, slope)
