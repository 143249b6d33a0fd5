"""The measure of a domain: weighted sums over its points, one per member of a batch."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..solvers.power_sums import power_sums, segment_sums


class Measure:
    """Weights of the points, in float64.

    Parameters
    ----------
    weights : (n,)
        Weights of the sum that diffusion conserves.
    inner_weights : (n,), optional
        Weights of the product in which the operator is self-adjoint; ``weights`` by default.
    offsets : (G + 1,), optional
        For a batch: member ``g`` owns the points ``offsets[g]:offsets[g + 1]``.
    masked : (n,) bool, optional
        Points without data. They weigh nothing and are NaN in pointwise results.
    """

    def __init__(
        self,
        weights: np.ndarray,
        *,
        inner_weights: np.ndarray | None = None,
        offsets: np.ndarray | None = None,
        masked: np.ndarray | None = None,
        device: torch.device | None = None,
    ) -> None:
        def unmasked(values: np.ndarray) -> Tensor:
            kept = values if masked is None else np.where(masked, 0, values)
            return torch.tensor(kept, dtype=torch.float64, device=device)

        self.weights = unmasked(weights)
        self.inner_weights = self.weights if inner_weights is None else unmasked(inner_weights)
        self.masked = (
            torch.tensor(masked, device=device) if masked is not None and masked.any() else None
        )
        self.is_batch = offsets is not None
        self.offsets = torch.tensor(
            [0, len(weights)] if offsets is None else offsets, dtype=torch.int64, device=device
        )

    @cached_property
    def volumes(self) -> Tensor:
        """Total weight of each member, ``(G,)``."""
        return segment_sums(self.weights, self.offsets)

    @cached_property
    def members(self) -> Tensor:
        """The member that owns each point, ``(n,)``."""
        return torch.repeat_interleave(self.offsets.diff())

    def integrate(self, columns: Tensor, *, inner: bool = False) -> Tensor:
        """``Σ w x`` per member, by either set of weights: ``(n, B)`` to ``(G, B)``."""
        weights = self.inner_weights if inner else self.weights
        return segment_sums(weights[:, None] * columns, self.offsets)

    def integrate_powers(
        self, columns: Tensor, powers: Sequence[float], *, signed: bool = False
    ) -> Tensor:
        """``Σ w |x|^q``, or ``Σ w x^q`` if ``signed``: ``(n, B)`` to ``(G, B, Q)``."""
        return power_sums(columns, self.weights, self.offsets, powers, signed)

    def blank_masked(self, columns: Tensor) -> Tensor:
        """``(..., n, B)`` with NaN at the masked points."""
        if self.masked is None:
            return columns
        return columns.masked_fill(self.masked[:, None], torch.nan)
