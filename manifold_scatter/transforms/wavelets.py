"""Wavelets built from an operator's diffusion."""

import numbers
from typing import Any

import torch
from torch import Tensor

from ..errors import InputError
from ..operators.base import Bands, Operator, Widths
from ..operators.responses import Response
from ..operators.signals import Signal, as_tensor, as_times
from .bank import Bank

DEFAULT_SCALE_COUNT = 8
MAX_SCALE_COUNT = 256


class Wavelets(Bank):
    """The bands between successive diffusion times ``t_1 < ... < t_T``.

    The ``"spatial"`` bank is ``I − P_t1, P_t1 − P_t2, ..., P_tT``. It sums to the identity and is
    a non-expansive frame. The ``"spectral"`` bank takes the square root of each filter, and is an
    isometry. Both statements hold in the operator's ``inner``.

    Parameters
    ----------
    times : optional
        In the file's units of length squared, or in steps on a graph.
    kind : ``"spatial"`` or ``"spectral"``
    scales : optional
        The times as multiples of ``op.time_unit``, which suits shapes of any size.
    n_scales : int, optional
        The number of default, dyadic scales; eight unless given. On a manifold they end at
        ``2^-5`` of ``op.time_unit``; on a graph they start at one step.
    learnable : bool
        Learn the times from there, where they are continuous. They stay positive and increasing.
    """

    log_stretch: torch.nn.Parameter | None
    _given: Any
    _count: int
    _differences: Tensor

    def __init__(
        self,
        times: Any = None,
        kind: str = "spatial",
        *,
        scales: Any = None,
        n_scales: int | None = None,
        learnable: bool = False,
    ) -> None:
        super().__init__()
        if kind not in ("spatial", "spectral"):
            raise InputError(f"kind must be 'spatial' or 'spectral', got {kind!r}")
        if sum(choice is not None for choice in (times, scales, n_scales)) > 1:
            raise InputError("give at most one of times, scales and n_scales")
        self.kind = kind
        self._is_relative = times is None
        given = scales if times is None else times
        if given is not None:
            checked = as_times(given, increasing=True, what="scales" if times is None else "times")
            n_scales = len(checked)
            # The user's own tensor is kept, so that an optimiser's updates to it are seen.
            given = given if getattr(given, "requires_grad", False) else checked.clone()
        elif n_scales is None:
            n_scales = DEFAULT_SCALE_COUNT
        if not (isinstance(n_scales, numbers.Integral) and 0 < n_scales <= MAX_SCALE_COUNT):
            raise InputError(f"a bank has 1 to {MAX_SCALE_COUNT} scales, got {n_scales!r}")
        self._given, self._count = given, int(n_scales)
        identity = torch.eye(self._count + 1, dtype=torch.float64)
        self._differences = -identity.diff(dim=0, append=identity.new_zeros(1, self._count + 1))
        self.log_stretch = (
            torch.nn.Parameter(torch.zeros(self._count, dtype=torch.float64)) if learnable else None
        )

    @property
    def n_scales(self) -> int:
        return self._count

    def extra_repr(self) -> str:
        return f"kind={self.kind!r}, n_scales={self.n_scales}"

    def times(self, op: Operator) -> Tensor:
        """The diffusion times on ``op``, in its own units: ``(T,)`` in float64."""
        if self._given is None:
            times = op.default_scales(self._count)
        elif self._given.requires_grad:
            times = as_times(self._given, increasing=True)
        else:
            times = self._given
        if self._is_relative:
            times = times * op.time_unit
        if self.log_stretch is not None:
            stretch = self.log_stretch.double().exp()
            times = (times.diff(prepend=times.new_zeros(1)).to(stretch) * stretch).cumsum(dim=0)
        op.check_times(times)
        return times

    def split(self, op: Operator, columns: Tensor, widths: Widths = None) -> Bands:
        if self.kind == "spectral":
            return op.apply(columns, self._response(op), widths)
        return op.mix_diffusions(columns, self._times_from_zero(op), self._differences, widths)

    def inverse(self, op: Operator, bands: Signal) -> Signal:
        """The signal whose bands these are: ``(T + 1, ..., n, C)`` to ``(..., n, C)``."""
        values = as_tensor(bands, "bands")
        if values.ndim < 2 or len(values) != self._count + 1:
            raise InputError(
                f"bands must have shape ({self._count + 1}, ..., {op.n_points}, channels), "
                f"got {tuple(values.shape)}"
            )
        folded = [op.to_columns(band) for band in values]
        columns = torch.stack([band for band, _ in folded])
        if self.kind == "spectral":
            total = op.apply_sum(columns, self._response(op))
        else:
            total = columns.sum(dim=0)
        signal = op.from_columns(total[None], folded[0][1])[0]
        return signal if isinstance(bands, Tensor) else signal.detach().numpy()

    def response(self, op: Operator, eigenvalues: Signal) -> Signal:
        """Each filter's gain at the given ``(m,)`` eigenvalues of ``op``: ``(T + 1, m)``."""
        values = as_tensor(eigenvalues, "eigenvalues").double().reshape(-1)
        gains = self._response(op)(values.clamp(min=0))
        return gains if isinstance(eigenvalues, Tensor) else gains.detach().numpy()

    def frame_bounds(self, op: Operator, eigenvalues: Signal = None) -> tuple[float, float]:
        """``c`` and ``C`` with ``c ‖x‖² ≤ Σ_j ‖band_j‖² ≤ C ‖x‖²``.

        They are the extremes of the summed squared gains, over the whole interval that holds the
        spectrum, or over ``eigenvalues``: given the whole spectrum, the bounds are sharp.
        """
        if eigenvalues is None:
            lowest = min(1e-3 / float(self.times(op).detach()[-1]) / op.spectral_bound, 1e-3)
            ratios = lowest ** torch.linspace(0, 1, 20_000, dtype=torch.float64)
            eigenvalues = torch.cat([ratios.new_zeros(1), op.spectral_bound * ratios])
        energy = as_tensor(self.response(op, eigenvalues), "gains").detach().square().sum(dim=0)
        return float(energy.min()), float(energy.max())

    def _times_from_zero(self, op: Operator) -> Tensor:
        return torch.nn.functional.pad(self.times(op), (1, 0))

    def _response(self, op: Operator) -> Response:
        times = self._times_from_zero(op)[:, None]
        power = 0.5 if self.kind == "spectral" else 1.0

        def response(eigenvalues: Tensor) -> Tensor:
            rates = op.decay_rates(eigenvalues)
            # P_s − P_t = P_s (I − P_(t−s)) loses no digits, so its root is right near zero too.
            lost = -torch.expm1(-times.diff(dim=0).to(rates) * rates)
            shares = torch.cat([lost, torch.ones_like(lost[:1])])
            # The root's slope is infinite at zero, so zeros stay out of the graph.
            positive = shares > 0
            shares = shares.where(positive, 1.0) ** power * positive
            return torch.exp(-power * times.to(rates) * rates) * shares

        return response
