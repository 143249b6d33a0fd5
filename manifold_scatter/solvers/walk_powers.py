"""Mixtures of the powers of a lazy walk, ``Σ_t weights[f, t] (G R G⁻¹)^t x``, on the CPU.

``R = (I + D⁻¹A) / 2`` and the gauge ``G`` is diagonal. The result of filter ``f`` is wanted for
the first ``widths[f]`` columns.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..jit import thread_count
from .blocks import aligned_empty
from .lanes import flat_rows
from .walk_kernel import ADD, DOT, FLUSH, LOAD, MIX, SKIP, STEP, STORE, run_programs

_BLOCK_ROWS = 64
_ROW_COST = 3  # in matrix entries
# Below this much work per step, waking other threads costs more than they save.
_SHARED_STEP_COST = 100_000
_THREADED_COST = 2_000

Instruction = tuple[int, int, int, int, int, int, int]


class WalkMatrix:
    """Consecutive whole graphs of a batch, whose arrays it shares.

    Parameters
    ----------
    starts, neighbors, weights
        Compressed rows; ``weights`` is None if all are one.
    degrees, gauge : (n,)
        Positive.
    offsets : (G + 1,)
        Where each graph's rows start.
    first_node : int
        The number that ``neighbors`` uses for the first row.
    """

    def __init__(
        self,
        starts: np.ndarray,
        neighbors: np.ndarray,
        weights: np.ndarray | None,
        degrees: np.ndarray,
        gauge: np.ndarray,
        offsets: np.ndarray,
        first_node: int = 0,
    ) -> None:
        entries = slice(starts[0], starts[-1])
        self.starts, self.neighbors = starts - starts[0], neighbors[entries]
        self.weights = None if weights is None else weights[entries]
        self.degrees, self.gauge, self.first_node = degrees, gauge, first_node
        is_first, stretches = np.ones(len(offsets), bool), offsets // _BLOCK_ROWS
        is_first[1:-1] = stretches[1:-1] > stretches[:-2]
        self._blocks = offsets[is_first]
        self._rounded: dict[Any, tuple[Any, ...]] = {}

    def mix(
        self, columns: Tensor, steps: Sequence[int], weights: Tensor, widths: Sequence[int] | None
    ) -> Tensor:
        """``(n, Σ widths)``, filter by filter, or ``(F, n, B)``. ``steps`` increase from zero."""
        if columns.dtype == torch.float32 and not self._fits_single_precision:
            return self.mix(columns.double(), steps, weights, widths).float()
        n, width = columns.shape
        if widths is None:
            shape: tuple[int, ...] = (len(weights), n, width)
            widths, places = [width] * len(weights), [f * n * width for f in range(len(weights))]
        else:
            shape, places = (n, sum(widths)), list(accumulate(widths[:-1], initial=0))
        plan = _Plan(tuple(steps), tuple(widths), tuple(places))
        if torch.is_grad_enabled() and (columns.requires_grad or weights.requires_grad):
            return _Mix.apply(columns, weights, self, plan, shape)
        return self.product(columns, weights, plan, shape)

    def product(
        self, columns: Tensor, weights: Tensor, plan: "_Plan", shape: tuple[int, ...]
    ) -> Tensor:
        factors = weights.detach().numpy()
        used = factors != 0
        spans = zip(used.argmax(1).tolist(), used[:, ::-1].argmax(1).tolist(), strict=True)
        result = torch.from_numpy(np.empty(shape, columns.detach().numpy().dtype))
        self._run(_programs(_product, plan, tuple(spans)), columns, result, factors, False)
        return result

    def adjoint(self, bands: Tensor, weights: Tensor, plan: "_Plan", width: int) -> Tensor:
        result = bands.new_zeros(len(self.degrees), width)
        self._run(_programs(_adjoint, plan), bands, result, weights.detach().numpy().T, True)
        return result

    def correlations(self, columns: Tensor, bands: Tensor, plan: "_Plan") -> Tensor:
        """``⟨bands[f], P^t columns⟩``, which is the gradient of the weights: ``(F, T)``."""
        factors = np.zeros((len(plan.widths), len(plan.steps)))
        sums = self._run(_programs(_correlations, plan), columns, bands, factors, False)
        return torch.from_numpy(sums.sum(axis=0))

    @cached_property
    def _fits_single_precision(self) -> bool:
        if self.weights is None:
            return True
        extremes = [part(v) for v in (self.gauge, self.degrees) for part in (np.min, np.max)]
        return all(1e-9 < extreme < 1e9 for extreme in extremes)

    @cached_property
    def _schedule(self) -> tuple[Any, ...]:
        """The blocks' cumulative costs, the largest cost, and the most rows."""
        costs = self.starts[self._blocks] + _ROW_COST * self._blocks
        return costs, *(int((ends[1:] - ends[:-1]).max()) for ends in (costs, self._blocks))

    def _arrays(self, dtype: Any, is_adjoint: bool) -> tuple[Any, ...]:
        """The kernel's matrix and rates, and the scales into and out of ``R``'s own gauge."""
        if dtype not in self._rounded:
            row_rates, rates = 0.5 / self.degrees, None
            if self.weights is not None:
                rates = (self.weights * np.repeat(row_rates, np.diff(self.starts))).astype(dtype)
                row_rates = np.ones_like(row_rates)
            matrix = self.starts, self.neighbors, row_rates.astype(dtype), self.first_node
            self._rounded[dtype] = matrix, rates
        if (dtype, is_adjoint) not in self._rounded:
            # Rᵀ = D R D⁻¹, so the adjoint is the same walk in another gauge.
            gauge = (self.degrees / self.gauge if is_adjoint else self.gauge).astype(dtype)
            self._rounded[dtype, is_adjoint] = 1 / gauge, gauge
        return *self._rounded[dtype], *self._rounded[dtype, is_adjoint]

    def _run(
        self,
        compiled: tuple[np.ndarray, int, int],
        source: Tensor,
        target: Tensor,
        weights: np.ndarray,
        is_adjoint: bool,
    ) -> np.ndarray:
        programs, n_slots, lanes = compiled
        read, written = flat_rows(source), flat_rows(target)
        dtype = read[0].dtype.type
        matrix, rates, inward, outward = self._arrays(dtype, is_adjoint)
        costs, largest, most_rows = self._schedule
        workers = thread_count() if costs[-1] * len(programs) > _THREADED_COST else 1
        blocks, n = self._blocks, len(self.degrees)
        if workers > 1 and largest > max(_SHARED_STEP_COST, 1.2 * costs[-1] / workers):
            costs = self.starts + _ROW_COST * np.arange(n + 1)
            blocks = costs.searchsorted(np.linspace(0, costs[-1], workers + 1))
            costs, shape = np.arange(workers + 1), (1, n_slots, n * lanes)
            lines = programs.reshape(-1, 1, 1, programs.shape[-1])
            launches = list(lines[lines[:, 0, 0, 0] != SKIP])
        else:
            shape, launches = (workers, n_slots, most_rows * lanes), [programs]
        slots, sums = aligned_empty(shape, dtype), np.zeros((workers, *weights.shape))
        data = (*read, inward), (*written, outward), np.array(weights, dtype, order="C")
        shares, like = costs / costs[-1], (dtype(0),) * lanes
        for launch in launches:
            run_programs(launch, blocks, shares, matrix, rates, *data, slots, sums, like)
        return sums


class _Mix(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, columns: Tensor, weights: Tensor, matrix: WalkMatrix, plan: Any, shape: Any
    ) -> Tensor:
        context.save_for_backward(columns, weights)
        context.matrix, context.plan = matrix, plan
        return matrix.product(columns, weights, plan, shape)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (columns, weights), matrix, plan = context.saved_tensors, context.matrix, context.plan
        bands, (to_columns, to_weights, *_) = gradient.contiguous(), context.needs_input_grad
        return (
            matrix.adjoint(bands, weights, plan, columns.shape[1]) if to_columns else None,
            matrix.correlations(columns, bands, plan).to(weights.dtype) if to_weights else None,
            *(None, None, None),
        )


@dataclass(frozen=True)
class _Plan:
    """The powers to mix, and each filter's width and first place in the flat result."""

    steps: tuple[int, ...]
    widths: tuple[int, ...]
    places: tuple[int, ...]

    def panels(self, column: int, lanes: int) -> Iterator[tuple[int, int, int]]:
        """Filter, start and count, for the filters that reach this column."""
        for f, (width, place) in enumerate(zip(self.widths, self.places, strict=True)):
            if width > column:
                yield f, place + column, min(lanes, width - column)


@lru_cache(maxsize=128)
def _programs(
    write: Callable[..., Iterator[Instruction]], plan: _Plan, *options: Any
) -> tuple[np.ndarray, int, int]:
    """One program per panel of columns, and the numbers of slots and lanes that they use."""
    width = max(plan.widths)
    lanes = 4 if width <= 4 else 16
    written = [list(write(plan, column, lanes, *options)) for column in range(0, width, lanes)]
    length = max(map(len, written))
    skip = (SKIP, 0, 0, 0, 0, 0, 0)
    programs = np.array([lines + [skip] * (length - len(lines)) for lines in written])
    return programs, int(programs[..., 1].max()) + 1, lanes


def _levels(plan: _Plan, column: int, lanes: int, count: int) -> Iterator[Instruction]:
    """Leave power ``steps[s]`` in slot ``s``, for the first ``count`` of them."""
    yield LOAD, 0, 0, 0, 0, column, min(lanes, max(plan.widths) - column)
    for slot in range(1, count):
        previous = slot - 1
        for left in reversed(range(plan.steps[slot] - plan.steps[slot - 1])):
            into = count if left % 2 else slot
            yield STEP, into, previous, 0, 0, 0, 0
            previous = into


def _product(plan: _Plan, column: int, lanes: int, spans: Any) -> Iterator[Instruction]:
    """``spans`` counts each filter's leading and trailing zero weights."""
    stores = [
        (STORE, 0, spans[f][0], len(plan.steps) - spans[f][1], f, start, count)
        for f, start, count in plan.panels(column, lanes)
    ]
    yield from _levels(plan, column, lanes, max(store[3] for store in stores))
    yield from stores


def _correlations(plan: _Plan, column: int, lanes: int) -> Iterator[Instruction]:
    n_levels = len(plan.steps)
    yield from _levels(plan, column, lanes, n_levels)
    for f, start, count in plan.panels(column, lanes):
        yield DOT, n_levels, 0, n_levels, f, start, count


def _adjoint(plan: _Plan, column: int, lanes: int) -> Iterator[Instruction]:
    """Horner's rule, from the highest power down, with band ``f`` in slot ``f``."""
    n_filters = len(plan.widths)
    reached = {f: (start, count) for f, start, count in plan.panels(column, lanes)}
    first, last = min(reached), max(reached) + 1
    for f in range(first, last):
        yield LOAD, f, 0, 0, 0, *reached.get(f, (0, 0))
    current, spare = n_filters, n_filters + 1
    yield MIX, current, first, last, len(plan.steps) - 1, 0, 0
    for level in reversed(range(len(plan.steps) - 1)):
        for _ in range(plan.steps[level + 1] - plan.steps[level]):
            yield STEP, spare, current, 0, 0, 0, 0
            current, spare = spare, current
        yield ADD, current, first, last, level, 0, 0
    yield FLUSH, current, 0, 0, 0, column, min(lanes, max(plan.widths) - column)
