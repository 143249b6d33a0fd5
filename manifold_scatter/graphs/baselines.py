"""Node classifiers without a network. Each returns a class for every node, as labels were given.

``labels``, ``train`` and ``validation`` are as for :func:`~manifold_scatter.graphs.train_nodes`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg

from ..errors import InputError, ToleranceError
from ..memory import require_memory
from ..transforms.scattering import Scattering
from ..transforms.wavelets import Wavelets
from .labels import Targets, check_targets, class_numbers
from .networks.checks import below, one_of, whole
from .networks.edges import as_operator, edges_of
from .networks.features import as_matrix, resolve_inputs

_TOLERANCE = 1e-10


def label_propagation(graph: Any, labels: Any, train: Any = None) -> np.ndarray:
    """The harmonic extension of the training labels (Zhu et al., 2003).

    A class's score is the chance that a random walk first meets a label of that class. With few
    labels, walks forget where they began and one class would win everywhere, so each class's
    scores are scaled to its share of the training labels (the paper's class mass normalisation).
    A node in a component without labels takes the commonest class.
    """
    edges, targets, sources, is_reached = _problem(graph, labels, train)
    is_free = is_reached & ~sources.any(axis=1)
    laplacian = scipy.sparse.diags_array(edges.sum(axis=1)) - edges
    chances = _solve(laplacian.tocsr()[is_free][:, is_free], edges[is_free] @ sources)
    sources[is_free] = chances * sources.sum(axis=0) / chances.sum(axis=0).clip(min=_TOLERANCE)
    return _decide(sources, targets, is_reached)


def absorbing_walks(
    graph: Any, labels: Any, train: Any = None, *, absorption: float = 1e-3
) -> np.ndarray:
    """Partially absorbing random walks (Wu et al., 2012).

    A walk stops at node ``i`` with chance ``a / (a + d_i)``, so ``a (a I + D − A)⁻¹`` says where
    walks end. A node takes the class whose training nodes absorb the most, on average.
    """
    if below("absorption", absorption) == 0:
        raise InputError("absorption must be positive")
    edges, targets, sources, is_reached = _problem(graph, labels, train)
    matrix = scipy.sparse.diags_array(edges.sum(axis=1) + absorption) - edges
    scores = _solve(matrix.tocsr(), sources / sources.sum(axis=0).clip(min=1))
    scores[targets.train] = sources[targets.train]
    return _decide(scores, targets, is_reached)


def node_scattering(domain: Any, x: Any = None, *, n_components: int = 64) -> np.ndarray:
    """Each node's scattering coefficients of order two, path by path: ``(n, 7 · components)``.

    Wide features are first reduced to ``n_components`` by a truncated SVD, which sees no label.
    The coefficients are ``Φ U[p] x``, for a bank of three scales.
    """
    from sklearn.utils.extmath import randomized_svd

    op, features = resolve_inputs(domain, x, None, None)
    values = as_matrix(features)
    if min(values.shape) > whole("n_components", n_components):
        values = values @ randomized_svd(values, n_components, random_state=0)[2].T
    signal = values.toarray() if scipy.sparse.issparse(values) else values
    scattering = Scattering(Wavelets(n_scales=3), readout="windowed")
    return np.concatenate(list(scattering(op, signal)), axis=1)


def node_svm(
    x: Any,
    labels: Any,
    train: Any = None,
    validation: Any = None,
    *,
    penalties: Sequence[float] = (1.0, 10.0, 100.0, 0.1),
) -> np.ndarray:
    """A Gaussian-kernel SVM on the rows of ``x``, such as those of :func:`node_scattering`.

    The kernel's width is the mean squared distance between training nodes. The validation nodes
    choose among the ``penalties``; without them the first is used.
    """
    from sklearn.metrics.pairwise import euclidean_distances
    from sklearn.svm import SVC

    values = as_matrix(x)
    targets = check_targets(labels, train, validation, values.shape[0])
    classes, held = targets.numbers, targets.validation
    if len(np.unique(classes[targets.train])) < 2:
        raise InputError("an SVM needs two or more classes in the training set")
    require_memory(24 * len(classes) * len(targets.train), "the SVM's kernel")
    kernel = euclidean_distances(values, values[targets.train], squared=True)
    np.exp(kernel / -(kernel[targets.train].mean() or 1), out=kernel)
    machines = [
        SVC(C=penalty, kernel="precomputed").fit(kernel[targets.train], classes[targets.train])
        for penalty in (penalties if len(held) else penalties[:1])
    ]
    scores = [machine.score(kernel[held], classes[held]) for machine in machines if len(held)]
    return targets.decode(machines[int(np.argmax(scores or 0))].predict(kernel))


def homophily(graph: Any, labels: Any, kind: str = "edge") -> float:
    """How often neighbours share a class, over the edges whose ends both have a label.

    ``"edge"`` is the share of those edges within a class. ``"node"`` is the mean of that share
    over nodes. ``"adjusted"`` rescales the first so that chance gives 0 (Platonov et al., 2023).
    """
    one_of("kind", kind, ("edge", "node", "adjusted"))
    op = as_operator(graph)
    classes, _ = class_numbers(labels, op.n_points)
    ends = np.stack(edges_of(op).nonzero())
    first, second = ends[:, (classes[ends] >= 0).all(axis=0)]
    if not len(first):
        raise InputError("no edge joins two labelled nodes")
    agrees = classes[first] == classes[second]
    if kind == "node":
        degrees = np.bincount(first)
        return float(np.mean(np.bincount(first, agrees)[degrees > 0] / degrees[degrees > 0]))
    counts = np.unique(classes[first], return_counts=True)[1]
    chance = np.sum((counts / len(first)) ** 2) if kind == "adjusted" else 0
    return 1.0 if chance == 1 else float((agrees.mean() - chance) / (1 - chance))


def _problem(graph: Any, labels: Any, train: Any) -> tuple[Any, Targets, np.ndarray, np.ndarray]:
    """The edges, the labels, their indicators, and the nodes with a label in their component."""
    op = as_operator(graph)
    edges, targets = edges_of(op), check_targets(labels, train, None, op.n_points)
    require_memory(32 * op.n_points * targets.n_classes, f"{targets.n_classes:,} classes")
    sources = np.zeros((op.n_points, targets.n_classes))
    sources[targets.train, targets.numbers[targets.train]] = 1
    _, components = connected_components(edges, directed=False)
    return edges, targets, sources, np.isin(components, components[targets.train])


def _solve(matrix: Any, sources: np.ndarray) -> np.ndarray:
    """Conjugate gradients, since the factors of social graphs fill in."""
    jacobi, solution = scipy.sparse.diags_array(1 / matrix.diagonal()), np.empty_like(sources)
    for column, source in enumerate(sources.T):
        solution[:, column], failed = cg(matrix, source, rtol=_TOLERANCE, M=jacobi)
        if failed:
            raise ToleranceError("the walk's equations did not converge; even out the edge weights")
    return solution


def _decide(scores: np.ndarray, targets: Targets, is_reached: np.ndarray) -> np.ndarray:
    commonest = np.bincount(targets.numbers[targets.train]).argmax()
    return targets.decode(np.where(is_reached, scores.argmax(axis=1), commonest))
