"""Read-outs: from the cascade's outputs to named features."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from ..errors import InputError
from ..operators.signals import as_tensor
from ..solvers.power_sums import power_sums
from .bank import Bank
from .cascade import Output
from .nonlinearities import keeps_scale
from .paths import Path

_ROUNDING = {torch.float32: 2e-6, torch.float64: 1e-12}
_FOUR = (1, 2, 3, 4)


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
    parts, indices = [], []
    for output in outputs:
        parts.append(reduce(output).unflatten(1, (len(output.paths), -1)))
        indices += [path.index for path in output.paths]
    if indices == sorted(indices):
        return torch.cat(parts, dim=1)
    rows = dict(zip(indices, (row for part in parts for row in part.unbind(1)), strict=True))
    return torch.stack([rows[index] for index in sorted(rows)], dim=1)


class RoundingFloor:
    """Watches a cascade, to tell the size below which a path is only rounding error.

    Bands vanish by symmetry or decay to nothing. What is left of them looks like a feature once
    it is standardised, and depends on the order of the points. ``level`` is relative to the
    signal; it is zero behind a nonlinearity that may shrink real values as far.
    """

    def __init__(self) -> None:
        self.level = 0.0

    def watch(self, outputs: Iterator[Output]) -> Iterator[Output]:
        for output in outputs:
            if output.branch is None:
                self.level = _ROUNDING[output.linear.dtype]
            elif not keeps_scale(output.branch):
                self.level = 0.0
            yield output


def _power_sums(output: Output, powers: Sequence[float], signed: bool, **options: Any) -> Tensor:
    """:func:`power_sums` of ``U``, without storing a modulus that the sums can take themselves."""
    measure, is_modulus = output.op.measure, output.branch is torch.abs
    values, signed = (output.linear, False) if is_modulus else (output.values, signed)
    return power_sums(values, measure.weights, measure.offsets, powers, signed, **options)


class Moments(Readout):
    """The mean of ``|U|^q`` over the domain for each power ``q``, or its integral.

    Means do not depend on the units or the size of the domain. A path that holds nothing but
    rounding error gives exactly zero.
    """

    def __init__(self, powers: Sequence[float] = (1, 2, 3, 4), *, mean: bool = True) -> None:
        super().__init__()
        self.powers = tuple(as_tensor(powers, "powers").reshape(-1).tolist())
        if not self.powers or not all(0 < q < math.inf for q in self.powers):
            raise InputError(f"the powers of moments must be positive, got {powers!r}")
        self.mean = mean

    def forward(self, outputs: Iterator[Output], bank: Bank) -> Tensor:
        floor, floors = RoundingFloor(), None

        def reduce(output: Output) -> Tensor:
            nonlocal floors
            volumes = output.op.measure.volumes if self.mean else None
            limits = floors if floor.level else None
            moments = _power_sums(output, self.powers, False, volumes=volumes, floors=limits)
            if floors is None:
                floors = moments.detach() * moments.new_tensor(
                    [floor.level**q for q in self.powers]
                )
            return moments

        return per_path(floor.watch(outputs), reduce)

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
        first = next(outputs)
        rounding = _ROUNDING[first.linear.dtype]

        def reduce(output: Output) -> Tensor:
            volumes = output.op.measure.volumes
            if output.branch is not torch.abs:
                # The values are cached, so they must first be taken with their gradient.
                output = Output(output.paths, output.op, output.values)
            with torch.no_grad():
                centres = _power_sums(output, (1,), True, volumes=volumes)
            about = _power_sums(output, _FOUR, True, volumes=volumes, centres=centres[..., 0])
            return torch.cat([centres, about], dim=-1)

        floor = RoundingFloor()
        table = per_path(floor.watch(itertools.chain([first], outputs)), reduce)
        # The centres are constants, so `shift`, which is zero, carries the mean's gradient.
        centre = table.detach()[..., 0]
        shift, variance, third, fourth = table[..., 1:].unbind(dim=-1)
        constant, constant_third = variance.detach(), third.detach()
        centre_square = centre * centre
        square = constant + centre_square
        # Whatever the nonlinearity, U is no more exact than its own size allows.
        noise = torch.maximum(floor.level**2 * square[:, :1], rounding**2 * square)
        varies = constant > noise
        inverse = variance.where(varies, torch.inf).rsqrt()
        precision = inverse * inverse
        skew = torch.addcmul(third, shift, constant, value=-3) * (precision * inverse)
        is_symmetric = constant_third.square() <= noise * constant.square()
        skew = skew - skew.detach().where(is_symmetric, 0.0)  # exactly zero, with its gradient
        kurtosis = torch.addcmul(fourth, shift, constant_third, value=-4) * precision.square() - 3
        if self.sample_skew:
            n = first.op.measure.offsets.diff()[:, None, None].double()
            skew = skew * torch.where(n > 2, (n * (n - 1)).sqrt() / (n - 2), 1.0)
        mean = centre.where(centre_square > noise, 0.0) + (shift - shift.detach())
        return torch.stack([mean, variance.where(varies, 0.0), skew, kurtosis], dim=-1)

    def statistic_names(self) -> Sequence[str]:
        return ["mean", "variance", "skew", "kurtosis"]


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
