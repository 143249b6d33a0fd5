"""Spherical harmonics from SciPy and healpy, as references for the sphere's tests."""

import numpy as np
import pytest
import scipy.special

healpy = pytest.importorskip("healpy")


def degrees_up_to(lmax):
    return np.repeat(np.arange(lmax + 1), 2 * np.arange(lmax + 1) + 1)


def real_harmonics(points, lmax):
    """(n, modes), with Y_lm in column l² + l + m and the sines at negative m."""
    degrees = degrees_up_to(lmax)
    orders = np.arange(len(degrees)) - degrees * (degrees + 1)
    x, y, z = points.T[..., None]
    waves = np.sqrt(1 + (orders != 0)) * np.exp(1j * abs(orders) * np.arctan2(y, x))
    waves = np.where(orders < 0, waves.imag, waves.real)
    logs = scipy.special.gammaln(degrees - abs(orders) + 1)
    logs -= scipy.special.gammaln(degrees + abs(orders) + 1)
    norms = np.sqrt((2 * degrees + 1) / (4 * np.pi) * np.exp(logs))
    return norms * scipy.special.lpmv(abs(orders), degrees, z) * waves


def random_alm(lmax, rng):
    """healpy's coefficients of a real map with a flat spectrum."""
    alm = [1, 1j] @ rng.standard_normal((2, healpy.Alm.getsize(lmax)))
    alm[: lmax + 1] = alm[: lmax + 1].real
    return alm


def relative_error(result, expected):
    return np.linalg.norm(result - expected) / np.linalg.norm(expected)
