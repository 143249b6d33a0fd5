"""Users' signals, shaped ``(..., n, C)``, and the ``(n, B)`` columns that operators work on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError

# NumPy in gives NumPy out, and a tensor gives a tensor; no static type says that usefully.
Signal = Any


def resolve_dtype(dtype: Any) -> torch.dtype:
    """``float32`` or ``float64`` (the default), from a torch or NumPy dtype or its name."""
    if dtype is None:
        return torch.float64
    try:
        name = str(dtype if isinstance(dtype, torch.dtype) else np.dtype(dtype))
        return {"float32": torch.float32, "float64": torch.float64}[name.removeprefix("torch.")]
    except (KeyError, TypeError):
        raise InputError(f"dtype must be float32 or float64, got {dtype!r}") from None


def resolve_device(device: torch.device | str | None) -> torch.device:
    """The CPU (the default) or a CUDA device that exists."""
    try:
        resolved = torch.device(device or "cpu")
    except (RuntimeError, TypeError):
        resolved = None
    if resolved is None or resolved.type not in ("cpu", "cuda"):
        raise InputError(f"device must be 'cpu' or 'cuda', got {device!r}")
    if resolved.type == "cuda" and (resolved.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device '{resolved}' was asked for, but torch finds no such CUDA device")
    return resolved


def as_tensor(values: Any, what: str) -> Tensor:
    """A tensor of real numbers that shares memory with ``values`` where it can."""
    if not isinstance(values, Tensor):
        try:
            if isinstance(values, np.ma.MaskedArray):
                values = np.ma.filled(values.astype(np.result_type(values, np.float32)), np.nan)
            array = np.asarray(values)
            # torch takes no long double, foreign byte order, negative stride or read-only buffer.
            native = float if array.dtype == np.longdouble else array.dtype.newbyteorder("=")
            values = torch.from_numpy(np.require(array, native, ["C", "W"]))
        except (TypeError, ValueError):
            raise InputError(f"{what} must be a rectangular array of numbers") from None
    if values.is_complex():
        raise InputError(f"{what} must be real; pass its real and imaginary parts as channels")
    return values if values.layout == torch.strided else values.to_dense()


@dataclass(frozen=True)
class Layout:
    """How a signal looked when it arrived, so that results can look the same.

    ``leading`` and ``channels`` are its axes before and after the points; ``channels`` is empty
    for a signal of shape ``(n,)``.
    """

    leading: tuple[int, ...]
    channels: tuple[int, ...]
    is_numpy: bool
    dtype: torch.dtype
    device: torch.device

    def export(self, result: Tensor) -> Signal:
        """``result`` as the kind of array, in the dtype and on the device, that came in."""
        result = result.to(self.device, self.dtype)
        return result.detach().numpy() if self.is_numpy else result

    def unfold(self, columns: Tensor) -> Tensor:
        """``(F, n, B)`` to ``(F, ..., n, C)``."""
        unfolded = columns.reshape(*columns.shape[:2], *self.leading, *self.channels)
        return unfolded.movedim(1, 1 + len(self.leading))


def to_columns(
    signal: Signal, n_points: int, dtype: torch.dtype, device: torch.device, masked: Tensor | None
) -> tuple[Tensor, Layout]:
    """Validate ``(..., n, C)`` or ``(n,)`` and fold it to ``(n, B)``, with masked rows zero.

    Floating signals keep their precision (half precision is computed in float32); integers and
    booleans take ``dtype``.
    """
    values = as_tensor(signal, "the signal")
    shape = tuple(values.shape)
    axis = max(len(shape) - 2, 0)
    if not shape or shape[axis] != n_points:
        raise InputError(
            f"the signal has shape {shape}, but the domain has {n_points} points: "
            f"expected ({n_points},) or (..., {n_points}, channels)"
        )
    if values.numel() == 0:
        raise InputError(f"the signal is empty: it has shape {shape}")
    layout = Layout(
        shape[:axis],
        shape[axis + 1 :],
        not isinstance(signal, Tensor),
        values.dtype if values.is_floating_point() else dtype,
        values.device,
    )
    working = torch.promote_types(layout.dtype, torch.float32)
    columns = values.movedim(axis, 0).reshape(n_points, -1).to(device, working)
    if masked is not None:
        columns = columns.masked_fill(masked[:, None], 0)
    if not all(extreme.isfinite() for extreme in columns.detach().aminmax()):
        point = int((~columns.isfinite()).any(dim=1).nonzero()[0])
        raise InputError(f"the signal is NaN or infinite at point {point}")
    return columns, layout


def as_times(times: Any, *, increasing: bool = False, what: str = "times") -> Tensor:
    """Validated float64 times of shape ``(T,)``, which keep their gradient."""
    if isinstance(times, list | tuple) and any(isinstance(time, Tensor) for time in times):
        times = torch.stack([torch.as_tensor(time, dtype=torch.float64) for time in times])
    values = torch.atleast_1d(as_tensor(times, what).to(torch.float64))
    if values.ndim != 1 or len(values) == 0:
        raise InputError(f"{what} must be a non-empty list of numbers, got {tuple(values.shape)}")
    if not (values.isfinite().all() and (values >= 0).all()):
        raise InputError(f"{what} must be finite and not negative, got {values.tolist()}")
    if increasing and not (values[0] > 0 and (values.diff() > 0).all()):
        raise InputError(f"{what} must be positive and increasing, got {values.tolist()}")
    return values
