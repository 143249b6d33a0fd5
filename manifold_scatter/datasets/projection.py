"""Flat images, projected onto a sphere."""

from typing import Any

import numpy as np
import torch
from numba import prange
from scipy.spatial.transform import Rotation

from ..domains.mesh import as_mesh
from ..domains.sphere import Sphere
from ..errors import InputError
from ..jit import parallel_kernel
from ..memory import require_memory
from ..operators.signals import Signal, as_tensor
from ..operators.sphere.rotation import as_rotations

_IMAGE_SPAN = 3.0  # of the longer side, on the plane that touches the south pole
_MOST_COLOURS = 4


def project_images(
    images: Any,
    sphere: Any,
    rotations: Any = None,
    *,
    seed: Any = None,
    peak: float | None = 255.0,
) -> Signal:
    """Images ``(N, H, W)`` or ``(N, H, W, C)`` as float32 signals ``(N, n, C)`` on a sphere.

    The recipe is that of Cohen et al.'s Spherical CNNs. The point ``(x, y, z)`` looks at
    ``2.001 (x, y) / (1.001 − z)`` on a plane where the image is centred and three units across, so
    the image lies about the south pole and reads correctly from outside. It is sampled bilinearly,
    and is zero beyond its edges. No gradient is kept.

    An axis of up to four entries beside two longer ones holds colours. So torch's ``(N, C, H, W)``
    is understood too, and one image ``(H, W)`` or ``(H, W, C)`` gives ``(n, C)``.

    Parameters
    ----------
    sphere : Sphere, or a mesh around the origin such as ``icosphere(3)``
    rotations : optional
        ``"random"`` turns each image by a uniform rotation of its own, drawn from ``seed``.
        Otherwise one rotation for all or one per image, as matrices or a SciPy ``Rotation``.
    peak : float or None
        Each projected image is rescaled to run from 0 to this. None keeps its values.
    """
    given = as_tensor(images, "the images").detach()
    if given.ndim not in (2, 3, 4) or given.numel() == 0:
        raise InputError(
            f"images must have shape (H, W), (N, H, W) or (N, H, W, C), got {tuple(given.shape)}"
        )
    side = round(given.shape[-1] ** 0.5)
    if given.ndim == 2 and len(given) != given.shape[1] == side**2 >= 64:
        raise InputError(
            f"shape {tuple(given.shape)} may be one image or rows of flattened ones; "
            f"pass images[None], or images.reshape(-1, {side}, {side})"
        )
    batch, is_single = _as_batch(given)
    points = _directions(sphere)
    require_memory(
        4 * (batch.numel() + len(batch) * len(points) * batch.shape[-1]),
        f"{len(batch)} projected images",
        "project fewer at once",
    )
    # A border of zeros spares the kernel any special case at the edges.
    pixels = np.pad(batch.cpu().float().contiguous().numpy(), [(0, 0), (1, 1), (1, 1), (0, 0)])
    if not (finite := np.isfinite(pixels).all(axis=(1, 2, 3))).all():
        raise InputError(f"image {finite.argmin()} has NaN or infinite pixels")
    signals = np.zeros((len(batch), len(points), batch.shape[-1]), np.float32)
    _sample(pixels, points.T.copy(), _one_per_image(rotations, len(batch), seed), signals)
    if peak is not None:
        signals -= signals.min(axis=(1, 2), keepdims=True)
        highest = signals.max(axis=(1, 2), keepdims=True)
        signals *= peak / np.where(highest > 0, highest, 1)
    result = signals[0] if is_single else signals
    return torch.from_numpy(result).to(given.device) if torch.is_tensor(images) else result


def _as_batch(images: torch.Tensor) -> tuple[torch.Tensor, bool]:
    """The images as ``(N, H, W, C)``, and whether one was given alone."""
    is_short = [size <= _MOST_COLOURS for size in images.shape[-3:]]
    if images.ndim == 4:
        return images.movedim(1, -1) if is_short == [True, False, False] else images, False
    if is_short == [False, False, True]:
        return images[None], True
    return images.reshape(-1, *images.shape[-2:], 1), images.ndim == 2


def _directions(sphere: Any) -> np.ndarray:
    if isinstance(sphere, Sphere):
        return sphere.points
    vertices = as_mesh(sphere).vertices
    lengths = np.linalg.norm(vertices, axis=1, keepdims=True)
    if not lengths.min() > 0.9 * lengths.max():
        raise InputError("images can only be projected onto a sphere that is centred on the origin")
    return vertices / lengths


def _one_per_image(rotations: Any, count: int, seed: Any) -> np.ndarray:
    if isinstance(rotations, str):
        if rotations != "random":
            raise InputError(f"rotations must be 'random' or rotations, got {rotations!r}")
        # Normal quaternions are uniform on the rotations.
        rotations = Rotation.from_quat(np.random.default_rng(seed).standard_normal((count, 4)))
    matrices = np.eye(3) if rotations is None else as_rotations(rotations)
    if matrices.ndim == 3 and len(matrices) != count:
        raise InputError(f"there are {len(matrices)} rotations for {count} images")
    return np.broadcast_to(matrices, (count, 3, 3)).copy()


@parallel_kernel
def _sample(
    images: np.ndarray, points: np.ndarray, rotations: np.ndarray, signals: np.ndarray
) -> None:
    count, height, width, n_channels = images.shape
    zoom = 2.001 * (max(height, width) - 2) / _IMAGE_SPAN
    for index in prange(count):
        turn = rotations[index]
        rows, columns = np.empty(points.shape[1]), np.empty(points.shape[1])
        for point in range(points.shape[1]):
            x, y, z = points[0, point], points[1, point], points[2, point]
            stretch = zoom / (1.001 - (turn[0, 2] * x + turn[1, 2] * y + turn[2, 2] * z))
            columns[point] = width / 2 + stretch * (
                turn[0, 0] * x + turn[1, 0] * y + turn[2, 0] * z
            )
            rows[point] = height / 2 + stretch * (turn[0, 1] * x + turn[1, 1] * y + turn[2, 1] * z)
        for point in range(points.shape[1]):
            row, column = rows[point], columns[point]
            if 0 <= row < height - 1 and 0 <= column < width - 1:
                i, j = int(row), int(column)
                down, right = row - i, column - j
                for c in range(n_channels):
                    upper = (1 - right) * images[index, i, j, c] + right * images[
                        index, i, j + 1, c
                    ]
                    lower = (1 - right) * images[index, i + 1, j, c]
                    lower += right * images[index, i + 1, j + 1, c]
                    signals[index, point, c] = upper + down * (lower - upper)
