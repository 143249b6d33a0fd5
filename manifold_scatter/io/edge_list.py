"""What every reader of graphs hands back."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

# Spreadsheets write 7.0 for 7, and numpy.savetxt 7.000000000000000000e+00.
_WHOLE_WITH_POINT = re.compile(r"-?\d{1,15}[.,]0+|-?\d(?:[.,]\d{1,30})?[eE]\+(?:0\d|1[0-4])")


@dataclass
class EdgeList:
    """``(m, 2)`` indices into ``labels``, with each edge's weight and its line in the file.

    A matrix lists every edge in both directions, so that a one-way edge is a fault.
    """

    pairs: np.ndarray
    weights: np.ndarray | None
    labels: list[str]
    lines: Sequence[int] | np.ndarray
    is_matrix: bool = False
    signals: dict[str, np.ndarray] = field(default_factory=dict)


def node_name(cell: str) -> str:
    """One spelling for each name: composed accents, and whole numbers without a point."""
    if _WHOLE_WITH_POINT.fullmatch(cell) and (value := float(cell.replace(",", "."))).is_integer():
        return str(int(value))
    return cell if cell.isascii() else unicodedata.normalize("NFC", cell)
