"""Functions of a matrix whose largest eigenvalues belong to the matrix's lowest.

Each is a Chebyshev polynomial that stays within ±1 on the eigenvalues above a cut and grows
monotonically below it. It trades a few cheap applications per step for a much smaller Krylov
basis, whose orthogonalisation is the main cost of Lanczos.
"""

import math
from typing import Any

import numpy as np

from .blocks import BlockMap, SparseProduct, aligned_empty, blend
from .matrix import Semidefinite
from .products import LANES
from .resolvent import FactoredResolvent

_RESOLVENT_DEGREE = 3
_MAX_DEGREE = 60
_LARGEST_GAIN = 1e5


class Chebyshev:
    """``T_degree(scale · B + offset)`` for a block map ``B``."""

    def __init__(
        self, base: BlockMap, scale: float, offset: float, degree: int, n: int, dtype: Any
    ) -> None:
        self._base, self._scale, self._offset, self.degree = base, scale, offset, degree
        self._source = aligned_empty((n + base.spare_rows, LANES), dtype)
        self._terms = aligned_empty((min(degree - 1, 3), n, LANES), dtype)

    def __call__(self, block: np.ndarray, out: np.ndarray) -> None:
        current = previous = block
        for step in range(self.degree):
            following = out if step == self.degree - 1 else self._terms[step % 3]
            twice = 2 if step else 1
            blend(self._source, twice * self._scale, current)
            self._base(self._source, following)
            blend(following, twice * self._offset, current, 1 - twice, previous, add=True)
            previous, current = current, following

    def base_values(self, values: np.ndarray) -> np.ndarray:
        """The eigenvalues of ``B`` that go with this map's ``values`` above one."""
        arguments = np.cosh(np.arccosh(np.maximum(values, 1)) / self.degree)
        return (arguments - self._offset) / self._scale

    def smooth(self, block: np.ndarray, out: np.ndarray) -> None:
        """``(scale · B)²``, which for a resolvent clears the huge eigenvalues of tiny triangles."""
        for source in (block, out):
            blend(self._source, self._scale, source)
            self._base(self._source, out)


def shift_invert(matrix: Semidefinite, cut: float, shift: float, dtype: Any) -> Chebyshev:
    """A cubic in ``(A + shift)⁻¹``, on blocks in elimination order."""
    assert matrix.elimination is not None
    resolvent = FactoredResolvent(matrix.elimination, -shift, dtype)
    return Chebyshev(resolvent, 2 * (cut + shift), -1, _RESOLVENT_DEGREE, matrix.n, dtype)


def polynomial(matrix: Semidefinite, cut: float) -> Chebyshev:
    """A polynomial in ``A`` itself, as steep as float64 allows."""
    upper = 1.02 * matrix.upper_bound  # leaves room for a cut above the whole spectrum
    scale, offset = -2 / (upper - cut), (upper + cut) / (upper - cut)
    degree = int(np.clip(math.acosh(_LARGEST_GAIN) / math.acosh(offset), 1, _MAX_DEGREE))
    product = SparseProduct(matrix.matrix)
    return Chebyshev(product, scale, offset, degree, matrix.n, np.float64)


def reversal(matrix: Semidefinite) -> Chebyshev:
    """``2 − A / upper_bound``, which needs no cut."""
    product = SparseProduct(matrix.matrix)
    return Chebyshev(product, -1 / matrix.upper_bound, 2, 1, matrix.n, np.float64)
