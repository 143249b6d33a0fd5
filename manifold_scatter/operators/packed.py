"""Bands that lie side by side in one matrix."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from torch import Tensor


class PackedBands(Sequence[Tensor]):
    """``F`` results of shape ``(n, widths[f])`` as the columns of ``matrix``, one after another.

    The cascade then takes the modulus and the read-out of a whole layer in one pass.
    """

    def __init__(self, matrix: Tensor, widths: Sequence[int]) -> None:
        self.matrix = matrix
        self._bounds = [0, *accumulate(widths)]

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, band: Any) -> Any:
        place = range(len(self))[band]
        if isinstance(place, range):
            return [self[index] for index in place]
        return self.matrix[:, self._bounds[place] : self._bounds[place + 1]]
