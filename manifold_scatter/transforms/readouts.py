"""Read-outs: from the cascade's outputs to named features."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from ..errors import InputError
from ..operators.signals import as_tensor
from .bank import Bank
from .cascade import Output
from .paths import Path


class Readout(torch.nn.Module, ABC):
    """Reduces the cascade's outputs to a table of ``R`` rows and ``S`` statistics per signal."""

    #: Whether features are signals on the domain, rather than one table per graph or shape.
    pointwise = False

    @abstractmethod
    def forward(self, outputs: Iterator[Output], bank: Bank) -> Tensor:
        """``(G, R, B, S)`` for ``G`` graphs and ``B`` columns, or ``(n, R, B, 1)`` if pointwise."""

    def row_names(self, paths: Sequence[Path]) -> Sequence[str]:
        """The ``R`` names of the rows."""
        return [path.name for path in paths]

    def statistic_names(self) -> Sequence[str]:
        """The ``S`` names of the last axis; none if pointwise."""
        return []


def per_path(outputs: Iterator[Output], reduce: Callable[[Output], Tensor]) -> Tensor:
    """Reduce each output to ``(Z, paths · B, S)`` as it arrives; join them to ``(Z, P, B, S)``."""
    rows: dict[int, Tensor] = {}
    for output in outputs:
        reduced = reduce(output).unflatten(1, (len(output.paths), -1))
        rows.update(zip((path.index for path in output.paths), reduced.unbind(1), strict=True))
    return torch.stack([rows[index] for index in sorted(rows)], dim=1)


class Moments(Readout):
    """The mean of ``|U|^q`` over the domain for each power ``q``, or its integral.

    Means do not depend on the units or the size of the domain.
    """

    def __init__(self, powers: Sequence[float] = (1, 2, 3, 4), *, mean: bool = True) -> None:
        super().__init__()
        self.powers = tuple(as_tensor(powers, "powers").reshape(-1).tolist())
        if not self.powers or not all(0 < q < math.inf for q in self.powers):
            raise InputError(f"the powers of moments must be positive, got {powers!r}")
        self.mean = mean

    def forward(self, outputs: Iterator[Output], bank: Bank) -> Tensor:
        def reduce(output: Output) -> Tensor:
            measure = output.op.measure
            integrals = measure.integrate_powers(output.values, self.powers)
            return integrals / measure.volumes[:, None, None] if self.mean else integrals

        return per_path(outputs, reduce)

    def statistic_names(self) -> Sequence[str]:
        return [f"q{q:g}" for q in self.powers]


class NormalizedMoments(Readout):
    """Mean, variance, skewness and excess kurtosis of each ``U``, by the domain's measure.

    Where ``U`` is constant up to rounding, its skewness is 0 and its excess kurtosis −3.
    ``sample_skew`` multiplies the skewness by ``√(n (n − 1)) / (n − 2)`` for ``n > 2`` points.
    """

    def __init__(self, *, sample_skew: bool = False) -> None:
        super().__init__()
        self.sample_skew = sample_skew

    def forward(self, outputs: Iterator[Output], bank: Bank) -> Tensor:
        noise: Tensor | None = None

        def reduce(output: Output) -> Tensor:
            nonlocal noise
            measure, values = output.op.measure, output.values
            volumes = measure.volumes[:, None]
            mean = measure.integrate(values) / volumes
            centred = values - (mean[measure.members] if measure.is_batch else mean)
            central = measure.integrate_powers(centred, (2, 3, 4), signed=True) / volumes[..., None]
            variance, third, fourth = central.unbind(dim=-1)
            if noise is None:  # rounding in every band is relative to the signal, which comes first
                noise = (_ROUNDING[values.dtype] ** 2 * (variance + mean**2)).detach()
            varies = variance > noise.repeat(1, len(output.paths))
            spread = variance.where(varies, 1.0)
            skew, kurtosis = third / spread**1.5 * varies, fourth / spread**2 * varies - 3
            if self.sample_skew:
                n = measure.offsets.diff()[:, None].double()
                skew = skew * torch.where(n > 2, (n * (n - 1)).sqrt() / (n - 2), 1.0)
            return torch.stack([mean, variance, skew, kurtosis], dim=-1)

        return per_path(outputs, reduce)

    def statistic_names(self) -> Sequence[str]:
        return ["mean", "variance", "skew", "kurtosis"]


_ROUNDING = {torch.float32: 1e-6, torch.float64: 1e-12}


class PerVertex(Readout):
    """Each ``U`` itself, as a signal: ``(..., paths, n, C)``."""

    pointwise = True

    def forward(self, outputs: Iterator[Output], bank: Bank) -> Tensor:
        return per_path(
            outputs, lambda output: output.op.measure.blank_masked(output.values)[..., None]
        )


class Windowed(Readout):
    """The low-pass ``Φ U`` of each ``U``: ``(..., paths, n, C)``.

    With ``points``, only its values at those indices are kept: ``(..., paths, C, len(points))``.
    """

    def __init__(self, points: Any = None) -> None:
        super().__init__()
        self.pointwise = points is None
        self.points = [] if points is None else as_tensor(points, "points").reshape(-1).tolist()
        if not self.pointwise and not (
            self.points and all(type(point) is int and point >= 0 for point in self.points)
        ):
            raise InputError("points must be a non-empty list of point indices")

    def forward(self, outputs: Iterator[Output], bank: Bank) -> Tensor:
        def reduce(output: Output) -> Tensor:
            op = output.op
            if self.points and op.measure.is_batch:
                raise InputError("points cannot be sampled in a batch, whose members differ")
            if max(self.points, default=0) >= op.n_points:
                raise InputError(f"point {max(self.points)} is not among the {op.n_points} points")
            smooth = op.measure.blank_masked(bank.low_pass(op, output.values))
            return smooth[..., None] if self.pointwise else smooth[self.points].T[None]

        return per_path(outputs, reduce)

    def statistic_names(self) -> Sequence[str]:
        return [f"at{point}" for point in self.points]
