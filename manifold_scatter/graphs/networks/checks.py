"""Checks of the settings of layers, models and training."""

import math
import numbers
from collections.abc import Collection
from typing import Any

from ...errors import InputError


def whole(what: str, value: Any, low: int = 1, high: int = 2**31 - 1) -> int:
    """``value`` as an ``int``, if it is a whole number from ``low`` to ``high``."""
    if isinstance(value, numbers.Integral) and low <= int(value) <= high:
        return int(value)
    raise InputError(f"{what} must be a whole number from {low} to {high:,}, got {value!r}")


def below(what: str, value: Any, limit: float = math.inf) -> float:
    """``value`` as a ``float``, if it lies in ``[0, limit)``."""
    if isinstance(value, numbers.Real) and 0 <= float(value) < limit:
        return float(value)
    raise InputError(f"{what} must be at least 0 and below {limit:g}, got {value!r}")


def one_of(what: str, value: Any, choices: Collection[str]) -> str:
    """``value``, if it is one of the ``choices``."""
    if isinstance(value, str) and value in choices:
        return value
    raise InputError(f"{what} must be one of {', '.join(choices)}; got {value!r}")
