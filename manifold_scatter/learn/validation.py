"""Nested cross-validation: settings are chosen without the samples that they are scored on."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from ..errors import InputError
from ..progress import task
from .classifiers import Family


@dataclass(frozen=True)
class Evaluation:
    """The outcome of :func:`nested_cross_validation`.

    Attributes
    ----------
    scores : (folds,)
        The accuracy on each outer fold.
    predictions : (n,)
        Each sample's label as predicted while its fold was held out.
    choices : list of dict
        For each outer fold, the family and setting with the best inner accuracy.
    """

    scores: np.ndarray
    predictions: np.ndarray
    choices: list[dict[str, Any]]


def assign_folds(
    labels: Any, n_folds: int = 10, *, groups: Any = None, stratify: bool = True, seed: int = 0
) -> np.ndarray:
    """A fold number for each sample, ``(n,)``. Samples of one group share a fold.

    With ``stratify``, each class is spread evenly over the folds.
    """
    classes = np.unique(np.asarray(labels), return_inverse=True)[1]
    if groups is not None and len(groups) != len(classes):
        raise InputError(f"there are {len(classes)} labels but {len(groups)} groups")
    count, unit = (len(classes), "samples") if groups is None else (len(set(groups)), "groups")
    if not (isinstance(n_folds, numbers.Integral) and 2 <= n_folds <= count):
        raise InputError(f"cannot split {count} {unit} into {n_folds!r} folds")
    rng, folds = np.random.default_rng(seed), np.empty(len(classes), np.int64)
    if groups is None:
        order = rng.permutation(count)
        order = order[classes[order].argsort(kind="stable")] if stratify else order
        folds[order] = np.arange(count) % n_folds
        return folds
    members = np.unique(np.asarray(groups), return_inverse=True)[1]
    contents = np.zeros((count, classes.max() + 1))
    np.add.at(contents, (members, classes if stratify else 0), 1)
    filled, order = np.zeros((n_folds, contents.shape[1])), rng.permutation(count)
    homes = np.empty(count, np.int64)
    # The largest groups first, each to the fold that has least of what it brings.
    for group in order[(-contents[order].sum(axis=1)).argsort(kind="stable")]:
        homes[group] = np.lexsort((filled.sum(axis=1), filled @ contents[group]))[0]
        filled[homes[group]] += contents[group]
    return homes[members]


def nested_cross_validation(
    families: Family | Mapping[str, Family],
    labels: Any,
    folds: Any = None,
    *,
    vote: bool = False,
    n_jobs: int | None = None,
) -> Evaluation:
    """Accuracy on each fold of the classifier that the other folds choose.

    Each remaining fold in turn validates the machines trained on the rest. A machine trained
    without folds ``a`` and ``b`` serves both as ``a``'s inner split ``b`` and the reverse, which
    halves the work.

    Parameters
    ----------
    families : Family, or mapping from names to families
        Such as :class:`RbfSvms`. The inner folds choose among all their settings.
    labels : (n,)
    folds : (n,), optional
        Each sample's fold, as from :func:`assign_folds`; ten stratified folds by default.
    vote : bool
        Let each inner split pick its own machine, and those machines vote, as the scattering
        papers do. By default the setting that is best over all splits is trained again.
    n_jobs : int, optional
        Threads; as many as torch uses by default.
    """
    named = dict(families) if isinstance(families, Mapping) else {"": families}
    names, classes, folds = _checked(list(named.values()), labels, folds)
    n_folds = folds.max() + 1
    pairs = list(combinations(range(n_folds), 2))
    jobs = [(family, np.isin(folds, pair)) for pair in pairs for family in named.values()]
    results = iter(_predict_held_out(jobs, classes, n_jobs))
    inner = {}  # (fold that is predicted, the other fold left out) to (settings, samples)
    for a, b in pairs:
        joint = np.concatenate([next(results) for _ in named])
        owners = folds[np.isin(folds, (a, b))]
        inner[a, b], inner[b, a] = joint[:, owners == a], joint[:, owners == b]

    options = [(name, s) for name, family in named.items() for s in range(len(family.settings))]
    predictions, chosen = np.empty_like(classes), []
    for fold in range(n_folds):
        others = [other for other in range(n_folds) if other != fold]
        hits = np.array([(inner[o, fold] == classes[folds == o]).sum(axis=1) for o in others])
        chosen.append(options[hits.sum(axis=0).argmax()])
        if vote:
            picks = zip(others, hits.argmax(axis=1), strict=True)
            ballots = np.stack([inner[fold, other][best] for other, best in picks], axis=1)
            tally = (ballots[..., None] == np.arange(len(names))).sum(axis=1)
            predictions[folds == fold] = tally.argmax(axis=1)
    if not vote:
        jobs = [(named[name], folds == fold) for fold, (name, _) in enumerate(chosen)]
        for fold, result in enumerate(_predict_held_out(jobs, classes, n_jobs)):
            predictions[folds == fold] = result[chosen[fold][1]]
    return Evaluation(
        np.bincount(folds, predictions == classes) / np.bincount(folds),
        names[predictions],
        [({"family": name} if name else {}) | named[name].settings[s] for name, s in chosen],
    )


def accuracy_by_training_size(
    family: Family,
    labels: Any,
    training_folds: Sequence[int],
    folds: Any = None,
    *,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Test accuracy with each number of training folds, ``(sizes, folds)``.

    Each fold in turn validates; the folds after it train, and all the rest test.
    """
    _, classes, folds = _checked([family], labels, folds)
    n_folds = folds.max() + 1
    if not all(0 < size < n_folds - 1 for size in training_folds):
        raise InputError(f"of {n_folds} folds, 1 to {n_folds - 2} can train; got {training_folds}")
    turns = [(size, (folds - turn) % n_folds) for size in training_folds for turn in range(n_folds)]
    jobs = [(family, (ranks == 0) | (ranks > size)) for size, ranks in turns]
    scores = []
    for (_, ranks), (_, is_held), result in zip(
        turns, jobs, _predict_held_out(jobs, classes, n_jobs), strict=True
    ):
        hits, validates = result == classes[is_held], ranks[is_held] == 0
        scores.append(hits[hits[:, validates].sum(axis=1).argmax(), ~validates].mean())
    return np.reshape(scores, (len(training_folds), n_folds))


def _checked(
    families: Sequence[Family], labels: Any, folds: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The classes' names, and each sample's class and fold, both numbered from zero."""
    values = np.asarray(labels)
    if not families or any(values.shape != (family.n_samples,) for family in families):
        sizes = [family.n_samples for family in families]
        raise InputError(f"labels of shape {values.shape} do not go with {sizes} samples")
    if (values != values).any():
        raise InputError(f"label {(values != values).argmax()} is missing")
    names, classes = np.unique(values, return_inverse=True)
    if len(names) < 2:
        raise InputError("classification needs at least two classes")
    given = assign_folds(classes, min(10, len(classes))) if folds is None else np.asarray(folds)
    distinct, numbered = np.unique(given, return_inverse=True)
    if given.shape != values.shape or len(distinct) < 3:
        raise InputError("every sample needs a fold, and nesting needs at least three folds")
    return names, classes, numbered


def _predict_held_out(
    jobs: Sequence[tuple[Family, np.ndarray]], classes: np.ndarray, n_jobs: int | None
) -> list[np.ndarray]:
    """``(settings, held-out samples)`` for each job. A family never sees those samples' classes."""
    from joblib import Parallel, delayed

    from ..jit import thread_count

    def predict(family: Family, is_held: np.ndarray) -> np.ndarray:
        return family.predict(np.where(is_held, -1, classes))[:, is_held].astype(np.int32)

    results = []
    pool = Parallel(n_jobs or thread_count(), prefer="threads", return_as="generator")
    with task("Cross-validation", len(jobs)) as advance:
        for result in pool(delayed(predict)(*job) for job in jobs):
            results.append(result)
            advance(1)
    return results
