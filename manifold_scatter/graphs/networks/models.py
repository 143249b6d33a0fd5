"""Whole networks, from node features ``(n, n_features)`` to scores ``(n, n_outputs)``.

``dropout`` acts between the layers, and on the features too unless ``input_dropout`` is given.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from ...operators.base import Operator
from ...transforms.bank import Bank
from ..training import evaluating
from .checks import below, one_of, whole
from .dropout import ACTIVATIONS, activate
from .features import Features
from .hybrid_layers import HybridConv, Paths, ResidualConv, ScatteringAttention
from .layers import BasicConv, ChebConv, GATConv, GCNConv, GINConv
from .message_passing import Dense, Layer

_MOST_LAYERS = 1024


class Model(Layer):
    """A network that remembers how it was built, so that it can be saved and built again.

    ``classes`` holds the classes' names once it has been trained on labels that are text.
    """

    arguments: tuple[tuple[Any, ...], dict[str, Any]]
    classes: list[str] | None = None

    def __new__(cls, *positional: Any, **named: Any) -> "Model":
        model = super().__new__(cls)
        model.arguments = positional, named
        return model


class Stack(Model):
    """Layers in sequence, with ``dropout(σ(h)^power)`` between them."""

    def __init__(
        self,
        layers: Sequence[Layer],
        n_outputs: int,
        activation: str = "relu",
        dropout: float = 0.0,
        power: int = 1,
    ) -> None:
        super().__init__(layers[0].n_features)
        self.layers: Any = nn.ModuleList(layers)
        self.n_outputs, self.activation = n_outputs, one_of("activation", activation, ACTIVATIONS)
        self.dropout, self.power = below("dropout", dropout, 1), whole("power", power)

    def compute(self, op: Operator, x: Features) -> Tensor:
        first, *others = self.layers
        h, rate = first.compute(op, x), self.dropout if self.training else 0.0
        for layer in others:
            h = layer.compute(op, activate(h, self.activation, rate, self.power))
        return h


def _chain(
    layer: Callable[..., Layer],
    sizes: tuple[int, int, int, int],
    rates: tuple[float, float | None],
    **options: Any,
) -> list[Layer]:
    n_features, n_outputs, hidden, n_layers = sizes
    widths = [n_features, *[hidden] * (whole("n_layers", n_layers, 1, _MOST_LAYERS) - 1), n_outputs]
    return [
        layer(*pair, dropout=0.0 if place else _input_rate(*rates), **options)
        for place, pair in enumerate(pairwise(widths))
    ]


def _input_rate(dropout: float, input_dropout: float | None) -> float:
    return dropout if input_dropout is None else input_dropout


class MLP(Stack):
    """Dense layers: the baseline that ignores the edges."""

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        *,
        hidden: int = 64,
        n_layers: int = 2,
        dropout: float = 0.5,
        input_dropout: float | None = None,
    ) -> None:
        layers = _chain(Dense, (n_features, n_outputs, hidden, n_layers), (dropout, input_dropout))
        super().__init__(layers, n_outputs, "relu", dropout)


class GNN(Stack):
    """The basic network, of :class:`BasicConv` layers with self and neighbour weights."""

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        *,
        hidden: int = 16,
        n_layers: int = 2,
        dropout: float = 0.5,
        input_dropout: float | None = None,
        aggregation: str = "sum",
    ) -> None:
        sizes = n_features, n_outputs, hidden, n_layers
        layers = _chain(BasicConv, sizes, (dropout, input_dropout), aggregation=aggregation)
        super().__init__(layers, n_outputs, "relu", dropout)


class GIN(Stack):
    """:class:`GINConv` layers, each with a two-layer MLP of ``hidden`` units."""

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        *,
        hidden: int = 32,
        n_layers: int = 2,
        dropout: float = 0.0,
        input_dropout: float | None = None,
        batch_norm: bool = False,
    ) -> None:
        sizes, rates = (n_features, n_outputs, hidden, n_layers), (dropout, input_dropout)
        layers = _chain(GINConv, sizes, rates, hidden=hidden, batch_norm=batch_norm)
        super().__init__(layers, n_outputs, "relu", dropout)


class GCN(Stack):
    """:class:`GCNConv` layers. The defaults are those of Kipf and Welling."""

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        *,
        hidden: int = 16,
        n_layers: int = 2,
        dropout: float = 0.5,
        input_dropout: float | None = None,
        self_loops: bool = True,
        activation: str = "relu",
    ) -> None:
        sizes = n_features, n_outputs, hidden, n_layers
        layers = _chain(GCNConv, sizes, (dropout, input_dropout), self_loops=self_loops)
        super().__init__(layers, n_outputs, activation, dropout)


class ChebNet(Stack):
    """:class:`ChebConv` layers with polynomials of the given ``degree``."""

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        *,
        hidden: int = 16,
        n_layers: int = 2,
        degree: int = 2,
        dropout: float = 0.5,
        input_dropout: float | None = None,
    ) -> None:
        sizes = n_features, n_outputs, hidden, n_layers
        layers = _chain(ChebConv, sizes, (dropout, input_dropout), degree=degree)
        super().__init__(layers, n_outputs, "relu", dropout)


class GAT(Stack):
    """:class:`GATConv` layers of ``heads × hidden`` units. The defaults are the published ones.

    The last layer averages ``output_heads``. ``attention_dropout`` is ``dropout`` unless given.
    """

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        *,
        hidden: int = 8,
        heads: int = 8,
        output_heads: int = 1,
        n_layers: int = 2,
        dropout: float = 0.6,
        input_dropout: float | None = None,
        attention_dropout: float | None = None,
    ) -> None:
        layers, rate = [], _input_rate(dropout, input_dropout)
        for left in reversed(range(whole("n_layers", n_layers, 1, _MOST_LAYERS))):
            layers.append(
                GATConv(
                    n_features,
                    *((hidden, heads) if left else (n_outputs, output_heads)),
                    dropout=rate,
                    attention_dropout=_input_rate(dropout, attention_dropout),
                    concatenate=left > 0,
                )
            )
            n_features, rate = hidden * heads, 0.0
        super().__init__(layers, n_outputs, "elu", dropout)


class ScGCN(Stack):
    """Scattering GCN: a :class:`HybridConv`, ``|·|^power``, and a :class:`ResidualConv`.

    ``hidden`` is the channels' ``widths``. ``paths=()`` leaves out the band-pass channels.
    """

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        *,
        hidden: int | Sequence[int] = 16,
        powers: Sequence[int] = (1, 2, 3),
        paths: Paths = (1, 3),
        power: int = 1,
        activation: str = "abs",
        alpha: float = 0.5,
        steps: int = 1,
        smoothing: str = "walk",
        dropout: float = 0.5,
        input_dropout: float | None = None,
        self_loops: bool = True,
        wavelets: Bank | None = None,
    ) -> None:
        rate = _input_rate(dropout, input_dropout)
        hybrid = HybridConv(
            n_features,
            hidden,
            powers,
            paths,
            dropout=rate,
            wavelets=wavelets,
            self_loops=self_loops,
        )
        output = ResidualConv(hybrid.n_outputs, n_outputs, alpha, steps=steps, smoothing=smoothing)
        super().__init__([hybrid, output], n_outputs, activation, dropout, power)


class GSAN(Stack):
    """The scattering attention network: :class:`ScatteringAttention`, ReLU, :class:`ResidualConv`.

    ``paths=()`` leaves out the band-pass channels.
    """

    def __init__(
        self,
        n_features: int,
        n_outputs: int,
        *,
        hidden: int = 16,
        heads: int = 4,
        powers: Sequence[int] = (1, 2, 3),
        paths: Paths = (1, 2, 3),
        alpha: float = 0.5,
        steps: int = 1,
        smoothing: str = "walk",
        dropout: float = 0.5,
        input_dropout: float | None = None,
        self_loops: bool = True,
        wavelets: Bank | None = None,
    ) -> None:
        attention = ScatteringAttention(
            n_features,
            hidden,
            heads,
            powers,
            paths,
            dropout=_input_rate(dropout, input_dropout),
            wavelets=wavelets,
            self_loops=self_loops,
        )
        output = ResidualConv(heads * hidden, n_outputs, alpha, steps=steps, smoothing=smoothing)
        super().__init__([attention, output], n_outputs, "relu", dropout)

    def band_ratio(self, domain: Any, x: Any = None) -> Tensor:
        """Each node's attention on band-pass channels over that on low-pass ones: ``(n,)``."""
        layer = self.layers[0]
        with evaluating(self):
            weights = layer.attention(domain, x).sum(dim=2)
        n_low = len(layer.channels.powers)
        return weights[:, n_low:].sum(dim=1) / weights[:, :n_low].sum(dim=1)
