"""A graph with features and classes on its nodes, and its splits."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..domains.edges import simple_adjacency
from ..domains.graph import Graph, checked_indices
from ..errors import InputError
from ..graphs.labels import class_numbers
from ..graphs.networks.checks import whole


class Split(NamedTuple):
    """Three boolean masks of shape ``(n,)``."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class NodeDataset:
    """What node classification needs.

    Attributes
    ----------
    features : (n, C)
        An array or a SciPy sparse matrix, as the source has them: nothing is normalised.
    labels : (n,)
        Class numbers, with −1 where unknown.
    splits : list of Split
    classes : list of str, optional
        The name of each class number.
    """

    name: str
    graph: Graph
    features: Any
    labels: np.ndarray
    splits: list[Split]
    classes: list[str] | None = None

    def __post_init__(self) -> None:
        n = self.graph.n_nodes
        if self.features.ndim != 2 or self.features.shape[0] != n or self.labels.shape != (n,):
            raise InputError(
                f"{n} nodes do not go with features of shape {self.features.shape} and labels of "
                f"shape {self.labels.shape}"
            )
        for split in self.splits:
            if any(mask.shape != (n,) for mask in split) or np.sum(split, axis=0).max() > 1:
                raise InputError(f"a split must be three masks of {n} nodes that do not overlap")

    @property
    def n_features(self) -> int:
        return self.features.shape[1]

    @property
    def n_classes(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def named_labels(self) -> np.ndarray:
        """The labels by name, with ``""`` where unknown: a model trained on them predicts names."""
        return self.labels if self.classes is None else np.array([*self.classes, ""])[self.labels]

    def __repr__(self) -> str:
        return (
            f"NodeDataset({self.name}, {self.graph}, {self.n_features} features, "
            f"{self.n_classes} classes, {len(self.splits)} split(s))"
        )


def random_split(
    labels: Any, train: int | float = 20, validation: int | float = 30, *, seed: int = 0
) -> Split:
    """Draw training and validation nodes from each class; the other labelled nodes are the test.

    Whole numbers count nodes per class, and numbers below one are shares of each class. A class
    too small for the counts gives a third of its nodes to each part, and at least one to training.
    """
    classes, _ = class_numbers(labels, len(labels))
    for what, size in (("train", train), ("validation", validation)):
        if not (isinstance(size, float) and 0 < size < 1):
            whole(what, size, int(what == "train"))
    if isinstance(train, float) and isinstance(validation, float) and train + validation > 1:
        raise InputError(f"the shares {train} and {validation} add up to more than one")
    parts, rng = np.full(len(classes), -1), np.random.default_rng(whole("seed", seed, 0, 2**63 - 1))
    for number in np.unique(classes[classes >= 0]):
        members = rng.permutation(np.flatnonzero(classes == number))
        counts = [round(size * len(members)) if size < 1 else size for size in (train, validation)]
        if train >= 1 and sum(counts) >= len(members):
            counts = [min(count, len(members) // 3) for count in counts]
        bounds = np.cumsum([max(counts[0], 1), counts[1]])
        parts[members] = bounds.searchsorted(np.arange(len(members)), "right")
    return Split(*(parts == part for part in range(3)))


def undirected(pairs: np.ndarray, n_nodes: int) -> Graph:
    """The graph of a benchmark's ``(m, 2)`` links, without their directions, loops and repeats."""
    first, second = checked_indices(pairs, n_nodes).T
    matrix = simple_adjacency(
        (first, second), None, range(n_nodes), directed=False, symmetrize=None, report=False
    )
    return Graph.from_valid(matrix)
