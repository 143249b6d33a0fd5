"""Scattering features of a collection, as a scikit-learn transformer."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..descriptors.named import GRAPHS, Recipe, named_signal
from ..descriptors.nodes import one_hot
from ..descriptors.recipes import RECIPES, recipe_for
from ..errors import InputError
from ..memory import require_memory
from ..operators.base import Operator
from ..operators.signals import as_tensor, resolve_device, resolve_dtype
from ..transforms.scattering import Scattering
from ..transforms.wavelets import Wavelets
from .items import about, as_domain, as_items
from .rows import Outcomes, outcomes

_ONE_HOT = "one_hot:"
# The parameters that, beside the signals, decide the values.
_PLAIN = ("order", "n_scales", "kind", "readout", "nonlinearity", "truncate")
_FIXED_BY_FIT = (*_PLAIN, "signals", "scattering")


class ScatteringFeatures(TransformerMixin, BaseEstimator):
    """One row of named scattering features for each shape, sphere or graph of a list.

    Items may be paths, which are read one at a time; ``Mesh``, ``PointCloud``, trimesh or PyVista
    objects; a ``Sphere`` with its maps; or ``Graph``, NetworkX or PyTorch Geometric objects, or
    adjacency matrices. A row depends on its own item alone: :meth:`fit` learns only the columns.

    Parameters
    ----------
    signals : list, optional
        Names of signals that the items hold or that can be computed, ``"one_hot:NAME"`` for the
        indicators of a signal's values, or functions from a domain to ``(n,)`` or ``(n, C)``.
        Shapes offer ``intrinsic`` and ``extrinsic``, the defaults, and ``aligned``, ``regional``,
        ``curvature``, ``hks``, ``wks``, ``shot`` and ``shot:RADIUS``. Graphs offer ``constant``,
        ``log_degree`` and ``clustering``, the defaults, and ``degree``, ``eccentricity``,
        ``triangles`` and ``triangles:K``. Spheres use the maps of the first item by default.
    order, readout, nonlinearity
        As for :class:`~manifold_scatter.Scattering`.
    n_scales : int, optional
        Dyadic scales: five on graphs and eight elsewhere, unless given.
    kind : ``"spatial"`` or ``"spectral"``
    scattering : Scattering, optional
        A ready transform, which replaces the five settings above.
    operator : function, optional
        From a domain to its operator; by default a graph's walk, and otherwise the Laplacian.
    truncate : int, optional
        Scatter on so many of the lowest modes, which is inexact at fine scales.
    dtype, device : optional
        How precisely and where the default operator works.
    reading : dict, optional
        Arguments of :func:`~manifold_scatter.load` for paths, such as ``{"kind": "cloud"}``.
    n_jobs : int, optional
        Worker processes of one thread each; −1 for every core. By default there are none.
    scheduler : str or dask.distributed.Client, optional
        A Dask cluster to work on instead.
    cache : path, optional
        A folder that keeps each row under its item's content and these settings.

    Attributes
    ----------
    scattering_ : Scattering
    signals_ : list
        The signals in use.
    channels_ : list of str
        A name for each column of the stacked signal.
    widths_ : list of int
        How many of those columns each signal has.
    categories_ : dict
        The values seen by :meth:`fit` for each one-hot signal. Others give zeros.
    domains_ : ``"shapes"``, ``"spheres"`` or ``"graphs"``
    """

    scattering_: Scattering
    signals_: list[Any]
    categories_: dict[str, np.ndarray]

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
        truncate: int | None = None,
        dtype: Any = None,
        device: Any = None,
        reading: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        scheduler: Any = None,
        cache: str | os.PathLike[str] | None = None,
    ) -> None:
        self.signals = signals
        self.order = order
        self.n_scales = n_scales
        self.kind = kind
        self.readout = readout
        self.nonlinearity = nonlinearity
        self.scattering = scattering
        self.operator = operator
        self.truncate = truncate
        self.dtype = dtype
        self.device = device
        self.reading = reading
        self.n_jobs = n_jobs
        self.scheduler = scheduler
        self.cache = cache

    def fit(self, X: Any, y: Any = None, *, skip_bad: bool = False) -> "ScatteringFeatures":
        """Fix the columns, from the first item's signals and all items' categories.

        With ``skip_bad``, items that cannot be used are passed over, unless all are.
        """
        items, errors = as_items(X), []
        resolve_device(self.device), resolve_dtype(self.dtype)
        first, self.categories_ = None, {}
        for place, item in enumerate(items):
            try:
                if first is None:
                    domain = as_domain(item, self.reading)
                    self._adopt(domain)
                    self._fix_channels(domain)
                    first = domain
                elif self.categories_:
                    self._add_categories(self.read(item))
                else:
                    break
            except InputError as error:
                errors.append(about(item, place, error))
                if not skip_bad:
                    raise errors[0] from None
        if first is None:
            raise errors[0]
        if self.categories_:
            self._fix_channels(first)
        return self._finish_fit()

    def transform(self, X: Any) -> np.ndarray:
        """The table of features, ``(items, features)`` in float64. A bad item is an error."""
        items = as_items(X)
        shape = len(items), len(self.get_feature_names_out())
        require_memory(8 * shape[0] * shape[1], f"a table of {shape[1]:,} features")
        table = np.empty(shape)
        with closing(self.outcomes(items)) as found:
            for outcome in found:
                if outcome.error is not None:
                    raise outcome.error
                table[outcome.place] = outcome.row
        return table

    def outcomes(self, X: Any, *, fork: bool = False) -> Outcomes:
        """Each item's row or error, in the order of completion, in memory that does not grow.

        ``fork`` starts the workers at once, as copies of this process. That is safe on Linux, in
        a process that runs no threads of its own and uses no GPU.
        """
        self._check_fitted()
        return outcomes(self, as_items(X), fork)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """``path/channel/statistic`` for each column."""
        self._check_fitted()
        return np.array(self.scattering_.feature_names(self.channels_), dtype=object)

    def settings(self) -> dict[str, Any]:
        """All that the fitted features depend on, as JSON values."""
        self._check_fitted()
        names = self.readout, self.nonlinearity, *self.signals_
        if self.scattering or self.operator or not all(isinstance(name, str) for name in names):
            raise InputError(
                "only settings that are names and numbers can be cached or saved, and not "
                "functions or a ready Scattering; put signals of your own in each item's .signals"
            )
        return {
            **{name: np.asarray(getattr(self, name)).item() for name in _PLAIN},
            "signals": self.signals_,
            "dtype": str(resolve_dtype(self.dtype)).removeprefix("torch."),
            "domains": self.domains_,
            "channels": self.channels_,
            "widths": self.widths_,
            "categories": {name: found.tolist() for name, found in self.categories_.items()},
        }

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any], **options: Any) -> "ScatteringFeatures":
        """The fitted transformer with these :meth:`settings`, and ``options`` like ``n_jobs``."""
        self = cls(**{name: settings[name] for name in (*_PLAIN, "signals", "dtype")}, **options)
        self.domains_, self.signals_ = settings["domains"], list(settings["signals"])
        self.channels_, self.widths_ = list(settings["channels"]), list(settings["widths"])
        self.categories_ = {name: np.array(found) for name, found in settings["categories"].items()}
        return self._finish_fit()

    def read(self, item: Any) -> Any:
        """An item's domain, if it is of the fitted kind."""
        domain = as_domain(item, self.reading)
        if (kind := recipe_for(domain).name) != self.domains_:
            raise InputError(f"{kind} and {self.domains_} cannot share a table")
        return domain

    @property
    def may_batch(self) -> bool:
        """Whether graphs may be joined. A user's function might mix the members of a batch."""
        takes_one = self.truncate is not None or any(map(callable, [*self.signals_, self.operator]))
        return self._recipe is GRAPHS and not takes_one

    def scatter(self, domain: Any) -> np.ndarray:
        """The row of a domain, or the rows of a batch of graphs: ``(members, features)``."""
        op = self._operator(domain)
        columns, names = self._stack(domain, op)
        if names != self.channels_:
            raise InputError(f"its signals have {len(names)} channels, not {len(self.channels_)}")
        if self.truncate is not None:
            op = op.truncated(min(self.truncate, op.n_modes))
        signal = np.hstack(columns, dtype=str(op.dtype).removeprefix("torch."))
        rows = self.scattering_(op, signal).reshape(len(op.measure.offsets) - 1, -1)
        if not np.isfinite(rows).all():
            raise InputError("its features overflow; rescale its signals")
        return rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    @property
    def _recipe(self) -> Recipe:
        return RECIPES[self.domains_]

    def _adopt(self, domain: Any) -> None:
        """Take the kind of domain, the signals and the first categories from one item."""
        self.domains_, chosen = recipe_for(domain).name, self.signals
        if chosen is None:
            chosen = self._recipe.defaults or list(getattr(domain, "signals", ()))
        self.signals_ = [chosen] if isinstance(chosen, str) or callable(chosen) else list(chosen)
        if not self.signals_ or not all(isinstance(s, str) or callable(s) for s in self.signals_):
            raise InputError(
                "signals must be names or functions; put arrays in each item's .signals"
            )
        self.signals_, self.categories_ = list(dict.fromkeys(self.signals_)), {}
        self._add_categories(domain)

    def _add_categories(self, domain: Any) -> None:
        for signal in self.signals_:
            if isinstance(signal, str) and signal.startswith(_ONE_HOT):
                name = signal.removeprefix(_ONE_HOT)
                # A stored signal needs no operator, which would take longer than all the rest.
                op: Any = None if name in domain.signals else self._operator(domain)
                found = np.unique(np.asarray(named_signal(name, domain, op, self._recipe)))
                self.categories_[name] = np.union1d(self.categories_.get(name, found), found)

    def _fix_channels(self, domain: Any) -> None:
        columns, self.channels_ = self._stack(domain, self._operator(domain))
        self.widths_ = [block.shape[1] for block in columns]

    def _check_fitted(self) -> None:
        check_is_fitted(self, "scattering_")
        for name, fitted in self._fitted.items():
            if (now := getattr(self, name)) is not fitted and not np.array_equal(now, fitted):
                raise InputError(f"{name} has changed since fit; fit again")

    def _finish_fit(self) -> "ScatteringFeatures":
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
        self.scattering_ = scattering
        self._fitted = {name: getattr(self, name) for name in _FIXED_BY_FIT}
        return self

    def _operator(self, domain: Any) -> Operator:
        if self.operator is not None:
            return self.operator(domain)
        return getattr(domain, self._recipe.operator)(device=self.device, dtype=self.dtype)

    def _stack(self, domain: Any, op: Operator) -> tuple[list[np.ndarray], list[str]]:
        """Each signal as ``(n, C)``, and the names of all their columns."""
        columns, names = [], []
        for place, signal in enumerate(self.signals_):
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
            if isinstance(values, Mapping):
                suffixes, values = [f":{key}" for key in values], np.stack([*values.values()], 1)
            values = as_tensor(values, f"signal {name!r}").detach().cpu().double().numpy()
            if values.ndim not in (1, 2) or len(values) != op.n_points:
                raise InputError(
                    f"signal {name!r} has shape {values.shape}, not ({op.n_points}, C)"
                )
            columns.append(values.reshape(op.n_points, -1))
            count = columns[-1].shape[1]
            suffixes = suffixes or ([""] if count == 1 else [f":{i}" for i in range(count)])
            names += [name + suffix for suffix in suffixes]
        return columns, names
