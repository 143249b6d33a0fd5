"""An operator cut down to its lowest modes."""

import torch
from torch import Tensor

from .base import Bands, Operator, Widths
from .responses import Response, gains_at, gains_at_infinity

# Eigenvalues closer than this, relative to the last one kept, count as one cluster.
_CLUSTER_WIDTH = {torch.float32: 1e-4, torch.float64: 1e-6}


class TruncatedOperator(Operator):
    """``h(L) x ≈ h(∞) x + Σ_{i<k} (h(λ_i) − h(∞)) ⟨x, u_i⟩ u_i``, made by ``op.truncated``."""

    def __init__(self, full: Operator, k: int) -> None:
        super().__init__(
            full.measure,
            full.time_unit,
            device=full.device if full.returns_tensors else None,
            dtype=full.dtype,
        )
        self.full = full
        values, self._vectors, self._residuals = _through_cluster(full, k)
        self._values = values.to("cpu", torch.float64)
        self._has_unused = not self.measure.inner_weights.all()

    @property
    def n_modes(self) -> int:
        return len(self._values)

    @property
    def spectral_bound(self) -> float:
        return self.full.spectral_bound

    def eigenpairs(self, k: int, method: str) -> tuple[Tensor, Tensor, Tensor]:
        return self._values[:k].clone(), self._vectors[:, :k].clone(), self._residuals[:k].clone()

    def apply(self, columns: Tensor, response: Response, widths: Widths = None) -> Bands:
        outside = gains_at_infinity(response)
        excess = gains_at(response, self._values) - outside[:, None]
        still = gains_at(response, torch.zeros(1, dtype=torch.float64))[:, 0]
        widths = widths or [columns.shape[1]] * len(excess)
        counts = _modes_that_matter(excess, columns.dtype) * torch.tensor(widths).bool()
        vectors = self._vectors[:, : counts.max()].to(columns)
        weights = self.measure.inner_weights[:, None]
        coefficients, bands = vectors.T @ (weights.to(columns) * columns), []
        for f, (count, width) in enumerate(zip(counts.tolist(), widths, strict=True)):
            gains = excess[f, :count, None].to(columns)
            band = vectors[:, :count] @ (gains * coefficients[:count, :width])
            if self._has_unused or outside[f] != 0 or outside.requires_grad:
                # Points that weigh nothing are outside every mode, and do not diffuse.
                rest = torch.where(weights > 0, outside[f].to(columns), still[f].to(columns))
                band = torch.addcmul(band, rest, columns[:, :width])
            bands.append(band)
        return bands

    def decay_rates(self, eigenvalues: Tensor) -> Tensor:
        return self.full.decay_rates(eigenvalues)

    def check_times(self, times: Tensor) -> None:
        self.full.check_times(times)

    def default_scales(self, count: int) -> Tensor:
        return self.full.default_scales(count)


def _modes_that_matter(gains: Tensor, dtype: torch.dtype) -> Tensor:
    """Per filter, the number of modes after which its gains are lost in rounding."""
    sizes = gains.detach().abs()
    matters = sizes > torch.finfo(dtype).eps * sizes.amax(dim=1, keepdim=True)
    return ((matters | gains.requires_grad) * torch.arange(1, gains.shape[1] + 1)).amax(dim=1)


def _through_cluster(full: Operator, k: int) -> tuple[Tensor, Tensor, Tensor]:
    """The lowest eigenpairs, up to the first gap at or after the ``k``-th."""
    spare = 8
    while True:
        values, vectors, residuals = full.eigenpairs(min(k + spare, full.n_modes), "auto")
        is_gap = values[k - 1 :].diff() > _CLUSTER_WIDTH[full.dtype] * values[k - 1]
        if is_gap.any() or len(values) == full.n_modes:
            count = k + int(is_gap.nonzero()[0]) if is_gap.any() else len(values)
            return values[:count], vectors[:, :count].contiguous(), residuals[:count]
        spare *= 4
