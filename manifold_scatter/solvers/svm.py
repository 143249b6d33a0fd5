"""Support vector machines for a whole path of penalties, on one kernel matrix.

Nested cross-validation fits thousands of machines that differ only in their training points and
penalty. This is LIBSVM's method (sequential minimal optimisation with second-order selection;
Fan, Chen and Lin, 2005) arranged for that job: held-out points stay in the matrix with no room
to move, so nothing is copied and their decision values come for free; each penalty starts from
the solution of the one before; and the loops vectorise.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ..jit import inner_kernel

_TOLERANCE = 1e-3  # LIBSVM's
_MOST_ITERATIONS = 10_000_000  # likewise
_RISES, _FALLS = 1, 2
_PLACE = (1 << 20) - 1
_LOWEST = -(1 << 63)


def predict_along_path(
    kernel: np.ndarray, classes: np.ndarray, penalties: Sequence[float]
) -> np.ndarray:
    """The class of every point under each penalty ``C``, one against one: ``(len(penalties), n)``.

    ``kernel`` is ``(n, n)``; adding a constant to it changes nothing. ``classes`` are numbered
    from zero, and are −1 for the points that are not trained on.
    """
    present = np.unique(classes[classes >= 0])
    votes = np.zeros((len(present), len(penalties), len(classes)), np.int32)
    for first, second in combinations(range(len(present)), 2):
        signs = (classes == present[first]) * 1.0 - (classes == present[second])
        is_first = decisions_along_path(kernel, signs, penalties) > 0
        votes[first] += is_first
        votes[second] += ~is_first
    return present[votes.argmax(axis=0)]


def decisions_along_path(
    kernel: np.ndarray, signs: np.ndarray, penalties: Sequence[float]
) -> np.ndarray:
    """Decision values ``(len(penalties), n)`` for ``signs`` of ±1, or 0 for a held-out point."""
    matrix = np.ascontiguousarray(kernel, np.float32)
    diagonal = matrix.diagonal().copy()
    # Maximise Σ y β − βᵀKβ / 2 with Σ β = 0 and y β in [0, C]; the gradient is y − Kβ.
    beta, gradient, previous = np.zeros(len(signs)), signs.astype(np.float64), 1.0
    decisions = np.empty((len(penalties), len(signs)))
    for place in np.argsort(penalties):
        penalty = penalties[place]
        beta = beta / previous * penalty  # in this order, a bound stays exactly a bound
        gradient = signs + (gradient - signs) * (penalty / previous)
        lower, upper = np.minimum(penalty * signs, 0), np.maximum(penalty * signs, 0)
        room = (_RISES * (beta < upper) + _FALLS * (beta > lower)).astype(np.int8)
        _optimise(matrix, diagonal, lower, upper, beta, gradient, room)
        if (is_free := room == _RISES + _FALLS).any():
            bias = gradient[is_free].mean()
        else:
            bias = (gradient[room == _RISES].max() + gradient[room == _FALLS].min()) / 2
        decisions[place], previous = signs - gradient + bias, penalty
    return decisions


@inner_kernel
def _ranked(value: Any, place: int) -> int:
    """An integer that sorts as ``value`` and ends in ``place``: its maximum vectorises."""
    bits = np.float64(value).view(np.int64)
    return ((bits ^ ((bits >> 63) & ~_LOWEST)) & ~_PLACE) | place  # type: ignore[return-value]


@inner_kernel
def _optimise(
    kernel: np.ndarray,
    diagonal: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    beta: np.ndarray,
    gradient: np.ndarray,
    room: np.ndarray,
) -> None:
    rising, falling, step = 0, 0, 0.0
    for _ in range(_MOST_ITERATIONS):
        row, other, highest, lowest = kernel[rising], kernel[falling], _LOWEST, _LOWEST
        for point in range(len(beta)):
            slope = gradient[point] - step * (np.float64(row[point]) - np.float64(other[point]))
            gradient[point] = slope
            rank = _ranked(slope, point)
            highest = max(highest, rank if room[point] & _RISES else _LOWEST)
            lowest = max(lowest, ~rank if room[point] & _FALLS else _LOWEST)
        rising = highest & _PLACE
        top = gradient[rising]
        if top - gradient[~lowest & _PLACE] < _TOLERANCE:
            return
        row, own, best = kernel[rising], diagonal[rising], _LOWEST
        for point in range(len(beta)):
            gap = np.float32(top - gradient[point])
            curvature = max((own - row[point]) + (diagonal[point] - row[point]), np.float32(1e-12))
            rank = _ranked(gap * abs(gap) / curvature, point)
            best = max(best, rank if room[point] & _FALLS else _LOWEST)
        falling = best & _PLACE
        bend = np.float64(own) + np.float64(diagonal[falling]) - 2 * np.float64(row[falling])
        above, below = upper[rising] - beta[rising], beta[falling] - lower[falling]
        step = min((top - gradient[falling]) / max(bend, 1e-12), above, below)
        beta[rising] = upper[rising] if step == above else beta[rising] + step
        beta[falling] = lower[falling] if step == below else beta[falling] - step
        for point in (rising, falling):
            room[point] = _RISES * (beta[point] < upper[point])
            room[point] += _FALLS * (beta[point] > lower[point])
