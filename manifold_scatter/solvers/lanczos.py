"""Block Lanczos with full reorthogonalisation, thick restarts and locking."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ..errors import ToleranceError
from ..jit import one_thread_if_crowded
from .blocks import aligned_empty
from .products import LANES
from .tall import add_product, project, rotate

# Writes the image of an (n, 16) block, which it leaves alone, to its second argument.
Map = Callable[[np.ndarray, np.ndarray], None]

_MAX_RESTARTS = 300


def capacity_for(k: int) -> int:
    """Basis vectors to allow for ``k`` eigenpairs."""
    return LANES * math.ceil((1.75 * k + 176) / LANES)


class BlockLanczos:
    """Finds the largest eigenvalues, which must be positive, of a symmetric map ``F``.

    The orthonormal basis ``V`` and the next block ``Q`` keep ``F V = V H + Q R``, where ``R``
    touches only the last block of ``V``. Call :meth:`start`, then :meth:`converge`.
    """

    def __init__(self, n: int, capacity: int, dtype: Any) -> None:
        self._basis = aligned_empty((capacity // LANES + 1, n, LANES), dtype)
        self._image, self._scratch = aligned_empty((2, n, LANES), dtype)
        self._projection = np.zeros((capacity + LANES, capacity + LANES))
        self._random = np.random.default_rng(0)
        self._epsilon = float(np.finfo(dtype).eps)
        self._blocks = 0

    @property
    def size(self) -> int:
        return self._blocks * LANES

    def converge(
        self,
        apply: Map,
        count: int,
        tolerance: float,
        first_check: int,
        advance: Callable[[float], None],
    ) -> None:
        """Extend the basis until the ``count`` largest Ritz pairs have small relative residuals."""
        full = (len(self._basis) - 1) * LANES
        goal, history, restarts = max(first_check, count, self.size + LANES), None, 0
        steps = 0
        while True:
            while self.size < min(goal, full):
                self._extend(apply)
                steps += 1
                advance(LANES)
            error = self._ritz_error(count)
            if error <= tolerance:
                return
            # Residuals fall about geometrically, and a check can cost more than a step.
            decades = math.log10(error / tolerance)
            rate = (history[1] - decades) / (steps - history[0]) if history else 2.0
            history = steps, decades
            if self.size == full:
                restarts += 1
                if restarts > _MAX_RESTARTS:
                    raise ToleranceError(
                        f"the eigensolver stalled at a residual of {error:.1e}; "
                        "the eigenvalues asked for are packed too closely"
                    )
                self._restart(min(count + (full - count) // 3, full - 2 * LANES) // LANES)
            wanted = math.ceil(decades / max(1.15 * rate, 0.1))
            goal = self.size + LANES * min(wanted, 4 + count // 100)

    @one_thread_if_crowded()
    def _ritz_error(self, count: int) -> float:
        """Solve the projected problem, and return the worst relative residual of its top pairs."""
        size = self.size
        # torch's LAPACK shares its threads with the kernels, where NumPy's would compete.
        values, vectors = torch.linalg.eigh(-torch.from_numpy(self._projection[:size, :size]), "U")
        self.values, self._ritz = -values.numpy(), vectors.numpy()
        coupling = self._projection[size : size + LANES, size - LANES : size]
        residuals = np.linalg.norm(
            np.einsum("ij,jk", coupling, self._ritz[-LANES:, :count]), axis=0
        )
        return float((residuals / np.maximum(self.values[:count], 1e-30)).max())

    def vectors(self, count: int, rows: np.ndarray) -> np.ndarray:
        """The top Ritz vectors ``(n, count)``, with row ``i`` of the basis at ``rows[i]``."""
        out = aligned_empty((1, len(rows), count), self._basis.dtype)
        rotate(self._basis[: self._blocks], self._ritz[None, :, :count], out, rows)
        return out[0]

    def lock(self, count: int) -> None:
        """Keep only the top ``count`` converged pairs, to :meth:`start` again beside them.

        One Krylov space holds at most 16 copies of an eigenvalue; this is how to find more.
        """
        self._ritz[:, count:], self.values[count:] = 0, 0
        self._compress(math.ceil(count / LANES))

    def start(self, smooth: Map | None = None) -> None:
        """Go on from a new random block, passed through ``smooth``."""
        self._random.random(out=self._image, dtype=self._image.dtype)
        self._image -= 0.5
        if smooth:
            smooth(self._image, self._image)
        self._append(self._blocks)
        self._coupled_from = 0

    def _restart(self, blocks: int) -> None:
        last = self._blocks
        self._compress(blocks)
        self._basis[blocks] = self._basis[last]
        self._coupled_from = 0

    def _compress(self, blocks: int) -> None:
        kept = blocks * LANES
        weights = self._ritz[:, :kept].reshape(self.size, blocks, LANES).swapaxes(0, 1)
        rows = np.arange(self._basis.shape[1], dtype=np.int32)
        rotate(self._basis[: self._blocks], weights, self._basis[:blocks], rows)
        self._projection[:] = 0
        self._projection[:kept, :kept] = np.diag(self.values[:kept])
        self._blocks = blocks

    def _extend(self, apply: Map) -> None:
        current = self._blocks
        apply(self._basis[current], self._image)
        # The three-term recurrence removes what is large; `_append` removes rounding error.
        neighbours = self._basis[self._coupled_from : current + 1]
        overlap = project(neighbours, self._image)
        add_product(self._image, neighbours, -overlap)
        weights = self._append(current + 1)
        weights[self._coupled_from * LANES : -LANES] += overlap
        self._projection[: len(weights), self.size : self.size + LANES] = weights
        self._blocks, self._coupled_from = current + 1, current

    def _append(self, place: int) -> np.ndarray:
        """Orthonormalise the image into block ``place``; return its weights on all the blocks."""
        earlier, image, scratch = self._basis[:place], self._image, self._scratch
        on_earlier, on_own = np.zeros((place * LANES, LANES)), np.eye(LANES)
        for attempt in range(8):
            squares, axes = np.linalg.eigh(project(image[None], image))
            is_clean = attempt > 0 and squares[0] > 0.5
            # Where the Krylov space is exhausted, rounding noise is scaled up into a new direction.
            lengths = np.sqrt(np.maximum(squares, max(16 * self._epsilon * squares[-1], 1e-30)))
            on_own = (lengths[:, None] * axes.T) @ on_own
            add_product(
                self._basis[place] if is_clean else scratch, image[None], axes / lengths, False
            )
            if is_clean:
                return np.vstack([on_earlier, on_own])
            image, scratch = scratch, image
            if attempt > 1:  # not even noise was there
                image += self._epsilon * self._random.standard_normal(image.shape)
            if place:
                overlap = project(earlier, image)
                add_product(image, earlier, -overlap)
                on_earlier += np.einsum("ij,jk", overlap, on_own)
        raise ToleranceError("the eigensolver could not extend its basis; use method='dense'")
