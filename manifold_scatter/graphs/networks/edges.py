"""What graph layers need of an operator beyond its basic interface: edges."""

import copy
from typing import Any, Protocol, runtime_checkable
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse
import torch
from torch.utils.weak import WeakIdKeyDictionary

from ...domains.graph import Graph
from ...domains.mesh import as_mesh
from ...errors import InputError
from ...operators.base import Operator
from .checks import one_of
from .matrix import SparseMatrix

# Exponents of the degree on the left and on the right of the adjacency.
_NORMALIZATIONS = {
    "none": (0.0, 0.0),
    "symmetric": (-0.5, -0.5),
    "mean": (-1.0, 0.0),
    "walk": (0.0, -1.0),
}

# Keyed weakly, so that layers hold no graph and nothing outlives its owner.
_matrices: WeakKeyDictionary[Operator, dict[Any, SparseMatrix]] = WeakKeyDictionary()
_operators = WeakIdKeyDictionary()


@runtime_checkable
class HasEdges(Protocol):
    """An operator whose points have neighbours."""

    def adjacency(self) -> scipy.sparse.csr_array:
        """Symmetric, with positive weights and an empty diagonal."""


def adjacency(
    op: Operator, normalization: str = "none", *, loops: float = 0.0, residual: float = 0.0
) -> SparseMatrix:
    """``(1 − residual) · N(A + loops · I) + residual · I``, built once per operator.

    ``N`` scales by the degrees ``D``, loops included: ``"symmetric"`` is ``D^-1/2 · D^-1/2``,
    ``"mean"`` is ``D⁻¹ ·``, ``"walk"`` is ``· D⁻¹``. With a residual, an isolated node keeps its
    value, as it does under diffusion.
    """
    known, key = _matrices.setdefault(op, {}), (normalization, loops, residual)
    if key not in known:
        exponents = _NORMALIZATIONS[one_of("normalization", normalization, _NORMALIZATIONS)]
        known[key] = _normalized(edges_of(op), exponents, loops, residual)
    return known[key]


def edges_of(op: Operator) -> scipy.sparse.csr_array:
    """The weighted adjacency of an operator that has one."""
    if not isinstance(op, HasEdges):
        raise InputError(f"{op} has no edges; graph layers run on graphs, meshes and point clouds")
    return op.adjacency()


def _normalized(
    matrix: scipy.sparse.csr_array, exponents: tuple[float, float], loops: float, residual: float
) -> SparseMatrix:
    n = matrix.shape[0]
    degrees = matrix @ np.ones(n) + loops
    is_isolated = degrees == 0
    degrees[is_isolated] = 1
    left, right = (degrees**exponent for exponent in exponents)
    if loops or residual:
        kept = np.where(is_isolated, 1, residual) / (1 - residual) if residual else 0
        matrix = matrix + scipy.sparse.diags_array(loops + kept / (left * right), format="csr")

    def scaled(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        values = np.repeat((1 - residual) * rows, np.diff(matrix.indptr))
        values *= matrix.data
        values *= columns[matrix.indices]
        return values

    values = scaled(left, right)
    mirrored = values if exponents[0] == exponents[1] else scaled(right, left)
    return SparseMatrix(matrix.indptr, matrix.indices, values, n, mirrored)


def as_operator(domain: Any) -> Operator:
    """An operator itself; the walk of a graph or of PyTorch Geometric data; a shape's Laplacian."""
    if isinstance(domain, Operator):
        return domain
    if hasattr(domain, "edge_index"):
        return _from_pyg(domain)
    if hasattr(domain, "is_multigraph"):
        return Graph.from_networkx(domain).random_walk()
    if not hasattr(domain, "laplacian") and hasattr(domain, "faces"):
        return as_mesh(domain).laplacian()
    if not hasattr(domain, "laplacian"):
        raise InputError(
            "the first argument must be a Graph, a mesh, an operator or PyTorch Geometric data, "
            f"got a {type(domain).__name__}; call model(graph, x) or model(data)"
        )
    # A shape's coordinates can be changed in place, and its kept operator must then go.
    arrays = () if isinstance(domain, Graph) else domain.fingerprint_arrays()
    if domain not in _operators or not all(map(np.array_equal, arrays, _operators[domain][1])):
        op = getattr(domain, "random_walk", domain.laplacian)()
        _operators[domain] = op, [np.array(array) for array in arrays]
    return _operators[domain][0]


def _from_pyg(data: Any) -> Operator:
    """Tensors can change in place, so the kept walk is used only while their values are equal."""
    names = "edge_index", "edge_weight", "ptr", "batch", "weight"
    found = (getattr(data, name, None) for name in names)
    parts = [part if isinstance(part, torch.Tensor) else None for part in found]
    if parts[0] is None:
        raise InputError("the PyTorch Geometric data has no edge_index")
    if parts[1] is not None and parts[1].requires_grad and torch.is_grad_enabled():
        raise InputError("edge weights are constants here and get no gradient; detach them")
    if parts[0] in _operators:
        op, copies = _operators[parts[0]]
        if op.n_points == data.num_nodes and all(map(_is_same, parts, copies)):
            return op
    try:
        op = Graph.from_pyg(_without_signals(data)).random_walk()
    except InputError as error:
        raise InputError(f"Graph.from_pyg(data): {error}") from None
    _operators[parts[0]] = op, [None if part is None else part.clone() for part in parts]
    return op


def _without_signals(data: Any) -> Any:
    """A shallow copy whose features, which may be large and sparse, need not be converted."""
    bare, n_nodes = copy.copy(data), data.num_nodes
    bare.x, bare.num_nodes = None, n_nodes
    return bare


def _is_same(part: Any, kept: Any) -> bool:
    if part is None or kept is None:
        return part is kept
    return part.device == kept.device and torch.equal(part, kept)
