"""From features of nodes to features of whole graphs or shapes."""

from typing import Any

import torch
from torch import Tensor, nn

from ...errors import InputError
from ...operators.base import Operator
from .checks import below, one_of, whole
from .dropout import activate
from .features import Features, densify, resolve_inputs
from .models import Model, Stack

_POOLINGS = ("sum", "mean", "max")


def pool(domain: Any, x: Any, pooling: str = "mean") -> Tensor:
    """One row per graph of a batch, ``(graphs, C)``, or ``(C,)`` for a single graph or shape.

    Sums and means use the operator's measure: on a mesh, the area.
    """
    op, features = resolve_inputs(domain, x, None, None)
    pooled = _pool(op, densify(features, None), one_of("pooling", pooling, _POOLINGS))
    return pooled if op.measure.is_batch else pooled[0]


def _pool(op: Operator, h: Tensor, pooling: str) -> Tensor:
    measure = op.measure
    if pooling == "max":
        owners = measure.members.to(h.device)[:, None].expand_as(h)
        weightless = (measure.weights == 0).to(h.device)[:, None]
        empty = h.new_zeros(len(measure.offsets) - 1, h.shape[1])
        counted = h.masked_fill(weightless, -torch.inf)
        return empty.scatter_reduce(0, owners, counted, "amax", include_self=False)
    sums = measure.integrate(h.to(op.device))
    return (sums / measure.volumes[:, None] if pooling == "mean" else sums).to(h)


class GraphClassifier(Model):
    """Any node model, then ReLU, :func:`pool` and a two-layer head: ``(graphs, n_outputs)``."""

    def __init__(
        self, encoder: Stack, n_outputs: int, *, pooling: str = "sum", dropout: float = 0.0
    ) -> None:
        if not isinstance(encoder, Stack):
            raise InputError(f"the encoder must be a node model such as GIN, got {encoder!r}")
        super().__init__(encoder.n_features)
        self.encoder, self.pooling = encoder, one_of("pooling", pooling, _POOLINGS)
        width = encoder.n_outputs
        self.head = nn.Sequential(
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Dropout(below("dropout", dropout, 1)),
            nn.Linear(width, whole("n_outputs", n_outputs)),
        )

    def compute(self, op: Operator, x: Features) -> Tensor:
        h = activate(self.encoder.compute(op, x), "relu")
        scores = self.head(_pool(op, h, self.pooling))
        return scores if op.measure.is_batch else scores[0]
