"""The HEALPix grid as rings, folded by its three mirror planes onto one octant."""

from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError


def import_healpy() -> Any:
    """The healpy module, or a message that says how to get it."""
    try:
        import healpy
    except ImportError as error:
        raise InputError(
            "HEALPix spheres need healpy (pip install healpy), which has no Windows build; there, "
            "use WSL or an icosphere mesh"
        ) from error
    return healpy


class Rings(NamedTuple):
    """The ``R = 2 nside`` rings from the north pole to the equator, and their ``Q`` octant pixels.

    Attributes
    ----------
    heights, radii : (R,)
        ``cos θ`` and ``sin θ``.
    starts : (R + 1,)
        Ring ``r`` owns the octant pixels ``starts[r]:starts[r + 1]``, at longitudes 0 to ``π/2``.
    cosines, sines : (Q,)
        Of each octant pixel's longitude.
    pixels : (Q, 8) int32
        Its mirror images, in the order of the rows of :data:`SIGNS`.
    shares : (Q,)
        One, or a half for each mirror plane that it lies on, where its images coincide.
    """

    heights: np.ndarray
    radii: np.ndarray
    starts: np.ndarray
    cosines: np.ndarray
    sines: np.ndarray
    pixels: np.ndarray
    shares: np.ndarray


# A harmonic of order m and degree l is in class 4 (m mod 2) + 2 (is a sine) + (l − m) mod 2.
# SIGNS[image, class] is its sign at longitudes φ, π + φ, −φ and π − φ, each north then south.
SIGNS = np.kron([[1.0, 1, 1, 1], [1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]], [[1, 1], [1, -1]])


def ring_layout(nside: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For all ``4 nside − 1`` rings: the first pixel in RING order, the size, and the shift.

    A shifted ring starts half a pixel east of longitude zero.
    """
    # Not healpy.ringinfo, which aborts the process unless nside is a power of two.
    numbers = np.arange(1, 4 * nside)
    from_pole = np.minimum(numbers, 4 * nside - numbers)
    sizes = 4 * np.minimum(from_pole, nside)
    return np.cumsum(sizes) - sizes, sizes, (from_pole < nside) | ((numbers - nside) % 2 == 0)


def fold_grid(nside: int, nested: bool) -> Rings:
    """The rings of a grid whose pixels are numbered in RING or NESTED order."""
    healpy = import_healpy()
    first, sizes, shifted = (column[: 2 * nside] for column in ring_layout(nside))
    x, y, heights = healpy.pix2vec(nside, first)
    radii = np.hypot(x, y)
    counts = sizes // 4 + ~shifted
    starts = np.concatenate([[0], np.cumsum(counts)])
    ring = np.repeat(np.arange(2 * nside), counts)
    place, size, shift = np.arange(starts[-1]) - starts[ring], sizes[ring], shifted[ring]
    longitudes = 2 * np.pi * (place + shift / 2) / size
    mirrored = -place - shift
    places = np.stack([place, place + size // 2, mirrored, mirrored + size // 2]) % size
    ring_firsts = np.stack([first, 12 * nside**2 - first - sizes])[:, ring]
    pixels = (places[:, None] + ring_firsts).reshape(8, -1).T
    shares = 1 / (pixels == pixels[:, :1]).sum(axis=1)
    if nested:
        pixels = healpy.ring2nest(nside, pixels)
    pixels = np.ascontiguousarray(pixels, dtype=np.int32)
    cosines, sines = np.cos(longitudes), np.sin(longitudes)
    return Rings(heights.copy(), radii, starts, cosines, sines, pixels, shares)


def order_starts(degree: int) -> np.ndarray:
    """Coefficients are stored order by order, as in healpy: ``(l, m)`` at ``starts[m] + l − m``."""
    orders = np.arange(degree + 2)
    return orders * (2 * degree + 3 - orders) // 2


def stored_modes(degree: int) -> tuple[np.ndarray, np.ndarray]:
    """The degree and the order of each row of stored coefficients."""
    starts = order_starts(degree)
    orders = np.repeat(np.arange(degree + 1), np.diff(starts))
    return np.arange(starts[-1]) - starts[orders] + orders, orders


def natural_modes(degree: int) -> tuple[np.ndarray, np.ndarray]:
    """The degree ``l`` and the order ``m`` of mode ``l² + l + m``; ``m < 0`` are the sines."""
    degrees = np.sqrt(np.arange((degree + 1) ** 2)).astype(np.int64)
    return degrees, np.arange(len(degrees)) - degrees * (degrees + 1)


def natural_places(degree: int) -> np.ndarray:
    """Where each of those modes is among the stored coefficients, ``(rows, 2)`` flattened."""
    degrees, orders = natural_modes(degree)
    rows = order_starts(degree).take(np.abs(orders)) + degrees - np.abs(orders)
    return 2 * rows + (orders < 0)
