"""Scattering features of a collection, as a scikit-learn transformer."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..descriptors.named import GRAPHS, SHAPES, Recipe, named_signal
from ..descriptors.nodes import one_hot
from ..domains.graph import Graph
from ..domains.graph_interchange import as_graph
from ..errors import InputError
from ..memory import require_memory
from ..operators.base import Operator
from ..operators.signals import as_tensor
from ..progress import task
from ..transforms.scattering import Scattering
from ..transforms.wavelets import Wavelets

_ONE_HOT = "one_hot:"
# Nodes and edges of the graphs that are scattered in one call.
_BATCH_SIZE = 1 << 20


class ScatteringFeatures(TransformerMixin, BaseEstimator):
    """One row of named scattering features for each graph or shape of a list.

    Graphs may be ``Graph``, NetworkX or PyTorch Geometric objects, or adjacency matrices; shapes
    may be ``Mesh``, ``PointCloud``, trimesh or PyVista objects. A row depends on its own item
    alone: :meth:`fit` learns only the columns.

    Parameters
    ----------
    signals : list, optional
        Names of signals that the items hold or that can be computed, ``"one_hot:NAME"`` for the
        indicators of a signal's values, or functions from a domain to ``(n,)`` or ``(n, C)``.
        Graphs offer ``constant``, ``degree``, ``log_degree``, ``clustering``, ``eccentricity``,
        ``triangles`` and ``triangles:K``; by default they use ``constant``, ``log_degree`` and
        ``clustering``. Shapes offer and use ``radius``.
    order, readout, nonlinearity
        As for :class:`~manifold_scatter.Scattering`.
    n_scales : int, optional
        Dyadic scales: five on graphs and eight on shapes, unless given.
    kind : ``"spatial"`` or ``"spectral"``
    scattering : Scattering, optional
        A ready transform, which replaces the five settings above.
    operator : function, optional
        From a domain to its operator; by default a graph's walk and a shape's Laplacian.
    device : optional
        Where the default operator works.

    Attributes
    ----------
    scattering_ : Scattering
    channels_ : list of str
        The signals' names, one per column of the stacked signal.
    categories_ : dict
        The values seen by :meth:`fit` for each one-hot signal. Others give zeros.
    """

    def __init__(
        self,
        signals: str | Sequence[str | Callable[[Any], Any]] | None = None,
        *,
        order: int = 2,
        n_scales: int | None = None,
        kind: str = "spatial",
        readout: Any = "moments",
        nonlinearity: Any = "modulus",
        scattering: Scattering | None = None,
        operator: Callable[[Any], Operator] | None = None,
        device: Any = None,
    ) -> None:
        self.signals = signals
        self.order = order
        self.n_scales = n_scales
        self.kind = kind
        self.readout = readout
        self.nonlinearity = nonlinearity
        self.scattering = scattering
        self.operator = operator
        self.device = device

    def fit(self, X: Any, y: Any = None) -> "ScatteringFeatures":
        """Fix the columns, from the first item's signals and all items' categories."""
        domains = _as_domains(X)
        self._on_graphs = isinstance(domains[0], Graph)
        self.scattering_ = self._make_scattering()
        self.categories_ = {}
        for signal in self._chosen:
            if isinstance(signal, str) and signal.startswith(_ONE_HOT):
                name = signal.removeprefix(_ONE_HOT)
                found = self._over(domains, lambda d, name=name: self._distinct(name, d))  # type: ignore[misc]
                self.categories_[name] = np.unique(np.concatenate(list(found)))
        (self.channels_,) = self._over(domains[:1], self._channel_names)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The table of features, ``(items, features)`` in float64."""
        check_is_fitted(self)
        domains = _as_domains(X)
        if isinstance(domains[0], Graph) != self._on_graphs:
            raise InputError("features fitted to graphs do not apply to shapes, nor the reverse")
        shape = len(domains), len(self.get_feature_names_out())
        require_memory(8 * shape[0] * shape[1], f"a table of {shape[1]:,} features")
        table, done = np.empty(shape), 0
        with task("Features", len(domains)) as advance:
            for rows in self._over(domains, self._rows):
                table[done : done + len(rows)] = rows
                done += len(rows)
                advance(len(rows))
        return table

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """``path/signal/statistic`` for each column."""
        check_is_fitted(self)
        return np.array(self.scattering_.feature_names(self.channels_), dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    @property
    def _recipe(self) -> Recipe:
        return GRAPHS if self._on_graphs else SHAPES

    @property
    def _chosen(self) -> list[Any]:
        if self.signals is None:
            return list(self._recipe.defaults)
        is_single = isinstance(self.signals, str) or callable(self.signals)
        chosen = [self.signals] if is_single else list(self.signals)
        if not chosen or not all(isinstance(signal, str) or callable(signal) for signal in chosen):
            raise InputError(
                "signals must be names or functions; put arrays in each item's .signals"
            )
        return chosen

    def _make_scattering(self) -> Scattering:
        scattering = self.scattering
        if scattering is None:
            count = self._recipe.n_scales if self.n_scales is None else self.n_scales
            scattering = Scattering(
                Wavelets(kind=self.kind, n_scales=count),
                self.order,
                readout=self.readout,
                nonlinearity=self.nonlinearity,
            )
        if not isinstance(scattering, Scattering) or scattering.readout.pointwise:
            raise InputError("a table needs a Scattering whose read-out gives one row per item")
        return scattering

    def _over(self, domains: Sequence[Any], job: Callable[[Any], Any]) -> Iterator[Any]:
        """``job`` of each item, or of each batch of graphs. An error names the item."""
        # A user's function is written for one graph, and might mix the members of a batch.
        may_batch = self._on_graphs and not any(map(callable, [*self._chosen, self.operator]))
        for run in _runs(domains) if may_batch else (range(i, i + 1) for i in range(len(domains))):
            if len(run) > 1:
                try:
                    yield job(Graph.batch(domains[run.start : run.stop]))
                    continue
                except InputError:
                    pass  # one at a time, the culprit shows
            for place in run:
                try:
                    yield job(domains[place])
                except InputError as error:
                    raise type(error)(f"item {place}: {error}") from error

    def _operator(self, domain: Any) -> Operator:
        if self.operator is not None:
            return self.operator(domain)
        return getattr(domain, self._recipe.operator)(device=self.device)

    def _distinct(self, name: str, domain: Any) -> np.ndarray:
        return np.unique(named_signal(name, domain, self._operator(domain), self._recipe))

    def _channel_names(self, domain: Any) -> list[str]:
        return self._stack(domain, self._operator(domain))[1]

    def _stack(self, domain: Any, op: Operator) -> tuple[np.ndarray, list[str]]:
        """All signals side by side, ``(n, C)``, and the columns' names."""
        columns, names = [], []
        for place, signal in enumerate(self._chosen):
            suffixes = None
            if callable(signal):
                name, values = getattr(signal, "__name__", ""), signal(domain)
                name = name if name.isidentifier() else f"signal{place}"
            else:
                name = signal.removeprefix(_ONE_HOT)
                values = named_signal(name, domain, op, self._recipe)
                if name != signal:
                    values = one_hot(values, self.categories_[name])
                    suffixes = [f"={category}" for category in self.categories_[name]]
            values = as_tensor(values, f"signal {name!r}").detach().cpu().double().numpy()
            if values.ndim not in (1, 2) or len(values) != op.n_points:
                raise InputError(
                    f"signal {name!r} has shape {values.shape}, not ({op.n_points}, C)"
                )
            columns.append(values.reshape(op.n_points, -1))
            count = columns[-1].shape[1]
            suffixes = suffixes or ([""] if count == 1 else [f":{i}" for i in range(count)])
            names += [name + suffix for suffix in suffixes]
        return np.hstack(columns), names

    def _rows(self, domain: Any) -> np.ndarray:
        op = self._operator(domain)
        signal, names = self._stack(domain, op)
        if names != self.channels_:
            raise InputError(f"its signals have {len(names)} channels, not {len(self.channels_)}")
        return self.scattering_(op, signal).reshape(len(op.measure.offsets) - 1, -1)


def _runs(graphs: Sequence[Graph]) -> Iterator[range]:
    """Consecutive graphs that fill a batch and hold signals of the same names."""
    start = size = 0
    for place, graph in enumerate(graphs):
        if size > _BATCH_SIZE or graph.signals.keys() != graphs[start].signals.keys():
            yield range(start, place)
            start, size = place, 0
        size += len(graph.adjacency.indptr) + len(graph.adjacency.data)
    yield range(start, len(graphs))


def _as_domains(items: Any) -> list[Any]:
    if isinstance(items, Graph) or hasattr(items, "ptr"):
        items = as_graph(items).unbatch()
    if isinstance(items, str) or hasattr(items, "is_multigraph") or not hasattr(items, "__len__"):
        raise InputError(f"expected a list of graphs or shapes, got one {type(items).__name__}")
    domains = []
    for place, item in enumerate(items):
        try:
            domains.append(_as_domain(item))
        except InputError as error:
            raise InputError(f"item {place}: {error}") from error
        if isinstance(domains[-1], Graph) != isinstance(domains[0], Graph):
            raise InputError(f"item {place}: graphs and shapes cannot share a table")
    if not domains:
        raise InputError("the list of graphs or shapes is empty")
    return domains


def _as_domain(item: Any) -> Any:
    if isinstance(item, Graph) or not (hasattr(item, "laplacian") or hasattr(item, "faces")):
        graph = as_graph(item)
        if graph.n_graphs > 1:
            raise InputError("it is a batch; pass the batch itself, or its unbatch()")
        return graph
    from ..domains.mesh import as_mesh

    return item if hasattr(item, "laplacian") else as_mesh(item)
