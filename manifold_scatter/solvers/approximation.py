"""Scalar approximation of a bank of responses by rational functions with real poles.

The basis is the orthogonal rational functions of a grid. Like orthogonal polynomials, which are
the case of poles at infinity, they obey a three-term recurrence and are well conditioned:

    φ_0 = 1,    φ_(k+1) = r_k (a_k φ_k + b_k φ_(k−1)) + c_k φ_k + d_k φ_(k−1),

where ``r_k(λ) = 1 / (λ − pole_k)``, or ``λ`` for a pole at infinity. Applied to a matrix, each
step is one solve or product, shared by the whole bank. The error of the scalar fit bounds the
error of the filter, so the tolerance is checked before any solve.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
import scipy.fft

from ..jit import kernel

# Eigenvalues (m,) to gains (F, m).
Gains = Callable[[np.ndarray], np.ndarray]

_FACTOR_COST = 4  # in solves
_MAX_POLES = 8


@dataclass(frozen=True)
class Expansion:
    """``h_f ≈ Σ_k weights[f, k] φ_k``, with ``φ`` orthogonal on ``grid``.

    ``poles`` is ``(K,)`` and ``steps`` holds the ``(K, 4)`` coefficients ``a, b, c, d``.
    """

    poles: np.ndarray
    steps: np.ndarray
    weights: np.ndarray
    grid: np.ndarray

    def basis(self, points: np.ndarray) -> np.ndarray:
        """``φ_k`` at the points: ``(K + 1, m)``."""
        values = np.ones((len(self.poles) + 1, len(points)))
        for k, (pole, (a, b, c, d)) in enumerate(zip(self.poles, self.steps, strict=True)):
            factor = _factor(points, pole)
            values[k + 1] = (a * factor + c) * values[k] + (b * factor + d) * values[k - 1]
        return values

    def error(self, points: np.ndarray, gains: np.ndarray) -> float:
        with np.errstate(all="ignore"):  # an overfitted basis blows up between grid points
            return float(np.abs(np.einsum("fk,km", self.weights, self.basis(points)) - gains).max())

    @cached_property
    def rounding_growth(self) -> float:
        """About how much the recurrence magnifies a rounding error, at worst.

        Each step rounds terms as large as they get anywhere on the spectrum. Clenshaw's sums say
        how strongly that error reaches the result, again at the worst eigenvalue.
        """
        points = np.concatenate([[0], self.grid[:: 1 + len(self.grid) // 128], self.grid[-1:]])
        sizes = np.abs(self.basis(points[1:])).max(axis=1)
        reach, beyond = self.weights[:, -1:] + 0 * points, 0.0
        total = np.abs(self.weights).max() ** 2
        for k in reversed(range(len(self.poles))):
            a, b, c, d = self.steps[k]
            factor = _factor(points, self.poles[k])
            terms = np.abs(factor).max() * np.abs([a, b]) + np.abs([c, d])
            total += (np.abs(reach).max() * (terms @ sizes[[k, k - 1]])) ** 2
            following = self.weights[:, k, None] + (a * factor + c) * reach + beyond
            reach, beyond = following, (b * factor + d) * reach
        return math.sqrt(total)


def _factor(points: np.ndarray, pole: float) -> np.ndarray:
    return points if pole == np.inf else 1 / (points - pole)


def fit_polynomial(
    gains: Gains, low: float, high: float, allowed: float, limit: int
) -> Expansion | None:
    """The shortest Chebyshev series on ``[low, high]`` of degree below ``limit``, if any."""
    count = 2 * limit
    middle, radius = (high + low) / 2, (high - low) / 2
    grid = middle + radius * np.cos(np.pi * (np.arange(count) + 0.5) / count)
    weights = scipy.fft.dct(gains(grid)) / count
    weights[:, 0] /= 2
    tails = np.abs(weights[:, ::-1]).cumsum(axis=1).max(axis=0)[::-1]
    degree = max(int((tails > allowed).sum()) - 1, 0)
    if degree >= limit:
        return None
    steps = np.tile([2 / radius, 0, -2 * middle / radius, -1], (degree, 1))
    steps[:1] *= [0.5, 0, 0.5, 0]
    return Expansion(np.full(degree, np.inf), steps, weights[:, : degree + 1], grid)


def fit_rational(
    gains: Gains,
    low: float,
    high: float,
    allowed: float,
    limit: int,
    *,
    varies: tuple[float, float],
    singular_top: bool,
    factored: Collection[float],
) -> Expansion | None:
    """A cheap expansion on ``[low, high]`` in at most ``limit`` solves, if one is found.

    The poles are negated powers of two, spread over about the range in which the response
    ``varies``; ``singular_top`` adds some just above ``high``. Poles already ``factored`` are free.
    """
    above = high * (1 + 32.0 ** -np.arange(0.5, 7.5)) if singular_top else np.empty(0)
    grid = _grid(low, high, varies[0], above, 4 * limit)
    samples = np.ascontiguousarray(gains(grid))
    best_cost, best = math.inf, None
    tried: dict[tuple[float, ...], float] = {}

    def cost_of(poles: Sequence[float]) -> float:
        """Solves and factorisations for these poles, or a measure of failure above any cost."""
        nonlocal best_cost, best
        if (key := tuple(poles)) not in tried:
            fixed = _FACTOR_COST * len(set(poles) - set(factored))
            # To and fro, because a step between distant poles magnifies rounding errors.
            sequence = np.resize([*poles, *poles[::-1]], int(np.clip(best_cost - fixed, 0, limit)))
            steps, weights = (
                np.zeros((len(sequence), 4)),
                np.zeros((len(samples), len(sequence) + 1)),
            )
            used, error = _expand(grid, samples.copy(), sequence, allowed, steps, weights)
            tried[key] = fixed + used if error <= allowed else 1e6 + min(error, 1e6)
            if error <= allowed and tried[key] < best_cost:
                best_cost = tried[key]
                best = Expansion(sequence[:used], steps[:used], weights[:, : used + 1], grid)
        return tried[key]

    def cost_at(setting: tuple[int, int, int]) -> float:
        first, last, count = setting
        if first > last or not 0 < count <= _MAX_POLES:
            return math.inf
        octaves = np.linspace(first, last, count) if count > 1 else np.array([(first + last) / 2])
        return cost_of([*-(2.0 ** np.unique(octaves.round())), *above])

    first, last = round(math.log2(8 * varies[0])), round(math.log2(6 * varies[1]))
    setting = min(first, last), last, min(2 + max(last - first, 0) // 8, _MAX_POLES)
    moves = [(0, 0, 1), (0, 0, -1), (2, 0, 0), (-2, 0, 0), (0, 2, 0), (0, -2, 0)]
    cost = cost_at(setting)
    if reusable := sorted((pole for pole in factored if pole < 0), reverse=True):
        cost_of([*reusable, *above])
    for _ in range(6):
        before = cost
        for move in moves:
            moved = setting[0] + move[0], setting[1] + move[1], setting[2] + move[2]
            if cost_at(moved) < cost:
                setting, cost = moved, cost_at(moved)
        if cost == before:
            break
    return best


def _grid(low: float, high: float, onset: float, above: np.ndarray, count: int) -> np.ndarray:
    """Points spread evenly over the octaves above ``onset``, and crowded at both ends."""
    near, far = onset / 4, above.min(initial=2 * high) - high
    ends = np.log([(low + near) / (high - low + far), (high + near) / far])
    ratios = np.exp(ends.mean() - np.diff(ends) / 2 * np.cos(np.linspace(0, np.pi, count)))
    return ((ratios * (high + far) - near) / (1 + ratios)).clip(low, high)


@kernel
def _expand(
    grid: np.ndarray,
    residual: np.ndarray,
    poles: np.ndarray,
    allowed: float,
    steps: np.ndarray,
    weights: np.ndarray,
) -> tuple[int, float]:
    """Stieltjes' procedure, until the residual is small; returns the steps used and the error."""
    m = len(grid)
    previous, current, solved, carried = np.zeros(m), np.ones(m), np.empty(m), np.empty(m)
    for k in range(len(poles) + 1):
        exceeding = 0
        for f in range(len(residual)):
            rest = residual[f]
            weight = weights[f, k] = _mean_product(rest, current)
            for i in range(m):
                rest[i] -= weight * current[i]
                exceeding += not abs(rest[i]) <= allowed
        if exceeding == 0:
            return k, 0.0
        if k == len(poles):
            break
        # The term in φ_(k−1) trades the pole that made it for the new one; φ_0 had none.
        b, d = (poles[k] - poles[k - 2], 1.0) if k > 1 else (1.0, 0.0)
        for i in range(m):
            resolvent = 1 / (grid[i] - poles[k])
            solved[i], carried[i] = resolvent * current[i], (b * resolvent + d) * previous[i]
        share = -_mean_product(solved, previous) / _mean_product(carried, previous) if k else 0.0
        c = -_mean_product(solved, current) - share * _mean_product(carried, current)
        for i in range(m):
            previous[i] = solved[i] + share * carried[i] + c * current[i]
        a = _mean_product(previous, previous) ** -0.5
        for i in range(m):
            previous[i] *= a
        steps[k, 0], steps[k, 1], steps[k, 2], steps[k, 3] = a, a * share * b, a * c, a * share * d
        previous, current = current, previous
    error = 0.0
    for f in range(len(residual)):
        error += _mean_product(residual[f], residual[f])
    return len(poles), allowed + (error**0.5 if error < np.inf else np.inf)


@numba.njit(fastmath={"reassoc", "contract"}, cache=True)
def _mean_product(x: np.ndarray, y: np.ndarray) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total / len(x)
