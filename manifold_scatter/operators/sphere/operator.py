"""The Laplace-Beltrami operator of the unit sphere, on a HEALPix grid."""

import copy
import functools
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...errors import InputError
from ...memory import require_memory
from ..base import Operator
from ..harmonic import HarmonicOperator, Quadrature
from ..measure import Measure
from ..signals import Layout, Signal, as_tensor
from .gram import InverseGram
from .missing import missing_pixels, missing_values
from .quadrature import GaussGrid
from .rings import natural_places, order_starts, stored_modes
from .transform import SphericalTransform

# The analysis is this much better than the tolerance, which leaves room for gains above one.
_HEADROOM = {torch.float32: 1e-2, torch.float64: 1e-3}
_ROUNDING = 3e-14
_BAND_VALUES = 600_000

# Maps of one size share their grid and its set-up, whatever their masks.
_transform_for = functools.lru_cache(maxsize=4)(SphericalTransform)
_gauss_grid_for = functools.lru_cache(maxsize=4)(GaussGrid)


@functools.lru_cache(maxsize=8)
def _inverse_gram_for(nside: int, nested: bool, lmax: int, accuracy: float) -> InverseGram:
    return InverseGram(_transform_for(nside, nested).rings, lmax, accuracy)


class SphereOperator(HarmonicOperator):
    """``L Y_lm = l (l + 1) Y_lm`` up to the band limit; see :meth:`Sphere.laplacian`.

    The analysis ``A`` is the least-squares fit of the harmonics to the pixels. No weighting of
    HEALPix pixels makes the harmonics orthonormal, so ``inner`` is not a weighted sum: it is the
    exact product of the band-limited parts, plus the pixels' area times that of the remainders.
    ``integrate`` is the exact integral of the band-limited part, which is a weighted sum.
    """

    def __init__(
        self,
        nside: int,
        lmax: int,
        *,
        nested: bool = False,
        masked: np.ndarray | None = None,
        device: torch.device | str | None = None,
        dtype: Any = None,
        tolerance: float | None = None,
    ) -> None:
        self.nside, self.lmax, self.nested = nside, lmax, nested
        self._degree = lmax  # of the last shell that filters resolve
        self._pixel_area = math.pi / (3 * nside**2)
        # The true weights come from the analysis, which needs the validated settings.
        provisional = Measure(np.ones(12 * nside**2))
        super().__init__(provisional, 4 * math.pi, device=device, dtype=dtype, tolerance=tolerance)
        self.measure = Measure(self._integration_weights(), masked=masked, device=self.device)

    def __repr__(self) -> str:
        return f"SphereOperator(nside {self.nside}, lmax {self.lmax}, {self.dtype}, {self.device})"

    @property
    def n_modes(self) -> int:
        return (self._degree + 1) ** 2

    @property
    def shell_values(self) -> Tensor:
        degrees = torch.arange(self._degree + 1, dtype=torch.float64)
        return degrees * (degrees + 1)

    @property
    def batch_width(self) -> int:
        # Sixteen columns fill a vector; past nside 256 their bands would take gigabytes.
        return max(16 * (_BAND_VALUES // (16 * self.n_points)), 16 if self.nside <= 256 else 8)

    def analyse(self, columns: Tensor, n_shells: int) -> Tensor:
        gram = self._inverse_gram(columns.dtype)
        n_orders = gram.orders_needed(n_shells)
        sums = self._transform.transpose(columns, self.lmax, n_orders)
        return _up_to(gram.solve(sums, n_orders), self.lmax, n_shells - 1) * self._pixel_area

    def weigh_shells(self, coefficients: Tensor, gains: Tensor) -> Tensor:
        degree = len(gains) - 1
        row_gains = gains.index_select(0, _row_degrees(degree).to(gains.device))
        return _up_to(coefficients, _degree_of(coefficients), degree) * row_gains[:, None, None]

    def synthesise(self, coefficients: Tensor) -> Tensor:
        degree = _degree_of(coefficients)
        return self._transform.synthesise(coefficients, degree, degree + 1)

    def harmonic_coefficients(self, columns: Tensor, degree: int) -> Tensor:
        """``(n, B)`` to ``((degree + 1)², B)``, with ``Y_lm`` in row ``l² + l + m``."""
        if degree > self.lmax:
            raise InputError(
                f"degree {degree} is above the band limit {self.lmax} of this sphere; "
                "ask for a lower degree or use a larger nside"
            )
        stored = self.analyse(self._zero_masked(columns), degree + 1).flatten(0, 1)
        return stored.index_select(0, torch.from_numpy(natural_places(degree)).to(stored.device))

    def quadrature(self, degree: int) -> Quadrature:
        return _gauss_grid_for(degree)

    def eigenpairs(self, k: int, method: str) -> tuple[Tensor, Tensor, Tensor]:
        if method != "auto":
            raise InputError(f"a sphere's modes are known: method must be 'auto', got {method!r}")
        degree = math.isqrt(k - 1)
        require_memory(3 * 8 * k * self.n_points, f"{k} modes of the sphere", "lower k")
        units = torch.zeros(2 * order_starts(degree)[-1], k, dtype=self.dtype)
        units[natural_places(degree)[:k], np.arange(k)] = 1
        vectors = self.synthesise(units.unflatten(0, (-1, 2)))
        values = self.shell_values[[math.isqrt(mode) for mode in range(k)]]
        gaps = self.shell_values[_row_degrees(degree)][:, None, None] - values
        residuals = (gaps * self.analyse(vectors, degree + 1)).square().sum(dim=(0, 1)).sqrt()
        return values, self._zero_masked(vectors.to(self.device)), residuals / values[-1].clamp(1)

    def truncated(self, k: int) -> Operator:
        self._check_mode_count(k)
        truncated = copy.copy(self)
        truncated._degree = math.isqrt(k - 1)
        return truncated

    def inner(self, x: Signal, y: Signal) -> Signal:
        op = self.for_signal(x).for_signal(y)
        columns, layout = op.to_columns(as_tensor(y, "the signal"))
        fitted = op.analyse(columns, self.lmax + 1)
        # Aᵀ A y + area (y − S A y), with Aᵀ = area S G⁻¹
        excess = self._inverse_gram(columns.dtype).solve(fitted, self.lmax + 1) - fitted
        weighted = self._pixel_area * (columns + self.synthesise(excess))
        density = (weighted / op.measure.weights.where(op.measure.weights > 0, 1)[:, None]).to(
            columns
        )
        unfolded = layout.export(layout.unfold(density[None])[0])
        return Operator.inner(op, x, unfolded if isinstance(y, Tensor) else unfolded.numpy())

    def for_signal(self, x: Signal) -> "SphereOperator":
        """This operator, masked also where ``x`` is UNSEEN or is a masked array."""
        missing = missing_pixels(x, self.n_points)
        if missing is None:
            return self
        if self.measure.masked is not None:
            missing = missing | self.measure.masked.cpu().numpy()
        if missing.all():
            raise InputError("every pixel of the signal is masked or UNSEEN")
        masked = copy.copy(self)
        weights = self.measure.weights.cpu().numpy()
        masked.measure = Measure(weights, masked=missing, device=self.device)
        return masked

    def to_columns(self, x: Signal, copies: int = 0) -> tuple[Tensor, Layout]:
        columns, layout = super().to_columns(x, copies)
        if (missing := missing_values(columns)) is not None:
            pixel = missing.any(axis=1).argmax()
            raise InputError(
                f"the signal is UNSEEN at pixel {pixel}, which this sphere does not mask; "
                "build the sphere with Sphere.from_map"
            )
        return columns, layout

    @property
    def _transform(self) -> SphericalTransform:
        return _transform_for(self.nside, self.nested)

    def _inverse_gram(self, dtype: torch.dtype) -> InverseGram:
        accuracy = max(_HEADROOM[dtype] * self.tolerance_for(dtype), _ROUNDING)
        return _inverse_gram_for(self.nside, self.nested, self.lmax, accuracy)

    def _integration_weights(self) -> np.ndarray:
        """``√4π Aᵀ e_00``: within a few percent of the pixels' area."""
        gram = self._inverse_gram(self.dtype)
        n_orders = gram.orders_needed(1)
        constant = torch.zeros(order_starts(self.lmax)[n_orders], 2, 1, dtype=torch.float64)
        constant[0, 0] = math.sqrt(4 * math.pi) * self._pixel_area
        weights = self._transform.synthesise(gram.solve(constant, n_orders), self.lmax, n_orders)
        return weights[:, 0].numpy()


def _degree_of(coefficients: Tensor) -> int:
    return (math.isqrt(8 * len(coefficients) + 1) - 3) // 2


@functools.lru_cache(maxsize=64)
@torch.inference_mode(False)
def _row_degrees(degree: int) -> Tensor:
    return torch.from_numpy(stored_modes(degree)[0])


@functools.lru_cache(maxsize=64)
@torch.inference_mode(False)
def _rows_within(stored: int, degree: int) -> Tensor:
    degrees, orders = stored_modes(degree)
    return torch.from_numpy(order_starts(stored)[orders] + degrees - orders)


def _up_to(coefficients: Tensor, stored: int, degree: int) -> Tensor:
    """Coefficients stored for one degree, cut down to a lower one."""
    if degree == stored:
        return coefficients
    return coefficients.index_select(0, _rows_within(stored, degree).to(coefficients.device))
