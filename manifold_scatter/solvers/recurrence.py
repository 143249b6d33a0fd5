"""Running an expansion's recurrence on signals, 16 columns at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numba import prange

from ..jit import inner_kernel, parallel_kernel
from .blocks import BlockMap, aligned_empty, blend
from .products import LANES, multiply

# Terms are summed into the outputs this many at a time, which saves passes over the outputs.
_GROUP = 8
_RUN = 2048


class Recurrence:
    """``φ_(k+1) = maps[k](a φ_k + b φ_(k−1)) + c φ_k + d φ_(k−1)``, for ``steps[k] = a, b, c, d``.

    Blocks are ``(n, width)``, in the maps' own order of rows.
    """

    def __init__(self, maps: Sequence[BlockMap], steps: np.ndarray) -> None:
        self._maps, self._steps = maps, steps
        self._spare_rows = max((step.spare_rows for step in maps), default=0)

    def expand(self, block: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """``Σ_k weights[f, k] φ_k x`` for each filter: ``(F, n, width)``."""
        out = aligned_empty((len(weights), *block.shape), block.dtype)
        for first, terms in self._groups(block):
            own = np.ascontiguousarray(weights[:, first : first + len(terms)], block.dtype)
            _combine(out.reshape(len(out), -1), own, terms.reshape(len(terms), -1), first > 0)
        return out

    def correlate(self, block: np.ndarray, bands: np.ndarray) -> np.ndarray:
        """``⟨bands[f], φ_k x⟩``, the gradient of :meth:`expand` for its weights: ``(F, K + 1)``."""
        flat = torch.from_numpy(bands).flatten(1)
        products = [flat @ torch.from_numpy(terms).flatten(1).T for _, terms in self._groups(block)]
        return torch.cat(products, dim=1).numpy()

    def collapse(self, bands: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """``Σ_f Σ_k weights[f, k] φ_k bands[f]``, by Clenshaw's rule: ``(n, width)``."""
        shape, dtype = bands.shape[1:], bands.dtype
        source = aligned_empty((shape[0] + self._spare_rows, shape[1]), dtype)
        solved, ring = aligned_empty(shape, dtype), aligned_empty((3, *shape), dtype)

        def start(k: int) -> None:
            own = np.ascontiguousarray(weights[None, :, k], dtype)
            _combine(ring[k % 3].reshape(1, -1), own, bands.reshape(len(bands), -1), False)

        last = len(self._maps)
        start(last)
        if last:
            start(last - 1)
        for k in reversed(range(last)):
            (a, b, c, d), following = self._steps[k], ring[(k + 1) % 3]
            blend(source, 1, following)
            self._maps[k](source, solved)
            blend(ring[k % 3], a, solved, c, following, add=True)
            if k:
                start(k - 1)
                blend(ring[(k - 1) % 3], b, solved, d, following, add=True)
        return ring[0]

    def _groups(self, block: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Successive runs of the terms ``φ_k x``, each with the ``k`` of its first."""
        source = aligned_empty((len(block) + self._spare_rows, block.shape[1]), block.dtype)
        ring = aligned_empty((min(_GROUP, len(self._maps) + 1), *block.shape), block.dtype)
        blend(ring[0], 1, block)
        for k, (step, (a, b, c, d)) in enumerate(zip(self._maps, self._steps, strict=True)):
            if k % _GROUP == _GROUP - 1:
                yield k + 1 - _GROUP, ring
            previous, current, following = (ring[(k + j) % len(ring)] for j in (-1, 0, 1))
            blend(source, a, current, b, previous)
            step(source, following)
            blend(following, c, current, d, previous, add=True)
        first = len(self._maps) // _GROUP * _GROUP
        yield first, ring[: len(self._maps) + 1 - first]


def padded_width(width: int) -> int:
    """The narrowest block that holds ``width ≤ 16`` columns and that products run well on."""
    return next(lanes for lanes in (1, 4, 8, LANES) if lanes >= width)


@parallel_kernel
def _combine(out: np.ndarray, weights: np.ndarray, terms: np.ndarray, add: bool) -> None:
    for run in prange((out.shape[1] + _RUN - 1) // _RUN):
        _combine_run(out, weights, terms, add, run * _RUN)


@inner_kernel
def _combine_run(
    out: np.ndarray, weights: np.ndarray, terms: np.ndarray, add: bool, start: int
) -> None:
    multiply(out[:, start : start + _RUN], weights, terms[:, start:], 1.0, add, None, None, 0)


@parallel_kernel
def copy_rows(
    out: np.ndarray,
    out_column: int,
    source: np.ndarray,
    source_column: int,
    width: int,
    rows: np.ndarray,
) -> None:
    """``out[i, out_column:][:width] = source[rows[i], source_column:][:width]``."""
    for row in prange(len(rows)):
        origin = rows[row]
        for column in range(width):
            out[row, np.uint64(out_column + column)] = source[
                origin, np.uint64(source_column + column)
            ]
