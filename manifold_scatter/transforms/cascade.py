"""The scattering cascade, for every domain, bank, nonlinearity and read-out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from ..operators.base import Bands, Operator
from ..operators.packed import PackedBands
from .bank import Bank
from .nonlinearities import Branch
from .paths import Path

# A band, and the place of the parent that it was applied to.
Step = tuple[int, int]


@dataclass
class Output:
    """The signals ``U[p] x`` of some paths ``p`` of one order, which live on one operator.

    ``linear`` is ``(n, len(paths) · B)`` on ``op``, path by path, before the last nonlinearity.
    That is ``branch``, or None for the signal itself.
    """

    paths: Sequence[Path]
    op: Operator
    linear: Tensor
    branch: Branch | None = None

    @cached_property
    def values(self) -> Tensor:
        """``U`` itself. A read-out that takes the modulus as it goes need not ask for it."""
        return self.linear if self.branch is None else self.branch(self.linear)


def cascade(
    op: Operator, columns: Tensor, root: Path, bank: Bank, branches: Sequence[Branch]
) -> Iterator[Output]:
    """Yield ``U[j_1, ..., j_m] x = σ(Ψ_jm ... σ(Ψ_j1 x))`` for every path under ``root``.

    The signal itself comes first. The walk is depth first, over groups of paths that fill
    ``op.batch_width`` columns, so it holds one group's bands per order however many paths
    there are.
    """
    width = columns.shape[1]

    def descend(op: Operator, parents: Sequence[Path], values: Tensor) -> Iterator[Output]:
        takers = [
            [place for place, parent in enumerate(parents) if band in parent.children]
            for band in range(bank.n_scales + 1)
        ]
        bands = bank.split(
            op, values, [(places[-1] + 1) * width if places else 0 for places in takers]
        )
        waiting: dict[Operator, list[tuple[Output, int]]] = {}
        for band_op, steps, linear in _layers(op, bank, bands, takers, width):
            for side, branch in enumerate(branches):
                paths = [parents[place].children[band][side] for band, place in steps]
                output = Output(paths, band_op, linear, branch)
                yield output
                if places := [place for place, path in enumerate(paths) if path.children]:
                    kept = Output(paths, band_op, output.values)  # lets go of the linear part
                    waiting.setdefault(band_op, []).extend((kept, place) for place in places)
                    del kept
        del bands, linear, output
        for band_op, queue in waiting.items():
            size = max(1, band_op.batch_width // width)
            while queue:
                group, queue[:size] = queue[:size], []
                paths, joint = [item.paths[place] for item, place in group], _join(group, width)
                del group
                yield from descend(band_op, paths, joint)

    yield Output([root], op, columns)
    if root.children:
        yield from descend(op, [root], columns)


def _layers(
    op: Operator, bank: Bank, bands: Bands, takers: Sequence[Sequence[int]], width: int
) -> Iterator[tuple[Operator, Sequence[Step], Tensor]]:
    """The wanted columns of the bands: all at once if they already lie side by side."""
    wanted = {band: places for band, places in enumerate(takers) if places}
    if isinstance(bands, PackedBands) and all(
        len(places) > places[-1] and bank.band_operator(op, band) is op
        for band, places in wanted.items()
    ):
        yield op, [(band, place) for band in wanted for place in wanted[band]], bands.matrix
        return
    for band, places in wanted.items():
        linear = bands[band]
        if len(places) <= places[-1]:
            linear = linear.unflatten(1, (-1, width))[:, places].flatten(1)
        yield bank.band_operator(op, band), [(band, place) for place in places], linear


def _join(group: Sequence[tuple[Output, int]], width: int) -> Tensor:
    """The signals of some paths side by side; a view, if they are neighbours in one output."""
    runs: list[tuple[Output, int, int]] = []
    for output, place in group:
        if runs and runs[-1][0] is output and runs[-1][2] == place:
            runs[-1] = output, runs[-1][1], place + 1
        else:
            runs.append((output, place, place + 1))
    parts = [output.values[:, start * width : stop * width] for output, start, stop in runs]
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)
