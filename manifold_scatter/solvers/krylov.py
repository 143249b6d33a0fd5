"""The lowest eigenpairs of one connected component, with no copy of an eigenvalue skipped."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import ToleranceError
from ..memory import require_memory
from ..progress import task
from .accelerators import polynomial, reversal, shift_invert
from .lanczos import BlockLanczos, capacity_for
from .matrix import Semidefinite
from .products import LANES
from .ritz import Eigenpairs, measure_pairs

# Lanczos stops at this relative residual; eigenvalues err by about its square.
_RESIDUAL = {np.float64: 2e-8, np.float32: 3e-4}
# Eigenvalues closer than this, relative to the last one asked for, are copies of one another.
_RESOLUTION = {np.float64: 5e-9, np.float32: 5e-6}
_RELIABLE_COUNT = 1e-5
_SHIFT_OF_CUT = 0.2


def by_shift_invert(matrix: Semidefinite, k: int, dtype: Any) -> Eigenpairs:
    """Lanczos on a factorisation, certified by counting the eigenvalues below the last."""
    assert matrix.elimination is not None
    _require_room(matrix.n, k, dtype, matrix.elimination.n_values)
    cut = _cut_above(matrix, k)
    shift, order = _SHIFT_OF_CUT * cut, matrix.elimination.order
    lanczos = BlockLanczos(matrix.n, capacity_for(k), dtype)
    expected = int(1.2 * k + (130 if dtype == np.float64 else 80))
    wanted, total = k, np.inf
    with task(f"{k} eigenpairs", expected + 2 * LANES) as advance:
        while True:
            accelerator = shift_invert(matrix, cut, shift, dtype)
            lanczos.start(accelerator.smooth)
            lanczos.converge(accelerator, wanted, _RESIDUAL[dtype], expected, advance)
            estimates = 1 / accelerator.base_values(lanczos.values[:k]) - shift
            del accelerator  # the eigenvectors take the place of its factors
            pairs = measure_pairs(matrix.matrix, lanczos.vectors(k, order), estimates, order)
            missing = _count_missing(matrix, pairs.values, _RESOLUTION[dtype])
            if not missing:
                return pairs
            if pairs.values.sum() > total - 0.1 * _RESOLUTION[dtype] * pairs.values[-1]:
                break
            total, wanted, expected = pairs.values.sum(), k + min(missing, LANES), 0
            lanczos.lock(k)
    if dtype == np.float32:
        return by_shift_invert(matrix, k, np.float64)
    # A fresh random block found nothing lower. Very near an exact eigenvalue of many principal
    # submatrices, as on a hypercube, it is the count that errs; further off it is reliable.
    if not _count_missing(matrix, pairs.values, _RELIABLE_COUNT):
        return pairs
    raise ToleranceError(f"{missing} of the lowest {k} eigenvalues could not be found")


def by_polynomials(matrix: Semidefinite, k: int) -> Eigenpairs:
    """Lanczos in float64 with no factorisation, and so with no count.

    A random block of 16 vectors reaches 16 copies of every eigenvalue, with probability one.
    While some eigenvalue has that many, the search goes on from a new random block.
    """
    _require_room(matrix.n, k, np.float64, 0)
    rows = np.arange(matrix.n, dtype=np.int32)
    with task(f"{k} eigenpairs") as advance:
        accelerator = polynomial(matrix, _cut_by_ritz_values(matrix, k, advance))
        lanczos = BlockLanczos(matrix.n, capacity_for(k), np.float64)
        lanczos.start()
        lanczos.converge(accelerator, k, _RESIDUAL[np.float64], 2 * k + 64, advance)
        while True:
            found = accelerator.base_values(lanczos.values[:k])
            width = 1e-6 * found[-1]
            below_last = found[found < found[-1] - _RESOLUTION[np.float64] * found[-1]]
            if not (found[LANES - 1 :] - found[: 1 - LANES] < width)[: len(below_last)].any():
                break
            lanczos.lock(k)
            lanczos.start()
            lanczos.converge(accelerator, k + LANES, _RESIDUAL[np.float64], 0, advance)
            now = accelerator.base_values(lanczos.values[:k])
            if (found - now).max() <= _RESOLUTION[np.float64] * found[-1]:
                break
    return measure_pairs(matrix.matrix, lanczos.vectors(k, rows), found, rows)


def _require_room(n: int, k: int, dtype: Any, factor_values: int) -> None:
    capacity = capacity_for(k)
    values = n * (capacity + k + 7 * LANES) + factor_values
    require_memory(
        values * np.dtype(dtype).itemsize + 32 * capacity**2,
        f"{k:,} eigenpairs of {n:,} points",
        "ask for fewer, or use float32",
    )


def _cut_above(matrix: Semidefinite, k: int) -> float:
    """A value with comfortably more than ``k`` eigenvalues below it, but not far more."""
    fewest, most = min(int(1.15 * k) + 4, matrix.n), 2 * k + 40
    aim = 1.4 * k + 16
    # On a surface the first guess is usually the last.
    cut = matrix.weyl_estimate(aim)
    low, high = 0.0, np.inf
    while high > 1.3 * low:
        count = matrix.count_below(cut, 1e-3 * cut)
        if fewest <= count <= most:
            return cut
        low, high = (cut, high) if count < fewest else (low, cut)
        guess = cut * aim / max(count, 1)
        cut = guess if low == 0 or high == np.inf else math.sqrt(low * high)
    # A large cluster straddles the range, and must stand clear of the cut.
    return 1.3 * high


def _cut_by_ritz_values(matrix: Semidefinite, k: int, advance: Callable[[float], None]) -> float:
    """An upper bound on the ``k``-th eigenvalue, by Cauchy's interlacing theorem."""
    lanczos = BlockLanczos(matrix.n, capacity_for(k), np.float64)
    lanczos.start()
    lanczos.converge(reversal(matrix), k, np.inf, capacity_for(k), advance)
    bound = (2 - lanczos.values[k + LANES // 2]) * matrix.upper_bound
    return min(1.02 * bound, (bound + 1.01 * matrix.upper_bound) / 2)


def _count_missing(matrix: Semidefinite, values: np.ndarray, resolution: float) -> int:
    """How many eigenvalues below the last of ``values`` are not among them."""
    last = values[-1]
    margin = max(resolution * last, 1e-15 * matrix.typical_entry)
    clear = max(margin, 1e-6 * last)
    if matrix.count_below(last + 2 * clear, clear) == len(values):
        return 0
    # Further copies of the last eigenvalue do no harm, so count just below it as well.
    fences = np.unique(np.append(values, [0, last]).clip(last - margin, last - margin / 2))
    widest = np.diff(fences).argmax()
    gap = fences[widest + 1] - fences[widest]
    threshold = fences[widest] + gap / 2
    return max(matrix.count_below(threshold, gap / 4) - int((values < threshold).sum()), 0)
