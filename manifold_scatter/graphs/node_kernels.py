"""Comparing graphs by the whole distribution of their nodes' features, not only its moments.

Each entry depends on its two graphs alone and nothing is fitted, so a matrix over training and
test graphs together leaks nothing. The features' columns must therefore share a natural unit.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse
import torch

from ..domains.graph import Graph
from ..errors import InputError
from ..memory import require_memory


def quantile_distances(batch: Graph, features: Any, n_quantiles: int = 9) -> np.ndarray:
    """The mean gap between two graphs' quantiles of ``(n, C)`` features: ``(G, G)``.

    It approximates the 1-Wasserstein distance, averaged over the columns, and ``exp(−γ d)`` is a
    positive semidefinite kernel.
    """
    values, levels = _checked(batch, features), np.linspace(0, 1, n_quantiles)
    parts = np.split(values, batch.bounds[1:-1])
    table = torch.tensor(np.array([np.quantile(part, levels, axis=0) for part in parts])).flatten(1)
    return torch.cdist(table, table, p=1).numpy() / table.shape[1]


def matching_kernel(
    batch: Graph,
    features: Any,
    widths: Sequence[float] = (0.1, 0.3, 1.0),
    *,
    signal: str | None = None,
    n_grids: int = 36,
    seed: int = 0,
) -> np.ndarray:
    """How many nodes of two graphs can be paired with a node of similar features: ``(G, G)``.

    Each of ``n_grids`` randomly shifted grids bins three random columns of the ``(n, C)``
    features, with one of the cell ``widths``. Nodes pair up within cells, and only if they agree
    in the named ``signal``. The counts are summed over the grids and scaled to a diagonal of one.
    """
    values, rng = _checked(batch, features), np.random.default_rng(seed)
    if n_grids < 1 or not (len(widths) and min(widths) > 0):
        raise InputError("n_grids and the widths must be positive")
    kinds = initial_colors(batch, signal).astype(np.uint64)
    sizes, kernel = np.diff(batch.bounds), np.zeros((batch.n_graphs, batch.n_graphs))
    owners = np.repeat(np.arange(batch.n_graphs), sizes)
    for grid in range(n_grids):
        columns = rng.permutation(values.shape[1])[:3]
        places = np.floor(
            values[:, columns] / widths[grid % len(widths)] + rng.random(len(columns))
        )
        hashes = rng.integers(2**64, size=len(columns), dtype=np.uint64)
        keys = places.astype(np.int64).view(np.uint64) @ hashes + kinds
        pairs = np.sort(np.unique(keys, return_inverse=True)[1] * len(sizes) + owners)
        # The r-th node of a cell pairs with the r-th of another graph: min(a, b) is a dot product.
        ranks = np.arange(len(pairs)) - pairs.searchsorted(pairs)
        slots = np.unique(pairs // len(sizes) * sizes.max() + ranks, return_inverse=True)[1]
        add_histogram_products(kernel, pairs % len(sizes), slots)
    return unit_diagonal(kernel)


def initial_colors(graph: Graph, signal: str | None) -> np.ndarray:
    """The distinct values of a signal, numbered from zero; all zero without one."""
    if signal is None:
        return np.zeros(graph.n_nodes, np.int64)
    if signal not in graph.signals:
        raise InputError(f"not every graph has a signal {signal!r}")
    values = graph.signals[signal]
    return np.unique(values, axis=0 if values.ndim > 1 else None, return_inverse=True)[1]


def add_histogram_products(kernel: np.ndarray, owners: np.ndarray, colors: np.ndarray) -> None:
    """Add the dot products of the graphs' colour histograms to ``kernel``."""
    histograms = scipy.sparse.csc_array((np.ones(len(colors)), (owners, colors)))
    # Colours that many graphs have are multiplied faster as a dense block.
    is_common = np.diff(histograms.indptr) > len(kernel) / 16
    common, rare = histograms[:, is_common].toarray(), histograms[:, ~is_common]
    kernel += common @ common.T
    kernel += (rare @ rare.T).toarray()


def unit_diagonal(kernel: np.ndarray) -> np.ndarray:
    """The kernel of the same features scaled to unit length."""
    lengths = np.sqrt(kernel.diagonal())
    return kernel / np.outer(lengths, lengths)


def _checked(batch: Graph, features: Any) -> np.ndarray:
    values = np.asarray(features, dtype=np.float64)
    if values.ndim != 2 or len(values) != batch.n_nodes or not np.isfinite(values).all():
        raise InputError(
            f"features must be finite, of shape ({batch.n_nodes}, C); got {values.shape}"
        )
    require_memory(32 * batch.n_graphs**2, f"comparing {batch.n_graphs:,} graphs")
    return values
