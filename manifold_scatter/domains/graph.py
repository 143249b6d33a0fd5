"""Undirected graphs, alone or in batches."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse

from ..errors import InputError
from ..memory import require_memory
from .edges import index_dtype, simple_adjacency

if TYPE_CHECKING:
    from ..operators.sparse import SparseOperator
    from ..operators.walk import RandomWalk

# The exponent g of the gauge D^g, in L = D^g (I − D⁻¹A) D^-g.
_NORMALIZATIONS = {"normalized": 0.5, "random_walk": 1.0}


class Graph:
    """An undirected graph with positive weights, or a batch of such graphs.

    Self-loops are dropped and repeats of an edge count once; both are reported. A zero weight
    is no edge. An isolated node keeps its value under diffusion, adds an eigenvalue zero, and
    counts as having degree one wherever an operator divides by the degree.

    Parameters
    ----------
    adjacency : (n, n)
        Symmetric; SciPy sparse, an array, a tensor, or a table that names its rows and columns.
    labels : (n,), optional
        The nodes' names; ``range(n)`` by default.
    signals : mapping from names to (n,) or (n, C) arrays, optional
    symmetrize : ``"max"``, ``"mean"`` or ``"sum"``, optional
        Makes a directed graph undirected: ``max(A, Aᵀ)``, ``(A + Aᵀ) / 2`` or ``A + Aᵀ``.

    Attributes
    ----------
    adjacency : scipy.sparse.csr_array
        In float64, with sorted indices. Operators share it, so do not change it in place.
    offsets : (G + 1,) or None
        In a batch, graph ``g`` owns the nodes ``offsets[g]:offsets[g + 1]``.
    """

    adjacency: scipy.sparse.csr_array
    labels: Sequence[Any]
    signals: dict[str, np.ndarray]
    offsets: np.ndarray | None

    def __init__(
        self,
        adjacency: Any,
        *,
        labels: Sequence[Any] | None = None,
        signals: Mapping[str, Any] | None = None,
        symmetrize: str | None = None,
    ) -> None:
        if hasattr(adjacency, "columns") and set(adjacency.columns) == set(adjacency.index):
            labels = adjacency.index if labels is None else labels
            adjacency = adjacency[adjacency.index]  # a table's columns may be in any order
        entries = _as_entries(adjacency)
        names = _checked_labels(labels, entries.shape[0])
        weights = None if (entries.data == 1).all() else entries.data
        matrix = simple_adjacency(
            entries.coords, weights, names, directed=True, symmetrize=symmetrize
        )
        self._set(matrix, names, signals, None)

    @classmethod
    def from_edges(
        cls,
        edges: Any,
        weights: Any = None,
        *,
        n_nodes: int | None = None,
        labels: Sequence[Any] | None = None,
        signals: Mapping[str, Any] | None = None,
        symmetrize: str | None = None,
    ) -> "Graph":
        """A graph from undirected edges: ``(m, 2)`` ids, or tuples ``(u, v, weight)``.

        Ids are names. Rows follow ``labels`` if it is given; otherwise integers are sorted and
        other names come in order of first appearance. With ``n_nodes``, ids are the row numbers
        themselves, and ``labels`` only names them. Either way can add isolated nodes.

        Faults of single edges raise :class:`~manifold_scatter.domains.edges.EdgeError`, whose
        ``positions`` index ``edges``.
        """
        pairs, weights = _as_pairs(edges, weights)
        if n_nodes is None:
            pairs, names = _number_nodes(pairs, labels)
            names = _checked_labels(names, len(names))
        else:
            names = _checked_labels(labels, n_nodes)
            pairs = checked_indices(pairs, n_nodes)
        ends = pairs[:, 0], pairs[:, 1]
        matrix = simple_adjacency(ends, weights, names, directed=False, symmetrize=symmetrize)
        return cls.from_valid(matrix, names, signals)

    @classmethod
    def from_valid(
        cls,
        adjacency: scipy.sparse.csr_array,
        labels: Sequence[Any] | None = None,
        signals: Mapping[str, Any] | None = None,
        offsets: np.ndarray | None = None,
    ) -> "Graph":
        """Wrap a matrix that already is what ``Graph.adjacency`` promises, without checking it."""
        graph = cls.__new__(cls)
        names = range(adjacency.shape[0]) if labels is None else labels
        graph._set(adjacency, names, signals, offsets)
        return graph

    @staticmethod
    def from_networkx(
        graph: Any, *, weight: str | None = "weight", symmetrize: str | None = None
    ) -> "Graph":
        """A NetworkX graph, in its node order. Attributes that all nodes have become signals."""
        from .graph_interchange import from_networkx

        return from_networkx(graph, weight, symmetrize)

    @staticmethod
    def from_pyg(
        data: Any, *, weight: str | None = "edge_weight", symmetrize: str | None = None
    ) -> "Graph":
        """A PyTorch Geometric ``Data``, or a ``Batch`` as a batch. ``x`` becomes a signal.

        Weights come from ``edge_weight`` or ``weight``; ``edge_attr`` counts only if named.
        """
        from .graph_interchange import from_pyg

        return from_pyg(data, weight, symmetrize)

    def to_networkx(self) -> Any:
        """A ``networkx.Graph`` with weights and signals as attributes; a list for a batch."""
        from .graph_interchange import to_networkx

        return list(map(to_networkx, self.unbatch())) if self.is_batch else to_networkx(self)

    def to_pyg(self) -> Any:
        """A PyTorch Geometric ``Data``, or ``Batch``, with ``edge_weight`` and the signals."""
        from .graph_interchange import to_pyg

        return to_pyg(self)

    def to_edges(self) -> tuple[np.ndarray, np.ndarray]:
        """Each edge once, as ``(m, 2)`` row numbers, and the ``(m,)`` weights."""
        upper = scipy.sparse.triu(self.adjacency, format="coo")
        return np.column_stack(upper.coords), upper.data

    @classmethod
    def batch(cls, graphs: Iterable[Any]) -> "Graph":
        """The disjoint union. Features gain a leading axis; signals that all share are kept."""
        from .graph_interchange import as_graph

        members = []
        for place, item in enumerate(graphs):
            try:
                members += as_graph(item).unbatch()
            except InputError as error:
                raise InputError(f"item {place} of the batch: {error}") from error
        if not members:
            raise InputError("a batch needs at least one graph")
        matrices = [member.adjacency for member in members]
        offsets = np.cumsum([0, *(matrix.shape[0] for matrix in matrices)])
        firsts = np.cumsum([0, *(len(matrix.data) for matrix in matrices)])
        n, index = int(offsets[-1]), index_dtype(max(offsets[-1], firsts[-1]))
        starts = np.concatenate([[0], *(matrix.indptr[1:] for matrix in matrices)], dtype=index)
        starts[1:] += np.repeat(firsts[:-1], np.diff(offsets))
        neighbors = np.concatenate([matrix.indices for matrix in matrices], dtype=index)
        neighbors += np.repeat(offsets[:-1].astype(index), np.diff(firsts))
        weights = np.concatenate([matrix.data for matrix in matrices])
        signals: dict[str, np.ndarray] = {}
        for name, first in members[0].signals.items():
            parts = [member.signals.get(name) for member in members]
            if all(part is not None and part.shape[1:] == first.shape[1:] for part in parts):
                signals[name] = np.concatenate(parts)  # type: ignore[arg-type]
        labels = list(chain.from_iterable(member.labels for member in members))
        union = scipy.sparse.csr_array((weights, neighbors, starts), shape=(n, n))
        return cls.from_valid(union, labels, signals, offsets)

    def unbatch(self) -> list["Graph"]:
        """The members of a batch, or this graph alone."""
        if self.offsets is None:
            return [self]
        whole, members = self.adjacency, []
        for start, stop in pairwise(self.offsets.tolist()):
            starts = whole.indptr[start : stop + 1]
            entries = slice(starts[0], starts[-1])
            parts = whole.data[entries], whole.indices[entries] - start, starts - starts[0]
            signals = {name: values[start:stop] for name, values in self.signals.items()}
            matrix = scipy.sparse.csr_array(parts, shape=(stop - start, stop - start))
            members.append(self.from_valid(matrix, self.labels[start:stop], signals))
        return members

    def _set(
        self,
        adjacency: scipy.sparse.csr_array,
        labels: Sequence[Any],
        signals: Mapping[str, Any] | None,
        offsets: np.ndarray | None,
    ) -> None:
        self.adjacency, self.labels, self.offsets = adjacency, labels, offsets
        self.signals = {name: np.asarray(values) for name, values in (signals or {}).items()}
        for name, values in self.signals.items():
            if values.shape[:1] != (self.n_points,):
                raise InputError(
                    f"signal {name!r} has shape {values.shape}, but there are {self.n_points} nodes"
                )

    def __repr__(self) -> str:
        members = f"{self.n_graphs} graphs, " if self.is_batch else ""
        return f"Graph({members}{self.n_nodes} nodes, {self.n_edges} edges)"

    @property
    def n_points(self) -> int:
        """The number of nodes, under the name that every domain uses."""
        return self.adjacency.shape[0]

    n_nodes = n_points

    @property
    def n_edges(self) -> int:
        return self.adjacency.nnz // 2

    @property
    def is_batch(self) -> bool:
        return self.offsets is not None

    @property
    def n_graphs(self) -> int:
        return 1 if self.offsets is None else len(self.offsets) - 1

    @property
    def bounds(self) -> np.ndarray:
        """``offsets``, or ``[0, n]`` for a single graph."""
        return np.array([0, self.n_nodes]) if self.offsets is None else self.offsets

    @cached_property
    def is_weighted(self) -> bool:
        return bool((self.adjacency.data != 1).any())

    @cached_property
    def degrees(self) -> np.ndarray:
        """The summed weight of each node's edges, ``(n,)``."""
        if self.is_weighted:
            degrees = self.adjacency @ np.ones(self.n_points)
            if not np.isfinite(degrees.max()):
                raise InputError("the degrees overflow; divide the weights by a common factor")
            return degrees
        return np.diff(self.adjacency.indptr).astype(np.float64)

    @cached_property
    def n_components(self) -> int:
        from scipy.sparse.csgraph import connected_components

        return connected_components(self.adjacency, connection="strong", return_labels=False)

    def laplacian(
        self,
        kind: str = "normalized",
        *,
        device: Any = None,
        dtype: Any = None,
        tolerance: float | None = None,
    ) -> "SparseOperator":
        """A Laplacian, whose diffusion is the heat semigroup ``exp(−tL)``.

        ``"normalized"`` is ``I − D^-1/2 A D^-1/2``, ``"combinatorial"`` is ``D − A`` and
        ``"random_walk"`` is ``I − A D⁻¹``.
        """
        from ..operators.sparse import SparseOperator

        if kind == "combinatorial":
            mass, gauge = np.ones(self.n_points), None
        elif kind in _NORMALIZATIONS:
            mass = np.where(self.degrees > 0, self.degrees, 1.0)
            gauge = mass ** _NORMALIZATIONS[kind]
        else:
            raise InputError(
                f"kind must be 'normalized', 'combinatorial' or 'random_walk', got {kind!r}"
            )
        return SparseOperator(
            scipy.sparse.diags_array(self.degrees, format="csr") - self.adjacency,
            mass,
            gauge=gauge,
            offsets=self.offsets,
            device=device,
            dtype=dtype,
            tolerance=tolerance,
        )

    def random_walk(
        self,
        alpha: float = 0.5,
        *,
        device: Any = None,
        dtype: Any = None,
        tolerance: float | None = None,
    ) -> "RandomWalk":
        """The lazy walk ``D^α T D^-α``, where ``T = (I + D^-1/2 A D^-1/2) / 2``.

        The default is ``P = (I + A D⁻¹) / 2``, which conserves the sum of a signal. ``alpha=0``
        is the symmetric form, and ``alpha=-0.5`` averages over neighbours.
        """
        from ..operators.walk import RandomWalk

        return RandomWalk(
            self.adjacency,
            self.degrees,
            alpha,
            is_weighted=self.is_weighted,
            offsets=self.offsets,
            device=device,
            dtype=dtype,
            tolerance=tolerance,
        )

    def describe(self) -> dict[str, Any]:
        """What the graph holds, for people to read."""
        return {
            "kind": "graph",
            **({"graphs": self.n_graphs} if self.is_batch else {}),
            "nodes": self.n_nodes,
            "edges": self.n_edges,
            "weighted": self.is_weighted,
            "components": self.n_components,
            "isolated nodes": int(np.count_nonzero(self.degrees == 0)),
            "signals": list(self.signals),
        }

    def fingerprint_arrays(self) -> tuple[np.ndarray, ...]:
        """Arrays that are equal for two graphs exactly when their operators are."""
        matrix = self.adjacency
        bounds = () if self.offsets is None else (self.offsets,)
        indices = (part.astype(np.int64) for part in (matrix.indptr, matrix.indices, *bounds))
        return (*indices, matrix.data)


def checked_indices(pairs: np.ndarray, n_nodes: int) -> np.ndarray:
    """``(m, 2)`` node numbers, refused unless whole and below ``n_nodes``."""
    if pairs.size == 0:
        return np.zeros((0, 2), np.int64)
    if pairs.dtype.kind not in "iu":
        raise InputError("node numbers must be integers; without n_nodes, any names will do")
    if pairs.min() < 0 or pairs.max() >= n_nodes:
        place = int(((pairs < 0) | (pairs >= n_nodes)).any(axis=1).argmax())
        raise InputError(
            f"edge {place} joins {pairs[place, 0]} and {pairs[place, 1]}, "
            f"but the nodes are numbered 0 to {n_nodes - 1}"
        )
    return pairs if pairs.dtype.kind == "i" else pairs.astype(np.int64)


def _as_entries(adjacency: Any) -> scipy.sparse.coo_array:
    """The nonzero entries of any square matrix; repeated entries add up, as SciPy reads them."""
    try:
        if hasattr(adjacency, "to_sparse_coo"):
            tensor = adjacency.detach().cpu().to_sparse_coo().coalesce()
            values = tensor.values() if tensor.is_complex() else tensor.values().double()
            entries = values.numpy(), tensor.indices().numpy()
            adjacency = scipy.sparse.coo_array(entries, shape=tensor.shape)
        elif not scipy.sparse.issparse(adjacency):
            array = np.asarray(adjacency)
            adjacency = array if array.dtype.kind in "bc" else array.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        raise InputError(
            f"the adjacency must be a matrix of numbers, got a {type(adjacency).__name__}; see "
            "Graph.from_edges, from_networkx and from_pyg for other forms"
        ) from None
    if adjacency.ndim != 2 or adjacency.shape[0] != adjacency.shape[1]:
        raise InputError(
            f"the adjacency must be square, got shape {adjacency.shape}; "
            "see Graph.from_edges and from_networkx for other forms"
        )
    _checked_labels(None, adjacency.shape[0])
    matrix = scipy.sparse.csr_array(adjacency, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix.tocoo(copy=False)


def _checked_labels(labels: Any, n_nodes: int) -> Sequence[Any]:
    if not isinstance(n_nodes, numbers.Integral) or not 0 < n_nodes < 2**31:
        raise InputError(f"a graph has from 1 to 2^31 − 1 nodes, got {n_nodes!r}")
    require_memory(32 * int(n_nodes), f"a graph of {n_nodes:,} nodes")
    if labels is None or (isinstance(labels, range) and labels == range(n_nodes)):
        return range(n_nodes)
    names = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    if len(names) != n_nodes or len(set(names)) != n_nodes:
        raise InputError(
            f"{n_nodes} nodes need {n_nodes} different labels, got {len(set(names))} "
            f"different ones among {len(names)}"
        )
    return names


def _as_pairs(edges: Any, weights: Any) -> tuple[np.ndarray, Any]:
    """``(m, 2)`` ids, as integers where all of them are whole numbers, and the weights."""
    if hasattr(edges, "shape"):
        pairs = np.asarray(edges)
    else:
        try:
            rows = [() if isinstance(row, str) else tuple(row) for row in edges]
        except TypeError:
            rows = [()]
        lengths = set(map(len, rows))
        if lengths == {3} and weights is None:
            weights = [row[2] for row in rows]
            if isinstance(weights[0], Mapping):
                raise InputError(
                    "edges with attributes come from NetworkX; see Graph.from_networkx"
                )
        elif lengths - {2}:
            raise InputError("edges must be all pairs (u, v) or all triples (u, v, weight)")
        ids = (node for row in rows for node in row[:2])
        pairs = np.fromiter(ids, object, 2 * len(rows)).reshape(-1, 2)
    if pairs.size and (pairs.ndim != 2 or pairs.shape[1] != 2):
        raise InputError(
            f"edges must have shape (m, 2), got {pairs.shape}; transpose an edge_index, "
            "and pass weights separately"
        )
    if pairs.dtype == object and all(
        issubclass(kind, numbers.Integral) for kind in set(map(type, pairs.flat))
    ):
        pairs = pairs.astype(np.int64) if abs(pairs).max(initial=0) < 2**63 else pairs
    elif pairs.dtype.kind == "f" and (abs(pairs) < 2**53).all() and (pairs % 1 == 0).all():
        pairs = pairs.astype(np.int64)
    return pairs.reshape(-1, 2), weights


def _number_nodes(pairs: np.ndarray, labels: Any) -> tuple[np.ndarray, Sequence[Any]]:
    """Edges between row numbers, and each row's name."""
    is_integer = pairs.dtype.kind in "iu"
    if is_integer and pairs.size and pairs.min() >= 0 and pairs.max() < 2 * pairs.size:
        is_used = np.zeros(int(pairs.max()) + 1, bool)
        is_used[pairs] = True
        if is_used.all() and labels is None:
            return checked_indices(pairs, len(is_used)), range(len(is_used))
        codes, names = (np.cumsum(is_used) - 1)[pairs], np.flatnonzero(is_used)
    else:
        import pandas as pd

        codes, names = pd.factorize(pairs.ravel(), sort=is_integer)
        if (codes < 0).any():
            raise InputError(f"edge {int(codes.argmin()) // 2} has a missing node id")
    if labels is None:
        return codes.reshape(-1, 2), names.tolist()
    given = _checked_labels(labels, len(labels))
    rows = {label: row for row, label in enumerate(given)}
    try:
        renumbered = np.array([rows[name] for name in names.tolist()], np.int64)
    except KeyError as error:
        raise InputError(f"node {error} of the edges is not among the labels") from None
    return renumbered[codes].reshape(-1, 2), given
