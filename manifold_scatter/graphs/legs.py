"""Learnable geometric scattering (LEGS; Tong et al.): scales that gradient descent chooses."""

import numbers
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError
from ..operators.base import Bands, Operator, Widths
from ..operators.signals import Signal
from ..transforms.bank import Bank
from ..transforms.scattering import Scattering
from ..transforms.wavelets import DEFAULT_SCALE_COUNT
from .networks.checks import one_of
from .networks.edges import as_operator

# The share of each row of the selection matrix that starts on its dyadic step.
_STARTING_SHARE = 0.9
_MOST_STEPS = 1024
_UNIT_GAIN = 8


class LearnedScales(Bank):
    """The bank ``I − Q_1, Q_1 − Q_2, ..., Q_J``, where ``Q_j = Σ_t F[j, t] P^t`` for ``t = 1..m``.

    The rows of the selection matrix ``F`` are softmaxes whose cumulative sums are then sorted at
    each ``t``. Sorted sequences still rise to one, so each row stays a distribution, and row
    ``j + 1`` takes stochastically more steps than row ``j``. Since ``μ^t`` falls with ``t`` for
    every eigenvalue ``μ`` of ``P``, ``1 ≥ Q_1 ≥ ... ≥ Q_J ≥ 0`` on the whole spectrum. The
    filters are therefore non-negative and sum to one, and for any weights at all

        ``‖x‖² / (J + 1) ≤ Σ_j ‖band_j‖² ≤ ‖x‖²``.

    Parameters
    ----------
    n_scales : int
        ``J``. Row ``j`` starts near ``2^j`` steps, or spread evenly in log if those exceed ``m``.
    max_steps : int
        ``m``.
    learnable : bool
        If false, the rows select their starting steps exactly, and stay.
    """

    starts: Tensor

    def __init__(self, n_scales: int = 5, max_steps: int = 16, *, learnable: bool = True) -> None:
        super().__init__()
        if not (
            all(isinstance(count, numbers.Integral) for count in (n_scales, max_steps))
            and 0 < n_scales <= max_steps <= _MOST_STEPS
        ):
            raise InputError(
                f"need whole numbers with 1 ≤ n_scales ≤ max_steps ≤ {_MOST_STEPS}, "
                f"got {n_scales!r} and {max_steps!r}"
            )
        ratio = min(2.0, max_steps ** (1 / max(n_scales - 1, 1)))
        steps = torch.tensor([max(j + 1, round(ratio**j)) for j in range(n_scales)])
        self.register_buffer("starts", nn.functional.one_hot(steps - 1, max_steps).float())
        shares = _STARTING_SHARE * self.starts + (1 - _STARTING_SHARE) / max_steps
        self.logits = nn.Parameter(shares.log()) if learnable else None
        self._steps = torch.arange(max_steps + 1, dtype=torch.float64)
        across, along = (torch.eye(n + 1, dtype=torch.float64) for n in (n_scales, max_steps))
        self._differences = across.diff(dim=1), (along - along.roll(1, 1).triu())[1:]
        self._identity = torch.outer(across[0], along[0])

    @property
    def n_scales(self) -> int:
        return len(self.starts)

    def extra_repr(self) -> str:
        return f"n_scales={self.n_scales}, max_steps={self.starts.shape[1]}"

    def selection(self) -> Tensor:
        """``F``, of shape ``(J, m)``: column ``t − 1`` weighs ``P^t``."""
        return nn.functional.pad(self._cumulative(), (1, 0)).diff(dim=1)

    def split(self, op: Operator, columns: Tensor, widths: Widths = None) -> Bands:
        # Differences of the cumulative sums across scales, and then along the steps.
        across, along = (matrix.to(self.starts.device) for matrix in self._differences)
        weights = torch.addmm(self._identity.to(across.device), across @ self._cumulative(), along)
        step = float(op.default_scales(DEFAULT_SCALE_COUNT)[0]) * op.time_unit
        return op.mix_diffusions(columns, step * self._steps, weights, widths)

    def _cumulative(self) -> Tensor:
        """The chance that row ``j`` takes at most ``t = 1..m`` steps."""
        if self.logits is None:
            return self.starts.double().cumsum(dim=1)
        return self.logits.double().softmax(dim=1).cumsum(dim=1).sort(dim=0, descending=True)[0]


class GaussianUnits(nn.Module):
    """``exp(−‖z − c_k‖² / s_k²)``, with anchors ``c_k`` that start at training samples.

    The units are centred and amplified, without which the next layer learns slowly.
    """

    is_placed: Tensor

    def __init__(self, n_features: int, n_anchors: int) -> None:
        super().__init__()
        self.anchors = nn.Parameter(torch.randn(n_anchors, n_features))
        self.log_sharpness = nn.Parameter(torch.zeros(n_anchors))
        self.register_buffer("is_placed", torch.tensor(False))

    def forward(self, points: Tensor) -> Tensor:
        if self.training and not self.is_placed:
            with torch.no_grad():
                self.anchors[: len(points)] = points[: len(self.anchors)]
                self.is_placed.fill_(True)
        lengths = points.square().sum(dim=1, keepdim=True) + self.anchors.square().sum(dim=1)
        distances = torch.addmm(lengths, points, self.anchors.T, alpha=-2)
        units = torch.exp(distances * (self.log_sharpness.exp() / -points.shape[1]))
        return _UNIT_GAIN * (units - units.mean(dim=1, keepdim=True))


class LEGS(nn.Module):
    """Scattering with :class:`LearnedScales`, and a head on its normalised moments.

    ``model(op, x)`` maps ``(n, C)`` signals to ``(graphs, n_outputs)``, or ``(n_outputs,)`` for
    one graph; a graph or PyTorch Geometric data may stand for its walk.
    Moments pass through ``m / √(1 + |m|)``, which tames their range, and a batch norm.

    Parameters
    ----------
    n_channels, n_outputs : int
    head : ``"fcn"``, ``"rbf"`` or ``"fixed"``
        A two-layer network; Gaussian units and a linear layer; or the two-layer network on
        dyadic scales that are not learned.
    hidden : int
        Hidden units, or anchors.
    n_scales, max_steps, order
        As for :class:`LearnedScales` and :class:`~manifold_scatter.Scattering`.
    """

    HEADS: Sequence[str] = ("fixed", "fcn", "rbf")

    def __init__(
        self,
        n_channels: int,
        n_outputs: int,
        head: str = "fcn",
        *,
        hidden: int = 64,
        n_scales: int = 5,
        max_steps: int = 16,
        order: int = 2,
    ) -> None:
        super().__init__()
        one_of("head", head, self.HEADS)
        scales = LearnedScales(n_scales, max_steps, learnable=head != "fixed")
        self.scattering = Scattering(scales, order, readout="normalized")
        self.n_channels = n_channels
        options = {"hidden": hidden, "n_scales": n_scales, "max_steps": max_steps, "order": order}
        self.arguments = (
            (n_channels, n_outputs, head),
            options,
        )  # what a saved model is rebuilt from
        width = len(self.scattering.feature_names(n_channels))
        self.norm = nn.BatchNorm1d(width)
        if head == "rbf":
            self.head = nn.Sequential(GaussianUnits(width, hidden), nn.Linear(hidden, n_outputs))
        else:
            layers = nn.Linear(width, hidden), nn.LeakyReLU(), nn.Linear(hidden, n_outputs)
            self.head = nn.Sequential(*layers)

    def features(self, op: Any, x: Signal) -> Tensor:
        """The head's input, ``(graphs, features)``."""
        signal = torch.as_tensor(x).to(self.norm.weight)
        if signal.ndim not in (1, 2) or signal[:1].numel() != self.n_channels:
            shape = tuple(signal.shape)
            raise InputError(
                f"the model takes signals of shape (n, {self.n_channels}), not {shape}"
            )
        moments = self.scattering(as_operator(op), signal).reshape(-1, self.norm.num_features)
        return moments * (1 + moments.abs()).rsqrt()

    def classify(self, features: Tensor) -> Tensor:
        """The outputs for :meth:`features`, which need computing only once if scales are fixed."""
        norm = self.norm
        if len(features) > 1:
            return self.head(norm(features))
        # One graph has no batch statistics.
        stored = norm.running_mean, norm.running_var, norm.weight, norm.bias
        return self.head(nn.functional.batch_norm(features, *stored))

    def forward(self, op: Any, x: Signal) -> Tensor:
        op = as_operator(op)
        outputs = self.classify(self.features(op, x))
        return outputs if op.measure.is_batch else outputs[0]
