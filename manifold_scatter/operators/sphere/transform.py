"""Synthesis of real spherical harmonics on the HEALPix grid, and its transpose."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...jit import thread_count
from ...memory import require_memory
from ...solvers.blocks import aligned_empty
from .kernels import legendre_stage, ring_stage
from .rings import SIGNS, fold_grid, order_starts
from .tables import TableRoute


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
        self._reaches: dict[tuple[int, int], np.ndarray] = {}

    def synthesise(self, coefficients: Tensor, degree: int, n_orders: int) -> Tensor:
        """``S a``: coefficients to maps ``(n, B)``."""
        return self._tracked(coefficients, degree, n_orders, True)

    def transpose(self, maps: Tensor, degree: int, n_orders: int) -> Tensor:
        """``Sᵀ x``: maps ``(n, B)`` to coefficients."""
        return self._tracked(maps, degree, n_orders, False)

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
        phases = aligned_empty((2 * self.nside, n_orders, 2, 2, lanes), given.dtype)
        reach = self._reach(degree, n_orders)
        signs, threads = SIGNS.astype(given.dtype), thread_count()
        if forwards:
            coefficients, maps = (
                _padded(given, lanes),
                aligned_empty((self.n_pixels, width), given.dtype),
            )
            legendre_stage(coefficients, phases, degree, self.rings, reach, True, threads)
            ring_stage(phases, maps, self.rings, reach, signs, True, threads)
            return torch.from_numpy(maps)
        coefficients = aligned_empty((order_starts(degree)[n_orders], 2, lanes), given.dtype)
        ring_stage(phases, np.ascontiguousarray(given), self.rings, reach, signs, False, threads)
        legendre_stage(coefficients, phases, degree, self.rings, reach, False, threads)
        return torch.from_numpy(np.ascontiguousarray(coefficients[..., :width]))

    def _tracked(self, values: Tensor, *request: Any) -> Tensor:
        if values.requires_grad:
            return _Linear.apply(values, self, *request)
        return self.run(values, *request)

    def _reach(self, degree: int, n_orders: int) -> np.ndarray:
        """The orders that each ring needs: past ``l sin θ`` harmonics die as Airy functions do."""
        if (degree, n_orders) not in self._reaches:
            turning = (degree + 0.5) * self.rings.radii
            reach = np.minimum(turning + 12 * np.cbrt(turning) + 6, n_orders)
            self._reaches[degree, n_orders] = reach.astype(np.int64)
        return self._reaches[degree, n_orders]


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, *arguments: Any) -> Tensor:
        ctx.arguments = transform, degree, n_orders, forwards = arguments
        return transform.run(values, degree, n_orders, forwards)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        *same, forwards = ctx.arguments
        return _Linear.apply(gradient, *same, not forwards), None, None, None, None


def _padded(values: np.ndarray, width: int) -> np.ndarray:
    if values.shape[-1] == width:
        return np.ascontiguousarray(values)
    padded = np.zeros((*values.shape[:-1], width), values.dtype)
    padded[..., : values.shape[-1]] = values
    return padded
