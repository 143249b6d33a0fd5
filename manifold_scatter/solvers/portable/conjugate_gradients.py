"""Preconditioned conjugate gradients on many right-hand sides at once."""

from collections.abc import Callable

import torch
from torch import Tensor

from ...errors import ToleranceError

LinearMap = Callable[[Tensor], Tensor]

_MAX_STEPS = 50_000


class ConjugateGradients:
    """Solves with a definite matrix, to a relative residual of ``accuracy`` in every column.

    Testing for convergence makes the host wait for the device. So a solve first takes nearly as
    many steps as the last one needed, and only then looks, every few steps.
    """

    def __init__(self, product: LinearMap, precondition: LinearMap, accuracy: float) -> None:
        self._product, self._precondition, self._accuracy = product, precondition, accuracy
        self._blind_steps = 4

    def __call__(self, residual: Tensor, solution: Tensor) -> None:
        """Overwrite ``solution``, using up the right-hand sides in ``residual``."""
        goal = self._accuracy**2 * _dot(residual, residual)
        solution.zero_()
        direction = self._precondition(residual)
        energy = _dot(residual, direction)
        look_at, looks = self._blind_steps, 0
        for steps in range(_MAX_STEPS):
            active = _dot(residual, residual) > goal
            if steps == look_at:
                if not active.any():
                    self._blind_steps = steps if looks else max(steps - 1 - steps // 8, 1)
                    return
                look_at, looks = steps + 2 + steps // 8, looks + 1
            image = self._product(direction)
            # Finished columns stand still, so extra steps do not change the result.
            step = (energy / _dot(direction, image)).where(active, 0)
            solution.addcmul_(direction, step)
            residual.addcmul_(image, -step)
            smooth = self._precondition(residual)
            previous, energy = energy, _dot(residual, smooth)
            direction = smooth.addcmul_(direction, (energy / previous).where(active, 0))
        raise ToleranceError(
            f"conjugate gradients did not converge in {_MAX_STEPS:,} steps; "
            "use the spatial bank, or op.truncated(k)"
        )


def _dot(x: Tensor, y: Tensor) -> Tensor:
    return torch.linalg.vecdot(x, y, dim=0)
