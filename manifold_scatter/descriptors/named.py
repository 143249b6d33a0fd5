"""Signals by name, and the operator and default signals that go with each kind of domain."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..operators.base import Operator
from . import nodes

# From a domain and its operator to (n,) or (n, C) values.
Descriptor = Callable[[Any, Operator], np.ndarray]


@dataclass(frozen=True)
class Recipe:
    """How features are made on one kind of domain.

    Attributes
    ----------
    operator : str
        The domain's method that builds the default operator.
    descriptors : mapping
        The signals that can be computed, by name. They must not depend on the order of the
        points, and in a batch each member's values must be its own.
    defaults : tuple of str
        The signals used when none are named.
    n_scales : int
    """

    operator: str
    descriptors: Mapping[str, Descriptor]
    defaults: tuple[str, ...]
    n_scales: int


def _constant(domain: Any, op: Operator) -> np.ndarray:
    return np.ones(op.n_points)


def _radius(shape: Any, op: Operator) -> np.ndarray:
    """The distance to the centroid, relative to its root mean square."""
    points = shape.vertices if hasattr(shape, "vertices") else shape.points
    volume = op.integrate(np.ones(op.n_points))
    squares = np.square(points - op.integrate(points) / volume).sum(axis=1)
    return np.sqrt(squares * volume / op.integrate(squares))


GRAPHS = Recipe(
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
)
SHAPES = Recipe("laplacian", {"radius": _radius}, defaults=("radius",), n_scales=8)


def named_signal(name: str, domain: Any, op: Operator, recipe: Recipe) -> np.ndarray:
    """The domain's own signal of that name, or else the one that is computed under it."""
    stored = getattr(domain, "signals", {})
    if name in stored:
        return stored[name]
    if name in recipe.descriptors:
        return recipe.descriptors[name](domain, op)
    if recipe is GRAPHS and (within := re.fullmatch(r"triangles:(\d+)", name)):
        return nodes.triangles(domain, int(within[1]))
    choices = ", ".join(map(str, [*stored, *recipe.descriptors]))
    raise InputError(f"there is no signal {name!r}; the choices are {choices}")
