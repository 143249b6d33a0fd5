"""Labels, and the subsets of nodes or graphs that are trained and validated on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError


@dataclass(frozen=True)
class Targets:
    """Checked labels: class ``numbers`` (−1 where unknown), their ``names`` if they were text,
    and the places of the ``train`` and ``validation`` items."""

    numbers: np.ndarray
    names: list[Any] | None
    train: np.ndarray
    validation: np.ndarray

    @property
    def n_classes(self) -> int:
        """Counted without the labels of other items, which must not influence training."""
        return int(self.numbers[np.concatenate([self.train, self.validation])].max()) + 1

    def decode(self, numbers: np.ndarray) -> np.ndarray:
        """Class numbers as the labels were given."""
        return numbers if self.names is None else np.array(self.names)[numbers]


def check_targets(
    labels: Any, train: Any, validation: Any, n: int, item: str = "node", test: Any = None
) -> Targets:
    """Refuse labels and subsets that do not fit ``n`` items, or each other.

    ``train`` and ``validation`` are boolean masks or lists of places. ``train=None`` is every
    labelled item outside the validation and ``test`` sets.
    """
    numbers, names = class_numbers(labels, n, item)
    held = np.zeros(0, np.int64) if validation is None else _places(validation, n, "validation")
    if train is None:
        chosen = np.setdiff1d(np.flatnonzero(numbers >= 0), held)
        if test is not None:
            chosen = np.setdiff1d(chosen, _places(test, n, "test"))
    else:
        chosen = _places(train, n, "training")
    if not len(chosen):
        raise InputError(f"the training set is empty; it needs at least one labelled {item}")
    if validation is not None and not len(held):
        raise InputError("the validation set is empty; pass validation=None to train without one")
    if len(both := np.intersect1d(chosen, held)):
        raise InputError(f"{item} {both[0]} is in both the training and the validation set")
    for what, places in (("training", chosen), ("validation", held)):
        if len(unknown := places[numbers[places] < 0]):
            raise InputError(f"{item} {unknown[0]} is in the {what} set, but has no label")
    return Targets(numbers, names, chosen, held)


def class_numbers(labels: Any, n: int, item: str = "node") -> tuple[np.ndarray, list[Any] | None]:
    """Whole numbers from zero, or text. Negative numbers, NaN, None and ``""`` mean unknown.

    Labels that are all −1 or +1 are two classes.
    """
    values = _as_array(labels)
    if values.shape not in ((n,), (n, 1)):
        raise InputError(f"{n} {item}s need {n} labels, got shape {values.shape}")
    values = values.reshape(n)
    if values.dtype.kind in "OU" and any(isinstance(value, str) for value in values):
        import pandas as pd

        texts = ["" if pd.isna(value) else str(value) for value in values.tolist()]
        names = sorted(set(texts) - {""})
        number = {"": -1} | {name: place for place, name in enumerate(names)}
        return np.array([number[text] for text in texts], np.int64), names
    try:
        values = values.astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"labels must be whole numbers or text, got {values.dtype}") from None
    if set(values[~np.isnan(values)]) == {-1, 1}:
        return np.where(np.isnan(values), -1, values > 0), [-1, 1]
    values[np.isnan(values) | (values < 0)] = -1
    if (is_odd := (values != np.floor(values)) | (values >= 2**31)).any():
        place = int(is_odd.argmax())
        raise InputError(
            f"{item} {place} has the label {values[place]:g}, which is no class number"
        )
    return values.astype(np.int64), None


def _places(subset: Any, n: int, what: str) -> np.ndarray:
    values = _as_array(subset)
    if values.dtype == bool:
        if values.shape != (n,):
            raise InputError(f"the {what} mask must have shape ({n},), got {values.shape}")
        return np.flatnonzero(values)
    if values.ndim != 1 or (values.size and values.dtype.kind not in "iu"):
        raise InputError(f"the {what} set must be a boolean mask or a list of whole numbers")
    if values.size and not 0 <= values.min() <= values.max() < n:
        raise InputError(f"the {what} set has numbers outside 0 to {n - 1}")
    places = np.unique(values).astype(np.int64)
    if len(places) < len(values):
        raise InputError(f"the {what} set repeats a number; if it is a mask, make it boolean")
    return places


def _as_array(values: Any) -> np.ndarray:
    if hasattr(values, "detach"):
        return values.detach().cpu().numpy()
    is_text = isinstance(values, list | tuple) and any(isinstance(value, str) for value in values)
    try:
        return np.asarray(values, object if is_text else None)  # NaN must not become "nan"
    except ValueError:
        raise InputError("labels and masks must be flat lists or arrays") from None
