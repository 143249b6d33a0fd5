"""The two stages of a spherical harmonic transform on the CPU, as small matrix products.

Between coefficients ``(rows, 2, B)`` and pixels ``(n, B)`` lie the ``phases``: each ring's
Fourier coefficients, ``(R, orders, cosine or sine, even or odd in z, B)``. The tables of both
stages are made afresh inside the cache, which takes no longer than reading them from memory would.
Every kernel runs forwards, towards the pixels, or as the transpose of that.
"""

import math

import numpy as np
from numba import prange

from ...jit import inner_kernel, kernel, parallel_kernel
from ...solvers.products import multiply
from .rings import Rings

_RESCALE_EVERY = 32
_RESCALE_OCTAVES = 400
_FLUSH = 1e-20  # smaller entries would only breed denormal numbers
_VECTOR_COLUMNS = 8


@kernel
def fill_legendre(table: np.ndarray, order: int, heights: np.ndarray, radii: np.ndarray) -> None:
    """``table[l − m, r]``: the factor in latitude of the real orthonormal harmonic ``(l, m)``.

    Near the poles ``sin^m θ`` underflows long before the functions that grow from it are
    negligible, so each ring carries a binary exponent of its own.
    """
    n_rings = len(heights)
    squared = (2 if order else 1) * (2 * order + 1) / (4 * math.pi)
    for step in range(1, order + 1):
        squared *= 1 - 0.5 / step
    current, previous = np.empty(n_rings), np.zeros(n_rings)
    octaves, scales = np.empty(n_rings), np.empty(n_rings)
    for r in range(n_rings):
        current[r] = (1 - 2 * (order % 2)) * math.sqrt(squared)
        octaves[r] = order * math.log2(radii[r])
        scales[r] = 2.0 ** octaves[r] if octaves[r] > -1000 else 0.0
    coupling = 0.0
    for row in range(len(table)):
        degree = order + row + 1
        following = math.sqrt((degree**2 - order**2) / (4 * degree**2 - 1))
        up, down = 1 / following, coupling / following
        entries = table[row]
        for r in range(n_rings):
            now = current[r]
            value = now * scales[r]
            entries[r] = value if abs(value) > _FLUSH else 0.0
            current[r] = up * heights[r] * now - down * previous[r]
            previous[r] = now
        coupling = following
        if row % _RESCALE_EVERY == _RESCALE_EVERY - 1:
            for r in range(n_rings):
                if abs(current[r]) > 2.0**_RESCALE_OCTAVES:
                    current[r] *= 2.0**-_RESCALE_OCTAVES
                    previous[r] *= 2.0**-_RESCALE_OCTAVES
                    octaves[r] += _RESCALE_OCTAVES
                    scales[r] = 2.0 ** octaves[r] if octaves[r] > -1000 else 0.0


@kernel
def fill_waves(table: np.ndarray, cosines: np.ndarray, sines: np.ndarray) -> None:
    """``table[m, 0, j] = cos(m φ_j)`` and ``table[m, 1, j] = sin(m φ_j)``."""
    count = len(cosines)
    real, imaginary = np.ones(count), np.zeros(count)
    for order in range(len(table)):
        cosine_row, sine_row = table[order, 0], table[order, 1]
        for j in range(count):
            cosine, sine = real[j], imaginary[j]
            cosine_row[j], sine_row[j] = cosine, sine
            real[j] = cosine * cosines[j] - sine * sines[j]
            imaginary[j] = sine * cosines[j] + cosine * sines[j]


@inner_kernel
def _product(
    near: np.ndarray, table: np.ndarray, far: np.ndarray, one: float, forwards: bool
) -> None:
    """``far = tableᵀ near`` forwards, and ``near = table far`` otherwise."""
    if forwards:
        multiply(far, table.T, near, one, False, None, None, 0)
    else:
        multiply(near, table, far, one, False, None, None, 0)


@kernel
def _legendre_share(
    coefficients: np.ndarray,
    phases: np.ndarray,
    degree: int,
    rings: Rings,
    reach: np.ndarray,
    forwards: bool,
    thread: int,
    n_threads: int,
) -> None:
    n_rings, n_orders = phases.shape[:2]
    room = np.empty((degree + 1) * n_rings, phases.dtype)
    one, first = phases.dtype.type(1), 0
    for order in range(thread, n_orders, n_threads):
        while reach[first] <= order:
            first += 1
        start, count = order * (2 * degree + 3 - order) // 2, degree + 1 - order
        table = room[: count * (n_rings - first)].reshape(count, n_rings - first)
        fill_legendre(table, order, rings.heights[first:], rings.radii[first:])
        for parity in range(2):
            for wave in range(2):
                own = coefficients[start + parity : start + count : 2, wave]
                _product(own, table[parity::2], phases[first:, order, wave, parity], one, forwards)


@parallel_kernel
def legendre_stage(
    coefficients: np.ndarray,
    phases: np.ndarray,
    degree: int,
    rings: Rings,
    reach: np.ndarray,
    forwards: bool,
    n_threads: int,
) -> None:
    """Between coefficients and phases. Ring ``r`` takes part in the orders below ``reach[r]``."""
    for thread in prange(n_threads):
        _legendre_share(
            coefficients, phases, degree, rings, reach, forwards, np.int64(thread), n_threads
        )


@inner_kernel
def _butterfly(a, b, c, d, e, f, g, h):  # type: ignore[no-untyped-def]
    """The product with ``SIGNS``, which is symmetric."""
    a, b, c, d, e, f, g, h = a + b, a - b, c + d, c - d, e + f, e - f, g + h, g - h
    a, b, c, d, e, f, g, h = a + c, b + d, a - c, b - d, e + g, f + h, e - g, f - h
    return a + e, b + f, a - e, b - f, c + g, d + h, c - g, d - h


@inner_kernel
def _unfold(maps: np.ndarray, octant: np.ndarray, pixels: np.ndarray, signs: np.ndarray) -> None:
    one = maps.dtype.type(1)
    if maps.shape[1] >= _VECTOR_COLUMNS:
        for j in range(len(pixels)):
            multiply(maps, signs, octant[j], one, False, pixels[j], None, 0)
        return
    for j in range(len(pixels)):
        for b in range(maps.shape[1]):
            y = octant[j, :, b]
            images = _butterfly(y[0], y[1], y[2], y[3], y[4], y[5], y[6], y[7])
            for image in range(8):
                maps[np.uint32(pixels[j, image]), b] = images[image]


@inner_kernel
def _fold(
    maps: np.ndarray, octant: np.ndarray, pixels: np.ndarray, shares: np.ndarray, signs: np.ndarray
) -> None:
    width = maps.shape[1]
    if width >= _VECTOR_COLUMNS:
        for j in range(len(pixels)):
            share = maps.dtype.type(shares[j])
            multiply(octant[j, :, :width], signs, maps, share, False, None, pixels[j], 0)
        return
    for j in range(len(pixels)):
        p, share = pixels[j], maps.dtype.type(shares[j])
        for b in range(width):
            x = maps[:, b]
            sums = _butterfly(
                x[p[0]], x[p[1]], x[p[2]], x[p[3]], x[p[4]], x[p[5]], x[p[6]], x[p[7]]
            )
            for kind in range(8):
                octant[j, kind, b] = share * sums[kind]


@kernel
def _ring_share(
    phases: np.ndarray,
    maps: np.ndarray,
    rings: Rings,
    reach: np.ndarray,
    signs: np.ndarray,
    forwards: bool,
    thread: int,
    n_threads: int,
) -> None:
    n_rings, n_orders, width = phases.shape[0], phases.shape[1], phases.shape[4]
    nside, one = n_rings // 2, phases.dtype.type(1)
    room = np.empty(2 * n_orders * (nside + 1), phases.dtype)
    octant = np.zeros((nside + 1, 8, width), phases.dtype)
    sums = octant.reshape(nside + 1, 2, 2, 2 * width)
    spectra = phases.reshape(n_rings, n_orders, 2, 2 * width)
    # Every other ring of the equatorial belt has the same longitudes, and so the same table.
    n_unshifted, filled = (nside + 1) // 2, 0
    for turn in range(thread, n_rings, n_threads):
        if turn < nside:
            r = turn
        elif turn < n_rings - n_unshifted:
            r = nside + 1 + 2 * (turn - nside)
        else:
            r = nside + 2 * (turn - n_rings + n_unshifted)
        start, stop = rings.starts[r], rings.starts[r + 1]
        count = stop - start
        table = room[: 2 * n_orders * count].reshape(n_orders, 2, count)
        if count != filled:
            needed = reach[r] if count < nside else n_orders
            fill_waves(table[:needed], rings.cosines[start:stop], rings.sines[start:stop])
            filled = count
        if not forwards:
            _fold(maps, octant, rings.pixels[start:stop], rings.shares[start:stop], signs)
        for parity in range(2):
            for wave in range(2):
                waves = table[parity : reach[r] : 2, wave]
                own = spectra[r, parity : reach[r] : 2, wave]
                _product(own, waves, sums[:count, parity, wave], one, forwards)
        if forwards:
            _unfold(maps, octant, rings.pixels[start:stop], signs)


@parallel_kernel
def ring_stage(
    phases: np.ndarray,
    maps: np.ndarray,
    rings: Rings,
    reach: np.ndarray,
    signs: np.ndarray,
    forwards: bool,
    n_threads: int,
) -> None:
    """Between phases and pixels. The phases may have more columns than the maps."""
    for thread in prange(n_threads):
        _ring_share(phases, maps, rings, reach, signs, forwards, np.int64(thread), n_threads)
