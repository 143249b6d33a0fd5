"""Saved models: an ``.npz`` of plain arrays and a JSON description, so loading runs no code."""

import inspect
import json
import os
from typing import Any

import numpy as np
import torch
from torch import nn

from ..errors import InputError
from ..io.archives import read_arrays, write_arrays
from .legs import LEGS
from .links import GraphAutoencoder
from .networks.pooling import GraphClassifier
from .recipes import MODELS
from .training import seeded

FORMAT_VERSION = 1

_KINDS: list[Any] = [*MODELS.values(), GraphClassifier, GraphAutoencoder, LEGS]
_BUILT_IN = {kind.__name__: kind for kind in _KINDS}
_PREFIX = "weights/"


def save_model(path: str | os.PathLike[str], model: nn.Module) -> None:
    """Store a model's weights, its classes' names and, for a built-in model, its settings."""
    try:
        recipe = json.loads(json.dumps(model, default=_describe))
    except TypeError:  # a module or a bank of the user's own
        recipe = None
    record = json.dumps({"recipe": recipe, "classes": getattr(model, "classes", None)})
    weights = {_PREFIX + name: values for name, values in model.state_dict().items()}
    write_arrays(path, {"format_version": FORMAT_VERSION, "model": record, **weights})


def load_model(path: str | os.PathLike[str], into: nn.Module | None = None) -> Any:
    """A saved model, ready to predict. One that is not built in is loaded ``into`` a new copy."""
    arrays = read_arrays(path)
    if not {"format_version", "model"} <= arrays.keys():
        raise InputError(f"{path}: not a model saved by manifold-scatter")
    if (version := str(arrays["format_version"])) != str(FORMAT_VERSION):
        raise InputError(
            f"{path}: format version {version[:20]}; only {FORMAT_VERSION} can be read"
        )
    try:
        weights = {
            name.removeprefix(_PREFIX): torch.from_numpy(values)
            for name, values in arrays.items()
            if name.startswith(_PREFIX)
        }
        with seeded(0):  # building draws weights, which must not advance the user's generator
            record = json.loads(str(arrays["model"]), object_hook=_build)
        model = record["recipe"] if into is None else into
        classes = record["classes"] and np.array(record["classes"]).tolist()
    except (ValueError, TypeError, KeyError, AttributeError, RuntimeError) as error:
        raise InputError(f"{path}: damaged: {' '.join(str(error).split())[:200]}") from None
    if not isinstance(model, nn.Module):
        raise InputError(f"{path}: not a built-in model; build it as before and pass it as into=")
    expected = model.state_dict()
    for name in sorted(expected.keys() | weights.keys()):
        stored, wanted = (tuple(s[name].shape) if name in s else None for s in (weights, expected))
        if stored != wanted:
            raise InputError(
                f"{path}: {name!r} has shape {stored} there, and {wanted} in the model"
            )
        if not weights[name].isfinite().all():
            raise InputError(f"{path}: the weights {name!r} are NaN or infinite")
    if type(record["recipe"]) is type(into) and _settings(record["recipe"]) != _settings(into):
        raise InputError(f"{path}: it was saved with other settings; load it without into=")
    if into is None:
        model.to(next(weights[name].dtype for name, _ in model.named_parameters()))
    model.load_state_dict(weights)
    model.classes = classes
    return model.eval()


def _settings(value: Any) -> Any:
    """A built-in model's arguments by name, defaults included, in a form that compares."""
    if isinstance(value, list | tuple | range):
        return list(map(_settings, value))
    if type(value) not in _KINDS:
        return value
    positional, named = value.arguments
    bound = inspect.signature(value.__init__).bind(*positional, **named)
    bound.apply_defaults()
    return {name: _settings(argument) for name, argument in bound.arguments.items()}


def _describe(value: Any) -> Any:
    if isinstance(value, np.generic | range):
        return np.asarray(value).tolist()
    if _BUILT_IN.get(type(value).__name__) is not type(value):
        raise TypeError
    return {"kind": type(value).__name__, "arguments": value.arguments}


def _build(entry: dict[str, Any]) -> Any:
    if "kind" not in entry:
        return entry
    positional, named = entry["arguments"]
    return _BUILT_IN[entry["kind"]](*positional, **named)
