"""The compiled loops of SHOT. Each is a plain pass over one point's neighbours, and vectorises."""

import math
from typing import Any

import numpy as np
from numba import prange

from ..jit import inner_kernel, parallel_kernel

N_VALUES = 352
MIN_NEIGHBORS = 5
SCRATCH_ROWS = 9

_BINS = 11
_BLOCK = 32
_TAN_EIGHTH = math.tan(math.pi / 8)
# The series of arctan(u) / u in u², highest power first. It errs by 5e-10 up to tan(π/8).
_ARCTAN = tuple((-1) ** k / (2 * k + 1) for k in range(9, -1, -1))
# Offsets from a plane below this share of the radius are rounding.
_FLAT = 1e-9


@parallel_kernel
def describe(
    data: np.ndarray,
    runs: np.ndarray,
    cell_of: np.ndarray,
    radius: float,
    rows: np.ndarray,
    scratch: np.ndarray,
    chosen: np.ndarray,
    frames: np.ndarray,
    counts: np.ndarray,
    values: np.ndarray,
) -> None:
    """``data`` is ``(6, n)``: coordinates and normals. ``runs[cell]`` holds the candidates."""
    n, threads = len(rows), len(scratch)
    for thread in prange(threads):
        own, frame = scratch[thread], frames[thread]
        # Blocks are dealt in turn, since dense regions cost more.
        for start in range(thread * _BLOCK, n, threads * _BLOCK):
            for point in range(start, min(start + _BLOCK, n)):
                count = _gather(data, runs[cell_of[point]], point, radius, chosen[thread], own)
                counts[point], histogram = count, values[rows[point]]
                for cell in range(N_VALUES):
                    histogram[cell] = 0.0
                if count >= MIN_NEIGHBORS:
                    _find_frame(own, count, data[3:, point], frame[0], frame[1])
                    _locate(own, count, frame[1])
                    _vote(own, count, histogram)


@inner_kernel
def _gather(
    data: np.ndarray, runs: np.ndarray, point: int, radius: float, chosen: Any, own: np.ndarray
) -> int:
    """Rows of ``own``: offsets in radii (0 to 2), normals (3 to 5) and distances (6)."""
    x, y, z, squares = data[0, point], data[1, point], data[2, point], own[6]
    count, limit = np.uint64(0), radius * radius
    for run in range(len(runs)):
        start, stop = runs[run, 0], runs[run, 1]
        xs, ys, zs = data[0, start:stop], data[1, start:stop], data[2, start:stop]
        for i in range(len(xs)):
            squares[i] = (xs[i] - x) ** 2 + (ys[i] - y) ** 2 + (zs[i] - z) ** 2
        for i in range(len(xs)):
            chosen[count] = start + i
            count += np.uint64((squares[i] < limit) & (squares[i] > 0))
    found, scale = np.int64(count), 1 / radius
    for i in range(found):
        other = chosen[i]
        own[0, i] = (data[0, other] - x) * scale
        own[1, i] = (data[1, other] - y) * scale
        own[2, i] = (data[2, other] - z) * scale
        own[3, i], own[4, i], own[5, i] = data[3, other], data[4, other], data[5, other]
    xs, ys, zs = own[0], own[1], own[2]
    for i in range(found):
        squares[i] = math.sqrt(xs[i] ** 2 + ys[i] ** 2 + zs[i] ** 2)
    return found  # type: ignore[return-value]


@inner_kernel
def _find_frame(
    own: np.ndarray, count: int, normal: np.ndarray, spread: np.ndarray, axes: np.ndarray
) -> None:
    """The rows of ``axes`` become x, y and z."""
    xx = xy = xz = yy = yz = zz = 0.0
    for i in range(count):
        x, y, z, weight = own[0, i], own[1, i], own[2, i], 1 - own[6, i]
        xx, xy, xz = xx + weight * x * x, xy + weight * x * y, xz + weight * x * z
        yy, yz, zz = yy + weight * y * y, yz + weight * y * z, zz + weight * z * z
    spread[0, 0], spread[1, 1], spread[2, 2] = xx, yy, zz
    spread[0, 1], spread[0, 2], spread[1, 2] = xy, xz, yz
    spread[1, 0], spread[2, 0], spread[2, 1] = xy, xz, yz
    _diagonalise(spread, axes)
    for axis in (axes[0], axes[2]):
        side = _majority(own, count, axis)
        if side == 0:  # a flat patch has no majority
            side = axis[0] * normal[0] + axis[1] * normal[1] + axis[2] * normal[2]
        for d in range(3):
            axis[d] = -axis[d] if side < 0 else axis[d]
    for d in range(3):
        a, b = (d + 1) % 3, (d + 2) % 3
        axes[1, d] = axes[2, a] * axes[0, b] - axes[2, b] * axes[0, a]


@inner_kernel
def _diagonalise(matrix: np.ndarray, axes: np.ndarray) -> None:
    """Jacobi's method. The rows of ``axes`` become eigenvectors, by falling eigenvalue."""
    for p in range(3):
        for q in range(3):
            axes[p, q] = 1.0 if p == q else 0.0
    small = 1e-15 * (matrix[0, 0] + matrix[1, 1] + matrix[2, 2])
    for _ in range(12):
        if abs(matrix[0, 1]) + abs(matrix[0, 2]) + abs(matrix[1, 2]) <= small:
            break
        for r in range(3):
            p, q = (r + 1) % 3, (r + 2) % 3
            off = matrix[p, q]
            if abs(off) <= small / 3:
                continue
            gap = matrix[q, q] - matrix[p, p]
            if abs(off) < 1e-8 * abs(gap):  # the roots below would be lost in rounding
                t, c = off / gap, 1.0
            else:
                root = math.sqrt(gap * gap + 4 * off * off)
                t, c = (
                    2 * off / (gap + math.copysign(root, gap)),
                    math.sqrt(0.5 + 0.5 * abs(gap) / root),
                )
            matrix[p, p], matrix[q, q] = matrix[p, p] - t * off, matrix[q, q] + t * off
            matrix[p, q] = matrix[q, p] = 0.0
            a, b = matrix[r, p], matrix[r, q]
            matrix[r, p] = matrix[p, r] = c * (a - t * b)
            matrix[r, q] = matrix[q, r] = c * (t * a + b)
            for d in range(3):
                a, b = axes[p, d], axes[q, d]
                axes[p, d], axes[q, d] = c * (a - t * b), c * (t * a + b)
    for step in range(3):
        p, q = step % 2, step % 2 + 1
        if matrix[p, p] < matrix[q, q]:
            matrix[p, p], matrix[q, q] = matrix[q, q], matrix[p, p]
            for d in range(3):
                axes[p, d], axes[q, d] = axes[q, d], axes[p, d]


@inner_kernel
def _majority(own: np.ndarray, count: int, axis: np.ndarray) -> float:
    """Positive if most offsets go along ``axis``; in a tie, most of five at the median distance."""
    xs, ys, zs, distances, along = own[0], own[1], own[2], own[6], own[7]
    x, y, z, lead = axis[0], axis[1], axis[2], 0
    for i in range(count):
        along[i] = xs[i] * x + ys[i] * y + zs[i] * z
        lead += int(along[i] > _FLAT) - int(along[i] < -_FLAT)
    if lead == 0:
        low, high = (
            _ranked(distances, count, count // 2 - 2),
            _ranked(distances, count, count // 2 + 2),
        )
        for i in range(count):
            if low <= distances[i] <= high:
                lead += int(along[i] > _FLAT) - int(along[i] < -_FLAT)
    return float(lead)


@inner_kernel
def _ranked(distances: np.ndarray, count: int, rank: int) -> float:
    """The distance that ``rank`` others precede, by bisection on its value."""
    low, high = 0.0, 2.0
    for _ in range(40):
        middle, below = (low + high) / 2, 0
        for i in range(count):
            below += int(distances[i] < middle)
        low, high = (middle, high) if below <= rank else (low, middle)
        if below == rank:
            break
    for i in range(count):
        high = min(high, distances[i] if distances[i] >= low else high)
    return high


@inner_kernel
def _eighths(y: float, x: float) -> float:
    """``arctan2(y, x)`` in eighths of a turn. The library's function would not vectorise."""
    small, large = min(abs(x), abs(y)), max(abs(x), abs(y), 1e-300)
    u = (small - _TAN_EIGHTH * large) / (large + _TAN_EIGHTH * small)
    series = 0.0
    for coefficient in _ARCTAN:
        series = series * (u * u) + coefficient
    angle = 0.5 + u * series * (4 / math.pi)
    angle = 2 - angle if abs(y) > abs(x) else angle
    angle = 4 - angle if x < 0 else angle
    return -angle if y < 0 else angle


@inner_kernel
def _locate(own: np.ndarray, count: int, axes: np.ndarray) -> None:
    """Each neighbour's cosine (row 7), azimuth (8) and elevation (3), in widths of a cell."""
    xx, xy, xz = axes[0, 0], axes[0, 1], axes[0, 2]
    yx, yy, yz = axes[1, 0], axes[1, 1], axes[1, 2]
    zx, zy, zz = axes[2, 0], axes[2, 1], axes[2, 2]
    a, b, c, cosines = own[3], own[4], own[5], own[7]
    for i in range(count):
        cosines[i] = 5.5 + 5 * min(max(a[i] * zx + b[i] * zy + c[i] * zz, -1.0), 1.0)
    a, b, c, azimuths, elevations = own[0], own[1], own[2], own[8], own[3]
    for i in range(count):
        x, y = a[i] * xx + b[i] * xy + c[i] * xz, a[i] * yx + b[i] * yy + c[i] * yz
        z = a[i] * zx + b[i] * zy + c[i] * zz
        azimuths[i] = min(max(4 + _eighths(y, x), 0.0), 8 - 1e-12)
        elevation = min(max(1 + _eighths(z, math.sqrt(x * x + y * y)) / 2, 0.0), 2 - 1e-12)
        elevations[i] = 1 - 1e-12 if abs(z) < _FLAT else elevation


@inner_kernel
def _vote(own: np.ndarray, count: int, histogram: np.ndarray) -> None:
    for i in range(count):
        cosine, azimuth, radial, elevation = own[7, i], own[8, i], 2 * own[6, i], own[3, i]
        level, sector, shell, upper = int(cosine), int(azimuth), int(radial >= 1), int(elevation)
        cosine, azimuth = cosine - level - 0.5, azimuth - sector - 0.5
        radial, elevation = radial - shell - 0.5, elevation - upper - 0.5
        cell = _BINS * (4 * sector + 2 * shell + upper) + level
        histogram[np.uint64(cell)] += 4 - abs(cosine) - abs(azimuth) - abs(radial) - abs(elevation)
        histogram[np.uint64(cell + int(cosine > 0) - int(cosine < 0))] += abs(cosine)
        beside = (sector + 2 * int(azimuth > 0) - 1) & 7
        histogram[np.uint64(cell + 4 * _BINS * (beside - sector))] += abs(azimuth)
        # There are two shells and two hemispheres: votes away from the other one vanish.
        outward, upward = 1 - 2 * shell, 1 - 2 * upper
        histogram[np.uint64(cell + 2 * _BINS * outward)] += max(radial * outward, 0.0)
        histogram[np.uint64(cell + _BINS * upward)] += max(elevation * upward, 0.0)
    # Four sums, since each addition to a single one would wait for the last.
    a = b = c = d = 0.0
    for cell in range(0, N_VALUES, 4):
        a, b = a + histogram[cell] ** 2, b + histogram[cell + 1] ** 2
        c, d = c + histogram[cell + 2] ** 2, d + histogram[cell + 3] ** 2
    scale = 1 / math.sqrt(a + b + c + d)
    for cell in range(N_VALUES):
        histogram[cell] *= scale
