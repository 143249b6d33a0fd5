"""Signals by name, and the operator and default signals that go with graphs."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..operators.base import Operator
from . import nodes

# (n,) or (n, C) values, or (n,) values for each of some named channels.
Channels = np.ndarray | Mapping[str, np.ndarray]
Descriptor = Callable[[Any, Operator], Channels]


@dataclass(frozen=True)
class Recipe:
    """How features are made on one kind of domain.

    Attributes
    ----------
    name : str
        What the domains are called, in the plural.
    operator : str
        The domain's method that builds the default operator.
    descriptors : mapping
        The signals that can be computed, by name. They must not depend on the order of the
        points, and in a batch each member's values must be its own.
    defaults : tuple of str
        The signals used when none are named. Without any, the domain's own are used.
    n_scales : int
    families : mapping
        Signals that take a number, as in ``triangles:3``.
    """

    name: str
    operator: str
    descriptors: Mapping[str, Descriptor]
    defaults: tuple[str, ...]
    n_scales: int
    families: Mapping[str, Callable[[Any, Operator, Any], Channels]]


def _constant(domain: Any, op: Operator) -> np.ndarray:
    return np.ones(op.n_points)


GRAPHS = Recipe(
    "graphs",
    "random_walk",
    {
        "constant": _constant,
        "degree": lambda graph, op: nodes.degree(graph),
        "log_degree": lambda graph, op: np.log1p(graph.degrees),
        "clustering": lambda graph, op: nodes.clustering(graph),
        "eccentricity": lambda graph, op: nodes.eccentricity(graph),
        "triangles": lambda graph, op: nodes.triangles(graph, 0),
    },
    defaults=("constant", "log_degree", "clustering"),
    n_scales=5,
    families={"triangles": lambda graph, op, steps: nodes.triangles(graph, steps)},
)


def named_signal(name: str, domain: Any, op: Operator, recipe: Recipe) -> Channels:
    """The domain's own signal of that name, or else the one that is computed under it."""
    stored = getattr(domain, "signals", {})
    if name in stored:
        return stored[name]
    if name in recipe.descriptors:
        return recipe.descriptors[name](domain, op)
    family, _, argument = name.partition(":")
    if family in recipe.families and re.fullmatch(r"\d*\.?\d+", argument):
        number = int(argument) if argument.isdecimal() else float(argument)
        return recipe.families[family](domain, op, number)
    choices = ", ".join(map(str, [*stored, *recipe.descriptors])) or "none"
    raise InputError(f"there is no signal {name!r}; the choices are {choices}")
