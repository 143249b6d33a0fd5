"""Rotation of signals on the HEALPix grid."""

from typing import Any

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from ...errors import InputError
from ..signals import as_tensor
from .operator import SphereOperator
from .rings import import_healpy


def as_rotations(rotations: Any) -> np.ndarray:
    """Matrices ``(3, 3)`` or ``(N, 3, 3)``, from such matrices or a SciPy ``Rotation``."""
    if isinstance(rotations, Rotation):
        rotations = rotations.as_matrix()
    matrices = as_tensor(rotations, "the rotation").detach().cpu().double().numpy()
    if matrices.ndim not in (2, 3) or matrices.shape[-2:] != (3, 3):
        raise InputError(f"a rotation has shape (3, 3) or (N, 3, 3), got {matrices.shape}")
    if not np.allclose(matrices @ matrices.mT, np.eye(3), atol=1e-3) or np.any(
        np.linalg.det(matrices) < 0
    ):
        raise InputError("a rotation matrix must be orthogonal, with determinant +1")
    left, _, right = np.linalg.svd(matrices)
    return left @ right  # matrices are often typed with a few digits


def rotate_columns(op: SphereOperator, points: np.ndarray, columns: Tensor, matrix: Any) -> Tensor:
    """``x(R⁻¹ p)`` at the pixel centres ``p``: exact within the band limit, bilinear above it.

    With a mask it is bilinear throughout, and NaN wherever a masked pixel would take part.
    """
    healpy = import_healpy()
    sources = healpy.vec2ang(points @ matrix)
    neighbours, weights = (
        torch.from_numpy(part).to(columns.device)
        for part in healpy.get_interp_weights(op.nside, *sources, nest=op.nested)
    )

    def interpolate(values: Tensor) -> Tensor:
        return sum(  # type: ignore[return-value]
            share[:, None] * values[pixels]
            for pixels, share in zip(neighbours, weights.to(values), strict=True)
        )

    if (masked := op.measure.masked) is not None:
        touches_gap = interpolate(masked[:, None].to(columns)) > 1e-9
        return interpolate(columns).masked_fill(touches_gap, torch.nan)
    coefficients = op.analyse(columns, op.lmax + 1)
    remainder = columns - op.synthesise(coefficients)
    return op.synthesise(_Wigner.apply(coefficients, op.lmax, matrix)) + interpolate(remainder)


class _Wigner(torch.autograd.Function):
    """Rotation of real coefficients ``(rows, 2, B)``, whose inverse is its adjoint."""

    @staticmethod
    def forward(ctx: Any, coefficients: Tensor, lmax: int, matrix: np.ndarray) -> Tensor:
        ctx.lmax, ctx.matrix = lmax, matrix
        cosines, sines = coefficients.detach().cpu().double().numpy().transpose(1, 2, 0)
        scale = np.where(np.arange(len(coefficients)) > lmax, np.sqrt(2), 1)
        alm = np.ascontiguousarray((cosines - 1j * sines) / scale)
        for one_map in alm:  # three at once would be read as a polarised map
            import_healpy().rotate_alm(one_map, matrix=np.ascontiguousarray(matrix), lmax=lmax)
        rotated = np.stack([alm.real * scale, -alm.imag * scale]).transpose(2, 0, 1)
        return torch.from_numpy(rotated.copy()).to(coefficients)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Wigner.apply(gradient, ctx.lmax, ctx.matrix.T), None, None
