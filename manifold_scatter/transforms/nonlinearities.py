"""The nonlinearities between the layers of the cascade."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from ..errors import InputError

Branch = Callable[[Tensor], Tensor]


def _negative_part(values: Tensor) -> Tensor:
    return torch.relu(-values)


_NAMED: dict[str, Mapping[str, Branch]] = {
    "modulus": {"": torch.abs},
    "relu": {"": torch.relu},
    "blis": {"+": torch.relu, "-": _negative_part},
}


def keeps_scale(branch: Branch) -> bool:
    """Whether ``σ(c x) = c σ(x)`` is known for ``c > 0``, so that outputs compare with inputs."""
    return any(branch in branches.values() for branches in _NAMED.values())


def resolve_branches(nonlinearity: str | Branch | Mapping[str, Branch]) -> dict[str, Branch]:
    """The functions of a nonlinearity, by the suffix that each adds to a path's name."""
    if callable(nonlinearity):
        return {"": nonlinearity}
    branches = _NAMED.get(nonlinearity) if isinstance(nonlinearity, str) else nonlinearity
    if not (isinstance(branches, Mapping) and branches and all(map(callable, branches.values()))):
        raise InputError(
            f"nonlinearity must be a function or one of {', '.join(_NAMED)}; got {nonlinearity!r}"
        )
    return dict(branches)
