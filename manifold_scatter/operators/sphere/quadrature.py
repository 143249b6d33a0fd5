"""Gauss-Legendre integration of products of three spherical harmonics."""

import functools

import numpy as np
import scipy.special
import torch

from ..harmonic import Quadrature
from .kernels import fill_legendre


@functools.lru_cache(maxsize=4)
@torch.inference_mode(False)
def gauss_quadrature(degree: int) -> Quadrature:
    """The real harmonics up to ``degree``, on a grid that is exact up to three times that."""
    heights, ring_weights = scipy.special.roots_legendre(3 * degree // 2 + 1)
    radii = np.sqrt(1 - heights**2)
    longitudes = np.linspace(0, 2 * np.pi, 3 * degree + 1, endpoint=False)
    fields = np.empty((3, (degree + 1) ** 2, len(heights), len(longitudes)))
    for order in range(degree + 1):
        table = np.zeros((degree + 2 - order, len(heights)))
        fill_legendre(table[1:], order, heights, radii)
        legendre, lower, degrees = table[1:], table[:-1], np.arange(order, degree + 1)
        step = np.sqrt((degrees**2 - order**2) * (2 * degrees + 1) / abs(2 * degrees - 1))
        southward = (degrees[:, None] * heights * legendre - step[:, None] * lower) / radii
        cosine, sine = np.cos(order * longitudes), np.sin(order * longitudes)
        for signed, wave, slope in [(-order, sine, cosine), (order, cosine, -sine)]:
            factors = [(legendre, wave), (southward, wave), (order * legendre / radii, slope)]
            fields[:, degrees * (degrees + 1) + signed] = [a[..., None] * b for a, b in factors]
    weights = np.repeat(ring_weights / (2 * len(longitudes)), len(longitudes))
    flat = torch.from_numpy(fields).flatten(2)
    return Quadrature(torch.from_numpy(weights), flat[0], flat[1:])
