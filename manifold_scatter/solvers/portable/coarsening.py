"""The two parts of a multigrid level: aggregates of unknowns, and a smoother.

Both look at the links ``w_ij = |a_ij| b_i b_j``, where ``b`` is the smoothest vector. On a mesh
these are the cotangent weights, whatever the sizes of the triangles.
"""

import numpy as np
import scipy.sparse
import torch
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from torch import Tensor

from .tensors import from_entries

_STRONG = 0.25
# Links this many times the median total of a row come from slivers.
_STIFF = 4.0
_LARGEST_BLOCK = 256


class Links:
    """The off-diagonal entries of a coordinate tensor."""

    def __init__(self, matrix: Tensor, smooth: Tensor) -> None:
        (rows, columns), values, self.n = matrix.indices(), matrix.values(), len(smooth)
        is_link = rows != columns
        self.diagonal = smooth.new_zeros(self.n).index_add_(0, rows, values * ~is_link)
        self.rows, self.columns, self.values = rows[is_link], columns[is_link], values[is_link]
        self.smooth = smooth
        self.weights = self.values.abs() * smooth[self.rows] * smooth[self.columns]
        self.totals = self.row_sums(self.weights)

    def row_sums(self, values: Tensor) -> Tensor:
        return values.new_zeros(self.n).index_add_(0, self.rows, values)


def aggregate(links: Links, every_link: bool) -> Tensor:
    """The aggregate of each unknown, or −1 where the smoother alone does well enough.

    Roots form a maximal set at least three strong links apart, and the others join a near root.
    """
    n, rows, columns, weights = links.n, links.rows, links.columns, links.weights
    is_dominant = 2 * links.totals <= links.diagonal * links.smooth**2
    strongest = weights.new_zeros(n).scatter_reduce_(0, rows, weights, "amax")
    is_strong = weights**2 >= _STRONG**2 * strongest[rows] * strongest[columns]
    is_strong = (is_strong | every_link) & ~is_dominant[rows] & ~is_dominant[columns]
    rows, columns = rows[is_strong], columns[is_strong]

    def spread(values: Tensor) -> Tensor:
        return values.scatter_reduce(0, rows, values[columns], "amax")

    generator = torch.Generator(rows.device).manual_seed(0)
    rank = torch.randperm(n, generator=generator, device=rows.device) + 1
    is_root, undecided = torch.zeros_like(is_dominant), ~is_dominant
    while undecided.any():
        is_root |= undecided & (spread(spread(rank * undecided)) == rank)
        undecided &= spread(spread(is_root.long())) == 0
    labels = is_root.cumsum(dim=0) * is_root
    for _ in range(2):
        labels = labels.where(labels > 0, spread(labels))
    return labels - 1


def smoother(links: Links) -> Tensor:
    """The inverse of a block diagonal ``B ≥ A``, as a coordinate tensor.

    Links between blocks move to the diagonal. Most blocks are single unknowns, but those tied
    by slivers share one: relaxed one at a time, they could not move at all.
    """
    n, device = links.n, links.rows.device
    is_stiff = links.weights > _STIFF * links.totals.median()
    blocks = _blocks(links.rows[is_stiff].cpu().numpy(), links.columns[is_stiff].cpu().numpy())
    block_of, place_of = torch.full((2, n), -1, device=device)
    tables, count = [torch.from_numpy(table).to(device) for table in blocks], 0
    for table in tables:
        owners, places = (table >= 0).nonzero(as_tuple=True)
        block_of[table[owners, places]], place_of[table[owners, places]] = count + owners, places
        count += len(table)
    owner = block_of[links.rows]
    is_inside = (owner >= 0) & (owner == block_of[links.columns])
    diagonal = links.diagonal + links.row_sums(links.weights * ~is_inside) / links.smooth**2

    alone = (block_of < 0).nonzero()[:, 0]
    entries, count = [(alone, alone, 1 / diagonal[alone])], 0
    for table in tables:
        dense = torch.diag_embed(diagonal[table].where(table >= 0, 1.0))
        own = is_inside & (count <= owner) & (owner < count + len(table))
        at = owner[own] - count, place_of[links.rows[own]], place_of[links.columns[own]]
        dense[at] = links.values[own]
        rows, columns = torch.broadcast_tensors(table[:, :, None], table[:, None, :])
        is_real = (rows >= 0) & (columns >= 0)
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(dense))
        entries.append((rows[is_real], columns[is_real], inverse[is_real]))
        count += len(table)
    rows, columns, values = (torch.cat(parts) for parts in zip(*entries, strict=True))
    return from_entries(rows, columns, values, (n, n))


def _blocks(rows: np.ndarray, columns: np.ndarray) -> list[np.ndarray]:
    """The groups that these links tie together, as tables of unknowns padded with −1."""
    if not len(rows):
        return []
    members, ends = np.unique(np.concatenate([rows, columns]), return_inverse=True)
    graph = scipy.sparse.csr_array((np.ones(len(rows)), np.split(ends, 2)), 2 * members.shape)
    labels = connected_components(graph, directed=False)[1]
    order = reverse_cuthill_mckee(graph)  # so that an oversized group is cut across
    order = order[np.argsort(labels[order], kind="stable")]
    places = (np.arange(len(order)) - labels[order].searchsorted(labels[order])) % _LARGEST_BLOCK
    owners = np.cumsum(places == 0) - 1
    widths = 2 ** np.ceil(np.log2(np.bincount(owners))).astype(int)
    tables = []
    for width in np.unique(widths):
        own = widths[owners] == width
        table = np.full(((widths == width).sum(), width), -1)
        table[np.cumsum(places[own] == 0) - 1, places[own]] = members[order[own]]
        tables.append(table)
    return tables
