"""The choice of an expansion for a response: polynomial or rational, and on what interval."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse.linalg

from .approximation import Expansion, Gains, fit_polynomial, fit_rational
from .matrix import Semidefinite

# Up to this degree a polynomial beats factoring; without factors, it beats iterative solves.
_CHEAP_DEGREE = 128
_MAX_DEGREE = 4096
_SOLVE_LIMITS = (128, 1024)


@dataclass(frozen=True)
class Plan:
    """An expansion that holds from ``low`` up. If ``low > 0``, the null space is set aside."""

    expansion: Expansion
    low: float


class Planner:
    """Finds plans for the functions of one matrix."""

    def __init__(self, matrix: Semidefinite) -> None:
        self._matrix = matrix
        upper = matrix.upper_bound
        # About the lowest positive eigenvalue, if the matrix comes from a surface.
        self._fundamental = min(matrix.typical_entry, upper) / int(matrix.sizes.max())
        #: Where responses are looked at; an expansion must match at all of these in its interval.
        self.probes = np.unique(
            np.concatenate(
                [
                    np.geomspace(1e-6 * self._fundamental, upper, 3000).clip(0, upper),
                    np.linspace(0, upper, 1000),
                    upper * (1 - np.geomspace(1e-15, 1e-3, 60)),
                ]
            )
        )

    def plan(
        self, gains: Gains, probed: np.ndarray, allowed: float, factored: Collection[float]
    ) -> Plan | None:
        """A plan that errs by at most ``allowed``, given the gains ``probed`` at the probes."""
        for points, values in self._intervals(gains, probed, allowed):
            for expansion in self._candidates(gains, points, values, allowed, factored):
                if (
                    expansion
                    and expansion.error(points, values) <= allowed
                    and expansion.rounding_growth * np.finfo(float).eps <= allowed / 4
                ):
                    return Plan(expansion, float(points[0]))
        return None

    def _intervals(
        self, gains: Gains, probed: np.ndarray, allowed: float
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The whole range if the gains are smooth at its ends; then one that hugs the spectrum."""
        upper = self._matrix.upper_bound
        rough_top = _is_rough(gains, upper, -1e-6 * upper, allowed)
        if not (rough_top or _is_rough(gains, 0, 1e-3 * self._fundamental, allowed)):
            yield self.probes, probed
        low, high = self._lowest_positive, self._highest if rough_top else upper
        low = min(low, high / 2)
        inside = (low < self.probes) & (self.probes < high)
        ends = gains(np.array([low, high]))
        values = np.hstack([ends[:, :1], probed[:, inside], ends[:, 1:]])
        yield np.concatenate([[low], self.probes[inside], [high]]), values

    def _candidates(
        self,
        gains: Gains,
        points: np.ndarray,
        values: np.ndarray,
        allowed: float,
        factored: Collection[float],
    ) -> Iterator[Expansion | None]:
        low, high = float(points[0]), float(points[-1])
        change = np.maximum(0.3 * np.ptp(values, axis=1, keepdims=True), allowed / 2)
        leaves_low = (np.abs(values - values[:, :1]) > change).any(axis=0)
        leaves_high = (np.abs(values - values[:, -1:]) > change).any(axis=0)
        left, right = points[leaves_low.argmax()], points[::-1][leaves_high[::-1].argmax()]
        # The fit's own grid is coarser than the probes, so it aims a little lower.
        aim = 0.8 * allowed
        if not leaves_low.any() or (left - low) * _CHEAP_DEGREE**2 > high:
            yield fit_polynomial(gains, low, high, aim, _CHEAP_DEGREE)
        matrix = self._matrix
        has_quick_solves = matrix.elimination if matrix.on_host else matrix.is_manifold
        if not has_quick_solves:
            yield fit_polynomial(gains, low, high, aim, _MAX_DEGREE)
        if low > 0 and _is_rough(gains, 0, 1e-3 * low, allowed):
            left = min(left, low)
        varies = max(left, self.probes[1]), max(left, right, self.probes[1])
        rough_top = _is_rough(gains, high, -1e-6 * high, allowed)
        for limit in _SOLVE_LIMITS:
            yield fit_rational(
                gains,
                low,
                high,
                aim,
                limit,
                varies=varies,
                singular_top=rough_top,
                factored=factored,
            )

    @cached_property
    def _lowest_positive(self) -> float:
        """A lower bound on the positive eigenvalues, or zero if they reach down to rounding."""
        matrix = self._matrix
        if matrix.elimination is None:
            return 0.9 * self._distance_to_spectrum(0.0)
        bound = self._fundamental
        while bound > 1e-13 * matrix.typical_entry:
            if matrix.count_below(1.01 * bound, 0.01 * bound) <= matrix.nullity:
                return bound
            bound /= 16
        return 0.0

    @cached_property
    def _highest(self) -> float:
        """An upper bound on the eigenvalues that stays clear of Gershgorin's where it can."""
        matrix, upper = self._matrix, self._matrix.upper_bound
        if matrix.elimination is None:
            return upper - 0.9 * self._distance_to_spectrum(upper)
        for gap in upper * 16.0 ** -np.arange(1, 7):
            if matrix.count_below(upper - 1.01 * gap, 0.01 * gap) == matrix.n:
                return upper - gap
        return upper

    def _distance_to_spectrum(self, end: float) -> float:
        """From an end of the range to the nearest positive eigenvalue, by Lanczos to 0.1%."""
        matrix, null = self._matrix, self._matrix.null_vector
        floor = 1e-7 * matrix.upper_bound  # keeps a relative tolerance within reach

        def apply(x: np.ndarray) -> np.ndarray:
            if end:
                return (end + floor) * x - matrix.matrix @ x
            in_null = null * np.bincount(matrix.labels, null * x)[matrix.labels]
            return matrix.matrix @ x + floor * x + matrix.upper_bound * in_null

        operator = scipy.sparse.linalg.LinearOperator(matrix.matrix.shape, apply, dtype=float)
        start = np.random.default_rng(0).standard_normal(matrix.n)
        nearest = scipy.sparse.linalg.eigsh(operator, 1, which="SA", v0=start, ncv=40, tol=1e-3)[0]
        return max(float(nearest[0]) - 1.01 * floor, 0.0)


def _is_rough(gains: Gains, end: float, step: float, allowed: float) -> bool:
    """Whether the gains leave their value at ``end`` faster than linearly, as a root does."""
    values = gains(end + step * np.array([0, 0.01, 1]))
    near, far = np.abs(values[:, 1:] - values[:, :1]).T
    return bool(((far > allowed) & (near > far / 50)).any())
