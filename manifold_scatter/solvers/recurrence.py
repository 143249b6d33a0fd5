"""Running an expansion's recurrence on blocks of signals."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from .blocks import Block, BlockMap, blend, combine, empty_like

# Terms are summed into the outputs this many at a time, which saves passes over the outputs.
_GROUP = 8


class Recurrence:
    """``φ_(k+1) = maps[k](a φ_k + b φ_(k−1)) + c φ_k + d φ_(k−1)``, for ``steps[k] = a, b, c, d``.

    Blocks are ``(n, width)``, in the maps' own order of rows.
    """

    def __init__(self, maps: Sequence[BlockMap], steps: np.ndarray) -> None:
        self._maps, self._steps = maps, steps.tolist()
        self._spare_rows = max((step.spare_rows for step in maps), default=0)

    def expand(self, block: Block, weights: Block) -> Block:
        """``Σ_k weights[f, k] φ_k x`` for each filter: ``(F, n, width)``."""
        out = empty_like(block, (len(weights), *block.shape))
        for first, terms in self._groups(block):
            combine(out, weights[:, first : first + len(terms)], terms, first > 0)
        return out

    def correlate(self, block: Block, bands: Block) -> Tensor:
        """``⟨bands[f], φ_k x⟩``, the gradient of :meth:`expand` for its weights: ``(F, K + 1)``."""
        flat = torch.as_tensor(bands).flatten(1)
        products = [flat @ torch.as_tensor(terms).flatten(1).T for _, terms in self._groups(block)]
        return torch.cat(products, dim=1)

    def collapse(self, bands: Block, weights: Block) -> Block:
        """``Σ_f Σ_k weights[f, k] φ_k bands[f]``, by Clenshaw's rule: ``(n, width)``."""
        shape = bands.shape[1:]
        source = empty_like(bands, (shape[0] + self._spare_rows, shape[1]))
        solved, ring = empty_like(bands, shape), empty_like(bands, (3, *shape))

        def start(k: int) -> None:
            combine(ring[k % 3][None], weights[None, :, k], bands, False)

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

    def _groups(self, block: Block) -> Iterator[tuple[int, Block]]:
        """Successive runs of the terms ``φ_k x``, each with the ``k`` of its first."""
        source = empty_like(block, (len(block) + self._spare_rows, block.shape[1]))
        ring = empty_like(block, (min(_GROUP, len(self._maps) + 1), *block.shape))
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
