"""Block eigensolvers that need no factorisation.

With no factors there is no count of eigenvalues to certify a result. Two things guard its
completeness. The block is random and wider than ``k``, so it starts with a component along every
copy of every wanted eigenvalue. And both iterations favour lower eigenvalues over higher ones,
so a block that skipped one is unstable: it cannot meet the residual test unless that component
was zero to begin with.
"""

import math

import torch
from torch import Tensor

from ...errors import ToleranceError
from ...progress import task
from .matrix import DeviceMatrix
from .subspace import Subspace, block_size

_MAX_ITERATIONS = 200
_MAX_DEGREE = 500
# A filter may favour eigenvalue zero over the cut by this factor before float64 loses the rest.
_LARGEST_GAIN = 1e8

Result = tuple[Tensor, Tensor, Tensor]  # values, vectors, residual norms


def lobpcg(matrix: DeviceMatrix, k: int, tolerance: float, shift: float) -> Result:
    """Locally optimal block conjugate gradients, preconditioned by multigrid on ``A + shift``.

    The basis is ``[X, P, W]``: Ritz vectors, their last steps, and preconditioned residuals. Only
    unconverged vectors get the last two. It is kept orthonormal, and no image under ``A`` is
    stored: sparse products are cheap beside the dense ones, and memory is not.
    """
    size = block_size(k)
    precondition = matrix.preconditioner(-shift)
    space = Subspace(matrix, size, 3 * size, k)
    for run in space.chunks(0, size):
        space.basis[:, run] = precondition(precondition(space.basis[:, run].contiguous()))
    values = space.rayleigh_ritz(size)
    projected = torch.diag(values)
    with task(f"{k} eigenpairs", k) as advance:
        done = 0
        for _ in range(_MAX_ITERATIONS):
            norms = space.residual_norms(values)
            active = (norms > tolerance * values[k - 1]).nonzero()[:, 0]
            converged = k - int((active < k).sum())
            if converged == k:
                return values[:k], space.basis[:, :k].clone(), norms[:k]
            advance(converged - done)
            done, start, stop = converged, len(projected), len(projected) + len(active)
            for run in space.chunks(0, len(active)):
                columns = slice(start + run.start, start + run.stop)
                space.basis[:, columns] = precondition(space.residuals(active[run], values))
            space.orthonormalise(start, stop)
            border = space.energies(start, stop)
            projected = torch.cat([torch.cat([projected, border[:start].T]), border], dim=1)
            ritz_values, ritz = torch.linalg.eigh(projected)
            # The part of the old active vectors that the new ones do not span is the step.
            rest = ritz[:, size:]
            steps = torch.linalg.qr(rest[active].T).Q
            weights = torch.cat([ritz[:, :size], rest @ steps], dim=1)
            space.combine(weights)
            values, projected = ritz_values[:size], weights.T @ projected @ weights
    raise _stalled("lobpcg", norms[:k] / values[k - 1], tolerance)


def chebyshev(matrix: DeviceMatrix, k: int, tolerance: float, upper_bound: float) -> Result:
    """Subspace iteration with a polynomial that damps all that lies above the block."""
    size, top = block_size(k), 1.02 * upper_bound
    space = Subspace(matrix, size, size, k)
    with task(f"{k} eigenpairs", k) as advance:
        done = 0
        for _ in range(_MAX_ITERATIONS):
            values = space.rayleigh_ritz(size)
            norms = space.residual_norms(values[:k])
            last, highest = values[[k - 1, size - 1]].tolist()
            locked = int((norms <= tolerance * last).cumprod(dim=0).sum())
            if locked == k:
                return values[:k], space.basis[:, :k].clone(), norms
            advance(locked - done)
            done = locked
            # A cluster that outlasts the block must still stand clear of the damped band.
            cut = min(max(highest, 1.02 * last), (highest + top) / 2)
            for run in space.chunks(locked, size):
                space.basis[:, run] = _filtered(space.matrix, space.basis[:, run], cut, top)
    raise _stalled("chebyshev", norms / last, tolerance)


def _filtered(matrix: Tensor, columns: Tensor, cut: float, top: float) -> Tensor:
    middle, radius = (top + cut) / 2, (top - cut) / 2
    growth = math.acosh(max(middle / radius, 1 + 1e-12))
    previous = columns.contiguous()
    current = torch.addmm(previous, matrix, previous, beta=-middle / radius, alpha=1 / radius)
    for _ in range(min(int(math.acosh(_LARGEST_GAIN) / growth), _MAX_DEGREE) - 1):
        following = torch.addmm(previous, matrix, current, beta=-1, alpha=2 / radius)
        previous, current = current, following.sub_(current, alpha=2 * middle / radius)
    return current


def _stalled(method: str, residuals: Tensor, tolerance: float) -> ToleranceError:
    return ToleranceError(
        f"method '{method}' stalled at a residual of {float(residuals.max()):.1e}, above "
        f"{tolerance:.0e}; method='shift-invert' factors the operator on the CPU instead"
    )
