"""Several read-outs of one cascade."""

import itertools
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from ..errors import InputError
from .bank import Bank
from .cascade import Output
from .paths import Path
from .readouts import Readout


class Joined(Readout):
    """The features of several read-outs in turn, one to a row: ``([graphs,] ..., rows, C, 1)``.

    The cascade runs once, and all paths of a batch of signals are held meanwhile.
    """

    def __init__(self, *readouts: Readout) -> None:
        super().__init__()
        if not readouts or not all(isinstance(r, Readout) and not r.pointwise for r in readouts):
            raise InputError("Joined takes one or more read-outs that are not pointwise")
        self.readouts = torch.nn.ModuleList(readouts)

    def forward(self, outputs: Iterator[Output], bank: Bank) -> Tensor:
        held = list(outputs)
        tables = [readout(iter(held), bank).mT.flatten(1, 2) for readout in self.readouts]
        return torch.cat(tables, dim=1)[..., None]

    def row_names(self, paths: Sequence[Path]) -> Sequence[str]:
        return [
            "@".join(parts)
            for readout in self.readouts
            if isinstance(readout, Readout)
            for parts in itertools.product(
                *filter(None, [readout.row_names(paths), readout.statistic_names()])
            )
        ]
