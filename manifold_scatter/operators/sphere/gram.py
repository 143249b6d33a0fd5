"""The inverse of the harmonics' Gram matrix, which makes analysis exact without iterations.

HEALPix has no exact quadrature: ``G = (4π / n) SᵀS`` is not the identity. It differs from it in
two ways, both of low rank. Summing over rings errs at the poles and where the caps meet the belt,
for each order alone. And the short rings near the poles alias a few dozen orders onto one another.
So ``G⁻¹`` is the identity plus one small update per order, plus one for the aliasing.
"""

import itertools
import math
from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg
import torch
from torch import Tensor

from ...progress import task
from .kernels import fill_legendre, fill_waves
from .rings import Rings, order_starts

_ORDERS_PER_BLOCK = 33  # there are usually 2^k + 1
# Aliasing on ring i is about J_2i(1.63 i)² at lmax = 2 nside, which falls by e^-0.33 per ring.
_ALIASING_DECAY = 0.33

# Rows (K,), vectors U (K, r) and weights s (r,): the matrix U diag(s) Uᵀ on those rows.
LowRank = tuple[np.ndarray, np.ndarray, np.ndarray]


class _Updates:
    """Several :data:`LowRank` matrices on disjoint rows, padded so as to be applied together."""

    def __init__(self, parts: list[LowRank]) -> None:
        self.parts = parts
        self._tensors: dict[tuple[torch.device, torch.dtype], tuple[Any, ...]] = {}

    def add(self, total: Tensor, values: Tensor) -> None:
        key = values.device, values.dtype
        if key not in self._tensors:
            self._tensors[key] = self._stack(values)
        rows, vectors, weights, span, places = self._tensors[key]
        gathered = values.index_select(0, rows).unflatten(0, vectors.shape[:2])
        changes = vectors @ (weights * (vectors.mT @ gathered))
        total[span].add_(changes.flatten(0, 1).index_select(0, places))

    # Tensors made in inference mode could not take part in a later gradient.
    @torch.inference_mode(False)
    def _stack(self, like: Tensor) -> tuple[Any, ...]:
        height, rank = np.max([vectors.shape for _, vectors, _ in self.parts], axis=0)
        # The last row is padding in every part, and stands for the rows that no part has.
        rows = np.full((len(self.parts), height + 1), -1)
        vectors, weights = np.zeros((*rows.shape, rank)), np.zeros((len(rows), rank, 1))
        for part, (own, u, s) in enumerate(self.parts):
            rows[part, : len(own)], vectors[part, : len(own), : len(s)] = own, u
            weights[part, : len(s), 0] = s
        real = np.flatnonzero(rows >= 0)
        span = slice(rows.flat[real].min(), rows.max() + 1)
        places = np.full(span.stop - span.start, height)
        places[rows.flat[real] - span.start] = real
        return (
            torch.from_numpy(rows.clip(0).ravel()).to(like.device),
            torch.from_numpy(vectors).to(like),
            torch.from_numpy(weights).to(like),
            span,
            torch.from_numpy(places).to(like.device),
        )


class InverseGram:
    """``G⁻¹`` up to ``lmax``, within a few times ``accuracy``. Orders are set up on use."""

    def __init__(self, rings: Rings, lmax: int, accuracy: float) -> None:
        self._rings, self._lmax, self._accuracy = rings, lmax, accuracy
        self._starts = order_starts(lmax)
        nside = len(rings.heights) // 2
        self._pixel_area = np.pi / (3 * nside**2)
        self._ring_areas = 8 * self._pixel_area * np.add.reduceat(rings.shares, rings.starts[:-1])
        self._blocks: dict[int, _Updates] = {}

    def orders_needed(self, n_orders: int) -> int:
        """How many orders of ``b`` the first ``n_orders`` orders of ``G⁻¹ b`` depend on."""
        blocks = -(-max(n_orders, self._aliasing[0]) // _ORDERS_PER_BLOCK)
        return min(blocks * _ORDERS_PER_BLOCK, self._lmax + 1)

    def solve(self, sums: Tensor, n_orders: int) -> Tensor:
        """``G⁻¹ b`` for ``b`` of shape ``(rows, 2, B)``, with as many orders as are needed."""
        total, width = sums.clone(memory_format=torch.contiguous_format), sums.shape[-1]
        for block in range(-(-n_orders // _ORDERS_PER_BLOCK)):
            self._block(block).add(total.view(-1, 2 * width), sums.reshape(-1, 2 * width))
        if self._aliasing[1].parts:
            self._aliasing[1].add(total.view(-1, width), sums.reshape(-1, width))
        return total

    def _legendre(self, order: int, n_rings: int | None = None) -> np.ndarray:
        heights, radii = self._rings.heights[:n_rings], self._rings.radii[:n_rings]
        table = np.empty((self._lmax + 1 - order, len(heights)))
        fill_legendre(table, order, heights, radii)
        return table

    def _block(self, block: int) -> _Updates:
        if block not in self._blocks:
            orders = range(self._lmax + 1)[block * _ORDERS_PER_BLOCK :][:_ORDERS_PER_BLOCK]
            parts = []
            with task("Setting up the harmonic analysis", len(orders)) as advance:
                for order in orders:
                    parts += self._order_updates(order)
                    advance(1)
            self._blocks[block] = _Updates(parts)
        return self._blocks[block]

    def _order_updates(self, order: int) -> list[LowRank]:
        """For each parity in ``z``, the inverse of this order's own block, less the identity."""
        table = self._legendre(order)
        table *= np.sqrt(self._ring_areas / (2 if order else 1))
        n_probes = math.ceil(-1.2 * math.log(self._accuracy))
        updates = []
        for parity in range(2):
            values = table[parity::2]
            if len(values) <= 2 * n_probes:
                basis = np.eye(len(values))
            else:
                probes = np.random.default_rng(order).standard_normal((len(values), n_probes))
                basis = np.linalg.qr(values @ (values.T @ probes) - probes)[0]
            sampled = values.T @ basis
            norms, vectors = np.linalg.eigh(sampled.T @ sampled)
            kept = abs(norms - 1) > self._accuracy
            rows = np.arange(self._starts[order] + parity, self._starts[order + 1], 2)
            updates.append((rows, basis @ vectors[:, kept], 1 / norms[kept] - 1))
        return updates

    @cached_property
    def _aliasing(self) -> tuple[int, _Updates]:
        """How many orders alias, and the update for each of the eight symmetry classes."""
        n_rings = math.ceil(-math.log(self._accuracy) / _ALIASING_DECAY)
        n_orders = min(self._lmax + 1, 3 * n_rings)
        if 2 * n_rings >= len(self._ring_areas):  # the belt aliases too, at the order 2 nside
            n_rings = len(self._ring_areas)
        tables = [self._legendre(order, n_rings) for order in range(n_orders)]
        couplings = np.stack([self._ring_coupling(ring, n_orders) for ring in range(n_rings)], 1)
        sizes = np.stack([np.linalg.norm(table, axis=0) for table in tables], axis=1)
        matters = abs(couplings) * sizes[:, :, None] * sizes[:, None] > self._accuracy
        parts, n_coupled = [], 0
        for wave, order_parity, parity in itertools.product(range(2), repeat=3):
            orders, rings = np.nonzero(matters[wave].any(axis=2).T)
            in_class = (orders % 2 == order_parity) & (orders + parity <= self._lmax)
            orders, rings = orders[in_class], rings[in_class]
            if len(orders):
                coupling = couplings[wave, rings[:, None], orders[:, None], orders]
                values = {m: tables[m][parity::2, rings[orders == m]] for m in np.unique(orders)}
                rows, *update = self._woodbury(values, parity, coupling * (rings[:, None] == rings))
                parts.append((2 * rows + wave, update[0], update[1]))
                n_coupled = max(n_coupled, int(orders[-1]) + 1)
        return n_coupled, _Updates(parts)

    def _ring_coupling(self, ring: int, n_orders: int) -> np.ndarray:
        """``(2, orders, orders)``: sums of two waves over a pair of rings, less their integrals."""
        own = slice(*self._rings.starts[ring : ring + 2])
        waves = np.empty((n_orders, 2, own.stop - own.start))
        fill_waves(waves, self._rings.cosines[own], self._rings.sines[own])
        weighted = (waves * np.sqrt(8 * self._pixel_area * self._rings.shares[own])).swapaxes(0, 1)
        orders = np.arange(n_orders)
        sums = (weighted @ weighted.mT) * (orders[:, None] % 2 == orders % 2)
        sums[:, orders, orders] -= self._ring_areas[ring] / 2
        sums[:, 0, 0] = 0
        return sums

    def _woodbury(
        self, values: dict[int, np.ndarray], parity: int, coupling: np.ndarray
    ) -> LowRank:
        """``(D + V C Vᵀ)⁻¹ − D⁻¹``, where ``V`` has one block of ring values per order."""
        rows, solved, roots = [], [], []
        for order, block in values.items():
            index, place = divmod(order, _ORDERS_PER_BLOCK)
            own_rows, vectors, weights = self._block(index).parts[2 * place + parity]
            rows.append(own_rows)
            solved.append(block + vectors @ (weights[:, None] * (vectors.T @ block)))
            squares, axes = np.linalg.eigh(block.T @ solved[-1])
            roots.append(axes * np.sqrt(squares.clip(0)))
        root = scipy.linalg.block_diag(*roots)
        strengths, vectors = np.linalg.eigh(root.T @ coupling @ root)
        kept = abs(strengths) > self._accuracy
        strengths = strengths[kept]
        mixtures = coupling @ (root @ vectors[:, kept]) / strengths
        pieces = np.split(mixtures, np.cumsum([block.shape[1] for block in solved])[:-1])
        vectors = np.vstack([block @ piece for block, piece in zip(solved, pieces, strict=True)])
        return np.concatenate(rows), vectors, -strengths / (1 + strengths)
