"""Activations fused with dropout."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ...solvers.dropout import rectify_and_drop

# Each is the identity above zero, and has this slope below.
SLOPES = {"identity": 1.0, "relu": 0.0, "abs": -1.0}
ACTIVATIONS = (*SLOPES, "elu", "tanh")
_HIGHEST_FUSED_POWER = 4


def has_kernels(values: Tensor) -> bool:
    """Whether the compiled kernels take this tensor. Any other goes through plain torch."""
    return values.is_cpu and values.dtype in (torch.float32, torch.float64)


def as_array(values: Tensor) -> np.ndarray:
    """A contiguous array for the kernels, which shares the tensor's memory if it can."""
    return values.detach().contiguous().numpy()


def draw_key() -> int:
    """The key of one dropout mask, from torch's generator, so that torch's seed decides it."""
    return int(torch.empty((), dtype=torch.int64).random_())


def activate(x: Tensor, activation: str = "identity", rate: float = 0.0, power: int = 1) -> Tensor:
    """``dropout(σ(x)^power)``, where a share ``rate`` of the values is dropped."""
    if activation not in SLOPES:
        x, activation = getattr(torch.nn.functional, activation)(x), "identity"
    is_fused = rate or power > 1 or activation == "abs"  # whose gradient takes torch two passes
    if is_fused and power <= _HIGHEST_FUSED_POWER and has_kernels(x):
        return _Activate.apply(x, (rate, draw_key() if rate else 0, SLOPES[activation], power))
    x = x if activation == "identity" else getattr(torch, activation)(x)
    x = x**power if power > 1 else x
    return torch.nn.functional.dropout(x, rate) if rate else x


class _Activate(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, settings: tuple[float, int, float, int]) -> Tensor:
        context.save_for_backward(x)
        context.settings = settings
        return torch.from_numpy(rectify_and_drop(as_array(x), *settings))

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        x, outer = map(as_array, (*context.saved_tensors, gradient))
        return torch.from_numpy(rectify_and_drop(x, *context.settings, gradient=outer)), None  # type: ignore[misc]
