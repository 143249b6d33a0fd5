"""The spherical transform in plain torch, for CUDA: the same two stages, from stored tables."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...memory import require_memory
from .kernels import fill_legendre, fill_waves
from .rings import SIGNS, Rings, order_starts


@dataclass(frozen=True)
class _Tables:
    """Order ``m = 2 u + p`` and degree ``l = m + 2 k + z``, at pixel ``j`` of ring ``r``."""

    legendre: Tensor  # (u, p, z, k, r)
    waves: Tensor  # (p, cosine or sine, r, u, j), zero past the end of a ring
    signs: Tensor  # (8, 8)
    places: Tensor  # (Q,): each octant pixel's place among (r, j)
    pixels: Tensor  # (Q, 8)
    shares: Tensor  # (Q, 1, 1)


class TableRoute:
    """:class:`SphericalTransform` on any device. Tables grow to the largest request so far."""

    def __init__(self, rings: Rings, n_pixels: int) -> None:
        self._rings, self._n_pixels = rings, n_pixels
        self._kept: dict[tuple[torch.device, torch.dtype], _Tables] = {}

    def synthesise(self, coefficients: Tensor, degree: int, n_orders: int) -> Tensor:
        tables, legendre, waves, slots = self._prepare(coefficients, degree, n_orders)
        width = coefficients.shape[-1]
        padded = coefficients.new_zeros(*legendre.shape[:4], 2, width)
        padded.view(-1, 2, width)[slots] = coefficients
        phases = torch.einsum("upzkr,upzkwb->pwruzb", legendre, padded)
        sums = torch.einsum("pwruj,pwruzb->rjpwzb", waves, phases).reshape(-1, 8, width)
        maps = coefficients.new_zeros(self._n_pixels, width)
        images = tables.shares * (tables.signs @ sums[tables.places])
        return maps.index_add_(0, tables.pixels.flatten(), images.flatten(0, 1))

    def transpose(self, maps: Tensor, degree: int, n_orders: int) -> Tensor:
        tables, legendre, waves, slots = self._prepare(maps, degree, n_orders)
        width = maps.shape[-1]
        sums = maps.new_zeros(waves.shape[2], waves.shape[4], 2, 2, 2, width)
        sums.view(-1, 8, width)[tables.places] = tables.shares * (
            tables.signs @ maps[tables.pixels]
        )
        phases = torch.einsum("pwruj,rjpwzb->upzrwb", waves, sums)
        return torch.einsum("upzkr,upzrwb->upzkwb", legendre, phases).reshape(-1, 2, width)[slots]

    def _prepare(
        self, like: Tensor, degree: int, n_orders: int
    ) -> tuple[_Tables, Tensor, Tensor, Tensor]:
        """The tables, their parts for this request, and each coefficient's slot among them."""
        key, n_u, n_k = (like.device, like.dtype), (n_orders + 1) // 2, degree // 2 + 1
        kept_u, _, _, kept_k, _ = self._kept[key].legendre.shape if key in self._kept else [0] * 5
        if kept_u < n_u or kept_k < n_k:
            self._kept[key] = self._build(like, max(n_u, kept_u), max(n_k, kept_k))
        tables, starts = self._kept[key], order_starts(degree)[: n_orders + 1]
        orders = np.repeat(np.arange(n_orders), np.diff(starts))
        steps = np.arange(starts[-1]) - starts[orders]
        slots = torch.from_numpy((2 * orders + steps % 2) * n_k + steps // 2).to(like.device)
        return tables, tables.legendre[:n_u, :, :, :n_k], tables.waves[:, :, :, :n_u], slots

    def _build(self, like: Tensor, n_u: int, n_k: int) -> _Tables:
        rings, counts = self._rings, np.diff(self._rings.starts)
        n_rings, n_j = len(counts), counts.max()
        dtype = np.float32 if like.dtype == torch.float32 else np.float64
        require_memory(
            8 * n_u * n_rings * (n_k + n_j) * like.element_size(),
            "the tables of a spherical transform",
            "lower lmax or use the CPU",
        )
        legendre = np.empty((2 * n_u, 2 * n_k, n_rings), dtype)
        for order, table in enumerate(legendre):
            fill_legendre(table, order, rings.heights, rings.radii)
        waves = np.zeros((n_rings, 2 * n_u, 2, n_j), dtype)
        for table, start, stop in zip(waves, rings.starts[:-1], rings.starts[1:], strict=True):
            fill_waves(table, rings.cosines[start:stop], rings.sines[start:stop])
        arrays = [
            legendre.reshape(n_u, 2, n_k, 2, n_rings).transpose(0, 1, 3, 2, 4),
            waves.reshape(n_rings, n_u, 2, 2, n_j).transpose(2, 3, 0, 1, 4),
            SIGNS.astype(dtype),
            np.flatnonzero(np.arange(n_j) < counts[:, None]),
            rings.pixels.astype(np.int64),
            rings.shares.astype(dtype)[:, None, None],
        ]
        return _Tables(*(torch.from_numpy(array).to(like.device).contiguous() for array in arrays))
