"""The bases of all layers."""

import math
from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from ...memory import require_memory
from ...operators.base import Operator
from .checks import below, one_of, whole
from .edges import adjacency
from .features import Features, densify, project, resolve_inputs
from .matrix import SparseMatrix

_REDUCTIONS = {"sum": "sum", "mean": "mean", "max": "amax"}


def glorot(*shape: int, fan: int | None = None) -> nn.Parameter:
    """Uniform weights of variance ``2 / fan``; ``fan`` is the sum of the last two sizes."""
    sizes = [whole("a layer's width", size) for size in shape]
    require_memory(16 * math.prod(sizes), f"training weights of shape {tuple(sizes)}")
    bound = math.sqrt(6 / (fan or sum(sizes[-2:])))
    return nn.Parameter(torch.empty(sizes).uniform_(-bound, bound))


class Layer(nn.Module, ABC):
    """A map from node features ``(n, C)`` to new ones, on any domain with edges.

    Call it as ``layer(domain, x)``, where ``domain`` is an operator, a ``Graph``, a mesh or
    PyTorch Geometric data; ``layer(data)`` takes ``data.x``. Subclasses write :meth:`compute`.
    """

    def __init__(self, n_features: int | None = None) -> None:
        super().__init__()
        self.n_features = None if n_features is None else whole("n_features", n_features)

    def forward(self, domain: Any, x: Any = None) -> Tensor:
        return self.compute(*self.inputs(domain, x))

    def inputs(self, domain: Any, x: Any = None) -> tuple[Operator, Features]:
        """The checked arguments of :meth:`compute`."""
        return resolve_inputs(domain, x, self.n_features, next(self.parameters(), None))

    @abstractmethod
    def compute(self, op: Operator, x: Features) -> Tensor:
        """The output, for arguments that are known to fit."""


class Dense(Layer):
    """``dropout(X) Θ + b``, which ignores the edges. Sparse features stay sparse."""

    def __init__(
        self, n_features: int, n_outputs: int, *, dropout: float = 0.0, bias: bool = True
    ) -> None:
        super().__init__(n_features)
        self.dropout = below("dropout", dropout, 1)
        self.weight = glorot(n_features, n_outputs)
        self.bias = nn.Parameter(torch.zeros(n_outputs)) if bias else None

    def extra_repr(self) -> str:
        return f"{self.n_features}, {self.weight.shape[1]}, dropout={self.dropout}"

    def transform(self, x: Features) -> Tensor:
        """``dropout(X) Θ``."""
        return project(x, self.weight, self.dropout if self.training else 0.0)

    def shift(self, values: Tensor) -> Tensor:
        """Add ``b`` to ``values``, in place."""
        return values if self.bias is None else values.add_(self.bias)

    def compute(self, op: Operator, x: Features) -> Tensor:
        return self.shift(self.transform(x))


class MessagePassing(Layer):
    """``h_i' = update(h_i, aggregate_j message(h_i, h_j, w_ij))`` over the neighbours ``j``.

    Override any of :meth:`transform`, :meth:`edges`, :meth:`message`, :meth:`aggregate` and
    :meth:`update`. While messages are the default ``w_ij h_j`` and are summed, they are never
    stored: the step is one sparse product.

    Parameters
    ----------
    n_features : int, optional
        The width of the input, if it is to be checked.
    aggregation : ``"sum"``, ``"mean"`` or ``"max"``
        A node without neighbours receives zero.
    """

    def __init__(self, n_features: int | None = None, aggregation: str = "sum") -> None:
        super().__init__(n_features)
        self.aggregation = one_of("aggregation", aggregation, _REDUCTIONS)

    def transform(self, x: Features) -> Tensor:
        """``h``, computed once per node: the features themselves by default."""
        return densify(x, next(self.parameters(), None))

    def edges(self, op: Operator) -> SparseMatrix:
        """The matrix of the ``w_ij``: the adjacency by default."""
        return adjacency(op)

    def message(self, own: Tensor, other: Tensor, weight: Tensor) -> Tensor:
        """One row per edge, from ``h_i``, ``h_j`` and the column ``w_ij``."""
        return weight * other

    def aggregate(self, messages: Tensor, receivers: Tensor, n_nodes: int) -> Tensor:
        """One row per node, from the messages and the node that receives each."""
        owners = receivers[:, None].expand_as(messages)
        empty = messages.new_zeros(n_nodes, messages.shape[1])
        reduction = _REDUCTIONS[self.aggregation]
        return empty.scatter_reduce(0, owners, messages, reduction, include_self=False)

    def update(self, own: Tensor, received: Tensor) -> Tensor:
        """The output, from ``h`` and the aggregated messages."""
        return received

    def propagate(self, op: Operator, h: Tensor) -> Tensor:
        """The aggregated messages."""
        edges, kind = self.edges(op), type(self)
        is_linear = (kind.message, kind.aggregate) == (
            MessagePassing.message,
            MessagePassing.aggregate,
        )
        if is_linear and self.aggregation == "sum":
            return edges @ h
        if is_linear and self.aggregation == "mean":
            counts = torch.from_numpy(edges.starts).diff().clamp(min=1)
            return (edges @ h) / counts[:, None].to(h)
        rows, columns, weights = edges.entries(h)
        return self.aggregate(self.message(h[rows], h[columns], weights[:, None]), rows, len(h))

    def compute(self, op: Operator, x: Features) -> Tensor:
        h = self.transform(x)
        return self.update(h, self.propagate(op, h))
