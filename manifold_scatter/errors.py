"""The library's errors and its one warning."""

import sys
import warnings
from types import FrameType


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
