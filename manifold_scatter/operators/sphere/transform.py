"""Synthesis of real spherical harmonics on the HEALPix grid, and its transpose."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...jit import thread_count
from ...memory import require_memory
from .kernels import legendre_stage, ring_stage
from .rings import SIGNS, fold_grid, order_starts
from .tables import TableRoute

_CACHE_LINE = 64


class SphericalTransform:
    """The matrix ``S`` whose columns are the harmonics at the pixel centres, applied to batches.

    Coefficients are ``(rows, 2, B)``: rows as in healpy for the given ``degree``, cut off after
    ``n_orders`` orders, then the factors of ``√2 λ_lm cos mφ`` and ``√2 λ_lm sin mφ`` (without the
    ``√2`` at ``m = 0``). Both directions are differentiable, each by way of the other.
    """

    def __init__(self, nside: int, nested: bool) -> None:
        self.nside, self.n_pixels = nside, 12 * nside**2
        self.rings = fold_grid(nside, nested)
        self.tables = TableRoute(self.rings, self.n_pixels)

    def synthesise(self, coefficients: Tensor, degree: int, n_orders: int) -> Tensor:
        """``S a``: coefficients to maps ``(n, B)``."""
        return _Linear.apply(coefficients, self, degree, n_orders, True)

    def transpose(self, maps: Tensor, degree: int, n_orders: int) -> Tensor:
        """``Sᵀ x``: maps ``(n, B)`` to coefficients."""
        return _Linear.apply(maps, self, degree, n_orders, False)

    def run(self, values: Tensor, degree: int, n_orders: int, forwards: bool) -> Tensor:
        """Either direction, by the route that suits the device, without a gradient."""
        if not values.is_cpu:
            route = self.tables.synthesise if forwards else self.tables.transpose
            return route(values, degree, n_orders)
        given, width = values.detach().numpy(), values.shape[-1]
        lanes = 4 if width <= 4 else -(-width // 8) * 8
        require_memory(
            given.itemsize * (8 * self.nside * n_orders * lanes + self.n_pixels * width),
            f"a spherical transform of {width} maps at nside {self.nside}",
            "pass fewer maps at once",
        )
        phases = _aligned((2 * self.nside, n_orders, 2, 2, lanes), given.dtype)
        # A harmonic of degree l dies out, as an Airy function does, past the order l sin θ.
        turning = (degree + 0.5) * self.rings.radii
        reach = np.minimum(turning + 12 * np.cbrt(turning) + 6, n_orders).astype(np.int64)
        signs, threads = SIGNS.astype(given.dtype), thread_count()
        if forwards:
            coefficients, maps = (
                _padded(given, lanes),
                _aligned((self.n_pixels, width), given.dtype),
            )
            legendre_stage(coefficients, phases, degree, self.rings, reach, True, threads)
            ring_stage(phases, maps, self.rings, reach, signs, True, threads)
            return torch.from_numpy(maps)
        coefficients = _aligned((order_starts(degree)[n_orders], 2, lanes), given.dtype)
        ring_stage(phases, np.ascontiguousarray(given), self.rings, reach, signs, False, threads)
        legendre_stage(coefficients, phases, degree, self.rings, reach, False, threads)
        return torch.from_numpy(np.ascontiguousarray(coefficients[..., :width]))


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, *arguments: Any) -> Tensor:
        ctx.arguments = transform, degree, n_orders, forwards = arguments
        return transform.run(values, degree, n_orders, forwards)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        *same, forwards = ctx.arguments
        return _Linear.apply(gradient, *same, not forwards), None, None, None, None


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    n_bytes = int(np.prod(shape)) * dtype.itemsize
    room = np.empty(n_bytes + _CACHE_LINE, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE
    return room[start : start + n_bytes].view(dtype).reshape(shape)


def _padded(values: np.ndarray, width: int) -> np.ndarray:
    if values.shape[-1] == width:
        return np.ascontiguousarray(values)
    padded = np.zeros((*values.shape[:-1], width), values.dtype)
    padded[..., : values.shape[-1]] = values
    return padded
