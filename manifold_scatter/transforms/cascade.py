"""The scattering cascade, for every domain, bank, nonlinearity and read-out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..operators.base import Operator
from .bank import Bank
from .paths import Path

Branch = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Output:
    """The signals ``U[p] x`` of some paths ``p`` of one order, which end in the same band.

    ``values`` is ``(n, len(paths) · B)`` on ``op``, path by path. ``linear`` is the same before
    the last nonlinearity.
    """

    paths: Sequence[Path]
    op: Operator
    values: Tensor
    linear: Tensor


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
        waiting: dict[Operator, list[tuple[Path, Tensor]]] = {}
        for band, places in enumerate(takers):
            if not places:
                continue
            linear, band_op = bands[band], bank.band_operator(op, band)
            if len(places) <= places[-1]:
                linear = linear.unflatten(1, (-1, width))[:, places].flatten(1)
            for side, branch in enumerate(branches):
                paths = [parents[place].children[band][side] for place in places]
                output = Output(paths, band_op, branch(linear), linear)
                yield output
                for place, path in enumerate(paths):
                    if path.children:
                        own = output.values[:, place * width : (place + 1) * width]
                        waiting.setdefault(band_op, []).append((path, own))
        del bands, linear, output
        for band_op, queue in waiting.items():
            size = max(1, band_op.batch_width // width)
            while queue:
                group, signals = zip(*queue[:size], strict=True)
                del queue[:size]
                joint = signals[0] if len(signals) == 1 else torch.cat(signals, dim=1)
                yield from descend(band_op, group, joint)

    yield Output([root], op, columns, columns)
    if root.children:
        yield from descend(op, [root], columns)
