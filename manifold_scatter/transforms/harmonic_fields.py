"""The fields that read-outs on the sphere correlate: paths, and the orientations within them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..operators.harmonic import Harmonics
from .cascade import Output
from .paths import Path

# Normalising by a norm below this, relative to the signal's, would only magnify errors.
_FLOOR = 1e-4
# The gradient is resolved up to the degree where the blur has damped it by e^-4.
_BLUR_REACH = 4
_CACHED_VALUES = 1 << 17


@dataclass(frozen=True)
class Coefficients:
    """Harmonic coefficients ``(B, fields, modes)`` on ``op``, and the least norm worth trusting."""

    op: Harmonics
    values: Tensor
    floor: Tensor  # (B, 1)

    def norms(self, part: Tensor) -> Tensor:
        """The norms ``(B, fields)`` of some of the modes, kept away from zero."""
        floor = self.floor.expand(-1, part.shape[1])[..., None]
        return torch.linalg.vector_norm(torch.cat([part, floor], dim=-1), dim=-1)


class Fields:
    """A choice of the fields for :class:`CrossSpectra` and :class:`TripleProducts`.

    Heat wavelets are isotropic, so their moduli forget which way an edge runs. Orientation fields
    keep it. Where a path's blurred gradient is ``r e^{iθ}``, they are ``r e^{ikθ}``: up to factors,
    the Fourier series over all directions of a rectified directional derivative. Each is a field of
    spin ``k``, whose E and B modes, named ``x:e2`` and ``x:b2``, rotate like scalars.

    Parameters
    ----------
    paths : sequence of str, optional
        Names such as ``"x"`` or ``"psi0.psi2"``. By default, all paths up to ``order``.
    order : int, optional
    orientations : sequence of int
        The harmonics ``k``: 0 for edge strength, 2 for lines, more for corners.
    oriented : sequence of str
        The paths that get orientation fields.
    blur : float
        The diffusion time before the gradient is taken, in square radians.
    """

    def __init__(
        self,
        paths: Sequence[str] | None = None,
        *,
        order: int | None = None,
        orientations: Sequence[int] = (),
        oriented: Sequence[str] = ("x",),
        blur: float = 0.004,
    ) -> None:
        if not all(isinstance(k, int | np.integer) and (k == 0 or k > 1) for k in orientations):
            raise InputError(
                f"orientations must be 0 or whole numbers from 2 (1 is the gradient itself), "
                f"got {orientations!r}"
            )
        if not (isinstance(blur, int | float | np.number) and 0 < blur < math.inf):
            raise InputError(f"blur must be a positive time, got {blur!r}")
        self.paths = None if paths is None else _name_list(paths)
        self.order, self.blur = math.inf if order is None else order, blur
        self.orientations = sorted(set(map(int, orientations)))
        self.oriented = _name_list(oriented) if self.orientations else []

    def describe(self, paths: Sequence[Path]) -> list[tuple[str, int]]:
        """Each field's name and spin. A field has no degree below its spin."""
        known = {path.name for path in paths}
        for name in (*(self.paths or ()), *self.oriented):
            if name not in known:
                examples = ", ".join(path.name for path in paths[:4])
                raise InputError(f"there is no path {name!r}; this transform has {examples}, ...")
        fields = [(path.name, 0) for path in paths if self._takes(path)] + [
            (f"{name}:{mode}{k}", k)
            for name in self.oriented
            for k in self.orientations
            for mode in ("eb" if k else "e")
        ]
        if not fields:
            raise InputError("no field is chosen: name some paths or orientations")
        return fields

    def collect(self, outputs: Iterator[Output], degree: int) -> tuple[Coefficients, list[Path]]:
        """The fields' coefficients up to ``degree``, and all the paths that went by."""
        plain: dict[int, Tensor] = {}
        turned: dict[str, Tensor] = {}
        seen: list[Path] = []
        for output in outputs:
            op = output.op
            if not isinstance(op, Harmonics):
                raise InputError(
                    "cross-spectra and triple products need a sphere; Covariances works anywhere"
                )
            if not seen:
                squares = op.measure.integrate_powers(output.values.detach(), [2])[0]
                floor = (_FLOOR * squares.sqrt()).to(output.values)
            seen += output.paths
            is_oriented = any(path.name in self.oriented for path in output.paths)
            if not (is_oriented or any(map(self._takes, output.paths))):
                continue
            reach = min(op.lmax, math.ceil(math.sqrt(_BLUR_REACH / self.blur))) * is_oriented
            together = op.harmonic_coefficients(output.values, max(degree, reach)).T
            for place, path in enumerate(output.paths):
                own = together.unflatten(0, (len(output.paths), -1))[place]
                if self._takes(path):
                    plain[path.index] = own[:, None, : (degree + 1) ** 2]
                if path.name in self.oriented:
                    turned[path.name] = self._orientation_fields(op, own, degree)
        seen.sort(key=lambda path: path.index)
        self.describe(seen)
        parts = [plain[index] for index in sorted(plain)] + [turned[name] for name in self.oriented]
        least = floor.clamp(min=torch.finfo(floor.dtype).tiny ** 0.5)
        return Coefficients(op, torch.cat(parts, dim=1), least), seen  # type: ignore[arg-type]

    def _takes(self, path: Path) -> bool:
        return len(path.bands) <= self.order and (self.paths is None or path.name in self.paths)

    def _orientation_fields(self, op: Harmonics, coefficients: Tensor, degree: int) -> Tensor:
        """``(B, modes)`` of one path to ``(B, fields, modes up to degree)``."""
        grid = op.quadrature(math.isqrt(coefficients.shape[1]) - 1)
        degrees = torch.arange(coefficients.shape[1]).double().sqrt().floor()
        damping = torch.exp(-self.blur * degrees * (degrees + 1))
        # Scaled by the blur's width, a gradient is about as large as the signal.
        blurred = coefficients * (math.sqrt(2 * self.blur) * damping).to(coefficients)
        sizes = blurred.detach().abs().amax(dim=1, keepdim=True)

        def fields(part: Tensor) -> Tensor:
            south, east = grid.gradient(part)
            strength = (south * south).addcmul_(east, east).add_(1e-30).sqrt()
            cosine, sine = south / strength, east / strength
            found = [grid.analyse(strength[None], degree)] if 0 in self.orientations else []
            for k in range(2, self.orientations[-1] + 1):
                south, east = (
                    (south * cosine).addcmul_(east, sine, value=-1),
                    (east * cosine).addcmul_(south, sine),
                )
                if k in self.orientations:
                    found.append(grid.analyse(torch.stack([south, east]), degree, k))
            return torch.cat(found).transpose(0, 1)

        units = blurred / sizes.where(sizes > 0, 1)
        parts = units.split(max(1, _CACHED_VALUES // len(grid.weights)))
        return torch.cat([fields(part) for part in parts]) * sizes[..., None]


def _name_list(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))
