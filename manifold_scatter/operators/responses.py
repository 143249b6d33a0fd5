"""Responses: the functions of the eigenvalue that define a bank of filters."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from .signals import as_tensor

# Float64 eigenvalues (m,) to the gains (F, m) of F filters.
Response = Callable[[Tensor], Tensor]


class UserResponse:
    """A user's function, or list of functions, of the eigenvalue as a :data:`Response`."""

    def __init__(self, functions: Any, takes_numpy: bool) -> None:
        self.is_bank = isinstance(functions, list | tuple)
        self._functions: Any = functions if self.is_bank else [functions]
        if not self._functions or not all(map(callable, self._functions)):
            raise InputError(
                "the response must be a function of the eigenvalues, or a list of them"
            )
        self._takes_numpy = takes_numpy

    def __call__(self, eigenvalues: Tensor) -> Tensor:
        return torch.cat([self._evaluate(function, eigenvalues) for function in self._functions])

    def _evaluate(self, function: Callable[..., Any], eigenvalues: Tensor) -> Tensor:
        own_copy = eigenvalues.clone()
        with np.errstate(all="ignore"):  # responses are probed at zero and far past the spectrum
            result = function(own_copy.cpu().numpy() if self._takes_numpy else own_copy)
        if isinstance(result, list | tuple):
            result = torch.stack([as_tensor(row, "the response") for row in result])
        gains = as_tensor(result, "the response").to(eigenvalues)
        if gains.ndim == 0:
            gains = gains.expand_as(eigenvalues)
        if gains.ndim > 2 or gains.shape[-1] != len(eigenvalues):
            raise InputError(
                "the response must map m eigenvalues to shape (m,) or (filters, m); "
                f"for m = {len(eigenvalues)} it gave {tuple(gains.shape)}"
            )
        self.is_bank |= gains.ndim == 2
        return torch.atleast_2d(gains)


def gains_at(response: Response, eigenvalues: Tensor) -> Tensor:
    """``response(eigenvalues)``, refused unless finite."""
    gains = response(eigenvalues)
    if not gains.isfinite().all():
        where = float(eigenvalues[(~gains.isfinite()).any(dim=0)][0])
        raise InputError(f"the response is NaN or infinite at the eigenvalue {where:g}")
    return gains


def gains_at_infinity(response: Response) -> Tensor:
    """Each filter's limit for large eigenvalues, ``(F,)``, or zero where it has none.

    It multiplies whatever part of a signal the operator does not resolve, so that this part
    lands in a wavelet bank's finest band.
    """
    far, farther = response(torch.tensor([1e60, 7e61], dtype=torch.float64)).unbind(dim=1)
    # `weight * λ` has the limit zero while its weight is zero, but no usable slope there.
    return far.where(far.isfinite() & torch.isclose(far, farther) & (far != 0), 0.0)
