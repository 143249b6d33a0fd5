"""The scattering transform as a module: options, shapes and names around the cascade."""

import itertools
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence

import torch
from torch import Tensor

from ..errors import InputError
from ..memory import require_memory
from ..operators.base import Chunked, Operator
from ..operators.signals import Layout, Signal
from ..progress import task
from .bank import Bank, operator_for
from .cascade import Output, cascade
from .covariances import Covariances
from .nonlinearities import Branch, resolve_branches
from .paths import Path, PathRule, grow_paths
from .readouts import Moments, NormalizedMoments, PerVertex, Readout, Windowed
from .spectra import CrossSpectra, TripleProducts
from .wavelets import Wavelets

_READOUTS: dict[str, Callable[[], Readout]] = {
    "moments": Moments,
    "integrals": lambda: Moments(mean=False),
    "normalized": NormalizedMoments,
    "covariances": Covariances,
    "spectra": CrossSpectra,
    "triples": TripleProducts,
    "windowed": Windowed,
    "vertex": PerVertex,
}


class Scattering(torch.nn.Module):
    """Features of ``U[j_1, ..., j_m] x = σ(Ψ_jm ... σ(Ψ_j1 x))`` for all paths up to an order.

    ``scattering(op, x)`` has shape ``([graphs,] ..., paths, C, statistics)``, or
    ``(..., paths, n, C)`` for a pointwise read-out. A signal of shape ``(n,)`` has ``C = 1``.

    Parameters
    ----------
    wavelets : Bank, optional
        ``Wavelets()`` by default.
    order : int
        The length of the longest paths. The empty path, which is ``x`` itself, comes first.
    readout : Readout or its name
        ``"moments"``: means of ``|U|^q`` for ``q = 1..4``. ``"integrals"``: their integrals.
        ``"normalized"``: mean, variance, skewness and kurtosis. ``"windowed"``: ``Φ U``.
        ``"vertex"``: ``U`` itself. ``"covariances"``: between paths. On the sphere also
        ``"spectra"`` and ``"triples"``: cross-spectra and triple products.
    paths : ``"coarser"``, ``"all"`` or ``rule(bands_so_far, band) -> bool``
        Which band may follow a path.
    bands : sequence of int, optional
        The bands that paths use. By default all but the low-pass, whose index is ``n_scales``.
    nonlinearity : name, function, or mapping from suffixes to functions
        ``σ``: ``"modulus"``, ``"relu"``, or ``"blis"``, which keeps the positive and the
        negative part as two paths. Functions act on each value of a tensor separately.
    """

    order: int
    readout: Readout
    _branches: dict[str, Branch]

    def __init__(
        self,
        wavelets: Bank | None = None,
        order: int = 2,
        *,
        readout: Readout | str = "moments",
        paths: str | PathRule = "coarser",
        bands: Sequence[int] | None = None,
        nonlinearity: str | Branch | Mapping[str, Branch] = "modulus",
    ) -> None:
        super().__init__()
        self.wavelets = Wavelets() if wavelets is None else wavelets
        if not isinstance(self.wavelets, Bank):
            raise InputError(f"wavelets must be a bank such as Wavelets(), got {wavelets!r}")
        if not isinstance(order, numbers.Integral) or order < 0:
            raise InputError(f"order must be a whole number, zero or more, got {order!r}")
        low_pass = self.wavelets.n_scales
        if bands is not None and not set(bands) <= set(range(low_pass + 1)):
            raise InputError(f"bands must be indices from 0 to {low_pass}, got {list(bands)}")
        if isinstance(readout, Readout):
            self.readout = readout
        elif readout in _READOUTS:
            self.readout = _READOUTS[readout]()
        else:
            raise InputError(f"readout must be one of {', '.join(_READOUTS)}; got {readout!r}")
        self.order = order
        self._branches = resolve_branches(nonlinearity)
        # A nonlinearity with weights of its own trains and moves with the transform.
        self._trained_branches = torch.nn.ModuleList(
            branch for branch in self._branches.values() if isinstance(branch, torch.nn.Module)
        )
        used = range(low_pass) if bands is None else sorted(set(map(int, bands)))
        self.paths: list[Path] = grow_paths(self.wavelets, order, used, paths, list(self._branches))

    def extra_repr(self) -> str:
        return f"order={self.order}, paths={len(self.paths)}"

    def forward(self, op: Operator, x: Signal) -> Signal:
        """The features of ``x``, which is ``(..., n, C)`` or ``(n,)``."""
        op = operator_for(op, x)
        columns, layout = op.to_columns(x, copies=2 * len(self.paths) * self.readout.pointwise)
        parts = op.chunks(columns.shape[1]) if isinstance(op, Chunked) else [op]
        with (
            torch.set_grad_enabled(torch.is_grad_enabled() and not layout.is_numpy),
            task("Scattering", columns.numel() * len(self.paths)) as advance,
        ):
            self._require_room_for_gradients(columns)
            pieces = columns.split([part.n_points for part in parts])
            features = [
                _narrowed(self._scatter(part, piece, advance), layout.dtype)
                for part, piece in zip(parts, pieces, strict=True)
            ]
            return self._arrange(_join(features, dim=0), layout, op.measure.is_batch)

    def feature_names(self, channels: int | Sequence[str] = 1) -> list[str]:
        """``path/channel/statistic`` for each feature of one shape or graph, in flattened order.

        ``channels`` is their number or their names. For a pointwise read-out the names are
        ``path/channel``, and belong to the features of one point.
        """
        if isinstance(channels, numbers.Integral):
            names = [f"c{channel}" for channel in range(channels)]
        else:
            names = [channels] if isinstance(channels, str) else list(map(str, channels))  # type: ignore[arg-type]
        axes = [self.readout.row_names(self.paths), names, self.readout.statistic_names()]
        return ["/".join(parts) for parts in itertools.product(*filter(None, axes))]

    def _scatter(self, op: Operator, columns: Tensor, advance: Callable[[float], None]) -> Tensor:
        """Columns are independent, so any number of them takes the memory of one batch."""

        def outputs(batch: Tensor) -> Iterator[Output]:
            branches = list(self._branches.values())
            for output in cascade(op, batch, self.paths[0], self.wavelets, branches):
                yield output
                advance(batch.numel() * len(output.paths))

        batches = columns.split(op.batch_width, dim=1)
        return _join([self.readout(outputs(batch), self.wavelets) for batch in batches], dim=2)

    def _arrange(self, features: Tensor, layout: Layout, is_batch: bool) -> Signal:
        """A read-out's ``(Z, R, B, S)`` in the shape that the user expects."""
        leading = len(layout.leading)
        unfolded = features.unflatten(2, (*layout.leading, -1)).movedim(1, 1 + leading)
        if self.readout.pointwise:
            return layout.export(unfolded[..., 0].movedim(0, -2))
        return layout.export(unfolded.contiguous() if is_batch else unfolded[0].contiguous())

    def _require_room_for_gradients(self, columns: Tensor) -> None:
        trains = columns.requires_grad or any(p.requires_grad for p in self.parameters())
        if trains and torch.is_grad_enabled() and columns.is_cpu:
            require_memory(
                2 * len(self.paths) * columns.nbytes,
                f"the gradient through {len(self.paths)} paths",
                "pass fewer signals at once, or use torch.no_grad()",
            )


def _narrowed(features: Tensor, dtype: torch.dtype) -> Tensor:
    narrowed = features.to(dtype)
    # A finite sum, the usual case, is the quickest proof that nothing overflowed.
    if (
        narrowed is not features
        and not narrowed.detach().sum().isfinite()
        and narrowed.isinf().any()
    ):
        raise InputError(f"the features overflow {dtype}; rescale the signal or pass it as float64")
    return narrowed


def _join(parts: Sequence[Tensor], dim: int) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(list(parts), dim=dim)
