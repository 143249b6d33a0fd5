"""A classifier of shapes that chooses its own signals, and measures its own accuracy."""

import json
import os
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from ..domains.topology import first_equal_row, lowest_connected
from ..errors import InputError, report_repair
from ..io.results import load_arrays, save_arrays
from ..operators.base import DEFAULT_TOLERANCE
from ..operators.signals import resolve_dtype
from ..transforms.readouts import Moments
from .cache import FEATURES_VERSION
from .classifiers import Family
from .discriminants import Discriminants, LinearRule, log_moments
from .features import ScatteringFeatures
from .items import as_items
from .validation import Evaluation, assign_folds, nested_cross_validation

_CONTENT = "shape classifier"
_ALL = "all signals"


class ShapeClassifier(ClassifierMixin, BaseEstimator):
    """Linear discriminants on the logarithms of scattering moments; also for spheres and graphs.

    :meth:`fit` runs a nested cross-validation. Its inner folds choose among each signal alone and
    all together, and the shrinkage. The choice that they make most often is then trained on
    everything.

    Parameters
    ----------
    features : ScatteringFeatures, optional
        With a read-out of moments.
    n_folds : int
        Or the number of groups, if that is smaller.
    runs : int
        Cross-validations, each with other folds.
    seed : int

    Attributes
    ----------
    features_ : ScatteringFeatures
    classes_ : (K,)
    choice_ : dict
        The signal and the shrinkage in use.
    scores_ : (runs,)
        The share of the items that were classified correctly while held out.
    descriptor_scores_ : (runs,)
        The same for the moments of the signals themselves, without scattering.
    evaluations_ : list of Evaluation
    confusion_ : (K, K)
        How often an item of the row's class was given the column's, over all runs.
    """

    def __init__(
        self,
        features: ScatteringFeatures | None = None,
        *,
        n_folds: int = 5,
        runs: int = 5,
        seed: int = 0,
    ) -> None:
        self.features = features
        self.n_folds = n_folds
        self.runs = runs
        self.seed = seed

    def fit(self, X: Any, y: Any, groups: Any = None) -> "ShapeClassifier":
        """Train on items with labels ``y``. Items of one group are always held out together."""
        features = ScatteringFeatures() if self.features is None else clone(self.features)
        items = as_items(X)
        check_labels(y, groups, len(items))
        return self.fit_table(features.fit(items), np.asarray(features.transform(items)), y, groups)

    def fit_table(
        self, features: ScatteringFeatures, table: np.ndarray, y: Any, groups: Any = None
    ) -> "ShapeClassifier":
        """:meth:`fit`, given the ``table`` that the fitted ``features`` have already made."""
        self.features_, labels = features, check_labels(y, groups, len(table))
        self.classes_, classes = np.unique(labels, return_inverse=True)
        groups = _with_copies(table, labels, groups)

        def evaluate(families: Mapping[str, Family]) -> tuple[list[Evaluation], np.ndarray]:
            found = repeated_validation(
                families, labels, groups, n_folds=self.n_folds, runs=self.runs, seed=self.seed
            )
            return found, np.array([np.mean(run.predictions == labels) for run in found])

        self.descriptor_scores_ = evaluate(signal_families(features, table, order=0))[1]
        families = signal_families(features, table)
        self.evaluations_, self.scores_ = evaluate(families)
        self.confusion_ = np.zeros(2 * self.classes_.shape, np.int64)
        for run in self.evaluations_:
            np.add.at(self.confusion_, (classes, self.classes_.searchsorted(run.predictions)), 1)

        choices = [choice for run in self.evaluations_ for choice in run.choices]
        name = Counter(choice["family"] for choice in choices).most_common(1)[0][0]
        shrinkages = Counter(c["shrinkage"] for c in choices if c["family"] == name)
        self.choice_ = {"signal": name, "shrinkage": shrinkages.most_common(1)[0][0]}
        (rule,) = Discriminants(families[name].features, [self.choice_["shrinkage"]]).fit(classes)
        weights = np.zeros((len(self.classes_), *_logs(features, table[:1]).shape[1:]))
        chosen = weights[:, :, _channel_ranges(features)[name]]
        chosen[:] = rule.weights.reshape(chosen.shape)
        self._rule = LinearRule(self.classes_, weights.reshape(len(weights), -1), rule.offsets)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """A label for each item."""
        check_is_fitted(self)
        return self.predict_table(np.asarray(self.features_.transform(X)))

    def predict_table(self, table: np.ndarray) -> np.ndarray:
        """A label for each row that ``features_`` has made."""
        return self._rule(_logs(self.features_, table).reshape(len(table), -1))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an ``.npz`` of plain arrays, which holds no pickle and no shape."""
        check_is_fitted(self)
        record = {
            "features": self.features_.settings(),
            "reading": _given(self.features_.reading),
            "choice": self.choice_,
        }
        arrays = self._rule._asdict() | {
            "scores": self.scores_,
            "features_version": FEATURES_VERSION,
            "record": json.dumps(record),
        }
        save_arrays(path, _CONTENT, arrays, None, None)

    @classmethod
    def load(cls, path: str | os.PathLike[str], **options: Any) -> "ShapeClassifier":
        """A saved classifier. ``options``, such as ``n_jobs`` or ``cache``, go to its features.

        Files are read as they were in training, but for the arguments that ``reading`` sets.
        """
        arrays = load_arrays(path, _CONTENT, None, None)
        if str(arrays.get("features_version")) != str(FEATURES_VERSION):
            raise InputError(f"{path}: made for another version of the features; train it again")
        ScatteringFeatures(**options)  # a misspelt option is not the file's fault
        try:
            record = json.loads(str(arrays["record"]))
            options["reading"] = record["reading"] | _given(options.get("reading"))
            self = cls(ScatteringFeatures.from_settings(record["features"], **options))
            self.features_, self.choice_ = self.features, dict(record["choice"])  # type: ignore[assignment]
            self._rule = rule = LinearRule(*(arrays[name] for name in LinearRule._fields))
            self.classes_, self.scores_ = rule.classes, arrays["scores"]
            shape = len(rule.classes), len(self.features_.get_feature_names_out())
            if (rule.weights.shape, rule.offsets.shape) != (shape, shape[:1]):
                raise ValueError
            if not (np.isfinite(rule.weights).all() and np.isfinite(rule.offsets).all()):
                raise ValueError
        except (KeyError, TypeError, ValueError, AttributeError):
            raise InputError(f"{path}: damaged: its parts do not make a classifier") from None
        return self


def signal_families(
    features: ScatteringFeatures, table: np.ndarray, order: int | None = None
) -> dict[str, Discriminants]:
    """Discriminants on each signal and on all, from the paths up to ``order``; by default all."""
    paths = [len(path.bands) for path in features.scattering_.paths]
    kept = len(paths) if order is None else np.searchsorted(paths, order, "right")
    logs = _logs(features, np.reshape(table, (len(table), len(paths), -1))[:, :kept])
    return {
        name: Discriminants(logs[:, :, channels].reshape(len(logs), -1))
        for name, channels in _channel_ranges(features).items()
    }


def repeated_validation(
    families: Mapping[str, Family],
    labels: Any,
    groups: Any = None,
    *,
    n_folds: int = 5,
    runs: int = 5,
    seed: int = 0,
    vote: bool = False,
) -> list[Evaluation]:
    """:func:`nested_cross_validation` on the folds of each seed in turn."""
    if runs < 1:
        raise InputError(f"runs must be positive, got {runs!r}")
    count = min(n_folds, len(labels if groups is None else set(groups)))
    splits = (assign_folds(labels, count, groups=groups, seed=seed + run) for run in range(runs))
    return [nested_cross_validation(families, labels, folds, vote=vote) for folds in splits]


def check_labels(y: Any, groups: Any, count: int) -> np.ndarray:
    """The labels as an array, if they and the groups allow a nested cross-validation."""
    labels = np.asarray(y)
    units = np.arange(count) if groups is None else np.asarray(groups)
    for what, values in (("label", labels), ("group", units)):
        if values.shape != (count,):
            raise InputError(f"{count} items need as many {what}s, got shape {values.shape}")
        if any(is_missing := [value is None or value != value for value in values.tolist()]):
            raise InputError(f"the {what} of item {is_missing.index(True)} is missing")
    labels, unit = np.array(labels.tolist()), "item" if groups is None else "group"
    if len(set(labels)) < 2:
        raise InputError("classification needs at least two classes")
    if len(set(units)) < 3:
        raise InputError(f"nested cross-validation needs at least three {unit}s")
    if lonely := _confined(labels, units):
        cause = f"has only one {unit}, so it is never trained on while it is held out"
        if len(lonely) == len(set(labels)):
            raise InputError(f"every class {cause}")
        report_repair(f"each of the classes {', '.join(map(str, lonely[:10]))} {cause}")
    return labels


def _given(reading: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (reading or {}).items() if value is not None}


def _confined(labels: np.ndarray, groups: np.ndarray) -> list[Any]:
    """The classes that lie within one group."""
    counts = Counter(label for label, _ in set(zip(labels.tolist(), groups.tolist(), strict=True)))
    return sorted(label for label, count in counts.items() if count == 1)


def _with_copies(table: np.ndarray, labels: np.ndarray, groups: Any) -> Any:
    """Groups that also keep copies together, which would otherwise be tested on themselves."""
    rows, originals = np.arange(len(table)), first_equal_row(np.asarray(table, np.float64))
    if not (n_copies := np.count_nonzero(originals != rows)):
        return groups
    _, first, members = np.unique(
        rows if groups is None else groups, return_index=True, return_inverse=True
    )
    joint = lowest_connected(np.c_[np.r_[rows, rows], np.r_[originals, first[members]]], len(rows))
    is_possible = len(set(joint)) >= 3 and _confined(labels, joint) == _confined(labels, members)
    report_repair(
        f"{n_copies} of the items are exact copies of others; "
        + ("they are held out together" if is_possible else "the accuracy flatters the classifier")
    )
    return joint if is_possible else groups


def _logs(features: ScatteringFeatures, table: np.ndarray) -> np.ndarray:
    readout = features.scattering_.readout
    if not isinstance(readout, Moments):
        raise InputError("this classifier needs the read-out 'moments' or 'integrals'")
    moments = np.reshape(table, (len(table), -1, len(features.channels_), len(readout.powers)))
    return log_moments(moments, DEFAULT_TOLERANCE[resolve_dtype(features.dtype)], readout.powers)


def _channel_ranges(features: ScatteringFeatures) -> dict[str, slice]:
    ends = np.cumsum([0, *features.widths_]).tolist()
    names = [s if isinstance(s, str) else f"signal{i}" for i, s in enumerate(features.signals_)]
    ranges = dict(zip(names, map(slice, ends, ends[1:]), strict=True))
    return ranges | ({_ALL: slice(None)} if len(ranges) > 1 else {})
