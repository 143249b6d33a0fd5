"""Operators that a fast transform diagonalises, and what read-outs may ask of them."""

from abc import abstractmethod
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor

from .base import Bands, Operator, Widths
from .packed import LazyBands, PackedBands
from .responses import Response, gains_at, gains_at_infinity

# The share of the tolerance that leaving out a filter's negligible degrees may use.
_NEGLIGIBLE = 0.01
# A transform of one column costs as much as one of several, so a few narrow bands share one.
_NARROW, _PACKED_COLUMNS = 4, 32


class Quadrature(Protocol):
    """``q`` nodes that integrate products of three harmonics exactly, and transforms onto them.

    A field of spin ``s`` is complex, and its phase turns ``s`` times as fast as the frame.
    Its real and imaginary parts lie along the first axis, which has length one at spin zero.
    """

    #: ``(q,)``; they sum to the volume.
    weights: Tensor

    def synthesise(self, coefficients: Tensor, spin: int = 0) -> Tensor:
        """``(..., modes)`` to the field ``(parts, ..., q)``."""

    def gradient(self, coefficients: Tensor) -> Tensor:
        """``(..., modes)`` to the gradient ``(2, ..., q)`` in a right-handed frame: spin one."""

    def analyse(self, field: Tensor, degree: int, spin: int = 0) -> Tensor:
        """``(parts, ..., q)`` to its E and B modes, ``(parts, ..., modes)``.

        Under rotation each behaves like the coefficients of a scalar.
        """


@runtime_checkable
class Harmonics(Protocol):
    """An operator whose modes fall into degrees that rotations do not mix.

    Degree ``l`` owns the modes ``l²`` to ``(l + 1)² − 1``, and goes up to ``lmax``.
    """

    lmax: int

    def harmonic_coefficients(self, columns: Tensor, degree: int) -> Tensor:
        """``(n, B)`` to ``(modes, B)``, for real orthonormal harmonics up to ``degree``."""

    def quadrature(self, degree: int) -> Quadrature:
        """Exact integration for those harmonics."""


class HarmonicOperator(Operator):
    """``h(L) x = h(∞) x + S (h(λ) − h(∞)) A x``, for an analysis ``A`` and a synthesis ``S``.

    What the transform does not resolve behaves as at an infinite eigenvalue, and so lands in a
    bank's finest band. Modes that share an eigenvalue form a shell. A filter is synthesised only
    up to the last shell where it matters, which makes coarse bands cheap.
    """

    @property
    @abstractmethod
    def shell_values(self) -> Tensor:
        """The distinct eigenvalues, ascending, in float64."""

    @abstractmethod
    def analyse(self, columns: Tensor, n_shells: int) -> Tensor:
        """``(n, B)`` to the coefficients ``(..., B)`` of the first shells."""

    @abstractmethod
    def weigh_shells(self, coefficients: Tensor, gains: Tensor) -> Tensor:
        """The coefficients of the first ``len(gains)`` shells, each times its gain."""

    @abstractmethod
    def synthesise(self, coefficients: Tensor) -> Tensor:
        """Coefficients ``(..., B)`` to a new ``(n, B)`` tensor."""

    @property
    def spectral_bound(self) -> float:
        return float(self.shell_values[-1])

    def apply(self, columns: Tensor, response: Response, widths: Widths = None) -> Bands:
        excess, limits, reaches = self._plan(response, columns)
        widths = widths or [columns.shape[1]] * len(excess)
        columns = self._zero_masked(columns[:, : max(widths)])
        wanted = [f for f, width in enumerate(widths) if width]
        if not wanted:
            return [columns] * len(widths)
        reach = max(reaches[f] for f in wanted)
        coefficients = self.analyse(columns, reach)

        def weighted(f: int, n_shells: int) -> Tensor:
            return self.weigh_shells(coefficients[..., : widths[f]], excess[f, :n_shells])

        if sum(widths) <= min(_PACKED_COLUMNS, _NARROW * len(wanted)):
            together = self.synthesise(torch.cat([weighted(f, reach) for f in wanted], dim=-1))
            for f in wanted:
                _add(PackedBands(together, widths)[f], limits[f], columns)
            return PackedBands(self._zero_masked(together), widths)

        def band(f: int) -> Tensor:
            if not widths[f]:
                return columns[:, :0]
            values = self.synthesise(weighted(f, reaches[f]))
            return self._zero_masked(_add(values, limits[f], columns))

        return LazyBands(band, len(widths))

    def apply_sum(self, bands: Tensor, response: Response) -> Tensor:
        excess, limits, reaches = self._plan(response, bands)
        bands, reach = self._zero_masked(bands), max(reaches)
        weighted = [
            self.weigh_shells(self.analyse(band, reach), gains[:reach])
            for band, gains in zip(bands, excess, strict=True)
        ]
        total = self.synthesise(sum(weighted[1:], weighted[0]))
        for limit, band in zip(limits, bands, strict=True):
            _add(total, limit, band)
        return self._zero_masked(total)

    def _plan(self, response: Response, like: Tensor) -> tuple[Tensor, Tensor, list[int]]:
        """``h(λ) − h(∞)`` per shell, ``h(∞)``, and how many shells each filter needs."""
        limits = gains_at_infinity(response)
        gains = gains_at(response, self.shell_values)
        excess = gains - limits[:, None]
        if excess.requires_grad:  # a gain that is zero may still have a slope
            return excess.to(like), limits, [excess.shape[1]] * len(excess)
        size = gains.abs().amax(dim=1, keepdim=True).clamp(max=1)
        matters = excess.abs() > _NEGLIGIBLE * self.tolerance_for(like.dtype) * size
        shells = torch.arange(excess.shape[1])
        reaches = (matters * shells).amax(dim=1) + 1
        # Cut off here, a filter is the same whichever others share its transform.
        return (excess * (shells < reaches[:, None])).to(like), limits, reaches.tolist()

    def _zero_masked(self, columns: Tensor) -> Tensor:
        masked = self.measure.masked
        return columns if masked is None else columns.masked_fill(masked[:, None], 0)


def _add(band: Tensor, gain: Tensor, columns: Tensor) -> Tensor:
    """Add ``gain`` times the leading columns to ``band``, in place."""
    return band if gain == 0 else band.addcmul_(gain.to(band), columns[:, : band.shape[1]])
