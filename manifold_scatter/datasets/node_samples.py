"""Built-in graphs with classes on their nodes."""

import numpy as np
import scipy.sparse

from ..graphs.networks.checks import below, whole
from .nodes import NodeDataset, Split, random_split, undirected

# Zachary (1977), "An information flow model for conflict and fission in small groups".
_FRIENDS = {
    0: (1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13, 17, 19, 21, 31), 1: (2, 3, 7, 13, 17, 19, 21, 30),
    2: (3, 7, 8, 9, 13, 27, 28), 3: (7, 12, 13), 4: (6, 10), 5: (6, 10, 16), 6: (16,), 8: (30,),
    23: (25, 27, 29), 24: (25, 27, 31), 25: (31,), 26: (29,), 28: (31,),
    32: (2, 8, 14, 15, 18, 20, 22, 23, 29, 30, 31),
    33: (8, 9, 13, 14, 15, 18, 19, 20, 22, 23, 26, 27, 28, 29, 30, 31, 32),
}  # fmt: skip
_WITH_THE_INSTRUCTOR = (0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13, 16, 17, 19, 21)

_MEAN_DEGREE = 6
_WORDS_PER_CLASS = 64
_WORDS_PER_NODE = 12
_ON_TOPIC = 0.2


def karate_club() -> NodeDataset:
    """Zachary's 34 club members, with one-hot features and the side that each took.

    The split trains on the two leaders alone, and has no validation nodes.
    """
    nodes = np.arange(34)
    graph = undirected(np.array([(u, v) for u in _FRIENDS for v in _FRIENDS[u]]), len(nodes))
    is_leader, labels = np.isin(nodes, (0, 33)), np.isin(nodes, _WITH_THE_INSTRUCTOR, invert=True)
    split = Split(is_leader, np.zeros_like(is_leader), ~is_leader)
    return NodeDataset("karate", graph, np.eye(34, dtype=np.float32), labels.astype(int), [split])


def generate_communities(
    n_nodes: int = 600, n_classes: int = 4, *, homophily: float = 0.8, seed: int = 0
) -> NodeDataset:
    """A random stand-in for a citation graph, with sparse word counts and ten splits.

    About a share ``homophily`` of the edges lies within a class. A fifth of a node's words come
    from its class's own vocabulary and the rest from anywhere, so features alone do poorly.
    """
    n_classes = whole("n_classes", n_classes, 2, 1000)
    n, rng = whole("n_nodes", n_nodes, 3 * n_classes, 10**7), np.random.default_rng(seed)
    labels = np.arange(n) % n_classes
    first = rng.integers(n, size=n * _MEAN_DEGREE // 2)
    crosses = rng.random(len(first)) >= below("homophily", homophily, 1)
    wanted = (labels[first] + crosses * rng.integers(1, n_classes, len(first))) % n_classes
    second = n_classes * rng.integers((n - 1 - wanted) // n_classes + 1) + wanted
    authors = np.repeat(np.arange(n), _WORDS_PER_NODE)
    is_on_topic = rng.random(len(authors)) < _ON_TOPIC
    topics = np.where(is_on_topic, labels[authors], rng.integers(n_classes, size=len(authors)))
    words = topics * _WORDS_PER_CLASS + rng.integers(_WORDS_PER_CLASS, size=len(authors))
    entries = np.ones(len(words), np.float32), (authors, words)
    features = scipy.sparse.csr_array(entries, shape=(n, n_classes * _WORDS_PER_CLASS))
    splits = [random_split(labels, seed=seed + number) for number in range(10)]
    graph = undirected(np.column_stack([first, second]), n)
    return NodeDataset("communities", graph, features, labels, splits)
