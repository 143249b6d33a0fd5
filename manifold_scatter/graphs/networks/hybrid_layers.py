"""Layers that join GCN's low-pass filters with the band-pass filters of scattering.

A *path* is a band's index or a sequence of them: ``2`` is ``Ψ_2``, and ``(2, 3)`` is
``Ψ_3 |Ψ_2 ·|``. The default bank is :class:`~manifold_scatter.Wavelets` at the operator's dyadic
scales. On a graph, ``Ψ_0 = I − P`` and ``Ψ_j = P^(2^(j−1)) − P^(2^j)``.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...errors import InputError
from ...operators.base import Bands, Operator
from ...operators.packed import PackedBands
from ...solvers.recycling import recycled_empty
from ...transforms.bank import Bank
from ...transforms.wavelets import Wavelets
from .attention import attend
from .checks import below, one_of, whole
from .dropout import activate, as_array, has_kernels
from .edges import adjacency
from .features import Features
from .layers import MOST_STEPS
from .matrix import SparseMatrix
from .message_passing import Dense, Layer, glorot

Paths = Sequence[int | Sequence[int]]

_COARSEST_BAND = 10
_ATTENTION_SLOPE = 0.1


class Channels(nn.Module):
    """The fixed filters of a hybrid layer: powers ``Â^k``, then scattering paths."""

    def __init__(
        self, powers: Sequence[int], paths: Paths, wavelets: Bank | None, self_loops: bool
    ) -> None:
        super().__init__()
        if not all(isinstance(part, list | tuple | range) for part in (powers, paths)):
            raise InputError(f"powers and paths must be lists, got {powers!r} and {paths!r}")
        last = _COARSEST_BAND if wavelets is None else wavelets.n_scales
        self.powers = [whole("a power", power, 0, MOST_STEPS) for power in powers]
        self.paths = [
            tuple(whole("a band", band, 0, last) for band in np.ravel(path).tolist())
            for path in paths
        ]
        if not len(self) or not all(self.paths):
            raise InputError("a hybrid layer needs a power or a path, and no path may be empty")
        n_scales = 1 + max(map(max, self.paths), default=0)
        self.wavelets = Wavelets(n_scales=n_scales) if wavelets is None else wavelets
        self.self_loops = self_loops

    def __len__(self) -> int:
        return len(self.powers) + len(self.paths)

    def extra_repr(self) -> str:
        return f"powers={self.powers}, paths={self.paths}"

    def separately(self, op: Operator, parts: Sequence[Tensor]) -> list[Tensor]:
        """Each filter on its own signal, without the last modulus."""
        low = [self._smooth(op, h, power) for h, power in zip(parts, self.powers, strict=False)]
        pairs = zip(parts[len(low) :], self.paths, strict=True)
        return low + [self._follow(op, h, path) for h, path in pairs]

    def together(self, op: Operator, h: Tensor) -> list[Tensor]:
        """Every filter on one signal, with the last modulus. Diffusions are shared."""
        levels, reached = {0: h}, 0
        for power in sorted(self.powers):
            levels[power], reached = self._smooth(op, levels[reached], power - reached), power
        low = [levels[power] for power in self.powers]
        if not self.paths:
            return low
        first = self._moduli(op, h, sorted({path[0] for path in self.paths}))
        return low + [
            self._follow(op, first[path[0]], path[1:]).abs() if path[1:] else first[path[0]]
            for path in self.paths
        ]

    def _smooth(self, op: Operator, h: Tensor, power: int) -> Tensor:
        if power == 0:
            return h
        return adjacency(op, "symmetric", loops=float(self.self_loops)).multiply(h, power)

    def _follow(self, op: Operator, h: Tensor, path: Sequence[int]) -> Tensor:
        for place, band in enumerate(path):
            h = self._split(op, h.abs() if place else h, [band])[band]
        return h

    def _moduli(self, op: Operator, h: Tensor, bands: Sequence[int]) -> dict[int, Tensor]:
        result = self._split(op, h, bands)
        if isinstance(result, PackedBands):  # one split has a cheaper gradient than many slices
            return dict(
                zip(bands, activate(result.matrix, "abs").split(h.shape[1], dim=1), strict=True)
            )
        return {band: result[band].abs() for band in bands}

    def _split(self, op: Operator, h: Tensor, bands: Sequence[int]) -> Bands:
        widths = [h.shape[1] * (band in bands) for band in range(self.wavelets.n_scales + 1)]
        return self.wavelets.split(op, h, widths)


class HybridConv(Layer):
    """The channels ``Â^k X Θ_k + b_k`` and ``Ψ_p X Θ_p + b_p``, side by side (Min et al., 2020).

    ``widths`` is one number for all channels, or one for each power and then each path. Power
    zero is the node's own features. The activation is left to the model.
    """

    def __init__(
        self,
        n_features: int,
        widths: int | Sequence[int] = 16,
        powers: Sequence[int] = (1, 2, 3),
        paths: Paths = (1, 3),
        *,
        dropout: float = 0.0,
        wavelets: Bank | None = None,
        self_loops: bool = True,
    ) -> None:
        super().__init__(n_features)
        self.channels = Channels(powers, paths, wavelets, self_loops)
        listed = widths if isinstance(widths, Sequence) else [widths] * len(self.channels)
        self.widths = [whole("a channel's width", width) for width in listed]
        if len(self.widths) != len(self.channels):
            raise InputError(f"{len(self.channels)} channels need as many widths, got {widths!r}")
        self.n_outputs = sum(self.widths)
        self.linear = Dense(n_features, self.n_outputs, dropout=dropout)

    def compute(self, op: Operator, x: Features) -> Tensor:
        parts = self.linear.transform(x).split(self.widths, dim=1)
        return self.linear.shift(_join(self.channels.separately(op, parts), 1))


class ScatteringChannel(HybridConv):
    """``|Ψ_p X Θ + b|^power`` for one path ``p``."""

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        path: int | Sequence[int] = 1,
        *,
        power: int = 1,
        dropout: float = 0.0,
        wavelets: Bank | None = None,
    ) -> None:
        super().__init__(n_features, n_outputs, (), [path], dropout=dropout, wavelets=wavelets)
        self.power = whole("power", power)

    def compute(self, op: Operator, x: Features) -> Tensor:
        return activate(super().compute(op, x), "abs", power=self.power)


class ResidualConv(Dense):
    """``R^steps X Θ + b`` with ``R = (I + α A D⁻¹) / (1 + α)``, which damps high frequencies.

    ``α = 0`` is a dense layer, and ``α = 1`` the lazy walk. Min et al. (2020) take one step.
    In place of ``A D⁻¹``, ``smoothing`` can take ``"symmetric"`` or ``"mean"`` normalisation.
    """

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        alpha: float = 0.5,
        *,
        steps: int = 1,
        smoothing: str = "walk",
        dropout: float = 0.0,
    ) -> None:
        super().__init__(n_features, n_outputs, dropout=dropout)
        self.alpha, self.steps = below("alpha", alpha), whole("steps", steps, 0, MOST_STEPS)
        self.smoothing = one_of("smoothing", smoothing, ("walk", "symmetric", "mean"))

    def compute(self, op: Operator, x: Features) -> Tensor:
        h = self.transform(x)
        if self.alpha and self.steps:
            h = adjacency(op, self.smoothing, residual=1 / (1 + self.alpha)).multiply(h, self.steps)
        return self.shift(h)


class ScatteringAttention(Layer):
    """Each node's own mixture of the channels ``Â^k H`` and ``|Ψ_p H|``, for ``H = X Θ``.

    In each head the output is ``Σ_c α_c H_c``, with ``α = softmax_c LeakyReLU_0.1([H, H_c] a)``
    (Min et al., 2021). This follows the paper's formula, less its constant factor, and not the
    released code, which scores a node from other nodes' rows. The heads are concatenated.
    """

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        heads: int = 1,
        powers: Sequence[int] = (1, 2, 3),
        paths: Paths = (1, 2, 3),
        *,
        dropout: float = 0.0,
        wavelets: Bank | None = None,
        self_loops: bool = True,
    ) -> None:
        super().__init__(n_features)
        self.channels = Channels(powers, paths, wavelets, self_loops)
        self.vectors = glorot(2, heads, n_outputs)
        self.linear = Dense(n_features, heads * n_outputs, dropout=dropout, bias=False)

    def compute(self, op: Operator, x: Features) -> Tensor:
        return self._attend(op, x)[0].flatten(1)

    def attention(self, domain: Any, x: Any = None) -> Tensor:
        """``α`` as ``(n, channels, heads)``: the powers first, then the paths."""
        _, weights = self._attend(*self.inputs(domain, x))
        return weights.unflatten(0, (-1, len(self.channels)))

    def _attend(self, op: Operator, x: Features) -> tuple[Tensor, Tensor]:
        h = self.linear.transform(x)
        channels = self.channels.together(op, h)
        stacked = _join(channels if channels[0] is h else [h, *channels], 0)
        pattern = _channel_pattern(len(h), len(channels), int(channels[0] is not h))
        z = stacked.unflatten(1, self.vectors.shape[1:])
        return attend(pattern, z, self.vectors, _ATTENTION_SLOPE)


def _join(parts: Sequence[Tensor], dim: int) -> Tensor:
    return _Join.apply(dim, *parts) if has_kernels(parts[0]) else torch.cat(list(parts), dim)


class _Join(torch.autograd.Function):
    """``torch.cat`` into recycled memory; torch's fresh pages cost more than the copy."""

    @staticmethod
    def forward(context: Any, dim: int, *parts: Tensor) -> Tensor:
        context.dim, context.sizes = dim, [part.shape[dim] for part in parts]
        shape = list(parts[0].shape)
        shape[dim] = sum(context.sizes)
        out = torch.from_numpy(recycled_empty(tuple(shape), as_array(parts[0][:0]).dtype))
        return torch.cat(parts, dim, out=out)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, *gradient.split(context.sizes, context.dim)


@lru_cache(maxsize=2)
def _channel_pattern(n_nodes: int, n_channels: int, skipped: int) -> SparseMatrix:
    """Node ``i`` attends to its own row in each stacked block, after ``skipped`` blocks."""
    n_rows = whole("nodes times channels", n_nodes * (skipped + n_channels))
    columns = np.arange(skipped * n_nodes, n_rows).reshape(n_channels, n_nodes).T.ravel()
    starts = n_channels * np.arange(n_nodes + 1)
    return SparseMatrix(starts, columns, np.ones(len(columns), np.float32), n_rows)
