"""The classical layers. Weights are ``(inputs, outputs)``, and ``dropout`` acts on the input."""

import torch
from torch import Tensor, nn

from ...errors import InputError
from ...operators.base import Operator
from .attention import attend
from .checks import below, whole
from .edges import adjacency
from .features import Features
from .matrix import SparseMatrix
from .message_passing import Dense, Layer, MessagePassing, glorot

MOST_STEPS = 1024


class GCNConv(MessagePassing):
    """``Â X Θ + b`` with ``Â = (D + I)^-1/2 (A + I) (D + I)^-1/2`` (Kipf and Welling, 2017).

    Without ``self_loops``, ``Â = D^-1/2 A D^-1/2``.
    """

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        *,
        dropout: float = 0.0,
        self_loops: bool = True,
        bias: bool = True,
    ) -> None:
        super().__init__(n_features)
        self.linear = Dense(n_features, n_outputs, dropout=dropout, bias=bias)
        self.self_loops = self_loops

    def transform(self, x: Features) -> Tensor:
        return self.linear.transform(x)

    def edges(self, op: Operator) -> SparseMatrix:
        return adjacency(op, "symmetric", loops=float(self.self_loops))

    def update(self, own: Tensor, received: Tensor) -> Tensor:
        return self.linear.shift(received)


class BasicConv(MessagePassing):
    """``x_i Θ_self + Σ_j w_ij x_j Θ_neighbour + b``, or a mean or maximum in place of the sum.

    ``linear.weight`` holds ``Θ_self`` and ``Θ_neighbour`` side by side.
    """

    def __init__(
        self, n_features: int, n_outputs: int, *, dropout: float = 0.0, aggregation: str = "sum"
    ) -> None:
        super().__init__(n_features, aggregation)
        width = whole("n_outputs", n_outputs)
        self.linear = Dense(n_features, 2 * width, dropout=dropout, bias=False)
        self.bias = nn.Parameter(torch.zeros(width))

    def compute(self, op: Operator, x: Features) -> Tensor:
        own, sent = self.linear.transform(x).chunk(2, dim=1)
        return own + self.propagate(op, sent) + self.bias


class GINConv(MessagePassing):
    """``MLP((1 + ε) x_i + Σ_j w_ij x_j)`` (Xu et al., 2019).

    The MLP is ``linear``, then ``rest``: an optional batch norm, a ReLU and a second linear map.
    The first map commutes with the sum, so it comes first, and sparse features stay sparse.
    """

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        *,
        hidden: int | None = None,
        dropout: float = 0.0,
        epsilon: float = 0.0,
        learn_epsilon: bool = True,
        batch_norm: bool = False,
    ) -> None:
        super().__init__(n_features)
        hidden = n_outputs if hidden is None else hidden
        self.linear = Dense(n_features, hidden, dropout=dropout)
        norm = nn.BatchNorm1d(hidden) if batch_norm else nn.Identity()
        self.rest = nn.Sequential(norm, nn.ReLU(), nn.Linear(hidden, whole("n_outputs", n_outputs)))
        self.epsilon = nn.Parameter(torch.tensor(float(epsilon)), requires_grad=learn_epsilon)

    def transform(self, x: Features) -> Tensor:
        return self.linear.transform(x)

    def update(self, own: Tensor, received: Tensor) -> Tensor:
        return self.rest(self.linear.shift(torch.addcmul(received, own, 1 + self.epsilon)))


class ChebConv(Layer):
    """``Σ_k T_k(2 L / λ_max − I) X Θ_k + b`` for ``k = 0..degree`` (Defferrard et al., 2016).

    ``L = I − D^-1/2 A D^-1/2``, whose eigenvalues never exceed the default ``lambda_max``.
    ``linear.weight`` holds the ``Θ_k`` side by side. Clenshaw's recurrence sums the series after
    the projection, so the products are as narrow as the output.
    """

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        degree: int = 2,
        *,
        dropout: float = 0.0,
        lambda_max: float = 2.0,
    ) -> None:
        super().__init__(n_features)
        self.degree, width = whole("degree", degree, 0, MOST_STEPS), whole("n_outputs", n_outputs)
        if below("lambda_max", lambda_max) == 0:
            raise InputError("lambda_max must be positive")
        self.lambda_max = lambda_max
        self.linear = Dense(n_features, (degree + 1) * width, dropout=dropout, bias=False)
        self.bias = nn.Parameter(torch.zeros(width))

    def compute(self, op: Operator, x: Features) -> Tensor:
        edges, scale = adjacency(op, "symmetric"), 2 / self.lambda_max
        terms = self.linear.transform(x).chunk(self.degree + 1, dim=1)
        current, previous = terms[-1], None
        for k in reversed(range(self.degree)):
            factor = 2 if k else 1
            following = torch.add(terms[k], edges @ current, alpha=-factor * scale)
            if scale != 1:
                following = torch.add(following, current, alpha=factor * (scale - 1))
            current, previous = following if previous is None else following - previous, current
        return current + self.bias


class GATConv(Layer):
    """``Σ_j α_ij x_j Θ + b`` over ``i``'s neighbours and itself (Veličković et al., 2018).

    ``α_i = softmax_j LeakyReLU(⟨x_i Θ, a_own⟩ + ⟨x_j Θ, a_other⟩)`` in each head; edge weights play
    no part. The heads are concatenated, or averaged unless ``concatenate``. ``vectors`` is
    ``(2, heads, n_outputs)``: ``a_own``, then ``a_other``.
    """

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        heads: int = 1,
        *,
        dropout: float = 0.0,
        attention_dropout: float = 0.0,
        concatenate: bool = True,
        slope: float = 0.2,
    ) -> None:
        super().__init__(n_features)
        self.vectors = glorot(2, heads, n_outputs)
        self.linear = Dense(n_features, heads * n_outputs, dropout=dropout, bias=False)
        self.bias = nn.Parameter(torch.zeros(heads * n_outputs if concatenate else n_outputs))
        self.attention_dropout = below("attention_dropout", attention_dropout, 1)
        self.concatenate, self.slope = concatenate, below("slope", slope, 1)

    def compute(self, op: Operator, x: Features) -> Tensor:
        heads, _ = self._attend(op, x)
        is_joined = self.concatenate or heads.shape[1] == 1
        return (heads.flatten(1) if is_joined else heads.mean(dim=1)) + self.bias

    def attention(self, domain: object, x: object = None) -> tuple[Tensor, Tensor]:
        """The pairs ``(i, j)`` as ``(2, entries)``, and their ``α_ij`` as ``(entries, heads)``."""
        op, features = self.inputs(domain, x)
        _, weights = self._attend(op, features)
        return torch.stack(adjacency(op, loops=1.0).entries(weights)[:2]), weights

    def _attend(self, op: Operator, x: Features) -> tuple[Tensor, Tensor]:
        z = self.linear.transform(x).unflatten(1, self.vectors.shape[1:])
        rate = self.attention_dropout if self.training else 0.0
        return attend(adjacency(op, loops=1.0), z, self.vectors, self.slope, rate)
