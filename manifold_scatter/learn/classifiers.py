"""Families of classifiers on a fixed set of samples, for cross-validation to choose among."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from ..errors import InputError
from ..memory import require_memory
from ..solvers.svm import predict_along_path

PENALTIES = (0.1, 1.0, 10.0, 100.0, 1000.0)


class Family(Protocol):
    """Classifiers that differ in their settings and can share work."""

    n_samples: int
    settings: Sequence[dict[str, Any]]

    def predict(self, classes: np.ndarray) -> np.ndarray:
        """Train on the samples whose class is not −1, and classify all: ``(settings, n)``."""


class RbfSvms:
    """Gaussian-kernel SVMs on features that are standardised by the training samples alone.

    Columns that are constant on the training samples are dropped.

    Parameters
    ----------
    features : (n, d)
    penalties : sequence of float
        The values of ``C``.
    gammas : sequence of float
        The kernel is ``exp(−γ ‖x − y‖²)``.
    relative : bool
        Divide each ``γ`` by the number of columns, so that one grid suits any features.
    variance : float, optional
        Keep only the principal components that hold this share of the training variance.
    """

    def __init__(
        self,
        features: Any,
        penalties: Sequence[float] = PENALTIES,
        gammas: Sequence[float] = (0.03, 0.1, 0.3, 1.0, 3.0),
        *,
        relative: bool = True,
        variance: float | None = None,
    ) -> None:
        self.features = _checked_table(features, "features")
        self.n_samples = len(self.features)
        self.penalties, self.gammas = _positive(penalties, "penalties"), _positive(gammas, "gammas")
        if variance is not None and not 0 < variance <= 1:
            raise InputError(f"variance must be a share between 0 and 1, got {variance!r}")
        self.relative, self.variance = relative, variance
        self.settings = [{"C": c, "gamma": gamma} for gamma in self.gammas for c in self.penalties]

    def coordinates(self, is_training: np.ndarray) -> np.ndarray:
        """All samples in the space that the kernel measures, as fitted to the training ones."""
        training = self.features[is_training]
        mean, spread = training.mean(axis=0), training.std(axis=0)
        varies = spread > 1e-10 * abs(mean)
        scores = (self.features[:, varies] - mean[varies]) / spread[varies]
        if self.variance is None or not varies.any():
            return scores
        _, values, axes = np.linalg.svd(scores[is_training], full_matrices=False)
        shares = np.cumsum(values**2) / np.sum(values**2)
        return scores @ axes[: shares.searchsorted(self.variance) + 1].T

    def predict(self, classes: np.ndarray) -> np.ndarray:
        require_memory(16 * self.n_samples**2, f"the kernel of {self.n_samples:,} samples")
        points = self.coordinates(classes >= 0)
        distances = points @ points.T
        norms = distances.diagonal().copy()
        distances *= -2
        distances += norms
        distances += norms[:, None]
        distances = distances.clip(0, 1e30, out=distances).astype(np.float32)
        unit = max(points.shape[1], 1) if self.relative else 1
        kernel, predictions = np.empty_like(distances), []
        for gamma in self.gammas:
            # The kernel minus one keeps its digits when γ is small, and gives the same machine.
            np.expm1(np.multiply(distances, -gamma / unit, out=kernel), out=kernel)
            predictions.append(predict_along_path(kernel, classes, self.penalties))
        return np.concatenate(predictions)


class KernelSvms:
    """SVMs on a positive semidefinite ``(n, n)`` kernel, one for each penalty ``C``."""

    def __init__(self, kernel: Any, penalties: Sequence[float] = PENALTIES) -> None:
        self.kernel = _checked_table(kernel, "kernel").astype(np.float32)
        if not (
            self.kernel.shape == self.kernel.T.shape and np.allclose(self.kernel, self.kernel.T)
        ):
            raise InputError("the kernel must be a symmetric matrix")
        self.n_samples, self.penalties = len(self.kernel), _positive(penalties, "penalties")
        self.settings = [{"C": penalty} for penalty in self.penalties]

    def predict(self, classes: np.ndarray) -> np.ndarray:
        return predict_along_path(self.kernel, classes, self.penalties)


class Estimators:
    """A scikit-learn classifier or pipeline, at each point of a parameter ``grid``."""

    def __init__(self, estimator: Any, features: Any, grid: Any = None) -> None:
        from sklearn.model_selection import ParameterGrid

        self.estimator, self.features = estimator, _checked_table(features, "features")
        self.n_samples, self.settings = len(self.features), list(ParameterGrid(grid or {}))

    def predict(self, classes: np.ndarray) -> np.ndarray:
        from sklearn.base import clone

        training = self.features[classes >= 0], classes[classes >= 0]
        models = (clone(self.estimator).set_params(**setting) for setting in self.settings)
        return np.stack([model.fit(*training).predict(self.features) for model in models])


def _checked_table(table: Any, what: str) -> np.ndarray:
    values = np.asarray(table, dtype=np.float64)
    if values.ndim != 2:
        raise InputError(f"the {what} must have one row per sample, got shape {values.shape}")
    if not (is_finite := np.isfinite(values).all(axis=1)).all():
        raise InputError(f"row {is_finite.argmin()} of the {what} is NaN or infinite")
    return values


def _positive(values: Sequence[float], what: str) -> tuple[float, ...]:
    if len(values) == 0 or not all(0 < value < np.inf for value in values):
        raise InputError(f"{what} must be positive numbers, got {values!r}")
    return tuple(map(float, values))
