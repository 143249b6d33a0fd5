"""Covariances between paths, on every domain."""

import itertools
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from ..errors import InputError
from ..memory import require_memory
from ..operators.measure import Measure
from .bank import Bank
from .cascade import Output
from .paths import Path
from .readouts import Readout, RoundingFloor, per_path

_SHORTEST_RUN, _LONGEST_RUN = 16, 1024


class Covariances(Readout):
    """The covariance of ``U[p] x`` and ``U[q] x`` by the domain's measure, for each pair ``p ≤ q``.

    Features are ``([graphs,] ..., pairs, C, 1)``. They say whether activity at one scale comes with
    activity at another, which each path's own moments cannot. All paths of a batch of signals are
    held at once. A path that is constant up to rounding gives zeros.

    Parameters
    ----------
    normalize : bool
        Give the standard deviation for ``p = q``, and the correlation otherwise.
    signed : bool
        Take each path before its last nonlinearity, so that signs count.
    """

    def __init__(self, *, normalize: bool = False, signed: bool = False) -> None:
        super().__init__()
        self.normalize, self.signed = normalize, signed

    def forward(self, outputs: Iterator[Output], bank: Bank) -> Tensor:
        root, rounding, held = next(outputs), RoundingFloor(), 0
        measure = root.op.measure
        volumes = measure.volumes[:, None]
        sizes = (measure.integrate_powers(root.linear.detach(), [2])[..., 0] / volumes).sqrt()
        # In units of the signal's size, single precision neither overflows nor underflows.
        units = sizes.where(sizes > 0, 1).to(root.linear)

        def centred(output: Output) -> Tensor:
            nonlocal held
            if output.op.n_points != root.op.n_points:
                raise InputError("covariances need all paths on one domain, without subsampling")
            values = output.linear if self.signed else output.values
            held += values.nbytes
            require_memory(3 * held, "covariances between paths", "use fewer scales")
            means = (measure.integrate(values) / volumes).to(values)
            scales = units.repeat(1, len(output.paths))
            if measure.is_batch:
                means, scales = means[measure.members], scales[measure.members]
            return ((values - means) / scales)[..., None]

        fields = per_path(rounding.watch(itertools.chain([root], outputs)), centred)[..., 0]
        products = _mean_products(fields, measure)
        variances = products.diagonal(dim1=2, dim2=3)
        varies = variances > rounding.level**2
        scales = units.double()[..., None] * varies
        first, second = torch.triu_indices(*products.shape[2:], device=products.device)
        pairs = products[..., first, second]
        if not self.normalize:
            return (pairs * scales[..., first] * scales[..., second]).mT[..., None]
        deviations = variances.where(varies, 1).sqrt()
        inverses = varies / deviations
        correlations = pairs * inverses[..., first] * inverses[..., second]
        return correlations.where(first != second, (deviations * scales)[..., first]).mT[..., None]

    def row_names(self, paths: Sequence[Path]) -> Sequence[str]:
        names = [path.name for path in paths]
        return list(map("*".join, itertools.combinations_with_replacement(names, 2)))

    def statistic_names(self) -> Sequence[str]:
        return ["correlation" if self.normalize else "covariance"]


def _mean_products(fields: Tensor, measure: Measure) -> Tensor:
    """``(n, P, B)`` to the means of all products of two, ``(G, B, P, P)`` in float64.

    Each member's points are cut into runs of one length, so that one batched product does all.
    """
    counts, starts = measure.offsets.diff(), measure.offsets[:-1]
    length = min(max(len(fields) // len(counts), _SHORTEST_RUN), _LONGEST_RUN)
    n_runs = -(-counts // length)
    owners = torch.repeat_interleave(n_runs)
    _, n_paths, width = fields.shape
    require_memory(20 * len(owners) * width * n_paths**2, "covariances", "use fewer scales")
    turns = torch.arange(len(owners), device=owners.device) - (n_runs.cumsum(0) - n_runs)[owners]
    places = length * turns[:, None] + torch.arange(length, device=owners.device)
    points = (starts[owners, None] + places).clamp(max=len(fields) - 1)
    shares = measure.weights[points] / measure.volumes[owners, None]
    roots = (shares * (places < counts[owners, None])).sqrt().to(fields)
    runs = (fields[points] * roots[..., None, None]).permute(0, 3, 2, 1).contiguous()
    products = (runs @ runs.mT).double()
    return products.new_zeros(len(counts), *products.shape[1:]).index_add_(0, owners, products)
