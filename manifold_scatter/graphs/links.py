"""Link prediction with a graph autoencoder (Kipf and Welling, 2016)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from ..domains.graph import Graph, checked_indices
from ..domains.graph_interchange import as_graph
from ..errors import InputError
from ..operators.base import Operator
from .networks.checks import below, whole
from .networks.features import Features
from .networks.models import Model, Stack
from .training import History, Schedule, evaluating, fit


@dataclass(frozen=True)
class Links:
    """Held-out ``edges``, and as many ``non_edges``: ``(m, 2)`` node numbers each."""

    edges: np.ndarray
    non_edges: np.ndarray


@dataclass(frozen=True)
class EdgeSplit:
    """The ``graph`` of the training edges, which is all that a model may see, and the rest."""

    graph: Graph
    validation: Links
    test: Links


def split_edges(
    graph: Any, validation: float = 0.05, test: float = 0.1, *, seed: int = 0
) -> EdgeSplit:
    """Hold out these shares of the edges, each in both directions.

    The non-edges are uniform among the pairs that the whole graph does not join, and no pair is
    in two sets. The graph's signals are left behind, since they may derive from its edges.
    """
    graph = _single_graph(graph)
    pairs, weights = graph.to_edges()
    shares = below("validation", validation, 1), below("test", test, 1)
    counts = [max(round(share * len(pairs)), share > 0) for share in shares]
    if sum(counts) >= len(pairs):
        raise InputError(f"holding out {sum(counts)} of {len(pairs)} edges leaves none to train on")
    rng, absent = np.random.default_rng(whole("seed", seed, 0, 2**63 - 1)), _NonEdges(graph)
    if absent.count < sum(counts):
        raise InputError(f"the graph has {absent.count} non-edges, but {sum(counts)} are needed")
    *held, kept = np.split(rng.permutation(len(pairs)), np.cumsum(counts))
    drawn = np.split(absent.at(rng.choice(absent.count, sum(counts), replace=False)), counts[:1])
    rest = Graph.from_edges(pairs[kept], weights[kept], n_nodes=graph.n_nodes, labels=graph.labels)
    return EdgeSplit(
        rest, *(Links(pairs[p], others) for p, others in zip(held, drawn, strict=True))
    )


class GraphAutoencoder(Model):
    """Embeddings ``z`` from any node model; the chance of an edge is ``sigmoid(⟨z_i, z_j⟩)``."""

    def __init__(self, encoder: Stack) -> None:
        if not isinstance(encoder, Stack):
            raise InputError(f"the encoder must be a node model such as GCN, got {encoder!r}")
        super().__init__(encoder.n_features)
        self.encoder = encoder

    def compute(self, op: Operator, x: Features) -> Tensor:
        return self.encoder.compute(op, x)

    def decode(self, embeddings: Tensor, pairs: Any) -> Tensor:
        """The logits of ``(m, 2)`` pairs of node numbers."""
        first, second = torch.as_tensor(pairs, device=embeddings.device).long().unbind(dim=1)
        return (embeddings.index_select(0, first) * embeddings.index_select(0, second)).sum(dim=1)


def train_links(model: GraphAutoencoder, split: EdgeSplit, x: Any, **schedule: Any) -> History:
    """Train on the training edges against fresh non-edges; the validation AUC is the score.

    Those non-edges are drawn from the training graph alone: avoiding the held-out edges would
    tell the model which they are. For ``schedule`` see :class:`Schedule`.
    """
    if not (isinstance(model, GraphAutoencoder) and isinstance(split, EdgeSplit)):
        raise InputError("train_links takes a GraphAutoencoder and the result of split_edges")
    plan = Schedule.of(schedule, weight_decay=0.0)
    inputs, absent = model.inputs(split.graph, x), _NonEdges(split.graph)
    edges, rng = split.graph.to_edges()[0], np.random.default_rng(plan.seed)
    if not absent.count:
        raise InputError("the graph is complete, so there is no non-edge to learn from")

    def losses() -> Iterator[Tensor]:
        ranks = np.sort(rng.integers(absent.count, size=len(edges)))  # sorted ones are found faster
        yield _loss(*_logits(model, model.compute(*inputs), Links(edges, absent.at(ranks))))

    def validate() -> tuple[float, float]:
        logits = _logits(model, model.compute(*inputs), split.validation)
        return _loss(*logits).item(), _area_under_curve(*logits)

    return fit(model, losses, validate if len(split.validation.edges) else None, plan)


def predict_links(model: GraphAutoencoder, graph: Any, x: Any, pairs: Any) -> np.ndarray:
    """The chance of an edge for each of ``(m, 2)`` pairs of node numbers."""
    wanted = np.asarray(pairs.cpu() if isinstance(pairs, Tensor) else pairs)
    if wanted.ndim != 2 or wanted.shape[1] != 2:
        raise InputError(f"pairs must have shape (m, 2), got {wanted.shape}")
    with evaluating(model):
        embeddings = model(graph, x)
        logits = model.decode(embeddings, checked_indices(wanted, len(embeddings)))
    return logits.double().sigmoid().cpu().numpy()


def score_links(model: GraphAutoencoder, split: EdgeSplit, x: Any) -> dict[str, float]:
    """The ``auc`` and the ``average-precision`` on the test pairs."""
    from sklearn.metrics import average_precision_score

    if not len(split.test.edges):
        raise InputError("the split has no test edges")
    with evaluating(model):
        present, absent = _logits(model, model(split.graph, x), split.test)
    is_edge = np.arange(len(present) + len(absent)) < len(present)
    precision = average_precision_score(is_edge, torch.cat([present, absent]).cpu().numpy())
    return {"auc": _area_under_curve(present, absent), "average-precision": float(precision)}


class _NonEdges:
    """The pairs ``i < j`` without an edge, by rank, so that no draw is ever rejected."""

    def __init__(self, graph: Graph) -> None:
        n, pairs = graph.n_nodes, graph.to_edges()[0].astype(np.int64)
        rows = np.arange(n, dtype=np.int64)
        self._firsts = rows * (2 * n - rows - 1) // 2
        taken = np.sort(self._firsts[pairs[:, 0]] + pairs[:, 1] - pairs[:, 0] - 1)
        self._free_before = taken - np.arange(len(taken))
        self.count = n * (n - 1) // 2 - len(taken)

    def at(self, ranks: np.ndarray) -> np.ndarray:
        places = ranks + self._free_before.searchsorted(ranks, "right")
        rows = self._firsts.searchsorted(places, "right") - 1
        return np.column_stack([rows, places - self._firsts[rows] + rows + 1])


def _single_graph(graph: Any) -> Graph:
    graph = as_graph(graph)
    if graph.n_graphs > 1:
        raise InputError("links are predicted within one graph, not a batch")
    return graph


def _logits(model: GraphAutoencoder, embeddings: Tensor, links: Links) -> tuple[Tensor, Tensor]:
    return model.decode(embeddings, links.edges), model.decode(embeddings, links.non_edges)


def _loss(present: Tensor, absent: Tensor) -> Tensor:
    return softplus(-present).mean() + softplus(absent).mean()


def _area_under_curve(present: Tensor, absent: Tensor) -> float:
    """The chance that an edge outscores a non-edge; a tie counts half."""
    scores, ordered = present.cpu().numpy(), np.sort(absent.cpu().numpy())
    beaten = ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")
    return float(beaten.mean() / (2 * len(ordered)))
