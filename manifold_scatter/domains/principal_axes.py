"""Principal axes of many small neighbourhoods in space, several times faster than by LAPACK."""

import numba
import numpy as np

from ..jit import parallel_kernel

_POINTS_PER_TASK = 256
_MAX_ROTATIONS = 30


def principal_axes(offsets: np.ndarray, k: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Ascending variances ``(m, 3)`` and their axes, as columns of ``(m, 3, 3)``.

    They are of the origin and the first ``k`` of ``offsets``, ``(m, K, 3)``, and the smallest is an
    unbiased estimate of the variance off a plane.
    """
    variances, axes = np.empty((len(offsets), 3)), np.zeros((len(offsets), 3, 3))
    _diagonalize(offsets, k or offsets.shape[1], variances, axes)
    return variances, axes


@parallel_kernel
def _diagonalize(offsets: np.ndarray, k: int, variances: np.ndarray, axes: np.ndarray) -> None:
    for task in numba.prange((len(offsets) + _POINTS_PER_TASK - 1) // _POINTS_PER_TASK):
        across = np.empty(3)  # entry r is the covariance of the other two axes
        for point in range(task * _POINTS_PER_TASK, min((task + 1) * _POINTS_PER_TASK, len(axes))):
            along, frame = variances[point], axes[point]
            for r in range(3):
                p, q = (r + 1) % 3, (r + 2) % 3
                sum_p = sum_q = squares = products = 0.0
                for neighbor in range(k):
                    x, y = offsets[point, neighbor, p], offsets[point, neighbor, q]
                    sum_p, sum_q = sum_p + x, sum_q + y
                    squares, products = squares + x * x, products + x * y
                along[p] = (squares - sum_p * sum_p / (k + 1)) / (k - 2)
                across[r] = (products - sum_p * sum_q / (k + 1)) / (k - 2)
                frame[r, r] = 1.0
            # Jacobi's method: each rotation clears the largest covariance.
            for _ in range(_MAX_ROTATIONS):
                r = 0 if abs(across[0]) > abs(across[1]) else 1
                r = 2 if abs(across[2]) > abs(across[r]) else r
                p, q = (r + 1) % 3, (r + 2) % 3
                if abs(across[r]) <= 1e-15 * (along[0] + along[1] + along[2]):
                    break
                ratio = (along[q] - along[p]) / (2 * across[r])
                tangent = np.copysign(1.0, ratio) / (abs(ratio) + np.sqrt(ratio * ratio + 1))
                cosine = 1 / np.sqrt(tangent * tangent + 1)
                sine, shift = tangent * cosine, tangent * across[r]
                along[p], along[q], across[r] = along[p] - shift, along[q] + shift, 0.0
                x, y = across[q], across[p]
                across[q], across[p] = cosine * x - sine * y, sine * x + cosine * y
                for row in range(3):
                    x, y = frame[row, p], frame[row, q]
                    frame[row, p], frame[row, q] = cosine * x - sine * y, sine * x + cosine * y
            for p in (0, 1, 0):
                if along[p] > along[p + 1]:
                    along[p], along[p + 1] = along[p + 1], along[p]
                    for row in range(3):
                        frame[row, p], frame[row, p + 1] = frame[row, p + 1], frame[row, p]
