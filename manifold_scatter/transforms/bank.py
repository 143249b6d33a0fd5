"""What the cascade asks of a bank of filters."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from ..errors import InputError
from ..operators.base import Bands, Operator, Widths
from ..operators.signals import Signal


def operator_for(op: Operator, x: Signal) -> Operator:
    """``op.for_signal(x)``, with a hint for those who pass the domain itself."""
    if not isinstance(op, Operator):
        raise InputError(
            f"the first argument must be an operator, got a {type(op).__name__}; "
            "pass graph.random_walk() or mesh.laplacian()"
        )
    return op.for_signal(x)


class Bank(torch.nn.Module, ABC):
    """Band-pass filters from the finest to the coarsest, then one low-pass filter."""

    @property
    @abstractmethod
    def n_scales(self) -> int:
        """The number of band-pass filters, which is also the index of the low-pass."""

    @abstractmethod
    def split(self, op: Operator, columns: Tensor, widths: Widths = None) -> Bands:
        """Band ``j`` of ``columns[:, :widths[j]]``, for every band and the low-pass."""

    def forward(self, op: Operator, x: Signal) -> Signal:
        """The bands of ``x``, ``(T + 1, ..., n, C)``: the finest first, the low-pass last."""
        op = operator_for(op, x)
        columns, layout = op.to_columns(x, copies=self.n_scales + 1)
        with torch.set_grad_enabled(torch.is_grad_enabled() and not layout.is_numpy):
            return op.from_columns(self.split(op, columns), layout)

    def low_pass(self, op: Operator, columns: Tensor) -> Tensor:
        """The low-pass band alone, ``(n, B)``."""
        return self.split(op, columns, [0] * self.n_scales + [columns.shape[1]])[-1]

    @property
    def band_names(self) -> Sequence[str]:
        """``psi0``, ``psi1``, ..., and ``phi`` for the low-pass."""
        return [*(f"psi{band}" for band in range(self.n_scales)), "phi"]

    def follows(self, earlier: int, later: int) -> bool:
        """Whether ``later`` is worth applying to the modulus of band ``earlier``."""
        return later > earlier

    def band_operator(self, op: Operator, band: int) -> Operator:
        """The operator on which ``band`` lives: a coarser one, for a bank that subsamples."""
        return op
