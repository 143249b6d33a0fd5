"""The interface that every domain's operator offers."""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import torch
from torch import Tensor

from ..errors import InputError, ToleranceError
from ..memory import require_memory
from .measure import Measure
from .responses import Response, UserResponse
from .signals import Layout, Signal, as_tensor, as_times, resolve_device, resolve_dtype, to_columns

# Filter f is wanted for the first widths[f] columns only; None means all of them.
Widths = Sequence[int] | None
# One (n, widths[f]) result per filter; stacked in one tensor where that saves a copy.
Bands = Sequence[Tensor] | Tensor

DEFAULT_TOLERANCE = {torch.float32: 1e-4, torch.float64: 1e-6}
_TIGHTEST_TOLERANCE = {torch.float32: 1e-6, torch.float64: 1e-12}
_COARSEST_DEFAULT_OCTAVE = -5
# A band should stay in a processor's cache, but must be large to keep a GPU busy.
_BAND_VALUES = {"cpu": 1 << 20, "cuda": 1 << 24}


@dataclass(frozen=True)
class Spectrum:
    """The lowest ``k`` eigenpairs of an operator.

    Attributes
    ----------
    values : (k,)
        Ascending eigenvalues.
    vectors : (n, k)
        Eigenvectors, orthonormal in the operator's ``inner``, each with a deterministic sign.
    residuals : (k,)
        ``‖L u − λ u‖ / λ_k`` in that same norm.
    """

    values: Signal
    vectors: Signal
    residuals: Signal


@runtime_checkable
class Chunked(Protocol):
    """An operator on a batch, whose members can be worked through a few at a time."""

    def chunks(self, n_columns: int) -> Sequence["Operator"]:
        """Operators on consecutive runs of whole members, sized for ``n_columns`` signals."""


class Operator(ABC):
    """A positive semidefinite operator ``L``, self-adjoint for a measure on ``n`` points.

    Signals are ``(..., n, C)`` or ``(n,)``. NumPy in gives NumPy out; a tensor keeps its dtype,
    device and gradient. Filters meet ``tolerance``, relative to the signal's norm, or raise
    :class:`~manifold_scatter.ToleranceError`.

    A new operator implements :meth:`apply`, :meth:`eigenpairs`, :attr:`n_modes` and
    :attr:`spectral_bound`. These and the other hooks work on validated ``(n, B)`` tensors.

    Parameters
    ----------
    measure : Measure
    time_unit : float
        ``volume^(2/d)`` on a manifold of dimension ``d``; one on a graph.
    device : optional
        Where the work is done. If given, :meth:`spectrum` returns tensors there, not NumPy arrays.
    dtype : optional
        Precision of :meth:`spectrum` and of integer signals; float64 by default.
    tolerance : float, optional
        By default 1e-6 for float64 signals and 1e-4 for float32 ones.
    """

    def __init__(
        self,
        measure: Measure,
        time_unit: float,
        *,
        device: torch.device | str | None = None,
        dtype: Any = None,
        tolerance: float | None = None,
    ) -> None:
        if tolerance is not None and not (
            isinstance(tolerance, numbers.Real) and 0 < tolerance < 1
        ):
            raise InputError(f"tolerance must lie between 0 and 1, got {tolerance!r}")
        self.measure = measure
        self.n_points = len(measure.weights)
        self.time_unit = time_unit
        self.device = resolve_device(device)
        self.dtype = resolve_dtype(dtype)
        self.tolerance = tolerance
        self.returns_tensors = device is not None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.n_points} points, {self.dtype}, {self.device})"

    def spectrum(self, k: int, *, method: str = "auto") -> Spectrum:
        """Exactly the lowest ``k`` eigenpairs, every copy of a repeated eigenvalue included."""
        self._check_mode_count(k)
        values, vectors, residuals = self.eigenpairs(int(k), method)
        limits, last = torch.finfo(self.dtype), float(values[-1])
        if last and not limits.tiny < last < limits.max:
            raise InputError(f"the eigenvalue {last:.3g} does not fit {self.dtype}; use float64")
        parts = values, self.measure.blank_masked(vectors), residuals
        if self.returns_tensors:
            return Spectrum(*(part.to(self.device, self.dtype) for part in parts))
        return Spectrum(*(part.to(self.dtype).numpy() for part in parts))

    def diffuse(self, x: Signal, times: Any) -> Signal:
        """``P_t x`` for each time: ``(T, ..., n, C)``, or ``(..., n, C)`` for a bare number.

        ``P_t = exp(−tL)``, or the ``t``-th power of a graph's walk.
        """
        checked = as_times(times)
        self.check_times(checked)
        op = self.for_signal(x)
        columns, layout = op.to_columns(x, copies=len(checked))
        identity = torch.eye(len(checked), dtype=torch.float64)
        result = op.from_columns(op.mix_diffusions(columns, checked, identity), layout)
        is_bare = isinstance(times, numbers.Real) or getattr(times, "ndim", 1) == 0
        return result[0] if is_bare else result

    def filter(self, x: Signal, response: Callable[..., Any] | Sequence[Any]) -> Signal:
        """``h(L) x``: shaped like ``x`` for one filter, ``(F, ..., n, C)`` for a bank.

        ``response`` maps ``m`` float64 eigenvalues to ``(m,)`` or ``(F, m)``, or is a list of
        such functions. It receives a NumPy array if ``x`` is one, and a tensor otherwise.
        """
        op = self.for_signal(x)
        columns, layout = op.to_columns(x)
        bank = UserResponse(response, layout.is_numpy)
        result = op.from_columns(op.apply(columns, bank), layout)
        return result if bank.is_bank else result[0]

    def integrate(self, x: Signal) -> Signal:
        """The weighted sum that diffusion conserves: ``([graphs,] ..., C)``."""
        op = self.for_signal(x)
        columns, layout = op.to_columns(x)
        return self._export_totals(op.measure.integrate(columns), layout)

    def inner(self, x: Signal, y: Signal) -> Signal:
        """The product in which ``L`` is self-adjoint, per channel: ``([graphs,] ..., C)``.

        The axes of ``x`` and ``y`` other than the points broadcast.
        """
        is_numpy = not (isinstance(x, Tensor) or isinstance(y, Tensor))
        factors = []
        for signal in (x, y):
            columns, layout = self.to_columns(as_tensor(signal, "the signal"))
            factors.append(layout.unfold(columns[None])[0])
        dtype = torch.result_type(*factors)
        if max(factor.ndim for factor in factors) > 1:
            factors = [factor[:, None] if factor.ndim == 1 else factor for factor in factors]
        try:
            product = factors[0].double() * factors[1]
        except RuntimeError:
            shapes = " and ".join(str(tuple(factor.shape)) for factor in factors)
            raise InputError(f"signals of shapes {shapes} do not broadcast") from None
        columns, folded = self.to_columns(product)
        totals = self.measure.integrate(columns, inner=True)
        result = Layout(folded.leading, folded.channels, is_numpy, dtype, layout.device)
        return self._export_totals(totals, result)

    def truncated(self, k: int) -> "Operator":
        """This operator on its lowest ``k`` modes, and on any others equal to the last.

        What those modes miss goes to the finest band. Fine scales are then only as good as
        the basis, and no tolerance holds.
        """
        from .truncated import TruncatedOperator

        self._check_mode_count(k)
        return TruncatedOperator(self, int(k))

    # What a new operator must implement.

    @property
    @abstractmethod
    def n_modes(self) -> int:
        """How many eigenpairs there are."""

    @property
    @abstractmethod
    def spectral_bound(self) -> float:
        """A number that no eigenvalue exceeds."""

    @abstractmethod
    def eigenpairs(self, k: int, method: str) -> tuple[Tensor, Tensor, Tensor]:
        """The fields of :class:`Spectrum` as tensors, for a valid ``k``, with masked rows zero."""

    @abstractmethod
    def apply(self, columns: Tensor, response: Response, widths: Widths = None) -> Bands:
        """``h_f(L) columns[:, :widths[f]]`` for each filter ``f``, with masked rows zero."""

    # What it may replace.

    def for_signal(self, x: Signal) -> "Operator":
        """The operator to use on ``x``: this one, unless ``x`` marks gaps of its own."""
        return self

    def apply_sum(self, bands: Tensor, response: Response) -> Tensor:
        """``Σ_f h_f(L) bands[f]``, the adjoint of :meth:`apply`: ``(F, n, B)`` to ``(n, B)``."""

        def filtered(f: int) -> Tensor:
            return self.apply(bands[f], lambda eigenvalues: response(eigenvalues)[f : f + 1])[0]

        return sum(map(filtered, range(1, len(bands))), filtered(0))

    def mix_diffusions(
        self, columns: Tensor, times: Tensor, weights: Tensor, widths: Widths = None
    ) -> Bands:
        """:meth:`apply` for the filters ``Σ_t weights[f, t] P_times[t]``."""

        def response(eigenvalues: Tensor) -> Tensor:
            rates = self.decay_rates(eigenvalues)
            return weights.to(rates) @ torch.exp(-times.to(rates)[:, None] * rates)

        return self.apply(columns, response, widths)

    def decay_rates(self, eigenvalues: Tensor) -> Tensor:
        """The finite ``r(λ)`` for which ``P_t = exp(−t r(L))``."""
        return eigenvalues

    def check_times(self, times: Tensor) -> None:  # noqa: B027
        """Raise :class:`InputError` for times at which ``P_t`` is not defined."""

    def default_scales(self, count: int) -> Tensor:
        """Dyadic default times, as multiples of ``time_unit``."""
        return 2.0 ** (torch.arange(1 - count, 1, dtype=torch.float64) + _COARSEST_DEFAULT_OCTAVE)

    @property
    def batch_width(self) -> int:
        """How many columns the cascade should hand to :meth:`apply` at a time."""
        return 16 * max(1, _BAND_VALUES[self.device.type] // (16 * self.n_points))

    # Shared by the methods above and by the transforms.

    def tolerance_for(self, dtype: torch.dtype) -> float:
        """The error that a filter may make on a signal of this dtype, relative to its norm."""
        tolerance = self.tolerance or DEFAULT_TOLERANCE[dtype]
        if tolerance < _TIGHTEST_TOLERANCE[dtype]:
            raise ToleranceError(
                f"a tolerance of {tolerance:g} is lost in the rounding of a {dtype} signal; "
                f"the tightest is {_TIGHTEST_TOLERANCE[dtype]:g}"
            )
        return tolerance

    def to_columns(self, x: Signal, copies: int = 0) -> tuple[Tensor, Layout]:
        """Validate a signal and fold it to ``(n, B)``, if ``copies`` results of its size fit."""
        columns, layout = to_columns(x, self.n_points, self.dtype, self.device, self.measure.masked)
        if columns.is_cpu:
            require_memory(copies * columns.nbytes, f"{copies} bands", "pass fewer signals at once")
        return columns, layout

    def from_columns(self, bands: Bands, layout: Layout) -> Signal:
        """``F`` results of shape ``(n, B)`` as the user's ``(F, ..., n, C)``."""
        stacked = bands if isinstance(bands, Tensor) else torch.stack(list(bands))
        return layout.export(layout.unfold(self.measure.blank_masked(stacked)))

    def _export_totals(self, totals: Tensor, layout: Layout) -> Signal:
        unfolded = totals.reshape(len(totals), *layout.leading, *layout.channels)
        return layout.export(unfolded if self.measure.is_batch else unfolded[0])

    def _check_mode_count(self, k: int) -> None:
        if isinstance(k, bool) or not isinstance(k, numbers.Integral) or not 0 < k <= self.n_modes:
            raise InputError(f"k must be a whole number from 1 to {self.n_modes}, got {k!r}")
