"""Rotation-invariant read-outs on the sphere: cross-spectra and triple products."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..memory import require_memory
from .bank import Bank
from .cascade import Output
from .harmonic_fields import Fields
from .paths import Path
from .readouts import Readout

MAX_CHANNELS = 128

_CACHED_VALUES = 1 << 19

# The lowest and the highest degree of a band.
Band = tuple[int, int]


class CrossSpectra(Readout):
    """``C_l = Σ_m a_lm b_lm / (2l + 1)`` for each pair of fields: ``(..., pairs, C, degrees)``.

    Parameters
    ----------
    degree : int
        The highest degree ``l``; they start at zero.
    fields : Fields, optional
        All paths by default.
    normalize : bool
        Give ``√C_l`` for a field with itself, and the coherence ``C_l^ab / √(C_l^aa C_l^bb)``
        otherwise. A degree without power has no coherence.
    """

    def __init__(
        self, degree: int = 8, fields: Fields | None = None, *, normalize: bool = False
    ) -> None:
        super().__init__()
        if not isinstance(degree, int | np.integer) or degree < 0:
            raise InputError(f"degree must be a whole number, zero or more, got {degree!r}")
        self.degree, self.fields, self.normalize = int(degree), fields or Fields(), normalize

    def forward(self, outputs: Iterator[Output], bank: Bank) -> Tensor:
        coefficients, _ = self.fields.collect(outputs, self.degree)
        width, count, _ = coefficients.values.shape
        require_memory(8 * width * count**2 * (self.degree + 3), "cross-spectra", "use fewer paths")
        first, second = torch.triu_indices(count, count, device=coefficients.values.device)
        is_own, spectra = torch.eye(count, dtype=torch.bool, device=first.device), []
        for part in coefficients.values.split(list(range(1, 2 * self.degree + 2, 2)), dim=2):
            if self.normalize:
                units = part / coefficients.norms(part)[..., None]
                amplitudes = torch.linalg.vector_norm(part, dim=2) / math.sqrt(part.shape[2])
                products = torch.where(is_own, amplitudes[..., None], units @ units.mT)
            else:
                products = part.double() @ part.double().mT / part.shape[2]
            spectra.append(products[:, first, second].T)
        return torch.stack(spectra, dim=-1)[None]

    def row_names(self, paths: Sequence[Path]) -> Sequence[str]:
        names = [name for name, _ in self.fields.describe(paths)]
        return list(map("*".join, itertools.combinations_with_replacement(names, 2)))

    def statistic_names(self) -> Sequence[str]:
        return [f"l{degree}" for degree in range(self.degree + 1)]


class TripleProducts(Readout):
    """Means of ``f g h``, for fields cut into bands of degrees: ``(..., triples, C, 1)``.

    These are binned bispectra, and keep the relative phases that spectra lose. The means are exact,
    and products that vanish for every signal are left out.

    Parameters
    ----------
    edges : sequence of int
        Band ``i`` holds the degrees from ``edges[i]`` to ``edges[i + 1] − 1``.
    fields : Fields, optional
        The paths up to order one by default.
    brackets : bool
        Also give the means of ``f (∇g × ∇h) · n``, which change sign in a mirror.
    normalize : bool
        Divide by the root mean squares of the three factors.
    """

    def __init__(
        self,
        edges: Sequence[int] = (1, 4, 7, 11),
        fields: Fields | None = None,
        *,
        brackets: bool = True,
        normalize: bool = False,
    ) -> None:
        super().__init__()
        limits = np.asarray(edges)
        if not (
            limits.ndim == 1
            and len(limits) > 1
            and limits.dtype.kind in "iu"
            and (np.diff(limits.astype(int), prepend=-1) > 0).all()
        ):
            raise InputError(f"edges must be two or more increasing degrees, got {edges!r}")
        self.bands = [(low, high - 1) for low, high in itertools.pairwise(limits.tolist())]
        self.fields, self.brackets, self.normalize = fields or Fields(order=1), brackets, normalize

    def forward(self, outputs: Iterator[Output], bank: Bank) -> Tensor:
        degree = self.bands[-1][1]
        coefficients, paths = self.fields.collect(outputs, degree)
        channels = self._channels(paths)
        values, modes = coefficients.values, torch.arange((degree + 1) ** 2)
        inside = [(modes >= low**2) & (modes < (high + 1) ** 2) for _, _, (low, high) in channels]
        fields = torch.tensor([field for field, _, _ in channels], device=values.device)
        values = values.index_select(1, fields) * torch.stack(inside).to(values)
        grid = coefficients.op.quadrature(degree)
        volume = float(grid.weights.sum())
        weights, sizes = (
            (grid.weights / volume).to(values),
            coefficients.norms(values) / volume**0.5,
        )
        plain, odd = (triples.to(values.device) for triples in self._triples(channels))

        def means(part: Tensor) -> Tensor:
            (fields,) = grid.synthesise(part)
            weighted = fields * weights
            found = _sums_of_products(weighted, fields, fields)[:, *plain]
            if not odd.numel():
                return found
            crossed = _sums_of_products(weighted, *grid.gradient(part))
            return torch.cat([found, crossed[:, *odd] - crossed[:, *odd[[0, 2, 1]]]], dim=1)

        step = max(1, _CACHED_VALUES // (len(channels) * len(weights)))
        table = torch.cat([means(part) for part in (values / sizes[..., None]).split(step)])
        if not self.normalize:
            table = table * sizes.double()[:, torch.cat([plain, odd], dim=1)].prod(dim=1)
        return table.T[None, ..., None]

    def row_names(self, paths: Sequence[Path]) -> Sequence[str]:
        channels = self._channels(paths)
        names = [f"{name}[{low}-{high}]" for _, name, (low, high) in channels]
        return [
            pattern.format(*(names[channel] for channel in triple))
            for pattern, triples in zip(
                ("{}*{}*{}", "{}*{}^{}"), self._triples(channels), strict=True
            )
            for triple in triples.T.tolist()
        ]

    def statistic_names(self) -> Sequence[str]:
        return ["mean"]

    def _channels(self, paths: Sequence[Path]) -> list[tuple[int, str, Band]]:
        """Each field's place and name, with each band that it has any degree in."""
        channels = [
            (place, name, (max(low, spin), high))
            for place, (name, spin) in enumerate(self.fields.describe(paths))
            for low, high in self.bands
            if spin <= high
        ]
        if len(channels) > MAX_CHANNELS:
            raise InputError(
                f"{len(channels)} bands of fields give too many triple products; "
                f"choose fewer fields or bands, at most {MAX_CHANNELS} together"
            )
        return channels

    def _triples(self, channels: Sequence[tuple[int, str, Band]]) -> tuple[Tensor, Tensor]:
        bands = tuple(band for _, _, band in channels)
        plain, odd = _live_triples(bands, 0), _live_triples(bands if self.brackets else (), 1)
        if not (plain.size or odd.size):
            raise InputError("every triple product of these bands vanishes; widen the edges")
        return torch.from_numpy(plain), torch.from_numpy(odd)


def _sums_of_products(first: Tensor, second: Tensor, third: Tensor) -> Tensor:
    """``T[b, i, j, k] = Σ_q first[b, i] second[b, j] third[b, k]``, filled for ``j, k ≥ i``."""
    width, count, _ = first.shape
    sums = first.new_empty(width, count, count, count)
    for i in range(count):
        sums[:, i, i:, i:] = (first[:, i, None] * second[:, i:]) @ third[:, i:].mT
    return sums


@functools.lru_cache(maxsize=16)
def _live_triples(bands: tuple[Band, ...], parity: int) -> np.ndarray:
    """``(3, triples)``: those with degrees that form a triangle whose sum has this parity.

    A bracket, of odd parity, is antisymmetric in its three factors, so they must also differ.
    """

    @functools.cache
    def couples(*three: Band) -> bool:
        a, b, c = np.ix_(*(range(low, high + 1) for low, high in three))
        return bool((((a + b + c) % 2 == parity) & (abs(a - b) <= c) & (c <= a + b)).any())

    choose = itertools.combinations if parity else itertools.combinations_with_replacement
    live = [three for three in choose(range(len(bands)), 3) if couples(*(bands[i] for i in three))]
    return np.array(live, dtype=np.int64).reshape(-1, 3).T
