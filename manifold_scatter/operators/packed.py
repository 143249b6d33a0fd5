"""Bands that are made on demand, or lie side by side in one matrix."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

from torch import Tensor


class LazyBands(Sequence[Tensor]):
    """Bands made when they are read, so that the cascade uses each while it is in the cache."""

    def __init__(self, make: Callable[[int], Tensor], count: int) -> None:
        self._make, self._places = make, range(count)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, band: Any) -> Any:
        place = self._places[band]
        return list(map(self._make, place)) if isinstance(place, range) else self._make(place)


class PackedBands(LazyBands):
    """``F`` results of shape ``(n, widths[f])`` as the columns of ``matrix``, one after another.

    The cascade then takes the modulus and the read-out of a whole layer in one pass.
    """

    def __init__(self, matrix: Tensor, widths: Sequence[int]) -> None:
        self.matrix = matrix
        bounds = [0, *accumulate(widths)]
        super().__init__(lambda band: matrix[:, bounds[band] : bounds[band + 1]], len(widths))
