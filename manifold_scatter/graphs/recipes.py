"""Recipes for node classification, and a search among them that sees validation nodes only.

A *recipe* is a flat dictionary: ``model`` (a name in :data:`MODELS`), ``normalize`` (0, or the
order of :func:`normalize_rows`), the options of :func:`train_nodes`, and the model's settings.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from ..errors import InputError
from ..operators.signals import resolve_device
from .classification import train_nodes
from .labels import check_targets
from .networks import models
from .networks.checks import one_of, whole
from .networks.features import as_features, normalize_rows
from .training import History, Schedule, seeded

MODELS: dict[str, Callable[..., models.Stack]] = {
    "mlp": models.MLP,
    "gnn": models.GNN,
    "gin": models.GIN,
    "gcn": models.GCN,
    "chebnet": models.ChebNet,
    "gat": models.GAT,
    "sc-gcn": models.ScGCN,
    "gsan": models.GSAN,
}
_TRAINING = {"consistency", "balance", "node_dropout", *(entry.name for entry in fields(Schedule))}

Recipe = dict[str, Any]


def train_recipe(
    recipe: Mapping[str, Any],
    graph: Any,
    x: Any,
    labels: Any,
    train: Any,
    validation: Any,
    *,
    seed: int = 0,
    device: Any = None,
) -> tuple[models.Stack, Any, History]:
    """The trained model, the features as it takes them, and the history.

    ``seed`` decides the initial weights too.
    """
    settings = dict(recipe)
    kind = MODELS[one_of("model", settings.pop("model", None), MODELS)]
    order = settings.pop("normalize", 0)
    options = {name: settings.pop(name) for name in _TRAINING & settings.keys()}
    options["seed"] = seed
    features = as_features(normalize_rows(x, order) if order else x)
    targets = check_targets(labels, train, validation, features.shape[0])
    with seeded(seed + 1):  # not the stream that dropout will use
        try:
            model = kind(
                features.shape[1], len(targets.names or ()) or targets.n_classes, **settings
            )
        except TypeError as error:
            raise InputError(f"the recipe does not fit its model: {error}") from None
    model.to(resolve_device(device))
    return (
        model,
        features,
        train_nodes(model, graph, features, labels, train, validation, **options),
    )


@dataclass
class Trial:
    """A recipe, and its validation score in each run so far."""

    recipe: Recipe
    scores: list[float] = field(default_factory=list)

    @property
    def score(self) -> float:
        return float(np.mean(self.scores))


def search(
    score: Callable[[Recipe, int], float],
    starts: Sequence[Recipe],
    space: Mapping[str, Sequence[Any]],
    *,
    n_trials: int = 20,
    n_runs: int = 1,
    n_finalists: int = 3,
    n_final_runs: int = 4,
    seed: int = 0,
) -> list[Trial]:
    """Local random search. Returns every trial, the winner first.

    After the ``starts``, each trial takes one of the three best so far and redraws two of its
    entries from ``space``. Each is scored by ``score(recipe, run)`` on runs ``0..n_runs − 1``. The
    best of many noisy scores is partly luck, so the finalists go on to ``n_final_runs`` runs.
    """
    if not starts or not space or not all(map(len, space.values())):
        raise InputError("a search needs a recipe to start from, and choices for each setting")
    rng, trials = np.random.default_rng(seed), dict[str, Trial]()

    def extend(trial: Trial, runs: int) -> Trial:
        trial.scores += [score(trial.recipe, run) for run in range(len(trial.scores), runs)]
        return trial

    def ranked() -> list[Trial]:
        return sorted(trials.values(), key=lambda trial: (-len(trial.scores), -trial.score))

    for draw in range(100 * whole("n_trials", n_trials)):  # a small space may run out of recipes
        if draw < len(starts):
            recipe = dict(starts[draw])
        else:
            recipe = dict(ranked()[min(rng.geometric(0.5), 3, len(trials)) - 1].recipe)
            for name in rng.permutation(list(space))[:2].tolist():
                others = [v for v in space[name] if v != recipe.get(name)] or space[name]
                recipe[name] = others[int(rng.integers(len(others)))]
        if (key := json.dumps(recipe, sort_keys=True)) not in trials:
            trials[key] = extend(Trial(recipe), whole("n_runs", n_runs))
        if len(trials) == n_trials:
            break
    for trial in ranked()[:n_finalists]:
        extend(trial, n_final_runs)
    return ranked()
