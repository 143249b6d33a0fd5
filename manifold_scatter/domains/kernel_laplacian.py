"""The Laplacian of points on a manifold of any dimension, from a kernel normalised for density."""

import math

import numpy as np
import scipy.sparse

from ..errors import InputError
from .neighbors import laplacian_of

_BALANCING_STEPS = 10


def kernel_matrices(
    distances: np.ndarray, indices: np.ndarray, dimension: int
) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """Stiffness and mass from each point's nearest neighbours, ``(n, k)``.

    With ``h`` the larger of two points' distances to their last neighbours, the kernel
    ``κ = c h^−d (1 − r²/h²)²`` integrates to one. Volumes ``v`` are balanced so that
    ``Σ_j κ_ij v_j = 1``, which removes the sampling density as α = 1 does for diffusion maps
    (Coifman and Lafon 2006). Pair ``ij`` weighs ``w = 2 (d + 6) v_i v_j κ_ij / h²``, and the mass
    ``Σ_j w_ij r_ij² / 2d`` makes the energy of linear functions exact.
    """
    (n, k), d = indices.shape, dimension
    unit = np.median(distances[:, -1])  # powers of lengths stay in range
    if abs(d * math.log10(unit)) > 250:
        raise InputError(f"volumes of dimension {d} overflow in these units; rescale the points")
    reach = distances[:, -1] / unit
    row, column = np.repeat(np.arange(n), k), indices.ravel()
    # Each pair within its bandwidth is on the list of the end that reaches further.
    owned = (reach[row] > reach[column]) | ((reach[row] == reach[column]) & (row < column))
    row, column, lengths = row[owned], column[owned], distances.ravel()[owned] / unit
    peak = math.gamma(d / 2 + 3) / (2 * math.pi ** (d / 2)) / reach**d
    values = peak[row] * (1 - (lengths / reach[row]) ** 2) ** 2
    half = scipy.sparse.csr_array((values, (row, column)), shape=(n, n))

    volumes = 1 / (half.sum(axis=0) + half.sum(axis=1) + peak)
    for _ in range(_BALANCING_STEPS):
        volumes /= np.sqrt(half @ volumes + half.T @ volumes + peak * volumes)
    weights = 2 * (d + 6) * volumes[row] * volumes[column] * values / reach[row] ** 2
    moments = weights * lengths**2 / (2 * d)
    mass = np.bincount(row, moments, n) + np.bincount(column, moments, n)
    half = scipy.sparse.csr_array((weights * unit ** (d - 2), (row, column)), shape=(n, n))
    return laplacian_of(half + half.T), mass * unit**d
