"""An activation and dropout in one pass, with a mask that is a hash of each value's place.

torch draws one number at a time from its generator, which costs more than the rest of a small
network's step. A hash vectorises, and the backward pass recomputes it instead of storing a mask.
"""

from typing import Any

import numpy as np
from numba import prange

from ..jit import inner_kernel, parallel_kernel
from .recycling import recycled_empty

_RUN = 1 << 14


def rectify_and_drop(
    values: np.ndarray,
    rate: float,
    key: int,
    slope: float = 1.0,
    power: int = 1,
    gradient: np.ndarray | None = None,
) -> np.ndarray:
    """``mask · f(x)^power / (1 − rate)``, or its derivative times ``gradient``.

    ``f`` is the identity above zero and has ``slope`` below. ``power`` is 1 to 4, the arrays are
    contiguous, and the 63-bit ``key`` decides the mask.
    """
    out, scalar = recycled_empty(values.shape, values.dtype), values.dtype.type
    mask = np.uint32(key & 0xFFFFFFFF), np.uint32(key >> 32), np.uint32(rate * 2**32)
    shape = scalar(slope), power, scalar(1 / (1 - rate))
    flat = values.reshape(-1)
    outer = flat if gradient is None else gradient.reshape(-1)
    _apply(flat, outer, out.reshape(-1), mask, shape, gradient is not None)
    return out


@parallel_kernel
def _apply(values: Any, outer: Any, out: Any, mask: Any, shape: Any, is_gradient: bool) -> None:
    for run in prange((len(out) + _RUN - 1) // _RUN):
        first = np.int64(run) * _RUN
        last = first + _RUN
        _apply_run(
            values[first:last], outer[first:last], out[first:last], first, mask, shape, is_gradient
        )


@inner_kernel
def _apply_run(
    values: Any, outer: Any, out: Any, first: int, mask: Any, shape: Any, is_gradient: bool
) -> None:
    slope, power, scale = shape
    zero, one = out.dtype.type(0), out.dtype.type(1)
    for place in range(len(out)):
        bits = np.uint32(np.uint32(np.uint32(first + place) ^ mask[0]) * np.uint32(0x9E3779B1))
        bits = np.uint32(
            np.uint32(np.uint32(bits ^ (bits >> 16)) + mask[1]) * np.uint32(0x85EBCA6B)
        )
        bits = np.uint32(np.uint32(bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35))
        value = values[place]
        # At zero the slope is 1 for the identity, and 0 for ReLU and the modulus, as in torch.
        tangent = one if value > 0 else (slope if value < 0 else max(slope, zero))
        level = value * tangent
        lower = level if power > 1 else one
        lower *= level if power > 2 else one
        lower *= level if power > 3 else one
        last = out.dtype.type(power) * tangent * outer[place] if is_gradient else level
        out[place] = lower * last * (scale if bits >= mask[2] else zero)
