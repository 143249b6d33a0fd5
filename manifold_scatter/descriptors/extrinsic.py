"""Signals that tell how a shape lies in space, whatever its position and size."""

from typing import Any

import numpy as np

from ..domains.topology import distinct_rows
from ..operators.base import Operator
from .geometry import lengths, shares, unit_points, with_operator

_BEND_SCALES = (2.0**-9, 2.0**-6)
# Widths of the density's kernels, as fractions of the size; each is twice the one before.
_FINEST_WIDTH, _N_WIDTHS = 0.1, 3
_CELLS_PER_WIDTH = 3
_PAIRS_PER_CHUNK = 1 << 16


def extrinsic_signals(shape: Any, op: Operator | None = None) -> dict[str, np.ndarray]:
    """Named ``(n,)`` signals of a mesh or of a cloud in any dimension. Rotation leaves them be.

    With ``x`` measured from the centroid in units of ``√area``, ``C`` its covariance and
    ``b_t = x − P_t x``, which points along the normal where the surface is curved:

    ``radius``
        ``|x|``.
    ``axial``, ``lateral``
        ``√(xᵀ A x)`` for ``A = C / tr C`` and for ``(I − A)²``: how far out the point is along
        the shape's long directions, and across them.
    ``bend0``, ``bend1``
        ``|b_t| / √t`` at ``t = 2⁻⁹`` and ``2⁻⁶``.
    ``facing``, ``upright``
        ``x · b_t / √t`` and ``√(b_tᵀ A b_t / t)`` at the finer time: whether the surface faces
        away from the centroid, and along the long directions.
    ``density0`` to ``density2``
        The share of the surface under a Gaussian of width 0.1, 0.2 and 0.4 around the point.
    """
    shape, op = with_operator(shape, op)
    points, weights = unit_points(shape, op), shares(op)
    spread = points.T @ (weights[:, None] * points)
    variances, axes = np.linalg.eigh(spread)
    points, stretch = points @ axes, variances.clip(0) / variances.sum()
    bends = _bends(points, op)
    return {
        "radius": lengths(points),
        "axial": lengths(points * stretch**0.5),
        "lateral": lengths(points * (1 - stretch)),
        **{f"bend{place}": lengths(bend) for place, bend in enumerate(bends)},
        "facing": (points * bends[0]).sum(axis=1),
        "upright": lengths(bends[0] * stretch**0.5),
        **{f"density{place}": row for place, row in enumerate(_densities(points, weights))},
    }


def aligned_signals(shape: Any, op: Operator | None = None) -> dict[str, np.ndarray]:
    """Named ``(n,)`` signals for collections that share an orientation. Rotation changes them.

    For each of the file's first three axes, the positive and the negative part of the coordinate
    (``x+``, ``x-``) and of the finer ``b_t / √t`` of :func:`extrinsic_signals` (``bend_x+``,
    ``bend_x-``). The parts are kept apart because a modulus would confuse left with right.
    """
    shape, op = with_operator(shape, op)
    points = unit_points(shape, op)[:, :3]
    return {
        f"{prefix}{axis}{mark}": np.maximum(sign * column, 0)
        for prefix, vectors in (("", points), ("bend_", _bends(points, op)[0]))
        for axis, column in zip("xyz", vectors.T, strict=True)
        for mark, sign in (("+", 1), ("-", -1))
    }


def _bends(points: np.ndarray, op: Operator) -> np.ndarray:
    scales = np.array(_BEND_SCALES)
    return (points - op.diffuse(points, scales * op.time_unit)) / scales[:, None, None] ** 0.5


def _densities(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``Σ_y w_y exp(−|x − y|² / 2σ²)`` for each width, with the ``y`` merged in small cells.

    The cells follow the principal axes and are symmetric about the centroid, so they move with
    the shape. Their number depends on the area, and not on the number of points.
    """
    scaled, used = points / _FINEST_WIDTH, weights > 0
    cells = np.rint(scaled[used] * _CELLS_PER_WIDTH)
    cell_of = distinct_rows(cells)[1]
    masses = np.bincount(cell_of, weights[used])
    centers = np.stack([np.bincount(cell_of, weights[used] * x) for x in scaled[used].T]) / masses
    # Exponents at the widest kernel, as one product: x·y − |x|²/2 − |y|²/2.
    left = np.c_[scaled, -0.5 * (scaled**2).sum(axis=1), np.ones(len(scaled))]
    right = np.vstack([centers, np.ones(len(masses)), -0.5 * (centers**2).sum(axis=0)])
    right /= 4 ** (_N_WIDTHS - 1)
    densities, step = np.empty((_N_WIDTHS, len(points))), _PAIRS_PER_CHUNK // len(masses) + 1
    for start in range(0, len(points), step):
        kernel = left[start : start + step] @ right
        np.exp(np.maximum(kernel, -40, out=kernel), out=kernel)  # denormal numbers are slow
        for place in reversed(range(_N_WIDTHS)):
            densities[place, start : start + step] = kernel @ masses
            if place:
                np.square(np.square(kernel, out=kernel), out=kernel)
    return densities
