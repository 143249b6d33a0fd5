"""The same cascade as users write it today: by message passing, or with torch's sparse product."""

import warnings
from itertools import pairwise

import numpy as np
import scipy.sparse
import torch
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import scatter

STEPS = (1, 2, 4, 8, 16)


class MessageStep(MessagePassing):
    """One step of the lazy walk: gather along the edges, then scatter-add."""

    def __init__(self, edge_index, n_nodes):
        super().__init__(aggr="add")
        degrees = torch.bincount(edge_index[0], minlength=n_nodes)[:, None]
        self.edge_index, self.share, self.stay = (
            edge_index,
            1 / degrees.clamp(min=1),
            1 - 0.5 * (degrees > 0),
        )

    def forward(self, x):
        # Scaling the nodes is cheaper than weighing each message.
        return torch.add(
            self.stay * x, self.propagate(self.edge_index, x=x * self.share), alpha=0.5
        )


class WeightedMessageStep(MessageStep):
    """The same step in the style of PyTorch Geometric's layers, with a weight on each message."""

    def __init__(self, edge_index, n_nodes):
        super().__init__(edge_index, n_nodes)
        self.edge_weight = self.share[edge_index[0]]

    def forward(self, x):
        return torch.add(self.stay * x, self.propagate(self.edge_index, x=x), alpha=0.5)

    def message(self, x_j):
        return self.edge_weight * x_j


def sparse_step(graph):
    """The walk as one block-diagonal matrix, with 32-bit indices."""
    moves = graph.adjacency * (0.5 / np.maximum(graph.degrees, 1))
    walk = (moves + scipy.sparse.diags_array(1 - 0.5 * (graph.degrees > 0))).tocsr()
    parts = walk.indptr.astype("int32"), walk.indices.astype("int32"), walk.data.astype("float32")
    with warnings.catch_warnings(action="ignore"):
        matrix = torch.sparse_csr_tensor(*map(torch.from_numpy, parts), walk.shape)
    return lambda x: matrix @ x


def dyadic_bands(step, x):
    levels = [x]
    for count in range(1, STEPS[-1] + 1):
        x = step(x)
        if count in STEPS:
            levels.append(x)
    return [(before - after).abs() for before, after in pairwise(levels)]


def learned_bands(step, x, selection):
    powers = [x]
    for _ in range(selection.shape[1]):
        powers.append(step(powers[-1]))
    levels = [x, *torch.tensordot(selection, torch.stack(powers[1:]), dims=1)]
    return [(before - after).abs() for before, after in pairwise(levels)]


def paths(bands_of, x):
    """All 16 paths side by side, with the second layer in one pass: (n, 16 C)."""
    first, width = bands_of(x), x.shape[1]
    second = bands_of(torch.cat(first[:-1], dim=1))
    pairs = [(j, k) for j in range(len(first)) for k in range(j + 1, len(first))]
    later = [second[k][:, j * width : (j + 1) * width] for j, k in pairs]
    return torch.cat([x, *first, *later], dim=1)


def moments(step, x, members):
    """Means of the first four powers, in the signal's own precision."""
    values = paths(lambda signal: dyadic_bands(step, signal), x)
    square = values * values
    powers = values, square, square * values, square * square
    means = torch.stack([scatter(power, members, reduce="mean") for power in powers], dim=-1)
    return means.unflatten(1, (-1, x.shape[1]))


def legs_features(step, x, members, selection):
    values = paths(lambda signal: learned_bands(step, signal, selection), x)
    mean = scatter(values, members, reduce="mean")
    centred = values - mean[members]
    square = centred * centred
    variance, third, fourth = (
        scatter(power, members, reduce="mean") for power in (square, square * centred, square**2)
    )
    spread = variance + 1e-14
    table = torch.stack([mean, variance, third / spread**1.5, fourth / spread**2 - 3], -1).flatten(
        1
    )
    return table * (1 + table.abs()).rsqrt()
