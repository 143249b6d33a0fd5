"""Linear discriminants on the logarithms of scattering moments."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..memory import require_memory
from .classifiers import _checked_table, _positive

# In order of preference, which settles ties.
SHRINKAGES = (0.1, 0.01, 1.0, 0.001, 10.0)
# Logarithms that spread by less than this, which is one per cent, are not scaled up.
_LEAST_SPREAD = 0.01
_FLOOR_IN_TOLERANCES = 100


def log_moments(
    moments: np.ndarray, tolerance: float = 1e-6, powers: Sequence[float] = (1, 2, 3, 4)
) -> np.ndarray:
    """``log(m^(1/q) + floor)`` of ``(items, paths, channels, powers)`` moments, in that shape.

    The floor is a hundred times the filters' ``tolerance``, relative to the size of the item's
    own signal. A path that vanishes up to the tolerance thus moves its logarithm by one per cent
    at most, whatever the rounding.
    """
    sizes = moments ** (1 / np.asarray(powers, np.float64))
    norms = sizes[:, :1, :, min(1, len(powers) - 1), None]
    return np.log(sizes + np.maximum(_FLOOR_IN_TOLERANCES * tolerance * norms, 1e-30))


class LinearRule(NamedTuple):
    """Gives a row ``x`` the one of ``classes`` with the largest ``weights @ x + offsets``."""

    classes: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return self.classes[(rows @ self.weights.T + self.offsets).argmax(axis=1)]


class Discriminants:
    """Fisher's linear discriminants with equal priors, for :func:`log_moments`: ``(n, d)``.

    Columns are standardised by the training samples, but a spread below 0.01 counts as 0.01. Each
    of ``shrinkages`` is added to the diagonal of the covariance within classes. One Gram matrix,
    of the samples or of the columns, serves them all.
    """

    def __init__(self, features: Any, shrinkages: Sequence[float] = SHRINKAGES) -> None:
        self.features = _checked_table(features, "features")
        self.n_samples, self.shrinkages = len(self.features), _positive(shrinkages, "shrinkages")
        self.settings: Sequence[dict[str, Any]] = [
            {"shrinkage": shrinkage} for shrinkage in self.shrinkages
        ]

    def fit(self, classes: np.ndarray) -> list[LinearRule]:
        """A rule for each setting, from the samples whose class is not −1."""
        require_memory(4 * self.features.nbytes, f"classifying {self.n_samples:,} samples")
        scores = self.features[classes >= 0]
        present, members = np.unique(classes[classes >= 0], return_inverse=True)
        center, spread = scores.mean(axis=0), np.maximum(scores.std(axis=0), _LEAST_SPREAD)
        scores -= center
        scores /= spread
        means = np.eye(len(present))[members].T @ scores / np.bincount(members)[:, None]
        scores -= means[members]
        scores /= len(scores) ** 0.5
        is_wide = len(scores) < scores.shape[1]
        variances, axes = np.linalg.eigh(scores @ scores.T if is_wide else scores.T @ scores)
        along = (means @ scores.T if is_wide else means) @ axes
        rules = []
        for shrinkage in self.shrinkages:
            weights = along / (variances + shrinkage) @ axes.T
            if is_wide:  # Woodbury's identity
                weights = (means - weights @ scores) / shrinkage
            offsets = -0.5 * (weights * means).sum(axis=1) - weights @ (center / spread)
            rules.append(LinearRule(present, weights / spread, offsets))
        return rules

    def predict(self, classes: np.ndarray) -> np.ndarray:
        return np.stack([rule(self.features) for rule in self.fit(classes)])
