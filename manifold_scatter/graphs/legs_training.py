"""Training LEGS to classify graphs."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..domains.graph import Graph
from ..errors import InputError
from ..progress import task
from .legs import LEGS


def train_legs(
    model: LEGS,
    graphs: Sequence[Graph],
    signals: Sequence[Any],
    classes: Any,
    is_validation: Any,
    *,
    epochs: int = 100,
    patience: int = 10,
    batch_size: int = 128,
    learning_rate: float = 0.01,
    seed: int = 0,
) -> list[float]:
    """Train with Adam on cross-entropy, and leave ``model`` at its best epoch, ready to predict.

    ``signals`` holds one ``(n, C)`` array per graph, and ``classes`` one number from zero. The
    graphs marked in ``is_validation`` only decide when to stop: after ``patience`` epochs without
    a better accuracy. Returns that accuracy for each epoch.
    """
    is_held, numbers = np.asarray(is_validation), np.asarray(classes)
    if not len(graphs) == len(signals) == len(numbers) == len(is_held):
        raise InputError("graphs, signals, classes and is_validation must have the same length")
    if is_held.dtype != bool or is_held.all() or not is_held.any():
        raise InputError("is_validation must be a boolean mask that marks some graphs, not all")
    n_outputs = model.head[-1].out_features
    if numbers.dtype.kind not in "iu" or not 0 <= numbers.min() <= numbers.max() < n_outputs:  # type: ignore[operator]
        raise InputError(f"classes must be whole numbers from 0 to {n_outputs} − 1")
    if min(epochs, patience, batch_size) < 1:
        raise InputError("epochs, patience and batch_size must be positive")
    targets = torch.tensor(numbers, dtype=torch.int64, device=model.norm.weight.device)
    features_of = _feature_source(model, graphs, signals)
    training, validation = np.flatnonzero(~is_held), np.flatnonzero(is_held)
    optimizer = torch.optim.Adam(model.parameters(), learning_rate, fused=True)
    rng, history, best = np.random.default_rng(seed), [], model.state_dict()
    with task("Training", epochs) as advance:
        for epoch in range(epochs):
            model.train()
            for part in np.array_split(rng.permutation(training), -(-len(training) // batch_size)):
                optimizer.zero_grad()
                outputs = model.classify(features_of(part))
                torch.nn.functional.cross_entropy(outputs, targets[part]).backward()
                optimizer.step()
            model.eval()
            with torch.no_grad():
                guesses = model.classify(features_of(validation)).argmax(dim=1)
            history.append(float((guesses == targets[validation]).double().mean()))
            advance(1)
            if np.argmax(history) == epoch:
                best = copy.deepcopy(model.state_dict())
            elif epoch - np.argmax(history) >= patience:
                break
    model.load_state_dict(best)
    return history


def _feature_source(
    model: LEGS, graphs: Sequence[Graph], signals: Sequence[Any]
) -> Callable[[np.ndarray], Tensor]:
    for place, (graph, signal) in enumerate(zip(graphs, signals, strict=True)):
        if len(signal) != graph.n_nodes:
            raise InputError(f"graph {place} has {graph.n_nodes} nodes but {len(signal)} values")

    def compute(places: Any) -> Tensor:
        op = Graph.batch(graphs[i] for i in places).random_walk(device=model.norm.weight.device)
        return model.features(op, np.concatenate([signals[i] for i in places]))

    if any(parameter.requires_grad for parameter in model.scattering.parameters()):
        return compute
    return compute(range(len(graphs))).__getitem__
