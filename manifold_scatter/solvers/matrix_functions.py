"""Functions of a sparse matrix applied to signals, to a tolerance and with gradients."""

import hashlib
import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError, ToleranceError
from ..memory import available_memory
from .blocks import BlockMap
from .dense import DenseFunctions
from .matrix import Semidefinite
from .planned_filter import ApplyFilter, PlannedFilter, split_bands
from .planning import Plan, Planner
from .portable.filters import DeviceFilter
from .recurrence import Recurrence

Response = Callable[[Tensor], Tensor]
Bands = Sequence[Tensor] | Tensor

# Components up to this size are diagonalised: that is quicker than planning a recurrence.
_SMALL = 200
_KEPT_PLANS = 32
_KEPT_FACTORS = 16


class MatrixFunctions:
    """``h(A) x`` for a bank of responses ``h``: exact on small components, else by recurrence."""

    def __init__(self, matrix: Semidefinite) -> None:
        is_small = matrix.sizes[matrix.labels] <= _SMALL
        groups = [(np.flatnonzero(is_small), _Exact), (np.flatnonzero(~is_small), _Expanded)]
        self._parts: list[tuple[Tensor, Any]] = [
            (torch.from_numpy(rows).to(matrix.device), kind(matrix.restricted(rows)))
            for rows, kind in groups
            if len(rows)
        ]
        self._position = (
            torch.cat([rows for rows, _ in self._parts]).argsort() if len(self._parts) > 1 else None
        )

    def apply(
        self, columns: Tensor, response: Response, widths: Sequence[int] | None, tolerance: float
    ) -> Bands:
        """``h_f(A) columns[:, :widths[f]]`` for each filter, in new memory."""
        if self._position is None:
            return self._parts[0][1].apply(columns, response, widths, tolerance)
        results = [
            part.apply(columns[rows], response, widths, tolerance) for rows, part in self._parts
        ]
        return [torch.cat(pieces)[self._position] for pieces in zip(*results, strict=True)]

    def apply_sum(self, bands: Tensor, response: Response, tolerance: float) -> Tensor:
        """``Σ_f h_f(A) bands[f]``."""
        if self._position is None:
            return self._parts[0][1].apply_sum(bands, response, tolerance)
        results = [
            part.apply_sum(bands[:, rows], response, tolerance) for rows, part in self._parts
        ]
        return torch.cat(results)[self._position]


class _Exact:
    def __init__(self, matrix: Semidefinite) -> None:
        self._basis = DenseFunctions(matrix)

    def apply(
        self, columns: Tensor, response: Response, widths: Sequence[int] | None, tolerance: float
    ) -> Bands:
        coefficients = self._basis.analyse(columns)
        gains = response(self._basis.values).to(columns)
        widths = list(widths or [columns.shape[1]] * len(gains))
        scaled = [
            gain[:, None] * coefficients[:, :width]
            for gain, width in zip(gains, widths, strict=True)
        ]
        joint = self._basis.synthesise(torch.cat(scaled, dim=1))
        return [
            band.clone(memory_format=torch.contiguous_format) for band in joint.split(widths, dim=1)
        ]

    def apply_sum(self, bands: Tensor, response: Response, tolerance: float) -> Tensor:
        coefficients = self._basis.analyse(bands.transpose(0, 1).flatten(1)).unflatten(
            1, (len(bands), -1)
        )
        gains = response(self._basis.values).to(bands)
        return self._basis.synthesise((gains.T[..., None] * coefficients).sum(dim=1))


class _Expanded:
    def __init__(self, matrix: Semidefinite) -> None:
        self._matrix, self._planner = matrix, Planner(matrix)
        self._plans: OrderedDict[tuple[bytes, float], Plan | None] = OrderedDict()
        self._maps: OrderedDict[tuple[float, float], BlockMap] = OrderedDict()
        self._lock = threading.Lock()

    def apply(
        self, columns: Tensor, response: Response, widths: Sequence[int] | None, tolerance: float
    ) -> Bands:
        wanted = None if widths is None else [f for f, width in enumerate(widths) if width]
        prepared = self._prepare(response, wanted, tolerance, columns.dtype)
        if prepared is None:
            return self._exact.apply(columns, response, widths, tolerance)
        planned, weights, at_zero = prepared
        (n, full), is_stack = columns.shape, widths is None
        widths = widths or [full] * len(weights)
        columns = columns[:, : max(widths)]
        if at_zero is None:
            flat = ApplyFilter.apply(columns, weights, planned, widths, False)
            return flat.view(-1, n, full) if is_stack else split_bands(flat, n, widths)
        still = self._null_part(columns)
        flat = ApplyFilter.apply(columns - still, weights, planned, widths, False)
        bands = split_bands(flat, n, widths)
        for f, gain in enumerate(at_zero):
            if gain != 0 or gain.requires_grad:
                bands[f] = torch.addcmul(bands[f], gain.to(still), still[:, : widths[f]])
        return [band.to(columns.dtype) for band in bands]

    def apply_sum(self, bands: Tensor, response: Response, tolerance: float) -> Tensor:
        prepared = self._prepare(response, None, tolerance, bands.dtype)
        if prepared is None:
            return self._exact.apply_sum(bands, response, tolerance)
        planned, weights, at_zero = prepared
        widths = [bands.shape[2]] * len(bands)
        if at_zero is None:
            return ApplyFilter.apply(bands.reshape(-1), weights, planned, widths, True)
        still = torch.stack([self._null_part(band) for band in bands])
        moved = ApplyFilter.apply((bands - still).reshape(-1), weights, planned, widths, True)
        return (moved + torch.tensordot(at_zero.to(still), still, dims=1)).to(bands.dtype)

    @cached_property
    def _exact(self) -> _Exact:
        try:
            return _Exact(self._matrix)
        except InputError as error:
            raise ToleranceError(
                "the response is discontinuous, or too sharp for a rational function to meet the "
                f"tolerance ({error}); smooth it, or filter with op.truncated(k)"
            ) from None

    def _null_part(self, columns: Tensor) -> Tensor:
        """The projection on the null space, in float64: an expansion may magnify what it leaves."""
        null, labels = self._null_space
        if self._matrix.n_components == 1:
            return null @ (null.T @ columns.double())
        sums = null.new_zeros(self._matrix.n_components, columns.shape[1])
        return null * sums.index_add(0, labels, null * columns)[labels]

    @cached_property
    def _null_space(self) -> tuple[Tensor, Tensor]:
        matrix = self._matrix
        null, labels = torch.from_numpy(matrix.null_vector), torch.from_numpy(matrix.labels)
        return null[:, None].to(matrix.device), labels.to(matrix.device, torch.int64)

    def _prepare(
        self, response: Response, wanted: list[int] | None, tolerance: float, dtype: torch.dtype
    ) -> tuple[PlannedFilter | DeviceFilter, Tensor, Tensor | None] | None:
        """The recurrence, the weights of its terms, and the gains on a null space set aside."""
        rows = slice(None) if wanted is None else wanted

        def gains(points: np.ndarray) -> np.ndarray:
            with torch.no_grad():
                return response(torch.from_numpy(points)).numpy()[rows]

        everything = response(torch.from_numpy(self._planner.probes))
        probed = everything.detach().numpy()[rows]
        peak = float(np.abs(probed).max())
        # Half of the tolerance is left for rounding, which no large gain can escape.
        allowed = max(tolerance / 2 * min(peak, 1), 4 * torch.finfo(dtype).eps * peak, 1e-13 * peak)
        with self._lock:
            key = hashlib.sha1(probed.tobytes(), usedforsecurity=False).digest(), allowed
            factored = {pole for pole, _ in self._maps if pole != np.inf}
            plan = _remember(
                self._plans,
                key,
                _KEPT_PLANS,
                lambda: self._planner.plan(gains, probed, allowed, factored),
            )
            if plan is None:
                return None
            planned = self._planned_filter(plan, tolerance)
        weights = torch.zeros(len(everything), len(plan.expansion.poles) + 1, dtype=torch.float64)
        weights[rows] = torch.from_numpy(plan.expansion.weights)
        if everything.requires_grad:
            # The fit is linear in the gains, so its derivative is the fit of their derivative.
            basis = torch.from_numpy(plan.expansion.basis(plan.expansion.grid))
            live = response(torch.from_numpy(plan.expansion.grid))
            weights = weights + (live - live.detach()) @ (basis.T / basis.square().sum(dim=1))
        return planned, weights, everything[:, 0] if plan.low > 0 else None

    def _planned_filter(self, plan: Plan, tolerance: float) -> PlannedFilter | DeviceFilter:
        matrix, expansion = self._matrix, plan.expansion
        is_rational = bool(np.isfinite(expansion.poles).any())
        elimination = matrix.elimination if is_rational and matrix.on_host else None
        # An iterative solve's residual grows through the recurrence as a rounding error does.
        slack = tolerance / 2 / max(expansion.rounding_growth, 1)
        accuracy = 10 ** math.floor(math.log10(slack)) if is_rational and not elimination else 0

        def map_for(pole: float) -> BlockMap:
            if pole == np.inf:
                return matrix.product()
            if elimination and available_memory() < 32 * elimination.n_values:
                self._maps.clear()
            return matrix.resolvent(pole, accuracy)

        maps = {
            pole: _remember(self._maps, (pole, accuracy), _KEPT_FACTORS, partial(map_for, pole))
            for pole in np.unique(expansion.poles).tolist()
        }
        recurrence = Recurrence([maps[pole] for pole in expansion.poles], expansion.steps)
        if not matrix.on_host:
            return DeviceFilter(recurrence, matrix.n)
        order = elimination.order if elimination else np.arange(matrix.n, dtype=np.int32)
        return PlannedFilter(recurrence, order)


def _remember(cache: OrderedDict[Any, Any], key: Any, size: int, make: Callable[[], Any]) -> Any:
    """``cache[key]``, made if it is absent; the ``size`` most recently used entries stay."""
    if key not in cache:
        cache[key] = make()
    cache.move_to_end(key)
    if len(cache) > size:
        cache.popitem(last=False)
    return cache[key]
