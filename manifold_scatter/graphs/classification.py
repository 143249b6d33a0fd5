"""Training networks to classify nodes or whole graphs, and predicting with them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ..domains.graph import Graph
from ..domains.graph_interchange import as_graph
from ..errors import InputError
from .labels import Targets, check_targets
from .legs import LEGS
from .networks.checks import below, whole
from .networks.features import as_matrix, densify, drop_nodes, resolve_inputs
from .networks.message_passing import Layer
from .training import History, Schedule, evaluating, fit

# The consistency term's targets are the model's own probabilities, squared and renormalised.
_SHARPNESS = 2.0
_RAMP_EPOCHS = 50


def train_nodes(
    model: nn.Module,
    domain: Any,
    x: Any = None,
    labels: Any = None,
    train: Any = None,
    validation: Any = None,
    *,
    consistency: float = 0.0,
    balance: bool = False,
    node_dropout: float = 0.0,
    **schedule: Any,
) -> History:
    """Train on the cross-entropy of the ``train`` nodes; validation accuracy is the score.

    Parameters
    ----------
    model
        Maps an operator and features to ``(n, classes)``.
    domain
        A graph, a mesh or an operator. PyTorch Geometric data also supplies the arguments that
        are left out, from ``x``, ``y``, ``train_mask`` and ``val_mask``; its ``test_mask``
        is kept out of a default training set.
    x : (n, C)
    labels : (n,)
        Class numbers from zero, or text; −1, NaN or ``""`` where unknown.
    train, validation
        Boolean masks or node numbers. By default all other labelled nodes are trained on.
    consistency : float
        The weight of a term on all nodes that needs no label: the squared distance from the
        probabilities under dropout to the sharpened ones without it, as of the last epoch.
    balance : bool
        Centre each class's score in those targets, so that no class can grow by feeding on itself.
    node_dropout : float
        The share of nodes whose features are all dropped in a training step.
    **schedule
        See :class:`Schedule`.
    """
    plan, weight = Schedule.of(schedule), below("consistency", consistency)
    rate = below("node_dropout", node_dropout, 1)
    tested = None
    if hasattr(domain, "edge_index"):
        labels = getattr(domain, "y", None) if labels is None else labels
        train = getattr(domain, "train_mask", None) if train is None else train
        if validation is None:
            validation = getattr(domain, "val_mask", getattr(domain, "valid_mask", None))
        tested = getattr(domain, "test_mask", None)
    inputs = model_inputs(model, domain, x)
    targets = check_targets(labels, train, validation, inputs[0].n_points, test=tested)
    with evaluating(model):
        clean = _one_row_each(model(*inputs), inputs[0].n_points, "node")
    classes = _classes_for(model, clean, targets)
    chosen, held = (torch.from_numpy(p).to(classes) for p in (targets.train, targets.validation))
    epoch = 0

    def losses() -> Iterator[Tensor]:
        nonlocal clean, epoch
        op, features = inputs
        scores = model(op, drop_nodes(features, rate) if rate else features)
        loss = cross_entropy(scores.index_select(0, chosen), classes[chosen])
        if weight:
            if validation is None:
                with evaluating(model):
                    clean = model(*inputs)
            # With the classes first, softmax vectorises over the nodes.
            teacher = clean.T - clean.T.mean(dim=1, keepdim=True) if balance else clean.T
            gap = scores.T.softmax(dim=0) - (_SHARPNESS * teacher).softmax(dim=0)
            loss = loss + weight * min(1, epoch / _RAMP_EPOCHS) / len(scores) * gap.square().sum()
        epoch += 1
        yield loss

    def validate() -> tuple[float, float]:
        nonlocal clean
        clean = model(*inputs)
        return _loss_and_accuracy(clean.index_select(0, held), classes[held])

    return fit(model, losses, None if validation is None else validate, plan)


def train_graphs(
    model: nn.Module,
    graphs: Sequence[Any],
    signals: Sequence[Any] | None = None,
    labels: Any = None,
    train: Any = None,
    validation: Any = None,
    *,
    batch_size: int = 128,
    **schedule: Any,
) -> History:
    """Train a model with one output row per graph, such as a ``GraphClassifier`` or ``LEGS``.

    ``signals`` holds each graph's ``(n, C)`` features. PyTorch Geometric graphs supply them and
    the labels themselves. The rest is as for :func:`train_nodes`, with graphs in place of nodes.
    """
    plan = Schedule.of(schedule, epochs=100, patience=20, weight_decay=0.0)
    graphs = _members(graphs)
    if labels is None and all(getattr(graph, "y", None) is not None for graph in graphs):
        labels = [graph.y.squeeze().tolist() for graph in graphs]
    targets = check_targets(labels, train, validation, len(graphs), "graph")
    batch = _batch_source(model, graphs, signals)
    with evaluating(model):
        classes = _classes_for(model, batch(targets.train[:1])(), targets)
    held = [batch(places) for places in _batches(targets.validation, batch_size)]

    def losses() -> Iterator[Tensor]:
        order = targets.train[torch.randperm(len(targets.train)).numpy()]
        for places in _batches(order, batch_size):
            yield cross_entropy(batch(places)(), classes[places])

    def validate() -> tuple[float, float]:
        scores = torch.cat([compute() for compute in held])
        return _loss_and_accuracy(scores, classes[targets.validation])

    return fit(model, losses, validate if held else None, plan)


def predict_nodes(
    model: nn.Module, domain: Any, x: Any = None, *, probabilities: bool = False
) -> np.ndarray:
    """Each node's class, as the labels were given, or the ``(n, classes)`` probabilities."""
    with evaluating(model):
        op, features = model_inputs(model, domain, x)
        scores = _one_row_each(model(op, features), op.n_points, "node")
    return _predictions(model, scores, probabilities)


def predict_graphs(
    model: nn.Module,
    graphs: Sequence[Any],
    signals: Sequence[Any] | None = None,
    *,
    probabilities: bool = False,
    batch_size: int = 512,
) -> np.ndarray:
    """Each graph's class, as the labels were given, or the ``(graphs, classes)`` probabilities."""
    graphs = _members(graphs)
    batch = _batch_source(model, graphs, signals)
    with evaluating(model):
        scores = [batch(places)() for places in _batches(np.arange(len(graphs)), batch_size)]
    return _predictions(model, torch.cat(scores), probabilities)


def model_inputs(model: nn.Module, domain: Any, x: Any) -> tuple[Any, Any]:
    """An operator, and features in the form that ``model`` takes fastest."""
    if isinstance(model, Layer):
        return model.inputs(domain, x)
    like = next(model.parameters(), None)
    op, features = resolve_inputs(domain, x, None, like)
    return op, densify(features, like)


def _members(graphs: Any) -> Sequence[Any]:
    if isinstance(graphs, Graph):
        return graphs.unbatch()
    return graphs.to_data_list() if hasattr(graphs, "to_data_list") else graphs


def _one_row_each(scores: Tensor, count: int, item: str) -> Tensor:
    if scores.ndim != 2 or len(scores) != count:
        example = "GCN" if item == "node" else "GraphClassifier(model, n_classes)"
        raise InputError(
            f"this needs a model with one row of scores per {item}, such as {example}; "
            f"for {count} {item}(s) it gave shape {tuple(scores.shape)}"
        )
    return scores


def _classes_for(model: nn.Module, scores: Tensor, targets: Targets) -> Tensor:
    """The class numbers on the model's device. The model learns their names."""
    if targets.n_classes > scores.shape[-1]:
        raise InputError(
            f"the labels need {targets.n_classes} outputs (classes are numbered from 0), "
            f"but the model has {scores.shape[-1]}"
        )
    model.classes = targets.names  # type: ignore[assignment]
    return torch.from_numpy(targets.numbers).to(scores.device)


def _loss_and_accuracy(scores: Tensor, classes: Tensor) -> tuple[float, float]:
    hits = (scores.argmax(dim=1) == classes).sum().item()
    return cross_entropy(scores, classes).item(), hits / len(classes)


def _predictions(model: nn.Module, scores: Tensor, probabilities: bool) -> np.ndarray:
    names: Any = getattr(model, "classes", None)
    scores = scores if names is None else scores[:, : len(names)]
    if not scores.isfinite().all():
        raise InputError("the model's scores overflow; scale the features as in training")
    if probabilities:
        return scores.softmax(dim=1).cpu().numpy()
    numbers = scores.argmax(dim=1).cpu().numpy()
    return numbers if names is None else np.array(names)[numbers]


def _batches(places: np.ndarray, size: int) -> list[np.ndarray]:
    """Batches of equal size, since a last small one would upset batch norms."""
    count = -(-len(places) // whole("batch_size", size))
    return np.array_split(places, count) if count else []


def _batch_source(
    model: Any, graphs: Sequence[Any], signals: Sequence[Any] | None
) -> Callable[[np.ndarray], Callable[[], Tensor]]:
    """A function that prepares a batch, and returns a function that scores it."""
    if signals is None:
        signals = [
            g.signals.get("x") if isinstance(g, Graph) else getattr(g, "x", None) for g in graphs
        ]
    if not 0 < len(graphs) == len(signals) or any(signal is None for signal in signals):
        raise InputError(f"need one or more graphs with a signal each, got {len(graphs)} graphs")
    members, values = [], []
    for place, (graph, signal) in enumerate(zip(graphs, signals, strict=True)):
        try:
            members.append(as_graph(graph))
            values.append(as_matrix(signal))
        except InputError as error:
            raise InputError(f"graph {place}: {error}") from None
        if values[-1].shape != (expected := (members[-1].n_nodes, values[0].shape[1])):
            raise InputError(f"graph {place}: its signal is {values[-1].shape}, not {expected}")
    device = next(model.parameters()).device

    def inputs(places: Any) -> tuple[Any, Any]:
        op = Graph.batch(members[place] for place in places).random_walk(device=device)
        parts = [values[place] for place in places]
        if any(map(scipy.sparse.issparse, parts)):
            return model_inputs(
                model, op, scipy.sparse.vstack(list(map(scipy.sparse.csr_array, parts)))
            )
        return model_inputs(model, op, np.concatenate(parts))

    if isinstance(model, LEGS) and not any(p.requires_grad for p in model.scattering.parameters()):
        features = model.features(*inputs(range(len(members))))  # fixed scales: scatter once
        return lambda places: partial(model.classify, features[places])

    def score(op: Any, x: Any, count: int) -> Tensor:
        return _one_row_each(model(op, x), count, "graph")

    return lambda places: partial(score, *inputs(places), len(places))
