"""The library's errors and its one warning."""

import numbers
import sys
import warnings
from types import FrameType
from typing import Any


class InputError(ValueError):
    """The input cannot be used. The message names the file or argument, the place and the cause."""


class ToleranceError(InputError):
    """No method at hand reaches the requested accuracy on this input."""


class RepairWarning(UserWarning):
    """The input was repaired, or has a condition that changes how results read."""


def report_repair(message: str) -> None:
    """Issue a :class:`RepairWarning` that points at the user's own line."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith(f"{__package__}."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RepairWarning, stacklevel=level)


def check_whole(what: str, value: Any, low: int, high: int) -> None:
    """Refuse a value that is neither None nor a whole number in the range."""
    if value is not None and not (
        isinstance(value, numbers.Integral) and low <= int(value) <= high
    ):
        raise InputError(f"{what} must be a whole number from {low} to {high}, got {value!r}")
